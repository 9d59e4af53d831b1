"""Picks the confidence from which answers can be acted on, with a statistical guarantee.

Candidate thresholds are tested in a fixed order, from the surest rows down, each with an exact binomial test. One that
passes hands its risk on to the next (Wiens' fallback procedure), so a run of passes costs no more risk than one test.
Fresh shares of the risk come in at doubling row counts, so that an unlucky or confidently wrong top does not end it.
"""

import bisect
import itertools
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from systemone._binomial import chance_of_at_most

NO_PRECISION = "These rows support no precision at all. Check that the labels are right, and in line with the answers."

_CANDIDATES = 100  # evenly spaced in coverage


@dataclass(frozen=True)
class ThresholdFit:
    """What `fit_threshold` found. Act on an answer whose confidence is `threshold` or more.

    Attributes:
        threshold: The lowest confidence to act on; `None` if the rows support none.
        coverage: The share of the rows that it accepts.
        lower_bound: The precision that it is guaranteed to keep, which is the one that you asked for.
        reason: Why there is no threshold.
    """

    threshold: float | None
    coverage: float
    lower_bound: float | None
    reason: str | None = None

    def accepts(self, confidences: Any) -> Any:
        """Say which answers can be acted on.

        Args:
            confidences: One confidence, or a list, an array or a frame's column of them.

        Returns:
            True or false for each, in the same kind of container. A missing one is false, as are all if there is no
            threshold. So `table[mask]` and `table[~mask]` together have every row.

        Example:
            sure = fit.accepts(table["team_confidence"])
            automatic, for_review = table[sure], table[~sure]
        """
        threshold = math.inf if self.threshold is None else self.threshold
        if not isinstance(confidences, Iterable):
            return _number(confidences) >= threshold
        return flags_like(confidences, [_number(cell) >= threshold for cell in _cells(confidences)])


def flags_like(column: Any, flags: list[bool]) -> Any:
    """Return flags in the same kind of container as a column. Its library is imported already."""
    name = type(column).__module__.partition(".")[0]
    library = sys.modules.get(name)
    if name == "pandas" and library:
        return library.Series(flags, index=getattr(column, "index", None), dtype=bool)
    if name == "polars" and library:
        return library.Series(column.name, flags, dtype=library.Boolean)
    if name == "pyarrow" and library:
        return library.array(flags, library.bool_())
    if name == "numpy" and library:
        return library.array(flags, dtype=bool)
    return flags


def fit_threshold(
    confidences: Iterable[Any], correct: Iterable[Any], precision: float = 0.95, *, guarantee: float = 0.95
) -> ThresholdFit:
    """Find the lowest confidence from which answers keep a precision, judged on labelled rows.

    Args:
        confidences: Each row's confidence. The rows must be a random sample of what the threshold will be used on.
        correct: Whether each row's answer was right, in the same order.
        precision: The share of accepted answers that must be right.
        guarantee: The chance, over samples, of not getting a threshold that falls short.

    Returns:
        The threshold and the share of rows that it accepts, or else the reason that there is none.

    Raises:
        ValueError: A row lacks its confidence or its label, or the two columns do not line up.

    Example:
        fit = so.fit_threshold(table["team_confidence"], table["team"] == table["label"], precision=0.95)
    """
    check_shares(precision, guarantee)
    sample = Sample(_rows(confidences, correct))
    risk = 1 - guarantee
    accepted = sample.most_accepted(precision, risk)
    if accepted:
        threshold = sample.scores[-accepted]
        return ThresholdFit(threshold, coverage=accepted / len(sample.scores), lower_bound=precision)
    return ThresholdFit(None, 0.0, None, _why_none(sample, precision, risk))


def check_shares(precision: float, guarantee: float) -> None:
    for name, share in (("precision", precision), ("guarantee", guarantee)):
        if not 0 < share < 1:
            raise ValueError(f"{name} must be between 0 and 1, such as 0.95. No sample can show certainty.")


