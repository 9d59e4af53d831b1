"""A list of models as one `Records` question. A nested model's fields are columns with dotted names."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, get_origin

from systemone._extract.fields import Reader, cell_converter, own_builder, question_for
from systemone._extract.filling import put
from systemone._extract.schemas import ModelField, asked_fields, is_model, refusal
from systemone._extract.shapes import Shape, shape_of
from systemone._json import JsonObject
from systemone._questions.base import Question
from systemone._questions.records import FIELD_TYPES, OptionalFlag, Records, RecordsAnswer

_Row: TypeAlias = Mapping[str, Any]
_CellReader: TypeAlias = Callable[[_Row, JsonObject], Any]  # takes a row and its JSON


def records_for(model: type, path: str) -> Records:
    """Return the question for a list of a model, still without instructions."""
    return Records(None, _columns((model,), path))


def _columns(models: tuple[type, ...], path: str, context: str = "") -> dict[str, Question[Any]]:
    """Return those of the last of `models`, which is nested in the others."""
    columns: dict[str, Question[Any]] = {}
    for field in asked_fields(models[-1], path):
        shape, where = shape_of(field.info.annotation, field.info), f"{path}.{field.name}"
        own = own_builder(where, shape, field.info)
        question = own or question_for(shape)
        has_other_default = not field.required and field.info.default is not False
        if own is None and shape.core is bool and (shape.optional or has_other_default):
            question = OptionalFlag()
        text = context + (shape.setting("description") or field.name)
        if question is None and is_model(shape.core) and shape.core not in models:
            inner = _columns((*models, shape.core), where, f"{text}: ")
            columns |= {f"{field.name}.{name}": column for name, column in inner.items()}
            continue
        if question is None or question.type not in FIELD_TYPES:
            allowed = "single values, booleans, options and models of those"
            skip = "To leave it out, write SkipJsonSchema[...] and give it a default."
            raise refusal(where, f"the rows of a list can have {allowed}, but not {shape}. {skip}")
        if question.instructions is None and (context or shape.setting("description")):
            question = question.amended({"instructions": text})
        columns[field.name] = question
    return columns


def records_reader(question: Records, item: Shape | None, path: str) -> Reader | None:
    """Return how rows become the input for a list of models or mappings, or `None` if they could not."""
    if item is None:
        return None
    if (get_origin(item.core) or item.core) in (dict, Mapping, Any):
        return lambda answer, _: [dict(row) for row in answer.value]
    read_row = _model_reader(question, item.core, path, "") if is_model(item.core) else None
    if read_row is None:
        return None

    def read(answer: RecordsAnswer, wire: JsonObject) -> list[dict[Any, Any]]:
        return list(map(read_row, answer.value, wire["value"]))

    return read


def _model_reader(question: Records, model: type, path: str, prefix: str) -> _CellReader | None:
    cells: list[tuple[ModelField, bool, _CellReader]] = []
    for field in asked_fields(model, path):
        shape, column = shape_of(field.info.annotation, field.info), prefix + field.name
        within = [name for name in question.fields if name.startswith(f"{column}.")]
        read = None
        if column in question.fields:
            read = _cell_reader(question, column, shape)
        elif within and is_model(shape.core):
            read = _model_reader(question, shape.core, path, f"{column}.")
            if read is not None and (shape.optional or not field.required):
                read = _unless_absent(read, within)
        if read is not None:
            cells.append((field, shape.optional, read))
        elif field.required or within or column in question.fields:
            return None

    def read_model(row: _Row, written: JsonObject) -> dict[Any, Any]:
        data: dict[Any, Any] = {}
        for field, is_optional, read in cells:
            value = read(row, written)
            if value is not None or is_optional:
                put(data, field.key, value)
        return data

    return read_model


def _cell_reader(question: Records, column: str, shape: Shape) -> _CellReader | None:
    convert = cell_converter(question.fields[column], shape)
    if convert is None:
        return None
    return lambda row, written: None if row[column] is None else convert(row[column], written[column])


def _unless_absent(read: _CellReader, columns: list[str]) -> _CellReader:
    """A no does not show that a row has anything on a nested model."""
    return lambda row, written: (
        None if all(row[name] is None or row[name] is False for name in columns) else read(row, written)
    )
