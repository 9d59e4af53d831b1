"""Binds what was fitted to the questions and the origins that it was fitted for. Thresholds and verdicts share this."""

import logging
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from systemone._extract.form import Extraction
from systemone._json import JsonObject, dumps, finite, loads
from systemone._questions.sets import QuestionSet
from systemone._response.origin import Origin
from systemone._response.response import Response
from systemone.errors import ConfigError

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")

Share: TypeAlias = Annotated[float, Field(ge=0, le=1, strict=True)]
StoredOrigin: TypeAlias = Annotated[dict[str, Any], AfterValidator(lambda data: Origin.from_dict(data).to_dict())]

_MOST_WARNINGS = 100  # a server may name its model differently every time


class BoundQuestion(BaseModel):
    """A question as it was when something was fitted for it."""

    question: dict[str, Any] | None
    fingerprint: str | None  # it covers the order of the options too, which a tool that sorts keys would lose
    variant: str | None = None

    @classmethod
    def fields_for(cls, questions: QuestionSet, name: str) -> JsonObject:
        return {
            "question": finite(questions.definitions[name]),
            "fingerprint": questions.wordings[name],
            "variant": questions.questions[name].variant,
        }

    def refuse_if_changed(self, name: str, questions: QuestionSet, what: str) -> None:
        """Raise if the question is not asked as it was. `what` words the message, as in "the verdict was"."""
        if self.fingerprint is None:
            return
        if name not in questions.questions:
            problem = "is no longer asked"
        elif self._differs_from(name, questions):
            problem = f"has changed since {what} fitted"
        elif _as_read(self.question) != _as_read(finite(questions.definitions[name])):
            problem = f"was edited in the stored data after {what} fitted"
        else:
            return
        raise ConfigError(f"The question {name!r} {problem}. Evaluate it, and fit again.", question=name)

    def was_asked_as(self, origin: Origin) -> bool:
        """A part that an older release did not keep is no difference."""
        has_its_wording = self.fingerprint is None or origin.wording == self.fingerprint
        return has_its_wording and (None in (self.variant, origin.variant) or origin.variant == self.variant)

    def _differs_from(self, name: str, questions: QuestionSet) -> bool:
        if self.fingerprint != questions.wordings[name]:
            return True
        return self.variant is not None and self.variant != questions.questions[name].variant


def _as_read(definition: object) -> object:
    """Return a definition as it would be read back from JSON, so that a stored one compares with a live one."""
    try:
        return loads(dumps(definition).encode())
    except (TypeError, ValueError):
        return None


def parsed(kind: type[S], data: object, writer: str) -> S:
    if not isinstance(data, Mapping):
        raise ConfigError(f"This is not what {writer}.to_dict() gives: it is a {type(data).__name__}, not a mapping.")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the data"
        raise ConfigError(f"This is not what {writer}.to_dict() gives: {where}: {first['msg']}.") from None


class Gatekeeper:
    """Finds what was fitted for an answer's origin. Where nothing was, it says so in the log, once."""

    def __init__(self) -> None:
        self._warned_of: set[str] = set()

    def fitted_for(self, name: str, origin: Origin, fitted: Iterable[tuple[Origin, T]]) -> list[T]:
        """Return all that was fitted for this origin. An origin with unknown parts may match several fits."""
        candidates = list(fitted)
        found = [one for known, one in candidates if not known.differences_from(origin)]
        if candidates and not found:
            self._warn(name, origin, [known for known, _ in candidates])
        return found

    def _warn(self, name: str, origin: Origin, known: list[Origin]) -> None:
        is_same_question = {"wording", "variant"}.isdisjoint(known[0].differences_from(origin))
        if is_same_question:
            sources = " and ".join(dict.fromkeys(map(str, known)))
            problem = f"{name!r} was answered by {origin}, but the fit was on {sources}."
        else:
            problem = f"The question {name!r} was not asked as it was for the fit. Evaluate it, and fit again."
        if problem not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(problem)
            logging.getLogger("systemone").warning("%s Such answers are not accepted.", problem)


def response_in(answers: object) -> Response[Any] | None:
    """Return `None` for what can only be a table."""
    if isinstance(answers, Extraction):
        return answers.response
    if isinstance(answers, Response):
        return answers
    return None
