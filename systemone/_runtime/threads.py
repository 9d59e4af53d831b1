"""The runtime of `Client`."""

import concurrent.futures
import functools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from systemone._runtime.base import Job, finish, in_thread

T = TypeVar("T")


class _Signal:
    def __init__(self) -> None:
        self._event = threading.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> None:
        self._event.wait(seconds)


class ThreadRuntime:
    def domain(self) -> object:
        return self

    def signal(self) -> _Signal:
        return _Signal()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()

    async def together(self, jobs: Sequence[Job]) -> None:
        others = [in_thread(functools.partial(_run, job)) for job in jobs[1:]]
        await jobs[0]()
        for other in others:
            failure = other.result()
            if isinstance(failure, BaseException):
                raise failure

    def start(self, function: Callable[[], object]) -> Future[object]:
        return in_thread(function)

    async def wait(self, future: Future[Any], seconds: float) -> None:
        concurrent.futures.wait([future], seconds)


def _run(job: Job) -> None:
    finish(job())


THREADS = ThreadRuntime()
