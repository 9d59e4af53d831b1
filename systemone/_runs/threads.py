"""The workers of `Client`."""

import contextlib
import contextvars
import functools
import queue
import threading
from collections.abc import Iterable

from systemone._runs.workers import NoItem, checked_states
from systemone._runtime.base import Job, finish, start_thread
from systemone._runtime.threads import ThreadWakeup
from systemone.errors import ConfigError

_LONGEST_WAIT = 0.2  # on Windows, Ctrl-C is noticed only between waits


class Threads:
    """Does a run's jobs on threads, for `Client`.

    They are daemons, so that Ctrl-C ends a program without waiting for the requests in flight.
    """

    def __init__(self, states: object) -> None:
        self._states = iter(checked_states(states, Iterable))
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._threads = 0
        self._changed = ThreadWakeup()
        self._has_stopped = False
        # A bare lock, since Ctrl-C can leave a `threading.Event` locked, and closing the run again would then hang.
        self._until_stopped = threading.Lock()
        self._until_stopped.acquire()

    def pull(self) -> object:
        return next(self._states, NoItem.HAS_ENDED)

    def spawn(self, job: Job, running: int) -> None:
        self._jobs.put(job)
        if running > self._threads:
            context = contextvars.copy_context()
            try:
                start_thread(functools.partial(context.run, self._work), "systemone-map")
                self._threads += 1
            except RuntimeError:  # the system has no more threads, so those that there are do the work
                if not self._threads:
                    advice = "Raise its limit on threads, such as `ulimit -u` or the container's limit on PIDs."
                    raise ConfigError(f"The system does not let this process start a thread. {advice}") from None

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            finish(job())
        self._jobs.put(None)  # for the next thread; Ctrl-C may have started one that was never counted

    def notify(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float) -> None:
        await self._changed.wait(min(seconds, _LONGEST_WAIT))

    async def sleep(self, seconds: float) -> None:
        if not self._has_stopped and self._until_stopped.acquire(timeout=max(seconds, 0)):
            self.wake_sleepers()  # the next one

    def wake_sleepers(self) -> None:
        self._has_stopped = True
        with contextlib.suppress(RuntimeError):  # it is released already
            self._until_stopped.release()

    def close(self) -> None:
        self._jobs.put(None)

    async def closed(self) -> None:
        """Threads cannot be cancelled. They end with their requests."""
