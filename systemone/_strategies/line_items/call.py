"""The two rounds' requests: the lists of rows, and then the rows' fields in batches."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from systemone._batches import in_batches
from systemone._dialects.writing import as_text
from systemone._protocol.request import State
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone._questions.records import Records
from systemone._questions.sets import FormQuestions, QuestionSet
from systemone._requests.asker import Call, Context
from systemone._response.replies import Result
from systemone._settings.caller import Caller
from systemone._strategies.cutting import SHORTEST_WINDOW
from systemone._strategies.line_items.excerpts import SHARE_FOR_ROWS, Excerpt
from systemone._strategies.line_items.listing import RowList, heading_list
from systemone._strategies.line_items.misplaced import ListedRow
from systemone._strategies.line_items.table import Cell, ListedTable
from systemone._strategies.together import refuse_many_requests, run_all
from systemone.errors import InputTooLargeError, InvalidResponseError, SystemOneError, invalid

if TYPE_CHECKING:
    from systemone._strategies.documents import RowByRow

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
    def __init__(self, asker: "RowByRow", questions: QuestionSet, tables: dict[str, Records], state: State) -> None:
        self._asker = asker
        self._tables = tables
        lists = {name: RowList(name, records) for name, records in tables.items()}
        self._first = asker.lister.prepare(QuestionSet(questions.questions | lists), state)
        # A row's fields have no probabilities to keep, so they may be asked as a form's are.
        self._state = dataclasses.replace(state, call_questions=FormQuestions(state.call_questions.questions, {}))
        samples = [
            _RowOf(ListedTable(name, records, [ListedRow("row", None)], ""), 0) for name, records in tables.items()
        ]
        start = None if asker.window_size is None else Excerpt(state.data, [range(asker.window_size)])
        self.requests = self._first.requests + self.prepare(samples, start).requests  # which refuses before any is sent

    def prepare(self, rows: Sequence[_RowOf], excerpt: Excerpt | None) -> Call:
        questions: dict[str, Question[Any]] = {}
        for table in dict.fromkeys(row.table for row in rows):
            questions |= table.questions_for([row.number for row in rows if row.table is table], excerpt)
        state = self._state if excerpt is None else dataclasses.replace(self._state, data=excerpt.text)
        return self._asker.inner.prepare(QuestionSet(questions), state)

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        first = await self._first.run(context)
        tables = [ListedTable.listed(name, records, first.findings[name]) for name, records in self._tables.items()]
        batches = self._batches_for(tables)
        listings = [first]
        if any(batch.may_lack_a_heading for batch in batches):
            tables, headings = await self._with_headings(tables, context)
            listings.append(headings)
            batches = self._batches_for(tables)
            _refuse_without_headings(batches, "Use larger windows")
        read = _merged(await run_all(batches, context))
        total = Result.merged([*listings, read.result])
        for table in tables:
            listing = first.findings[table.name]
            check = Check(listing.text)
            check.path = f"answers.{table.name}"
            total.findings[table.name] = table.assembled(listing, read.cells, check)
            self._refuse_misplaced(table.name, check)
            total.violations += check.violations
        return total

    def _batches_for(self, tables: Sequence[ListedTable]) -> "list[_Batch]":
        rows = [_RowOf(table, number) for table in tables for number in range(len(table.rows))]
        batches = self.batches(rows, self._asker.window_size)
        refuse_many_requests(len(batches), "state", "Split the document")
        return batches

    async def _with_headings(self, tables: Sequence[ListedTable], context: Context) -> tuple[list[ListedTable], Result]:
        """Have the windows list the tables' headings. The result has the replies, and none of those findings."""
        by_question = {f"{table.name}#headings": table for table in tables}
        questions = {name: heading_list(table.name, table.records) for name, table in by_question.items()}
        try:
            result = await self._asker.lister.prepare(QuestionSet(dict(questions)), self._state).run(context)
        except SystemOneError as error:
            if error.question in by_question:
                error.question = by_question[error.question].name
            raise
        with_headings = [table.with_headings(result.findings[name]) for name, table in by_question.items()]
        return with_headings, Result({}, result.replies, result.violations)

    def _refuse_misplaced(self, name: str, check: Check) -> None:
        validation = self._asker.validation
        grounds = [one for one in check.violations if one.severity == "error" or validation == "strict"]
        if grounds and validation != "lenient":
            message = f"The reply does not fit the questions: {grounds[0]}. Check this document by hand."
            raise InvalidResponseError(message, violations=tuple(check.violations), question=name)

    def batches(self, rows: Sequence[_RowOf], size: int | None) -> "list[_Batch]":
        """Put rows into as few requests as will hold them. `size` is the most characters to show in each."""
        if size is None or len(self._state.data) <= size:
            return self._sharing(rows, None, size)
        batches = []
        for table in dict.fromkeys(row.table for row in rows):
            own = [row for row in rows if row.table is table]
            for near in _near_each_other(own, size * SHARE_FOR_ROWS):
                spans = [span for row in near if (span := table.rows[row.number].span)]
                batches += self._sharing(near, table.excerpts.around(spans, size), size)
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


@dataclass(slots=True)
class _Batch:
    whole: RowsCall
    rows: Sequence[_RowOf]
    excerpt: Excerpt | None
    size: int | None

    @property
    def may_lack_a_heading(self) -> bool:
        return self.excerpt is not None and self.excerpt.may_lack_a_heading

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> _Read:
        can_show_less = self.size is not None and self.size > SHORTEST_WINDOW
        try:
            result = await self.whole.prepare(self.rows, self.excerpt).run(context)
            if not can_show_less or not any(finding.truncated for finding in result.findings.values()):
                return self._read(result)
        except SystemOneError as error:
            may_be_too_large = isinstance(error, InputTooLargeError) or error.code == _MAY_MEAN_TOO_LARGE
            if not may_be_too_large or (len(self.rows) == 1 and not can_show_less):
                error.question = self._tables_by_question().get(error.question or "")
                error.param = error.question and "state"  # the questions quote the state, so other states may do
                raise
        return _merged([await smaller.run(context) for smaller in self._smaller(can_show_less)])

    def _smaller(self, shows_less: bool) -> "list[_Batch]":
        size = self.size * 5 // 8 if self.size and shows_less else self.size
        middle = len(self.rows) // 2
        halves = [half for half in (self.rows[:middle], self.rows[middle:]) if half]
        batches = [batch for half in halves for batch in self.whole.batches(half, size)]
        if len(halves) > 1 and any(batch.may_lack_a_heading for batch in batches):  # fewer rows may be enough
            batches = [batch for half in halves for batch in self.whole.batches(half, self.size)]
        _refuse_without_headings(batches, "The model could not take more at once. Start with smaller windows")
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


def _refuse_without_headings(batches: Sequence[_Batch], advice: str) -> None:
    """Any earlier heading may still hold for a row, so a row that is read without one could be wrong."""
    for batch in batches:
        if batch.may_lack_a_heading:
            problem = f"has rows whose headings may not all fit beside them in {batch.size:,} characters."
            raise invalid("state", f"{problem} {advice}, or split the document at its main headings.")


def _merged(parts: Sequence[_Read]) -> _Read:
    cells = {name: cell for part in parts for name, cell in part.cells.items()}
    return _Read(cells, Result.merged(part.result for part in parts))
