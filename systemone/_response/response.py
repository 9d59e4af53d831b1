"""What a call returns."""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Iterator, KeysView, Mapping
from decimal import Decimal
from typing import Any, Generic, overload

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, SchemaSerializer
from typing_extensions import TypeVar

import systemone  # for the annotations of what is imported on use, for a quicker start
from systemone._datetime import dt
from systemone._frozen import FrozenDict, thaw
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question, brief, serialiser_of
from systemone._questions.check import Violation, question_at
from systemone._questions.sets import (
    QuestionMapping,
    Questions,
    QuestionSet,
    answered,
    compile_questions,
    declared_class,
)
from systemone._response.claims import INVALID, Claim, claim_of
from systemone._response.origin import Origin
from systemone._response.replies import Record, Reply, Result, Usage, any_truncated, total_usage

_MOST_ANSWERS_IN_REPR = 8

A_co = TypeVar("A_co", covariant=True, default=Mapping[str, "systemone.Answer"])
B = TypeVar("B", bound=BaseAnswer)
Q = TypeVar("Q", bound=Questions | Mapping[str, "systemone.Answer"], default=Mapping[str, "systemone.Answer"])


class Response(Generic[A_co]):
    """The checked answers of one call.

    Index it by a question or a name to get an answer. Iterating it gives the names.

    Example:
        response = client.ask(email, Ticket)
        response.answers.refund.value   # typed by your class
        response["refund"].value        # or by name
    """

    __slots__ = ("_answers", "_asked", "_by_name", "_known_claims", "_known_origins", "_record", "_result")

    def __init__(
        self, asked: QuestionSet, result: Result, declared: type[Questions] | None, record: Record | None = None
    ) -> None:
        self._record = record or Record(time.time(), None)
        self._by_name: Mapping[str, systemone.Answer] = FrozenDict(
            {name: result.findings[name].answer for name in asked.questions if name in result.findings}
        )
        self._known_origins: Mapping[str, Origin] | None = None
        self._known_claims: Mapping[str, Claim] | None = None
        self._result = result
        self._asked = asked
        self._answers: Any = self._by_name if declared is None else answered(declared, self._by_name)

    @property
    def _definitions(self) -> Mapping[str, JsonObject]:
        """The questions as they were asked, even if a record of them was loaded with others."""
        return self._record.questions or self._asked.definitions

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
        return next((reply.model for reply in self._result.replies), None)

    @property
    def request_id(self) -> str | None:
        """The provider's id for the first request."""
        return next((reply.request_id for reply in self._result.replies), None)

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
    def __getitem__(self, key: str) -> systemone.Answer: ...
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

    # A name does not say what its question's settings are, so these give every type that the value may have.
    @overload
    def answer(
        self, name: str, kind: type[systemone.NumberAnswer]
    ) -> systemone.NumberAnswer[int | float | Decimal]: ...
    @overload
    def answer(
        self, name: str, kind: type[systemone.DurationAnswer]
    ) -> systemone.DurationAnswer[int | float | Decimal]: ...
    @overload
    def answer(
        self, name: str, kind: type[systemone.ListAnswer]
    ) -> systemone.ListAnswer[str | float | Decimal | dt.date]: ...
    @overload
    def answer(self, name: str, kind: type[systemone.EstimateAnswer]) -> systemone.EstimateAnswer[float | dt.date]: ...
    @overload
    def answer(self, name: str, kind: type[systemone.ForecastAnswer]) -> systemone.ForecastAnswer[float | dt.date]: ...
    @overload
    def answer(self, name: str, kind: type[B]) -> B: ...
    def answer(self, name: str, kind: type[BaseAnswer]) -> BaseAnswer:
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

    @property
    def _origins(self) -> Mapping[str, Origin]:
        if self._known_origins is None:
            findings = self._result.findings
            questions = self._asked.questions
            self._known_origins = {
                name: _worded(findings[name].origin, questions[name].fingerprint, questions[name].variant)
                for name in self._by_name
            }
        return self._known_origins

    def _claims(self) -> Mapping[str, Claim]:
        """Return what thresholds and verdicts judge."""
        if self._record.has_failed:
            return {}
        if self._known_claims is None:
            origins = self._origins
            claims = {name: claim_of(answer, origins[name]) for name, answer in self._by_name.items()}
            for violation in self._result.violations:
                name = question_at(violation.path, "answers", claims)
                if violation.severity == "error" and name is not None:
                    claims[name] = claims[name]._replace(side=INVALID)
            self._known_claims = claims
        return self._known_claims

    def _as_failed(self) -> Response[A_co]:
        """Return a copy for an error to carry. Like its row of a table, it claims nothing, so nothing accepts it."""
        failed = copy.copy(self)
        failed._record = self._record._replace(has_failed=True)
        return failed

    def keys(self) -> KeysView[str]:
        """Return the questions' names. So `dict(response)` gives the answers by name."""
        return self._by_name.keys()

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def to_dict(self) -> JsonObject:
        """Return the response as JSON-safe data, to store or to pass on. Later releases will still read it.

        Returns:
            The time, the questions, the answers with their evidence, the usage, and who answered. It has no raw bodies
            or headers.

        Example:
            log.write(json.dumps(response.to_dict()))
        """
        from systemone._response import stored  # imported on use, for a quicker start

        asked = {name: self._asked.questions[name] for name in self}
        return stored.write(self._result, asked, self._origins, self._record._replace(questions=self._definitions))

    @staticmethod
    def from_dict(
        data: Mapping[str, Any], questions: type[Q] | QuestionMapping | None = None, *, state: str | None = None
    ) -> Response[Q]:
        """Rebuild a typed response from what `to_dict` gave.

        Args:
            data: What `to_dict` gave, in this release or an earlier one.
            questions: The questions that were asked, for answers of their types. By default they are the record's own,
                which it has from 0.3.0 on. To fill a model, use `Extraction.from_dict`.
            state: The text that was asked about. With it, a notebook shows the spans in place. Data from 0.1.0 needs
                it for the text of a number's or a date's span.

        Returns:
            The response, with the same values, spans, usage and record of who answered.

        Raises:
            InvalidResponseError: The data is damaged, or its answers do not fit these questions.

        Example:
            response = so.Response.from_dict(json.loads(line), Ticket)
        """
        from systemone._response import stored

        compiled = None if questions is None else compile_questions(questions)
        asked, result, record = stored.read(data, compiled, state)
        return Response(asked, result, declared_class(questions), record)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from systemone._response.served import response_schema  # imported on use, for a quicker start

        return response_schema(cls, source, handler)

    @property
    def __pydantic_serializer__(self) -> SchemaSerializer:
        return serialiser_of(Response)

    def _repr_html_(self) -> str:
        from systemone._display.page import render  # only notebooks need it
        from systemone._questions.read_option import as_answered  # imported on use, for a quicker start

        findings = self._result.findings

        questions = {name: as_answered(name, self._asked.questions[name], findings[name].wire) for name in self}
        return render(self, questions, findings)

    def __repr__(self) -> str:
        first = list(self._by_name.items())[:_MOST_ANSWERS_IN_REPR]
        shown = [f"{name}={brief(answer.value)}" for name, answer in first]
        left_out = len(self) - len(shown)
        if left_out > 0:
            shown.append(f"... {left_out} more")
        return f"<Response from {brief(self.model)}: {', '.join(shown)}>"


@functools.lru_cache(maxsize=4096)  # so that the many rows of a run share their origins
def _worded(origin: Origin, wording: str, variant: str) -> Origin:
    if origin.wording != "":  # it was read back, and knows how it was really asked
        return origin
    return origin._replace(wording=wording, variant=variant)


def wire_answers(response: Response[Any]) -> dict[str, JsonObject]:
    """Return each answer's JSON after repairs, in which a long number still has all its digits."""
    return {name: finding.wire for name, finding in response._result.findings.items()}
