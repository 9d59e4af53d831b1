"""A list of models as one `Records` question."""

from collections.abc import Callable, Mapping
from typing import Any, get_origin

from systemone._extract.fields import Reader, cell_converter, own_builder, question_for
from systemone._extract.filling import put
from systemone._extract.schemas import ModelField, asked_fields, is_model, refusal
from systemone._extract.shapes import Shape, shape_of
from systemone._json import JsonObject
from systemone._questions.base import Question
from systemone._questions.records import FIELD_TYPES, Records, RecordsAnswer


def records_for(model: type, path: str) -> Records:
    """Return the question for a list of a model, still without instructions."""
    return Records(
        None, {field.name: _cell_question(field, f"{path}.{field.name}") for field in asked_fields(model, path)}
    )


def _cell_question(field: ModelField, path: str) -> Question[Any]:
    shape = shape_of(field.info.annotation, field.info)
    question = own_builder(path, shape, field.info) or question_for(shape)
    if question is None or question.type not in FIELD_TYPES:
        raise refusal(path, f"the rows of a list can have text, numbers, booleans and options, but not {shape}.")
    if question.instructions is None and shape.setting("description"):
        return question.amended({"instructions": shape.setting("description")})
    return question


def records_reader(question: Records, item: Shape | None, path: str) -> Reader | None:
    """Return how rows become the input for a list of models or mappings, or `None` if they could not."""
    if item is None:
        return None
    if (get_origin(item.core) or item.core) in (dict, Mapping, Any):
        return lambda answer, _: [dict(row) for row in answer.value]
    if not is_model(item.core):
        return None
    cells: list[tuple[ModelField, bool, Callable[[Any, Any], Any]]] = []
    for field in asked_fields(item.core, path):
        shape = shape_of(field.info.annotation, field.info)
        convert = cell_converter(question.fields[field.name], shape) if field.name in question.fields else None
        if convert is not None:
            cells.append((field, shape.optional, convert))
        elif field.required or field.name in question.fields:
            return None

    def read_row(row: Mapping[str, Any], written: JsonObject) -> dict[Any, Any]:
        data: dict[Any, Any] = {}
        for field, is_optional, convert in cells:
            if row[field.name] is not None:
                put(data, field.key, convert(row[field.name], written[field.name]))
            elif is_optional:
                put(data, field.key, None)
        return data

    def read(answer: RecordsAnswer, wire: JsonObject) -> list[dict[Any, Any]]:
        return list(map(read_row, answer.value, wire["value"]))

    return read
