"""One table between the two rounds: its rows, the questions about each, and the records that their answers make."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from systemone._dialects.writing import as_text
from systemone._json import JsonObject, dumps
from systemone._questions.base import Question
from systemone._questions.check import Check, Span, span_in
from systemone._questions.decisions import NOT_STATED, OptionQuestion, yes_or_no
from systemone._questions.lists import ListAnswer
from systemone._questions.options import label_of
from systemone._questions.pick import offering_none
from systemone._questions.records import OptionalFlag, Records
from systemone._questions.values import ValueAnswer
from systemone._response.replies import Finding
from systemone._strategies.line_items.doubt import rows_in_doubt, starts_given, unlisted_equals
from systemone._strategies.line_items.excerpts import Excerpt
from systemone._strategies.line_items.misplaced import ListedRow, RowLayout

_BYTES_OF_WORDING = 50  # around the row's text in a question, with its name


class Cell(NamedTuple):
    finding: Finding
    span: Span | None  # in the document


class ListedTable:
    def __init__(
        self,
        name: str,
        records: Records,
        rows: Sequence[ListedRow],
        document: str,
        is_alone: bool,
    ) -> None:
        self.name = name
        self.records = records
        self.rows = rows
        self.document = document
        self._layout = RowLayout(rows, document)
        # The list's description may say how to read a field. Its name finds a row that has no sure place.
        description = as_text(records.instructions or name)
        has_only_a_name = is_alone and description in (name, name.replace(".", ": "))
        needs_the_list = not has_only_a_name or any(row.sure_span is None for row in rows)
        self._about_the_list = f"\nThe row is from this list. {description}" if needs_the_list else ""
        self._fields = {column: _asked_of_a_row(field) for column, field in records.fields.items()}
        self._bytes_of_fields = sum(
            len(dumps([name, column, column, field.wire, self._about_the_list]).encode()) + _BYTES_OF_WORDING
            for column, field in self._fields.items()
        )
        self._equal_rows: dict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            self._equal_rows[row.text].append(index)

    def bytes_for(self, index: int) -> int:
        """Return about how large the questions about a row are."""
        return self._bytes_of_fields + len(self._fields) * len(dumps(dumps(self.rows[index].text)).encode())

    def question_name(self, index: int, column: str) -> str:
        return f"{self.name}#{index + 1}.{column}"

    def questions_for(self, indexes: Sequence[int], excerpt: Excerpt | None) -> dict[str, Question[Any]]:
        texts = {self.rows[index].text for index in indexes}
        which = {index: words for text in texts for index, words in self._told_apart(text, excerpt).items()}
        questions = {}
        for index in indexes:
            row = f"In the row {dumps(self.rows[index].text)}{which.get(index, '')}, and in no other"
            for column, field in self._fields.items():
                instructions = f"{row}: {as_text(field.instructions or column)}{self._about_the_list}"
                questions[self.question_name(index, column)] = field.amended({"instructions": instructions})
        return questions

    def _told_apart(self, text: str, excerpt: Excerpt | None) -> dict[int, str]:
        """Number the rows that have one text, among all that the model is shown, whichever list those are in.

        A row that has no sure place can be numbered only within its own list.
        """
        shown = self._equal_rows[text]
        if excerpt is not None:
            shown = [index for index in shown if (span := self.rows[index].span) and excerpt.has(span)]
        others = self._starts_of_unlisted_equals(shown, excerpt)
        count = len(shown) + len(others)
        numbered = {}
        for number, index in enumerate(shown, 1):
            span = self.rows[index].sure_span
            if span is None and len(shown) > 1:
                numbered[index] = f" (number {number} of {len(shown)} equal rows in this list)"
            elif span is not None and count > 1:
                number += bisect.bisect_left(others, span.start)
                numbered[index] = f" (number {number} of {count} equal rows)"
        return numbered

    def _starts_of_unlisted_equals(self, equal: Sequence[int], excerpt: Excerpt | None) -> list[int]:
        row = self.rows[equal[0]].span if equal else None
        shown = self.document if excerpt is None else excerpt.text
        if row is None or shown.count(row.text) <= len(equal):
            return []

        def in_document(span: Span) -> Span | None:
            return span if excerpt is None else excerpt.in_document(span)

        def is_listed(span: Span) -> bool:
            place = in_document(span)
            return place is None or self._layout.row_at(place) is not None

        if excerpt is not None:
            start = excerpt.position_of(row.start)
            row = Span(start, start + len(row.text), row.text)
        places = map(in_document, unlisted_equals(row, shown, is_listed))
        return sorted(place.start for place in places if place is not None)

    def cell(self, finding: Finding, excerpt: Excerpt | None) -> Cell:
        answer = finding.answer
        if not isinstance(answer, ValueAnswer) or answer.value is None or answer.span is None:
            return Cell(finding, None)
        span: Span | None = answer.span
        shown = self.document if excerpt is None else excerpt.text
        if finding.text != shown:
            span = span_in(shown, answer.span)
        if span is not None and excerpt is not None:
            span = excerpt.in_document(span)
        return Cell(finding, span)

    def assembled(self, listing: Finding, cells: Mapping[str, Cell], check: Check) -> Finding:
        """Return the records, and tell `check` of the values that are misplaced."""
        layout = self._layout
        columns = {}
        for column, field in self.records.fields.items():
            read = [cells[self.question_name(index, column)].finding.answer.value for index in range(len(self.rows))]
            columns[column] = layout.column(field, read)
        wire: JsonObject = {"type": "records", "value": [], "property_spans": [], "confidences": [], "row_spans": []}
        parts: list[Finding] = []
        for index, row in enumerate(self.rows):
            values = {}
            spans = {}
            sureness = 1.0
            for column, field in self.records.fields.items():
                cell = cells[self.question_name(index, column)]
                finding, span = cell
                value = finding.answer.value
                if value is not None and isinstance(finding.answer, ValueAnswer):
                    span = layout.checked_span(row, columns[column], value, span, f".value[{index}].{column}", check)
                if row.is_in_doubt and span != cell.span:
                    span = None  # it was looked for near the row's place, which is only a guess
                values[column] = _written(field, finding)
                spans[column] = _offsets(span)
                sureness = min(sureness, finding.answer.sureness or 0.0)
                parts.append(finding)
            wire["value"].append(values)
            wire["property_spans"].append(spans)
            wire["confidences"].append(sureness)
            wire["row_spans"].append(_offsets(row.sure_span))
        wire["confidence"] = min([listing.wire["confidence"], *wire["confidences"]])
        answer = self.records.read(wire, wire, Check(listing.text))  # each cell has passed the rules already
        return Finding.put_together(answer, wire, listing.text, listing, parts)


def rows_in(listing: Finding) -> list[ListedRow]:
    answer = cast(ListAnswer[str], listing.answer)
    in_doubt = rows_in_doubt(listing, starts_given(listing))
    rows = zip(answer.value, answer.spans or (), strict=True)
    return [ListedRow(text, span, span in in_doubt) for text, span in rows]


def _asked_of_a_row(field: Question[Any]) -> Question[Any]:
    if isinstance(field, OptionalFlag):
        field = yes_or_no(field.instructions)
    if isinstance(field, OptionQuestion):
        return offering_none(field, NOT_STATED)
    return field


def _written(field: Question[Any], cell: Finding) -> object:
    value = cell.answer.value
    if value is None or field.type == "noul":
        return value
    if isinstance(field, OptionQuestion):
        return label_of(value)
    return cell.wire["value"]


def _offsets(span: Span | None) -> list[int] | None:
    return None if span is None else [span.start, span.end]
