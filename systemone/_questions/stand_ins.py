"""The loosest question that an answer could be for. An answer that is read back alone is checked against it."""

import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from systemone._datetime import dt
from systemone._frozen import FrozenDict
from systemone._json import JsonObject
from systemone._questions.base import TYPES, Question, builder_of
from systemone._questions.extension import Extension

# These rules cannot be checked, because the null threshold is not known, nor whether a string was a number.
UNKNOWABLE_RULES = ("null-rule", "span-text")

_QUESTION_TYPES = {bool: "noul", str: "text", dt.date: "date", dt.time: "time", dt.datetime: "datetime"}


def stand_in(fields: JsonObject, options: Mapping[str, object]) -> Question[Any]:
    """Return a question that fits an answer's fields. `options` has a choice's options by label, if they are known."""
    kind = fields["type"]
    value = fields["value"]
    if kind not in TYPES:
        if isinstance(value, BaseModel):
            return Extension(kind, answer=type(value))
        return Extension(kind)
    build: Any = builder_of(kind)
    question: Question[Any] = build(**_settings(kind, value, fields))
    if "choice" in fields:
        known = options or {fields["choice"]: value}
        labels = question.wire["criteria"]
        return question.amended({}, options=FrozenDict({label: known.get(label, label) for label in labels}))
    return question


def _settings(kind: str, value: Any, fields: JsonObject) -> JsonObject:
    match kind:
        case "noul":
            return {"threshold": 0 if value else 1}
        case "choice" | "pick":
            return {"criteria": list(fields["probabilities"]) or [fields["choice"]]}
        case "score":
            return {"criteria": list(fields["legend"].values())}
        case "taxonomy":
            return {"criteria": [value]}
        case "number":
            return _format_of([value, fields["guess"]])
        case "duration":
            return {"unit": fields["unit"], **_format_of([value, fields["guess"]])}
        case "list":
            has_dates = any(isinstance(item, dt.date) for item in value)
            items = "date" if has_dates else _type_of(value)
            return {"items": items, "decimals": _format_of(value).get("decimals")}
        case "records":
            # A `Records` needs at least one field, even if there are no rows to name one.
            names = value[0] if value else ["none"]
            columns = {}
            for name in names:
                cells = [row.get(name) for row in value]
                columns[name] = {"type": _type_of(cells), **_format_of(cells)}
            return {"fields": columns}
        case "estimate":
            return {**_bounds_of(value), "quantiles": fields["quantiles"] is not None}
        case "forecast":
            first_point = next(iter(value), 0)
            return {**_bounds_of(first_point), "horizon": len(value)}
    return {}


def _type_of(values: list[Any]) -> str:
    first = next((value for value in values if value is not None), "")
    return _QUESTION_TYPES.get(type(first), "number")


def _format_of(values: list[Any]) -> JsonObject:
    first = next((value for value in values if value is not None), None)
    if isinstance(first, Decimal) and first.is_finite():
        places = -int(first.as_tuple().exponent)
        return {"decimals": max(places, 0)}
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int}:
        return {"integer": True}
    return {}


def _bounds_of(point: object) -> JsonObject:
    if isinstance(point, dt.date):
        return {"min": dt.date.min, "max": dt.date.max}
    return {"min": -sys.float_info.max, "max": sys.float_info.max}
