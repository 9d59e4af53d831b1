"""Holds back the surplus of a burst of async calls, before anything is built for them.

Otherwise the first requests of a large `gather` could not leave until all had been encoded. Waiters are let in a few
for each turn of the loop, where a semaphore would wake them by the hundred; see `batch_size`.
"""

import asyncio
import math
import time
from collections import OrderedDict

from systemone._calls.pace import batch_size
from systemone._runtime.base import Deadline
from systemone.errors import APITimeoutError

_SWEEP_INTERVAL = 0.01  # the least time between scans of the queue


class Admission:
    """A first-come queue on one event loop. Await `enter`'s ticket, and always hand it to `leave`."""

    def __init__(self, limit: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._free = limit
        self._waiting: OrderedDict[asyncio.Future[None], Deadline] = OrderedDict()
        self._waking = False
        self._sweep_at = math.inf
        self._sweep: asyncio.TimerHandle | None = None

    def enter(self, deadline: Deadline) -> asyncio.Future[None]:
        ticket: asyncio.Future[None] = self._loop.create_future()
        if self._free and not self._waiting:
            self._free -= 1
            ticket.set_result(None)
        else:
            self._waiting[ticket] = deadline
            self._sweep_by(deadline.at)
        return ticket

    def leave(self, ticket: asyncio.Future[None]) -> None:
        if not ticket.done() or ticket.cancelled() or ticket.exception():
            self._waiting.pop(ticket, None)
            return
        self._free += 1
        self._wake_soon()

    def _wake_soon(self) -> None:
        if self._waiting and self._free and not self._waking:
            self._waking = True
            self._loop.call_soon(self._wake)

    def _wake(self) -> None:
        self._waking = False
        for _ in range(min(batch_size(self._free), self._free, len(self._waiting))):
            ticket, _deadline = self._waiting.popitem(last=False)
            if not ticket.done():
                self._free -= 1
                ticket.set_result(None)
        self._wake_soon()

    def _sweep_by(self, at: float) -> None:
        if at < self._sweep_at:
            if self._sweep is not None:
                self._sweep.cancel()
            self._sweep_at = at
            self._sweep = self._loop.call_later(max(at - time.monotonic(), _SWEEP_INTERVAL), self._expire)

    def _expire(self) -> None:
        now, self._sweep_at = time.monotonic(), math.inf
        for ticket, deadline in self._waiting.items():
            if deadline.at <= now and not ticket.done():
                message = f"The call queued for all of its {deadline.seconds:g} s. Raise max_concurrency=, or use map."
                ticket.set_exception(APITimeoutError(message, attempts=0))
        self._sweep_by(min((deadline.at for deadline in self._waiting.values() if deadline.at > now), default=math.inf))
