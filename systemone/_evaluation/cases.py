"""A labelled row, with what is kept of its answer."""

from collections.abc import Hashable
from decimal import Decimal
from typing import NamedTuple

from systemone._evaluation.matching import Unread
from systemone._response.claims import Claim

_RIGHT = ("correct", "correct_null")


class Given(NamedTuple):
    """What is kept of an answer."""

    compared: Hashable  # its value, in the form that labels have
    value: object
    claim: Claim | None  # a set of options has none of its own
    was_asked: bool  # a field of another member of a union was not
    has_row_failed: bool  # since the answers did not make a valid model
    point: float | None  # of a score or an estimate
    bounds: tuple[float, float] | None


class StateNote(NamedTuple):
    digest: bytes
    excerpt: str


class Case(NamedTuple):
    """A labelled row."""

    position: int
    verdict_on_answer: str
    label: Hashable
    given: Given | None  # unless no answer came
    state: StateNote
    miss: float | None  # how far off a score or an estimate is
    is_inside: bool | None

    @property
    def verdict(self) -> str:
        if self.given is not None and self.given.has_row_failed:
            return "failed"
        return self.verdict_on_answer

    @property
    def is_right(self) -> bool:
        return self.verdict in _RIGHT

    @property
    def is_answer_right(self) -> bool:
        """Whether the answer itself is, even if its row then failed."""
        return self.verdict_on_answer in _RIGHT

    @property
    def claim(self) -> Claim | None:
        return None if self.given is None else self.given.claim

    @property
    def sureness(self) -> float | None:
        claim = self.claim
        return None if claim is None else claim.sureness


def readable(label: object) -> object:
    """Return a label as it would be written, from the form in which it is compared."""
    if isinstance(label, frozenset):  # a list's items, each with how often it comes
        items = []
        for item, count in label:
            items += [readable(item) for _ in range(count)]
        return sorted(items, key=str)
    if isinstance(label, Unread):
        return label.content
    if isinstance(label, tuple) and all(isinstance(row, tuple) for row in label):  # line items
        return list(map(readable, label))
    if isinstance(label, tuple):  # a record's cells, or a whole row's labels
        return ", ".join("-" if cell is None else str(readable(cell)) for cell in label)
    if isinstance(label, Decimal):
        return float(label)
    return label
