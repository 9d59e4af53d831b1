"""A filled model's fields as the cells of a table."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from systemone._extract.filling import Slot
from systemone._extract.schemas import asked_fields, is_model
from systemone._extract.shapes import Shape, shape_of
from systemone._questions.base import Places, PlainType, Question
from systemone._questions.options import options_of_type

_PLAIN = (bool, int, float, str, dt.date, dt.time, dt.datetime, dt.timedelta)


def field_type(slot: Slot, questions: Mapping[str, Question[Any]]) -> PlainType:
    """Return the type of a field's column: its annotation's where a table has that, and otherwise its question's."""
    return _plain_type(slot.shape, [str] if slot.members else questions[slot.path].plain_type)


def _plain_type(shape: Shape, asked: PlainType) -> PlainType:
    if shape.item is not None and isinstance(asked, list):
        return [_plain_type(shape.item, asked[0])]
    if is_model(shape.core) and isinstance(asked, dict):
        fields = [field for field in asked_fields(shape.core, "") if field.name in asked]
        return {
            field.name: _plain_type(shape_of(field.info.annotation, field.info), asked[field.name]) for field in fields
        }
    if shape.core in _PLAIN:
        kind: type = shape.core
        return kind
    if shape.core is Decimal and asked is int:
        return Places(0)
    kinds = {type(option) for option in options_of_type(shape.core) or ()}
    return kinds.pop() if kinds in ({int}, {bool}) else asked


def field_value(instance: object, path: str) -> object:
    """Return a field by its dotted name, or `None` if a model on the way is."""
    for name in path.split("."):
        if instance is not None:
            instance = field_of(instance, name)
    return instance


def field_of(record: object, name: str) -> object:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name)
