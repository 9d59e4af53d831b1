"""Decides whether packing harms a run, from rows that were asked both ways.

Packing fails if it costs over twice the tokens, or if it changes more than `TOLERANCE` of any of these:

- a question's answers;
- the answers that were one option when asked alone, so that a rare yes is not lost among many noes;
- the answers that were one option when packed, so that a rare yes is not invented either.

A run is judged again with every sample, and a fixed test would sooner or later fail a sound run by chance. So each
group keeps a likelihood ratio against a model that is just within the tolerance. By Ville's inequality, the chance that
such a ratio ever reaches 1/p is at most p, however long the run. The groups share `_FALSE_ALARMS` between them.
"""

import enum
import random
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from systemone._questions.answers import Answer
from systemone._questions.decisions import ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone._response.replies import Result, total_usage
from systemone.errors import PackingError

TOLERANCE = 0.03

_FALSE_ALARMS = 0.001  # the share of sound runs that may fail
_HARMFUL_RATES = (0.08, 0.2, 0.5, 1.0)  # of change, each of which the ratio bets on
_FROM_THE_START = 0.8  # of the bet; the rest is that the harm begins at some later sample
_FOR_THE_WHOLE_QUESTION = 0.25  # of a question's share of the false alarms; its options have the rest
_FOR_LATER_QUESTIONS = 0.05  # of the false alarms, for rows that have more questions than the first did
_CLEAR = 0.25  # a change in probability; the few rows of a rare answer may all lie near its boundary
_CHANGED_LEVELS = 0.5  # how far a score must move to count as changed
_CLEAR_LEVELS = 0.75  # how far it must move to count as clearly changed
_SUSPECT = 5.0  # a ratio that is worth a sample from every pack
_PACKS_A_SAMPLE = 32
_CLOSER_LOOKS = 4  # packs in a row that are sampled after a change
_MOST_TOKENS = 2.0  # times those of the same rows alone


class _Group(enum.Enum):
    """Which answers a tally counts."""

    ALL = "that were also asked alone"
    ALONE = "that were {} when asked alone"
    PACKED = "that were {} when packed"


class _Key(NamedTuple):
    """Identifies a tally.

    Questions and options go by their places, since each row may have names of its own.
    """

    question: int
    group: _Group
    option: int


class _Option(NamedTuple):
    """The option that an answer chose."""

    place: int
    among: int  # how many options the question has
    words: str


class _Tally:
    """The changes in one group of answers, with a likelihood ratio for each of the `_HARMFUL_RATES`."""

    def __init__(self, false_alarms: float) -> None:
        self.rows = 0
        self.changed = 0
        self.question = ""  # of the latest change
        self.which = ""
        self._false_alarms = false_alarms
        self._ratios = [0.0] * len(_HARMFUL_RATES)

    def add(self, has_changed: bool) -> None:
        self.rows += 1
        self.changed += has_changed
        bet = _FROM_THE_START
        if self.rows > 1:
            bet = (1 - _FROM_THE_START) / (self.rows * (self.rows - 1))  # over all rows, the bets add up to 1
        for index, rate in enumerate(_HARMFUL_RATES):
            if has_changed:
                odds = rate / TOLERANCE
            else:
                odds = (1 - rate) / (1 - TOLERANCE)
            self._ratios[index] = (self._ratios[index] + bet) * odds

    @property
    def ratio(self) -> float:
        return sum(self._ratios) / len(self._ratios)

    @property
    def is_too_many(self) -> bool:
        return self.ratio * self._false_alarms >= 1


class CheckSample(NamedTuple):
    """A row of a pack that is to be asked alone too."""

    place: int
    # Whether it was picked for its packed answer, and not by chance. If so, it counts only in the packed groups.
    is_chosen: bool


