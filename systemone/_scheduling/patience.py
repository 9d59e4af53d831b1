"""Decides whether a failed request is tried again, and after how long.

1. A refusal is free, and a lost call is not. So a refused request goes on for as long as its outage is short.
2. Any other passing fault gets the usual retries.
3. A run has many rows and nobody waiting for any one of them. So a row also sits out a short outage, and has more
   retries while other requests are answered. Its clock stands still between its tries.
4. A request that has a backup waits for nothing beyond its usual retries.
"""

from typing import NamedTuple

from systemone._scheduling.faults import Fault
from systemone._scheduling.health import PATIENCE, Health, Outage
from systemone._scheduling.ticket import Ticket

_LONGEST_FAILING = 10 * PATIENCE  # seconds, which end a request that alone is never let in
_MOST_DOUBLINGS_WHEN_REFUSED = 2  # longer waits would leave a limit unused once it opens
_ROW_RETRIES = 4  # times the usual; at one failure in ten, the usual alone would lose a row in a thousand
_RETRIES_BEFORE_DOUBT = 2  # times the usual; a witness costs a request, so a brief outage should need none


class Failure(NamedTuple):
    """The circumstances of a try that failed."""

    asked: float | None  # the seconds that the server asked to wait
    outage: Outage
    is_paced: bool  # whether the throttle is holding requests back
    is_working_on_others: bool  # whether the server still has requests that left before this try


def usual_backoff(ticket: Ticket, asked: float | None) -> float | None:
    """Return the seconds before the next of the usual retries, or `None` if they are used up."""
    if ticket.retries_used >= ticket.retries.count:
        return None
    ticket.retries_used += 1
    return ticket.retries.delay(ticket.retries_used - 1, asked)


def patient_backoff(ticket: Ticket, failure: Failure, health: Health, now: float) -> float | None:
    """Return the seconds to wait for a request that has nowhere else to go, or `None` if that is its end."""
    if now - ticket.first_failed_at > _LONGEST_FAILING:
        return None
    if ticket.fault is Fault.THROTTLED:
        if failure.outage.is_short(now):
            return _backoff_when_refused(ticket, failure)
        return usual_backoff(ticket, failure.asked)
    has_usual_retries = ticket.retries_used < ticket.retries.count
    if has_usual_retries or ticket.run is None or _may_be_set_up_wrongly(ticket, health):
        return usual_backoff(ticket, failure.asked)
    if health.has_answered_since(ticket.fault_since) and not failure.outage.is_down:
        return _backoff_of_a_lone_row(ticket, failure)
    return _backoff_in_an_outage(ticket, failure, now)


def _backoff_when_refused(ticket: Ticket, failure: Failure) -> float:
    if failure.is_paced:  # longer waits would send no fewer requests, and would only use up this one's time
        return ticket.retries.delay(0, failure.asked)
    doublings = min(ticket.failures - 1, _MOST_DOUBLINGS_WHEN_REFUSED)
    return ticket.retries.delay(doublings, failure.asked)


def _backoff_of_a_lone_row(ticket: Ticket, failure: Failure) -> float | None:
    """For a row that fails while other requests are answered."""
    if ticket.fault is Fault.BUSY and failure.is_working_on_others:  # so it may be a limit on requests at once
        return _backoff_when_refused(ticket, failure)
    if ticket.retries_used >= _ROW_RETRIES * ticket.retries.count:
        return None
    ticket.retries_used += 1
    return ticket.retries.delay(0, failure.asked)


def _backoff_in_an_outage(ticket: Ticket, failure: Failure, now: float) -> float | None:
    assert ticket.run is not None
    retries = ticket.retries
    if not failure.outage.is_short(now):
        return None
    # Bad rows that stand together look just like an outage, and take up all of a run's places.
    if ticket.failures > _RETRIES_BEFORE_DOUBT * retries.count and not ticket.has_asked_for_witness:
        ticket.has_asked_for_witness = True
        ticket.run.ask_for_witness()
    # The waits go on doubling even if the server asks for less, since these tries may be billed.
    return max(retries.delay(ticket.failures - 1, None), failure.asked or 0.0)


def _may_be_set_up_wrongly(ticket: Ticket, health: Health) -> bool:
    """Silence from a model that has never answered is more often a wrong address or timeout than an outage."""
    is_silence = ticket.fault in (Fault.UNREACHABLE, Fault.LOST, Fault.TIMED_OUT)
    return is_silence and not health.has_ever_answered


def within_deadline(ticket: Ticket, delay: float, asked: float | None) -> float | None:
    """Return the wait of a request whose clock runs, or `None` if it has no time for another try."""
    left = ticket.deadline.left()
    if asked is not None:
        delay = min(delay, max(asked, left / 2))  # jitter must not cost it its last chance
    if delay >= left:
        return None
    return delay


def within_rows_time(ticket: Ticket, delay: float, asked: float | None, health: Health) -> float | None:
    """Return the wait of a row whose clock stands still meanwhile, or `None` if it has no time for another try."""
    deadline = ticket.deadline
    if asked is not None and asked > deadline.seconds:
        return None
    if deadline.left() > 0:
        return delay
    # An outage may swallow a request without a word, which shows only when the row's time is up.
    if _may_be_set_up_wrongly(ticket, health) or not deadline.renew_once():
        return None
    return delay
