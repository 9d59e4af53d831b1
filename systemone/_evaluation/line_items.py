"""Judges line items row by row, and field by field."""

import difflib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from systemone._evaluation.cases import Case, Given
from systemone._evaluation.labels import LabelReader, is_blank, is_same, items_in, reader_of
from systemone._evaluation.matching import Match, Unread, is_match
from systemone._evaluation.measures import LineItems, QuestionReport
from systemone._evaluation.written import as_text
from systemone._extract.flat import field_value
from systemone._questions.base import brief
from systemone._questions.records import Records

ItemCells: TypeAlias = tuple[Hashable, ...]  # of one line item, in the order of the fields

_LEEWAY = 25  # rows by which pairs may drift apart, beyond the difference in the two lists' lengths
# Even a pair with nothing in common is worth a little, so that its row is wrong rather than missed and invented.
_WORTH_OF_A_PAIR = 0.001


class Pair(NamedTuple):
    label: ItemCells | None  # unless the row was invented
    answer: ItemCells | None  # unless it was missed
    fields: tuple[str, ...] = ()  # the verdict on each

    @property
    def verdict(self) -> str:
        if self.label is None:
            return "invented"
        if self.answer is None:
            return "missed"
        return "correct" if all(one.startswith("correct") for one in self.fields) else "wrong"


class RowsJudge:
    def __init__(self, name: str, question: Records, matches: Mapping[str, Match]) -> None:
        self.fields = list(question.fields)
        self._outermost = {field.partition(".")[0] for field in self.fields}
        self._names = [f"{name}.{field}" for field in self.fields]
        self._matches = [matches.get(name) for name in self._names]
        self._readers: list[LabelReader] = []
        for field, match in zip(question.fields.values(), self._matches, strict=True):
            if match:
                self._readers.append(Unread)
            else:
                self._readers.append(reader_of(field) or as_text)

    def read(self, cell: object) -> tuple[ItemCells, ...] | None:
        return tuple(map(self._cells_of, items_in(cell))) or None

    def _cells_of(self, row: Any) -> ItemCells:
        if isinstance(row, Mapping):
            is_a_row = row.keys() <= {*self._outermost, *self.fields}
        else:
            is_a_row = hasattr(row, min(self._outermost))
        if not is_a_row:
            raise ValueError(f"is not a list of records with the fields {brief(self.fields)}")
        cells = []
        for name, read in zip(self.fields, self._readers, strict=True):
            if isinstance(row, Mapping) and name in row:
                cell = row[name]
            else:
                cell = field_value(row, name)
            cells.append(None if is_blank(cell) else read(cell))
        return tuple(cells)

    def pairs(self, label: object, answer: object) -> list[Pair]:
        """Pair the rows in order, so that one which was missed does not make all the later ones wrong."""
        labels: Sequence[ItemCells] = label if isinstance(label, tuple) else ()
        answers: Sequence[ItemCells] = answer if isinstance(answer, tuple) else ()
        if all_right := self._all_right_in_some_order(labels, answers):
            return all_right
        pairs: list[Pair] = []
        blocks = difflib.SequenceMatcher(None, labels, answers, autojunk=False).get_opcodes()
        for kind, label_start, label_end, answer_start, answer_end in blocks:
            labelled = labels[label_start:label_end]
            answered = answers[answer_start:answer_end]
            if kind == "equal":
                pairs += map(self._pair, labelled, answered)
            else:
                pairs += _aligned(labelled, answered, self._pair)
        return pairs

    def _all_right_in_some_order(self, labels: Sequence[ItemCells], answers: Sequence[ItemCells]) -> list[Pair] | None:
        if len(labels) != len(answers):
            return None
        unpaired = list(answers)
        pairs = []
        for label in labels:
            candidates = (self._pair(label, answer) for answer in unpaired)
            pair = next((one for one in candidates if one.verdict == "correct"), None)
            if pair is None or pair.answer is None:
                return None
            unpaired.remove(pair.answer)
            pairs.append(pair)
        return pairs

    def _pair(self, label: ItemCells, answer: ItemCells) -> Pair:
        return Pair(label, answer, tuple(map(_verdict_on_cell, self._names, self._matches, label, answer)))


def _verdict_on_cell(name: str, match: Match | None, label: Any, value: Any) -> str:
    if label is None:
        return "correct_null" if value is None else "invented"
    if value is None:
        return "missed"
    if match:
        is_right = is_match(name, match, value.content, label.content)
    else:
        is_right = is_same(label, value)
    return "correct" if is_right else "wrong"


class _Path(NamedTuple):
    """The best way to pair the first so many rows of each list."""

    worth: float
    last: Pair | None
    before: "_Path | None"


def _aligned(
    labels: Sequence[ItemCells], answers: Sequence[ItemCells], pair_of: Callable[[ItemCells, ItemCells], Pair]
) -> list[Pair]:
    """Return the pairing, in order, in which the most fields agree.

    It fills a grid as an edit distance does. The cell at `row` and `column` is the best way to pair that many labels
    with that many answers. Only cells within `reach` of the diagonal are filled.
    """
    reach = abs(len(labels) - len(answers)) + _LEEWAY
    above: dict[int, _Path] = {}  # by the count of answers, for one label fewer
    for row in range(len(labels) + 1):
        paths: dict[int, _Path] = {}
        for column in range(max(row - reach, 0), min(row + reach, len(answers)) + 1):
            ways = []
            if before := above.get(column - 1):  # the label and the answer are a pair
                pair = pair_of(labels[row - 1], answers[column - 1])
                worth = before.worth + pair.fields.count("correct") + _WORTH_OF_A_PAIR
                ways.append(_Path(worth, pair, before))
            if before := above.get(column):  # the label was missed
                ways.append(_Path(before.worth, Pair(labels[row - 1], None), before))
            if before := paths.get(column - 1):  # the answer was invented
                ways.append(_Path(before.worth, Pair(None, answers[column - 1]), before))
            paths[column] = max(ways, key=lambda way: way.worth, default=_Path(0, None, None))
        above = paths
    return list(_last_first(above[len(answers)]))[::-1]


def _last_first(path: _Path | None) -> Iterator[Pair]:
    while path is not None and path.last is not None:
        yield path.last
        path = path.before


def line_items_in(documents: Sequence[tuple[Case, Sequence[Pair]]], fields: Sequence[str]) -> LineItems:
    counts = dict.fromkeys(("correct", "wrong", "missed", "invented"), 0)
    cases: dict[str, list[Case]] = {field: [] for field in fields}
    for document, pairs in documents:
        for pair in pairs:
            counts[pair.verdict] += 1
            if pair.label is None or pair.answer is None:
                continue
            for field, label, value, verdict in zip(fields, pair.label, pair.answer, pair.fields, strict=True):
                given = Given(value, value)
                cases[field].append(Case(document.position, verdict, label, given, document.digest, document.excerpt))
    reports = {field: QuestionReport(cases[field], None, has_options=False, may_be_null=True) for field in fields}
    return LineItems(counts, reports)
