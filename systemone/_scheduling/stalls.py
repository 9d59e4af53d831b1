"""Judges when a silent attempt has stalled, so that its request is sent again while there is time.

A server may ignore one request, or may have become slow for all of them. Sending all of them again would double the
load on a slow server. So an attempt is given up only once a later request has been answered. Until then, one attempt
alone is given up, as a probe.
"""

import math
from collections import defaultdict, deque

from systemone._scheduling.ticket import Ticket, Workload

SHORTEST_SILENCE = 3.0  # seconds, which outlast a lost packet or two

_ANSWERS_KEPT = 32
_TIMES_THE_SLOWEST = 5  # a long tail of latency seldom reaches so far beyond the slowest answer that was kept
_FEWEST_TIMES_THE_SLOWEST = 2  # where the timeout has no room for five times
_FIRST_SILENCE = 10.0  # seconds, for a decision of which no like has been answered; hosted models take under one
_GROWTH = 5  # of the silence that is allowed, with each attempt of a request that was given up
_SHARE_OF_THE_TIMEOUT = 1 / 3  # that a request may lose to stalls, so that a slow answer still has the rest
_STAYS_LOADED = 60.0  # seconds after an answer, in which a server is not expected to have unloaded its model


class _History:
    """What is known of the requests of one size and workload."""

    def __init__(self) -> None:
        self.latencies: deque[float] = deque(maxlen=_ANSWERS_KEPT)
        self.answered_at = -math.inf
        self.newest_sent_at = -math.inf  # of the requests that were answered
        self.awaits_probe = False  # whether an attempt has been given up since the last answer


class Stalls:
    """Decides, from one model's recent latencies, when a silent attempt is given up.

    Unless it `adapts`, as for a scripted server, each attempt is judged as if it were alone.
    """

    def __init__(self, adapts: bool) -> None:
        self._adapts = adapts
        self._histories: defaultdict[tuple[int, Workload], _History] = defaultdict(_History)

    def note_answer(self, ticket: Ticket, now: float) -> None:
        history = self._history(ticket)
        history.latencies.append(now - ticket.sent_at)
        history.answered_at = now
        history.newest_sent_at = max(history.newest_sent_at, ticket.sent_at)
        history.awaits_probe = False

    def note_stall(self, ticket: Ticket) -> None:
        history = self._history(ticket)
        if self._adapts and not _is_overtaken(ticket, history):
            history.awaits_probe = True

    def silence_allowed(self, ticket: Ticket) -> float:
        """Return the seconds after which the ticket's attempt has stalled, by what is known now. It may be infinite."""
        if ticket.retries_used >= ticket.retries.count:
            return math.inf
        history = self._history(ticket)
        usual = _usual_silence(ticket, history)
        has_time_for_another = ticket.deadline.left() > usual
        if not has_time_for_another:
            return math.inf
        if history.awaits_probe and not ticket.stalls and not _is_overtaken(ticket, history):
            return math.inf
        allowed = usual * math.pow(_GROWTH, ticket.stalls)
        if ticket.seconds_stalled + allowed > _SHARE_OF_THE_TIMEOUT * ticket.deadline.seconds:
            return math.inf
        return allowed

    def silence_allowed_in_advance(self, ticket: Ticket, in_flight: int) -> float:
        """Return a limit that will not be judged again, and so allows for a server that takes requests one by one."""
        allowed = self.silence_allowed(ticket)
        if in_flight == 1 or not self._adapts:
            return allowed
        slowest = max(self._history(ticket).latencies, default=_FIRST_SILENCE)
        allowed = max(allowed, in_flight * slowest)
        if allowed > _SHARE_OF_THE_TIMEOUT * ticket.deadline.seconds:
            return math.inf
        return allowed

    def _history(self, ticket: Ticket) -> _History:
        return self._histories[ticket.size, ticket.workload]


def _is_overtaken(ticket: Ticket, history: _History) -> bool:
    return history.newest_sent_at > ticket.sent_at


def _usual_silence(ticket: Ticket, history: _History) -> float:
    """Return the seconds that are far longer than such a request takes, if its timeout has room for them."""
    if ticket.workload is Workload.IN_PROCESS:
        return math.inf
    if ticket.workload is Workload.SELF_HOSTED and history.answered_at < ticket.sent_at - _STAYS_LOADED:
        return math.inf
    room = _SHARE_OF_THE_TIMEOUT * ticket.deadline.seconds
    if history.latencies:
        slowest = max(history.latencies)
        least = max(_FEWEST_TIMES_THE_SLOWEST * slowest, SHORTEST_SILENCE)
        seconds = max(min(_TIMES_THE_SLOWEST * slowest, room), least)
    elif ticket.workload is Workload.DECISION:
        seconds = _FIRST_SILENCE
    else:
        return math.inf
    if seconds > room:
        return math.inf
    return seconds
