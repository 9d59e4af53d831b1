"""Fits a threshold for each group of a question's answers, so that the guarantee holds for all the groups together."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, NonNegativeInt

from systemone._binomial import chance_of_at_most
from systemone._evaluation.binding import Share
from systemone._evaluation.fitting import NO_PRECISION, Sample, rows_needed
from systemone._evaluation.phrases import counted
from systemone._json import JsonObject

K = TypeVar("K", bound=Hashable)

RISK_OF_REFUSING = 0.02  # of a question's risk. It is so small that 59 rows still suffice for a precision of 0.95


class Judged(NamedTuple):
    """A labelled answer, or a whole labelled row."""

    sureness: float
    is_right: bool
    state: bytes | None = None  # its hash, if that is known
    options: tuple[str | None, ...] = ()  # for each question, the option that it chose


class Fit(NamedTuple):
    rows: int
    distinct: int | None  # among those rows' states
    threshold: float | None
    coverage: float = 0.0
    reason: str | None = None  # why there is no threshold
    refused: tuple[str, ...] = ()  # options that are never accepted

    def accepts(self, sureness: float | None, options: Iterable[str | None] = ()) -> bool:
        if self.threshold is None or sureness is None:
            return False
        return sureness >= self.threshold and not any(option in self.refused for option in options)


class StoredFit(BaseModel):
    rows: NonNegativeInt
    distinct: NonNegativeInt | None = None
    threshold: Share | None
    coverage: Share
    reason: str | None
    refused: list[str] = []

    def fit(self) -> Fit:
        return Fit(self.rows, self.distinct, self.threshold, self.coverage, self.reason, tuple(self.refused))


def fields_of(fit: Fit) -> JsonObject:
    return fit._asdict() | {"refused": list(fit.refused)}


def count_accepted(groups: Mapping[K, Sequence[Judged]], precision: float, risk: float) -> int:
    """Return how many rows without options `fit_groups` would accept."""
    sharing = _sharing_the_risk({key: len(rows) for key, rows in groups.items()}, precision, risk)
    return sum(_sample_of(groups[key]).most_accepted(precision, risk / len(sharing)) for key in sharing)


def _sample_of(rows: Sequence[Judged]) -> Sample:
    return Sample([(row.sureness, row.is_right) for row in rows])


def fit_groups(groups: Mapping[K, Sequence[Judged]], precision: float, risk: float) -> dict[K, Fit]:
    options = sum(len({option for row in rows for option in row.options} - {None}) for rows in groups.values())
    risk_of_an_option = 0.0
    if options:
        risk_of_an_option = RISK_OF_REFUSING * risk / options
        risk *= 1 - RISK_OF_REFUSING
    sizes = {key: len(rows) for key, rows in groups.items()}
    sharing = _sharing_the_risk(sizes, precision, risk)
    fits = {}
    for key, rows in groups.items():
        states = {row.state for row in rows}
        distinct = None if None in states else len(states)
        if key not in sharing:
            needed = rows_needed(precision, risk / len(groups))
            fits[key] = Fit(len(rows), distinct, None, reason=_too_few(len(rows), needed, precision, len(groups)))
            continue
        sample = _sample_of(rows)
        accepted = sample.most_accepted(precision, risk / len(sharing))
        if not accepted:
            fits[key] = Fit(len(rows), distinct, None, reason=_too_many_wrong(key, sample, sizes, precision, risk))
            continue
        threshold = sample.scores[-accepted]
        refused = _options_that_fall_short(rows, threshold, precision, risk_of_an_option)
        fit = Fit(len(rows), distinct, threshold, refused=refused)
        fits[key] = fit._replace(coverage=sum(fit.accepts(row.sureness, row.options) for row in rows) / len(rows))
    return fits


def _sharing_the_risk(sizes: Mapping[K, int], precision: float, risk: float) -> list[K]:
    """Return the most groups that could all pass on an equal share. This must not depend on the labels."""
    largest_first = sorted(sizes, key=lambda key: -sizes[key])
    count = 0
    while count < len(sizes) and sizes[largest_first[count]] >= rows_needed(precision, risk / (count + 1)):
        count += 1
    return largest_first[:count]


def _too_few(rows: int, needed: int, precision: float, groups: int) -> str:
    are = "is" if rows == 1 else "are"
    more = f"so label at least {needed - rows:,} more"
    where = "" if groups == 1 else f" for each of the {groups} fits"
    return f"{counted(rows, 'row')} {are} too few: a precision of {precision:g} needs {needed:,}{where}, {more}."


def _too_many_wrong(key: K, sample: Sample, sizes: Mapping[K, int], precision: float, risk: float) -> str:
    """At a lower precision more groups may share the risk, so each is tried just as it would be fitted."""
    for percent in range(math.ceil(precision * 100) - 1, 0, -1):
        sharing = _sharing_the_risk(sizes, percent / 100, risk)
        if key in sharing and sample.most_accepted(percent / 100, risk / len(sharing)):
            supported = f"These rows support a precision of {percent / 100:g}, but not {precision:g}"
            return f"{supported}. Label more, or ask for less."
    return NO_PRECISION


def _options_that_fall_short(
    rows: Sequence[Judged], threshold: float, precision: float, risk: float
) -> tuple[str, ...]:
    """A rare option can be wrong every time, and hide among the right answers of a common one.

    Leaving out one that truly falls short only makes the rest more precise. `risk` is that of leaving out another.
    """
    refused: list[str] = []
    for question in range(len(rows[0].options)):  # in turn, so that no row counts against two options
        accepted_options = {row.options[question] for row in rows if row.sureness >= threshold}
        # An option is judged by the rows that would be accepted; or by all of its rows, if none would.
        judged = [row for row in rows if row.sureness >= threshold or row.options[question] not in accepted_options]
        counts = Counter(row.options[question] for row in judged)
        right = Counter(row.options[question] for row in judged if row.is_right)
        for option, count in counts.items():
            if option is not None and chance_of_at_most(right[option], count, 1 - precision) < risk:
                refused.append(option)
        rows = [row for row in rows if row.options[question] not in refused]
    return tuple(sorted(refused))
