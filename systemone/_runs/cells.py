"""Reads a frame's cells as plain Python values, only as they are asked for."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from systemone.errors import invalid

_BLOCK = 256  # cells of a column that are converted at once
_COLUMNS_SHOWN = 30  # in an error's message
_UNREADABLE = object()


def as_narwhals(frame: object) -> nw.DataFrame[Any]:
    if hasattr(type(frame), "collect"):
        raise invalid("frame", "is lazy, and must be in memory. Call .collect() first.")
    if isinstance(frame, pa.RecordBatch):
        frame = pa.Table.from_batches([frame])
    try:
        wrapped: nw.DataFrame[Any] = nw.from_native(frame, eager_only=True)
    except (TypeError, ValueError) as error:
        problem = "must be a pandas, Polars or PyArrow frame in memory, with distinct column names"
        raise invalid("frame", f"{problem} ({type(frame).__name__}: {str(error).splitlines()[0]})") from None
    return wrapped


class Cells:
    """Reads a frame's cells by column and row, as plain Python values."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self.positions: dict[Hashable, int] = {name: position for position, name in enumerate(frame.columns)}
        self._columns: dict[Hashable, _Column] = {}

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def first_names(self) -> list[Hashable]:
        """The names of the columns, or as many as fit in an error's message."""
        return list(self.positions)[:_COLUMNS_SHOWN]

    def get(self, name: Hashable, index: int) -> object:
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = _Column(self._column(name))
        cell = column.get(index)
        if cell is _UNREADABLE:
            problem = f"the cell in {name!r} has no Python value, as a date past 9999 has none."
            raise invalid("state", f"{problem} Cast the column to text.")
        return cell

    def _column(self, name: Hashable) -> nw.Series[Any]:
        if not self._frame.implementation.is_pandas():
            return self._frame[:, self.positions[name]]
        column: nw.Series[Any] = nw.from_native(  # by position, since a name may be a number or a tuple
            self._frame.to_native().iloc[:, self.positions[name]].rename("cells"), series_only=True
        )
        return column


class _Column:
    """One column's cells, converted in blocks.

    Read in order, it holds one block at a time. A block that is needed again is kept, as in a packed run.
    """

    def __init__(self, series: nw.Series[Any]) -> None:
        self._series = series
        self._blocks: dict[int, list[object]] = {}
        self._converted_before: set[int] = set()
        self._to_drop: int | None = None

    def get(self, index: int) -> object:
        number, offset = divmod(index, _BLOCK)
        block = self._blocks.get(number)
        if block is None:
            block = self._convert(number)
        return block[offset]

    def _convert(self, number: int) -> list[object]:
        if number not in self._converted_before:
            self._converted_before.add(number)
            if self._to_drop is not None:
                del self._blocks[self._to_drop]
            self._to_drop = number
        block = self._blocks[number] = _converted(self._series[number * _BLOCK : (number + 1) * _BLOCK])
        return block


def _converted(block: nw.Series[Any]) -> list[object]:
    """Return a block's cells. If it cannot be converted whole, go cell by cell, so that a bad cell spoils one row."""
    try:
        cells = block.to_list()
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt | SystemExit):  # Polars' own panic is no `Exception` either
            raise
        if len(block) == 1:
            return [_UNREADABLE]
        return [_converted(block[index : index + 1])[0] for index in range(len(block))]
    cells = [
        None if is_null or _is_nan(cell) else cell
        for cell, is_null in zip(cells, block.is_null().to_list(), strict=True)
    ]
    if block.dtype == nw.Float32:  # by way of text, or 19.99 would be sent as 19.989999771118164
        cells = pa.array(cells, pa.float32()).cast(pa.string()).cast(pa.float64()).to_pylist()
    return cells


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


class FrameRow(Mapping[Any, Any]):
    """One row of a frame, by column. A missing cell is `None`."""

    def __init__(self, cells: Cells, index: int) -> None:
        self._cells = cells
        self._index = index

    def __getitem__(self, name: Hashable) -> Any:
        if name not in self._cells.positions:
            raise KeyError(f"{name!r} is not one of the frame's columns, {self._cells.first_names}.")
        return self._cells.get(name, self._index)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._cells.positions)

    def __len__(self) -> int:
        return len(self._cells.positions)


class StateColumns:
    """Gives a row's state from one column, or from several as an object."""

    def __init__(self, names: Any, cells: Cells) -> None:
        self._is_single = isinstance(names, str) or not isinstance(names, Iterable)
        self._is_single |= isinstance(names, tuple) and names in cells.positions  # one column of a MultiIndex
        self._names: list[Hashable] = [names] if self._is_single else list(names)
        for name in self._names or [None]:
            if name not in cells.positions:
                raise invalid("state", f"{name!r} is not one of the frame's columns, {cells.first_names}.")

    def __call__(self, row: FrameRow) -> object:
        if self._is_single:
            return row[self._names[0]]
        state = {_key(name): row[name] for name in self._names}
        if all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in state.values()):
            return None
        return state


def _key(name: Hashable) -> Hashable:
    if isinstance(name, tuple):
        return ".".join(str(level) for level in name if level != "")
    return name
