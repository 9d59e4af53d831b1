"""The call that reads line items: it has the rows listed, and then asks for their fields in batches."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from systemone._batches import in_batches
from systemone._cached_property import cached_property
from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._dialects.writing import as_text
from systemone._protocol.request import State
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone._questions.sets import FormQuestions, QuestionSet
from systemone._response.replies import Result
from systemone._strategies.cutting import SHORTEST_WINDOW
from systemone._strategies.documents import RowByRow, takes_several_windows
from systemone._strategies.line_items.excerpts import Excerpt, RowExcerpts, headings_do_not_fit
from systemone._strategies.line_items.first_rounds import ListingInWindows, NeedsWindows, WholeListing
from systemone._strategies.line_items.misplaced import ListedRow
from systemone._strategies.line_items.table import Cell, ListedTable, rows_in
from systemone._strategies.together import refuse_many_requests, run_all
from systemone.errors import InputTooLargeError, InvalidResponseError, SystemOneError

_MOST_QUESTIONS = 400  # in a request, so that its reply comes within a timeout
_USUAL_CONTEXT = 60_000  # tokens
# Clairic adds a prompt to each field, so its recordings have at most 1.4 bytes of fields to a token.
_BYTES_OF_FIELDS_A_TOKEN = 1.2
_BYTES_OF_STATE_A_TOKEN = 2  # a table is mostly digits
_LEAST_SHARE_FOR_FIELDS = 0.1  # of the context, however long the state
_MAY_MEAN_TOO_LARGE = "provider_rejected"  # Bkper's code for whatever the model behind it refused


class _RowOf(NamedTuple):
    table: ListedTable
    number: int  # from 0


class _Read(NamedTuple):
    cells: dict[str, Cell]
    result: Result  # without the findings, which are the cells


class RowsCall:
    def __init__(self, asker: RowByRow, questions: QuestionSet, state: State, size: int | None) -> None:
        """`size` is the most characters of the document that a request may have."""
        self._asker = asker
        self._questions = questions
        self._given_state = state
        self._size = size
        self._tables = tables = asker.tables_in(questions, state, size)
        self._listing: WholeListing | ListingInWindows
        start = None
        if asker.in_windows is not None and size is not None and takes_several_windows(state, size):
            self._listing = ListingInWindows(asker.in_windows, size, questions, tables, state)
            start = Excerpt(state.data, [range(size)])
        else:
            self._listing = WholeListing(asker.inner, asker.in_windows, questions, tables, state)
        self._excerpts: RowExcerpts | None = None
        # A row's fields have no probabilities to keep, so they may be asked as a form's are.
        self._state = dataclasses.replace(state, call_questions=FormQuestions(state.call_questions.questions, {}))
        self.requests = self._listing.requests
        if tables:
            samples = [_RowOf(self._table(name, [ListedRow("row", None)], ""), 0) for name in tables]
            self.requests += self.prepare(samples, start).requests  # which refuses before any request is sent

    def _table(self, name: str, rows: Sequence[ListedRow], document: str) -> ListedTable:
        return ListedTable(name, self._tables[name], rows, document, is_alone=len(self._questions.records) == 1)

    def prepare(self, rows: Sequence[_RowOf], excerpt: Excerpt | None) -> Call:
        questions: dict[str, Question[Any]] = {}
        for table in dict.fromkeys(row.table for row in rows):
            questions |= table.questions_for([row.number for row in rows if row.table is table], excerpt)
        state = self._state if excerpt is None else dataclasses.replace(self._state, data=excerpt.text)
        return self._asker.inner.prepare(QuestionSet(questions), state)

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        try:
            return await self._read(context)
        except NeedsWindows:
            smaller = _smaller_size(len(self._given_state.data))
            return await RowsCall(self._asker, self._questions, self._given_state, smaller).run(context)

    async def _read(self, context: Context) -> Result:
        first, headings = await self._listing.run(context)
        listings = {name: first.findings[name] for name in self._tables}
        tables = [self._table(name, rows_in(listing), listing.text or "") for name, listing in listings.items()]
        if headings is not None:
            spans = [row.span for table in tables for row in table.rows if row.span is not None]
            self._excerpts = RowExcerpts(self._state.data, headings, spans)
        rows = [_RowOf(table, number) for table in tables for number in range(len(table.rows))]
        batches = self.batches(rows, self._size)
        if batches is None:
            raise headings_do_not_fit(self._size or 0, "Use larger windows")
        self._refuse_many_requests(batches)
        read = _merged(await run_all(batches, context))
        total = Result.merged([first, read.result])
        for table in tables:
            listing = listings[table.name]
            check = Check(listing.text)
            check.path = f"answers.{table.name}"
            total.findings[table.name] = table.assembled(listing, read.cells, check)
            self._refuse_misplaced(table.name, check)
            total.violations += check.violations
        return total

    def _refuse_many_requests(self, batches: "Sequence[_Batch]") -> None:
        """A batch takes several requests if it has questions for two models, or a `Pick`."""
        requests = self._listing.requests + len(batches)
        for batch in batches:
            refuse_many_requests(requests, "state", "Split the document")  # before the rest are prepared
            requests += batch.call.requests - 1
        refuse_many_requests(requests, "state", "Split the document")

    def _refuse_misplaced(self, name: str, check: Check) -> None:
        validation = self._asker.validation
        grounds = [one for one in check.violations if one.severity == "error" or validation == "strict"]
        if grounds and validation != "lenient":
            message = f"The reply does not fit the questions: {grounds[0]}. Check this document by hand."
            raise InvalidResponseError(message, violations=tuple(check.violations), question=name)

    @property
    def length(self) -> int:
        return len(self._state.data)

    @property
    def shows_all_of_one_window(self) -> bool:
        return self._size is not None and self._excerpts is None

    def batches(self, rows: Sequence[_RowOf], size: int | None) -> "list[_Batch] | None":
        """Put rows into as few requests as will hold them, with at most `size` characters of the document in each.

        Return `None` if some rows and their headings do not fit in so few.
        """
        if size is None or self._excerpts is None:
            return self._sharing(rows, None, size)
        batches = []
        for table in dict.fromkeys(row.table for row in rows):
            own = [row for row in rows if row.table is table]
            for near in _near_each_other(own, self._excerpts.room_for_rows(size)):
                spans = [span for row in near if (span := table.rows[row.number].span)]
                excerpt = self._excerpts.around(spans, size)
                if excerpt is None:
                    return None
                batches += self._sharing(near, excerpt, size)
        return batches

    def _sharing(self, rows: Sequence[_RowOf], excerpt: Excerpt | None, size: int | None) -> "list[_Batch]":
        """Return the batches for rows that are asked of one state."""
        limits = self._asker.limits
        context = limits.context or _USUAL_CONTEXT
        state = as_text(self._state.data) if excerpt is None else excerpt.text
        tokens_left = context - len(state.encode()) / _BYTES_OF_STATE_A_TOKEN
        most_bytes = _BYTES_OF_FIELDS_A_TOKEN * max(tokens_left, context * _LEAST_SHARE_FOR_FIELDS)
        parts = in_batches(rows, _questions_and_bytes, (limits.questions or _MOST_QUESTIONS, most_bytes))
        return [_Batch(self, part, excerpt, size) for part in parts]


def _questions_and_bytes(row: _RowOf) -> tuple[int, int]:
    return len(row.table.records.fields), row.table.bytes_for(row.number)


def _near_each_other(rows: Sequence[_RowOf], most: float) -> list[list[_RowOf]]:
    """Group one table's rows, so that each group lies within so many characters of the document."""
    groups: list[list[_RowOf]] = []
    start = -math.inf
    for row in rows:
        name = row.table.name
        span = row.table.rows[row.number].span
        if span is None:
            message = (
                f"answers.{name}.value[{row.number}]: the model listed a row that is not in the text, so it cannot be "
                "read in windows. Check this document by hand."
            )
            raise InvalidResponseError(message, question=name)
        if not start <= span.start <= span.end <= start + most:
            groups.append([])
            start = span.start
        groups[-1].append(row)
    return groups


