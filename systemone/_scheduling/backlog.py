"""Notices a server that queues requests until they time out, and moves that queue here, where waiting is free."""

import math
from collections import deque

from systemone._scheduling.limits import Limit
from systemone._scheduling.ticket import Ticket

EVIDENCE = 8  # answers


class Backlog(Limit):
    """It limits the requests in flight only for calls that have about as little time as the one that timed out."""

    is_advice = True

    def __init__(self) -> None:
        self.in_flight = 0
        self._answers: deque[tuple[float, float, int]] = deque(maxlen=1024)  # each one's time, latency and size
        self._quickest: dict[int, float] = {}  # by size
        self._most = math.inf
        self._timeout = 0.0
        self._cut_at = self._ends_at = -math.inf

    def applies_to(self, ticket: Ticket, now: float) -> bool:
        return now < self._ends_at and ticket.deadline.seconds <= 2 * self._timeout

    def delay(self, now: float) -> float:
        if self.in_flight < self._most:
            return 0.0
        return max(self._ends_at - now, 0.0)

    def recent_latencies(self, ticket: Ticket, now: float) -> list[float]:
        """Return what the last requests of its size took, in ascending order."""
        last = [self._answers[-index] for index in range(1, min(len(self._answers), 4 * EVIDENCE) + 1)]
        since = now - max(3 * ticket.deadline.seconds, 60)
        return sorted(latency for at, latency, size in last if at > since and size == ticket.size)

    def note_answer(self, ticket: Ticket, now: float) -> None:
        latency = now - ticket.sent_at
        self._answers.append((now, latency, ticket.size))
        self._quickest[ticket.size] = min(latency, self._quickest.get(ticket.size, latency))
        if now < self._ends_at and latency < self._timeout / 2:  # if none is this quick, no queue was to blame
            if self.in_flight + 1 >= self._most:
                self._ends_at = now + 3 * self._timeout
            if latency < self._timeout / 5:
                self._most += 0.25

    def note_timeout(self, ticket: Ticket, now: float) -> None:
        waited, timeout = now - ticket.sent_at, ticket.deadline.seconds
        if self.applies_to(ticket, now) and self._answers[-1][0] < self._cut_at + timeout:
            self._ends_at = now + 3 * timeout  # the server is still working through what was abandoned
        recent = [(latency, size) for at, latency, size in self._answers if at > now - timeout]
        # Large states, or a slow model, never were quick. A long tail does not give so many slow answers in a row.
        have_slowed = [latency > waited * 2 / 3 > 2 * self._quickest[size] for latency, size in recent[-EVIDENCE:]]
        if sum(have_slowed) == EVIDENCE and ticket.sent_at > self._cut_at + timeout:
            self._most = max(len(recent) / 4, 2)
            self._timeout, self._cut_at, self._ends_at = timeout, now, now + 3 * timeout
