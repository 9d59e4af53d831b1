"""Answers as pydantic types: what each shows in JSON, and how it is read back."""

import dataclasses
import enum
import types
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, PydanticSerializationUnexpectedValue, core_schema, to_jsonable_python
from typing_extensions import TypedDict

from systemone._datetime import dt
from systemone._frozen import thaw
from systemone._json import JsonObject, parse_float
from systemone._questions import (
    amounts,
    decisions,
    distributions,
    extension,
    lists,
    records,
)
from systemone._questions.base import TYPES, BaseAnswer, Question, builder_of
from systemone._questions.check import Span
from systemone._questions.options import label_of, options_of_type
from systemone._questions.rereading import Misfit, every_span, reread
from systemone._questions.sets import Questions, answered, compile_questions
from systemone._questions.spread import Distribution
from systemone._questions.stand_ins import UNKNOWABLE_RULES, stand_in
from systemone._wire.models import ExtensionType
from systemone.errors import InvalidRequestError

_NUMBER = Decimal | int | float  # a string can only have been a Decimal, so that comes first
_POINT = float | dt.date
_CHANCE: Any = Annotated[float, Field(ge=0, le=1)]


def record_type(name: str, fields: Mapping[str, object]) -> Any:
    """Return a type with these fields, which an OpenAPI document shows under this name."""
    make: Any = TypedDict
    return make(name, dict(fields))


# The type of `T` in a generic answer, where nothing says more.
_USUAL_VALUES: dict[type, Any] = {
    amounts.NumberAnswer: _NUMBER,
    amounts.DurationAnswer: _NUMBER,
    lists.ListAnswer: str | dt.date | _NUMBER,
    records.RecordsAnswer: dict[str, Any],
    distributions.EstimateAnswer: _POINT,
    distributions.ForecastAnswer: _POINT,
}
_CHANCES = ("noul", "confidence", "confidences", "probabilities", "p_null", "p_below", "p_above")


def _answer_class(question: Any) -> type:
    """Return the `NoulAnswer` of a `Question[NoulAnswer]`."""
    answer = get_args(question.__orig_bases__[0])[0]
    return cast(type, get_origin(answer) or answer)


_CLASSES = {name: _answer_class(builder_of(name)) for name in TYPES}
_WIRE_TYPES = {kind: name for name, kind in _CLASSES.items()}
ANSWER_CLASSES = (*_WIRE_TYPES, extension.ExtensionAnswer)


def _fields_of(kind: type, value_type: Any) -> dict[str, Any]:
    """Return a dataclass's fields, with the types that they have in JSON."""
    hints = get_type_hints(kind)
    fields = {}
    for field in dataclasses.fields(kind):
        number = _CHANCE if field.name in _CHANCES else float
        fields[field.name] = _served(hints[field.name], value_type, number)
    if kind is records.RecordsAnswer:
        fields["value"] = list[value_type]
    return fields


def _served(hint: Any, value_type: Any, number: Any) -> Any:
    """Return a field's type in JSON, with `value_type` in place of a type variable and `number` in place of `float`."""
    origin = get_origin(hint)
    arguments = get_args(hint)
    if isinstance(hint, TypeVar):
        return value_type
    if origin is Distribution:
        return record_type("Distribution", _fields_of(Distribution, value_type))
    if origin in (None, Literal):
        return number if hint is float else hint
    inner = tuple(_served(argument, value_type, number) for argument in arguments)
    if origin is Mapping:
        key_type, item_type = inner
        if isinstance(arguments[0], TypeVar):
            key_type = str  # Options go by their labels.
        return types.GenericAlias(dict, (key_type, item_type))
    if origin in (Union, types.UnionType):
        return Union[inner]  # noqa: UP007
    return origin[inner]


