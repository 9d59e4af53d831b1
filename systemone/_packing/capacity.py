"""How many rows fit in a pack: by the model's known limits, and by what its server has refused or been too slow for."""

import itertools
import math
from collections.abc import Iterable

from systemone._packing.bundle import Member
from systemone._protocol.limits import Limits

_BYTES_A_TOKEN = 3
# A little under Jev's limits, for a model whose own are not known.
_MOST_TOKENS = 60_000
_MOST_STATE_BYTES = 30_000 * _BYTES_A_TOKEN
_SHARE_OF_THE_CONTEXT = 0.9  # the rest is for the server's own prompt
_SHARE_OF_A_REFUSED = 0.55  # a little over half, since rows differ in size


class Capacity:
    """Says how many rows fit in the next pack, and learns from the packs that were refused."""

    def __init__(self, size: int, limits: Limits) -> None:
        self._size = size
        self._most_questions = limits.questions or math.inf
        most_tokens = _SHARE_OF_THE_CONTEXT * limits.context if limits.context else _MOST_TOKENS
        self._most_weight = _BYTES_A_TOKEN * most_tokens
        self._heaviest_answered = 0
        self._refused: list[int] = []  # the weights of those that were heavier than any that was answered

    @property
    def has_refusals(self) -> bool:
        return bool(self._refused)

    def count_that_fits(self, items: Iterable[Member]) -> int:
        """Return how many of the first rows make a pack. That is at least one."""
        most_weight = self._most_weight
        refused = self._refused
        if refused:
            likely_to_fit = max(_SHARE_OF_A_REFUSED * min(refused), self._heaviest_answered)
            most_weight = min(most_weight, likely_to_fit)
        count = questions = weight = state_bytes = 0
        for item in itertools.islice(items, self._size):
            questions += len(item.subject.questions.questions)
            weight += item.weight
            state_bytes += len(item.state_json)
            fits = questions <= self._most_questions and weight <= most_weight and state_bytes <= _MOST_STATE_BYTES
            if count and not fits:
                break
            count += 1
        return count

    def note_answered(self, items: Iterable[Member]) -> None:
        self._heaviest_answered = max(self._heaviest_answered, sum(item.weight for item in items))
        self._refused = [weight for weight in self._refused if weight > self._heaviest_answered]

    def note_refused(self, items: Iterable[Member]) -> None:
        weight = sum(item.weight for item in items)
        if weight > self._heaviest_answered:
            self._refused = [*self._refused, weight]

    def note_bad_row(self) -> None:
        """A row that also fails alone explains the refusals, so their size was not the cause."""
        self._refused = []
