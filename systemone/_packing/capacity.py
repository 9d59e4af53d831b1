"""How many rows fit in a pack: by the model's known limits, and by what its server has refused or been too slow for."""

import math
from collections.abc import Iterable

from systemone._batches import in_batches
from systemone._packing.bundle import Member
from systemone._protocol.limits import Limits

_BYTES_A_TOKEN = 3
# A little under Jev's limits, for a model whose own are not known.
_MOST_TOKENS = 60_000
_MOST_STATE_TOKENS = 30_000
_SHARE_OF_THE_CONTEXT = 0.9  # the rest is for the server's own prompt
_SHARE_OF_A_REFUSED = 0.55  # a little over half, since rows differ in size


class Capacity:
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
        most = (self._size, self._most_questions, most_weight, _BYTES_A_TOKEN * _MOST_STATE_TOKENS)
        first_pack = next(in_batches(items, _sizes_of, most), ())
        return len(first_pack)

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


def _sizes_of(item: Member) -> tuple[int, int, int, int]:
    """Return its rows, its questions, its weight and the bytes of its state."""
    return 1, len(item.subject.questions.questions), item.weight, len(item.state_json)
