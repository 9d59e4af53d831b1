"""Reads `Records` in two rounds, where the server has none that can hold their fields.

First the rows are asked for as a list of texts. Then each field is asked of each row, which its question quotes, with
the whole state for context. So a value never joins a row by its position, and its span shows whether it is that row's.
"""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._dialects.writing import as_text
from systemone._json import JsonObject, dumps
from systemone._protocol.request import State
from systemone._questions.base import Question
from systemone._questions.check import Check, Span
from systemone._questions.decisions import NOT_STATED, Choice, yes_or_no
from systemone._questions.lists import List, ListAnswer
from systemone._questions.options import label_of
from systemone._questions.records import OptionalFlag, Records
from systemone._questions.sets import FormQuestions, QuestionSet
from systemone._questions.values import ValueAnswer
from systemone._response.replies import Finding, Result
from systemone._strategies.together import refuse_many_requests, run_all
from systemone.errors import InputTooLargeError, InvalidResponseError, SystemOneError

if TYPE_CHECKING:
    from systemone._strategies.documents import RowByRow

_MOST_QUESTIONS = 400  # in a request, so that its reply comes within a timeout
_USUAL_CONTEXT, _BYTES_A_TOKEN = 60_000, 3
_LEAST_ROOM = 20_000  # bytes for a request's questions, however long its state


@dataclass(slots=True, eq=False)
class _Row:
    table: str
    number: int  # from 1
    span: Span | None
    questions: dict[str, Question[Any]]  # in the order of the fields


def _rows_question(name: str, records: Records) -> List[str]:
    wanted = f"List each row once, whole and just as it is written, with its {', '.join(records.fields)}."
    rows = List(f"{as_text(records.instructions or name)}\n{wanted}")
    rows._keep(assets=records.assets, mentions=records.mentions)
    return rows


def _rows_of(name: str, records: Records, texts: Sequence[str], spans: Sequence[Span | None] | None) -> list[_Row]:
    fields = dict(records.fields)
    for column, field in fields.items():
        if isinstance(field, OptionalFlag):
            field = yes_or_no(field.instructions)
        if isinstance(field, Choice):
            fields[column] = field.with_none_option(NOT_STATED)
    rows, copies, seen = [], Counter(texts), Counter[str]()
    for number, (text, span) in enumerate(zip(texts, spans or [None] * len(texts), strict=True), 1):
        seen[text] += 1
        which = f" (number {seen[text]} of {copies[text]} equal rows)" if copies[text] > 1 else ""
        questions = {}
        for column, field in fields.items():
            asked = f"In the row {dumps(text)}{which}, and in no other: {as_text(field.instructions or column)}"
            questions[f"{name}#{number}.{column}"] = field.amended({"instructions": asked})
        rows.append(_Row(name, number, span, questions))
    return rows


