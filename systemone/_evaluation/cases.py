"""A labelled row, with what is kept of its answer."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import NamedTuple

from systemone._evaluation.matching import Unread
from systemone._response.claims import Claim

_RIGHT = ("correct", "correct_null")


class Given(NamedTuple):
    """What is kept of an answer."""

    compared: Hashable  # its value, in the form that labels have
    value: object
    claim: Claim | None = None  # a field of another member of a union has none, since it was not asked
    members: Mapping[str, Claim] | None = None  # a set of options has a claim for each, and none of its own
    point: float | None = None  # of a score or an estimate
    bounds: tuple[float, float] | None = None

    @property
    def was_asked(self) -> bool:
        return self.claim is not None or bool(self.members)


NO_MODEL = Given(None, None)
"""Stands for the answers of a row that failed since they did not make a valid model."""


class Case(NamedTuple):
    """A labelled row."""

    position: int
    verdict: str
    label: Hashable
    given: Given | None  # unless no answer came
    digest: bytes | None  # of its state, if that is known
    excerpt: str
    miss: float | None = None  # how far off a score or an estimate is
    is_inside: bool | None = None

    @property
    def is_right(self) -> bool:
        return self.verdict in _RIGHT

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
