"""Asks about a long text one window at a time, and merges the answers as "anywhere in this text"."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._questions.check import Violation
from systemone._questions.decisions import NOT_STATED, OptionQuestion
from systemone._questions.pick import offering_none
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._strategies.cutting import SHORTEST_WINDOW, Windows, cut
from systemone._strategies.merging import WindowResult, can_merge, has_unplaced_repeats, merge
from systemone._strategies.together import MOST_REQUESTS, refuse_many_requests, run_all
from systemone.errors import (
    ConfigError,
    InputTooLargeError,
    InvalidResponseError,
    UnsupportedQuestionTypeError,
    invalid,
)

PrepareWindow: TypeAlias = Callable[[range, QuestionSet], Call]
"""Gives the call about one place in the text. The spans of its answers count from that place."""


def checked_windows(windows: object) -> Windows:
    if not isinstance(windows, Windows):
        raise ConfigError("windows must be an so.Windows, such as so.Windows(20_000, overlap=1_000).")
    return windows


@dataclass(slots=True)
class InWindows:
    inner: Asker
    windows: Windows
    is_strict: bool

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return self.prepare_with(questions, state, self.windows, functools.partial(self.prepare_plainly, state))

    def prepare_plainly(self, state: State, place: range, questions: QuestionSet) -> Call:
        return self.inner.prepare(questions, dataclasses.replace(state, data=state.data[place.start : place.stop]))

    def prepare_with(self, questions: QuestionSet, state: State, windows: Windows, prepare: PrepareWindow) -> Call:
        has_assets = state.held or state.mentions
        if not isinstance(state.data, str) or has_assets:
            raise invalid("state", "must be plain text to be read in windows, since nothing else can be cut safely.")
        if any(placeholder in state.data for placeholder in state.inputs.named_assets):
            raise invalid("state", "must have no images or files to be read in windows.")
        asked = dict(questions.questions)
        for name, question in asked.items():
            if state.call_questions.is_form and isinstance(question, OptionQuestion):
                asked[name] = offering_none(question, NOT_STATED)  # most windows say nothing about it
            elif not can_merge(question):
                raise UnsupportedQuestionTypeError(
                    f"questions.{name}: there is no sound way to merge the type {question.type} over windows. "
                    "Ask it of a passage, or ask a noul for each case.",
                    param=f"questions.{name}.type",
                    question=name,
                )
        return _WindowsCall(self, QuestionSet(asked), state.data, windows, prepare)


class _WindowsCall:
    """Every window is prepared before any is sent, so that a refusal costs nothing."""

    def __init__(
        self, asker: InWindows, questions: QuestionSet, text: str, windows: Windows, prepare: PrepareWindow
    ) -> None:
        self._asker = asker
        self._questions = questions
        self._text = text
        self._prepare = prepare
        self._window_count = 0
        self.requests = 0
        self._windows = self.windows_in(range(len(text)), windows)

    def windows_in(self, whole: range, windows: Windows) -> "list[_Window]":
        # One window over the limit is enough to refuse the call, so the rest of the text is not cut.
        places = list(itertools.islice(cut(self._text, whole, windows), MOST_REQUESTS + 1))
        self._window_count += len(places)
        at_least = len(whole) // (windows.size - windows.overlap)
        with_text = [place for place in places if self._text[place.start : place.stop].strip()]
        places = with_text or places[:1]
        first = self._prepare(places[0], self._questions)
        self.requests = max(self._window_count, at_least) * first.requests
        refuse_many_requests(self.requests, "state", "Use larger windows, or split the text")
        calls = [first, *(self._prepare(place, self._questions) for place in places[1:])]
        return [_Window(self, place, call) for place, call in zip(places, calls, strict=True)]

    def halves_of(self, place: range) -> "list[_Window]":
        """Cut a window that was too long into parts of a little over half its length."""
        overlap = min(self._asker.windows.overlap, len(place) // 6)
        size = len(place) * 5 // 8 + overlap // 2
        return self.windows_in(place, Windows(size, overlap))

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        seen = _in_text_order(await _read_all(self._windows, context))
        overlaps = await self._read_doubtful_overlaps(seen, context)
        total = Result.merged(window.result for window in (*seen, *overlaps.values()))
        notes: list[Violation] = []
        how_cut = f"{self._asker.windows.size}, overlap {self._asker.windows.overlap}"
        for name, question in self._questions.questions.items():
            merged = merge(name, question, self._text, seen, overlaps, notes)
            total.findings[name] = merged.with_origin(merged.origin._replace(windows=how_cut))
        total.violations += notes
        if notes and self._asker.is_strict:
            message = f"{notes[0].path}: windows found different values [windows-disagree]. See .violations."
            raise InvalidResponseError(message, violations=tuple(total.violations))
        return total

    async def _read_doubtful_overlaps(self, seen: list[WindowResult], context: Context) -> dict[int, WindowResult]:
        """Two windows may list equal items without saying where. Only their overlap can tell if those are one."""
        asked: dict[int, tuple[range, Call]] = {}
        for index, (earlier, later) in enumerate(itertools.pairwise(seen), 1):
            shared = range(later.place.start, earlier.place.stop)
            names = [name for name in self._questions.questions if has_unplaced_repeats(name, earlier, later)]
            if names and self._text[shared.start : shared.stop].strip():
                asked[index] = shared, self._prepare(shared, self._questions.only(names))
        results = await run_all([call for _, call in asked.values()], context)
        return {index: WindowResult(asked[index][0], result) for index, result in zip(asked, results, strict=True)}


@dataclass(slots=True)
class _Window:
    whole: _WindowsCall
    place: range
    call: Call

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> list[WindowResult]:
        can_halve = len(self.place) > SHORTEST_WINDOW
        try:
            result = await self.call.run(context)
            if not can_halve or not any(finding.truncated for finding in result.findings.values()):
                return [WindowResult(self.place, result)]
        except InputTooLargeError as error:
            if not can_halve or error.question is not None:
                raise
        return await _read_all(self.whole.halves_of(self.place), context)


async def _read_all(windows: list[_Window], context: Context) -> list[WindowResult]:
    return [seen for parts in await run_all(windows, context) for seen in parts]


def _in_text_order(seen: list[WindowResult]) -> list[WindowResult]:
    """Make both the starts and the ends ascend. The parts of a halved window may lie within its neighbour."""
    ordered: list[WindowResult] = []
    for window in sorted(seen, key=lambda window: (window.place.start, -window.place.stop)):
        if not ordered or window.place.stop > ordered[-1].place.stop:
            ordered.append(window)
    return ordered
