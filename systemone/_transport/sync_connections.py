"""The connections of `Client`."""

import functools
from collections.abc import Callable

import httpx

from systemone._runtime.per_process import PerProcess
from systemone._transport import preload
from systemone._transport.faults import from_network_fault, is_network_fault
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit
from systemone._transport.network import clear_tls_errors
from systemone._transport.sync_senders import Lanes, OverClient, OverTransport, Sender
from systemone.errors import ConfigError


class SyncConnections:
    def __init__(self, url: str, transport: object, http_client: object) -> None:
        self.closed = False
        self._sender = PerProcess(_choose_sender(url, transport, http_client))

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        reply = None
        try:
            reply = self._sender.get().send(request, limit)
            return reply
        except Exception as fault:
            if not is_network_fault(fault):
                raise
            error = from_network_fault(fault, request, limit)
        finally:
            if reply is None or reply.status >= httpx.codes.BAD_REQUEST:  # a server may hang up as it refuses an upload
                clear_tls_errors(request.url)
        raise error

    def close(self) -> None:
        self.closed = True
        self._sender.get().close()


def _choose_sender(url: str, transport: object, http_client: object) -> Callable[[], Sender]:
    if isinstance(http_client, httpx.Client):
        return functools.partial(OverClient, http_client)
    if isinstance(transport, httpx.BaseTransport):
        return functools.partial(OverTransport, transport)
    if transport is None and http_client is None:
        preload.preload(preload.BLOCKING)
        return functools.partial(Lanes, url)
    raise ConfigError(
        "Client takes an httpx.BaseTransport or an httpx.Client, and not those of httpx2. "
        "Async ones and aiohttp need AsyncClient."
    )
