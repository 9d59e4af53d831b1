"""The rule `record-span`: a value is misplaced if it stands in another row, and not in its own.

A value from no row is fine, since a heading may hold for the rows below it. So may a date on an earlier row.
"""

import bisect
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from systemone._cached_property import cached_property
from systemone._questions.amounts import Number
from systemone._questions.base import Question
from systemone._questions.check import Check, Span
from systemone._questions.values import Date, DateTime, Text
from systemone._strategies.line_items.numerals import amounts_in, numerals_in

_NEED_NOT_BE_WRITTEN = (0, 1)  # such as the quantity of a single thing


class ListedRow(NamedTuple):
    text: str  # as the model listed it
    span: Span | None


class Column(NamedTuple):
    field: Question[Any]
    is_in_the_rows: bool  # whether most rows have this number in their own text, so that no heading gives it


class RowLayout:
    """A table's rows in their document. For a scan, the rows' texts are all that is known."""

    def __init__(self, rows: Sequence[ListedRow], document: str) -> None:
        self._rows = rows
        self._document = document
        self._spans = sorted((row.span for row in rows if row.span is not None), key=lambda span: span.start)
        self._starts = [span.start for span in self._spans]

    def column(self, field: Question[Any], values: Sequence[object]) -> Column:
        """Return what is known of a field from its values, of which there is one for each row."""
        if not isinstance(field, Number):
            return Column(field, is_in_the_rows=False)
        in_their_rows = 0
        others = 0
        for row, value in zip(self._rows, values, strict=True):
            if value is None:
                continue
            if _amount(value) in _own_amounts(field, row):
                in_their_rows += 1
            else:
                others += 1
        return Column(field, is_in_the_rows=in_their_rows > others)

    def checked_span(
        self, row: ListedRow, column: Column, value: object, span: Span | None, where: str, check: Check
    ) -> Span | None:
        """Report a value that is misplaced. Return where it stands, unless that is unknown or wrong."""
        field = column.field
        if span is None and isinstance(field, Text):
            span = self._likeliest_place(str(value), row)
        if span is not None and row.span is not None:
            other = self._row_at(span)
            if other is None or other == row.span:
                return span
            if own := self._in_own_row(span, row.span, field):
                return own  # the server pointed at an equal text elsewhere
            return _from_another_row(field, span, other.start < row.span.start, where, check)
        if isinstance(field, Number) and self._is_another_rows_amount(_amount(value), field, column, row):
            check.error("record-span", where, "stands in another row, and not in its own")
            return None
        return span

    def _row_at(self, span: Span) -> Span | None:
        index = bisect.bisect_right(self._starts, span.start) - 1
        if index >= 0 and span.start < self._spans[index].end:
            return self._spans[index]
        return None

    def _in_own_row(self, span: Span, row: Span, field: Question[Any]) -> Span | None:
        offset = row.text.rfind(span.text) if isinstance(field, Number) else row.text.find(span.text)
        if offset < 0:
            return None
        if isinstance(field, Number) and not numerals_in(span.text) & numerals_in(row.text):
            return None  # it is only a part of a longer numeral
        return Span(row.start + offset, row.start + offset + len(span.text), span.text)

    def _likeliest_place(self, text: str, row: ListedRow) -> Span | None:
        """Return where a text stands in its row, or else before it, or else after it."""
        if row.span is None or not text.strip():
            return None
        start = self._document.find(text, row.span.start, row.span.end)
        if start < 0:
            return self._place_outside(text, row.span)
        return Span(start, start + len(text), text)

    def _place_outside(self, text: str, row: Span) -> Span | None:
        if text in " ".join(row.text.split()):
            return None  # it runs over the end of a line
        start = self._document.rfind(text, 0, row.end)
        if start < 0:
            start = self._document.find(text, row.start)
        span = Span(start, start + len(text), text)
        if start < 0 or (self._row_at(span) is not None and text in self._between_rows):
            return None
        return span

    def _is_another_rows_amount(self, value: Decimal, field: Number[Any], column: Column, row: ListedRow) -> bool:
        if value in _own_amounts(field, row) or value in _NEED_NOT_BE_WRITTEN or value not in self._amounts_in_rows:
            return False
        between_rows = self._amounts_between_rows.get(value)
        if between_rows is None:
            return True
        # A rate may be from a heading, and some rows may repeat it. But a letterhead's 25 does not vouch for 25.00.
        is_written_alike = not between_rows.isdisjoint(self._amounts_in_rows[value])
        return column.is_in_the_rows and not is_written_alike

    @cached_property
    def _amounts_in_rows(self) -> dict[Decimal, set[str]]:
        return _spellings_in(row.text for row in self._rows)

    @cached_property
    def _amounts_between_rows(self) -> dict[Decimal, set[str]]:
        return _spellings_in(self._between_rows.splitlines())

    @cached_property
    def _between_rows(self) -> str:
        """The headings and the footers. They are not known unless every row has its place."""
        if len(self._spans) < len(self._rows):
            return ""
        ends = [0, *(span.end for span in self._spans)]
        starts = [*self._starts, len(self._document)]
        return "\n".join(self._document[end:start] for end, start in zip(ends, starts, strict=True))


def _spellings_in(texts: Iterable[str]) -> dict[Decimal, set[str]]:
    """Return each amount, with the numbers of places that it is written with, as in `25` and `25.00`."""
    spellings: dict[Decimal, set[str]] = {}
    for text in texts:
        for amount in amounts_in(text):
            spellings.setdefault(amount, set()).add(str(amount))
    return spellings


def _amount(value: object) -> Decimal:
    return abs(Decimal(str(value)))


def _own_amounts(field: Number[Any], row: ListedRow) -> set[Decimal]:
    """A day of 12 must not vouch for another row's amount of 12, unless it may be what was asked for."""
    if field.integer:
        return numerals_in(row.text)
    return amounts_in(row.text)


def _from_another_row(field: Question[Any], span: Span, is_earlier: bool, where: str, check: Check) -> Span | None:
    is_amount = field.type in ("number", "duration")
    if is_amount or not is_earlier:
        check.error("record-span", where, "stands in another row, and not in its own")
        return None
    if not isinstance(field, Date | DateTime):
        check.note("record-span", where, "was taken from an earlier row")
    return span
