"""Decides whether a failed request is tried again, and after how long.

1. A refusal is free, and a lost call is not. So a refused request goes on for as long as it may yet get in.
2. Any other transient failure gets the usual retries.
3. A run has many rows and nobody waiting for any one of them. So a row also waits out a short outage, and has more
   retries while other requests are answered. Its clock stands still between its tries.
4. A request that has a backup waits for nothing beyond its usual retries.

A row that keeps failing may be a bad row, or the model may be down. To tell which, the run is asked for a probe: a
request about another row. If the probe is answered, the row "fails alone", and does not wait as for an outage.
"""

from dataclasses import dataclass

from systemone._scheduling.faults import Fault
from systemone._scheduling.health import RETRY_WINDOW, Health, Outage
from systemone._scheduling.retry import Retry
from systemone._scheduling.ticket import Ticket

_LONGEST_FAILING = 10 * RETRY_WINDOW  # seconds, which end a request that alone is never let in
_MOST_DOUBLINGS_WHEN_REFUSED = 2  # longer waits would leave a limit unused once it opens
_ROW_RETRIES = 4  # times the usual; at one failure in ten, the usual alone would lose a row in a thousand
_RETRIES_BEFORE_DOUBT = 2  # times the usual; a probe costs a request, so a brief outage should need none
_LONE_TIMEOUTS_FORGIVEN = 1  # an outage may swallow a request, and end long before the row's time does
_IN_AN_OUTAGE = Retry()  # the least waits beyond the usual retries, or a user's short ones would flood a server


@dataclass(slots=True, eq=False, repr=False)
class FailedTry:
    """A try that met a transient failure, and its circumstances."""

    ticket: Ticket
    now: float
    asked: float | None  # the seconds that the server asked to wait
    health: Health
    outage: Outage
    is_paced: bool  # whether the throttle is holding requests back
    is_working_on_others: bool  # whether the server still has requests that left before this try

    def backoff(self, *, has_extended_retries: bool) -> float | None:
        """Return the seconds to wait before the next try, or `None` if there is none."""
        delay = self._extended_backoff() if has_extended_retries else self._usual_backoff()
        if delay is None:
            return None
        if not self.ticket.waits_off_the_clock:
            return self._within_deadline(delay)
        if self._row_has_time():
            return delay
        return None

    def _usual_backoff(self) -> float | None:
        ticket = self.ticket
        if ticket.retries_used >= ticket.retries.count:
            return None
        ticket.retries_used += 1
        return ticket.retries.delay(ticket.retries_used - 1, self.asked)

    def _extended_backoff(self) -> float | None:
        ticket = self.ticket
        if self.now - ticket.first_failed_at > _LONGEST_FAILING:
            return None
        if ticket.fault is Fault.THROTTLED:
            if self._may_yet_get_in():
                return self._backoff_when_refused()
            return self._usual_backoff()
        has_usual_retries = ticket.retries_used < ticket.retries.count
        is_row = ticket.run is not None
        if has_usual_retries or not is_row:
            return self._usual_backoff()
        if self._may_be_set_up_wrongly():
            return self._usual_backoff()
        if self._fails_alone():
            return self._backoff_of_a_lone_row()
        return self._backoff_in_an_outage()

    def _may_yet_get_in(self) -> bool:
        if not self._is_outage_short():
            return False
        # A server that admits only first tries has no limit, but something against these requests.
        hopeful_since = max(self.ticket.first_failed_at, self.health.retry_admitted_at)
        return self.is_working_on_others or self.now - hopeful_since < RETRY_WINDOW

    def _backoff_when_refused(self) -> float:
        if self.is_paced:  # longer waits would send no fewer requests, and would only use up this one's time
            return self.ticket.retries.delay(0, self.asked)
        doublings = min(self.ticket.failures - 1, _MOST_DOUBLINGS_WHEN_REFUSED)
        return self.ticket.retries.delay(doublings, self.asked)

    def _backoff_of_a_lone_row(self) -> float | None:
        ticket = self.ticket
        if ticket.fault is Fault.BUSY and self.is_working_on_others:  # so it may be a limit on requests at once
            return self._backoff_when_refused()
        if ticket.retries_used >= _ROW_RETRIES * ticket.retries.count:
            return None
        ticket.retries_used += 1
        return ticket.retries.delay(0, self.asked)

    def _backoff_in_an_outage(self) -> float | None:
        ticket = self.ticket
        if not self._is_outage_short():
            return None
        if ticket.failures > _RETRIES_BEFORE_DOUBT * ticket.retries.count:
            self._ask_for_probe()
        retried = ticket.failures - 1
        retried_beyond_the_usual = retried - ticket.retries.count
        usual = ticket.retries.delay(retried, None)
        least = _IN_AN_OUTAGE.delay(retried_beyond_the_usual, None)
        return max(usual, least, self.asked or 0.0)

    def _within_deadline(self, delay: float) -> float | None:
        left = self.ticket.deadline.left()
        if self.asked is not None:
            delay = min(delay, max(self.asked, left / 2))  # jitter must not cost it its last chance
        if delay >= left:
            return None
        return delay

    def _row_has_time(self) -> bool:
        """An outage may swallow requests, or fail them slowly. So a row whose time is up may get that time again."""
        ticket = self.ticket
        deadline = ticket.deadline
        if self.asked is not None and self.asked > deadline.seconds:
            return False
        if deadline.left() > 0:
            return True
        if self._may_be_set_up_wrongly() or not self._is_outage_short():
            return False
        if self._fails_alone():
            ticket.lone_timeouts += 1
            if ticket.lone_timeouts > _LONE_TIMEOUTS_FORGIVEN:
                return False
        else:
            self._ask_for_probe()  # at once, since each try takes long and may be billed
        deadline.renew()
        return True

    def _fails_alone(self) -> bool:
        """Return whether the model is answering other requests, and not merely was when this one began to fail."""
        ticket = self.ticket
        health = self.health
        if self.outage.is_down:
            return False
        if not health.has_answered_since(ticket.failing_since):
            return False
        if health.answered_at > ticket.previous_try_at:
            return True
        # Nothing was answered since the previous try, so only a probe can show that the model works.
        assert ticket.run is not None
        probe_asked_at = ticket.run.asked_for_probe_at
        if probe_asked_at <= ticket.failing_since:
            return False
        return health.has_answered_since(probe_asked_at)

    def _is_outage_short(self) -> bool:
        return self.outage.is_short_for(self.ticket, self.now)

    def _may_be_set_up_wrongly(self) -> bool:
        """Nothing but silence from a server is more often a wrong address or timeout than an outage."""
        if self.health.has_ever_replied:
            return False
        run = self.ticket.run
        return run is None or not run.has_answered_rows

    def _ask_for_probe(self) -> None:
        """Bad rows that stand together look just like an outage, and take up all of a run's places."""
        run = self.ticket.run
        if run is None:
            return
        if run.asked_for_probe_at <= self.ticket.failing_since:  # one probe serves all the rows that are failing
            run.asked_for_probe_at = self.now
            run.ask_for_probe()
