"""What all questions and answers share."""

import builtins
import copy
import dataclasses
import functools
import hashlib
import importlib
import os
import reprlib
from decimal import Decimal
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypeAlias,
    cast,
    get_args,
    get_origin,
    overload,
)

from pydantic import BaseModel, GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, SchemaSerializer, core_schema
from typing_extensions import TypeVar

from systemone._cached_property import cached_property
from systemone._content.assets import Asset
from systemone._content.encoding import Content, Encoder
from systemone._frozen import Frozen, freeze, thaw
from systemone._json import JsonObject, dumps
from systemone._questions.check import Check, Span
from systemone._wire.schema import check_request

if TYPE_CHECKING:
    from systemone._questions.sets import Questions

Family: TypeAlias = Literal["decision", "extraction"]


@dataclasses.dataclass(frozen=True)
class _ValueOfType:
    """Tells pydantic the type of an answer's value, as in `NumberAnswer[Decimal]`."""

    value_type: object

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        from systemone._questions.serialising import answer_schema  # which imports every type

        return answer_schema(source, self.value_type, handler)


@functools.lru_cache(maxsize=128)
def serialiser_of(kind: type, edition: object = None) -> SchemaSerializer:
    """Return what pydantic uses where no type is declared, as in `dict[str, Any]`. A new `edition` rebuilds it."""
    return TypeAdapter(kind).serializer


@dataclasses.dataclass(frozen=True, repr=False, init=False)
class BaseAnswer:
    """The base of every answer. Each has a `value`, and cannot be changed."""

    def __init__(self, *args: object, **fields: object) -> None:
        name = builtins.type(self).__name__
        raise TypeError(f"A {name} cannot be built by hand. In a test, get one from systemone.testing.FakeServer.")

    @classmethod
    def _of(cls, raw: JsonObject, *fields: object) -> Self:
        """Return an answer with its JSON, and with these values in its fields, in their order."""
        answer = object.__new__(cls)
        answer._fill(raw, *fields)
        return answer

    def _fill(self, raw: JsonObject, *fields: object) -> None:
        # The JSON is no field, so it counts neither for equality nor where `dataclasses.asdict` serves an answer.
        vars(self).update(zip(self.__dataclass_fields__, fields, strict=True), _raw=raw)

    if TYPE_CHECKING:

        @property
        def _raw(self) -> JsonObject: ...

    @property
    def raw(self) -> JsonObject:
        """A copy of the answer's JSON, as it was received."""
        copied: JsonObject = thaw(self._raw)
        return copied

    @property
    def type(self) -> str:
        """The wire name of the answer's type."""
        return str(self._raw["type"])

    @property
    def sureness(self) -> float | None:
        """How sure the model is of `value`, from 0 to 1; `None` for a type that does not say.

        Windows, escalation, frames and thresholds all go by this.
        """
        return getattr(self, "confidence", None)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _ValueOfType(Any).__get_pydantic_core_schema__(cls, handler)

    @property
    def __pydantic_serializer__(self) -> SchemaSerializer:
        kind: builtins.type = builtins.type(self)
        return serialiser_of(kind)

    if not TYPE_CHECKING:

        def __class_getitem__(cls, value_type: object) -> object:
            # pydantic takes a subscripted dataclass for a plain one, and would pass over the method above.
            if isinstance(value_type, TypeVar):
                return super().__class_getitem__(value_type)
            return Annotated[cls, _ValueOfType(value_type)]

    def __bool__(self) -> bool:
        raise TypeError(f"A {builtins.type(self).__name__} is neither true nor false. Test its .value instead.")

    def __repr__(self) -> str:
        shown = ("value", "noul", "p10", "p90", "unit", "confidence", "p_null")
        fields = ", ".join(f"{name}={brief(getattr(self, name))}" for name in shown if hasattr(self, name))
        return f"{builtins.type(self).__name__}({fields})"


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = 60
        self.maxother = 90
        self.maxlevel = 2

    def repr_float(self, value: float, level: int) -> str:
        if abs(value) < 1:
            return f"{value:.3g}"
        return repr(round(value, 4))


brief = _Brief().repr

A_co = TypeVar("A_co", bound=BaseAnswer, covariant=True, default=BaseAnswer)
T = TypeVar("T")

# The built-in types, each with the module and the name of its builder.
TYPES = {
    "noul": ("decisions", "Noul"),
    "choice": ("decisions", "Choice"),
    "score": ("decisions", "Score"),
    "box": ("box", "Box"),
    "text": ("values", "Text"),
    "number": ("amounts", "Number"),
    "date": ("values", "Date"),
    "time": ("values", "Time"),
    "datetime": ("values", "DateTime"),
    "duration": ("amounts", "Duration"),
    "list": ("lists", "List"),
    "records": ("records", "Records"),
    "estimate": ("distributions", "Estimate"),
    "forecast": ("distributions", "Forecast"),
    "pick": ("pick", "Pick"),
    "taxonomy": ("taxonomy", "Taxonomy"),
}


@functools.cache
def builder_of(question_type: str) -> "type[Question[Any]]":
    """Return a type's builder. It is imported on use, so that a program loads only the types that it asks."""
    module, name = TYPES[question_type]
    builder: type[Question[Any]] = getattr(importlib.import_module(f"systemone._questions.{module}"), name)
    return builder


class Traits(NamedTuple):
    """What a type's answers have. Frames, the display and `extract` go by these, and not by the type."""

    always_answers: bool = False  # it gives a value even if the state says nothing about it
    confidence: bool = False
    p_yes: bool = False  # as `noul`
    p_null: bool = False
    probabilities: bool = False  # one for each option or level
    span: bool = False
    spans: bool = False  # one for each item
    interval: bool = False  # as `p10` and `p90`
    steps: bool = False
    in_rounds: bool = False  # it is never sent, but worked out from several choices
    rows: bool = False  # its value is a list of mappings


