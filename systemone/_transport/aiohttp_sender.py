"""`transport="aiohttp"`: attempts through aiohttp, whose HTTP parser is compiled."""

import asyncio
import base64
import contextlib
import functools
import weakref
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from systemone._clock import monotonic
from systemone._transport.body import Body
from systemone._transport.faults import connection_error
from systemone._transport.lanes import KEEP_ALIVE, TIMER_SLACK
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit
from systemone._transport.network import proxy_for, tls_context
from systemone.errors import ConfigError

_parse_url = functools.lru_cache(maxsize=64)(URL)


class _Connector(aiohttp.TCPConnector):
    """Knows which connection each task's request got, and since when the others have been idle.

    It uses no callback or context variable. Those outlive a request, and under load that sets off garbage collections.
    """

    def __init__(self, url: str) -> None:
        super().__init__(limit=0, ssl=tls_context(url), keepalive_timeout=KEEP_ALIVE)
        self._held: dict[object, tuple[ResponseHandler, asyncio.Transport | None]] = {}
        # For each connection, the task that last got it; or, once that is done with it, the time.
        self._last_use: weakref.WeakKeyDictionary[ResponseHandler, object] = weakref.WeakKeyDictionary()

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        if connection.protocol is not None:
            task = self._last_use[connection.protocol] = asyncio.current_task()
            self._held[task] = connection.protocol, connection.transport
        return connection

    def has_connected(self, task: object) -> bool:
        return task in self._held

    def note_end(self, task: object) -> None:
        """Hear that a task's request has ended. Another task may have its connection already."""
        if task in self._held:
            protocol, transport = self._held.pop(task)
            _abort_if_closing(transport)
            if self._last_use.get(protocol) is task:
                self._last_use[protocol] = monotonic()

    def drop_idle_before(self, moment: float) -> None:
        """Where one idle connection has died, its neighbours probably have too."""
        for protocol, last_use in list(self._last_use.items()):
            if isinstance(last_use, float) and last_use <= moment:
                del self._last_use[protocol]
                protocol.abort()


def _abort_if_closing(transport: asyncio.Transport | None) -> None:
    # aiohttp's close first waits to send the rest of an upload, which is for ever if the server has stopped reading.
    if transport is None or not transport.is_closing():
        return
    with contextlib.suppress(AttributeError):  # a TLS transport that has already let go of its socket
        if transport.get_write_buffer_size():
            transport.abort()


class OverAiohttp:
    def __init__(self, url: str) -> None:
        headers, self._options = _proxy_settings(url)
        self._in_flight = 0
        self._is_closing = False
        self._connector = _Connector(url)
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
        )

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        started = monotonic()
        task = asyncio.current_task()
        self._in_flight += 1
        try:
            return await self._exchange(request)
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as fault:
            error = connection_error(fault, str(fault), request, connected=False)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as fault:
            error = connection_error(fault, "", request, connected=True)  # its text can quote what the server sent
            self._connector.drop_idle_before(started)
        finally:
            self._in_flight -= 1
            request.was_sent = self._connector.has_connected(task)
            self._connector.note_end(task)
            if limit.left() <= TIMER_SLACK:
                self._connector.drop_idle_before(started)
            if self._is_closing:
                await self.aclose()
        raise error

    async def _exchange(self, request: HttpRequest) -> HttpReply:
        async with self._session.request(
            request.method,
            _parse_url(request.url),
            headers=request.headers,
            data=aiohttp.BytesPayload(request.body) if request.body else None,  # spares a search for its type
            allow_redirects=False,
            **self._options,
        ) as response:
            body = Body(response.status, response.headers)
            while not response.content.at_eof():
                body.add(await response.content.readany())
            return body.reply()

    async def aclose(self) -> None:
        self._is_closing = True
        if not self._in_flight:  # they are paid for, so the last of them closes the session instead
            await self._session.close()


def _proxy_settings(url: str) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the headers and request options that route through the environment's proxy."""
    proxy = proxy_for(url)
    if proxy is None:
        return {}, {}
    if proxy.url.scheme.startswith("socks"):
        raise ConfigError("aiohttp cannot use a SOCKS proxy. Use the default transport, or unset ALL_PROXY.")
    auth = {}
    if proxy.raw_auth:
        auth["Proxy-Authorization"] = f"Basic {base64.b64encode(b':'.join(proxy.raw_auth)).decode()}"
    # Through a tunnel, the request's own headers would reach the server and not the proxy.
    tunnelled = url.lower().startswith("https:")
    return {} if tunnelled else auth, {"proxy": str(proxy.url), "proxy_headers": auth}
