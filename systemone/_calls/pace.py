"""The shared gate that every request of a run passes: its rate, its pauses and its stop."""

import math
import threading
import time
from collections.abc import Awaitable, Callable

_CATCH_UP = 0.002  # a sleep overshoots by about this much, which would otherwise lower a high rate
_GRACE = 0.05  # for the requests of rows that had just started when the caller turned away


def batch_size(free: int) -> int:
    """Return how many requests to start in one turn of an event loop, with this many places free.

    Starting them by the hundred makes them run in waves, and each wave's allocations set off the garbage collector:
    that costs up to a fifth of the rate. It is more if places pile up, as on a loop that is busy with other work.
    """
    return max(8, free // 32)


class Stopped(Exception):
    """The run ended before this request's turn."""


class Pace:
    def __init__(self, rate: float | None, sleep: Callable[[float], Awaitable[None]]) -> None:
        self.sleep = sleep  # cut short by a stop
        self.stopped = False
        self.answered = 0  # only compared with an earlier value, so a lost update does no harm
        self.free_at = 0.0
        self.wanted_until = math.inf
        self._interval = 1 / rate if rate else 0.0
        self._lock = threading.Lock()

    def book(self, requests: int = 1) -> None:
        """Use up turns, now."""
        self.free_at = max(self.free_at, time.monotonic() - _CATCH_UP) + requests * self._interval

    def pause(self, seconds: float) -> None:
        with self._lock:
            self.free_at = max(self.free_at, time.monotonic() + seconds)

    def caller_left(self) -> None:
        """Hold back requests until the caller asks for another outcome. It may have left its loop for good."""
        self.wanted_until = time.monotonic() + _GRACE

    async def turn(self) -> None:
        while not self.stopped:
            if time.monotonic() > self.wanted_until:
                await self.sleep(_GRACE * 0.8)
                continue
            with self._lock:
                wait = self.free_at - time.monotonic()
                if wait <= 0:
                    self.book()
                    return
            await self.sleep(wait)
        raise Stopped