@dataclass
class Layout:
    """One class of answer, with a known type of value, and perhaps its question."""

    kind: type
    value_type: Any
    question: Question[Any] | None = None

    @classmethod
    def of_question(cls, question: Question[Any]) -> "Layout":
        return cls(_CLASSES.get(question.type, extension.ExtensionAnswer), _item_type(question), question)

    @classmethod
    def of_class(cls, kind: type, value_type: object) -> "Layout":
        if value_type is not Any:
            return cls(kind, value_type)
        if kind in _USUAL_VALUES:
            return cls(kind, _USUAL_VALUES[kind])
        if kind in _WIRE_TYPES:
            builder = builder_of(_WIRE_TYPES[kind])
            return cls(kind, getattr(builder, "value_type", Any))
        return cls(kind, Any)

    def as_type(self, name: str) -> Any:
        wire_type = Literal[_WIRE_TYPES[self.kind]] if self.kind in _WIRE_TYPES else ExtensionType
        return record_type(name, {"type": wire_type, **_fields_of(self.kind, self.value_type)})

    def build(self, fields: JsonObject) -> BaseAnswer:
        """Return the answer that has these fields, or raise `Misfit` if they break a rule."""
        question = self.question
        waived: Collection[str] = ()
        if question is None:
            waived = UNKNOWABLE_RULES
            options = options_of_type(self.value_type) or ()
            options_by_label = {label_of(option): option for option in options}
            try:
                question = stand_in(fields, options_by_label)
            except InvalidRequestError as error:
                raise Misfit(f"no question has this answer ({error})") from None
        answer: BaseAnswer = reread(question, _wire_form(fields), "answer", None, every_span(fields), waived)
        read = shown(answer)
        for name in ("value", "confidence", "legend"):  # some types work these out from their other fields
            if self.kind in _WIRE_TYPES and read.get(name) != fields.get(name):
                raise Misfit(f"{name} does not agree with the rest of the answer")
        return answer


def _item_type(question: Question[Any]) -> Any:
    if isinstance(question, decisions.OptionQuestion):
        is_enum = isinstance(question.value_type, enum.EnumMeta)
        if is_enum:
            return question.value_type
        return Literal[tuple(question.options.values())]
    if isinstance(question, records.Records):
        return record_type("Record", {name: _item_type(field) | None for name, field in question.fields.items()})
    if question.value_type is float:
        return float | int  # an integer too long for a float stays one
    if get_origin(question.value_type) is list:
        return get_args(question.value_type)[0]
    return question.value_type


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
    kind = fields["type"]
    wire = {name: _on_the_wire(field) for name, field in fields.items()}
    is_extension = ":" in kind
    if is_extension:
        return {**wire["value"], "type": kind}
    if kind in ("score", "box"):
        wire[kind] = wire.pop("value")
    if kind == "records":
        wire["property_spans"] = wire.pop("spans")
    if kind in ("noul", "choice", "pick", "forecast"):
        del wire["value"]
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
    if isinstance(field, BaseModel):
        return field.model_dump(mode="json", by_alias=True)
    return to_jsonable_python(field)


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
        if isinstance(given, kind):
            return given
        return build(read_fields(given))

    def serialise(given: object, write_fields: Callable[[object], object]) -> object:
        if not isinstance(given, kind):
            raise PydanticSerializationUnexpectedValue(f"Expected a {kind.__name__}")  # so a union tries its next
        return write_fields(show(given))

    serialisation = core_schema.wrap_serializer_function_ser_schema(serialise, schema=of_fields)
    return core_schema.no_info_wrap_validator_function(validate, of_fields, serialization=serialisation)


def answer_schema(kind: type, value_type: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    layout = Layout.of_class(kind, value_type)
    return schema_for(kind, layout.as_type(kind.__name__), layout.build, shown, handler)


def schema_of_answer_to(question: Question[Any], title: str, handler: GetCoreSchemaHandler) -> CoreSchema:
    layout = Layout.of_question(question)
    return schema_for(layout.kind, layout.as_type(title), layout.build, shown, handler)


def questions_schema(declared: type[Questions], handler: GetCoreSchemaHandler) -> CoreSchema:
    layouts = {name: Layout.of_question(question) for name, question in compile_questions(declared).questions.items()}
    fields = {name: layout.as_type(f"{declared.__name__}_{name}") for name, layout in layouts.items()}

    def build(given: JsonObject) -> Questions:
        return answered(declared, {name: layout.build(given[name]) for name, layout in layouts.items()})

    def show(instance: Questions) -> JsonObject:
        return {name: shown(vars(instance)[name]) for name in layouts}

    return schema_for(declared, record_type(declared.__name__, fields), build, show, handler)
