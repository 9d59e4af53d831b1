"""Decides whether packing changes a model's answers, from rows that were asked both ways.

Packing fails if more than `TOLERANCE` of any of these changed, beyond what chance explains:

- a question's answers;
- its latest answers, so that a long good start does not hide a change;
- those of its answers that were one option when asked alone, so that a rare yes is not lost among many noes. Only a
  change by `_CLEAR` or more counts here, since the few rows of a rare answer may all lie near its boundary.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from systemone._binomial import chance_of_at_most
from systemone._questions.decisions import ChoiceAnswer, NoulAnswer
from systemone._response.replies import Finding
from systemone.errors import PackingError

TOLERANCE = 0.03
_CHANCE = 0.001
_CLEAR = 0.25
_LATEST = 20
_PACKS_A_SAMPLE = 32
_CLOSER_LOOKS = 4  # packs in a row that are sampled after a change


@dataclass(slots=True)
class _Tally:
    rows: int = 0
    changed: int = 0

    def add(self, has_changed: bool) -> None:
        self.rows += 1
        self.changed += has_changed

    @property
    def is_too_many(self) -> bool:
        unchanged = self.rows - self.changed
        return chance_of_at_most(unchanged, self.rows, TOLERANCE) < _CHANCE


def _difference(alone: Any, packed: Any) -> tuple[str, bool, float]:
    """Return the answer alone, whether packing changed it, and by how much."""
    if isinstance(alone, NoulAnswer):
        return "yes" if alone.value else "no", alone.value != packed.value, abs(alone.noul - packed.noul)
    if isinstance(alone, ChoiceAnswer):
        fall = alone.probabilities.get(alone.value, 1) - packed.probabilities.get(alone.value, 0)
        return repr(alone.choice), alone.choice != packed.choice, fall
    levels = abs(alone.value - packed.value)
    return f"level {alone.level}", levels >= 0.5, levels / 3


class PackingCheck:
    def __init__(self) -> None:
        self.rows = 0
        self._tallies: dict[tuple[str | None, str | None], _Tally] = defaultdict(_Tally)  # by question and answer alone
        self._latest: dict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=_LATEST))
        self._closer_looks = 0
        self._packs = 0

    def add(self, alone: Mapping[str, Finding], packed: Mapping[str, Finding]) -> None:
        self.rows += 1
        for name, finding in alone.items():
            answer, has_changed, size = _difference(finding.answer, packed[name].answer)
            for question in (name, None):  # all together too, since each row may have names of its own
                self._tallies[question, None].add(has_changed)
                self._tallies[question, answer].add(has_changed and size >= _CLEAR)
            self._latest[name].append(has_changed)
            if has_changed:
                self._closer_looks = _CLOSER_LOOKS

    def wants_a_sample(self) -> bool:
        """Say whether a row of the next pack should also be asked alone."""
        self._packs += 1
        self._closer_looks -= 1
        if self._closer_looks >= 0 or self._packs % _PACKS_A_SAMPLE == 0:
            return True
        # An answer that was lost the one time it came may be rare, and lost always.
        return any(tally.changed * 2 > tally.rows for tally in self._tallies.values())

    def failure(self) -> PackingError | None:
        latest = {(name, None): _Tally(len(changes), sum(changes)) for name, changes in self._latest.items()}
        for (name, answer), tally in sorted([*self._tallies.items(), *latest.items()], key=lambda one: not one[0][0]):
            if tally.is_too_many:
                to_what = f" to {name!r}" if name else ""
                which = f"that were {answer} when asked alone" if answer else "that were also asked alone"
                return PackingError(
                    f"Packing changed {tally.changed} of {tally.rows} answers{to_what} {which}, and the tolerance is "
                    f"{TOLERANCE:.0%}. Run without pack=, or try a smaller one.",
                    question=name,
                    changed=tally.changed,
                    checked=tally.rows,
                )
        return None
