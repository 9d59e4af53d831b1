"""What a union of models says of its members."""

import functools
import inspect
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import SchemaValidator
from typing_extensions import is_typeddict

from systemone._extract.schemas import ModelField, asked_fields, docstring_of, every_field, is_model
from systemone._extract.shapes import Shape, members_of, shape_of
from systemone._questions.options import label_of, options_of_type
from systemone.errors import invalid

MEMBER = "member"  # the name of the question that picks one, for a union that is no field
_MOST_FIELDS = 10_000


def models_in(kind: Any) -> tuple[type, ...]:
    """Return the members of a union of models, and none for any other type."""
    members = members_of(kind)
    return members if all(map(is_model, members)) else ()


def can_fill(kind: object) -> bool:
    """Return whether this is a model, or a union of models and perhaps `None`."""
    if isinstance(kind, type):
        return is_model(kind)
    may_be_annotation = type(kind).__module__.startswith(("typ", "builtins"))  # types, typing or typing_extensions
    if not may_be_annotation or inspect.isroutine(kind) or isinstance(kind, dict):
        return False
    shape = shape_of(kind)
    return (is_model(shape.core) and shape.optional) or bool(models_in(shape.core))


def refuse_many_fields(shape: Shape) -> None:
    """Each member of a union has its own copy of all that is nested in it, so they double with every level."""
    counts: dict[type, int] = {}

    def fields_in(kind: Any) -> int:
        if not is_model(kind):
            return 1 + sum(map(fields_in, models_in(kind)))
        if kind not in counts:
            counts[kind] = 0  # a model that contains itself is refused later, with its path
            counts[kind] = sum(fields_in(field.shape.core) for field in every_field(kind))
        return counts[kind]

    count = fields_in(shape.core)
    if count > _MOST_FIELDS:
        problem = f"has {count:,} fields in all the members of its unions, and may have {_MOST_FIELDS:,}"
        raise invalid("into", f"{problem}. Extract the outer part first, and then the member that it gives.")


def tag_of(field: ModelField) -> list[Any]:
    """Return the one value that a field can have, in a list; or else an empty list. There is no need to ask for it."""
    shape = shape_of(field.info.annotation)
    options = options_of_type(shape.core) or []
    return options if len(options) == 1 and not shape.optional else []


def description_of(member: type) -> str | None:
    if docstring := docstring_of(member):
        return docstring
    tags = [label_of(tag) for field in asked_fields(member, "") for tag in tag_of(field)]
    return ", ".join(tags) or None


def validator_of(kind: Any) -> SchemaValidator:
    try:
        return cast(SchemaValidator, TypeAdapter(kind).validator)
    except PydanticUserError as error:
        raise invalid("into", f"pydantic cannot validate {shape_of(kind)}: {error.message}") from None


@functools.lru_cache(maxsize=1024)  # a member may stand in many places of a model
def member_validator(member: type) -> SchemaValidator | None:
    """Return what makes a member's instance, so that the union keeps it. It leaves out what the union runs again."""
    validator_of(member)
    if is_typeddict(member):
        return None
    whole: Any = TypeAdapter(member).core_schema
    schema = whole["schema"] if whole["type"] == "definitions" else whole
    while schema["type"] in ("function-after", "function-wrap"):  # the model's validators, which instances meet too
        schema = schema["schema"]
    return SchemaValidator({**whole, "schema": schema} if whole["type"] == "definitions" else schema)
