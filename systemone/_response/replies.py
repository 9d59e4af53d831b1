"""What requests gave: their usage, their records, and which gave which answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from systemone._frozen import FrozenDict, thaw
from systemone._json import JsonObject, finite
from systemone._questions import Answer
from systemone._questions.check import Violation


@dataclass(frozen=True, slots=True)
class Usage:
    """What a request, or a whole call, used.

    Attributes:
        input_tokens: The tokens read, or `None` if the provider did not say.
        output_tokens: The tokens written, or `None`.
        extra: The provider's other fields. Each is also an attribute, as in `usage.cost`.

    Example:
        client.ask(email, Ticket).usage.input_tokens
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    extra: Mapping[str, Any] = field(default_factory=FrozenDict)

    def __getattr__(self, name: str) -> Any:
        if name == "cost" and name not in self.extra and self._is_nothing():
            return 0
        if name == "extra" or name not in self.extra:
            raise AttributeError(f"The provider reported no {name!r} in its usage.")
        return self.extra[name]

    def _is_nothing(self) -> bool:
        """Return whether nothing was used, as when a reply comes from the cache."""
        return self.input_tokens == self.output_tokens == 0

    def unspent(self) -> "Usage":
        """Return the same fields at zero, which is what a reply from the cache counts."""
        zeros = {name: 0 for name, count in self.extra.items() if isinstance(count, int | float)}
        return Usage(0, 0, FrozenDict(zeros))

    def __add__(self, other: "Usage") -> "Usage":
        extra = {**other.extra, **self.extra}
        for name in self.extra.keys() & other.extra.keys():
            if isinstance(self.extra[name], int | float) and isinstance(other.extra[name], int | float):
                extra[name] += other.extra[name]
        if any("cost" not in part.extra and not part._is_nothing() for part in (self, other)):
            extra.pop("cost", None)  # one provider's share would pass for the whole
        inputs, outputs = _add(self.input_tokens, other.input_tokens), _add(self.output_tokens, other.output_tokens)
        return Usage(inputs, outputs, FrozenDict(extra))

    def to_dict(self) -> JsonObject:
        """Return all the fields as JSON-safe data."""
        return {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens, **finite(self.extra)}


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

    @property
    def body(self) -> Any:
        """A copy of the reply's JSON, as it was received."""
        return thaw(self._body)


def total_usage(replies: Sequence[Reply]) -> Usage:
    return sum((reply.usage for reply in replies[1:]), replies[0].usage) if replies else Usage()


def any_truncated(flags: Iterable[bool | None]) -> bool | None:
    """Return true if any flag is, or else `None` if any is unknown."""
    seen = set(flags)
    if True in seen:
        return True
    return None if None in seen else False


@dataclass(slots=True)
class Finding:
    """An answer, and where it came from."""

    answer: Answer
    wire: JsonObject  # its JSON after repairs
    reply: Reply
    text: str | None  # what its spans count into
    truncated: bool | None  # whether any request behind it was


@dataclass(slots=True)
class Result:
    """What an asker returns: the answers by name, and all the replies that it took to get them."""

    findings: dict[str, Finding]
    replies: list[Reply]
    violations: list[Violation]

    @classmethod
    def merged(cls, results: Iterable["Result"]) -> "Result":
        """Combine results. Where several answer a question, the last one stands."""
        total = cls({}, [], [])
        for result in results:
            total.findings |= result.findings
            total.replies += result.replies
            total.violations += result.violations
        return total

    def add_replies(self, replies: Sequence[Reply]) -> None:
        """Add those of these replies that it does not have yet."""
        if len(replies) > len(self.replies):
            known = set(map(id, self.replies))
            self.replies += [reply for reply in replies if id(reply) not in known]
