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

# The share of a question's risk that is set aside for refusing an option by mistake. It is so small that 59 rows
# still suffice for a precision of 0.95.
RISK_OF_REFUSING = 0.02
_ALLOWANCE_FOR_CHANCE = 1.5  # in an estimate of the labels that a rare group needs


class Judged(NamedTuple):
    """A labelled answer, or a whole labelled row."""

    sureness: float
    is_right: bool
    state: bytes | None = None  # its hash, if that is known
    options: tuple[str | None, ...] = ()  # for each question, the option that it chose


class GroupFit(NamedTuple):
    """The threshold of one group of answers, or the reason that the group has none."""

    rows: int
    distinct: int | None  # among those rows' states
    threshold: float | None
    coverage: float = 0.0
    reason: str | None = None  # why there is no threshold
    refused: tuple[str, ...] = ()  # options that are never accepted

    def accepts(self, sureness: float | None, options: Iterable[str | None] = ()) -> bool:
        if self.threshold is None or sureness is None:
            return False
        is_sure_enough = sureness >= self.threshold
        return is_sure_enough and not any(option in self.refused for option in options)


class StoredGroupFit(BaseModel):
    rows: NonNegativeInt
    distinct: NonNegativeInt | None = None
    threshold: Share | None
    coverage: Share
    reason: str | None
    refused: list[str] = []

    def fit(self) -> GroupFit:
        return GroupFit(self.rows, self.distinct, self.threshold, self.coverage, self.reason, tuple(self.refused))


def fields_of(fit: GroupFit) -> JsonObject:
    return fit._asdict() | {"refused": list(fit.refused)}


def count_accepted(groups: Mapping[K, Sequence[Judged]], precision: float, risk: float) -> int:
    """Return how many rows without options `fit_groups` would accept."""
    sharing = _sharing_the_risk({key: len(rows) for key, rows in groups.items()}, precision, risk)
    return sum(_sample_of(groups[key]).most_accepted(precision, risk / len(sharing)) for key in sharing)


def _sample_of(rows: Sequence[Judged]) -> Sample:
    return Sample([(row.sureness, row.is_right) for row in rows])


def fit_groups(
    groups: Mapping[K, Sequence[Judged]], precision: float, risk: float, labelled: int | None = None
) -> dict[K, GroupFit]:
    """Fit each group on its share of `risk`, which is the chance that any of the thresholds falls short.

    `labelled` is the size of the sample that the groups came from, if a group can grow only with the whole sample.
    """
    option_count = 0
    for rows in groups.values():
        options: set[str | None] = set()
        for row in rows:
            options.update(row.options)
        options.discard(None)
        option_count += len(options)
    risk_of_an_option = 0.0
    if option_count:
        risk_of_an_option = RISK_OF_REFUSING * risk / option_count
        risk *= 1 - RISK_OF_REFUSING

    sizes = {key: len(rows) for key, rows in groups.items()}
    sharing = _sharing_the_risk(sizes, precision, risk)
    fits = {}
    for key, rows in groups.items():
        states = {row.state for row in rows}
        distinct = None if None in states else len(states)
        if key not in sharing:
            needed = rows_needed(precision, risk / len(groups))
            reason = _too_few(len(rows), needed, precision, len(groups), labelled)
            fits[key] = GroupFit(len(rows), distinct, None, reason=reason)
            continue
        sample = _sample_of(rows)
        accepted = sample.most_accepted(precision, risk / len(sharing))
        if not accepted:
            fits[key] = GroupFit(len(rows), distinct, None, reason=_too_many_wrong(key, sample, sizes, precision, risk))
            continue
        threshold = sample.scores[-accepted]
        refused = _options_that_fall_short(rows, threshold, precision, risk_of_an_option)
        fit = GroupFit(len(rows), distinct, threshold, refused=refused)
        covered = sum(fit.accepts(row.sureness, row.options) for row in rows)
        fits[key] = fit._replace(coverage=covered / len(rows))
    return fits


def _sharing_the_risk(sizes: Mapping[K, int], precision: float, risk: float) -> list[K]:
    """Return the groups that get an equal share of the risk. This must not depend on the labels.

    A group that is too small to pass would waste its share. So groups join from the largest down, for as long as the
    newest has enough rows to pass on the share that each would then get.
    """
    sharing: list[K] = []
    for key in sorted(sizes, key=lambda key: -sizes[key]):
        share = risk / (len(sharing) + 1)
        if sizes[key] < rows_needed(precision, share):
            break
        sharing.append(key)
    return sharing


def _too_few(rows: int, needed: int, precision: float, groups: int, labelled: int | None) -> str:
    are = "is" if rows == 1 else "are"
    more = f"so label at least {needed - rows:,} more"
    if labelled is not None:
        in_all = float(f"{labelled * needed / rows * _ALLOWANCE_FOR_CHANCE:.2g}")
        more = f"and {labelled:,} labels gave these, so label about {in_all:,.0f} rows in all"
    where = "" if groups == 1 else f" for each of the {groups} fits"
    return f"{counted(rows, 'row')} {are} too few: a precision of {precision:g} needs {needed:,}{where}, {more}."


def _too_many_wrong(key: K, sample: Sample, sizes: Mapping[K, int], precision: float, risk: float) -> str:
    """Say which lower precision the group would support.

    At a lower precision more groups may share the risk, so each precision is tried just as it would be fitted.
    """
    for percent in range(math.ceil(precision * 100) - 1, 0, -1):
        sharing = _sharing_the_risk(sizes, percent / 100, risk)
        if key in sharing and sample.most_accepted(percent / 100, risk / len(sharing)):
            supported = f"These rows support a precision of {percent / 100:g}, but not {precision:g}"
            return f"{supported}. Label more, or ask for less."
    return NO_PRECISION


def _options_that_fall_short(
    rows: Sequence[Judged], threshold: float, precision: float, risk: float
) -> tuple[str, ...]:
    """Return the options whose answers the labels show to be less precise than `precision`.

    A rare option can be wrong every time, and hide among the right answers of a common one. Refusing an option that
    truly falls short only makes the rest more precise. `risk` is the chance of refusing an option that does not.
    """
    refused: list[str] = []
    for question in range(len(rows[0].options)):  # in turn, so that no row counts against two options
        accepted_options = {row.options[question] for row in rows if row.sureness >= threshold}
        # An option is judged by the rows that would be accepted; or by all of its rows, if none would.
        judged = [row for row in rows if row.sureness >= threshold or row.options[question] not in accepted_options]
        counts = Counter(row.options[question] for row in judged)
        right = Counter(row.options[question] for row in judged if row.is_right)
        for option, count in counts.items():
            if option is None:
                continue
            # Right and wrong change places here: this is the chance of so few right answers from a precise option.
            chance_of_so_few = chance_of_at_most(right[option], count, 1 - precision)
            if chance_of_so_few < risk:
                refused.append(option)
        rows = [row for row in rows if row.options[question] not in refused]
    return tuple(sorted(refused))
