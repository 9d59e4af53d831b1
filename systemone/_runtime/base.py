"""The seam between logic and waiting.

Logic is written once, as coroutines that wait only through a `Runtime`. The blocking runtime never suspends, so
`finish` can run those coroutines without an event loop, and therefore also inside one.
"""

import contextlib
import contextvars
import functools
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, TypeVar

T = TypeVar("T")

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]
Queued: TypeAlias = Callable[[], AbstractContextManager[None]]


class Wakeup(Protocol):
    """Wakes one waiter, once."""

    def set(self) -> None: ...

    @property
    def call_in_its_domain(self) -> Callable[[Callable[[], None]], object]:
        """Runs a function on the thread or loop where `set` is safe. It is equal for the wakeups of one loop."""

    async def wait(self, seconds: float) -> None: ...


class SpareThreads:
    """Counts the threads that may still be started. Unlike a semaphore, it has no lock that Ctrl-C could leave held."""

    def __init__(self, count: int) -> None:
        self._permits = deque([None] * count, maxlen=count)

    def take(self) -> bool:
        try:
            self._permits.pop()
        except IndexError:
            return False
        return True

    def give_back(self) -> None:
        self._permits.append(None)


class Runtime(Protocol):
    may_block: bool

    def domain(self) -> object:
        """Return what a `Wakeup` is confined to: the running event loop, or all the threads."""

    def has_ended(self, domain: Any) -> bool: ...

    def wakeup(self) -> Wakeup: ...

    async def sleep(self, seconds: float) -> None: ...

    async def blocking(self, work: Callable[[], T]) -> T:
        """Run work that blocks, without stalling an event loop."""

    async def together(self, jobs: Sequence[Job], most: int, spare_threads: SpareThreads, queued: Queued) -> None:
        """Run jobs in their order, at `most` so many at a time, and wait for all of them.

        `queued` is entered while some of them wait for a thread.
        """

    def start(self, function: Callable[[], object]) -> Future[object]:
        """Call the user's function in the background. The future's result is its result or its exception."""

    async def wait(self, future: Future[Any], seconds: float) -> None:
        """Wait until the future is done or the time is up, and leave it running for other waiters."""


def wake_from_any_thread(wakeups: Iterable[Wakeup]) -> None:
    """Set wakeups, and interrupt each event loop only once for all of its own."""
    by_domain: defaultdict[Callable[[Callable[[], None]], object], list[Wakeup]] = defaultdict(list)
    for wakeup in wakeups:
        by_domain[wakeup.call_in_its_domain].append(wakeup)
    for call, own in by_domain.items():
        with contextlib.suppress(RuntimeError):  # the loop has ended
            call(functools.partial(_set_all, own))


def _set_all(wakeups: list[Wakeup]) -> None:
    for wakeup in wakeups:
        wakeup.set()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend.")


def in_thread(function: Callable[[], object]) -> Future[object]:
    """Call a function on a daemon thread, so that if it hangs, neither a deadline nor exit waits for it.

    The future's result is the function's result or its exception.
    """
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_result(error)

    start_thread(functools.partial(contextvars.copy_context().run, run), "systemone")
    return future


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """Start a daemon thread. A `RuntimeError` means that the system has no more threads."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    being_handled = sys.exception()
    try:
        thread.start()
    except RuntimeError as error:
        # Ctrl-C within `start` can turn into an error about one of its locks, which callers would swallow.
        if error.__context__ is not None and error.__context__ is not being_handled:
            raise error.__context__ from None
        raise
    return thread
