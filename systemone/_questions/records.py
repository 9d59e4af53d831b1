"""Records: a table's rows, such as an invoice's line items."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from systemone._content.encoding import Content
from systemone._frozen import FrozenDict, FrozenList
from systemone._json import JsonObject
from systemone._questions.amounts import Duration, Number
from systemone._questions.base import BaseAnswer, PlainType, Question, Traits
from systemone._questions.check import Check, Span
from systemone._questions.decisions import DEFAULT_THRESHOLD, Noul, OptionQuestion
from systemone._questions.options import label_of
from systemone._questions.scalars import read_number
from systemone._questions.sets import question_from
from systemone._questions.values import Date, DateTime, Text, Time
from systemone._wire import models
from systemone._wire.base import Array, Object, WireModel
from systemone.errors import invalid

FIELD_TYPES = ("text", "number", "date", "time", "datetime", "duration", "noul", "choice", "pick")


class OptionalFlag(Noul):
    """A row's boolean for which no and "not stated" differ."""


# The specification has no such type, so these two are not generated.
class _RecordsQuestion(models.CoreQuestion):
    type: Literal["records"]
    fields: Object[Any]


class _RecordsAnswer(WireModel):
    value: Array[Object[bool | str | models.Numeric | None]]
    confidence: models.Probability
    confidences: Array[models.Probability] | None = None
    property_spans: Array[Object[models.OptionalSpan]] | None = None


@dataclass(frozen=True, repr=False, init=False)
class RecordsAnswer(BaseAnswer):
    """The answer to a `Records`.

    Attributes:
        value: The rows in reading order, each a mapping from field to value. A field that a row lacks is `None`.
        spans: For each row, where each field was read, or `None` for that field. It is `None` if no spans came.
        confidence: How sure the model is of the whole list, from 0 to 1.
        confidences: How sure it is of each row, if it said.
    """

    value: list[Mapping[str, Any]]
    spans: list[Mapping[str, Span | None]] | None
    confidence: float
    confidences: list[float] | None


class Records(Question[RecordsAnswer]):
    """Read rows that have the same fields, such as an invoice's line items.

    Where the server has no records that can hold the fields, the rows are listed first, and then asked about.

    Args:
        instructions: What each row is.
        fields: A question for each field, by name: a `Noul`, a `Choice`, a `Pick`, or one for a single value.

    Raises:
        InvalidRequestError: There are no fields, or one is of another type, or is a noul with a threshold.

    Example:
        so.Records("Each line of the invoice", {"item": so.Text(), "amount": so.Number(decimals=2)})
    """

    type = "records"
    family = "extraction"
    value_type = list[dict[str, Any]]
    schema = _RecordsQuestion
    traits = Traits(confidence=True, spans=True, rows=True)
    fields: Mapping[str, Question[Any]]

    def __init__(self, instructions: Content = None, fields: Mapping[str, object] | None = None) -> None:
        if not isinstance(fields, Mapping) or not fields or not all(isinstance(name, str) and name for name in fields):
            raise invalid("fields", "must be a mapping from name to question, with at least one.")
        questions = {name: _field(f"fields.{name}", field) for name, field in fields.items()}
        self._define(instructions=instructions, fields={name: field.wire for name, field in questions.items()})
        assets = dict(self.assets)
        for field in questions.values():
            assets |= field.assets
        self._keep(fields=FrozenDict(questions), assets=assets)

    @property
    def plain_type(self) -> PlainType:
        return [{name: field.plain_type for name, field in self.fields.items()}]

    @property
    def variant(self) -> str:
        flags = [name for name, field in self.fields.items() if isinstance(field, OptionalFlag)]
        if not flags:
            return ""
        return f"may be not stated: {', '.join(flags)}"

    def plain_value(self, answer: RecordsAnswer) -> object:
        rows = []
        for row in answer.value:
            rows.append({name: _plain_cell(self.fields[name], cell) for name, cell in row.items()})
        return rows

    def spans_of(self, answer: RecordsAnswer) -> list[Span]:
        spans = []
        for row in answer.spans or ():
            for span in row.values():
                if span is not None:
                    spans.append(span)
        return spans

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> RecordsAnswer:
        answer = check.parse(_RecordsAnswer, data)
        # Taken from the JSON, where a long number still has all its digits.
        rows = FrozenList(self._row(row, f".value[{index}]", check) for index, row in enumerate(data["value"]))
        spans = None
        if _is_one_for_each(answer.property_spans, rows, ".property_spans", check):
            spans_by_row = []
            for index, offsets in enumerate(answer.property_spans or ()):
                spans_by_row.append(self._spans(rows[index], offsets, f".property_spans[{index}]", check))
            spans = FrozenList(spans_by_row)
        confidences = None
        if _is_one_for_each(answer.confidences, rows, ".confidences", check):
            confidences = FrozenList(answer.confidences or ())
        return RecordsAnswer._of(raw, rows, spans, answer.confidence, confidences)

    def _row(self, row: JsonObject, where: str, check: Check) -> Mapping[str, Any]:
        if row.keys() != self.fields.keys():
            raise check.fatal("record-fields", where, "does not have just the fields that were asked for")
        return FrozenDict(
            {name: _cell(field, row[name], f"{where}.{name}", check) for name, field in self.fields.items()}
        )

    def _spans(
        self, row: Mapping[str, Any], offsets: JsonObject, where: str, check: Check
    ) -> Mapping[str, Span | None]:
        spans: dict[str, Span | None] = dict.fromkeys(self.fields)
        for name, field in self.fields.items():
            if row[name] is not None:
                covers = row[name] if isinstance(field, Text) else None
                spans[name] = check.span(offsets.get(name), f"{where}.{name}", covers)
        return FrozenDict(spans)


def _field(path: str, given: object) -> Question[Any]:
    if isinstance(given, Mapping) and given.get("type") == "records":  # before it is built, as it may hold itself
        raise invalid(path, "a record's field cannot have records of its own.")
    field = question_from(given, path)
    if field.type not in FIELD_TYPES:
        raise invalid(
            path,
            f"a record's field is a Noul, a Choice or a single value such as a Text or a Date, not a {field.type}.",
        )
    if isinstance(field, Noul) and field.threshold != DEFAULT_THRESHOLD:
        raise invalid(path, "cannot have a threshold, since a record's fields come without probabilities.")
    return field


def _cell(field: Question[Any], cell: Any, where: str, check: Check) -> object:
    if cell is None:
        return None
    if isinstance(field, Number | Duration) and not isinstance(cell, str | bool):
        return read_number(cell, field.integer, field.decimals, where, check)
    if isinstance(field, OptionQuestion) and cell in field.options:
        return field.options[cell]
    if isinstance(field, Text | Noul) and isinstance(cell, field.value_type):
        return cell
    if isinstance(field, Date | Time | DateTime) and isinstance(cell, str):
        return field._value(cell, where, check)
    raise check.fatal("record-fields", where, f"is not what a {field.type} gives")


def _plain_cell(field: Question[Any], cell: object) -> object:
    if isinstance(field, OptionQuestion) and cell is not None:
        return label_of(cell)
    return cell


def _is_one_for_each(entries: list[Any] | None, rows: list[Any], where: str, check: Check) -> bool:
    """Return whether there is an entry for each row. A wrong number of them is an error, but none at all is not."""
    if entries is None:
        return False
    if len(entries) == len(rows):
        return True
    if entries:
        check.error("list-spans", where, f"there are {len(entries)} for {len(rows)} rows")
    return False
