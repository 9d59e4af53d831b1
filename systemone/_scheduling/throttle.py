"""Holds requests back while a server refuses them. It needs no model of the server's limit.

This is the client-side throttle of Google's "Site Reliability Engineering", except that a request waits for its turn
where the book drops it. The client offers twice what the server admits. Under a real limit, about half is then refused,
which is free, and a limit that rises is found at once. Refusals that are no limit, such as those of one bad replica,
stay the same share of whatever is offered. While that share is under a half, the allowance only grows.
"""

import math

from systemone._scheduling.gates import Gate
from systemone._scheduling.ticket import Ticket

_FADING_SECONDS = 2.0  # long enough to span a limit by the second, and short enough to follow a change
_OFFERS_PER_ADMISSION = 2.0  # the book's factor; higher ones drew more refusals, and answered no more
_FEWEST_REFUSALS_TO_START = 8.0  # fewer may be chance
_FEWEST_REFUSALS_TO_GO_ON = 1.0  # the slowest rate draws under 8, which would let the whole queue out at once
_REFUSALS_PER_ADMISSION = 0.8  # just under the 1 that holding back leads to, so that the throttle stays on
_SAVED_SECONDS = 0.5  # of unused turns, so that calls which come in clumps but under the pace do not wait
_SLOWEST_RATE = 2.0  # requests a second, which find out when a server that refuses everything opens again


class Throttle(Gate):
    """A gate that slows requests down while a server refuses them with 429.

    Two counts that fade: the requests that were refused, and those that were admitted.

    A request counts as admitted from the moment that it leaves, until a refusal says otherwise. So a slow model is
    learnt as quickly as a fast one.
    """

    is_advisory = True

    def __init__(self) -> None:
        self._admitted = 0.0
        self._refused = 0.0
        self._was_holding = False
        self._counted_at = -math.inf
        self._last_turn_at = -math.inf

    def is_holding(self, now: float) -> bool:
        self._fade(now)
        fewest = _FEWEST_REFUSALS_TO_GO_ON if self._was_holding else _FEWEST_REFUSALS_TO_START
        self._was_holding = self._refused >= max(fewest, _REFUSALS_PER_ADMISSION * self._admitted)
        return self._was_holding

    def delay(self, now: float) -> float:
        if not self.is_holding(now):
            return 0.0
        return max(self._last_turn_at + self._interval() - now, 0.0)

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        self._fade(now)
        turn_at = max(self._last_turn_at + self._interval(), now - _SAVED_SECONDS)
        self._last_turn_at = min(turn_at, now)
        self._admitted += 1

    def note_unused_turn(self) -> None:
        self._admitted = max(self._admitted - 1, 0.0)

    def note_refusal(self, ticket: Ticket, now: float) -> None:
        self._fade(now)
        its_admission = _left_after(now - ticket.sent_at)
        self._admitted = max(self._admitted - its_admission, 0.0)
        self._refused += 1

    def _interval(self) -> float:
        admitted_a_second = self._admitted / _FADING_SECONDS
        return 1 / max(_OFFERS_PER_ADMISSION * admitted_a_second, _SLOWEST_RATE)

    def _fade(self, now: float) -> None:
        share = _left_after(now - self._counted_at)
        self._admitted *= share
        self._refused *= share
        self._counted_at = now


def _left_after(seconds: float) -> float:
    """Return the share of a count that has not faded after so long."""
    return math.exp(-seconds / _FADING_SECONDS)
