"""The connections of `AsyncClient`, which are apart for each event loop."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable

import httpx

from systemone._extras import needs_extra
from systemone._runtime.per_process import PerProcess
from systemone._runtime.tasks import running_loop
from systemone._transport import preload
from systemone._transport.alarm import Alarm
from systemone._transport.async_senders import AsyncLanes, AsyncOverClient, AsyncOverTransport, AsyncSender
from systemone._transport.faults import from_network_fault, is_network_fault
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit
from systemone._transport.uploads import WithLargeUploads
from systemone.errors import ConfigError


class _LoopConnections:
    def __init__(self, sender: AsyncSender) -> None:
        self.sender = sender
        self.alarm = Alarm(running_loop())
        self.lifetime = _close_at_exit(sender)


async def _close_at_exit(sender: AsyncSender) -> AsyncGenerator[None, None]:
    # `asyncio.run` finalises open async generators, and that is the only notice of a loop's end.
    try:
        yield
    finally:
        await sender.aclose()


class AsyncConnections:
    def __init__(self, url: str, transport: object, http_client: object) -> None:
        self.closed = False
        self._make_sender = _choose_sender(url, transport, http_client)
        self._loops: PerProcess[dict[asyncio.AbstractEventLoop, _LoopConnections]] = PerProcess(dict)

    async def _on_this_loop(self) -> _LoopConnections:
        loops = self._loops.get()
        loop = running_loop()
        connections = loops.get(loop)
        if connections is None:
            for ended in [other for other in list(loops) if other.is_closed()]:
                loops.pop(ended, None)
            connections = loops[loop] = _LoopConnections(self._make_sender())
            await anext(connections.lifetime)
        return connections

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        connections = await self._on_this_loop()
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                connections.alarm.add(timeout, limit)
                return await connections.sender.send(request, limit)
        except Exception as fault:
            if not is_network_fault(fault):
                raise
            error = from_network_fault(fault, request, limit)
        finally:
            connections.alarm.remove(timeout)
        raise error

    async def aclose(self) -> None:
        if not self.closed:
            self.closed = True
            connections = await self._on_this_loop()
            await connections.lifetime.aclose()


def _on_own_connections(make_sender: Callable[[str], AsyncSender], url: str) -> AsyncSender:
    return WithLargeUploads(make_sender(url), url)


def _choose_sender(url: str, transport: object, http_client: object) -> Callable[[], AsyncSender]:
    if isinstance(http_client, httpx.AsyncClient):
        return functools.partial(AsyncOverClient, http_client)
    if isinstance(transport, httpx.AsyncBaseTransport):
        return functools.partial(AsyncOverTransport, transport)
    if transport == "aiohttp":
        with needs_extra("aiohttp"):
            from systemone._transport.aiohttp_sender import OverAiohttp
        preload.preload(preload.AIOHTTP)
        return functools.partial(_on_own_connections, OverAiohttp, url)
    if transport is None and http_client is None:
        preload.preload(preload.ASYNC)
        return functools.partial(_on_own_connections, AsyncLanes, url)
    raise ConfigError(
        "AsyncClient takes an httpx.AsyncBaseTransport or 'aiohttp', or an httpx.AsyncClient, and not those of httpx2."
    )
