"""The rows of `evaluate`: a table whose answers are scored as they come."""

import functools
import hashlib
import threading
from array import array
from collections.abc import Hashable, Mapping
from typing import Any

from systemone._calls.asker import Journal
from systemone._clock import monotonic
from systemone._evaluation.report import MeasuredRun, Report
from systemone._evaluation.scorer import Scorer
from systemone._evaluation.targets import Answered, Target
from systemone._extract.flat import cell_of
from systemone._json import dumps
from systemone._response.replies import Usage
from systemone._runs.frames import Table, TableOptions, error_cell, with_flags
from systemone._runs.outcome import Outcome
from systemone._runs.rows import RowSubject
from systemone.errors import SystemOneError

_EXCERPT = 160  # characters of a state, for the list of mistakes
_DIGEST = 8  # bytes, which tell a few million states apart


class LabelledTable(Table):
    def __init__(self, frame: object, options: TableOptions, labels: Mapping[str, Hashable], matches: object) -> None:
        super().__init__(frame, options)
        self._scorer = Scorer(self._cells, self._recipe, labels, matches)
        self._refuse_clashes([f"{name}_correct" for name in labels])
        self._started_at: dict[int, float] = {}
        self._seconds = array("d")
        self._usage = Usage(0, 0)
        self._adding_usage = threading.Lock()  # rows finish on several threads

    def _subject_at(self, index: int) -> RowSubject | SystemOneError:
        subject = super()._subject_at(index)
        if isinstance(subject, RowSubject):
            data = subject.subject.state.data
            text = data if isinstance(data, str) else dumps(data)
            digest = hashlib.sha256(text.encode()).digest()[:_DIGEST]
            self._scorer.note_state(index, digest, text[:_EXCERPT])
        return subject

    def note_start(self, index: int, journal: Journal) -> None:
        super().note_start(index, journal)
        self._started_at.setdefault(index, monotonic())

    def record(self, outcome: Outcome[Any]) -> None:
        super().record(outcome)
        now = monotonic()
        seconds = now - self._started_at.pop(outcome.index, now)
        replies = outcome.replies
        with self._adding_usage:
            self._usage = sum((reply.usage for reply in replies), self._usage)
        if any(not reply.cached for reply in replies):
            self._seconds.append(seconds)
        if outcome.error is None:
            self._scorer.note_answers(outcome.index, outcome.response._claims(), functools.partial(_answered, outcome))
        else:
            self._scorer.note_error(outcome.index, error_cell(outcome.error))

    def report(self) -> Report:
        scorer = self._scorer
        for index, first in self._repeats.items():
            scorer.note_repeat(index, first)
        frame = self.finish()
        scores = scorer.scores()
        states = hashlib.sha256(b"".join(filter(None, scorer.digests))).digest()
        inputs = [column for column in self._cells.positions if column not in scorer.label_columns.values()]
        table = with_flags(frame, self._prefix, scores.correct)
        return Report(scores, table, inputs, self._usage, MeasuredRun(self._seconds, states))


def _answered(outcome: Outcome[Any], target: Target) -> Answered:
    response = outcome.response
    answer: Any = response._by_name.get(target.name)
    value = None if answer is None else answer.value
    if target.slot is not None:
        value = cell_of(target.slot, outcome.value, response)
    if target.is_estimate and answer is not None:
        return Answered(value, (answer.value, answer.p10, answer.p90))
    return Answered(value)
