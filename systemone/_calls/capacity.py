"""How many requests a client keeps in flight, and how long a queued one is worth waiting for."""

import math
import sys
from collections import deque

from systemone._calls.gates import Attempt
from systemone._runtime.slots import Slots
from systemone._transport.faults import OUT_OF_FILES
from systemone.errors import APITimeoutError

_MARGIN = 1.2  # over recent latency
_SLOW_REPLIES_FOR_CUT = 4
_MOST_CUTS = 3  # in a row; if they have not helped, it is not a queue that makes the server slow
_FEWEST_IN_FLIGHT = 4


def usable_connections(wanted: int) -> int:
    """Return how many connections to allow, leaving a quarter of the process's files to the rest of the program."""
    if sys.platform == "win32":
        return wanted
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return wanted if files == resource.RLIM_INFINITY else max(1, min(wanted, files * 3 // 4))


class Capacity:
    """Under overload, a request that is sent too late to be answered is paid for and lost. This keeps it unsent.

    A queued call is dropped once its time left is below recent latency. And where the queue is the server's own, which
    shows as latency that climbs towards the deadline, fewer slots are handed out, so that the queue moves here.
    """

    def __init__(self, most: int) -> None:
        self.slots = Slots(most)
        self._most = most
        self._latencies: deque[float] = deque(maxlen=64)
        self._fastest = math.inf  # since the client was last idle
        self._slow_replies = 0
        self._cuts = 0
        self._cut_at = -math.inf

    def time_needed(self, timeout: float) -> float:
        """Return how much of its deadline a call must still have to be worth sending."""
        latencies = sorted(self._latencies)
        if not latencies:
            return 0.0
        return min(_MARGIN * latencies[len(latencies) * 19 // 20], 0.95 * timeout)

    def record(self, attempt: Attempt, now: float) -> None:
        latency, error = now - attempt.sent_at, attempt.error
        if attempt.is_answered:
            self._latencies.append(latency)
            self._fastest = latency if attempt.in_flight == 1 else min(self._fastest, latency)
            self._adjust(attempt, latency, now)
        elif isinstance(error, APITimeoutError):
            self._adjust(attempt, latency, now)
        elif error is not None and error.code == OUT_OF_FILES and self.slots.taken > 1:
            self.slots.limit = min(self.slots.limit, self.slots.taken - 1)
            attempt.is_unsent = True

    def _adjust(self, attempt: Attempt, latency: float, now: float) -> None:
        target = max(attempt.context.deadline.seconds / 4, 2 * self._fastest)
        if latency < 1.5 * target:
            self._slow_replies = self._cuts = 0
            if self.slots.limit < self._most and attempt.is_answered:
                self.slots.limit = max(self.slots.limit, self._fitting(attempt, latency, target))
        elif attempt.sent_at > self._cut_at:
            self._slow_replies += 1
            if self._slow_replies >= _SLOW_REPLIES_FOR_CUT:
                self._slow_replies, self._cut_at = 0, now
                self._cuts += 1
                self.slots.limit = min(self.slots.limit, self._fitting(attempt, latency, target))
            if self._cuts > _MOST_CUTS:
                self.slots.limit, self._fastest, self._cuts = self._most, latency, 0

    def _fitting(self, attempt: Attempt, latency: float, target: float) -> int:
        """Return how many requests in flight would give the target latency, if it is in proportion to them."""
        wanted = attempt.in_flight * target / max(latency, 1e-6)
        return int(min(self._most, max(_FEWEST_IN_FLIGHT, wanted)))
