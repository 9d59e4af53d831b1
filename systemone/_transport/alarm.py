"""Ends async requests at their deadlines, with one timer for all those of an event loop.

A timer for each request would stay in the loop's queue after it, and under load that sets off garbage collections.
"""

import asyncio
import contextvars
import math


class Alarm:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._due: dict[asyncio.Timeout, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = math.inf

    def add(self, timeout: asyncio.Timeout, seconds: float) -> None:
        """Make a timeout that was entered without a limit expire after so many seconds."""
        at = self._due[timeout] = self._loop.time() + seconds
        if at < self._rings_at:
            self._set(at)

    def remove(self, timeout: asyncio.Timeout) -> None:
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
            timeout.reschedule(self._due.pop(timeout))
        if self._due:
            self._set(min(self._due.values()))
