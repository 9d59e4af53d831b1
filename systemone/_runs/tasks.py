"""The workers of `AsyncClient`."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, Iterable
from typing import Any

from systemone._runs.workers import NoItem, checked_states
from systemone._runtime.base import Job
from systemone._runtime.tasks import running_loop


class Tasks:
    """Does a run's jobs on asyncio tasks, for `AsyncClient`."""

    def __init__(self, states: object) -> None:
        source = checked_states(states, Iterable, AsyncIterable)
        self._async_source: AsyncIterable[Any] | None = source if isinstance(source, AsyncIterable) else None
        self._states = None if self._async_source is not None else iter(source)
        self._fed: asyncio.Queue[tuple[Any, BaseException | None]] = asyncio.Queue(1)
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._stopped = asyncio.Event()

    def pull(self) -> object:
        if self._states is not None:
            return next(self._states, NoItem.HAS_ENDED)
        if self._async_source is not None:
            source = self._async_source
            self._async_source = None  # so that only the first pull starts the feed
            self.spawn(lambda: self._feed(source), 0)
        if self._fed.empty():
            return NoItem.HAS_NOTHING_YET
        state, error = self._fed.get_nowait()
        if error is not None:
            raise error
        return state

    async def _feed(self, source: AsyncIterable[Any]) -> None:
        # In a task of its own, so that finished rows are handed out while a slow source has nothing new.
        failure: BaseException | None = None
        try:
            async for state in source:
                await self._fed.put((state, None))
                self.notify()
        except (Exception, asyncio.CancelledError) as error:  # the source may await something that was cancelled
            if self._stopped.is_set():
                return
            failure = error
        await self._fed.put((NoItem.HAS_ENDED, failure))
        self.notify()

    def spawn(self, job: Job, running: int) -> None:
        task = running_loop().create_task(job())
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
