"""What all questions and answers share."""

from __future__ import annotations

import builtins
import copy
import dataclasses
import datetime as dt
import os
import reprlib
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeAlias, overload

from pydantic import BaseModel
from typing_extensions import TypeVar

from systemone._content.assets import Asset
from systemone._content.encoding import Content, Encoder
from systemone._frozen import Frozen, thaw
from systemone._json import JsonObject
from systemone._questions.check import Check
from systemone._wire.schema import check_request

if TYPE_CHECKING:
    from systemone._questions.sets import Questions

Family: TypeAlias = Literal["decision", "extraction"]


@dataclasses.dataclass(frozen=True, repr=False)
class BaseAnswer:
    """The base of every answer. Each has `value`, and `raw`: its JSON as received."""

    _raw: JsonObject

    @property
    def raw(self) -> JsonObject:
        """A copy of the answer's JSON, as it was received."""
        copied: JsonObject = thaw(self._raw)
        return copied

    @property
    def type(self) -> str:
        """The wire name of the answer's type."""
        return str(self._raw["type"])

    def _dates(self) -> list[dt.date]:
        """Return the dates in the value, which may depend on the day that it was asked."""
        value = getattr(self, "value", None)
        items = value if isinstance(value, list) else [value]
        return [item for item in items if isinstance(item, dt.date)]

    def __bool__(self) -> bool:
        raise TypeError(f"A {builtins.type(self).__name__} is neither true nor false. Test its .value instead.")

    def __repr__(self) -> str:
        shown = ("value", "noul", "p10", "p90", "unit", "confidence", "p_null")
        fields = ", ".join(f"{name}={brief(getattr(self, name))}" for name in shown if hasattr(self, name))
        return f"{builtins.type(self).__name__}({fields})"


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring, self.maxother, self.maxlevel = 60, 90, 2

    def repr_float(self, value: float, level: int) -> str:
        return f"{value:.3g}" if abs(value) < 1 else repr(round(value, 4))


brief = _Brief().repr

A_co = TypeVar("A_co", bound=BaseAnswer, covariant=True, default=BaseAnswer)

TYPES: dict[str, type[Question[Any]]] = {}
"""The builder of each core type, by wire name. Defining a builder adds it."""


class Question(Frozen, Generic[A_co]):
    """The base of every builder. On a `Questions` class it is the question, and on an instance, its answer."""

    type: str
    instructions: Content
    family: ClassVar[Family]
    value_type: Any
    """The type of the answer's `value`, when that is not `None`."""

    _schema: ClassVar[builtins.type[BaseModel]]
    _spec: Any  # the settings, parsed by `_schema`
    _wire: JsonObject
    _assets: dict[str, Asset]
    _mentions: dict[str, str]
    _identity: bytes  # unlike id(), it survives pickling

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type" in vars(cls):
            TYPES.setdefault(cls.type, cls)  # a caller's subclass does not replace the builder for everyone

    def _define(self, **settings: Any) -> None:
        """Check and keep the settings. Those that are `None` are not sent."""
        if _is_blank(settings.get("instructions")):
            settings["instructions"] = None
        encoder = Encoder()
        sent = {name: encoder.encode(value, name) for name, value in settings.items() if value is not None}
        self._keep(**(settings | copy.deepcopy(sent)))
        self._adopt({"type": self.type, **sent}, encoder)
        self._keep(_spec=check_request(self._schema, self._wire))

    def _adopt(self, wire: JsonObject, encoder: Encoder) -> None:
        self._keep(_wire=wire, _assets=encoder.assets, _mentions=encoder.mentions, _identity=os.urandom(8))

    def _amended(self, settings: JsonObject, **attributes: Any) -> Self:
        """Return a copy with other settings, which may mention only the assets that it has."""
        other, sent = copy.copy(self), {name: Encoder().encode(value, name) for name, value in settings.items()}
        wire = self._wire | sent
        other._keep(**sent, **attributes, _wire=wire, _spec=check_request(self._schema, wire))
        return other

    def _keep(self, **attributes: Any) -> None:
        vars(self).update(attributes)

    def _read(self, data: JsonObject, raw: JsonObject, check: Check) -> A_co:
        """Apply the type's rules to `data`, which is `raw` after any repairs, and build the answer."""
        raise NotImplementedError

    def __getstate__(self) -> JsonObject:
        # A pydantic model pickles a set, whose order can change on each round trip. Dask refuses what it cannot hash.
        return {name: value for name, value in vars(self).items() if name != "_spec"}

    def __setstate__(self, state: JsonObject) -> None:
        self._keep(**state)
        if self.type in TYPES:
            self._keep(_spec=check_request(self._schema, self._wire))

    def to_dict(self) -> JsonObject:
        """Return the question as it is on the wire."""
        return copy.deepcopy(self._wire)

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Self: ...
    @overload
    def __get__(self, instance: Questions, owner: Any = None) -> A_co: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> Self: ...
    def __get__(self, instance: object, owner: Any = None) -> Self | A_co:
        # Answers are in the instance's own dict, which Python tries before a descriptor that has no __set__.
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={brief(value)}" for name, value in self._wire.items() if name != "type")
        return f"{builtins.type(self).__name__}({settings})"


def _is_blank(instructions: Content) -> bool:
    if isinstance(instructions, str):
        return not instructions.strip()
    return isinstance(instructions, dict | list | tuple) and not instructions
