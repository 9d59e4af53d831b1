"""Answers as pydantic types: what each shows in JSON, and how it is read back."""

import dataclasses
import datetime as dt
import enum
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, PydanticSerializationUnexpectedValue, core_schema, to_jsonable_python
from typing_extensions import TypedDict

from systemone._frozen import FrozenDict, freeze, thaw
from systemone._json import JsonObject, parse_float
from systemone._questions import (
    amounts,
    box,
    decisions,
    distributions,
    extension,
    lists,
    pick,
    records,
    taxonomy,
    values,
)
from systemone._questions.base import BaseAnswer, Question
from systemone._questions.check import Span
from systemone._questions.options import label_of, options_of_type
from systemone._questions.sets import Questions, answered, compile_questions
from systemone._questions.spread import Distribution
from systemone._wire.models import DurationUnit, ExtensionType

_NUMBER = Decimal | int | float  # a string can only have been a Decimal, so that comes first
_POINT = float | dt.date
_CHANCE: Any = Annotated[float, Field(ge=0, le=1)]


def record_type(name: str, fields: Mapping[str, object]) -> Any:
    """Return a type with these fields, which an OpenAPI document shows under this name."""
    make: Any = TypedDict
    return make(name, dict(fields))


def _value(kind: Any) -> dict[str, Any]:
    return {"value": kind | None, "guess": kind | None, "span": Span | None, "p_null": _CHANCE, "confidence": _CHANCE}


def _chosen(kind: Any) -> dict[str, Any]:
    return {"value": kind, "choice": str, "confidence": _CHANCE, "probabilities": dict[str, _CHANCE]}


def _spread(kind: Any) -> dict[str, Any]:
    points = dict.fromkeys(("value", "median", "p10", "p90"), kind)
    return {**points, "mean": kind | None, "p_below": _CHANCE | None, "p_above": _CHANCE | None}


def _estimate(kind: Any) -> dict[str, Any]:
    return {**_spread(kind), "quantiles": list[kind] | None}


def _forecast(kind: Any) -> dict[str, Any]:
    return {"value": list[kind], "steps": types.GenericAlias(list, record_type("Distribution", _spread(kind)))}


def _items(kind: Any) -> dict[str, Any]:
    return {"value": list[kind], "spans": list[Span | None] | None, "confidence": _CHANCE}


def _rows(row: Any) -> dict[str, Any]:
    spans = list[dict[str, Span | None]] | None
    return {"value": list[row], "spans": spans, "confidence": _CHANCE, "confidences": list[_CHANCE] | None}


# For each class of answer: its wire type, its value's type where nothing says more, and its fields given that type.
_LAYOUTS: dict[type, tuple[str | None, Any, Callable[[Any], dict[str, Any]]]] = {
    decisions.NoulAnswer: ("noul", bool, lambda _: {"value": bool, "noul": _CHANCE}),
    decisions.ChoiceAnswer: ("choice", Any, _chosen),
    pick.PickAnswer: ("pick", Any, _chosen),
    decisions.ScoreAnswer: (
        "score",
        float,
        lambda _: {
            "value": float,
            "confidence": _CHANCE,
            "probabilities": dict[int, _CHANCE],
            "legend": dict[int, Any],
        },
    ),
    taxonomy.TaxonomyAnswer: (
        "taxonomy",
        str,
        lambda _: {"value": tuple[str, ...], "confidence": _CHANCE, "confidences": tuple[_CHANCE, ...]},
    ),
    box.BoxAnswer: ("box", box.BoxCoordinates, lambda kind: {"value": kind, "confidence": _CHANCE | None}),
    values.TextAnswer: ("text", str, _value),
    values.DateAnswer: ("date", dt.date, _value),
    values.TimeAnswer: ("time", dt.time, _value),
    values.DateTimeAnswer: ("datetime", dt.datetime, _value),
    amounts.NumberAnswer: ("number", _NUMBER, _value),
    amounts.DurationAnswer: ("duration", _NUMBER, lambda kind: {**_value(kind), "unit": DurationUnit}),
    lists.ListAnswer: ("list", str | dt.date | _NUMBER, _items),
    records.RecordsAnswer: ("records", dict[str, Any], _rows),
    distributions.EstimateAnswer: ("estimate", _POINT, _estimate),
    distributions.ForecastAnswer: ("forecast", _POINT, _forecast),
    extension.ExtensionAnswer: (None, Any, lambda kind: {"value": kind}),
}
_CLASSES = {wire_type: kind for kind, (wire_type, _, _) in _LAYOUTS.items()}
ANSWER_CLASSES = tuple(_LAYOUTS)


