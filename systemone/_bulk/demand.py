"""Holds back a run's requests while nobody is waiting for them."""

import math
import time

from systemone._calls.gates import Attempt, Gate

_GRACE = 0.05  # for the requests of rows that had only just started when the caller turned away
_GLANCE = 0.005  # for the others, since a quick caller is away for a moment after every row


class Stopped(Exception):
    """The run ended before this request's turn."""


class Demand(Gate):
    """Open while the caller waits for an outcome. One who has not come back may have left the loop for good."""

    def __init__(self) -> None:
        self.has_stopped = False
        self._left_at = math.inf

    def caller_came(self) -> None:
        self._left_at = math.inf

    def caller_left(self) -> None:
        self._left_at = time.monotonic()

    def delay(self, attempt: Attempt, now: float) -> float:
        if self.has_stopped:
            raise Stopped
        away = now - self._left_at
        if away < (_GLANCE if attempt.has_waited or attempt.number > 1 else _GRACE):
            return 0.0
        return min(away, _GRACE)
