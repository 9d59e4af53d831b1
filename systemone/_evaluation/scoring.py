"""The rows of `evaluate`: a table whose labels are read first, and whose answers are noted as they come."""

import functools
import hashlib
import threading
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from systemone._clock import monotonic
from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import Case, Given, StateNote
from systemone._evaluation.documents import Document, Documents
from systemone._evaluation.labels import BadLabels, is_blank
from systemone._evaluation.line_items import Pair, line_items_in
from systemone._evaluation.matching import checked_matches
from systemone._evaluation.measures import QuestionReport
from systemone._evaluation.report import Report
from systemone._evaluation.targets import Target, on_a_line
from systemone._extract.flat import Unfilled
from systemone._json import dumps
from systemone._questions.base import brief
from systemone._requests.asker import Journal
from systemone._response.claims import Claim
from systemone._response.replies import Usage
from systemone._runs.cells import FrameRow
from systemone._runs.frames import Table, TableOptions
from systemone._runs.outcome import Outcome
from systemone._runs.rows import NOTHING, Asked, RowSubject
from systemone.errors import ExtractionError, SystemOneError, invalid

_EXCERPT = 160  # characters of a state, for the list of mistakes
_DIGEST = 8  # bytes, which tell a few million states apart
_MOST_COLUMNS_NAMED = 30
_NO_STATE = StateNote(b"", "")
_UNREAD = ""  # stands for the label of a row that has no questions to read it by, and will fail


