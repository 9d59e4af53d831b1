"""The rows of `evaluate`: a table whose labels are read first, and whose answers are noted as they come."""

import datetime as dt
import functools
import hashlib
import threading
import time
from collections.abc import Hashable, Mapping
from typing import Any

from systemone._bulk.cells import Row
from systemone._bulk.frames import Table, TableOptions
from systemone._bulk.outcome import Outcome
from systemone._bulk.rows import NOTHING, Asked, RowSubject
from systemone._calls.asker import Journal
from systemone._evaluation.labels import is_blank, is_same, reader_of, set_reader
from systemone._evaluation.measures import Case, Given, QuestionReport, side_of
from systemone._evaluation.report import Report
from systemone._extract.flat import cell_of
from systemone._json import dumps
from systemone._questions.base import brief
from systemone._questions.decisions import ScoreAnswer
from systemone._response.replies import Usage
from systemone.errors import SystemOneError, invalid

_EXCERPT = 160


class _Target:
    """A question, or a model's field, that has labels."""

    def __init__(self, asked: Asked, name: str) -> None:
        slots = {} if asked.form is None else {slot.path: slot for slot in asked.form.leaves}
        self._name, self._slot = name, slots.get(name)
        self._question = question = asked.questions.questions.get(name)
        if question is not None:
            read = reader_of(question)
        elif self._slot is not None and self._slot.members:
            read = set_reader(self._slot.members.values())
        else:
            raise invalid("labels", f"{name!r} is not one of {brief(list(slots or asked.questions.questions))}.")
        if read is None:
            raise invalid("labels", f"{name!r} is of a type that labels cannot judge. Leave it out.")
        self.read = read
        # Only where the state may have no value does an empty label say something.
        self.may_be_null = question is None or (question.family == "extraction" and not question.always_answers)
        self.has_options = question is not None and question.family == "decision"
        self.definition = asked.questions.definitions.get(name)

    def given(self, outcome: Outcome[Any]) -> Given:
        response = outcome.response
        answer: Any = response._by_name.get(self._name)
        value = None if answer is None else answer.value
        if self._slot is not None:
            value = cell_of(self._slot, outcome.value, response)
        point = bounds = None
        if isinstance(answer, ScoreAnswer):
            value, point = answer.level, answer.value
        elif answer is not None and self._question is not None and self._question.traits.interval:
            point, bounds = _on_a_line(answer.value), (_on_a_line(answer.p10), _on_a_line(answer.p90))
        compared: Hashable = None
        if isinstance(answer, ScoreAnswer):
            compared = answer.level
        elif value is not None or (self.has_options and answer is not None):
            try:
                compared = self.read(value)
            except ValueError:  # a validator made something else of it
                compared = repr(value)
        if answer is None:
            return Given(compared, value, side_of(compared), None, None, point, bounds)
        who = response._answered_by(self._name)
        return Given(compared, value, side_of(answer.value), answer.sureness, who, point, bounds)

    def verdict(self, label: Hashable, given: Given | None) -> str | None:
        if label is None and not self.may_be_null:
            return None
        if given is None:
            return "failed"
        is_null = given.compared is None or given.side == "null"  # a field may then have its default
        if label is None:
            return "correct_null" if is_null else "invented"
        if is_same(label, given.compared):
            return "correct"
        return "missed" if is_null and self.may_be_null else "wrong"


def _on_a_line(value: Any) -> float:
    if isinstance(value, dt.date):
        return value.toordinal()
    return float(value)


