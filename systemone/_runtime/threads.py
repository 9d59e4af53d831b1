"""The runtime of `Client`."""

import concurrent.futures
import contextlib
import operator
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from systemone._runtime.base import Job, Queued, SpareThreads, finish, in_thread

T = TypeVar("T")


class ThreadWakeup:
    """Wakes a thread's present wait, or else its next one.

    It is a bare lock, since Ctrl-C can leave a `threading.Event` locked, and whoever sets that then hangs.
    """

    def __init__(self) -> None:
        self._unset = threading.Lock()
        self._unset.acquire()

    def set(self) -> None:
        with contextlib.suppress(RuntimeError):  # it is set already
            self._unset.release()

    @property
    def call_in_its_domain(self) -> Callable[[Callable[[], None]], object]:
        return operator.call

    async def wait(self, seconds: float) -> None:
        self._unset.acquire(timeout=max(seconds, 0))


class ThreadRuntime:
    may_block = True

    def domain(self) -> object:
        return self

    def has_ended(self, domain: object) -> bool:
        return False

    def wakeup(self) -> ThreadWakeup:
        return ThreadWakeup()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()

    async def together(self, jobs: Sequence[Job], most: int, spare_threads: SpareThreads, queued: Queued) -> None:
        pending = deque(jobs)
        helpers: list[Future[object]] = []

        def work() -> None:
            while job := _next_of(pending):
                lacks_thread = False
                threads = len(helpers) + 1  # the caller's thread works too
                if pending and threads < most:
                    lacks_thread = not start_helper()
                with queued() if lacks_thread else contextlib.nullcontext():
                    finish(job())

        def start_helper() -> bool:
            if spare_threads.take():
                try:
                    helpers.append(in_thread(help_out))
                    return True
                except RuntimeError:  # the system has no more threads, so those that there are do the work
                    spare_threads.give_back()
            return False

        def help_out() -> None:
            try:
                work()
            finally:
                spare_threads.give_back()

        work()
        for helper in helpers:  # it grows, as each helper may start another
            failure = helper.result()
            if isinstance(failure, BaseException):
                raise failure

    def start(self, function: Callable[[], object]) -> Future[object]:
        return in_thread(function)

    async def wait(self, future: Future[Any], seconds: float) -> None:
        concurrent.futures.wait([future], seconds)


def _next_of(jobs: deque[Job]) -> Job | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None


THREADS = ThreadRuntime()
