"""What a call returns."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, overload

from typing_extensions import TypeVar

from systemone._frozen import FrozenDict, thaw
from systemone._json import JsonObject, finite
from systemone._questions import Answer
from systemone._questions.base import BaseAnswer, Question, brief
from systemone._questions.check import Violation
from systemone._questions.sets import Questions, QuestionSet, compile_questions

A_co = TypeVar("A_co", covariant=True, default=Mapping[str, Answer])
B = TypeVar("B", bound=BaseAnswer)


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts, `None` where unreported. Other fields are in `extra`, and are attributes too: `usage.cost`."""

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
    """One HTTP request's result. `body` is its JSON as received. A `cached` reply counts no usage."""

    model: str | None
    usage: Usage
    request_id: str | None
    truncated: bool | None
    state_text: str | None = field(repr=False)
    _body: Any = field(repr=False)
    cached: bool = False

    @property
    def body(self) -> Any:
        """A copy of the reply's JSON, as it was received."""
        return thaw(self._body)


def total_usage(replies: Sequence[Reply]) -> Usage:
    return sum((reply.usage for reply in replies[1:]), replies[0].usage) if replies else Usage()


@dataclass(slots=True)
class Reading:
    """A reply after the rules. It lacks the answers that could not be typed."""

    reply: Reply
    answers: dict[str, Any]
    wire: dict[str, JsonObject]  # the answers' JSON after repairs
    violations: list[Violation]
    text: str | None  # what its spans count into


class Response(Generic[A_co]):
    """The checked answers of one call.

    `answers` is an instance of your `Questions` class, or a read-only mapping. The response can also be indexed by
    a question or a name, and iterating it gives the names.
    """

    __slots__ = ("_answers", "_asked", "_by_name", "_readings")

    def __init__(self, asked: QuestionSet, readings: Sequence[Reading], declared: type[Questions] | None) -> None:
        found = readings[0].answers if len(readings) == 1 else readings[0].answers | readings[1].answers
        self._by_name: Mapping[str, Answer] = FrozenDict({name: found[name] for name in asked.questions})
        self._readings = readings
        self._asked = asked
        self._answers: Any = self._by_name
        if declared is not None:
            self._answers = object.__new__(declared)
            vars(self._answers).update(self._by_name)

    @property
    def answers(self) -> A_co:
        answers: A_co = self._answers
        return answers

    @property
    def values(self) -> dict[str, Any]:
        """Each answer's `value`, by name."""
        return {name: thaw(answer.value) for name, answer in self._by_name.items()}

    @property
    def replies(self) -> tuple[Reply, ...]:
        """A record of each request: two if the questions went to two models."""
        return tuple(reading.reply for reading in self._readings)

    @property
    def model(self) -> str | None:
        """The model of the first reply."""
        return self._readings[0].reply.model

    @property
    def request_id(self) -> str | None:
        """The provider's id for the first request."""
        return self._readings[0].reply.request_id

    @property
    def usage(self) -> Usage:
        """The usage of all the requests."""
        return total_usage(self.replies)

    @property
    def truncated(self) -> bool | None:
        """Whether a model read only part of the state; `None` if a server did not say."""
        flags = [reading.reply.truncated for reading in self._readings]
        return True if True in flags else None if None in flags else False

    @property
    def violations(self) -> list[Violation]:
        """The rules that were broken without raising."""
        return [violation for reading in self._readings for violation in reading.violations]

    @overload
    def __getitem__(self, key: Question[B]) -> B: ...
    @overload
    def __getitem__(self, key: str) -> Answer: ...
    def __getitem__(self, key: Question[Any] | str) -> Any:
        name = self._name_of(key) if isinstance(key, Question) else key
        if name not in self._by_name:
            raise KeyError(f"No question is named {name!r}. The names are {brief(list(self._by_name))}.")
        return self._by_name[name]

    def _name_of(self, question: Question[Any]) -> str:
        names = self._asked.names_by_identity.get(question._identity)
        if names is None and isinstance(self._answers, Questions):
            # Unpickled from another process, where the class had builders of its own.
            names = compile_questions(type(self._answers)).names_by_identity.get(question._identity)
        if names is None:
            raise KeyError(f"{question!r} was not asked in this call.")
        if len(names) > 1:
            raise KeyError(f"This question was asked as {' and '.join(map(repr, names))}. Look it up by name.")
        return names[0]

    def answer(self, name: str, kind: type[B]) -> B:
        """Return an answer by name, after checking its class: `response.answer("team", so.ChoiceAnswer)`."""
        answer: BaseAnswer = self[name]
        if not isinstance(answer, kind):
            raise TypeError(f"The answer to {name!r} is a {type(answer).__name__}, not a {kind.__name__}.")
        return answer

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def to_dict(self) -> JsonObject:
        """Return the whole response as JSON-safe data. Answers are in wire form, after any repairs."""
        answers = {name: answer for reading in self._readings for name, answer in reading.wire.items()}
        return {
            "model": self.model,
            "answers": {name: finite(answers[name]) for name in self},
            "usage": self.usage.to_dict(),
            "request_id": self.request_id,
            "truncated": self.truncated,
            "violations": [dataclasses.asdict(violation) for violation in self.violations],
            "replies": [
                {name: getattr(reply, name) for name in ("model", "request_id", "truncated", "state_text", "cached")}
                | {"usage": reply.usage.to_dict()}
                for reply in self.replies
            ],
        }

    def _repr_html_(self) -> str:
        from systemone._display.page import render  # only notebooks need it

        return render(self, self._asked.questions, self._readings)

    def __repr__(self) -> str:
        shown = [f"{name}={brief(answer.value)}" for name, answer in list(self._by_name.items())[:8]]
        more = [f"... {len(self) - len(shown)} more"] if len(self) > len(shown) else []
        return f"<Response from {brief(self.model)}: {', '.join(shown + more)}>"