class LabelledTable(Table):
    """All labels are read at the start, so that a bad one costs nothing."""

    def __init__(self, frame: object, options: TableOptions, labels: Mapping[str, Hashable]) -> None:
        super().__init__(frame, options)
        if not isinstance(labels, Mapping) or not labels:
            raise invalid("labels", "must map each question's name to the column that has its labels.")
        if not len(self):
            raise invalid("frame", "has no rows to measure.")
        self._label_columns = dict(labels)
        self._targets: dict[str, list[_Target | None]] = {name: [] for name in labels}
        self._labels: dict[str, list[Hashable]] = {name: [] for name in labels}
        for column in labels.values():
            if not isinstance(column, Hashable) or column not in self._cells.positions:
                problem = f"{brief(column)} is not one of the frame's columns, {list(self._cells.positions)[:30]}."
                raise invalid("labels", problem)
        self._read_labels()
        self._refuse_clashes([f"{name}_correct" for name in labels])
        self._given: dict[str, list[Given | None]] = {name: [None] * len(self) for name in labels}
        self._states: list[tuple[bytes, str]] = [(b"", "")] * len(self)  # each one's hash, and how it starts
        self._started_at: dict[int, float] = {}
        self._seconds: list[float] = []
        self._usage = Usage(0, 0)
        self._adding_usage = threading.Lock()  # rows finish on several threads

    def _read_labels(self) -> None:
        target_for = functools.lru_cache(maxsize=len(self._labels))(_Target)
        for index in range(len(self)):
            try:
                asked = self._recipe.asked_for(Row(self._cells, index))
            except SystemOneError:  # the row will fail
                asked = None
            for name, column in self._label_columns.items():
                target = None if asked in (None, NOTHING) else target_for(asked, name)
                cell = self._cells.get(column, index)
                label: Hashable = None if is_blank(cell) or asked is NOTHING else ""
                if label is not None and target is not None:
                    try:
                        label = target.read(cell)
                    except ValueError as error:
                        where = f"in row {index} (counting from 0) of the column {column!r}"
                        raise invalid(f"labels.{name}", f"{brief(cell)}, {where}, {error}.") from None
                self._targets[name].append(target)
                self._labels[name].append(label)
        for name, targets in self._targets.items():
            can_be_null = any(target is not None and target.may_be_null for target in targets)
            if not can_be_null and all(label is None for label in self._labels[name]):
                raise invalid(f"labels.{name}", f"the column {self._label_columns[name]!r} is empty.")

    def _subject_at(self, index: int) -> RowSubject | SystemOneError:
        subject = super()._subject_at(index)
        if isinstance(subject, RowSubject):
            data = subject.subject.state.data
            text = data if isinstance(data, str) else dumps(data)
            self._states[index] = hashlib.sha256(text.encode()).digest()[:8], text[:_EXCERPT]
        return subject

    def note_start(self, index: int, journal: Journal) -> None:
        super().note_start(index, journal)
        self._started_at.setdefault(index, time.monotonic())

    def record(self, outcome: Outcome[Any]) -> None:
        super().record(outcome)
        seconds = time.monotonic() - self._started_at.pop(outcome.index)
        with self._adding_usage:
            self._usage = sum((reply.usage for reply in outcome.replies), self._usage)
        if any(not reply.cached for reply in outcome.replies):
            self._seconds.append(seconds)
        if outcome.error is None:
            for name, targets in self._targets.items():
                if target := targets[outcome.index]:
                    self._given[name][outcome.index] = target.given(outcome)

    def report(self) -> Report:
        reports, correct = {}, {}
        for name, targets in self._targets.items():
            cases = [case for index in range(len(self)) if (case := self._case(name, index))]
            known = [target for target in targets if target is not None]
            is_fixed = bool(known) and all(target.definition == known[0].definition for target in known)
            reports[name] = QuestionReport(
                cases,
                known[0].definition if is_fixed else None,
                has_options=any(target.has_options for target in known),
                may_be_null=any(target.may_be_null for target in known),
            )
            by_position = {case.position: case.is_right for case in cases}
            correct[f"{name}_correct"] = [by_position.get(index) for index in range(len(self))]
        states = hashlib.sha256(b"".join(digest for digest, _ in self._states)).digest()
        inputs = [column for column in self._cells.positions if column not in self._label_columns.values()]
        return Report(reports, self.result(correct), self._usage, sorted(self._seconds), states, inputs)

    def _case(self, name: str, index: int) -> Case | None:
        target, label = self._targets[name][index], self._labels[name][index]
        given = self._given[name][self._repeats.get(index, index)]
        verdict = target.verdict(label, given) if target else label is not None and "failed"
        if not verdict:
            return None
        miss = is_inside = None
        if given is not None and given.point is not None:
            miss = abs(given.point - _on_a_line(label))
            is_inside = given.bounds and given.bounds[0] <= _on_a_line(label) <= given.bounds[1]
        return Case(index, verdict, label, given, self._states[index][1], miss, is_inside)