class RowsCall:
    def __init__(self, asker: "RowByRow", questions: QuestionSet, tables: dict[str, Records], state: State) -> None:
        self._asker, self._tables = asker, tables
        lists = {name: _rows_question(name, records) for name, records in tables.items()}
        self._first = asker.inner.prepare(QuestionSet(questions.questions | lists), state)
        # A row's fields have no probabilities to keep, so they may be asked as a form's are.
        self._state = dataclasses.replace(state, call_questions=FormQuestions(state.call_questions.questions, {}))
        samples = [row for name, records in tables.items() for row in _rows_of(name, records, ["row"], None)]
        self.requests = self._first.requests + self.prepare(samples).requests  # which also refuses before any is sent

    def prepare(self, rows: Sequence[_Row]) -> Call:
        questions = {name: question for row in rows for name, question in row.questions.items()}
        return self._asker.inner.prepare(QuestionSet(questions), self._state)

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        first = await self._first.run(context)
        rows = {}
        for name, records in self._tables.items():
            listed = cast(ListAnswer[str], first.findings[name].answer)
            rows[name] = _rows_of(name, records, listed.value, listed.spans)
        batches = list(self._batches([row for table in rows.values() for row in table]))
        refuse_many_requests(len(batches), "state", "Split the document")
        total = Result.merged([first, *await run_all([_Batch(self, batch) for batch in batches], context)])
        for name, table in rows.items():
            total.findings[name] = self._assembled(name, table, total)
        return total

    def _batches(self, rows: Sequence[_Row]) -> Iterator[list[_Row]]:
        """Put the rows into as few requests as will hold them, since each pays for the state."""
        limits = self._asker.limits
        room = _BYTES_A_TOKEN * (limits.context or _USUAL_CONTEXT) - len(as_text(self._state.data).encode())
        batch: list[_Row] = []
        count = size = 0
        for row in rows:
            own_size = sum(len(name) + len(dumps(question.wire)) for name, question in row.questions.items())
            count, size = count + len(row.questions), size + own_size
            if batch and (count > (limits.questions or _MOST_QUESTIONS) or size > max(room, _LEAST_ROOM)):
                yield batch
                batch, count, size = [], len(row.questions), own_size
            batch.append(row)
        if batch:
            yield batch

    def _assembled(self, name: str, rows: Sequence[_Row], total: Result) -> Finding:
        records, listing = self._tables[name], total.findings[name]
        check = Check(listing.text)
        check.path = f"answers.{name}"
        twins = defaultdict(list)  # a model cannot tell equal rows apart, and need not
        for row in rows:
            if row.span is not None:
                twins[row.span.text].append(row.span.start)
        wire: JsonObject = {"type": "records", "value": [], "property_spans": [], "confidences": [], "row_spans": []}
        parts: list[Finding] = []
        for row in rows:
            cells = {column: total.findings.pop(key) for column, key in zip(records.fields, row.questions, strict=True)}
            parts += cells.values()
            spans = {}
            for column, cell in cells.items():
                where = f".value[{row.number - 1}].{column}"
                spans[column] = _offsets_in_row(cell, row.span, twins, where, check)
            wire["value"].append({column: _written(records.fields[column], cell) for column, cell in cells.items()})
            wire["property_spans"].append(spans)
            wire["confidences"].append(min(cell.answer.sureness or 0.0 for cell in cells.values()))
            wire["row_spans"].append(row.span and [row.span.start, row.span.end])
        wire["confidence"] = min([listing.wire["confidence"], *wire["confidences"]])
        if check.violations and self._asker.validation != "lenient":
            message = f"The reply does not fit the questions: {check.violations[0]}. Check this document by hand."
            raise InvalidResponseError(message, violations=tuple(check.violations), question=name)
        total.violations += check.violations
        answer = records.read(wire, wire, Check(listing.text))  # each cell has passed the rules already
        return Finding.put_together(answer, wire, listing.text, listing, parts)


def _written(field: Question[Any], cell: Finding) -> object:
    value = cell.answer.value
    if value is None or field.type == "noul":
        return value
    if field.type == "choice":
        return label_of(value)
    return cell.wire["value"]


def _offsets_in_row(
    cell: Finding, row: Span | None, twins: dict[str, list[int]], where: str, check: Check
) -> list[int] | None:
    answer = cell.answer
    if row is None or not isinstance(answer, ValueAnswer) or answer.value is None or answer.span is None:
        return None
    span = answer.span
    if cell.text == check.text:
        starts = (start for start in (row.start, *twins[row.text]) if start <= span.start)
        offset = next((span.start - start for start in starts if span.end <= start + len(row.text)), -1)
    else:  # the server counted into another copy of the state
        offset = row.text.find(span.text)
    if offset < 0:
        check.error("record-span", where, "was read from outside its row")
        return None
    return [row.start + offset, row.start + offset + len(span.text)]


@dataclass(slots=True)
class _Batch:
    whole: RowsCall
    rows: Sequence[_Row]

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        try:
            return await self.whole.prepare(self.rows).run(context)
        except SystemOneError as error:
            if not isinstance(error, InputTooLargeError) or len(self.rows) == 1:
                error.question = next((row.table for row in self.rows if error.question in row.questions), None)
                error.param = error.question and "state"  # the questions quote the state, so other states may do
                raise
        middle = len(self.rows) // 2
        halves = [_Batch(self.whole, self.rows[:middle]), _Batch(self.whole, self.rows[middle:])]
        return Result.merged([await half.run(context) for half in halves])
