"""Renews this process's leases and reservations while they last, and finishes what a call had no time to tell a store.

They expire within seconds unless renewed, so that those of a process that was killed hold nobody up for long.
"""

import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from systemone._runtime.base import finish
from systemone._runtime.per_process import PerProcess
from systemone._runtime.threads import THREADS
from systemone._stores.base import HOLD_SECONDS, StoreError, Wait

Operation: TypeAlias = Callable[[Wait], Coroutine[Any, Any, object]]

_BEAT = HOLD_SECONDS / 5
_MOST_TRIES = 300


class _Keeper:
    def __init__(self) -> None:
        self._renewals: dict[str, Operation] = {}  # by token
        self._owed: list[tuple[Operation, int]] = []
        self._lock = threading.RLock()
        self._is_running = False

    def keep(self, token: str, renew: Operation) -> None:
        self._renewals[token] = renew
        self._start()

    async def end(self, token: str, last: Operation | None, wait: Wait) -> None:
        """Stop renewing. If the `last` operation cannot be done now, it is done later."""
        self._renewals.pop(token, None)
        try:
            if last is not None:
                await last(wait)
        except BaseException as error:
            assert last is not None
            self._owed.append((last, 0))
            self._start()
            if not isinstance(error, StoreError):
                raise

    def _start(self) -> None:
        with self._lock, contextlib.suppress(RuntimeError):  # the system may have no more threads
            if not self._is_running:
                threading.Thread(target=self._run, name="systemone-keeper", daemon=True).start()
                self._is_running = True

    def _run(self) -> None:
        never, old = threading.Event(), set[str]()
        while True:
            never.wait(_BEAT)
            for token in old:  # most end before their first renewal
                if renew := self._renewals.get(token):
                    _try(renew)
            old = set(self._renewals)
            for operation, tries in [self._owed.pop() for _ in range(len(self._owed))]:
                if not _try(operation) and tries < _MOST_TRIES:
                    self._owed.append((operation, tries + 1))
            with self._lock:
                if not self._renewals and not self._owed:
                    self._is_running = False
                    return


def _try(operation: Operation) -> bool:
    try:
        finish(operation(Wait(THREADS, _BEAT)))
    except StoreError:
        return False
    return True


keeper = PerProcess(_Keeper)
