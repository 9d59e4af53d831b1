"""The blocking `IO`."""

import concurrent.futures
import functools
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import httpx

from systemone._runtime.base import Deadline, in_thread
from systemone._runtime.per_process import PerProcess
from systemone._transport.messages import HttpReply, HttpRequest
from systemone._transport.sync_senders import Lanes, OverClient, OverTransport, Sender
from systemone.errors import ConfigError

T = TypeVar("T")


class SyncIO:
    def __init__(self, url: str, max_concurrency: int, transport: object, http_client: object) -> None:
        self.closed = False
        self.max_concurrency = max_concurrency
        self._slots = PerProcess(functools.partial(threading.Semaphore, max_concurrency))
        self._sender = PerProcess(_choose_sender(url, transport, http_client))

    async def send(self, request: HttpRequest, deadline: Deadline, fresh: bool) -> HttpReply:
        slots = self._slots.get()
        if not slots.acquire(timeout=deadline.remaining()):
            raise TimeoutError
        try:
            return self._sender.get().send(request, deadline, fresh)
        finally:
            slots.release()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()

    async def each(self, jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
        for job in jobs:
            await job()

    def start(self, function: Callable[[], Any]) -> Future[Any]:
        return in_thread(function)

    async def wait(self, future: Future[Any], deadline: Deadline) -> None:
        concurrent.futures.wait([future], deadline.remaining())

    def close(self) -> None:
        self.closed = True
        self._sender.get().close()


def _choose_sender(url: str, transport: object, http_client: object) -> Callable[[], Sender]:
    if isinstance(http_client, httpx.Client):
        return functools.partial(OverClient, http_client)
    if isinstance(transport, httpx.BaseTransport):
        return functools.partial(OverTransport, transport)
    if transport is None and http_client is None:
        return functools.partial(Lanes, url)
    raise ConfigError(
        "Client takes an httpx.BaseTransport or an httpx.Client. Async ones and aiohttp need AsyncClient."
    )