class Places(NamedTuple):
    """The type of a `Decimal` with so many places."""

    decimals: int


PlainType: TypeAlias = type | Places | list["PlainType"] | dict[str, "PlainType"]
"""A type that a table can hold. A list of one type stands for a list, and a dict for a record of fields."""


class Setting(Generic[T]):
    """A typed view of one setting. The question's wire form is the only place where settings are kept."""

    def __init__(self, default: T | None = None) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, question: "Question[Any] | None", owner: object = None) -> T:
        if question is None:
            return cast(T, self)
        return cast(T, question.wire.get(self._name, self._default))


class Question(Frozen, Generic[A_co]):
    """The base of every question. On a `Questions` class it is the question, and on an instance, its answer.

    Attributes:
        type: The type's name on the wire, such as `"noul"`.
        family: Which kind of model answers it: `"decision"` or `"extraction"`.
        instructions: What is asked.
        value_type: The type of the answer's `value`, when that is not `None`.
    """

    type: str
    family: Family
    instructions = Setting[Content]()
    value_type: Any

    def to_dict(self) -> JsonObject:
        """Return the question as it is on the wire."""
        copied: JsonObject = thaw(self.wire)
        return copied

    # The interface for the rest of the SDK starts here. It is not part of the public API.

    schema: ClassVar[builtins.type[BaseModel]]  # what the settings must be
    traits: ClassVar[Traits] = Traits()
    _is_extension = False
    wire: JsonObject
    assets: dict[str, Asset]  # those that it holds, by placeholder
    mentions: dict[str, str]  # the placeholders in its strings, with their paths
    identity: bytes  # unlike id(), it survives pickling

    @property
    def always_answers(self) -> bool:
        return self.traits.always_answers

    @property
    def plain_type(self) -> PlainType:
        """The type of what `plain_value` returns."""
        is_list = get_origin(self.value_type) is list
        kind: PlainType = self.value_type
        if is_list:
            kind = get_args(self.value_type)[0]
        if kind is Decimal:
            kind = Places(self.wire["decimals"])
        return [kind] if is_list else kind

    @property
    def probability_labels(self) -> list[str] | None:
        """The labels that every answer has a probability for, if those are known beforehand."""
        return None

    @property
    def only_answer(self) -> JsonObject | None:
        """The wire answer, if no other is possible. Such a question is not sent, since most servers would refuse it."""
        return None

    def definition(self) -> JsonObject:
        """Return the wire form, with any settings that are applied here."""
        return self.to_dict()

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the definition, which tells one wording from another."""
        return fingerprint_of(self.definition())

    @property
    def variant(self) -> str:
        """Whatever changes how it is asked, though its definition does not show that."""
        return ""

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> A_co:
        """Apply the type's rules to `data`, which is `raw` after any repairs, and build the answer."""
        raise NotImplementedError

    def plain_value(self, answer: Any) -> object:
        """Return an answer's value in types that a table can hold."""
        return answer.value

    def labelled_probabilities(self, answer: Any) -> list[tuple[str, float]]:
        """Return each option's or level's label with its probability, in the order to show them."""
        return []

    def spans_of(self, answer: Any) -> list[Span]:
        """Return the places that an answer's value was read from."""
        return []

    def amended(self, settings: JsonObject, **attributes: object) -> Self:
        """Return a copy with other settings, which may mention only the assets that it has."""
        wire = self.to_dict() | {name: Encoder().encode(value, name) for name, value in settings.items()}
        self._check(wire)
        other = copy.copy(self)
        vars(other).pop("fingerprint", None)
        other._keep(wire=freeze(wire), **attributes)
        return other

    def _define(self, **settings: object) -> None:
        """Check and keep the settings, in the order that they are sent. Those that are `None` are not sent."""
        if _is_blank(settings.get("instructions")):
            settings["instructions"] = None
        encoder = Encoder()
        sent = {name: encoder.encode(value, name) for name, value in settings.items() if value is not None}
        wire = {"type": self.type, **sent}
        self._check(wire)
        self._adopt(wire, encoder)

    def _check(self, wire: JsonObject) -> None:
        check_request(self.schema, wire)

    def _adopt(self, wire: JsonObject, encoder: Encoder) -> None:
        self._keep(wire=freeze(wire), assets=encoder.assets, mentions=encoder.mentions, identity=os.urandom(8))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        """A library that reads a `Questions` class as a model takes each question for a default, and serialises it."""
        is_in_annotated = not (isinstance(source, builtins.type) and issubclass(source, Question))
        if is_in_annotated:
            return handler(source)
        as_wire = core_schema.plain_serializer_function_ser_schema(Question.to_dict, when_used="json")
        return core_schema.is_instance_schema(cls, serialization=as_wire)

    @overload
    def __get__(self, instance: None, owner: object = None) -> Self: ...
    @overload
    def __get__(self, instance: "Questions", owner: object = None) -> A_co: ...
    @overload
    def __get__(self, instance: object, owner: object = None) -> Self: ...
    def __get__(self, instance: object, owner: object = None) -> Self | A_co:
        # Answers are in the instance's own dict, which Python tries before a descriptor that has no __set__.
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={brief(value)}" for name, value in self.wire.items() if name != "type")
        return f"{builtins.type(self).__name__}({settings})"


def _is_blank(instructions: Content) -> bool:
    if isinstance(instructions, str):
        return not instructions.strip()
    return isinstance(instructions, dict | list | tuple) and not instructions


def fingerprint_of(definition: JsonObject) -> str:
    return hashlib.sha256(dumps(definition).encode()).hexdigest()[:16]
