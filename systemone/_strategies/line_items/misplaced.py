"""The rule `record-span`: a value is misplaced if it stands in another row, and not in its own.

A value from no row is fine, since a heading may hold for the rows below it. So may a date on an earlier row. A value
without a span may equal another row's by chance: it is fine if its field is mostly not written in the rows, as a rate
from a legend is not, or if it can be worked out from its own row.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from systemone._cached_property import cached_property
from systemone._questions.amounts import Number
from systemone._questions.base import Question
from systemone._questions.check import Check, Span
from systemone._questions.values import Date, DateTime, Text
from systemone._strategies.line_items.numerals import amounts_in, numerals_in

_NEED_NOT_BE_WRITTEN = (0, 1)  # such as the quantity of a single thing
_LARGEST_QUANTITY = 1000
_PLACES_OF_MONEY = -2  # as an exponent. A quantity is whole, or has other places, as 1.5 hours and 0.750 kg have
_CENT = Decimal("0.01")


class ListedRow(NamedTuple):
    text: str  # as the model listed it
    span: Span | None
    is_in_doubt: bool = False  # whether the span may be that of an equal row in another section

    @property
    def sure_span(self) -> Span | None:
        return None if self.is_in_doubt else self.span


class Column:
    """A field, and how often its values stand in their own rows."""

    def __init__(self, field: Question[Any]) -> None:
        self.field = field
        self.in_their_rows: Counter[Decimal | str] = Counter()
        self.from_elsewhere: Counter[Decimal | str] = Counter()

    @cached_property
    def _lead(self) -> int:
        return self.in_their_rows.total() - self.from_elsewhere.total()

    def is_in_the_rows(self, value: Decimal | str) -> bool:
        """Return whether at least half of the rows have this field in their own text, even without this value's."""
        lead_of_this_value = self.in_their_rows[value] - self.from_elsewhere[value]
        is_the_only_value = not self.in_their_rows and self._lead == -1
        return is_the_only_value or (self._lead >= 0 and self._lead >= lead_of_this_value)


class RowLayout:
    """A table's rows in their document. For a scan, the rows' texts are all that is known."""

    def __init__(self, rows: Sequence[ListedRow], document: str) -> None:
        self._rows = rows
        self._document = document
        self._spans = sorted((row.span for row in rows if row.span is not None), key=lambda span: span.start)
        self._starts = [span.start for span in self._spans]

    def column(self, field: Question[Any], values: Sequence[object]) -> Column:
        """Return what is known of a field from its values, of which there is one for each row."""
        column = Column(field)
        if not isinstance(field, Number | Text):
            return column
        for row, value in zip(self._rows, values, strict=True):
            if value is None:
                continue
            key: Decimal | str
            if isinstance(field, Number):
                key = _amount(value)
                is_in_its_row = key in _own_amounts(field, row)
            else:
                key = str(value)
                is_in_its_row = _plain(key) in _plain(row.text)
            (column.in_their_rows if is_in_its_row else column.from_elsewhere)[key] += 1
        return column

    def checked_span(
        self, row: ListedRow, column: Column, value: object, span: Span | None, where: str, check: Check
    ) -> Span | None:
        """Report a value that is misplaced. Return where it stands, unless that is unknown or wrong."""
        field = column.field
        if span is None and isinstance(field, Text):
            span = self._likeliest_place(str(value), row, column)
        if span is not None and row.span is not None:
            other = self.row_at(span)
            if other is None or other == row.span:
                return span
            if own := self._in_own_row(span, row.span, field):
                return own  # the server pointed at an equal text elsewhere
            return _from_another_row(field, span, other.start < row.span.start, where, check)
        if isinstance(field, Number) and self._is_another_rows_amount(_amount(value), field, column, row):
            check.error("record-span", where, "stands in another row, and not in its own")
            return None
        return span

    def row_at(self, span: Span) -> Span | None:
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

    def _likeliest_place(self, text: str, row: ListedRow, column: Column) -> Span | None:
        """Return where a text stands in its row, or else before it, or else after it."""
        if row.span is None or not text.strip():
            return None
        start = self._document.find(text, row.span.start, row.span.end)
        if start < 0:
            return self._place_outside(text, row.span, column)
        return Span(start, start + len(text), text)

    def _place_outside(self, text: str, row: Span, column: Column) -> Span | None:
        if _plain(text) in _plain(row.text):
            return None  # it runs over the end of a line, or is written in other capitals
        start = self._document.rfind(text, 0, row.end)
        if start < 0:
            start = self._document.find(text, row.start)
        span = Span(start, start + len(text), text)
        if start < 0:
            return None
        # A model may infer a text, such as a currency or a category, that another row happens to have.
        is_by_chance = self.row_at(span) is not None and (not column.is_in_the_rows(text) or text in self._between_rows)
        return None if is_by_chance else span

    def _is_another_rows_amount(self, value: Decimal, field: Number[Any], column: Column, row: ListedRow) -> bool:
        if value not in column.from_elsewhere or value in _NEED_NOT_BE_WRITTEN or not column.is_in_the_rows(value):
            return False
        own = _own_amounts(field, row)
        return value not in own and value in self._amounts_in_rows and not _is_worked_out(value, own)

    @cached_property
    def _amounts_in_rows(self) -> set[Decimal]:
        return {amount for row in self._rows for amount in amounts_in(row.text)}

    @cached_property
    def _between_rows(self) -> str:
        """The headings and the footers. They are not known unless every row has its place."""
        if len(self._spans) < len(self._rows):
            return ""
        ends = [0, *(span.end for span in self._spans)]
        starts = [*self._starts, len(self._document)]
        return "\n".join(self._document[end:start] for end, start in zip(ends, starts, strict=True))


def _is_worked_out(value: Decimal, own: set[Decimal]) -> bool:
    """Return whether a value is one of a row's numbers times its quantity, or divided by that, to the nearest cent."""
    for quantity, amount in itertools.permutations(own, 2):
        is_quantity = 0 < quantity <= _LARGEST_QUANTITY and quantity.as_tuple().exponent != _PLACES_OF_MONEY
        if is_quantity and min(abs(amount * quantity - value), abs(amount / quantity - value)) < _CENT:
            return True
    return False


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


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
