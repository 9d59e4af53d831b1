"""Asks for what a document has in the types that its provider does have."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from systemone._calls.asker import Asker, Call
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import unsupported
from systemone._protocol.limits import Limits
from systemone._protocol.reading import Validation
from systemone._protocol.request import Model, State
from systemone._questions.decisions import Choice, Noul
from systemone._questions.sets import QuestionSet

if TYPE_CHECKING:
    from systemone._questions.records import Records
    from systemone._strategies.windows import InWindows


@dataclass(slots=True, eq=False, repr=False)
class OptionsByExtractor:
    """Asks the extraction model for a form's booleans and options, when it alone can read the document."""

    inner: Asker
    dialect: Dialect
    model: Model | None

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        # Only a form is rewritten, since a noul that is asked by itself must come with a probability.
        if not state.call_questions.is_form or not self.dialect._extracts_options(self.model, state, questions):
            return self.inner.prepare(questions, state)
        from systemone._questions.read_option import ReadOption  # imported on use, for a quicker start

        rewritten = dict(questions.questions)
        for name, question in questions.questions.items():
            if isinstance(question, Noul) and question.threshold < 0.5:
                reason = "the model that reads this gives no probability of yes. Use a threshold of 0.5 or more."
                raise unsupported(f"questions.{name}.threshold", reason, name)
            if isinstance(question, Noul | Choice):
                rewritten[name] = ReadOption(name, question)
        return self.inner.prepare(QuestionSet(rewritten), state)


@dataclass(slots=True, eq=False, repr=False)
class RowByRow:
    """Reads `Records` from the standard types, where the server has none that can hold their fields."""

    inner: Asker
    in_windows: InWindows | None  # for a call that has `windows=`
    dialect: Dialect
    model: str  # that extracts
    limits: Limits
    validation: Validation

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if self.in_windows is None:
            if not questions.records or not self.tables_in(questions, state, None):
                return self.inner.prepare(questions, state)
        elif not questions.records:
            return self.in_windows.prepare(questions, state)
        from systemone._strategies.line_items.call import RowsCall  # imported on use, for a quicker start

        return RowsCall(self, questions, state, None if self.in_windows is None else self.in_windows.windows.size)

    def tables_in(self, questions: QuestionSet, state: State, size: int | None) -> dict[str, Records]:
        """Return the records that are read row by row. A server's own records would not see other windows' headings."""
        records = cast("dict[str, Records]", questions.records)
        if size is not None and takes_several_windows(state, size):
            return records
        return {name: one for name, one in records.items() if not self.dialect._holds(one, self.model)}


def takes_several_windows(state: State, size: int) -> bool:
    return isinstance(state.data, str) and len(state.data) > size
