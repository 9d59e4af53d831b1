"""Binds what was fitted to the questions and the origins that it was fitted for. Thresholds and verdicts share this."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from systemone._extract.form import Extraction
from systemone._json import JsonObject, dumps, finite, loads
from systemone._questions.base import PlainType
from systemone._questions.sets import QuestionSet
from systemone._response.claims import Claim, claims_in
from systemone._response.origin import Origin
from systemone._response.response import Response
from systemone.errors import ConfigError, invalid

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
            problem = f"The question {name!r} was not asked as it was for the fit."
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


class ClaimsTable:
    """The claims in each row of a table from `annotate`. A row that failed has none."""

    def __init__(self, table: object, prefix: str, param: str) -> None:
        from systemone._runs.cells import Cells, as_narwhals  # tables need the extra `frames`

        if not hasattr(table, "columns"):
            expected = "a table from annotate" if param == "table" else "one response, or a table from annotate"
            raise invalid(param, f"must be {expected}, not a {type(table).__name__}.")
        self.frame = as_narwhals(table)
        self.cells = Cells(self.frame)
        self.column = f"{prefix}origins"
        self._prefix = prefix
        self._param = param
        self.require(
            "origins",
            "It says where the answers came from. Pass annotate's table with that column, and with its prefix=. For a "
            "table from before 0.4.0, run annotate again, which is free with a cache.",
        )

    def require(self, column: str, advice: str) -> None:
        if self._prefix + column not in self.cells.positions:
            raise invalid(self._param, f"has no column {self._prefix + column!r}. {advice}")

    def frame_like(self, columns: Mapping[str, tuple[PlainType, list[object]]]) -> Any:
        """Return a frame of the table's own library, and with its index."""
        from systemone._runs.arrays import Arrays
        from systemone._runs.cells import as_narwhals

        with_origins = Arrays(self.frame.select(self.column)).added_to_frame(columns)
        return as_narwhals(with_origins).drop(self.column).to_native()

    def __len__(self) -> int:
        return len(self.frame)

    def __iter__(self) -> Iterator[Mapping[str, Claim]]:
        for index in range(len(self.frame)):
            cell = self.cells.get(self.column, index)
            try:
                yield {} if cell in (None, "") else claims_in(cell)
            except ValueError:
                problem = f"the cell of {self.column!r} in row {index} (counting from 0) is not what annotate wrote."
                raise invalid(self._param, problem) from None
