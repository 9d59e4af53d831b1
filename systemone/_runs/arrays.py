"""Columns in the types that each library's users expect. They are built in Arrow, which every kind of frame takes."""

from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from systemone._datetime import dt
from systemone._extract.flat import field_of
from systemone._questions.base import Places, PlainType
from systemone._questions.options import label_of

_INT_BITS = 64  # of an integer column, one of which is the sign
_DIGITS = 18  # half of what Arrow allows, so that two columns can be multiplied

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    dt.date: pa.date32(),
    dt.time: pa.time64("us"),
    dt.datetime: pa.timestamp("us"),
    dt.timezone: pa.timestamp("us", "UTC"),  # stands for a moment in UTC
    dt.timedelta: pa.duration("us"),
}


class DoesNotFit(Exception):
    """A value cannot go in its column without changing."""


class Arrays:
    """Builds new columns for a frame, in the types of that frame's library."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        # pandas compares and adds floats and timestamps. Its decimals and dates do neither as people expect.
        self._is_pandas = frame.implementation.is_pandas()

    def arrow_type(self, kind: PlainType) -> Any:
        if isinstance(kind, Places):
            if self._is_pandas:
                return pa.float64()
            return pa.decimal128(_DIGITS, kind.decimals)
        if isinstance(kind, list):
            return pa.list_(self.arrow_type(kind[0]))
        if isinstance(kind, dict):
            return pa.struct([(name, self.arrow_type(field)) for name, field in kind.items()])
        if kind is dt.date and self._is_pandas:
            return _TYPES[dt.datetime]
        return _TYPES[kind]

    def cell(self, value: Any, kind: PlainType) -> object:
        """Return a value as its column holds it, or raise `DoesNotFit` here, where that spoils only its row."""
        if value is None or (type(value) is kind and kind in (bool, float, str)):
            return value
        if kind is int and type(value) is int and value.bit_length() < _INT_BITS:
            return value
        try:
            if isinstance(kind, list):
                cells = [self.cell(item, kind[0]) for item in value]
                return sorted(cells, key=str) if isinstance(value, Set) else cells
            if isinstance(kind, dict):
                return {name: self.cell(field_of(value, name), field) for name, field in kind.items()}
            scalar = self._scalar(value, kind)
            if self._always_fits(scalar, kind):  # asking Arrow takes longer than all else that is done for a cell
                return scalar
            if pa.scalar(scalar, self.arrow_type(kind)).as_py() != scalar:
                raise DoesNotFit
        except (pa.ArrowException, ValueError, TypeError, AttributeError, ArithmeticError):
            raise DoesNotFit from None
        return scalar

    def _always_fits(self, scalar: object, kind: type | Places) -> bool:
        if type(scalar) is float:
            return kind is float or (self._is_pandas and isinstance(kind, Places))
        return kind is dt.date and type(scalar) is (dt.datetime if self._is_pandas else dt.date)

    def _scalar(self, value: Any, kind: type | Places) -> object:
        if kind is str:
            return label_of(value)
        if kind is dt.date and self._is_pandas:
            return dt.datetime.combine(value, dt.time())
        if isinstance(value, Decimal) and (kind is float or (self._is_pandas and isinstance(kind, Places))):
            if Decimal(repr(float(value))) != value:
                raise DoesNotFit
            return float(value)
        return value

    def added_to_frame(self, columns: Mapping[str, tuple[PlainType, list[object]]]) -> Any:
        if not self._is_pandas:
            table = pa.table({name: pa.array(cells, self.arrow_type(kind)) for name, (kind, cells) in columns.items()})
            added = nw.from_arrow(table, backend=self._frame.implementation)
            return self._frame.with_columns(*added.iter_columns()).to_native()
        pd = self._frame.implementation.to_native_namespace()
        frame = self._frame.to_native()
        added = pd.DataFrame({name: self._for_pandas(pd, kind, cells) for name, (kind, cells) in columns.items()})
        added.index = frame.index
        if frame.columns.nlevels > 1:
            padding = ("",) * (frame.columns.nlevels - 1)
            added.columns = pd.MultiIndex.from_tuples([(name, *padding) for name in columns])
        added.columns.names = frame.columns.names
        added.attrs = frame.attrs
        return pd.concat([frame, added], axis=1)

    def _for_pandas(self, pd: Any, kind: PlainType, cells: list[object]) -> Any:
        if isinstance(kind, list | dict):  # Arrow's own would lose digits in CSV, and not be read back from Parquet
            return pd.Series([_with_timestamps(pd, cell) for cell in cells], dtype=object)
        nullable = {
            pa.bool_(): pd.BooleanDtype(),
            pa.int64(): pd.Int64Dtype(),
            pa.float64(): pd.Float64Dtype(),
            pa.string(): pd.StringDtype("pyarrow"),
            pa.time64("us"): pd.ArrowDtype(pa.time64("us")),
        }
        return pa.array(cells, self.arrow_type(kind)).to_pandas(types_mapper=nullable.get)


def _with_timestamps(pd: Any, cell: object) -> object:
    """Return a copy of a nested cell, which repeated rows must not share."""
    if isinstance(cell, list):
        return [_with_timestamps(pd, item) for item in cell]
    if isinstance(cell, dict):
        return {name: _with_timestamps(pd, item) for name, item in cell.items()}
    return pd.Timestamp(cell) if isinstance(cell, dt.datetime) else cell
