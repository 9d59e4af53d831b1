"""Reads states from a pandas, Polars or PyArrow frame, and writes the answers beside them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from systemone._bulk.columns import columns_for
from systemone._bulk.outcome import Outcome
from systemone._questions.sets import QuestionSet
from systemone.errors import invalid

_NOT_ANSWERED = "Not answered: the run stopped first."


class Table:
    def __init__(self, frame: Any, state: str | Sequence[str], questions: QuestionSet, prefix: str) -> None:
        self._frame = _as_narwhals(frame)
        self._single = isinstance(state, str) or not isinstance(state, Iterable)
        self._state_columns: list[Any] = [state] if self._single else list(state)
        for name in self._state_columns or [None]:
            if name not in self._frame.columns:
                raise invalid("state", f"{name!r} is not one of the frame's columns, {self._frame.columns[:30]}.")
        self._columns = [
            c for name, question in questions.questions.items() for c in columns_for(name, question, prefix)
        ]
        self._error_column = f"{prefix}error"
        self._refuse_clashes()
        self._rows: list[tuple[Any, ...] | str] = [_NOT_ANSWERED] * len(self._frame)  # cells, or an error

    def _refuse_clashes(self) -> None:
        names = [column.name for column in self._columns] + [self._error_column]
        for name in names:
            if name in self._frame.columns:
                raise invalid("prefix", f"the frame already has a column {name!r}. Pass prefix=, such as 'ai_'.")
            if names.count(name) > 1:
                raise invalid("questions", f"two new columns would be named {name!r}. Rename a question.")

    @property
    def has_answers(self) -> bool:
        return any(isinstance(row, tuple) for row in self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        """Give the states. A row with nothing in its state columns gives `None`, which is refused unsent."""
        for cells in zip(*(_cells(self._frame.get_column(name)) for name in self._state_columns), strict=True):
            if self._single or all(cell is None for cell in cells):
                yield cells[0]
            else:
                yield dict(zip(self._state_columns, cells, strict=True))

    def record(self, outcome: Outcome[Any]) -> None:
        if outcome.error is not None:
            self._rows[outcome.index] = f"{type(outcome.error).__name__}: {outcome.error}"
            return
        cells = []
        for column in self._columns:
            try:
                cells.append(column.cell(outcome.response[column.question]))
            except (pa.ArrowException, ValueError, OverflowError):
                self._rows[outcome.index] = f"The answer to {column.question!r} does not fit a {column.type} column."
                return
        self._rows[outcome.index] = tuple(cells)

    def result(self) -> Any:
        rows = list(self._rows)  # after an interrupt, threads may still be recording
        arrays = {
            column.name: column.array([None if isinstance(row, str) else row[index] for row in rows])
            for index, column in enumerate(self._columns)
        }
        arrays[self._error_column] = pa.array([row if isinstance(row, str) else None for row in rows], pa.string())
        added = _like(self._frame, pa.table(arrays))
        return self._frame.with_columns(*added.iter_columns()).to_native()


def _as_narwhals(frame: Any) -> nw.DataFrame[Any]:
    try:
        wrapped: nw.DataFrame[Any] = nw.from_native(frame, eager_only=True)
    except (TypeError, ValueError) as error:
        problem = "must be a pandas, Polars or PyArrow frame in memory, with distinct column names"
        raise invalid("frame", f"{problem} ({type(frame).__name__}: {str(error).splitlines()[0]})") from None
    return wrapped


def _cells(column: nw.Series[Any]) -> list[Any]:
    # pandas marks a missing cell with NaN, NaT or NA.
    cells = [None if null else cell for cell, null in zip(column.to_list(), column.is_null().to_list(), strict=True)]
    if column.dtype == nw.Float32:  # by way of text, or 19.99 would be sent as 19.989999771118164
        cells = pa.array(cells, pa.float32()).cast(pa.string()).cast(pa.float64()).to_pylist()
    return cells


def _like(frame: nw.DataFrame[Any], table: Any) -> nw.DataFrame[Any]:
    """Convert an Arrow table to the frame's kind."""
    if not frame.implementation.is_pandas():
        return nw.from_arrow(table, backend=frame.implementation)
    pd = frame.implementation.to_native_namespace()
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype(), pa.float64(): pd.Float64Dtype()}
    nullable[pa.string()] = pd.StringDtype("pyarrow")
    return _as_narwhals(table.to_pandas(types_mapper=lambda kind: nullable.get(kind) or pd.ArrowDtype(kind)))
