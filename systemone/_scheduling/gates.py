"""The gates that come from the user: a rate, a budget that is nearly spent, and a run whose caller is away."""

import math
from collections.abc import Awaitable, Callable

from systemone._clock import monotonic
from systemone._scheduling.ticket import Ticket

_TIMER_LAG = 0.02  # a sleep can overshoot by this much, which would otherwise lower a high rate
_POLL = 0.01  # seconds; another process may make room, and cannot say so
_POLLING_SECONDS = 1.0  # after a budget last had no room
_PASSES_FOR_ROOM = 2  # requests that may ask a budget at once, for each one that found room
_GRACE_TO_START = 0.05  # for a row that had only just started when the caller turned away
_GRACE_IN_QUEUE = 0.005  # a quick caller is away for a moment after every row


class Gate:
    """Something that can hold a request in the queue. It never waits itself."""

    is_advisory = False  # a request that has waited for it once need not wait for it again

    def delay(self, now: float) -> float:
        """Return 0 if a request may leave, or else the seconds after which to ask again."""
        return 0.0

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        """Hear that a request leaves."""

    def note_unused_turn(self) -> None:
        """Hear that a request which left was not sent after all."""


class Rate(Gate):
    """Spaces requests evenly, at so many a second."""

    def __init__(self, rate: float) -> None:
        self._interval = 1 / rate
        self.wanted_at = -math.inf
        self.busy_until = -math.inf

    def delay(self, now: float) -> float:
        return max(self.busy_until - now, 0.0)

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        earliest = now - _TIMER_LAG if has_queued else now
        self.busy_until = max(self.busy_until, earliest) + self._interval

    def note_unused_turn(self) -> None:
        self.busy_until -= self._interval


class Polling(Gate):
    """A gate that lets one request at a time ask a budget again, while that budget has no room.

    Each that finds room lets two more ask, so that much room is soon filled, and little room draws no crowd.
    """

    is_advisory = True

    def __init__(self) -> None:
        self._full_at = -math.inf
        self._asked_at = -math.inf
        self._free_passes = 0

    def has_lacked_room(self, now: float) -> bool:
        return now - self._full_at <= _POLLING_SECONDS

    def delay(self, now: float) -> float:
        if self._free_passes or not self.has_lacked_room(now):
            return 0.0
        return max(self._asked_at + _POLL - now, 0.0)

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        self._asked_at = now
        self._free_passes = max(self._free_passes - 1, 0)

    def note_room(self) -> None:
        self._free_passes += _PASSES_FOR_ROOM

    def note_no_room(self) -> None:
        self._full_at = monotonic()
        self._free_passes = 0

    def stop(self) -> None:
        """Let all ask at once, to hear that they are refused."""
        self._full_at = -math.inf


class ScheduledRun(Gate):
    """A run as the scheduler sees it: a gate that holds its rows while its caller is not waiting for an outcome.

    A caller who has not come back for the next outcome may have left the loop for good.
    """

    def __init__(
        self, sleep: Callable[[float], Awaitable[None]], ask_for_probe: Callable[[], None], rate: float | None
    ) -> None:
        self.sleep = sleep  # it is cut short when the run stops
        self.ask_for_probe = ask_for_probe  # has the run ask about another row, to see whether the model is down
        self.asked_for_probe_at = -math.inf
        self.rates = () if rate is None else (Rate(rate),)
        self.started_at = monotonic()
        self.has_answered_rows = False  # even if only from the cache
        self.has_stopped = False
        self.caller_left_at = math.inf

    def lets_a_row_start(self, now: float) -> bool:
        return now - self.caller_left_at < _GRACE_TO_START

    def delay(self, now: float) -> float:
        away = now - self.caller_left_at
        if away < _GRACE_IN_QUEUE or self.has_stopped:
            return 0.0
        return min(away, _GRACE_TO_START)
