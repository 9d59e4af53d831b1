"""Gets the lists of rows, with the answers to the call's other questions: at once, or else after the headings."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

from systemone._calls.asker import Asker, Call, Context
from systemone._protocol.request import State
from systemone._questions.lists import ListAnswer
from systemone._questions.records import Records
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._strategies.cutting import Windows
from systemone._strategies.line_items.excerpts import WindowExcerpts
from systemone._strategies.line_items.headings import Headings
from systemone._strategies.line_items.listing import HeadingList, RowList, places_of_headings
from systemone._strategies.line_items.window import WindowOfRows
from systemone._strategies.together import refuse_many_requests
from systemone.errors import SystemOneError

if TYPE_CHECKING:
    from systemone._strategies.windows import InWindows


class NeedsWindows(Exception):
    """A text that fits in one window was too long for the model, so its headings must be listed after all."""


class Listed(NamedTuple):
    result: Result
    headings: Headings | None  # of a text that takes several windows


class WholeListing:
    def __init__(
        self,
        inner: Asker,
        in_windows: "InWindows | None",
        questions: QuestionSet,
        tables: Mapping[str, Records],
        state: State,
    ) -> None:
        lists = {name: RowList(name, records) for name, records in tables.items()}
        asked = QuestionSet(questions.questions | lists)
        if in_windows is None:
            self._call = inner.prepare(asked, state)
        else:
            prepare = functools.partial(_prepare_whole, in_windows, state)
            self._call = in_windows.prepare_with(asked, state, in_windows.windows, prepare)
        self.requests = self._call.requests

    async def run(self, context: Context) -> Listed:
        return Listed(await self._call.run(context), None)


def _prepare_whole(in_windows: "InWindows", state: State, place: range, questions: QuestionSet) -> Call:
    if len(place) < len(state.data):
        raise NeedsWindows
    return in_windows.prepare_plainly(state, place, questions)


class ListingInWindows:
    def __init__(
        self, in_windows: "InWindows", size: int, questions: QuestionSet, tables: Mapping[str, Records], state: State
    ) -> None:
        self._in_windows = in_windows
        self._size = size
        self._state = state
        self._first_table = next(iter(tables))
        self._name = f"{self._first_table}#headings"
        self._lists = QuestionSet({name: RowList(name, records) for name, records in tables.items()})
        others = {name: question for name, question in questions.questions.items() if name not in tables}
        asked = QuestionSet({**others, self._name: HeadingList(tables)})
        prepare = functools.partial(in_windows.prepare_plainly, state)
        self._first = in_windows.prepare_with(asked, state, self._windows_of(size), prepare)
        # The rows take at least as many windows again. One is prepared now, so that a refusal costs nothing.
        prepare(range(size), self._lists)
        self.requests = self._first.requests + len(state.data) // size
        refuse_many_requests(self.requests, "state", "Use larger windows, or split the text")

    def _windows_of(self, size: int) -> Windows:
        return Windows(size, min(self._in_windows.windows.overlap, size // 2))

    async def run(self, context: Context) -> Listed:
        document: str = self._state.data
        try:
            first = await self._first.run(context)
        except SystemOneError as error:
            if error.question == self._name:
                error.question = self._first_table
            raise
        listed = cast("ListAnswer[str]", first.findings.pop(self._name).answer)
        headings = Headings(document, places_of_headings(listed, document, self._first_table))
        excerpts = WindowExcerpts(document, headings, self._size)

        def prepare(place: range, questions: QuestionSet) -> Call:
            return WindowOfRows(document, place, excerpts, functools.partial(self._prepare_about, questions))

        rows = self._in_windows.prepare_with(self._lists, self._state, self._windows_of(excerpts.window_size), prepare)
        self.requests = self._first.requests + rows.requests
        refuse_many_requests(self.requests, "state", "Use larger windows, or split the text")
        return Listed(Result.merged([first, await rows.run(context)]), headings)

    def _prepare_about(self, questions: QuestionSet, text: str) -> Call:
        return self._in_windows.inner.prepare(questions, dataclasses.replace(self._state, data=text))
