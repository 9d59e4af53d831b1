"""Picks the confidence from which answers can be acted on, with a statistical guarantee.

Each candidate threshold gets an exact one-sided (Clopper-Pearson) bound on its precision. The candidates share the
allowed risk equally (Bonferroni), so their bounds hold together, and picking among them spoils nothing.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

_STEPS = 40  # candidates, evenly spaced in coverage
_LEAST_STEP = 10  # rows


@dataclass(frozen=True)
class ThresholdFit:
    """Act on an answer whose confidence is `threshold` or more.

    Attributes:
        threshold: `None` if the rows support none.
        coverage: The share of the rows that it accepts.
        lower_bound: The precision that it is guaranteed to keep.
        reason: Why there is no threshold.
    """

    __module__ = "systemone"

    threshold: float | None
    coverage: float
    lower_bound: float | None
    reason: str | None = None


def fit_threshold(
    confidences: Iterable[Any], correct: Iterable[Any], precision: float = 0.95, *, guarantee: float = 0.95
) -> ThresholdFit:
    """Return the lowest confidence from which answers keep a precision, judged on labelled rows.

    Example:
        fit = so.fit_threshold(table["team_confidence"], table["team"] == table["label"], precision=0.95)

    Args:
        confidences: Each row's confidence. The rows must be a random sample of what the threshold will be used on.
        correct: Whether each row's answer was right.
        precision: The share of accepted answers that must be right.
        guarantee: The chance, over samples, of not getting a threshold that falls short.
    """
    for name, share in (("precision", precision), ("guarantee", guarantee)):
        if not 0 < share < 1:
            raise ValueError(f"{name} must be between 0 and 1, such as 0.95. No sample can show certainty.")
    rows = sorted(_rows(confidences, correct))
    drops = _candidates(len(rows), precision, 1 - guarantee)
    if not drops:
        needed = _rows_needed(precision, 1 - guarantee)
        reason = f"{len(rows)} rows are too few: a precision of {precision:g} needs {needed}, even if all are right."
        return ThresholdFit(None, 0.0, None, reason)
    best = 0.0
    for threshold, accepted, wrong in _tallies(rows, drops):
        bound = _lower_bound(accepted, wrong, (1 - guarantee) / len(drops))
        if bound >= precision:
            return ThresholdFit(threshold, accepted / len(rows), bound)
        best = max(best, bound)
    shown = math.floor(best * 1000) / 1000
    reason = (
        f"These rows can guarantee a precision of {shown:g} at best, not {precision:g}. Label more, or ask for less."
    )
    return ThresholdFit(None, 0.0, None, reason)


def _rows(confidences: Iterable[Any], correct: Iterable[Any]) -> Iterator[tuple[float, bool]]:
    scores, labels = _cells(confidences), _cells(correct)
    if len(scores) != len(labels):
        raise ValueError(f"There are {len(scores)} confidences but {len(labels)} labels.")
    for index, (score, label) in enumerate(zip(scores, labels, strict=True)):
        if not math.isfinite(_number(score)):
            raise ValueError(f"confidences[{index}] is {score!r}, not a number. Leave out rows that have no answer.")
        if _number(label) not in (0, 1):
            raise ValueError(f"correct[{index}] is {label!r}, not True or False. Leave out rows that have no label.")
        yield float(score), bool(label)


def _cells(column: Any) -> list[Any]:
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column)  # Arrow iterates over wrappers


def _number(cell: Any) -> float:
    try:
        return math.nan if isinstance(cell, str) else float(cell)
    except (TypeError, ValueError):
        return math.nan


def _rows_needed(precision: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log(precision))


def _candidates(count: int, precision: float, risk: float) -> list[int]:
    """Return how many of the least confident rows each candidate drops. It must not depend on the labels."""
    step = max(math.ceil(count / _STEPS), _LEAST_STEP)
    # Dropping one row drops all that tie with it. The halvings reach a small, sure top of a large sample.
    drops = sorted({1, *range(0, count, step), *(count - (step >> n) for n in range(1, step.bit_length()))})
    drops = [drop for drop in drops if 0 <= drop < count]
    # A candidate with too few rows to pass would only take risk from the others.
    return [drop for n, drop in enumerate(drops, 1) if count - drop >= _rows_needed(precision, risk / n)]


def _tallies(rows: list[tuple[float, bool]], drops: list[int]) -> Iterator[tuple[float, int, int]]:
    """Give each candidate's threshold, with how many rows it accepts and how many of those are wrong."""
    scores = [score for score, _ in rows]
    wrong_before = [0, *itertools.accumulate(not right for _, right in rows)]
    for drop in drops:
        # The rows strictly above a dropped one are a fair sample of everything above it, ties or not.
        first = bisect.bisect_right(scores, scores[drop - 1]) if drop else 0
        if first < len(rows):
            yield scores[first], len(rows) - first, wrong_before[-1] - wrong_before[first]


def _lower_bound(count: int, wrong: int, risk: float) -> float:
    """Return the precision at which so few wrong answers would have only the chance `risk`."""
    low, high = 0.0, 1 - wrong / count
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_of_at_most(wrong, count, middle) <= risk else (low, middle)
    return low


def _chance_of_at_most(wrong: int, count: int, precision: float) -> float:
    """The binomial tail. Its terms fall away, since `precision` is below the share that was right."""
    ways = math.lgamma(count + 1) - math.lgamma(wrong + 1) - math.lgamma(count - wrong + 1)
    total = term = math.exp(ways + wrong * math.log1p(-precision) + (count - wrong) * math.log(precision))
    while wrong and term > total * 1e-12:
        term *= wrong / (count - wrong + 1) * precision / (1 - precision)
        total, wrong = total + term, wrong - 1
    return total
