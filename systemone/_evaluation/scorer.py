"""The one path from answers and labels to a report. `evaluate` gives it responses, and `from_table` a table's cells."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence

from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import NO_MODEL, Case, Given
from systemone._evaluation.documents import Documents
from systemone._evaluation.labels import BadLabels, is_blank
from systemone._evaluation.line_items import Pair, line_items_in
from systemone._evaluation.matching import checked_matches
from systemone._evaluation.measures import QuestionReport
from systemone._evaluation.report import Scores
from systemone._evaluation.targets import Answered, Target, on_a_line
from systemone._questions.base import brief
from systemone._response.claims import Claim
from systemone._runs.cells import Cells, FrameRow
from systemone._runs.rows import NOTHING, Asked, Recipe
from systemone.errors import SystemOneError, invalid

_UNREAD = ""  # stands for the label of a row that has no questions to read it by, and will fail


class Scorer:
    """All labels are read at the start, so that a bad one costs nothing."""

    def __init__(self, cells: Cells, recipe: Recipe, labels: Mapping[str, Hashable], matches: object) -> None:
        self._matches = checked_matches(matches)
        if not isinstance(labels, Mapping) or not labels:
            raise invalid("labels", "must map each question's name to the column that has its labels.")
        self._length = len(cells)
        if not self._length:
            raise invalid("frame", "has no rows to measure.")
        for column in labels.values():
            if not isinstance(column, Hashable) or column not in cells.positions:
                raise invalid("labels", f"{brief(column)} is not one of the frame's columns, {cells.first_names}.")
        self.label_columns = dict(labels)
        self._targets: dict[str, list[Target | None]] = {name: [] for name in labels}
        self._labels: dict[str, list[Hashable]] = {name: [] for name in labels}
        self._read_labels(cells, recipe)
        self._refuse_unused_matches()
        self._given: dict[str, list[Given | None]] = {name: [None] * self._length for name in labels}
        self._blank_rows: set[int] = set()
        self.digests: list[bytes | None] = [None] * self._length
        self._excerpts = [""] * self._length

    def _read_labels(self, cells: Cells, recipe: Recipe) -> None:
        # Rows that are asked the same questions share their targets.
        new_target = functools.partial(Target, matches=self._matches)
        target_for = functools.lru_cache(maxsize=len(self._labels))(new_target)
        bad = BadLabels()
        for index in range(self._length):
            asked = _asked_for(recipe, FrameRow(cells, index))
            for name, column in self.label_columns.items():
                target = None
                if asked is not None and asked is not NOTHING:
                    target = target_for(asked, name)
                cell = cells.get(column, index)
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
        for name, column in self.label_columns.items():
            may_be_empty = any(target.has_meaning_when_empty for target in self._known(name))
            if not may_be_empty and all(label is None for label in self._labels[name]):
                raise invalid(f"labels.{name}", f"the column {column!r} is empty.")

    def _refuse_unused_matches(self) -> None:
        names = list(self._targets)
        for name in self._targets:
            names += [f"{name}.{field}" for field in self._fields_of(name)]
        for name in self._matches:
            if name not in names:
                raise invalid("match", f"{name!r} has no labels. Add it to labels=, or use one of {brief(names)}.")

    def _known(self, name: str) -> list[Target]:
        return [target for target in dict.fromkeys(self._targets[name]) if target is not None]

    def _fields_of(self, name: str) -> list[str]:
        """Return the fields of a question's line items, if it has the same ones in every row."""
        layouts = {tuple(target.rows.fields) for target in self._known(name) if target.rows}
        if len(layouts) != 1:
            return []
        return list(layouts.pop())

    def note_state(self, index: int, digest: bytes, excerpt: str) -> None:
        self.digests[index] = digest
        self._excerpts[index] = excerpt

    # Each row is noted in one of these ways, or else it failed without answers.

    def note_answers(self, index: int, claims: Mapping[str, Claim], answer_to: Callable[[Target], Answered]) -> None:
        for name, targets in self._targets.items():
            target = targets[index]
            if target is not None:
                self._given[name][index] = target.given(answer_to(target), claims)
            elif claims:
                problem = f"gives no questions for row {index} (counting from 0), though that row has answers."
                raise invalid("questions", f"{problem} Check that its cells are as they were when it was asked.")

    def note_error(self, index: int, error: str) -> None:
        """`error` is the row's cell in the `error` column."""
        if error.startswith("ExtractionError:"):
            for given in self._given.values():
                given[index] = NO_MODEL
        elif error.startswith("InvalidRequestError: state:") and not self._has_labels(index):
            self.note_blank_row(index)

    def note_blank_row(self, index: int) -> None:
        """A sheet's empty line has nothing to ask about, and no label."""
        self._blank_rows.add(index)

    def note_repeat(self, index: int, first: int) -> None:
        for given in self._given.values():
            given[index] = given[first]

    def _has_labels(self, index: int) -> bool:
        return any(labels[index] is not None for labels in self._labels.values())

    def scores(self) -> Scores:
        positions = list(range(self._length))  # so that the questions' cases share these numbers
        reports = {name: self._report_on(name, positions) for name in self._targets}
        cases = {name: _by_position(report._cases, self._length) for name, report in reports.items()}
        correct = {f"{name}_correct": _are_right(own) for name, own in cases.items()}
        return Scores(reports, Documents(cases, self._given, self._fixed_questions()), correct)

    def _report_on(self, name: str, positions: Sequence[int]) -> QuestionReport:
        known = self._known(name)
        is_fixed = bool(known) and all(target.bound == known[0].bound for target in known)
        fields = self._fields_of(name)
        cases = []
        paired = []
        for index in positions:
            case, pairs = self._case(name, index)
            if case is not None:
                cases.append(case)
                if fields:
                    paired.append((case, pairs))
        return QuestionReport(
            cases,
            known[0].bound if is_fixed else None,
            has_options=name not in self._matches and any(target.has_options for target in known),
            may_be_null=any(target.may_be_null for target in known),
            line_items=line_items_in(paired, fields) if fields else None,
            labels=self._labels[name],
            left_out=self._length - len(cases),
        )

    def _case(self, name: str, index: int) -> tuple[Case | None, Sequence[Pair]]:
        if index in self._blank_rows:
            return None, ()
        target = self._targets[name][index]
        label = self._labels[name][index]
        given = self._given[name][index]
        pairs: Sequence[Pair] = ()
        verdict = None
        if target is not None:
            verdict, label, pairs = target.judge(label, given)
        elif label is not None:
            verdict = "failed"
        if verdict is None:
            was_asked = given is not None and given.was_asked
            if not was_asked or not self._is_of_another_member(target, index):
                return None, ()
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
        return Case(index, verdict, label, given, self.digests[index], self._excerpts[index], miss, is_inside), pairs

    def _is_of_another_member(self, target: Target | None, index: int) -> bool:
        """Return whether the labels show that the row was taken for the wrong member of a union."""
        if target is None or target.condition is None:
            return False
        choice = target.condition.choice
        if choice not in self._labels:
            return False
        case, _ = self._case(choice, index)
        return case is not None and not case.is_right

    def _fixed_questions(self) -> dict[str, BoundQuestion]:
        """Return the questions that have labels; or none, if any of them differs by row."""
        bound: dict[str, BoundQuestion] = {}
        for name in self._targets:
            known = self._known(name)
            if not known or any(target.asked_as != known[0].asked_as for target in known):
                return {}
            bound |= known[0].asked_as
        return bound


def _asked_for(recipe: Recipe, row: FrameRow) -> Asked | None:
    try:
        return recipe.asked_for(row)
    except SystemOneError:  # the row will fail
        return None


def _by_position(cases: Sequence[Case], length: int) -> list[Case | None]:
    placed: list[Case | None] = [None] * length
    for case in cases:
        placed[case.position] = case
    return placed


def _are_right(cases: Sequence[Case | None]) -> list[bool | None]:
    return [None if case is None else case.is_right for case in cases]
