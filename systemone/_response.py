"""What a call returns."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, overload

from typing_extensions import TypeVar

from systemone._frozen import FrozenDict, thaw
from systemone._json import JsonObject, finite
from systemone._questions import Answer
from systemone._questions.base import BaseAnswer, Question, brief
from systemone._questions.check import Violation
from systemone._questions.sets import Questions, QuestionSet, answered, compile_questions

A_co = TypeVar("A_co", covariant=True, default=Mapping[str, Answer])
B = TypeVar("B", bound=BaseAnswer)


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

    def unspent(self) -> Usage:
        """Return the same fields at zero, which is what a reply from the cache counts."""
        zeros = {name: 0 for name, count in self.extra.items() if isinstance(count, int | float)}
        return Usage(0, 0, FrozenDict(zeros))

    def __add__(self, other: Usage) -> Usage:
        extra = {**other.extra, **self.extra}
        for name in self.extra.keys() & other.extra.keys():
            if isinstance(self.extra[name], int | float) and isinstance(other.extra[name], int | float):
                extra[name] += other.extra[name]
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
    def merged(cls, results: Iterable[Result]) -> Result:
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


class Response(Generic[A_co]):
    """The checked answers of one call.

    Index it by a question or a name to get an answer. Iterating it gives the names.

    Example:
        response = client.ask(email, Ticket)
        response.answers.refund.value   # typed by your class
        response["refund"].value        # or by name
    """

    __slots__ = ("_answers", "_asked", "_by_name", "_result")

    def __init__(self, asked: QuestionSet, result: Result, declared: type[Questions] | None) -> None:
        self._by_name: Mapping[str, Answer] = FrozenDict(
            {name: result.findings[name].answer for name in asked.questions}
        )
        self._result = result
        self._asked = asked
        self._answers: Any = self._by_name if declared is None else answered(declared, self._by_name)

    @property
    def answers(self) -> A_co:
        """An instance of your `Questions` class, or else a read-only mapping from name to answer."""
        answers: A_co = self._answers
        return answers

    @property
    def values(self) -> dict[str, Any]:
        """Each answer's `value`, by name."""
        return {name: thaw(answer.value) for name, answer in self._by_name.items()}

    @property
    def replies(self) -> tuple[Reply, ...]:
        """A record of each request that the call made."""
        return tuple(self._result.replies)

    @property
    def model(self) -> str | None:
        """The model of the first reply."""
        return self._result.replies[0].model

    @property
    def request_id(self) -> str | None:
        """The provider's id for the first request."""
        return self._result.replies[0].request_id

    @property
    def usage(self) -> Usage:
        """The usage of all the requests."""
        return total_usage(self.replies)

    @property
    def truncated(self) -> bool | None:
        """Whether a model read only part of the state; `None` if a server did not say."""
        return any_truncated([finding.truncated for finding in self._result.findings.values()])

    @property
    def violations(self) -> list[Violation]:
        """The rules that were broken without raising."""
        return list(self._result.violations)

    @overload
    def __getitem__(self, key: Question[B]) -> B: ...
    @overload
    def __getitem__(self, key: str) -> Answer: ...
    def __getitem__(self, key: Question[Any] | str) -> Any:
        return self._by_name[self._checked_name(key)]

    def _checked_name(self, key: Question[Any] | str) -> str:
        name = self._name_of(key) if isinstance(key, Question) else key
        if name not in self._by_name:
            raise KeyError(f"No question is named {name!r}. The names are {brief(list(self._by_name))}.")
        return name

    def _name_of(self, question: Question[Any]) -> str:
        names = self._asked.names_by_identity.get(question.identity)
        if names is None and isinstance(self._answers, Questions):
            # Unpickled from another process, where the class had builders of its own.
            names = compile_questions(type(self._answers)).names_by_identity.get(question.identity)
        if names is None:
            raise KeyError(f"{question!r} was not asked in this call.")
        if len(names) > 1:
            raise KeyError(f"This question was asked as {' and '.join(map(repr, names))}. Look it up by name.")
        return names[0]

    def answer(self, name: str, kind: type[B]) -> B:
        """Return an answer by name, with a static type.

        Args:
            name: The question's name.
            kind: The class that the answer must have.

        Returns:
            The answer.

        Raises:
            KeyError: No question has that name.
            TypeError: The answer is of another class.

        Example:
            response.answer("team", so.ChoiceAnswer).confidence
        """
        answer: BaseAnswer = self[name]
        if not isinstance(answer, kind):
            raise TypeError(f"The answer to {name!r} is a {type(answer).__name__}, not a {kind.__name__}.")
        return answer

    def reply_for(self, question: Question[Any] | str) -> Reply:
        """Return the reply that gave an answer, which says who answered.

        Args:
            question: The question, or its name.

        Returns:
            The reply, with its `provider` and `model`.

        Raises:
            KeyError: That question was not asked.

        Example:
            response.reply_for("team").provider
        """
        return self._result.findings[self._checked_name(question)].reply

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def to_dict(self) -> JsonObject:
        """Return the whole response as JSON-safe data. Answers are in wire form, after any repairs."""
        return {
            "model": self.model,
            "answers": {name: finite(self._result.findings[name].wire) for name in self},
            "usage": self.usage.to_dict(),
            "request_id": self.request_id,
            "truncated": self.truncated,
            "violations": [dataclasses.asdict(violation) for violation in self.violations],
            "replies": [
                {
                    name: getattr(reply, name)
                    for name in ("model", "request_id", "truncated", "state_text", "cached", "provider")
                }
                | {"usage": reply.usage.to_dict()}
                for reply in self.replies
            ],
        }

    def _repr_html_(self) -> str:
        from systemone._display.page import render  # only notebooks need it

        return render(self, self._asked.questions, self._result.findings)

    def __repr__(self) -> str:
        shown = [f"{name}={brief(answer.value)}" for name, answer in list(self._by_name.items())[:8]]
        more = [f"... {len(self) - len(shown)} more"] if len(self) > len(shown) else []
        return f"<Response from {brief(self.model)}: {', '.join(shown + more)}>"
