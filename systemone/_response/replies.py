"""What requests gave: their usage, their records, and which gave which answer."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from systemone._frozen import FrozenDict, freeze, thaw
from systemone._json import JsonObject, finite
from systemone._questions.check import Violation
from systemone._response.origin import Origin

if TYPE_CHECKING:
    from systemone._questions.answers import Answer

_NOTHING: FrozenDict[str, object] = FrozenDict()
_IS_TRUNCATED = operator.attrgetter("truncated")
_PLACES_OF_A_COST = 12  # so that a sum of floats has no stray digits


@dataclass(frozen=True, slots=True)
class Usage:
    """What a request, or a whole call, used.

    Attributes:
        input_tokens: The tokens read, or `None` if the provider did not say.
        output_tokens: The tokens written, or `None`.
        extra: The provider's other fields. Each is also an attribute, which type checkers do not know.
        cost: All that the provider or its gateway says was charged, or `None`.

    Example:
        client.ask(email, Ticket).usage.input_tokens
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    extra: Mapping[str, Any] = field(default_factory=FrozenDict)
    cost: float | None = None

    if not TYPE_CHECKING:  # a type checker takes `__getattr__` to allow any attribute, a misspelt one too

        def __getattr__(self, name: str) -> Any:
            if name == "extra" or name not in self.extra:
                raise AttributeError(f"The provider reported no {name!r} in its usage.")
            return self.extra[name]

    def unspent(self) -> Usage:
        """Return the same fields at zero, which is what a reply from the cache counts."""
        return Usage(0, 0, _zeroed(self.extra), 0)

    def __add__(self, other: Usage) -> Usage:
        # One provider's share must not pass for the whole, but a reply that used nothing has no share.
        costs = [part.cost for part in (self, other) if part.cost is not None or part.input_tokens != 0]
        cost = None
        if costs and None not in costs:
            cost = round(sum(filter(None, costs)), _PLACES_OF_A_COST)
        inputs = _add(self.input_tokens, other.input_tokens)
        outputs = _add(self.output_tokens, other.output_tokens)
        return Usage(inputs, outputs, _summed(self.extra, other.extra), cost)

    def to_dict(self) -> JsonObject:
        """Return all the fields as JSON-safe data."""
        cost = {} if self.cost is None else {"cost": self.cost}
        return {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens, **finite(self.extra), **cost}


FREE = Usage(0, 0, cost=0)  # what a request has used that was turned away, or never sent


def usage_from(fields: Mapping[str, Any]) -> Usage:
    """The other way from `Usage.to_dict`."""
    extra = dict(fields)
    inputs = _whole(extra.pop("input_tokens", None))
    outputs = _whole(extra.pop("output_tokens", None))
    cost = None
    if _is_number(extra.get("cost")) and 0 <= extra["cost"] < math.inf:
        cost = extra.pop("cost")
    return Usage(inputs, outputs, freeze(extra) if extra else _NOTHING, cost)


def _whole(count: float | None) -> int | None:
    return None if count is None else int(count)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _zeroed(counts: Mapping[str, Any]) -> Mapping[str, Any]:
    zeros: dict[str, object] = {name: 0 for name, count in counts.items() if _is_number(count)}
    return FrozenDict(zeros | {name: _zeroed(part) for name, part in counts.items() if isinstance(part, Mapping)})


def _summed(first: Mapping[str, Any], second: Mapping[str, Any]) -> Mapping[str, Any]:
    if not second:
        return first
    total = {**second, **first}
    for name in first.keys() & second.keys():
        one = first[name]
        other = second[name]
        if _is_number(one) and _is_number(other):
            total[name] = one + other
        elif isinstance(one, Mapping) and isinstance(other, Mapping):
            total[name] = _summed(one, other)
        elif one is None or one is False:
            total[name] = other
    return FrozenDict(total)


