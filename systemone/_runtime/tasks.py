"""The runtime of `AsyncClient`."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from systemone._runtime.base import Job, Queued, SpareThreads, in_thread
from systemone.errors import ConfigError

T = TypeVar("T")


def running_loop() -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        raise ConfigError("AsyncClient needs asyncio. Under Trio, call a Client with trio.to_thread.") from None


class _TaskWakeup(asyncio.Future[None]):
    """Thousands may be waited for at once, so it is as few objects as can be."""

    __slots__ = ()

    def set(self) -> None:
        if not self.done() and not self.get_loop().is_closed():
            self.set_result(None)

    __call__ = set  # so that the wakeup can be its own timer's callback

    @property
    def call_in_its_domain(self) -> Callable[[Callable[[], None]], object]:
        return self.get_loop().call_soon_threadsafe

    async def wait(self, seconds: float) -> None:
        timer = self.get_loop().call_later(seconds, self)
        try:
            await self
        finally:
            timer.cancel()


class TaskRuntime:
    may_block = False

    def domain(self) -> object:
        return running_loop()

    def has_ended(self, domain: asyncio.AbstractEventLoop) -> bool:
        return domain.is_closed()

    def wakeup(self) -> _TaskWakeup:
        return _TaskWakeup(loop=running_loop())

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def blocking(self, work: Callable[[], T]) -> T:
        # Shielded, so that work handed over is done even if the caller is cancelled.
        return await asyncio.shield(running_loop().run_in_executor(None, work))

    async def together(self, jobs: Sequence[Job], most: int, spare_threads: SpareThreads, queued: Queued) -> None:
        async def work() -> None:
            for job in pending:
                await job()

        running_loop()  # raises a clear error outside asyncio
        pending = iter(jobs)
        workers = [work() for _ in jobs[:most]]
        for failure in await asyncio.gather(*workers, return_exceptions=True):
            if failure is not None:
                raise failure

    def start(self, function: Callable[[], object]) -> Future[object]:
        loop = running_loop()
        return asyncio.run_coroutine_threadsafe(_result_or_exception(function), loop)

    async def wait(self, future: Future[Any], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)


async def _result_or_exception(function: Callable[[], object]) -> object:
    try:
        if inspect.iscoroutinefunction(function):
            return await function()
        result = await asyncio.wrap_future(in_thread(function))
        if inspect.isawaitable(result):
            return await result
        return result
    except Exception as error:
        return error


TASKS = TaskRuntime()