class PackingCheck:
    """Compares rows' packed answers with their answers alone, and fails a run if too many differ.

    The jobs of a run share it.
    """

    def __init__(self) -> None:
        self.rows = 0
        self.failure: PackingError | None = None
        self._tallies: dict[_Key, _Tally] = {}
        self._questions = 0  # in the first row
        self._tokens_alone = 0
        self._tokens_packed = 0
        self._closer_looks = 0
        self._packs = 0
        self._luck = random.Random(0)
        self._lock = threading.Lock()

    def add(self, alone: Result, packed: Result, *, is_chosen: bool = False) -> None:
        with self._lock:
            self.rows += 1
            if not self._questions:
                self._questions = len(alone.findings)
            for place, (name, finding) in enumerate(alone.findings.items()):
                self._compare(place, name, finding.answer, packed.findings[name].answer, is_chosen)
            tokens_alone = _tokens(alone)
            tokens_packed = _tokens(packed)
            if tokens_alone and tokens_packed:  # an answer from the cache has none
                self._tokens_alone += tokens_alone
                self._tokens_packed += tokens_packed

    def judge(self) -> PackingError | None:
        """Return the failure, if the rows so far show one."""
        with self._lock:
            if self.failure is None:
                self.failure = self._too_many_changes()
            if self.failure is None:
                self.failure = self._too_many_tokens()
            return self.failure

    def sample_from(self, pack: Sequence[Result]) -> CheckSample | None:
        """Say which row of a pack should also be asked alone, if any."""
        with self._lock:
            self._packs += 1
            self._closer_looks -= 1
            suspects = {key for key, tally in self._tallies.items() if tally.ratio > _SUSPECT}
            is_due = self._closer_looks >= 0 or self._packs % _PACKS_A_SAMPLE == 0
            if suspects:
                for place, result in enumerate(pack):
                    if not suspects.isdisjoint(_packed_groups(result)):
                        return CheckSample(place, is_chosen=True)
            if is_due or suspects:
                return CheckSample(self._luck.randrange(len(pack)), is_chosen=False)
            return None

    def _compare(self, question: int, name: str, alone: Answer, packed: Answer, is_chosen: bool) -> None:
        has_changed, is_clear = _change(alone, packed)
        if has_changed:
            self._closer_looks = _CLOSER_LOOKS
        groups = [(_Group.PACKED, _option_of(packed), is_clear)]
        if not is_chosen:
            groups.append((_Group.ALONE, _option_of(alone), is_clear))
            groups.append((_Group.ALL, _Option(place=0, among=1, words=""), has_changed))
        for group, option, counts in groups:
            key = _Key(question, group, option.place)
            if key not in self._tallies:
                self._tallies[key] = _Tally(self._false_alarms_for(key, option.among))
            tally = self._tallies[key]
            tally.add(counts)
            if counts:
                tally.question = name
                tally.which = group.value.format(option.words)

    def _false_alarms_for(self, key: _Key, options: int) -> float:
        if key.question < self._questions:
            share = (1 - _FOR_LATER_QUESTIONS) / self._questions
        else:
            later = key.question - self._questions + 1
            share = _FOR_LATER_QUESTIONS / (later * (later + 1))
        if key.group is _Group.ALL:
            return _FALSE_ALARMS * share * _FOR_THE_WHOLE_QUESTION
        return _FALSE_ALARMS * share * (1 - _FOR_THE_WHOLE_QUESTION) / (2 * options)  # alone, and packed

    def _too_many_changes(self) -> PackingError | None:
        failing = [(key, tally) for key, tally in self._tallies.items() if tally.is_too_many]
        if not failing:
            return None
        _, tally = max(failing, key=lambda found: found[0].group is _Group.ALL)  # the plainest to report
        return PackingError(
            f"Packing changed {tally.changed} of {tally.rows} answers to {tally.question!r} {tally.which}, and the "
            f"tolerance is {TOLERANCE:.0%}. Run without pack=, or try a smaller one. "
            "Discard any answers that map has already given you.",
            question=tally.question,
            changed=tally.changed,
            checked=tally.rows,
        )

    def _too_many_tokens(self) -> PackingError | None:
        if self._tokens_packed <= _MOST_TOKENS * self._tokens_alone:
            return None
        return PackingError(
            f"Packed rows took {self._tokens_packed / self._tokens_alone:.1f} times the tokens of the same rows alone. "
            "The server may count the whole state once for each question. Run without pack=.",
            checked=self.rows,
        )


def _tokens(result: Result) -> int:
    usage = total_usage(result.replies)
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)


def _packed_groups(result: Result) -> Iterator[_Key]:
    for question, finding in enumerate(result.findings.values()):
        yield _Key(question, _Group.PACKED, _option_of(finding.answer).place)


def _option_of(answer: Answer) -> _Option:
    if isinstance(answer, NoulAnswer):
        return _Option(int(answer.value), 2, "yes" if answer.value else "no")
    if isinstance(answer, ScoreAnswer):
        return _Option(answer.level, max(len(answer.probabilities), 1), f"level {answer.level}")
    assert isinstance(answer, ChoiceAnswer)
    options = list(answer.probabilities)
    place = options.index(answer.value) if answer.value in options else len(options)
    return _Option(place, max(len(options), 1), repr(answer.choice))


def _change(alone: Answer, packed: Answer) -> tuple[bool, bool]:
    """Return whether packing changed an answer, and whether it did so clearly."""
    if isinstance(alone, NoulAnswer) and isinstance(packed, NoulAnswer):
        has_changed = alone.value != packed.value
        return has_changed, has_changed and abs(alone.noul - packed.noul) >= _CLEAR
    if isinstance(alone, ScoreAnswer) and isinstance(packed, ScoreAnswer):
        levels = abs(alone.value - packed.value)
        return levels >= _CHANGED_LEVELS, levels >= _CLEAR_LEVELS
    assert isinstance(alone, ChoiceAnswer) and isinstance(packed, ChoiceAnswer)
    has_changed = alone.choice != packed.choice
    fall = alone.probabilities.get(alone.value, 1) - packed.probabilities.get(alone.value, 0)
    return has_changed, has_changed and fall >= _CLEAR
