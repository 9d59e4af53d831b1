"""Takes a field's annotation apart."""

import types
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo

from systemone._datetime import dt
from systemone._questions.options import options_of_type

_COLLECTIONS = (list, set, frozenset, Sequence, Set)
_NARROWED: dict[Any, type] = {
    **dict.fromkeys((pydantic.PastDate, pydantic.FutureDate), dt.date),
    **dict.fromkeys((pydantic.PastDatetime, pydantic.FutureDatetime), dt.datetime),
    **dict.fromkeys((pydantic.AwareDatetime, pydantic.NaiveDatetime), dt.datetime),
}


@dataclass
class Shape:
    """An annotation without its wrappers: the `core` type, whether it may be `None`, and what was `Annotated`."""

    core: Any = None
    optional: bool = False
    metadata: list[Any] = field(default_factory=list)
    descriptions: dict[Any, str] = field(default_factory=dict)  # of the options of a union, where each has its own

    @property
    def item(self) -> "Shape | None":
        """The shape of the items, if this is a collection of one type."""
        origin = get_origin(self.core)
        arguments = get_args(self.core)
        if origin is tuple:
            is_uniform = arguments[1:] == (...,)
        else:
            is_uniform = origin in _COLLECTIONS and len(arguments) == 1
        if not is_uniform:
            return None
        return shape_of(arguments[0])

    def setting(self, name: str) -> Any:
        """Return an argument of `Field`, such as its description. The outermost wins."""
        values = (getattr(entry, name, None) for entry in self.metadata)
        return next((value for value in values if value is not None), None)

    def __str__(self) -> str:
        if members := members_of(self.core):
            return " | ".join(str(Shape(member)) for member in members)
        if isinstance(self.core, type):
            return self.core.__name__
        return str(self.core).removeprefix("typing.")


def shape_of(annotation: Any, *metadata: Any) -> Shape:
    shape = Shape()
    _note(metadata, shape)
    shape.core = _unwrap(annotation, shape)
    return shape


def members_of(kind: Any) -> tuple[Any, ...]:
    """Return the members of a union, and none for any other type."""
    if get_origin(kind) in (Union, types.UnionType):
        return get_args(kind)
    return ()


def _note(metadata: Sequence[Any], shape: Shape) -> None:
    for entry in reversed(metadata):
        shape.metadata.append(entry)
        if isinstance(entry, FieldInfo):
            _note(entry.metadata, shape)


def _unwrap(annotation: Any, shape: Shape) -> Any:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        _note(arguments[1:], shape)
        return _unwrap(arguments[0], shape)
    if origin in (Union, types.UnionType, Literal):
        members = arguments if origin is Literal else _unwrap_members(arguments, shape)
        kept = tuple(member for member in members if member is not None and member is not types.NoneType)
        shape.optional |= len(kept) < len(members)
        if kept:
            return (Literal if origin is Literal else Union)[kept]
        return None
    if isinstance(annotation, type):
        return _NARROWED.get(annotation, annotation)
    named = _aliased(origin or annotation, arguments)
    if not named:
        named = getattr(annotation, "__supertype__", None)  # what a NewType stands for
    if named is None:
        return annotation
    return _unwrap(named, shape)


def _unwrap_members(arguments: tuple[Any, ...], shape: Shape) -> list[Any]:
    """Unwrap the members of a union. Where they are options, a member's description is about that option."""
    members = [shape_of(argument) for argument in arguments]
    typed = [member for member in members if member.core not in (None, types.NoneType)]
    for member in members:
        shape.optional |= member.optional
        shape.descriptions |= member.descriptions
        description = member.setting("description")
        options = options_of_type(member.core)
        if description and options and len(typed) > 1:
            shape.descriptions |= dict.fromkeys(options, description)
            shape.metadata += [entry for entry in member.metadata if not isinstance(entry, FieldInfo)]
        else:
            shape.metadata += member.metadata
    return [member.core for member in members]


def _aliased(alias: Any, arguments: tuple[Any, ...]) -> Any:
    """Return what a `type` statement's alias stands for, with its arguments filled in."""
    value: Any = getattr(alias, "__value__", None)
    parameters = getattr(value, "__parameters__", ())
    if not (arguments and parameters):
        return value
    given = dict(zip(alias.__type_params__, arguments, strict=False))
    return value[tuple(given.get(parameter, parameter) for parameter in parameters)]
