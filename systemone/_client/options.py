"""The keyword arguments that several of a client's methods have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeAlias

from pydantic import BaseModel

from systemone._content.encoding import Content
from systemone._not_given import NotGiven
from systemone._protocol.request import Assets, Day, Inputs, Model
from systemone._questions.sets import QuestionMapping, Questions
from systemone._runs.includes import Include

if TYPE_CHECKING:
    from systemone._packing.pack import Pack
    from systemone._strategies.cutting import Windows

_NO_INPUTS = Inputs(None, None, None)

Row: TypeAlias = Mapping[Any, Any]
"""One row of a frame, as a mapping from column name to cell. A missing cell is `None`."""


class Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class HasColumns(Protocol):
    """A pandas, Polars or PyArrow frame."""

    @property
    def columns(self) -> Any: ...


StateColumn: TypeAlias = str | int | Iterable[Hashable] | Callable[[Row], Content]
"""A column's name, several columns' names, or a function of the row."""

AnyQuestions: TypeAlias = type[Questions | BaseModel | Dataclass | Mapping[str, object]] | UnionType | QuestionMapping
"""A `Questions` subclass, a mapping from name to question, or a model or a union of models to fill."""

RunQuestions: TypeAlias = AnyQuestions | Callable[[Any], AnyQuestions]


@dataclass(slots=True, eq=False, repr=False)
class CallOptions:
    model: Model | None
    reference_date: Day | Callable[[Any], Day | None] | None  # a function only in a run
    assets: Assets | None
    timeout: float | NotGiven | None
    extra_body: Mapping[str, object] | None
    windows: Windows | None

    def inputs(self) -> Inputs:
        if self.reference_date is None and self.assets is None and self.extra_body is None:
            return _NO_INPUTS
        return Inputs(self.reference_date, self.assets, self.extra_body)


class RunOptions(NamedTuple):
    concurrency: int
    rate: float | None
    progress: bool
    context: object
    pack: int | Pack | None
    is_measured: bool = False  # against labels


class FrameOptions(NamedTuple):
    questions: RunQuestions
    state: Hashable | Iterable[Hashable] | Callable[[Row], Content]
    include: Sequence[Include]
    prefix: str
