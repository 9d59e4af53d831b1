"""The order among the waiting requests of one tenant that the same gates hold back."""

import bisect
import enum
import itertools
from collections.abc import Hashable
from typing import NamedTuple

from systemone._scheduling.gates import Gate
from systemone._scheduling.ticket import Ticket


class Owner(NamedTuple):
    """The key by which lines take turns: a tenant, and whether these are its rows or its single calls."""

    tenant: Hashable
    has_rows: bool  # a tenant's rows and its calls take separate turns


class _Rank(enum.IntEnum):
    """The priority of a waiting request. The lowest goes first."""

    PAID = 0  # its call has had an answer, which is wasted unless the call is finished
    USUAL = 1
    OFTEN_FAILED = 2  # it may be one that never gets in, and must not use up the turns of those that would


class _Position(NamedTuple):
    """What a waiting request is sorted by."""

    rank: _Rank
    call_started_at: float
    arrival: int  # it breaks ties, so that tickets are never compared
    ticket: Ticket


class Line:
    """The waiting requests of one tenant that the same gates hold back.

    Requests stand by rank, and within a rank by the age of their calls.
    """

    def __init__(self, owner: Owner, gates: tuple[Gate, ...], turn: float) -> None:
        self.owner = owner
        self.gates = gates
        self.turn = turn  # among the lines; the lowest is served first
        # The advisory gate that the next request has waited for already, and need not wait for again. Otherwise, a
        # line with two gates could wait for ever, if other lines shut each gate whenever the other one opens.
        self.waited_for: Gate | None = None
        self._ranks: list[list[_Position]] = [[] for _ in _Rank]  # each is sorted
        self._positions: dict[Ticket, _Position] = {}
        self._arrivals = itertools.count()

    def __bool__(self) -> bool:
        return bool(self._positions)

    def __lt__(self, other: "Line") -> bool:
        return self.turn < other.turn

    def add(self, ticket: Ticket) -> None:
        position = _Position(_rank_of(ticket), ticket.call.started_at, next(self._arrivals), ticket)
        self._positions[ticket] = position
        bisect.insort(self._ranks[position.rank], position)

    def remove(self, ticket: Ticket) -> None:
        position = self._positions.pop(ticket)
        positions = self._ranks[position.rank]
        del positions[bisect.bisect_left(positions, position)]

    def take_next(self, *, newest_first: bool) -> Ticket:
        positions = next(positions for positions in self._ranks if positions)
        position = positions.pop() if newest_first else positions.pop(0)
        del self._positions[position.ticket]
        return position.ticket


def _rank_of(ticket: Ticket) -> _Rank:
    if ticket.call.has_paid:
        return _Rank.PAID
    if ticket.failures > ticket.retries.count:
        return _Rank.OFTEN_FAILED
    return _Rank.USUAL
