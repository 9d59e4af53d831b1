"""The asyncio `IO`."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import httpx

from systemone._extras import import_extra
from systemone._runtime.admission import Admission
from systemone._runtime.base import Deadline, in_thread
from systemone._runtime.per_process import PerProcess
from systemone._transport.async_senders import Lanes, OverClient, OverTransport, Sender
from systemone._transport.messages import HttpReply, HttpRequest
from systemone.errors import ConfigError

T = TypeVar("T")


class _LoopState:
    """The slots and connections of one event loop."""

    def __init__(self, sender: Sender, max_concurrency: int) -> None:
        self.sender = sender
        self.slots = asyncio.Semaphore(max_concurrency)
        self.admission = Admission(max(max_concurrency, 256))
        self.lifetime = _close_at_exit(sender)


async def _close_at_exit(sender: Sender) -> AsyncGenerator[None, None]:
    # `asyncio.run` finalises open async generators, and that is the only notice of a loop's end.
    try:
        yield
    finally:
        await sender.aclose()


class AsyncIO:
    def __init__(self, url: str, max_concurrency: int, transport: object, http_client: object) -> None:
        self.closed = False
        self.max_concurrency = max_concurrency
        self._make_sender = _choose_sender(url, transport, http_client)
        self._loops: PerProcess[dict[asyncio.AbstractEventLoop, _LoopState]] = PerProcess(dict)

    async def _state(self) -> _LoopState:
        loops, loop = self._loops.get(), running_loop()
        state = loops.get(loop)
        if state is None:
            for ended in [other for other in list(loops) if other.is_closed()]:
                loops.pop(ended, None)
            state = loops[loop] = _LoopState(self._make_sender(), self.max_concurrency)
            await anext(state.lifetime)
        return state

    async def admission(self) -> Admission:
        return (await self._state()).admission

    async def send(self, request: HttpRequest, deadline: Deadline, fresh: bool) -> HttpReply:
        state = await self._state()
        async with asyncio.timeout(deadline.remaining()), state.slots:
            return await state.sender.send(request, deadline, fresh)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def blocking(self, work: Callable[[], T]) -> T:
        # Shielded, so that work handed over is done even if the caller is cancelled.
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, work))

    async def each(self, jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
        for result in await asyncio.gather(*(job() for job in jobs), return_exceptions=True):
            if result is not None:
                raise result

    def start(self, function: Callable[[], Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(_outcome(function), asyncio.get_running_loop())

    async def wait(self, future: Future[Any], deadline: Deadline) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=deadline.remaining())

    async def aclose(self) -> None:
        if not self.closed:
            self.closed = True
            await (await self._state()).lifetime.aclose()


def running_loop() -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        raise ConfigError("AsyncClient needs asyncio. Under Trio, call a Client with trio.to_thread.") from None


async def _outcome(function: Callable[[], Any]) -> Any:
    try:
        result = function() if inspect.iscoroutinefunction(function) else await asyncio.wrap_future(in_thread(function))
        return await result if inspect.isawaitable(result) else result
    except Exception as error:
        return error


def _choose_sender(url: str, transport: object, http_client: object) -> Callable[[], Sender]:
    if isinstance(http_client, httpx.AsyncClient):
        return functools.partial(OverClient, http_client)
    if isinstance(transport, httpx.AsyncBaseTransport):
        return functools.partial(OverTransport, transport)
    if transport == "aiohttp":
        return functools.partial(import_extra("systemone._transport.aiohttp_sender", "aiohttp").OverAiohttp, url)
    if transport is None and http_client is None:
        return functools.partial(Lanes, url)
    raise ConfigError("AsyncClient takes an httpx.AsyncBaseTransport or 'aiohttp', or an httpx.AsyncClient.")
