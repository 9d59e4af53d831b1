"""Finishes the settlements that a call could not wait for, because it was cancelled or its store was slow.

Until one is done, its request counts at the estimate, and its margin keeps other requests waiting.
"""

import atexit
import contextlib
import threading
from collections import deque
from typing import NamedTuple

from systemone._runtime.base import finish, start_thread
from systemone._runtime.per_process import PerProcess
from systemone._runtime.threads import THREADS
from systemone._stores.base import Hold, Ledger, Spent, StoreError, Wait

_SECONDS_FOR_A_TRY = 2.0
_PAUSE = 0.5  # seconds, after a try that failed
_MOST_TRIES = 300  # a store that has been down for minutes may be gone, and settlements must not pile up for ever
_SECONDS_AT_EXIT = 2.0  # a worker that is being replaced cancels its calls, and then ends at once


class _Settlement(NamedTuple):
    ledger: Ledger
    hold: Hold
    used: Spent
    tries: int


class _PendingSettlements:
    """The settlements that wait for their store, and the thread that finishes them."""

    def __init__(self) -> None:
        self._waiting: deque[_Settlement] = deque()
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None

    def add(self, settlement: _Settlement) -> None:
        with self._lock, contextlib.suppress(RuntimeError):  # the system may have no more threads
            self._waiting.append(settlement)
            if self._thread is None:
                self._thread = start_thread(self._settle_all, "systemone-bookkeeper")

    def wait(self, seconds: float) -> None:
        thread = self._thread
        if thread is not None:
            thread.join(seconds)

    def _settle_all(self) -> None:
        while (settlement := self._take()) is not None:
            try:
                finish(settlement.ledger.settle(settlement.hold, settlement.used, Wait(THREADS, _SECONDS_FOR_A_TRY)))
            except StoreError:
                if settlement.tries < _MOST_TRIES:
                    self._waiting.append(settlement._replace(tries=settlement.tries + 1))
                threading.Event().wait(_PAUSE)  # not `time.sleep`, which a test may have patched

    def _take(self) -> _Settlement | None:
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            self._thread = None
            return None


_pending = PerProcess(_PendingSettlements)
atexit.register(lambda: _pending.get().wait(_SECONDS_AT_EXIT))


async def settle_now_or_later(ledger: Ledger, hold: Hold, used: Spent, wait: Wait) -> None:
    try:
        await ledger.settle(hold, used, wait)
    except BaseException as error:
        _pending.get().add(_Settlement(ledger, hold, used, tries=0))
        if not isinstance(error, StoreError):
            raise
