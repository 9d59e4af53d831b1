"""Holds requests back while a server refuses them. It keeps a credit, and needs no model of the server's limit."""

import math
from collections import OrderedDict, deque

from systemone._scheduling.limits import Limit
from systemone._scheduling.ticket import Ticket

_TICK = 0.25  # seconds: the longest that a refusal usually takes, and the time between probes
_IN_A_ROW = 10  # so many refusals are hardly chance, and so many admissions show that there is room
_EVIDENCE = 16  # of credit lost
_FUTILE = 30
_MEMORY = 3.0
_FORGET_AFTER = 5.0


class Throttle(Limit):
    """A refusal takes one from the credit, and an admission adds a quarter. So a fifth of refusals change nothing.

    Once the credit has run down, so many requests leave in a tick, evenly spaced, and at most so many are unconfirmed.
    One is confirmed by its answer, or by the silence in which a refusal would have come. So a slow model is learnt as
    fast as a quick one.
    """

    is_advice = True

    def __init__(self, most: int) -> None:
        self.admitted_at = -math.inf
        self._most = self._credit = float(most)
        self._is_holding = False
        self._unconfirmed: OrderedDict[Ticket, float] = OrderedDict()
        self._sent = self._admitted_in_a_row = 0
        self._passed_over = 0  # retries that were refused though others got in, since one last got in itself
        self._refused: deque[int] = deque(maxlen=most + _IN_A_ROW)  # their places in the order of sending
        self._refusal_seconds: deque[float] = deque(maxlen=8)
        self._silence = _TICK
        self._last_second: deque[float] = deque()  # its admissions
        self._best_second = 0.0  # the most admissions in a recent one
        self._refused_at = self._left_at = self._proven_at = self._passed_over_at = -math.inf

    @property
    def are_retries_futile(self) -> bool:
        """Whether the server refuses the same requests again and again while it admits others. That is no limit."""
        return self._passed_over >= _FUTILE

    def delay(self, now: float) -> float:
        while self._unconfirmed and now >= (due := next(iter(self._unconfirmed.values())) + self._silence):
            self._confirm(self._unconfirmed.popitem(last=False)[0], due)
        if now - self._refused_at > _FORGET_AFTER or self._credit == self._most:
            self._credit, self._is_holding = self._most, False
        if not self._is_holding:
            return 0.0
        if self._unconfirmed and len(self._unconfirmed) + 1 > self._credit:
            return due - now
        return max(self._left_at + _TICK / max(self._credit, 1) - now, 0.0)

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        self._unconfirmed[ticket] = self._left_at = now
        self._sent = ticket.place = self._sent + 1

    def note_answer(self, ticket: Ticket, now: float) -> None:
        if self._unconfirmed.pop(ticket, None) is not None:
            self._confirm(ticket, now)
        self.admitted_at = now

    def note_refusal(self, ticket: Ticket, now: float) -> None:
        if now - self._passed_over_at > 10 * _FORGET_AFTER:
            self._passed_over = 0
        if self.admitted_at > max(ticket.refused_at, self._passed_over_at):
            self._passed_over, self._passed_over_at = self._passed_over + 1, now
        ticket.refused_at = now
        if self.are_retries_futile:
            return
        self._refused_at, self._admitted_in_a_row = now, 0
        self._refusal_seconds.append(now - ticket.sent_at)
        self._silence = max(_TICK, 1.5 * max(self._refusal_seconds))
        self._refused.append(ticket.place)
        if all(ticket.place - earlier in self._refused for earlier in range(1, _IN_A_ROW)):
            self._credit, self._proven_at = self._credit / 2, now
        self._credit = max(self._credit - max(self._credit / 20 if self._is_holding else 0, 1), 0)
        if not self._is_holding and self._credit < max(self._most - _EVIDENCE, 1):
            self._is_holding = True
            self._credit = min(self._credit, max(len(self._unconfirmed), self._best_second / 2))  # what was in use

    def forget(self, ticket: Ticket) -> None:
        self._unconfirmed.pop(ticket, None)

    def _confirm(self, ticket: Ticket, now: float) -> None:
        self._last_second.append(now)
        while self._last_second[0] < now - 1:
            self._last_second.popleft()
        admissions, fading = len(self._last_second), math.exp(min(self.admitted_at - now, 0) / _MEMORY)
        best = self._best_second = max(admissions, self._best_second * fading)
        self.admitted_at = max(self.admitted_at, now)
        self._admitted_in_a_row += 1
        if ticket.failures:
            self._passed_over = 0
        if self._credit == self._most:
            return
        is_tight = self._credit < best / 2
        credit = self._credit + (1 if is_tight and self._admitted_in_a_row > _IN_A_ROW else 0.25)
        # Under a real limit, holding back costs no admissions. If it does, the refusals were probably random.
        if is_tight and admissions < 0.75 * best and now - self._proven_at > _MEMORY:
            credit = 2 * best
        self._credit = min(max(credit, best * _TICK), self._most)
