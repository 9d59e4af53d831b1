"""What a run's rows execute on: threads for `Client`, and tasks for `AsyncClient`."""

import asyncio
import contextlib
import contextvars
import enum
import queue
import threading
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

from systemone.errors import invalid
from systemone.transport.io import finish

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

_LONGEST_WAIT = 0.2  # on Windows, Ctrl-C is noticed only between waits


class NoState(enum.Enum):
    YET = enum.auto()
    LEFT = enum.auto()


class Workers(Protocol):
    def pull(self) -> Any:
        """Return the input's next state, or a `NoState`."""

    def spawn(self, job: Job, running: int) -> None:
        """Start a job, which makes `running` in all."""

    def notify(self) -> None:
        """End the current `wait`, or else the next one."""

    async def wait(self, seconds: float) -> None: ...

    async def sleep(self, seconds: float) -> None:
        """Sleep in a job, until the run stops at the latest."""

    def wake_sleepers(self) -> None: ...

    def close(self) -> None: ...

    async def closed(self) -> None:
        """Wait for what `close` cancelled."""


def _checked(states: Any, *kinds: type) -> Any:
    # These iterate too, but over characters, keys or column names.
    if isinstance(states, str | bytes | Mapping) or hasattr(states, "columns") or not isinstance(states, kinds):
        raise invalid("states", f"must be an iterable of states, not {type(states).__name__}. See ask and annotate.")
    return states


class Threads:
    """Daemon threads, so that Ctrl-C ends a program without waiting for the requests in flight."""

    def __init__(self, states: object) -> None:
        self._states = iter(_checked(states, Iterable))
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._threads = 0
        self._changed, self._stopped = threading.Event(), threading.Event()

    def pull(self) -> Any:
        return next(self._states, NoState.LEFT)

    def spawn(self, job: Job, running: int) -> None:
        self._jobs.put(job)
        if running > self._threads:
            self._threads += 1
            context = contextvars.copy_context()
            threading.Thread(target=context.run, args=(self._work,), name="systemone-map", daemon=True).start()

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            finish(job())

    def notify(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float) -> None:
        self._changed.wait(min(seconds, _LONGEST_WAIT))
        self._changed.clear()

    async def sleep(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def wake_sleepers(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)

    async def closed(self) -> None:
        """Threads cannot be cancelled. They end with their requests."""


class Tasks:
    def __init__(self, states: object) -> None:
        source = _checked(states, Iterable, AsyncIterable)
        self._async_source: AsyncIterable[Any] | None = source if isinstance(source, AsyncIterable) else None
        self._states = None if self._async_source is not None else iter(source)
        self._fed: asyncio.Queue[tuple[Any, Exception | None]] = asyncio.Queue(1)
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed, self._stopped = asyncio.Event(), asyncio.Event()

    def pull(self) -> Any:
        if self._states is not None:
            return next(self._states, NoState.LEFT)
        if self._async_source is not None:
            source, self._async_source = self._async_source, None
            self.spawn(lambda: self._feed(source), 0)
        state, error = (NoState.YET, None) if self._fed.empty() else self._fed.get_nowait()
        if error is not None:
            raise error
        return state

    async def _feed(self, source: AsyncIterable[Any]) -> None:
        # In a task of its own, so that finished rows are handed out while a slow source has nothing new.
        failure = None
        try:
            async for state in source:
                await self._fed.put((state, None))
                self.notify()
        except Exception as error:
            failure = error
        await self._fed.put((NoState.LEFT, failure))
        self.notify()

    def spawn(self, job: Job, running: int) -> None:
        task = asyncio.create_task(job())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def notify(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float) -> None:
        await _wait_for(self._changed, seconds)
        self._changed.clear()

    async def sleep(self, seconds: float) -> None:
        await _wait_for(self._stopped, seconds)

    def wake_sleepers(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._stopped.set()

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):
            for task in self._tasks:
                task.cancel()

    async def closed(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    if seconds <= 0:
        await asyncio.sleep(0)
    elif seconds == float("inf"):
        await event.wait()
    else:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
