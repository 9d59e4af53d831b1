"""Turns a stored table's cell back into the value that `annotate` wrote. A file may have changed its type.

Each function raises `ValueError` for a cell whose value cannot be known.
"""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias, get_origin

from pydantic import TypeAdapter

from systemone._datetime import dt
from systemone._evaluation.labels import is_missing
from systemone._evaluation.saved_lists import as_items
from systemone._evaluation.written import as_date, as_flag
from systemone._extract.records import row_fields
from systemone._extract.schemas import is_model
from systemone._extract.shapes import Shape
from systemone._questions.base import Places, PlainType, Question
from systemone._questions.decisions import OptionQuestion
from systemone._questions.options import label_of, options_of_type
from systemone._questions.records import Records
from systemone._questions.taxonomy import Taxonomy

Restorer: TypeAlias = Callable[[Any], object]

_LARGEST_EXACT_FLOAT = 2**53
_NOISE = 1e-15  # as a share of a float
_AS_PANDAS_PRINTS_A_LENGTH = re.compile(r"(-?\d+) days \+?(\d+):(\d\d):(\d\d(?:\.\d+)?)")


def restorer_for(kind: PlainType, question: Question[Any] | None, shape: Shape | None) -> Restorer:
    """`kind` is the column's type, and `shape` is the annotation if the column is a model's field."""
    if isinstance(kind, list):
        container = tuple if isinstance(question, Taxonomy) else list
        if shape is not None:
            origin = get_origin(shape.core)
            container = origin if origin in (list, tuple, set, frozenset) else container
        item = restorer_for(kind[0], question, shape and shape.item)
        return functools.partial(_collection, container, item)
    if isinstance(kind, dict):
        return functools.partial(_record, _fields_of(kind, question, shape))
    members = None if shape is None else options_of_type(shape.core)
    if kind is str and members is not None:
        return functools.partial(_option, {label_of(member): member for member in members})
    if kind is str and isinstance(question, OptionQuestion):
        return functools.partial(_option, question.options)
    parse = functools.partial(_decimal, kind.decimals) if isinstance(kind, Places) else _PARSERS[kind]
    if shape is None or shape.core is kind or shape.core is Any:
        return parse
    validate = TypeAdapter(shape.core).validate_python  # into such a type as Decimal or UUID
    return lambda cell: validate(parse(cell))


def _fields_of(kind: Mapping[str, PlainType], question: object, shape: Shape | None) -> dict[str, Restorer]:
    if shape is not None and is_model(shape.core):
        shapes = {one.field.name: one.field.shape for one in row_fields(shape.core, "")}
        return {name: restorer_for(field, None, shapes[name]) for name, field in kind.items()}
    assert isinstance(question, Records)
    return {name: restorer_for(field, question.fields[name], None) for name, field in kind.items()}


def _collection(container: Callable[[Iterable[object]], object], item: Restorer, cell: Any) -> object:
    items = as_items(cell) if isinstance(cell, str) else cell
    if items is None:
        raise ValueError
    return container(map(item, items))


def _record(fields: Mapping[str, Restorer], cell: object) -> dict[str, object]:
    if not isinstance(cell, Mapping) or not cell.keys() >= fields.keys():
        raise ValueError
    return {name: None if is_missing(cell[name]) else restore(cell[name]) for name, restore in fields.items()}


def _option(options: Mapping[str, object], cell: object) -> object:
    if isinstance(cell, str):
        return options.get(cell, cell)  # a validator may have made something else of it
    (label,) = [label for label in options if _is_read_as(label, cell)]
    return options[label]


def _is_read_as(label: str, cell: object) -> bool:
    """Return whether a file's reader may have made a number or a boolean of this label."""
    if isinstance(cell, bool):
        return label.lower() == str(cell).lower()
    with contextlib.suppress(ValueError):
        return float(label) == cell
    return False


def _text(cell: object) -> str:
    if not isinstance(cell, str):
        raise ValueError  # 7 may have been "007"
    return cell


def _whole_number(cell: object) -> int:
    number = Decimal(str(cell))
    is_rounded = "." in str(cell) or isinstance(cell, float)
    if number != int(number) or (is_rounded and abs(number) >= _LARGEST_EXACT_FLOAT):
        raise ValueError
    return int(number)


def _decimal(places: int, cell: object) -> Decimal:
    """A CSV reader may be off in a float's last digit."""
    number = Decimal(str(cell))
    rounded = round(number, places)
    return rounded if math.isclose(number, rounded, rel_tol=_NOISE) else number


def _moment(cell: object) -> dt.datetime:
    return dt.datetime.fromisoformat(str(cell))


def _length(cell: object) -> dt.timedelta:
    if isinstance(cell, dt.timedelta):
        return cell
    match = _AS_PANDAS_PRINTS_A_LENGTH.fullmatch(str(cell))
    if match is None:
        raise ValueError
    days, hours, minutes, seconds = map(float, match.groups())
    return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def moment_from(as_written: object, in_utc: object) -> dt.datetime:
    """Put a moment's two columns together again."""
    moment = _moment(as_written)
    if is_missing(in_utc) or in_utc == "":
        return moment
    universal = _moment(in_utc)
    if universal.tzinfo is not None:
        universal = universal.astimezone(dt.UTC).replace(tzinfo=None)
    return moment.replace(tzinfo=dt.timezone(moment - universal))


_PARSERS: dict[object, Restorer] = {
    bool: as_flag,
    int: _whole_number,
    float: float,
    str: _text,
    dt.date: as_date,
    dt.time: lambda cell: dt.time.fromisoformat(str(cell)),
    dt.datetime: _moment,
    dt.timedelta: _length,
}
