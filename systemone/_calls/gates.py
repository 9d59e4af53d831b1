"""Gates decide when a request may leave, and hear what became of it. They hold policy, and never wait themselves."""

import math
from dataclasses import dataclass

from systemone._calls.asker import Context
from systemone._calls.retry import Retry
from systemone._response.replies import Usage
from systemone._transport.messages import HttpRequest
from systemone.errors import SystemOneError

_CATCH_UP = 0.02  # a sleep can overshoot by this much, which would otherwise lower a high rate


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at one request, as the gates see it."""

    request: HttpRequest
    context: Context
    retries: Retry
    number: int  # from 1
    started_at: float  # when the request began to wait for its first try
    since: float  # when the try before this one was sent, or else `started_at`
    has_waited: bool = False
    sent_at: float = math.nan
    in_flight: int = 0  # when it was sent, itself included
    # What became of it. With neither an error nor an answer, it was cancelled.
    is_answered: bool = False
    error: SystemOneError | None = None
    usage: Usage | None = None  # of a reply that was paid for, even if it was rejected
    # What a gate may tell the retry loop.
    is_excused: bool = False  # its failure does not use up a retry
    is_unsent: bool = False  # it failed on this machine, and can go again as soon as there is room
    is_held: bool = False  # a gate will delay the next try, so the loop need not


class Gate:
    """Lets everything through. One lock is held around every method of every gate."""

    covers_partners = False  # whether it also holds for the clients that its own falls back on or escalates to

    def delay(self, attempt: Attempt, now: float) -> float:
        """Return the seconds to wait before asking again, or 0 to let the request go. Raise to refuse it."""
        return 0.0

    def before(self, attempt: Attempt, now: float) -> None:
        """Hear that the request is leaving."""

    def after(self, attempt: Attempt, now: float) -> None:
        """Hear what became of a request that left."""


class Rate(Gate):
    """Spaces requests evenly, at so many a second."""

    def __init__(self, rate: float, last_turn: float = -math.inf) -> None:
        self.rate = rate
        self._last_turn = last_turn

    def delay(self, attempt: Attempt, now: float) -> float:
        return max(self._last_turn + 1 / self.rate - now, 0.0)

    def before(self, attempt: Attempt, now: float) -> None:
        earliest = now - _CATCH_UP if attempt.has_waited else now
        self._last_turn = max(self._last_turn + 1 / self.rate, earliest)

    def __reduce__(self) -> tuple[object, ...]:
        return Rate, (self.rate,)  # another machine has another clock
