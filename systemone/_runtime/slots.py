"""A first-come semaphore for either runtime."""

import threading
from collections import OrderedDict

from systemone._runtime.base import Runtime, Signal


class Slots:
    """Lets `limit` holders in at a time. It belongs to one domain of its runtime."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.taken = 0
        self._waiting: OrderedDict[Signal, None] = OrderedDict()
        self._lock = threading.RLock()  # the garbage collector can end an abandoned holder while this is held

    def take_if_free(self) -> bool:
        with self._lock:
            if self._waiting or self.taken >= self.limit:
                return False
            self.taken += 1
            return True

    async def take(self, runtime: Runtime, seconds: float, *, ahead: bool = False) -> bool:
        """Wait for a slot, at the back of the queue or `ahead` of it. Return whether one came in time."""
        with self._lock:
            if self.take_if_free():
                return True
            signal = runtime.signal()
            self._waiting[signal] = None
            self._waiting.move_to_end(signal, last=not ahead)
        try:
            await signal.wait(seconds)
        except BaseException:
            if self._was_granted(signal):
                self.give_back()
            raise
        return self._was_granted(signal)

    def _was_granted(self, signal: Signal) -> bool:
        """End a wait, and return whether it had been given a slot."""
        with self._lock:
            if signal not in self._waiting:
                return True
            del self._waiting[signal]
            return False

    def give_back(self) -> None:
        with self._lock:
            self.taken -= 1
            while self._waiting and self.taken < self.limit:
                self.taken += 1
                signal, _ = self._waiting.popitem(last=False)
                signal.set()
