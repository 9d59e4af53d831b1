"""Three ways to make an async attempt: on our own connections, or the caller's transport or client."""

import asyncio
from collections.abc import AsyncIterable, Awaitable
from typing import Any, Protocol, cast

import httpx

from systemone._clock import monotonic
from systemone._transport import httpx_messages as messages
from systemone._transport.asyncio_backend import Backend
from systemone._transport.lanes import TIMER_SLACK, IdleLanes, lane_options
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit


class AsyncSender(Protocol):
    """It belongs to one event loop, and is cancelled at the deadline."""

    def send(self, request: HttpRequest, limit: TimeLimit) -> Awaitable[HttpReply]: ...
    async def aclose(self) -> None: ...


class _Lane:
    __slots__ = ("_backend", "transport")

    def __init__(self, options: dict[str, Any]) -> None:
        self.transport = httpx.AsyncHTTPTransport(**options)
        self._backend = Backend()
        # httpx has no argument for it. A release that keeps it elsewhere goes on with its own backend.
        pool: Any = getattr(self.transport, "_pool", None)
        if hasattr(pool, "_network_backend"):
            pool._network_backend = self._backend

    async def aclose(self) -> None:
        try:
            await self._backend.aclose()
        finally:
            await self.transport.aclose()


class AsyncLanes:
    """The default: a one-connection transport for each request in flight. See `lanes`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: IdleLanes[_Lane] = IdleLanes()
        self._expired: list[_Lane] = []

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        started = monotonic()
        lane = self._idle.take() or _Lane(lane_options(self._url))
        try:
            outgoing = messages.for_transport(request, {})
            reply = await _read(await lane.transport.handle_async_request(outgoing))
        except BaseException as fault:
            caller_has_left = isinstance(fault, asyncio.CancelledError) and limit.left() > TIMER_SLACK
            if not caller_has_left:
                self._expired += self._idle.take_all_before(started)
            await self._close([lane])
            raise
        await self._close(self._idle.put(lane))
        return reply

    async def aclose(self) -> None:
        await self._close(self._idle.drain())

    async def _close(self, lanes: list[_Lane]) -> None:
        self._expired += lanes  # kept here, so that if this is cancelled the next caller finishes the job
        while self._expired:
            await self._expired.pop().aclose()


class AsyncOverTransport:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        outgoing = messages.for_transport(request, {"timeout": messages.timeouts(limit.remaining())})
        return await _read(await self._transport.handle_async_request(outgoing))

    async def aclose(self) -> None:
        await self._transport.aclose()


class AsyncOverClient:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        outgoing = messages.for_client(self._client, request, {"timeout": messages.timeouts(limit.remaining())})
        try:
            response = await self._client.send(outgoing, stream=True, follow_redirects=False)
        except httpx.HTTPStatusError as error:
            return messages.from_status_error(error)
        return messages.with_client_secrets(await _read(response), response.request)

    async def aclose(self) -> None:
        """The client is the caller's to close."""


async def _read(response: httpx.Response) -> HttpReply:
    try:
        body = messages.start_body(response)
        if not response.is_stream_consumed:
            async for chunk in cast(AsyncIterable[bytes], response.stream):
                body.add(chunk)
        return body.reply(decoded=response.is_stream_consumed)
    finally:
        await response.aclose()
