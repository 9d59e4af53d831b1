"""Ends async attempts at their time limits, with one timer for all those of an event loop.

A timer for each attempt would stay in the loop's queue after it, and under load that sets off garbage collections.
"""

import asyncio
import contextvars
import math

from systemone._transport.messages import TimeLimit


class Alarm:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._limits: dict[asyncio.Timeout, TimeLimit] = {}
        self._due: dict[asyncio.Timeout, float] = {}  # when each limit is to be checked
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = math.inf

    def add(self, timeout: asyncio.Timeout, limit: TimeLimit) -> None:
        """Make a timeout that was entered without a time expire when an attempt is over."""
        seconds = limit.check()
        if seconds <= 0:
            raise TimeoutError
        at = self._loop.time() + seconds
        self._limits[timeout] = limit
        self._due[timeout] = at
        if at < self._rings_at:
            self._set(at)

    def remove(self, timeout: asyncio.Timeout) -> None:
        self._limits.pop(timeout, None)
        self._due.pop(timeout, None)

    def _set(self, at: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._rings_at = at
        # In an empty context, or it would keep the variables of whichever request set it.
        self._timer = self._loop.call_at(at, self._ring, context=contextvars.Context())

    def _ring(self) -> None:
        now = max(self._loop.time(), self._rings_at)  # a timer may fire a little early
        self._rings_at = math.inf
        for timeout in [timeout for timeout, at in self._due.items() if at <= now]:
            seconds = self._limits[timeout].check()
            if seconds > 0:
                self._due[timeout] = now + seconds
            else:
                self.remove(timeout)
                timeout.reschedule(self._loop.time())
        if self._due:
            self._set(min(self._due.values()))
