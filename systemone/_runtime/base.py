"""The seam between logic and I/O.

Logic is written once, as coroutines that await nothing but an `IO`. The blocking `IO` never suspends, so `finish` can
run those coroutines without an event loop, and therefore also inside one.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from systemone._transport.messages import HttpReply, HttpRequest

T = TypeVar("T")


class Deadline:
    """When a call must end, on the monotonic clock."""

    __slots__ = ("at", "seconds")

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.at = time.monotonic() + seconds

    def remaining(self) -> float:
        """Return the seconds left, or raise `TimeoutError` if there are none."""
        left = self.at - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Leave the time spent in this block out of the count."""
        started = time.monotonic()
        yield
        self.at += time.monotonic() - started


class IO(Protocol):
    closed: bool
    max_concurrency: int

    async def send(self, request: HttpRequest, deadline: Deadline, fresh: bool) -> HttpReply:
        """Make one attempt, on a new connection if `fresh`. Faults are httpx's exceptions or `OSError`."""

    async def sleep(self, seconds: float) -> None: ...

    async def blocking(self, work: Callable[[], T]) -> T:
        """Run work that blocks, without stalling an event loop."""

    async def each(self, jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
        """Run jobs, together if possible. Those that started all end before the first failure is raised."""

    def start(self, function: Callable[[], Any]) -> Future[Any]:
        """Call the user's function in the background. The future's result is its result or its exception."""

    async def wait(self, future: Future[Any], deadline: Deadline) -> None:
        """Wait until the future is done or the deadline comes, and leave it running for other waiters."""


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend.")


def in_thread(function: Callable[[], Any]) -> Future[Any]:
    """Call a function on a daemon thread, so that if it hangs, neither a deadline nor exit waits for it."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_result(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="systemone-token", daemon=True).start()
    return future