@dataclass
class Layout:
    """One class of answer, with a known type of value."""

    kind: type
    value_type: Any
    options: Mapping[str, object]

    @classmethod
    def of_question(cls, question: Question[Any]) -> "Layout":
        kind = _CLASSES.get(question.type, extension.ExtensionAnswer)
        return cls(kind, _item_type(question), getattr(question, "options", {}))

    @classmethod
    def of_class(cls, kind: type, value_type: object) -> "Layout":
        options = {label_of(option): option for option in options_of_type(value_type) or ()}
        return cls(kind, _LAYOUTS[kind][1] if value_type is Any else value_type, options)

    def as_type(self, name: str) -> Any:
        wire_type, _, fields = _LAYOUTS[self.kind]
        return record_type(
            name, {"type": Literal[wire_type] if wire_type else ExtensionType, **fields(self.value_type)}
        )

    def build(self, fields: JsonObject) -> BaseAnswer:
        raw = _wire_form(fields)
        fields = {name: freeze(field) for name, field in fields.items() if name != "type"}
        if "choice" in fields:
            if self.options and self.options.get(fields["choice"], ...) != fields["value"]:
                raise ValueError("value and choice must be the same option")
            probabilities = fields["probabilities"].items()
            fields["probabilities"] = FrozenDict({self.options.get(label, label): p for label, p in probabilities})
        if "steps" in fields:
            fields["steps"] = freeze([Distribution(**step) for step in fields["steps"]])
        answer: BaseAnswer = self.kind(received=raw, **fields)
        return answer


def _item_type(question: Question[Any]) -> Any:
    if isinstance(question, decisions.OptionQuestion):
        is_enum = isinstance(question.value_type, enum.EnumMeta)
        return question.value_type if is_enum else Literal[tuple(question.options.values())]
    if isinstance(question, records.Records):
        return record_type("Record", {name: _item_type(field) | None for name, field in question.fields.items()})
    if question.value_type is float:
        return float | int  # an integer too long for a float stays one
    return get_args(question.value_type)[0] if get_origin(question.value_type) is list else question.value_type


def shown(answer: BaseAnswer) -> JsonObject:
    """Return an answer's fields, without its raw JSON."""
    fields = {field.name: getattr(answer, field.name) for field in dataclasses.fields(answer)}
    if isinstance(answer, decisions.ChoiceAnswer):
        fields["probabilities"] = decisions.by_label(answer)
    if isinstance(answer, distributions.ForecastAnswer):
        fields["steps"] = [vars(step) for step in answer.steps]
    return {"type": answer.type, **thaw(fields)}


def _wire_form(fields: JsonObject) -> JsonObject:
    """Return the JSON that a server would have sent for an answer's fields."""
    kind, wire = fields["type"], {name: _on_the_wire(field) for name, field in fields.items()}
    if ":" in kind:
        return {**wire["value"], "type": kind}
    if kind in ("score", "box"):
        wire[kind] = wire.pop("value")
    if kind == "records":
        wire["property_spans"] = wire.pop("spans")
    return wire


def _on_the_wire(field: object) -> Any:
    if isinstance(field, Span):
        return [field.start, field.end]
    if isinstance(field, Decimal):
        return parse_float(str(field))
    if isinstance(field, enum.Enum):
        return label_of(field)
    if isinstance(field, dict):
        return {str(name): _on_the_wire(item) for name, item in field.items()}
    if isinstance(field, list | tuple):
        return [_on_the_wire(item) for item in field]
    return field.model_dump(mode="json", by_alias=True) if isinstance(field, BaseModel) else to_jsonable_python(field)


def schema_for(
    kind: type,
    fields: object,
    build: Callable[[Any], object],
    show: Callable[[Any], object],
    handler: GetCoreSchemaHandler,
) -> CoreSchema:
    """Return a schema that takes an instance or its fields, and serialises as those fields."""
    of_fields = handler.generate_schema(fields)

    def validate(given: object, read_fields: Callable[[object], object]) -> object:
        return given if isinstance(given, kind) else build(read_fields(given))

    def serialise(given: object, write_fields: Callable[[object], object]) -> object:
        if not isinstance(given, kind):
            raise PydanticSerializationUnexpectedValue(f"Expected a {kind.__name__}")  # so a union tries its next
        return write_fields(show(given))

    serialisation = core_schema.wrap_serializer_function_ser_schema(serialise, schema=of_fields)
    return core_schema.no_info_wrap_validator_function(validate, of_fields, serialization=serialisation)


def answer_schema(kind: type, value_type: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    layout = Layout.of_class(kind, value_type)
    return schema_for(kind, layout.as_type(kind.__name__), layout.build, shown, handler)


def questions_schema(declared: type[Questions], handler: GetCoreSchemaHandler) -> CoreSchema:
    layouts = {name: Layout.of_question(question) for name, question in compile_questions(declared).questions.items()}
    fields = {name: layout.as_type(f"{declared.__name__}_{name}") for name, layout in layouts.items()}

    def build(given: JsonObject) -> Questions:
        return answered(declared, {name: layout.build(given[name]) for name, layout in layouts.items()})

    def show(instance: Questions) -> JsonObject:
        return {name: shown(vars(instance)[name]) for name in layouts}

    return schema_for(declared, record_type(declared.__name__, fields), build, show, handler)
