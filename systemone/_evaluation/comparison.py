"""Two reports on the same rows, compared row by row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from systemone._evaluation.measures import QuestionReport
from systemone._evaluation.phrases import counted
from systemone._evaluation.statistics import paired_interval
from systemone._questions.base import brief


@dataclass(frozen=True, repr=False)
class Change:
    """How one question's accuracy changed, as in `report.compare(earlier)["team"]`.

    Attributes:
        difference: The accuracy now, less the earlier one.
        interval: Where the true difference lies, with 95% confidence.
        gained: The positions of the rows that are right now, and were not.
        lost: The positions of the rows that were right, and no longer are.
        failed: The positions of the rows that got no answer in one of the runs. They count in none of the above.
    """

    difference: float
    interval: tuple[float, float]
    gained: list[int]
    lost: list[int]
    failed: list[int]

    @property
    def may_be_chance(self) -> bool:
        """Whether these rows fail to show that either is better, since `interval` has 0 in it."""
        return self.interval[0] <= 0 <= self.interval[1]

    def __repr__(self) -> str:
        verdict = "It is better." if self.difference > 0 else "It is worse."
        if self.may_be_chance:
            verdict = "That may be chance."
        low, high = (100 * end for end in self.interval)
        size = f"{100 * self.difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
        change = f"{size}, with {counted(len(self.gained), 'row')} gained and {len(self.lost):,} lost. {verdict}"
        if not self.failed:
            return change
        return f"{change} Left out are {counted(len(self.failed), 'row')} that failed in a run: {brief(self.failed)}."


def change_between(earlier: QuestionReport, later: QuestionReport) -> Change:
    before = {case.position: case for case in earlier._cases}
    failed = []
    pairs = []
    for now in later._cases:
        then = before.get(now.position)
        if then is None:
            continue
        if then.given is None or now.given is None:
            failed.append(now.position)
        else:
            pairs.append((then, now))
    if not pairs:
        return Change(0.0, (-1.0, 1.0), [], [], failed)
    gained = [now.position for then, now in pairs if now.is_right and not then.is_right]
    lost = [now.position for then, now in pairs if then.is_right and not now.is_right]
    interval = paired_interval(len(gained), len(lost), len(pairs))
    return Change((len(gained) - len(lost)) / len(pairs), interval, gained, lost, failed)


class Comparison(Mapping[str, Change]):
    """What `Report.compare` returns: a `Change` for each question that both reports measured."""

    def __init__(self, changes: Mapping[str, Change]) -> None:
        self._changes = changes

    def __getitem__(self, name: str) -> Change:
        return self._changes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._changes)

    def __len__(self) -> int:
        return len(self._changes)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {change}" for name, change in self.items())
