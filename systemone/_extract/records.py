"""A list of models as one `Records` question. A nested model's fields are columns with dotted names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, get_origin

from systemone._extract.fields import Reader, cell_converter, own_builder, question_for
from systemone._extract.filling import put
from systemone._extract.schemas import ModelField, asked_fields, is_model, refusal
from systemone._extract.shapes import Shape
from systemone._json import JsonObject
from systemone._questions.base import Question
from systemone._questions.records import FIELD_TYPES, OptionalFlag, Records, RecordsAnswer

_Row: TypeAlias = Mapping[str, Any]
_CellReader: TypeAlias = Callable[[_Row, JsonObject], Any]  # takes a row and its JSON


class RowField(NamedTuple):
    """A field of a row's model. The questions, the reading of their answers and a table's types all go by these."""

    field: ModelField
    column: str  # its dotted name
    nested: "tuple[RowField, ...] | None"  # if it is a model, and not one that it is nested in


def row_fields(model: type, path: str, prefix: str = "", outer: tuple[type, ...] = ()) -> tuple[RowField, ...]:
    fields = []
    for field in asked_fields(model, f"{path}.{prefix}".removesuffix(".")):
        column = prefix + field.name
        nested = None
        if is_model(field.shape.core) and field.shape.core not in (*outer, model):
            nested = row_fields(field.shape.core, path, f"{column}.", (*outer, model))
        fields.append(RowField(field, column, nested))
    return tuple(fields)


def records_for(model: type, path: str) -> Records:
    """Return the question for a list of a model, still without instructions."""
    return Records(None, dict(_questions(row_fields(model, path), path, "")))


def _questions(fields: Sequence[RowField], path: str, context: str) -> Iterator[tuple[str, Question[Any]]]:
    for field, column, nested in fields:
        where = f"{path}.{column}"
        question = own_builder(where, field.shape, field.info) or _question_in_a_row(field)
        text = context + field.description
        if question is None and nested is not None:
            yield from _questions(nested, path, f"{text}: ")
            continue
        if question is None or question.type not in FIELD_TYPES:
            allowed = "single values, booleans, options and models of those"
            skip = "To leave it out, write SkipJsonSchema[...] and give it a default."
            raise refusal(where, f"the rows of a list can have {allowed}, but not {field.shape}. {skip}")
        if question.instructions is None and (context or field.shape.setting("description")):
            question = question.amended({"instructions": text})
        yield column, question


def _question_in_a_row(field: ModelField) -> Question[Any] | None:
    has_other_default = not field.required and field.info.default is not False
    if field.shape.core is bool and (field.shape.optional or has_other_default):
        return OptionalFlag()
    return question_for(field.shape)


def records_reader(question: Records, item: Shape | None, path: str) -> Reader | None:
    """Return how rows become the input for a list of models or mappings, or `None` if they could not."""
    if item is None:
        return None
    if (get_origin(item.core) or item.core) in (dict, Mapping, Any):
        return lambda answer, _: [dict(row) for row in answer.value]
    read_row = _model_reader(question, row_fields(item.core, path)) if is_model(item.core) else None
    if read_row is None:
        return None

    def read(answer: RecordsAnswer, wire: JsonObject) -> list[dict[Any, Any]]:
        return list(map(read_row, answer.value, wire["value"]))

    return read


def _model_reader(question: Records, fields: Sequence[RowField]) -> _CellReader | None:
    cells: list[tuple[ModelField, _CellReader]] = []
    for field, column, nested in fields:
        within = [name for name in question.fields if name.startswith(f"{column}.")]
        read = None
        if column in question.fields:
            read = _cell_reader(question, column, field.shape)
        elif within and nested is not None:
            read = _model_reader(question, nested)
            if read is not None and (field.shape.optional or not field.required):
                read = _unless_absent(read, within)
        if read is not None:
            cells.append((field, read))
        elif field.required or within or column in question.fields:  # it is needed or asked, but cannot be read
            return None

    def read_model(row: _Row, written: JsonObject) -> dict[Any, Any]:
        data: dict[Any, Any] = {}
        for field, read in cells:
            value = read(row, written)
            if value is not None or field.shape.optional:
                put(data, field.key, value)
        return data

    return read_model


def _cell_reader(question: Records, column: str, shape: Shape) -> _CellReader | None:
    convert = cell_converter(question.fields[column], shape)
    if convert is None:
        return None
    return lambda row, written: None if row[column] is None else convert(row[column], written[column])


def _unless_absent(read: _CellReader, columns: list[str]) -> _CellReader:
    """Give `None` for a nested model whose columns are all null or no, since a no does not show that it is there."""

    def read_if_present(row: _Row, written: JsonObject) -> object:
        if all(row[name] is None or row[name] is False for name in columns):
            return None
        return read(row, written)

    return read_if_present
