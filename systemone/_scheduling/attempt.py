"""The time limit of one attempt, which its transport enforces."""

import math
import threading

from systemone._clock import monotonic
from systemone._scheduling.stalls import SHORTEST_SILENCE
from systemone._scheduling.ticket import Ticket
from systemone._transport.faults import STALLED, timed_out
from systemone._transport.messages import HttpRequest
from systemone.errors import APITimeoutError

_CHECK_AGAIN_SHARE = 0.1  # of the silence so far, since other requests may be answered meanwhile
_TIMER_ERROR = 0.02  # seconds by which a timer may fire early
_HELD_UP = 0.25  # seconds; a check that is so late shows that this process was blocked or suspended


class AttemptLimit:
    """The time limit of one attempt.

    An attempt ends at its call's deadline, at its `attempt_timeout`, or else when it is judged to have stalled.
    """

    __slots__ = ("_check_after", "_fixed_limit", "_has_stalled", "_lock", "_started_at", "_ticket", "_was_held_up")

    def __init__(self, ticket: Ticket, lock: threading.RLock) -> None:
        self._ticket = ticket
        self._lock = lock  # the scheduler's
        self._started_at = monotonic()
        self._check_after = SHORTEST_SILENCE  # the silence at which the next check is due
        self._fixed_limit = math.inf
        self._has_stalled = False
        self._was_held_up = False

    def left(self) -> float:
        if self._has_stalled:
            return 0.0
        left = self._ticket.deadline.left()
        attempt_timeout = self._ticket.retries.attempt_timeout
        if attempt_timeout is None:
            return left
        return min(left, attempt_timeout - self._silence())

    def remaining(self) -> float:
        left = self.left()
        if left <= 0:
            raise TimeoutError
        return left

    def check(self) -> float:
        left = self.left()
        if left <= 0 or self._ticket.retries.attempt_timeout is not None:
            return left
        silence = self._silence()
        lateness = silence - self._check_after
        if lateness > _HELD_UP and not self._was_held_up:  # the reply may be waiting to be read
            self._was_held_up = True
            self._check_after = silence + min(lateness, SHORTEST_SILENCE)
        if silence < self._check_after - _TIMER_ERROR:
            return min(left, self._check_after - silence)
        with self._lock:
            allowed = self._ticket.policy.stalls.silence_allowed(self._ticket)
            if silence >= allowed - _TIMER_ERROR:
                self._give_up()
                return 0.0
        self._check_after = min(allowed, silence * (1 + _CHECK_AGAIN_SHARE))
        return min(left, self._check_after - silence)

    def fixed_limit(self) -> float:
        left = self.remaining()
        if self._ticket.retries.attempt_timeout is not None:
            return left
        with self._lock:
            self._fixed_limit = self._ticket.policy.silence_allowed_in_advance(self._ticket)
        return min(left, self._fixed_limit)

    def skip_to_its_end(self) -> None:
        while (seconds := self.check()) > 0:
            self._started_at -= seconds
            self._ticket.deadline.shorten(seconds)

    def timed_out(self, request: HttpRequest) -> APITimeoutError:
        ticket = self._ticket
        silence = self._silence()
        if ticket.deadline.left() <= _TIMER_ERROR:
            return timed_out(request, ticket.deadline)
        if silence >= self._fixed_limit - _TIMER_ERROR:
            with self._lock:
                self._give_up()
        if self._has_stalled:
            return APITimeoutError(f"No reply from {request.server} within {silence:.1f} s. Try again.", code=STALLED)
        attempt_timeout = ticket.retries.attempt_timeout
        if attempt_timeout is not None and silence >= attempt_timeout - _TIMER_ERROR:
            advice = "Try again, or raise the attempt_timeout of retries=."
            return APITimeoutError(f"No reply from {request.server} within {attempt_timeout:g} s. {advice}")
        return timed_out(request, ticket.deadline)

    def _silence(self) -> float:
        return monotonic() - self._started_at

    def _give_up(self) -> None:
        if self._has_stalled:
            return
        self._has_stalled = True
        self._ticket.policy.stalls.note_stall(self._ticket)
        self._ticket.stalls += 1
        self._ticket.seconds_stalled += self._silence()
