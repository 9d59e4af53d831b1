"""Decides, for one key at one model, which requests are held back, dropped and tried again.

1. A request is held back only on evidence, which expires: refusals (`Throttle`), or a server's own queue (`Backlog`).
2. `Retry-After` binds only the request that was told it.
3. A refusal is free and a lost call is not. So a refused request goes on until its deadline, unless for 70 seconds none
   was admitted, or all of its size were refused; or unless only first tries are. A row outlasts an outage too.
4. Any other passing fault has the usual retries. A row has more while others are answered, since a run has many rows.
5. A queued call is dropped if it could not be answered in time, or probably could not while a later one could.
6. With a backup at hand, a request waits neither for a provider that is throttling nor for one that is down.
"""

import math
from collections import defaultdict

from systemone._scheduling.backlog import EVIDENCE, Backlog
from systemone._scheduling.breaker import Breaker
from systemone._scheduling.faults import RETRIED, Fault
from systemone._scheduling.limits import Limit
from systemone._scheduling.throttle import Throttle
from systemone._scheduling.ticket import Ticket

PATIENCE = 70.0  # seconds, which outlast a limit by the minute
_LONGEST_BACKOFF = 2  # doublings, for a request that goes on and on
_ROW_RETRIES = 4  # times the usual


class Policy:
    def __init__(self, breaker: Breaker, max_concurrency: int, adapts: bool) -> None:
        self.wanted_at = self.busy_until = -math.inf
        self._breaker = breaker
        self._adapts = adapts
        # By size, since a limit on tokens refuses large requests while it admits small ones.
        self._throttles: defaultdict[int, Throttle] = defaultdict(lambda: Throttle(max_concurrency))
        self._backlog = Backlog()
        self._newest_answered = -math.inf  # when it was sent
        self._refusals: dict[int, tuple[float, float]] = {}  # by size: the first and the last since one was answered

    def limits_for(self, ticket: Ticket, now: float) -> tuple[Limit, ...]:
        throttle = () if ticket.has_backup else (self._throttles[ticket.size],)
        if self._backlog.applies_to(ticket, now):
            return (*throttle, self._backlog)
        return throttle

    def reason_to_skip(self, ticket: Ticket, now: float) -> Fault | None:
        if self._throttles[ticket.size].delay(now):
            return Fault.THROTTLED
        if ticket.failures:
            return None
        return self._breaker.reason_to_skip(ticket, now)

    def is_too_late(self, ticket: Ticket, last_in_line: Ticket, now: float) -> bool:
        left, timeout = ticket.deadline.left(), ticket.deadline.seconds
        if ticket.run is not None or left > 0.9 * timeout:
            return False
        if self._backlog.applies_to(ticket, now):
            return left < timeout / 2
        latencies = self._backlog.recent_latencies(ticket, now) or [0.0]
        needed = 1.3 * latencies[len(latencies) // 2]
        is_hopeless = len(latencies) >= EVIDENCE and left < latencies[0]
        return is_hopeless or left < needed < last_in_line.deadline.left()

    def note_leaving(self, ticket: Ticket, now: float) -> None:
        self._backlog.in_flight += 1
        self.busy_until = now + ticket.deadline.seconds
        if ticket.has_backup:
            self._throttles[ticket.size].note_leaving(ticket, now, False)

    def note_return(self, ticket: Ticket, now: float) -> None:
        """Hear that a turn has ended, in whatever way."""
        self._backlog.in_flight -= 1
        self._throttles[ticket.size].forget(ticket)
        self.busy_until = now

    def note_answer(self, ticket: Ticket, now: float) -> None:
        self._newest_answered = max(self._newest_answered, ticket.sent_at)
        self._refusals.pop(ticket.size, None)
        self._throttles[ticket.size].note_answer(ticket, now)
        self._backlog.note_answer(ticket, now)
        self._breaker.note_answer(ticket)

    def note_failure(self, ticket: Ticket, fault: Fault, now: float) -> None:
        ticket.failures += 1
        ticket.first_failed_at = min(ticket.first_failed_at, now)
        self._breaker.note_failure(ticket, fault, now)
        if fault is Fault.TIMED_OUT:
            self._backlog.note_timeout(ticket, now)
        if fault is Fault.THROTTLED and self._adapts:
            self._throttles[ticket.size].note_refusal(ticket, now)
            first, last = self._refusals.get(ticket.size, (now, now))
            if now - last >= PATIENCE:
                first = now
            self._refusals[ticket.size] = first, now

    def backoff(self, ticket: Ticket, fault: Fault, asked: float | None, now: float) -> float | None:
        """Return the seconds to wait before trying a failed request again, or `None` if that is its end."""
        retries, left = ticket.retries, ticket.deadline.left()
        if fault not in RETRIED or not retries.count:
            return None
        if fault is Fault.THROTTLED and ticket.has_backup and (asked or self._throttles[ticket.size].delay(now)):
            return None
        doublings = ticket.retries_used
        if self._is_worth_waiting(ticket, fault, now):
            doublings = min(ticket.failures - 1, _LONGEST_BACKOFF)
        elif ticket.retries_used < retries.count:
            ticket.retries_used += 1
        elif self._fails_alone(ticket, fault) and ticket.failures <= _ROW_RETRIES * retries.count:
            doublings = 0
        else:
            return None
        delay = retries.delay(doublings, asked or None)  # "wait 0 s" is no reason not to back off
        if ticket.run is not None and fault is Fault.THROTTLED and not ticket.has_backup:
            return delay if (asked or 0) <= ticket.deadline.seconds else None  # a row's clock stands still meanwhile
        if asked:
            delay = min(delay, max(asked, left / 2))  # jitter must not cost it its last chance
        return delay if delay < left else None

    def _is_worth_waiting(self, ticket: Ticket, fault: Fault, now: float) -> bool:
        if ticket.has_backup or not self._adapts:
            return False
        if fault is Fault.THROTTLED:
            if self._throttles[ticket.size].are_retries_futile or now - ticket.first_failed_at > 10 * PATIENCE:
                return False
            admitted_at = max(throttle.admitted_at for throttle in self._throttles.values())
            return now - min(admitted_at, self._refusals[ticket.size][0]) < PATIENCE
        if fault is Fault.UNAVAILABLE and ticket.run is not None and not self._fails_alone(ticket, fault):
            return now - self._newest_answered < PATIENCE and bool(self._breaker.open_circuits(ticket))
        return False

    def _fails_alone(self, ticket: Ticket, fault: Fault) -> bool:
        """Return whether it is a row's, and one that left after its first failure was answered."""
        is_rows_last_hope = self._adapts and ticket.run is not None and not ticket.has_backup
        return is_rows_last_hope and self._newest_answered > ticket.first_failed_at