class Sample:
    """Labelled rows, ranked by confidence. The scores rise, so the least sure of the top `n` is `scores[-n]`."""

    def __init__(self, rows: Iterable[tuple[float, bool]]) -> None:
        rows = sorted(rows)
        self.scores = [score for score, _ in rows]
        # Item `n` is how many of the `n` surest rows are wrong.
        self._wrong_in_top = [0, *itertools.accumulate(not right for _, right in reversed(rows))]

    def most_accepted(self, precision: float, risk: float) -> int:
        """Return how many of the surest rows can be accepted, or 0 if no candidate passes its test.

        `risk` is the chance that may be taken, in all the tests together, of passing rows that fall short.
        """
        count = len(self.scores)
        fresh_risk = _shares_of_risk(count, precision, risk)

        # A candidate is a number of rows, counted from the surest.
        sizes = {count * step // _CANDIDATES for step in range(1, _CANDIDATES + 1)}
        sizes.update(fresh_risk)
        sizes.add(max(count - 1, 0))  # this leaves out the least sure row, and all that tie with it

        most = 0
        risk_in_hand = 0.0
        allowed_at_last_pass = -1
        for size in sorted(sizes):
            risk_in_hand += fresh_risk.get(size, 0.0)
            accepted = self._without_ties(size)
            allowed = _most_wrong(accepted, precision, risk_in_hand)
            # Skipping a candidate costs no risk, because neither of these checks looks at its labels.
            if allowed < 0:
                continue
            if allowed <= allowed_at_last_pass and size < count:
                # More rows with no more room for mistakes would only be another chance to fail.
                continue
            if self._wrong_in_top[accepted] <= allowed:
                most = accepted
                allowed_at_last_pass = allowed
            else:
                # A failed test uses up the risk. Earlier passes stand, and testing resumes with the next fresh share.
                risk_in_hand = 0.0
                allowed_at_last_pass = -1
        return most

    def _without_ties(self, size: int) -> int:
        """Return how many rows are strictly above the best one left out. They are a fair sample of all above it."""
        count = len(self.scores)
        if size >= count:
            return count
        best_left_out = self.scores[count - size - 1]
        return count - bisect.bisect_right(self.scores, best_left_out)


def _shares_of_risk(count: int, precision: float, risk: float) -> dict[int, float]:
    """Return the row counts at which risk comes in, and how much. It must not depend on the labels.

    The risk is split into equal shares. The first comes in at the fewest rows that could pass on one share, and each
    later one at twice as many rows as the one before. There are as many shares as fit within `count` rows.
    """
    shares = 1
    while rows_needed(precision, risk / (shares + 1)) * 2**shares <= count:
        shares += 1
    share = risk / shares
    first = rows_needed(precision, share)
    if first > count:
        return {}
    return {first * 2**step: share for step in range(shares)}


def _why_none(sample: Sample, precision: float, risk: float) -> str:
    count = len(sample.scores)
    needed = rows_needed(precision, risk)
    if count < needed:
        return f"{count} rows are too few: a precision of {precision:g} needs {needed}, even if all are right."
    for percent in range(math.ceil(precision * 100) - 1, 0, -1):
        if sample.most_accepted(percent / 100, risk):
            supported = f"These rows support a precision of {percent / 100:g}, but not {precision:g}"
            return f"{supported}. Label more, or ask for less."
    return NO_PRECISION


def _rows(confidences: Iterable[Any], correct: Iterable[Any]) -> Iterator[tuple[float, bool]]:
    # Only a pandas index has `equals`. A list's `index` is a method.
    first_index: Any = getattr(confidences, "index", ())
    second_index: Any = getattr(correct, "index", ())
    are_both_series = hasattr(first_index, "equals") and hasattr(second_index, "equals")
    if are_both_series and not first_index.equals(second_index):
        raise ValueError("The two Series have different indexes or orders. Take both from one frame.")
    scores = _cells(confidences)
    labels = _cells(correct)
    if len(scores) != len(labels):
        raise ValueError(f"There are {len(scores)} confidences but {len(labels)} labels.")
    for index, (score, label) in enumerate(zip(scores, labels, strict=True)):
        if not math.isfinite(_number(score)):
            raise ValueError(f"confidences[{index}] is {score!r}, not a number. Leave out rows that have no answer.")
        if _number(label) not in (0, 1):
            raise ValueError(f"correct[{index}] is {label!r}, not True or False. Leave out rows that have no label.")
        yield float(score), bool(label)


def _cells(column: Any) -> list[Any]:
    if hasattr(column, "to_pylist"):  # iterating over an Arrow column would give wrappers
        return list(column.to_pylist())
    return list(column)


def _number(cell: Any) -> float:
    """Return NaN for what is not a number, since NaN reaches no threshold."""
    if isinstance(cell, str):
        return math.nan
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan


def rows_needed(precision: float, risk: float) -> int:
    """Return the fewest rows that can pass a test, which they do only if all of them are right."""
    return math.ceil(math.log(risk) / math.log(precision))


def _most_wrong(count: int, precision: float, risk: float) -> int:
    """Return how many of so many answers may be wrong for them to pass, or -1 if not even none would do."""
    if not risk:
        return -1
    # The chance grows with the number of mistakes, so the numbers that pass are those from 0 up to some limit.
    passing = bisect.bisect_right(range(count), risk, key=lambda wrong: chance_of_at_most(wrong, count, precision))
    return passing - 1