@dataclasses.dataclass
class _Batch:
    """The request for the fields of some rows."""

    whole: RowsCall
    rows: Sequence[_RowOf]
    excerpt: Excerpt | None
    size: int | None

    @cached_property
    def call(self) -> Call:
        try:
            return self.whole.prepare(self.rows, self.excerpt)
        except SystemOneError as error:
            self._name_the_table_in(error)
            raise

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> _Read:
        can_show_less = self.size is not None and min(self.size, self.whole.length) > SHORTEST_WINDOW
        try:
            result = await self.call.run(context)
            if not can_show_less or not any(finding.truncated for finding in result.findings.values()):
                return self._read(result)
        except SystemOneError as error:
            may_be_too_large = isinstance(error, InputTooLargeError) or error.code == _MAY_MEAN_TOO_LARGE
            if not may_be_too_large or (len(self.rows) == 1 and not can_show_less):
                self._name_the_table_in(error)
                raise
        return _merged([await smaller.run(context) for smaller in self._smaller(can_show_less)])

    def _name_the_table_in(self, error: SystemOneError) -> None:
        error.question = self._tables_by_question().get(error.question or "")
        error.param = error.question and "state"  # the questions quote the state, so other states may do

    def _smaller(self, shows_less: bool) -> "list[_Batch]":
        """Return the batches to try in its place. Each has half the rows, and less of the document if that can be."""
        has_one_row = len(self.rows) == 1
        sizes = [self.size]
        if self.whole.shows_all_of_one_window:
            if has_one_row:
                raise NeedsWindows
        elif self.size is not None and shows_less:
            smaller = _smaller_size(self.size)
            sizes = [smaller] if has_one_row else [smaller, self.size]  # fewer rows alone may be enough
        for size in sizes:
            batches = self._halves(size)
            if batches is not None:
                return batches
        raise headings_do_not_fit(sizes[0] or 0, "The model could not take more at once. Start with smaller windows")

    def _halves(self, size: int | None) -> "list[_Batch] | None":
        """Return `None` if the headings do not fit in so many characters."""
        middle = len(self.rows) // 2
        batches = []
        for half in (self.rows[:middle], self.rows[middle:]):
            of_this_half = self.whole.batches(half, size) if half else []
            if of_this_half is None:
                return None
            batches += of_this_half
        return batches

    def _tables_by_question(self) -> dict[str, str]:
        return {
            table.question_name(number, column): table.name
            for table, number in self.rows
            for column in table.records.fields
        }

    def _read(self, result: Result) -> _Read:
        cells = {}
        for table, number in self.rows:
            for column in table.records.fields:
                name = table.question_name(number, column)
                cells[name] = table.cell(result.findings[name], self.excerpt)
        return _Read(cells, Result({}, result.replies, result.violations))


def _smaller_size(size: int) -> int:
    """Return a little over half, so that two parts that overlap cover the whole."""
    return max(size * 5 // 8, 1)


def _merged(parts: Sequence[_Read]) -> _Read:
    cells = {name: cell for part in parts for name, cell in part.cells.items()}
    return _Read(cells, Result.merged(part.result for part in parts))
