"""How one question did against its labels."""

import statistics
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from systemone._evaluation.statistics import share_interval
from systemone._json import JsonObject
from systemone._questions.base import brief

_MOST_LINES = 8


class Given(NamedTuple):
    """What is kept of an answer."""

    compared: Hashable  # its value, in the form that labels have
    value: object
    side: str
    sureness: float | None
    answered_by: str | None
    point: float | None  # of a score or an estimate
    bounds: tuple[float, float] | None


class Case(NamedTuple):
    """A labelled row."""

    position: int
    verdict: str
    label: Hashable
    given: Given | None  # unless the row failed
    state: str  # how it starts
    miss: float | None  # how far off a score or an estimate is
    is_inside: bool | None

    @property
    def is_right(self) -> bool:
        return self.verdict in ("correct", "correct_null")

    @property
    def sureness(self) -> float | None:
        return None if self.given is None else self.given.sureness


def side_of(value: object) -> str:
    """Return which of a question's thresholds an answer falls under. Many easy noes must not vouch for a rare yes."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or (isinstance(value, list) and not value):
        return "null"
    return "value"


class QuestionReport:
    """How one question did, as in `report["team"]`.

    Attributes:
        accuracy: The share of the labelled rows that were right. A row that failed was not.
        interval: Where the true accuracy lies, with 95% confidence, if the rows are a random sample.
        counts: How many rows were `correct`, `wrong` and `failed`; for an extracted value, also `missed`, `invented`
            and `correct_null`.
        precision: For each option, the share of the rows that got it which were right; `None` if none got it.
        recall: For each option, the share of the rows labelled with it that got it; `None` if there are none.
        confusions: How often each `(label, answer)` pair came among a decision's mistakes, the commonest first.
        mistakes: The positions of the rows that were answered wrongly, the most confident first.
        mean_absolute_error: Of a score, in levels; or of an estimate, in its units or in days. Otherwise `None`.
        within_interval: The share of an estimate's labels that lie inside its 80% interval. Otherwise `None`.
    """

    def __init__(
        self, cases: Sequence[Case], definition: JsonObject | None, *, has_options: bool, may_be_null: bool
    ) -> None:
        self._cases, self._definition = cases, definition
        right = sum(case.is_right for case in cases)
        self.accuracy: float = right / max(len(cases), 1)
        self.interval: tuple[float, float] = share_interval(right, len(cases))
        verdicts = ["correct", "wrong", *(["missed", "invented", "correct_null"] * may_be_null), "failed"]
        self.counts: dict[str, int] = dict.fromkeys(verdicts, 0) | Counter(case.verdict for case in cases)

        answered = [(case, case.given) for case in cases if case.given is not None]
        self._wrong = sorted((case for case, _ in answered if not case.is_right), key=lambda one: -(one.sureness or 0))
        self.mistakes: list[int] = [case.position for case in self._wrong]
        self.mean_absolute_error: float | None = _mean([case.miss for case in cases])
        self.within_interval: float | None = _mean([case.is_inside for case in cases])

        pairs = Counter((case.label, given.compared) for case, given in answered if has_options)
        labelled = Counter(case.label for case in cases if has_options)
        chosen = Counter(given.compared for _, given in answered if has_options)
        options = [option for option, _ in (labelled + chosen).most_common()]
        self.precision: dict[Hashable, float | None] = {one: _share(pairs[one, one], chosen[one]) for one in options}
        self.recall: dict[Hashable, float | None] = {one: _share(pairs[one, one], labelled[one]) for one in options}
        self.confusions: dict[tuple[Hashable, Hashable], int] = {
            pair: count for pair, count in pairs.most_common() if pair[0] != pair[1]
        }

    def _headline(self) -> str:
        low, high = self.interval
        return f"{self.accuracy:.1%} right (95% interval {low:.1%} to {high:.1%}) of {len(self._cases):,} rows"

    def _details(self) -> list[str]:
        lines = [", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())]
        if self.mean_absolute_error is not None:
            lines.append(f"mean absolute error {self.mean_absolute_error:,.4g}")
        if self.within_interval is not None:
            lines.append(f"{self.within_interval:.0%} of the labels are inside the 80% interval")
        return lines

    def _weakest_options(self) -> list[tuple[Hashable, str, str]]:
        options = sorted(self.recall, key=lambda one: min(self.recall[one] or 0, self.precision[one] or 0))
        return [(one, _percent(self.precision[one]), _percent(self.recall[one])) for one in options[:_MOST_LINES]]

    def __repr__(self) -> str:
        lines = [self._headline(), *self._details()]
        if options := self._weakest_options():
            lines.append("precision  recall  option")
            lines += [f"{precision:>9}  {recall:>6}  {brief(option)}" for option, precision, recall in options]
        if len(self.recall) > len(options):
            lines.append(f"... and {len(self.recall) - len(options)} options that did better")
        for (label, answer), count in list(self.confusions.items())[:3]:
            lines.append(f"{count:,} of {brief(label)} taken for {brief(answer)}")
        return "\n  ".join(lines)

    def _repr_html_(self) -> str:
        from systemone._evaluation.display import question_html

        return question_html("", self)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
