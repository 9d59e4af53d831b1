"""A filled model's fields as the cells of a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter

from systemone._datetime import dt
from systemone._extract.filling import Filler, Slot
from systemone._extract.records import RowField, row_fields
from systemone._extract.schemas import is_model
from systemone._extract.shapes import Shape
from systemone._questions.base import Places, PlainType, Question
from systemone._questions.options import options_of_type
from systemone._response.response import Response

_PLAIN = (bool, int, float, str, dt.date, dt.time, dt.datetime, dt.timedelta)


def field_type(slot: Slot, questions: Mapping[str, Question[Any]]) -> PlainType:
    """Return the type of a field's column: its annotation's where a table has that, and otherwise its question's."""
    if slot.branches:
        return str
    return _plain_type(slot.shape, [str] if slot.members else questions[slot.path].plain_type)


def _plain_type(shape: Shape, asked: PlainType) -> PlainType:
    if shape.item is not None and isinstance(asked, list):
        return [_plain_type(shape.item, asked[0])]
    if is_model(shape.core) and isinstance(asked, dict):
        return _record_type(row_fields(shape.core, ""), asked)
    if shape.core in _PLAIN:
        kind: type = shape.core
        return kind
    if shape.core is Decimal and asked is int:
        return Places(0)
    kinds = {type(option) for option in options_of_type(shape.core) or ()}
    return kinds.pop() if kinds in ({int}, {bool}) else asked


def _record_type(fields: Sequence[RowField], columns: Mapping[str, PlainType]) -> dict[str, PlainType]:
    record: dict[str, PlainType] = {}
    for field, column, nested in fields:
        if column in columns:
            record[field.name] = _plain_type(field.shape, columns[column])
        elif nested is not None:
            inner = _record_type(nested, columns)
            if inner:
                record[field.name] = inner
    return record


@dataclass(frozen=True)
class Unfilled:
    """Stands for a model that could not be made, for the sake of its other fields."""

    faults: Collection[str]


def cell_of(slot: Slot, instance: object, response: Response[Any]) -> object:
    """Return a field's value; for a union, its member's name. A field of another member has none."""
    if slot.condition is not None:
        choice, label = slot.condition
        if choice not in response or response[choice].value != label:
            return None
    if slot.branches:
        return response[slot.path].value
    if not isinstance(instance, Unfilled):
        return field_value(instance, slot.attribute)
    # The field has no cell if the fault is its own, is in one of its rows, or is that of a model that holds it.
    for fault in instance.faults:
        faulty_field = fault.partition("[")[0]
        if f"{slot.path}.".startswith(f"{faulty_field}."):
            return None
    try:
        return TypeAdapter(slot.shape.core).validate_python(Filler(response, None).value(slot)[0])
    except Exception:  # a row's own validators run here, and the failure is in the error already
        return None


def field_value(instance: object, path: str) -> object:
    """Return a field by its dotted name, or `None` if a model on the way is."""
    for name in path.split("."):
        if instance is not None:
            instance = field_of(instance, name)
    return instance


def field_of(record: object, name: str) -> object:
    if isinstance(record, Mapping):
        return record.get(name)
    return getattr(record, name)