def _add(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


@dataclass(frozen=True, slots=True)
class Reply:
    """The record of one request that got answers.

    Attributes:
        model: The model that answered, as the server names it.
        usage: What the request used, which is nothing if it is `cached`.
        request_id: The provider's id for the request.
        truncated: Whether the model read only part of the state; `None` if the server did not say.
        state_text: The state as the model read it, if that is not the text that you gave. Spans count into it.
        cached: Whether it came from the cache.
        provider: The name of the provider that answered, such as `"typesafe"`.
        attempts: How many times the request was sent; 0 if it is `cached`.
        elapsed: The seconds that it took, with its queueing and retries.
        headers: The reply's HTTP headers, by lower-case name, with secrets blanked.
        pack: The `pack=` of the run, if the row shared this request with others. `usage` is then the row's share.

    Example:
        paid_for = [reply for reply in response.replies if not reply.cached]
    """

    model: str | None
    usage: Usage
    request_id: str | None
    truncated: bool | None
    state_text: str | None = field(repr=False)
    _body: Any = field(repr=False)
    cached: bool = False
    provider: str | None = None
    attempts: int = 0
    elapsed: float = 0.0
    headers: Mapping[str, str] = field(default_factory=FrozenDict, repr=False)
    pack: int | None = None
    _asked_for: str | None = field(default=None, repr=False, compare=False)  # the model, which may be an alias
    _behind: str = field(default="", repr=False, compare=False)  # the model that a gateway says is behind the alias

    @property
    def _answerer(self) -> str:
        """It differs between replies from different models, even behind one alias."""
        return f"{self.model} {self._behind}"

    @property
    def _origin(self) -> Origin:
        model = self.model or self._asked_for or ""
        return Origin(
            self.provider, model, not self.model, self._behind, pack=self.pack or 0, truncated=bool(self.truncated)
        )

    @property
    def answered_by(self) -> str:
        """The provider and the model, as in `"typesafe/jev-1.14"`, and the packing if there was any."""
        return self._origin._replace(truncated=False).answered_by

    @property
    def body(self) -> Any:
        """A copy of the reply's JSON, as it was received."""
        return thaw(self._body)


def total_usage(replies: Sequence[Reply]) -> Usage:
    if replies:
        return sum((reply.usage for reply in replies[1:]), replies[0].usage)
    return Usage()


def any_truncated(flags: Iterable[bool | None]) -> bool | None:
    """Return true if any flag is, or else `None` if any is unknown."""
    seen = set(flags)
    if True in seen:
        return True
    if None in seen:
        return None
    return False


class Record(NamedTuple):
    """What lets a stored response stand alone. Releases before 0.3.0 kept neither."""

    time: float | None
    questions: Mapping[str, JsonObject] | None
    has_failed: bool = False  # whether its answers did not make a valid model


@dataclass(slots=True)
class Finding:
    """An answer, and where it came from."""

    answer: Answer
    wire: JsonObject  # its JSON after repairs
    reply: Reply
    text: str | None  # what its spans count into
    truncated: bool | None  # whether any request behind it was; `None` if a server did not say
    origin: Origin  # the response adds the wording, since strategies ask other questions in its place

    @classmethod
    def put_together(
        cls, answer: Answer, wire: JsonObject, text: str | None, main: Finding, parts: Sequence[Finding]
    ) -> Finding:
        """Return an answer that was made from several. `main` is the one whose reply stands for it."""
        truncated = any_truncated(part.truncated for part in (main, *parts))
        return cls(answer, wire, main.reply, text, truncated, main.origin.with_help_from(part.origin for part in parts))

    def with_origin(self, origin: Origin) -> Finding:
        return Finding(self.answer, self.wire, self.reply, self.text, self.truncated, origin)


@dataclass(slots=True)
class Result:
    """What an asker returns: the answers by name, and all the replies that it took to get them."""

    findings: dict[str, Finding]
    replies: list[Reply]
    violations: list[Violation]

    @classmethod
    def merged(cls, results: Iterable[Result]) -> Result:
        """Combine results. Where several answer a question, the last one stands."""
        total = cls({}, [], [])
        for result in results:
            total.findings |= result.findings
            total.replies += result.replies
            total.violations += result.violations
        return total

    @property
    def is_truncated(self) -> bool:
        return any(map(_IS_TRUNCATED, self.findings.values()))

    def add_replies(self, replies: Sequence[Reply]) -> None:
        """Add those of these replies that it does not have yet."""
        if len(replies) > len(self.replies):
            known = set(map(id, self.replies))
            self.replies += [reply for reply in replies if id(reply) not in known]
