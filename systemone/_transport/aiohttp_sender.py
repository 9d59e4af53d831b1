"""`transport="aiohttp"`: attempts through aiohttp, whose HTTP parser is compiled."""

import asyncio
import base64
import contextlib
import contextvars
import functools
from typing import Any

import aiohttp
import httpx
from yarl import URL

from systemone._runtime.base import Deadline
from systemone._transport.body import Body
from systemone._transport.lanes import KEEP_ALIVE
from systemone._transport.messages import HttpReply, HttpRequest
from systemone._transport.network import proxy_for, tls_context
from systemone.errors import ConfigError

_parse_url = functools.lru_cache(maxsize=64)(URL)


_in_use: contextvars.ContextVar[asyncio.Transport | None] = contextvars.ContextVar("systemone_transport")


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        _in_use.set(connection.transport)
        return connection


def _abort_if_closing(transport: asyncio.Transport | None) -> None:
    # aiohttp's close first waits to send the rest of an upload, which is for ever if the server has stopped reading.
    with contextlib.suppress(AttributeError):  # a TLS transport that has already let go of its socket
        if transport is not None and transport.is_closing() and transport.get_write_buffer_size():
            transport.abort()


class OverAiohttp:
    def __init__(self, url: str) -> None:
        self._url = url
        self._session_headers, self._options = _proxy_settings(url)
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    def _session(self, fresh: bool) -> aiohttp.ClientSession:
        # aiohttp cannot be asked for a new connection, so a second session, which keeps none, serves those attempts.
        if fresh not in self._sessions:
            reuse: dict[str, Any] = {"force_close": True} if fresh else {"keepalive_timeout": KEEP_ALIVE}
            self._sessions[fresh] = aiohttp.ClientSession(
                connector=_Connector(limit=0, ssl=tls_context(self._url), **reuse),
                headers=self._session_headers,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None),
                auto_decompress=False,
            )
        return self._sessions[fresh]

    async def send(self, request: HttpRequest, deadline: Deadline, fresh: bool) -> HttpReply:
        scope = _in_use.set(None)
        try:
            async with self._session(fresh).request(
                request.method,
                _parse_url(request.url),
                headers=request.headers,
                data=request.body or None,
                allow_redirects=False,
                **self._options,
            ) as response:
                body = Body(response.status, response.headers)
                while chunk := await response.content.readany():
                    body.add(chunk)
                return body.reply()
        # The policy knows httpx's kinds of fault.
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise httpx.ConnectError(str(error)) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise httpx.ReadError(type(error).__name__) from None  # its text can quote what the server sent
        finally:
            _abort_if_closing(_in_use.get())
            _in_use.reset(scope)

    async def aclose(self) -> None:
        for session in list(self._sessions.values()):
            await session.close()


def _proxy_settings(url: str) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the headers and request options that route through the environment's proxy."""
    proxy = proxy_for(url)
    if proxy is None:
        return {}, {}
    if proxy.url.scheme.startswith("socks"):
        raise ConfigError("aiohttp cannot use a SOCKS proxy. Use the default transport, or unset ALL_PROXY.")
    auth = (
        {"Proxy-Authorization": f"Basic {base64.b64encode(b':'.join(proxy.raw_auth)).decode()}"}
        if proxy.raw_auth
        else {}
    )
    # Through a tunnel, the request's own headers would reach the server and not the proxy.
    tunnelled = url.lower().startswith("https:")
    return {} if tunnelled else auth, {"proxy": str(proxy.url), "proxy_headers": auth}
