"""The one judgement of whether a model is down. Retries, fallbacks and runs all go by it.

An outage begins with a failure, and ends with the next answer. What it means depends on how far it has got:

- Once three requests have failed, the model is down, and a call that has a backup skips it.
- Until it has lasted 70 seconds it is short, so refused requests and the rows of a run wait for its end.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from systemone._scheduling.faults import Fault
from systemone._scheduling.ticket import CallRecord, Ticket
from systemone.errors import SystemOneError

RETRY_WINDOW = 70.0  # seconds, which outlast a limit by the minute

_REQUESTS_FOR_DOWN = 3  # one or two may be chance, or bad input
_FIRST_REST = 5.0  # seconds for which a model that is down is skipped; they double with each probe that fails
_LONGEST_REST = 60.0
_SIMILAR_TIMEOUT = 1.5  # a call with up to so many times the seconds would probably time out too
_LIMIT_MEMORY = 5.0  # seconds for which an admitted retry shows that "busy" is this server's word for a limit

_SILENCES = (Fault.UNREACHABLE, Fault.LOST, Fault.TIMED_OUT, Fault.OUT_OF_FILES)
# Two of the scopes that an outage can have. A scope says which requests an outage concerns: see `_scope_of`.
_EVERYONE = "everyone"
_HASTY_CALLS = "hasty calls"  # those with about as little time as the calls that timed out


@dataclass(slots=True, eq=False, repr=False)
class Outage:
    """A series of a model's failures, with no answer between them."""

    fault: Fault  # the latest
    began_at: float
    failed_requests: int = 0
    longest_timeout: float = 0.0  # that a failed request had
    refusal: SystemOneError | None = None  # the latest, for the calls that wait in vain
    rest: float = _FIRST_REST
    probe_at: float = 0.0
    prober: CallRecord | None = None  # the call that is finding out whether the model is back

    @property
    def is_down(self) -> bool:
        return self.failed_requests >= _REQUESTS_FOR_DOWN

    def is_short_for(self, ticket: Ticket, now: float) -> bool:
        began_at = self.began_at
        if ticket.run is not None:  # what failed before the run began may have been another outage
            began_at = max(began_at, ticket.run.started_at)
        return now - began_at < RETRY_WINDOW

    def is_forgotten(self, now: float) -> bool:
        """Whether nobody has tried for so long that the next failure should begin a new outage."""
        return now > self.probe_at + RETRY_WINDOW


class Health:
    """Tracks whether one model is down.

    A failure counts only against the requests that would meet it too.
    """

    def __init__(self) -> None:
        self._outages: dict[Hashable, Outage] = {}  # by whom they concern
        self._newest_answered = -math.inf  # when that request left
        self.has_ever_replied = False  # even if only with an error
        self.answered_at = -math.inf
        self.retry_admitted_at = -math.inf  # when a request that had been turned away was last answered

    def has_answered_since(self, moment: float) -> bool:
        """Return whether a request that left at that moment or later was answered."""
        return self._newest_answered >= moment

    def refusal_behind(self, ticket: Ticket, now: float) -> SystemOneError | None:
        """Return the server's error, if it is refusing such requests and has answered none since the call began."""
        outage = self._outages.get(_scope_of(ticket, Fault.THROTTLED))
        if outage is None or outage.is_forgotten(now) or self.has_answered_since(ticket.call.started_at):
            return None
        return outage.refusal

    def is_busy_a_limit(self, now: float) -> bool:
        """Return whether requests that are turned away get in when they try again, as they do at a rate limit."""
        return now - self.retry_admitted_at < _LIMIT_MEMORY

    def note_answer(self, ticket: Ticket, now: float) -> None:
        self._newest_answered = max(self._newest_answered, ticket.sent_at)
        self.has_ever_replied = True
        self.answered_at = now
        if ticket.was_turned_away:
            self.retry_admitted_at = now
        if self._outages:
            for scope in self._outages_for(ticket):
                del self._outages[scope]

    def note_failure(self, ticket: Ticket, fault: Fault, now: float) -> Outage:
        """Return the outage that this failure begins or prolongs."""
        if fault not in _SILENCES:
            self.has_ever_replied = True
        scope = _scope_of(ticket, fault)
        outage = self._outages.get(scope)
        if outage is None or outage.is_forgotten(now):
            self._outages = {other: kept for other, kept in self._outages.items() if not kept.is_forgotten(now)}
            outage = Outage(fault, began_at=now)
            self._outages[scope] = outage
        if scope not in ticket.counted_against:  # a request counts once, however often it is tried
            ticket.counted_against += (scope,)
            outage.failed_requests += 1
        outage.fault = fault
        outage.longest_timeout = max(outage.longest_timeout, ticket.deadline.seconds)
        outage.probe_at = now + outage.rest
        return outage

    def reason_to_skip(self, ticket: Ticket, now: float) -> Fault | None:
        """Return why the model is not worth trying, unless it is this call's turn to find out whether it is back."""
        outages = []
        for outage in self._outages_for(ticket).values():
            if outage.is_down and outage.prober is not ticket.call:
                outages.append(outage)
        for outage in outages:
            if now < outage.probe_at:
                return outage.fault
        # Every rest is over, so this call is the probe. Others go on skipping the model while it finds out.
        for outage in outages:
            outage.prober = ticket.call
            outage.rest = min(2 * outage.rest, _LONGEST_REST)
            seconds_for_the_probe = min(ticket.deadline.seconds, _LONGEST_REST)
            outage.probe_at = now + seconds_for_the_probe + outage.rest
        return None

    def _outages_for(self, ticket: Ticket) -> dict[Hashable, Outage]:
        scopes = [_EVERYONE, _scope_of(ticket, Fault.THROTTLED), _scope_of(ticket, Fault.UNPAID)]
        timeouts = self._outages.get(_HASTY_CALLS)
        if timeouts is not None and ticket.deadline.seconds <= _SIMILAR_TIMEOUT * timeouts.longest_timeout:
            scopes.append(_HASTY_CALLS)
        return {scope: self._outages[scope] for scope in scopes if scope in self._outages}


def _scope_of(ticket: Ticket, fault: Fault) -> Hashable:
    """Return who else would meet a request's fault."""
    if fault is Fault.THROTTLED:  # a limit on tokens refuses large requests while it admits small ones
        return ticket.key, ticket.size
    if fault is Fault.UNPAID:
        return ticket.key
    if fault is Fault.TIMED_OUT:
        return _HASTY_CALLS
    return _EVERYONE