class LabelledTable(Table):
    """All labels are read at the start, so that a bad one costs nothing."""

    def __init__(self, frame: object, options: TableOptions, labels: Mapping[str, Hashable], matches: object) -> None:
        super().__init__(frame, options)
        self._matches = checked_matches(matches)
        if not isinstance(labels, Mapping) or not labels:
            raise invalid("labels", "must map each question's name to the column that has its labels.")
        if not len(self):
            raise invalid("frame", "has no rows to measure.")
        self._label_columns = dict(labels)
        self._targets: dict[str, list[Target | None]] = {name: [] for name in labels}
        self._labels: dict[str, list[Hashable]] = {name: [] for name in labels}
        for column in labels.values():
            if not isinstance(column, Hashable) or column not in self._cells.positions:
                columns = list(self._cells.positions)[:_MOST_COLUMNS_NAMED]
                raise invalid("labels", f"{brief(column)} is not one of the frame's columns, {columns}.")
        self._read_labels()
        self._refuse_unused_matches()
        self._refuse_clashes([f"{name}_correct" for name in labels])
        self._given: dict[str, list[Given | None]] = {name: [None] * len(self) for name in labels}
        self._claims: list[Mapping[str, Claim]] = [{}] * len(self)
        self._states = [_NO_STATE] * len(self)
        self._started_at: dict[int, float] = {}
        self._seconds: list[float] = []
        self._usage = Usage(0, 0)
        self._adding_usage = threading.Lock()  # rows finish on several threads

    def _read_labels(self) -> None:
        # Rows that are asked the same questions share their targets.
        new_target = functools.partial(Target, matches=self._matches)
        target_for = functools.lru_cache(maxsize=len(self._labels))(new_target)
        bad = BadLabels()
        for index in range(len(self)):
            asked = self._asked_at(index)
            for name, column in self._label_columns.items():
                target = None
                if asked is not None and asked is not NOTHING:
                    target = target_for(asked, name)
                cell = self._cells.get(column, index)
                label: Hashable
                if is_blank(cell) or asked is NOTHING:
                    label = None
                elif target is None:
                    label = _UNREAD
                else:
                    label = bad.read(target.read, cell, f"labels.{name}", column, index)
                self._targets[name].append(target)
                self._labels[name].append(label)
        bad.refuse_any()
        for name, targets in self._targets.items():
            can_be_null = any(target is not None and target.may_be_null for target in targets)
            if not can_be_null and all(label is None for label in self._labels[name]):
                raise invalid(f"labels.{name}", f"the column {self._label_columns[name]!r} is empty.")

    def _refuse_unused_matches(self) -> None:
        names = list(self._targets)
        for name in self._targets:
            names += [f"{name}.{field}" for field in self._fields_of(name)]
        for name in self._matches:
            if name not in names:
                raise invalid("match", f"{name!r} is not one of those that have labels, {brief(names)}.")

    def _known(self, name: str) -> list[Target]:
        return list(dict.fromkeys(target for target in self._targets[name] if target is not None))

    def _fields_of(self, name: str) -> list[str]:
        """Return the fields of a question's line items, if it has the same ones in every row."""
        layouts = {tuple(target.rows.fields) for target in self._known(name) if target.rows}
        if len(layouts) != 1:
            return []
        return list(layouts.pop())

    def _asked_at(self, index: int) -> Asked | None:
        try:
            return self._recipe.asked_for(FrameRow(self._cells, index))
        except SystemOneError:  # the row will fail
            return None

    def _subject_at(self, index: int) -> RowSubject | SystemOneError:
        subject = super()._subject_at(index)
        if isinstance(subject, RowSubject):
            data = subject.subject.state.data
            text = data if isinstance(data, str) else dumps(data)
            digest = hashlib.sha256(text.encode()).digest()[:_DIGEST]
            self._states[index] = StateNote(digest, text[:_EXCERPT])
        return subject

    def note_start(self, index: int, journal: Journal) -> None:
        super().note_start(index, journal)
        self._started_at.setdefault(index, monotonic())

    def record(self, outcome: Outcome[Any]) -> None:
        super().record(outcome)
        now = monotonic()
        seconds = now - self._started_at.pop(outcome.index, now)
        with self._adding_usage:
            self._usage = sum((reply.usage for reply in outcome.replies), self._usage)
        if any(not reply.cached for reply in outcome.replies):
            self._seconds.append(seconds)
        # Answers that fail a model's validator count in the fit, or it would see only the ones that passed.
        if isinstance(outcome.error, ExtractionError):
            response = outcome.error.response
            filled = Unfilled(outcome.error.fields)
        elif outcome.error is None:
            response = outcome.response
            filled = outcome.value
        else:
            return
        claims: dict[str, Claim] = {}
        for name, targets in self._targets.items():
            target = targets[outcome.index]
            if target is None:
                continue
            self._given[name][outcome.index] = target.given(response, filled)
            for one in target.asked_as:
                if one in response:
                    claims[one] = response._claim(one)
        self._claims[outcome.index] = claims

    def report(self) -> Report:
        rows = [index for index in range(len(self)) if not self._is_blank_row(index)]
        reports = {name: self._report_on(name, rows) for name in self._targets}
        correct = {}
        for name, report in reports.items():
            by_position = {case.position: case.is_right for case in report._cases}
            correct[f"{name}_correct"] = [by_position.get(index) for index in range(len(self))]
        states = hashlib.sha256(b"".join(state.digest for state in self._states)).digest()
        inputs = [column for column in self._cells.positions if column not in self._label_columns.values()]
        return Report(
            reports, self._documents(reports), self.result(correct), self._usage, sorted(self._seconds), states, inputs
        )

    def _is_blank_row(self, index: int) -> bool:
        """A sheet's empty line has nothing to ask about, and no label."""
        return self._states[index] is _NO_STATE and all(labels[index] is None for labels in self._labels.values())

    def _report_on(self, name: str, rows: list[int]) -> QuestionReport:
        known = self._known(name)
        is_fixed = bool(known) and all(target.bound == known[0].bound for target in known)
        judged = []
        for index in rows:
            case_and_pairs = self._case(name, index)
            if case_and_pairs is not None:
                judged.append(case_and_pairs)
        fields = self._fields_of(name)
        return QuestionReport(
            [case for case, _ in judged],
            known[0].bound if is_fixed else None,
            has_options=name not in self._matches and any(target.has_options for target in known),
            may_be_null=any(target.may_be_null for target in known),
            line_items=line_items_in(judged, fields) if fields else None,
        )

    def _given_at(self, name: str, index: int) -> Given | None:
        return self._given[name][self._repeats.get(index, index)]

    def _case(self, name: str, index: int) -> tuple[Case, Sequence[Pair]] | None:
        target = self._targets[name][index]
        label = self._labels[name][index]
        given = self._given_at(name, index)
        pairs: Sequence[Pair] = ()
        verdict = None
        if target is not None:
            verdict, pairs = target.judge(label, given)
        elif label is not None:
            verdict = "failed"
        if verdict is None:
            was_asked = given is not None and given.was_asked
            if not was_asked or not self._is_of_another_member(target, index):
                return None
            verdict = "wrong"

        miss = None
        is_inside = None
        is_measured = label is not None and name not in self._matches
        if is_measured and given is not None and given.point is not None:
            true_point = on_a_line(label)
            miss = abs(given.point - true_point)
            if given.bounds is not None:
                low, high = given.bounds
                is_inside = low <= true_point <= high
        return Case(index, verdict, label, given, self._states[index], miss, is_inside), pairs

    def _is_of_another_member(self, target: Target | None, index: int) -> bool:
        """Return whether the labels show that the row was taken for the wrong member of a union."""
        if target is None or target.condition is None:
            return False
        choice = target.condition.choice
        if choice not in self._labels:
            return False
        judged = self._case(choice, index)
        if judged is None:
            return False
        case, _ = judged
        return not case.is_answer_right

    def _documents(self, reports: Mapping[str, QuestionReport]) -> Documents:
        cases: dict[int, dict[str, Case]] = defaultdict(dict)
        for name, report in reports.items():
            for case in report._cases:
                cases[case.position][name] = case
        documents = []
        for index, own in sorted(cases.items()):
            unjudged = (self._given_at(name, index) for name in reports if name not in own)
            lacks_labels = any(given is not None and given.was_asked for given in unjudged)
            claims = self._claims[self._repeats.get(index, index)]
            documents.append(Document(list(own.values()), claims, lacks_labels))
        return Documents(documents, self._fixed_questions())

    def _fixed_questions(self) -> dict[str, BoundQuestion]:
        """Return the questions that have labels; or none, if any of them differs by row."""
        bound: dict[str, BoundQuestion] = {}
        for name in self._targets:
            known = self._known(name)
            if not known or any(target.asked_as != known[0].asked_as for target in known):
                return {}
            bound |= known[0].asked_as
        return bound
