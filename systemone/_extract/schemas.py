"""Reads what a model's schema says: its fields, and the descriptions of their options."""

import contextlib
import dataclasses
import enum
import functools
import inspect
import typing
from dataclasses import dataclass
from typing import Any

import pydantic
import typing_extensions
from pydantic import AliasChoices, AliasPath, BaseModel
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema

from systemone._cached_property import cached_property
from systemone._extract.shapes import Shape, shape_of
from systemone._questions.base import Question
from systemone._questions.options import options_of_type
from systemone.errors import InvalidRequestError, invalid

_SKIP_MARK: Any = SkipJsonSchema


@dataclass
class ModelField:
    name: str
    info: FieldInfo
    key: tuple[str | int, ...]  # where the model's validators and `__init__` expect it in their input
    required: bool

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.info.annotation, self.info)

    @property
    def description(self) -> str:
        """What a question about it says."""
        return str(self.shape.setting("description") or self.name)

    @property
    def is_hidden(self) -> bool:
        """Whether its author keeps it out of the schema, and so out of reach of whatever fills that in."""
        return any(isinstance(entry, _SKIP_MARK) for entry in self.info.metadata)


def is_model(kind: Any) -> bool:
    """Return whether a type has named fields: a pydantic model, a dataclass or a `TypedDict`."""
    if not isinstance(kind, type):
        return False
    if issubclass(kind, BaseModel):
        return not kind.__pydantic_root_model__
    return dataclasses.is_dataclass(kind) or typing_extensions.is_typeddict(kind)


def asked_fields(model: type, path: str) -> list[ModelField]:
    """Return the fields to ask about. `path` is the model's own, and is empty for the outermost."""
    fields = every_field(model)
    for name, value in vars(model).items():
        if isinstance(value, Question) and all(field.name != name for field in fields):
            where = f"{path}.{name}".removeprefix(".")
            raise refusal(where, "is a question, but not a field. Write it as in Annotated[bool, so.Noul(...)].")
    for field in fields:
        if field.is_hidden and field.required:
            where = f"{path}.{field.name}".removeprefix(".")
            raise refusal(where, "is kept out of the schema, so it is not asked. Give it a default.")
    return [field for field in fields if not field.is_hidden]


def refusal(path: str, problem: str) -> InvalidRequestError:
    """Return the error for a field that cannot be asked."""
    return InvalidRequestError(f"{path}: {problem}", param=f"questions.{path}", question=path)


@functools.lru_cache(maxsize=1024)  # a model may stand in many places of another
def every_field(model: Any) -> list[ModelField]:
    config = getattr(model, "model_config", None) or getattr(model, "__pydantic_config__", {})
    optional_keys = getattr(model, "__optional_keys__", ())
    fields = []
    for name, info in _field_infos(model).items():
        alias = _alias(name, info, config) if config.get("validate_by_alias", True) else name
        if isinstance(alias, AliasChoices):
            alias = alias.choices[0]
        key = tuple(alias.path) if isinstance(alias, AliasPath) else (alias,)
        required = info.is_required() and name not in optional_keys
        fields.append(ModelField(name, info, key, required))
    return fields


def _alias(name: str, info: FieldInfo, config: Any) -> Any:
    generator = config.get("alias_generator")
    if info.validation_alias or generator is None:
        return info.validation_alias or name
    if isinstance(generator, pydantic.AliasGenerator):
        alias, validation_alias, _ = generator.generate_aliases(name)
        return validation_alias or alias or name
    return generator(name)


def _field_infos(model: Any) -> dict[str, FieldInfo]:
    if issubclass(model, BaseModel):
        if not model.__pydantic_complete__ and not model.model_rebuild(raise_errors=False):
            raise invalid("into", f"{model.__name__} refers to an undefined type. Define it, and call model_rebuild().")
        return dict(model.model_fields)
    try:
        hints = typing.get_type_hints(model, include_extras=True)
    except NameError as error:
        raise invalid("into", f"{model.__name__} refers to an undefined type ({error}).") from None
    if not dataclasses.is_dataclass(model):
        return {name: FieldInfo.from_annotation(_without_qualifiers(hint)) for name, hint in hints.items()}
    infos = {}
    for field in dataclasses.fields(model):
        if field.init:
            default: Any = field.default if isinstance(field.default, FieldInfo) else field
            infos[field.name] = FieldInfo.from_annotated_attribute(hints[field.name], default)
    return infos


def _without_qualifiers(hint: Any) -> Any:
    while typing.get_origin(hint) in (typing.Required, typing.NotRequired, typing_extensions.ReadOnly):
        hint = typing.get_args(hint)[0]
    return hint


def described_options(shape: Shape) -> dict[Any, str | None]:
    """Return each option of an Enum or a Literal, with its description if the schema has one."""
    options = options_of_type(shape.core) or []
    described = dict(shape.descriptions)
    for kind in {type(option) for option in options if isinstance(option, enum.Enum)}:
        described = _enum_descriptions(kind) | described
    return {option: described.get(option) for option in options}


def _enum_descriptions(kind: type[enum.Enum]) -> dict[Any, str]:
    """Read an Enum whose JSON schema lists its members one by one, as `oneOf` or `anyOf`."""
    schema: dict[str, Any] = {}
    with contextlib.suppress(pydantic.PydanticUserError, ValueError):
        schema = pydantic.TypeAdapter(kind).json_schema()
    descriptions = {}
    for entry in schema.get("oneOf") or schema.get("anyOf") or ():
        for member in kind:
            if entry.get("description") and member.value in entry.get("enum", [entry.get("const")]):
                descriptions[member] = entry["description"]
    return descriptions


def docstring_of(model: type) -> str | None:
    """Return the docstring that a model's author wrote for it, and not one that was inherited or generated."""
    docstring = vars(model).get("__doc__")
    is_generated = dataclasses.is_dataclass(model) and str(docstring).startswith(f"{model.__name__}(")
    if not docstring or is_generated:
        return None
    return inspect.cleandoc(docstring)
