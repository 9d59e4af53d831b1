"""When a call must end."""

import threading
from contextlib import AbstractContextManager

from systemone._clock import monotonic
from systemone._runtime.per_process import PerProcess

FOREVER = 1e6  # seconds that stand for no limit, since sockets and locks refuse infinity

_lock = PerProcess(threading.RLock)


class Deadline:
    """A time limit on the monotonic clock, which all the requests of a call share."""

    __slots__ = ("_at", "_is_cancelled", "_outer", "_suspended_at", "_suspensions", "seconds")

    def __init__(self, seconds: float, outer: "Deadline | None" = None) -> None:
        self.seconds = seconds
        self._at = monotonic() + seconds
        self._outer = outer  # a longer limit, which is suspended whenever this one is
        self._suspensions = 0
        self._suspended_at = 0.0
        self._is_cancelled = False

    def cancel(self) -> None:
        """Say that the caller has gone, so that nothing more is sent for it. Threads cannot be cancelled."""
        self._is_cancelled = True

    @property
    def is_cancelled(self) -> bool:
        return self._is_cancelled or (self._outer is not None and self._outer.is_cancelled)

    def left(self) -> float:
        """Return the seconds left, which are negative once the deadline has passed."""
        if self._suspensions:
            return self._at - self._suspended_at
        return self._at - monotonic()

    def remaining(self) -> float:
        """Return the seconds left, or raise `TimeoutError` if there are none."""
        left = self.left()
        if left <= 0:
            raise TimeoutError
        return left

    def renew(self) -> None:
        """Give it its whole time again."""
        with _lock.get():
            self._extend(self.seconds - self.left())

    def shorten(self, seconds: float) -> None:
        """Count so many seconds as having passed."""
        with _lock.get():
            self._extend(-seconds)

    def _extend(self, seconds: float) -> None:
        self._at += seconds
        if self._outer is not None:
            self._outer._extend(seconds)

    def suspended(self) -> AbstractContextManager[None]:
        """Leave the time spent in this `with` block out of the count. Blocks may overlap."""
        return self

    def __enter__(self) -> None:
        with _lock.get():
            if not self._suspensions:
                self._suspended_at = monotonic()
            self._suspensions += 1
        if self._outer is not None:
            self._outer.__enter__()

    def __exit__(self, *exception: object) -> None:
        with _lock.get():
            if self._suspensions == 1:
                self._at += monotonic() - self._suspended_at
            self._suspensions -= 1
        if self._outer is not None:
            self._outer.__exit__()
