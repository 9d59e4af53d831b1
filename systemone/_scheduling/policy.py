"""What is known of one key at one model, and what follows for its requests.

A request is held back only on evidence, which expires: refusals (`Throttle`), or a server's own queue (`ServerQueue`).
`Retry-After` binds only the request that was told it. `retry_rules` has the rules for trying again.
"""

import copy
import math
from collections import defaultdict

from systemone._scheduling.faults import Fault
from systemone._scheduling.gates import Gate
from systemone._scheduling.health import Health, Outage
from systemone._scheduling.retry_rules import FailedTry
from systemone._scheduling.server_queue import ServerQueue
from systemone._scheduling.stalls import Stalls
from systemone._scheduling.throttle import Throttle
from systemone._scheduling.ticket import Ticket
from systemone.errors import SystemOneError


class Policy:
    """Decides, for one key at one model, which gates hold a request and whether a failed one is retried.

    Unless it `adapts`, as for a scripted server, each request gets its usual retries and nothing more.
    """

    def __init__(self, health: Health, stalls: Stalls, adapts: bool) -> None:
        self.stalls = stalls
        self.wanted_at = -math.inf
        self.busy_until = -math.inf
        self._health = health
        self._adapts = adapts
        # By size, since a limit on tokens refuses large requests while it admits small ones.
        self._throttles: defaultdict[int, Throttle] = defaultdict(Throttle)
        self._in_flight: dict[Ticket, None] = {}  # in the order that they left
        self._server_queue = ServerQueue(self._in_flight)

    def gates_for(self, ticket: Ticket, now: float) -> tuple[Gate, ...]:
        gates: tuple[Gate, ...] = ()
        if not ticket.has_backup:  # or else it goes to the backup in place of waiting
            gates += (self._throttles[ticket.size],)
        if self._server_queue.applies_to(ticket, now):
            gates += (self._server_queue,)
        return gates

    def reason_to_skip(self, ticket: Ticket, now: float) -> Fault | None:
        """Return why a request that has a backup should go to that, if it should."""
        if self._throttles[ticket.size].delay(now):
            return Fault.THROTTLED
        if ticket.failures:  # it was let in, and has its usual retries
            return None
        return self._health.reason_to_skip(ticket, now)

    def is_too_late(self, ticket: Ticket, now: float) -> bool:
        """Return whether a call has waited until its answer would be paid for, and come after its deadline."""
        if ticket.run is not None or not ticket.has_waited:
            return False
        return ticket.deadline.left() < self._server_queue.seconds_needed(ticket, now)

    def refusal_behind(self, ticket: Ticket, now: float) -> SystemOneError | None:
        return copy.copy(self._health.refusal_behind(ticket, now))

    def silence_allowed_in_advance(self, ticket: Ticket) -> float:
        return self.stalls.silence_allowed_in_advance(ticket, len(self._in_flight))

    def note_leaving(self, ticket: Ticket, now: float) -> None:
        self._in_flight[ticket] = None
        self.busy_until = now + ticket.deadline.seconds
        if ticket.has_backup:  # the throttle is not among its gates, and must count it all the same
            self._throttles[ticket.size].note_leaving(ticket, now, has_queued=False)

    def note_return(self, ticket: Ticket, now: float) -> None:
        """Hear that a turn has ended, in whatever way."""
        if ticket in self._in_flight:
            del self._in_flight[ticket]
            self.busy_until = now

    def note_answer(self, ticket: Ticket, now: float) -> None:
        self._server_queue.note_answer(ticket, now)
        self._health.note_answer(ticket, now)
        self.stalls.note_answer(ticket, now)

    def note_failure(self, ticket: Ticket, error: SystemOneError, fault: Fault, now: float) -> float | None:
        """Return the seconds to wait before trying the request again, or `None` if that is its end."""
        concerns_the_model = fault.meaning.falls_back
        if not concerns_the_model:
            return None
        if fault is Fault.STALLED:  # it is no sign of an outage or of a queue, and it has waited long enough
            ticket.retries_used += 1
            return 0.0
        asked = error.retry_after
        throttle = self._throttles[ticket.size]
        if fault in (Fault.THROTTLED, Fault.BUSY):
            ticket.was_turned_away = True
        if fault is Fault.BUSY and self._adapts and self._health.is_busy_a_limit(now):
            fault = Fault.THROTTLED
        if fault is Fault.TIMED_OUT:
            self._server_queue.note_timeout(ticket, now)
        ticket.note_failure(fault, now)
        outage = self._health.note_failure(ticket, fault, now)
        if fault is Fault.THROTTLED and self._adapts and _is_worth_slowing_down(ticket, asked, outage, now):
            throttle.note_refusal(ticket, now)
            outage.refusal = _for_other_calls(error)
        if not fault.meaning.is_retried or not ticket.retries.count:
            return None
        if asked == 0:  # "wait 0 s" is no reason not to back off
            asked = None
        must_sit_out_throttling = False
        if fault is Fault.THROTTLED:
            must_sit_out_throttling = asked is not None or throttle.delay(now) > 0
        if ticket.has_backup and must_sit_out_throttling:
            return None
        oldest_in_flight = next(iter(self._in_flight))
        failed = FailedTry(
            ticket,
            now,
            asked,
            self._health,
            outage,
            is_paced=throttle.is_holding(now),
            is_working_on_others=oldest_in_flight is not ticket,
        )
        return failed.backoff(has_extended_retries=self._adapts and not ticket.has_backup)


def _is_worth_slowing_down(ticket: Ticket, asked: float | None, outage: Outage, now: float) -> bool:
    """Requests queue only for a limit that they could wait out. One that has a backup goes there, and never queues."""
    if ticket.has_backup:
        return True
    if asked is not None and asked > ticket.deadline.seconds:
        return False
    return outage.is_short_for(ticket, now)


def _for_other_calls(error: SystemOneError) -> SystemOneError:
    """Copy a refusal without its body and its id, which belong to the call that got it."""
    message = f"{error} The server refused every request until this call's time was up."
    return type(error)(message, status=error.status, code=error.code, retry_after=error.retry_after)
