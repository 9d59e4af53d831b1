"""How one question did against its labels."""

import statistics
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import Case, readable
from systemone._evaluation.display import OptionLine, Shown, question_html
from systemone._evaluation.phrases import counted, percent, rows_with_distinct
from systemone._evaluation.statistics import share_interval
from systemone._questions.base import brief

_MOST_OPTIONS_SHOWN = 8
_MOST_CONFUSIONS_SHOWN = 3


class LineItems(NamedTuple):
    counts: dict[str, int]
    fields: "dict[str, QuestionReport]"


class QuestionReport:
    """How one question did, as in `report["team"]`.

    Attributes:
        accuracy: The share of the labelled rows that were right. A row that failed was not.
        interval: Where the true accuracy lies, with 95% confidence, if the rows are a random sample.
        counts: How many rows were `correct`, `wrong` and `failed`; for an extracted value, also `missed`, `invented`
            and `correct_null`.
        left_out: How many rows count in none of these figures, since they have no label.
        precision: For each option, the share of the rows that got it which were right; `None` if none got it.
        recall: For each option, the share of the rows labelled with it that got it; `None` if there are none.
        confusions: How often each `(label, answer)` pair came among a decision's mistakes, the commonest first.
        mistakes: The positions of the rows that were answered wrongly, the most confident first.
        mean_absolute_error: Of a score, in levels; or of an estimate, in its units or in days. Otherwise `None`.
        within_interval: The share of an estimate's labels that lie inside its 80% interval. Otherwise `None`.
        rows: For line items, how many were `correct`, `wrong`, `missed` and `invented`. Otherwise it is empty.
        fields: For line items, a report on each field, among the items that were paired with a labelled one.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        bound: BoundQuestion | None,
        *,
        has_options: bool,
        may_be_null: bool,
        line_items: LineItems | None = None,
        labels: Sequence[Hashable] = (),
        left_out: int = 0,
    ) -> None:
        self._labels = labels  # of every row, as they were read
        self.left_out: int = left_out
        self._cases = cases
        self._bound = bound
        self.rows: dict[str, int] = line_items.counts if line_items else {}
        self.fields: dict[str, QuestionReport] = line_items.fields if line_items else {}
        right = sum(case.is_right for case in cases)
        self.accuracy: float = right / max(len(cases), 1)
        self.interval: tuple[float, float] = share_interval(right, len(cases))
        verdicts = ["correct", "wrong", "failed"]
        if may_be_null:
            verdicts = ["correct", "wrong", "missed", "invented", "correct_null", "failed"]
        self.counts: dict[str, int] = dict.fromkeys(verdicts, 0) | Counter(case.verdict for case in cases)

        answered = [case for case in cases if case.verdict != "failed"]
        self._wrong = sorted((case for case in answered if not case.is_right), key=lambda case: -(case.sureness or 0))
        self.mistakes: list[int] = [case.position for case in self._wrong]
        self.mean_absolute_error: float | None = _mean([case.miss for case in cases])
        self.within_interval: float | None = _mean([case.is_inside for case in cases])

        self._labelled = Counter(case.label for case in cases)
        self._chosen: Counter[Hashable] = Counter()
        pairs: Counter[tuple[Hashable, Hashable]] = Counter()  # of a label and an answer
        options = []
        if has_options:
            decided = [(case.label, case.given.compared) for case in answered if case.given]
            pairs.update(decided)
            self._chosen.update(answer for _, answer in decided)
            options = [option for option, _ in (self._labelled + self._chosen).most_common()]
        self.precision: dict[Hashable, float | None] = {
            option: _share(pairs[option, option], self._chosen[option]) for option in options
        }
        self.recall: dict[Hashable, float | None] = {
            option: _share(pairs[option, option], self._labelled[option]) for option in options
        }
        self.confusions: dict[tuple[Hashable, Hashable], int] = {
            (label, answer): count for (label, answer), count in pairs.most_common() if label != answer
        }

    def _headline(self) -> str:
        left_out = f"; left out {counted(self.left_out, 'row')} with no label" if self.left_out else ""
        if not self._cases:
            return f"no labelled rows{left_out}"
        low, high = (percent(end, 1) for end in self.interval)
        # A row that could not be asked has no state to be the same as another's.
        distinct = len({case.digest or case.position for case in self._cases})
        rows = rows_with_distinct(len(self._cases), distinct)
        return f"{percent(self.accuracy, 1)} right (95% interval {low} to {high}) of {rows}{left_out}"

    def _details(self) -> list[str]:
        lines = [", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())]
        for label, count in self._labelled.most_common(1):
            if count > 1:
                always = "nothing" if label is None else brief(readable(label))
                lines.append(f"always answering {always} would be {percent(count / len(self._cases), 1)} right")
        if self.rows:
            lines.append("line items: " + ", ".join(f"{count:,} {verdict}" for verdict, count in self.rows.items()))
        if any(field._cases for field in self.fields.values()):
            shares = ", ".join(f"{name} {percent(field.accuracy, 1)}" for name, field in self.fields.items())
            lines.append(f"right in those that were paired: {shares}")
        if self.mean_absolute_error is not None:
            lines.append(f"mean absolute error {self.mean_absolute_error:,.4g}")
        if self.within_interval is not None:
            lines.append(f"{percent(self.within_interval)} of the labels are inside the 80% interval")
        return lines

    def _weakest_options(self) -> list[OptionLine]:
        options = sorted(self.recall, key=lambda one: min(self.recall[one] or 0, self.precision[one] or 0))
        lines = []
        for option in options[:_MOST_OPTIONS_SHOWN]:
            precision = percent(self.precision[option])
            recall = percent(self.recall[option])
            lines.append(OptionLine(option, self._labelled[option], self._chosen[option], precision, recall))
        return lines

    def _further_options(self) -> str | None:
        further = len(self.recall) - _MOST_OPTIONS_SHOWN
        if further <= 0:
            return None
        return f"... and {counted(further, 'more option')}, which did no worse"

    def _shown(self) -> Shown:
        options = self._weakest_options()
        return Shown(self._headline(), self._details(), options, self._further_options(), self._cases, self._wrong)

    def __repr__(self) -> str:
        lines = [self._headline(), *self._details()]
        if options := self._weakest_options():
            lines.append("labelled  answered  precision  recall  option")
        for option, labelled, answered, precision, recall in options:
            lines.append(f"{labelled:>8,}  {answered:>8,}  {precision:>9}  {recall:>6}  {brief(option)}")
        if further := self._further_options():
            lines.append(further)
        for (label, answer), count in list(self.confusions.items())[:_MOST_CONFUSIONS_SHOWN]:
            lines.append(f"{count:,} of {brief(label)} taken for {brief(answer)}")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        return question_html("", self._shown())


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
