"""Sends a large body from asyncio, by way of a thread.

A server may answer 413 before it has read an upload, and close the connection. asyncio drops a socket as soon as a
write fails, and the reply with it. A blocking socket can still be read.
"""

import asyncio
import functools
from collections.abc import Awaitable

from systemone._runtime.base import in_thread
from systemone._transport.async_senders import AsyncSender
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit
from systemone._transport.sync_senders import Lanes
from systemone._transport.watchdog import Watch

_LARGE = 2**20  # a smaller body fits in the socket's buffers, or under a server's usual limit
_WIND_DOWN = 0.25


class WithLargeUploads:
    def __init__(self, sender: AsyncSender, url: str) -> None:
        self._sender = sender
        self._blocking = Lanes(url)

    def send(self, request: HttpRequest, limit: TimeLimit) -> Awaitable[HttpReply]:
        if len(request.body) < _LARGE:
            return self._sender.send(request, limit)
        return self._upload(request, limit)

    async def _upload(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        watch = Watch(limit)
        upload = asyncio.wrap_future(in_thread(functools.partial(self._blocking.send, request, limit, watch)))
        try:
            outcome = await asyncio.shield(upload)
        except asyncio.CancelledError:
            watch.cut_short()
            await asyncio.wait([upload], timeout=_WIND_DOWN)
            raise
        if isinstance(outcome, BaseException):
            raise outcome
        assert isinstance(outcome, HttpReply)
        return outcome

    async def aclose(self) -> None:
        self._blocking.close()
        await self._sender.aclose()
