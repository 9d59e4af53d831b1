"""The rows of `annotate`: read from a pandas, Polars or PyArrow frame, with their answers written beside them."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

from systemone._calls.asker import Journal
from systemone._extract.flat import Unfilled
from systemone._questions.base import PlainType
from systemone._response.claims import ORIGINS
from systemone._runs.arrays import Arrays, DoesNotFit
from systemone._runs.cells import Cells, FrameRow, StateColumns, as_narwhals
from systemone._runs.columns import Column, answer_columns, row_columns
from systemone._runs.outcome import Outcome
from systemone._runs.rows import NOTHING, Asked, Recipe, RowSubject
from systemone.errors import ExtractionError, InvalidRequestError, SystemOneError, invalid

NOT_ANSWERED = "Not answered"
DOES_NOT_FIT = "The value of "  # starts the error of a row with a value that its column cannot hold
_STOPPED = f"{NOT_ANSWERED}: the run stopped first."
_WITHDRAWN = f"{NOT_ANSWERED}: its packed answers were withdrawn, since the check failed. Run it without pack=."

# A row's error, and then its cells from the last column to the first. So a row without answers needs no cells for them.
# A tuple takes a third of the memory of a dict, and the garbage collector does not look into one of plain values.
_Finished: TypeAlias = tuple[object, ...]

_UNFINISHED: _Finished = (_STOPPED,)


@dataclass(slots=True)
class TableOptions:
    """The arguments of `annotate` that shape its table."""

    state: object  # columns, or a function of the row
    make_recipe: Callable[[Callable[[Any], object]], Recipe]
    prefix: str
    include: Collection[str]
    allow_truncation: bool


class Table:
    """The rows of `annotate`: it reads them from a frame, and collects their answers as cells.

    Equal rows are asked once. Only a finished row's cells are kept, so that a long run holds no responses.
    """

    is_ordered = False  # each row has its place, so a slow one holds up nothing

    def __init__(self, frame: object, options: TableOptions) -> None:
        state = options.state
        self._given_frame = frame
        self._whole_frame: Any = None
        wrapped = as_narwhals(frame)
        self._cells = Cells(wrapped)
        self._arrays = Arrays(wrapped)
        self._recipe = options.make_recipe(state if callable(state) else StateColumns(state, self._cells))
        self._prefix = options.prefix
        self._include = options.include
        self._row_columns = row_columns(self._include, options.allow_truncation)
        self._answer_columns: list[Column] = []  # with a function for `questions`, the first row settles them
        self._last_column_first = self._row_columns[::-1]
        self._columns_in_flight: dict[int, list[Column]] = {}
        self._finished = [_UNFINISHED] * len(wrapped)
        self._unfinished: dict[int, Journal] = {}
        self._first_with: dict[bytes, int] = {}  # the first row with each fingerprint
        self._repeats: dict[int, int] = {}  # for each repeated row, the first row that equals it
        self._versions: dict[tuple[str | None, str | None], set[str]] = {}  # by the provider and model asked for
        self.has_answers = False
        self._refuse_clashes()
        if self._recipe.fixed_questions is not None:
            self._columns_for(self._recipe.fixed_questions)

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def per_row(self) -> Collection[str]:
        return self._recipe.per_row

    def subject_for(self, index: int, item: object) -> RowSubject | SystemOneError | None:
        subject = self._subject_at(index)
        if isinstance(subject, SystemOneError):
            return subject
        first = self._first_with.setdefault(subject.fingerprint(), index)
        if first != index:
            self._repeats[index] = first
            return None
        if subject.asked is NOTHING:
            self._columns_in_flight[index] = []
        elif self._recipe.fixed_questions is None:
            columns = self._columns_for(subject.asked)
            if _layout(columns) != _layout(self._answer_columns):
                return _other_layout(columns, self._answer_columns)
            self._columns_in_flight[index] = columns
        return subject

    def _subject_at(self, index: int) -> RowSubject | SystemOneError:
        return self._recipe.subject_for(FrameRow(self._cells, index))

    def _columns_for(self, asked: Asked) -> list[Column]:
        columns = answer_columns(asked, self._include, same_options="questions" not in self.per_row)
        if not self._answer_columns:
            self._answer_columns = columns
            try:
                self._refuse_clashes()
            except InvalidRequestError:
                self._answer_columns = []
                raise
            self._last_column_first = (columns + self._row_columns)[::-1]
        return columns

    def _refuse_clashes(self, further: Sequence[str] = ()) -> None:
        names = [self._prefix + column.name for column in self._answer_columns + self._row_columns]
        names += [self._prefix + name for name in further]
        existing = {name[0] if isinstance(name, tuple) else name for name in self._cells.positions}
        for name, count in Counter([*names, f"{self._prefix}error"]).items():
            if name in existing:
                raise invalid("prefix", f"the frame already has a column {name!r}. Pass prefix=, such as 'ai_'.")
            if count > 1:
                raise invalid("questions", f"two new columns would be named {name!r}. Rename a question.")

    def note_start(self, index: int, journal: Journal) -> None:
        self._unfinished[index] = journal

    def record(self, outcome: Outcome[Any]) -> None:
        answer_columns = self._columns_in_flight.pop(outcome.index, self._answer_columns)
        error, cells = self._read(outcome, answer_columns + self._row_columns)
        self._finished[outcome.index] = self._row_of(error, cells)
        self._unfinished.pop(outcome.index, None)
        self.has_answers |= error is None
        for reply in outcome.replies:
            if reply.model is not None:
                self._versions.setdefault((reply.provider, reply._asked_for), set()).add(reply.model)

    def withdraw(self, indices: Iterable[int]) -> None:
        usage = {column.name for column in self._row_columns if column.is_usage}
        for index in indices:
            cells = self._cells_of(self._finished[index])
            self._finished[index] = self._row_of(_WITHDRAWN, {name: cells.get(name) for name in usage})

    def _row_of(self, error: object, cells: Mapping[str, object]) -> _Finished:
        return (error, *[cells.get(column.name) for column in self._last_column_first])

    def _cells_of(self, row: _Finished) -> dict[str, object]:
        return {column.name: cell for column, cell in zip(self._last_column_first, row[1:], strict=False)}

    def _warn_of_mixed_versions(self) -> None:
        mixed = [" and ".join(sorted(models)) for models in list(self._versions.values()) if len(models) > 1]
        if mixed:
            self._versions = {}
            logging.getLogger("systemone").warning(
                "This table mixes versions of a model: %s. Its answered_by column says which rows are whose. "
                "To have one version, name it in model=, or clear the cache.",
                "; ".join(mixed),
            )

    def _read(self, outcome: Outcome[Any], columns: list[Column]) -> tuple[str | None, dict[str, object]]:
        error = None if outcome.error is None else error_cell(outcome.error)
        cells: dict[str, object] = {}
        if isinstance(outcome.error, ExtractionError):
            outcome = Outcome(outcome.index, outcome.state, outcome.error.response, Unfilled(outcome.error.fields))
        if outcome.error is not None:
            columns = [column for column in columns if column.is_usage]
        for column in columns:
            try:
                cells[column.name] = self._arrays.cell(column.read(outcome), column.type)
            except (DoesNotFit, OverflowError):
                if error is None and not column.is_usage:
                    arrow_type = self._arrays.arrow_type(column.type)
                    error = f"{DOES_NOT_FIT}{column.name!r} does not fit a {arrow_type} column."
        if error is not None:
            cells[ORIGINS] = None  # so that nothing accepts it
        return error, cells

    def _rows_so_far(self) -> list[_Finished]:
        """Return every row as it stands now. A repeated row has the cells of the first, and no usage."""
        rows = list(self._finished)  # after an interrupt, threads may still be recording
        for index, journal in list(self._unfinished.items()):  # some of their requests may have been paid for
            if rows[index] is _UNFINISHED:
                stopped: Outcome[Any] = Outcome(index, None, SystemOneError(replies=tuple(journal.replies)), None)
                _, cells = self._read(stopped, self._row_columns)
                rows[index] = self._row_of(_STOPPED, cells)
        unpaid = {column.name: 0 for column in self._row_columns if column.is_usage}
        for index, first in self._repeats.items():
            rows[index] = rows[first]
            if unpaid:
                rows[index] = self._row_of(rows[first][0], self._cells_of(rows[first]) | unpaid)
        return rows

    def finish(self) -> Any:
        """Return the frame of a run that has ended, and let go of the rows that it was built from."""
        self._first_with = {}
        self._whole_frame = self.result()
        self._finished = []
        return self._whole_frame

    def result(self) -> Any:
        """Return the frame, with the rows that have finished so far."""
        if self._whole_frame is not None:
            return self._whole_frame
        self._warn_of_mixed_versions()
        rows = self._rows_so_far()
        columns: dict[str, tuple[PlainType, list[object]]] = {}
        for place, column in reversed(list(enumerate(self._last_column_first, 1))):
            cells = [row[place] if place < len(row) else None for row in rows]
            columns[self._prefix + column.name] = column.type, cells
        columns[f"{self._prefix}error"] = str, [row[0] for row in rows]
        return _like(self._given_frame, self._arrays.added_to_frame(columns))


def with_flags(frame: object, prefix: str, flags: Mapping[str, Sequence[bool | None]]) -> Any:
    """Return a frame with columns of booleans. They take the place of any columns with the same names."""
    columns: dict[str, tuple[PlainType, list[object]]]
    columns = {prefix + name: (bool, list(cells)) for name, cells in flags.items()}
    wrapped = as_narwhals(frame)
    earlier = [name for name in columns if name in wrapped.columns]
    if earlier:
        wrapped = wrapped.drop(earlier)
    return _like(frame, Arrays(wrapped).added_to_frame(columns))


def _like(given: object, frame: Any) -> Any:
    """A `RecordBatch` is read as a table, and is given back as a batch."""
    if not isinstance(given, pa.RecordBatch):
        return frame
    return pa.RecordBatch.from_arrays([column.combine_chunks() for column in frame.columns], schema=frame.schema)


def error_cell(error: SystemOneError) -> str:
    return f"{type(error).__name__}: {error}"


def _layout(columns: list[Column]) -> dict[str, PlainType]:
    return {column.name: column.type for column in columns}


def _other_layout(columns: list[Column], expected: list[Column]) -> InvalidRequestError:
    ours = _layout(columns)
    theirs = _layout(expected)
    name = next(name for name in ours | theirs if ours.get(name) != theirs.get(name))
    return invalid("questions", f"must have the same names and types in every row, but {name!r} differs in this one.")
