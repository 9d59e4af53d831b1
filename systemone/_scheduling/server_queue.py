"""Notices a server that queues requests until they time out, and moves that queue here, where waiting is free.

Such a server refuses nothing, so the throttle cannot see it. It works on requests whose callers have gone, and soon
answers none in time.
"""

import itertools
import math
from collections import deque
from collections.abc import Sized
from typing import NamedTuple

from systemone._scheduling.gates import Gate
from systemone._scheduling.ticket import Ticket

_EVIDENCE = 8  # answers; a long tail of latency does not give so many slow ones in a row
_ANSWERS_KEPT = 1024  # enough to count those of a whole timeout
_LATEST_ANSWERS = 32  # those that say how long a request takes now
_FRESH_SECONDS = 60.0  # an older answer says nothing of that
_LASTS_FOR = 3  # timeouts, after the last sign of a queue
_SIMILAR_TIMEOUT = 2  # a call with more than so many times the seconds can afford the server's queue
_SLOW_SHARE = 2 / 3  # of the time that a request waited in vain: answers that took this long came from the same queue
_SLOWDOWN = 2  # times the quickest answer; a model that was never this much quicker is slow, and has no queue
_TARGET_SHARE = 1 / 4  # of the timeout, which an answer should take once fewer requests are in flight
_FEWEST_IN_FLIGHT = 2  # so that the server has its next request at hand
_IN_TIME_SHARE = 1 / 2  # of the timeout: an answer this quick shows that the cap helps
_ROOMY_SHARE = 1 / 5  # of the timeout: an answer this quick shows that the server could take more
_GROWTH = 0.25  # requests in flight, for each such answer


class _Answer(NamedTuple):
    """When an answer came, and how long it took."""

    came_at: float
    latency: float
    size: int


class ServerQueue(Gate):
    """A gate that caps the requests in flight, once timeouts show that they pile up in the server's own queue.

    It holds only calls that have about as little time as the one that timed out.
    """

    is_advisory = True

    def __init__(self, in_flight: Sized) -> None:
        self._in_flight = in_flight
        self._answers: deque[_Answer] = deque(maxlen=_ANSWERS_KEPT)
        self._quickest: dict[int, float] = {}  # by size
        self._cap = math.inf
        self._timeout = 0.0  # of the call that showed the queue
        self._capped_at = -math.inf
        self._ends_at = -math.inf

    def applies_to(self, ticket: Ticket, now: float) -> bool:
        return now < self._ends_at and ticket.deadline.seconds <= _SIMILAR_TIMEOUT * self._timeout

    def delay(self, now: float) -> float:
        if len(self._in_flight) < self._cap:
            return 0.0
        return max(self._ends_at - now, 0.0)

    def seconds_needed(self, ticket: Ticket, now: float) -> float:
        """Return the least time that an answer to this request can be expected to take, or 0 if that is not known."""
        if self.applies_to(ticket, now):
            return _IN_TIME_SHARE * ticket.deadline.seconds
        latencies = []
        for answer in itertools.islice(reversed(self._answers), _LATEST_ANSWERS):
            if answer.size == ticket.size and answer.came_at > now - _FRESH_SECONDS:
                latencies.append(answer.latency)
        if len(latencies) < _EVIDENCE:
            return 0.0
        return min(latencies)

    def note_answer(self, ticket: Ticket, now: float) -> None:
        latency = now - ticket.sent_at
        self._answers.append(_Answer(now, latency, ticket.size))
        if latency < self._quickest.get(ticket.size, math.inf):
            self._quickest[ticket.size] = latency
        if now >= self._ends_at:
            return
        cap_is_in_use = len(self._in_flight) + 1 >= self._cap
        if cap_is_in_use and latency < _IN_TIME_SHARE * self._timeout:
            self._ends_at = now + _LASTS_FOR * self._timeout
        if latency < _ROOMY_SHARE * self._timeout:
            self._cap += _GROWTH

    def note_timeout(self, ticket: Ticket, now: float) -> None:
        timeout = ticket.deadline.seconds
        if self.applies_to(ticket, now):
            # After the cap is set, the server still has to get through requests whose callers have gone.
            is_working_off_the_abandoned = self._answers[-1].came_at < self._capped_at + timeout
            if is_working_off_the_abandoned:
                self._ends_at = now + _LASTS_FOR * timeout
        left_before_the_cap_worked = ticket.sent_at <= self._capped_at + timeout
        if left_before_the_cap_worked:
            return
        # The server gave this many answers in one timeout. With a share of them in flight, each takes that share of it.
        recent = [answer for answer in self._answers if answer.came_at > now - timeout]
        if self._have_slowed(recent[-_EVIDENCE:], waited=now - ticket.sent_at):
            self._cap = max(_TARGET_SHARE * len(recent), _FEWEST_IN_FLIGHT)
            self._timeout = timeout
            self._capped_at = now
            self._ends_at = now + _LASTS_FOR * timeout

    def _have_slowed(self, answers: list[_Answer], waited: float) -> bool:
        slow = _SLOW_SHARE * waited
        for answer in answers:
            was_once_quick = _SLOWDOWN * self._quickest[answer.size] < slow
            if answer.latency <= slow or not was_once_quick:
                return False
        return len(answers) == _EVIDENCE
