"""httpcore's way to the network, on plain asyncio. Its default, on anyio, takes a quarter of a call's CPU.

Every `timeout` here is ignored, since an attempt is cancelled at its deadline.
"""

import asyncio
import ipaddress
import itertools
import select
import socket
import ssl
from collections import deque
from typing import Any, cast

import httpcore

_MOST_BUFFERED = 2**18  # bytes that have come and are not read yet, after which the server has to wait
_TLS_RECORD = 2**14  # the most bytes that one read can decrypt
_NEXT_ADDRESS_AFTER = 0.25  # seconds, for a host whose first address does not answer (RFC 8305)


class Backend(httpcore.AsyncNetworkBackend):
    """It serves one lane, so it has one connection at a time."""

    def __init__(self) -> None:
        self._latest: _Tcp | None = None

    async def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore.AsyncNetworkStream:
        try:
            self._latest = await (_connect(host, port) if _is_an_address(host) else _connect_by_name(host, port))
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(error) from error
        return self._latest

    async def aclose(self) -> None:
        """httpcore loses track of a connection that is cancelled during a handshake, so this does not rely on it."""
        if self._latest is not None:
            await self._latest.aclose()


async def _connect(address: str, port: int) -> "_Tcp":
    _, stream = await asyncio.get_running_loop().create_connection(_Tcp, address, port)
    return stream


async def _connect_by_name(host: str, port: int) -> "_Tcp":
    """Race a host's addresses, each a little after the last. asyncio's own race leaks a socket if it is cancelled."""
    untried = await _addresses_of(host, port)
    attempts: list[asyncio.Task[_Tcp]] = []
    under_way: set[asyncio.Task[_Tcp]] = set()
    try:
        while untried or under_way:
            if untried:
                attempts.append(asyncio.create_task(_connect(untried.pop(0), port)))
                under_way.add(attempts[-1])
            seconds = _NEXT_ADDRESS_AFTER if untried else None
            ended, under_way = await asyncio.wait(under_way, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            for attempt in ended:
                if attempt.exception() is None:
                    attempts.remove(attempt)
                    return attempt.result()
        return attempts[-1].result()  # which raises its error
    finally:
        for loser in attempts:
            loser.cancel()
            loser.add_done_callback(_discard)


async def _addresses_of(host: str, port: int) -> list[str]:
    """Return them with IPv6 and IPv4 in turn, since often one of the two is broken."""
    by_family: dict[int, list[str]] = {}
    for family, *_, address in await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM):
        by_family.setdefault(family, []).append(str(address[0]))
    return [address for turn in itertools.zip_longest(*by_family.values()) for address in turn if address is not None]


def _discard(attempt: "asyncio.Task[_Tcp]") -> None:
    if not attempt.cancelled() and attempt.exception() is None:
        attempt.result().abort()


def _is_an_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class _Stream(httpcore.AsyncNetworkStream):
    """What is written waits for the next read. So a request's head and its body go out together."""

    def __init__(self) -> None:
        self._unsent: list[bytes] = []

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent.append(buffer)

    def _take_unsent(self) -> bytes:
        data = b"".join(self._unsent)
        self._unsent.clear()
        return data

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        try:
            secure = _Tls(self, ssl_context, server_hostname)
            await secure.shake_hands()
        except (OSError, httpcore.ReadError) as error:
            raise httpcore.ConnectError(error) from error
        return secure


class _Tcp(_Stream, asyncio.Protocol):
    def __init__(self) -> None:
        super().__init__()
        self._chunks: deque[bytes] = deque()
        self._buffered = 0
        self._has_ended = False
        self._is_closed = False
        self._fault: Exception | None = None
        self._reader: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")

    def data_received(self, data: bytes) -> None:
        self._chunks.append(data)
        self._buffered += len(data)
        if self._buffered > _MOST_BUFFERED:
            self._transport.pause_reading()
        self._wake_reader()

    def connection_lost(self, fault: Exception | None) -> None:
        self._has_ended = True
        self._is_closed = True
        self._fault = fault
        self._wake_reader()

    def eof_received(self) -> None:
        self._has_ended = True
        self._wake_reader()

    def _wake_reader(self) -> None:
        if self._reader is not None and not self._reader.done():
            self._reader.set_result(None)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        """It may return more than `max_bytes`, which every parser above it takes."""
        if self._unsent and not self._transport.is_closing():
            self._transport.write(self._take_unsent())
        if not self._chunks and not self._has_ended:
            self._transport.resume_reading()
            self._reader = asyncio.get_running_loop().create_future()
            await self._reader
        if self._chunks:
            self._buffered -= len(self._chunks[0])
            return self._chunks.popleft()
        if self._fault is not None:
            raise httpcore.ReadError(self._fault)
        return b""

    def abort(self) -> None:
        if not self._is_closed:  # asyncio raises on aborting a transport that closed once it had sent all it held
            self._transport.abort()

    async def aclose(self) -> None:
        self.abort()
        await asyncio.sleep(0)  # in which the loop closes the socket

    def get_extra_info(self, info: str) -> Any:
        if info != "is_readable":
            return None
        # httpcore asks this of an idle connection, to learn whether the server has closed it. The loop may not have
        # run since then, so the socket is asked too.
        if self._chunks or self._has_ended or self._transport.is_closing():
            return True
        if not hasattr(select, "poll"):  # on Windows
            return bool(select.select([self._socket], [], [], 0)[0])
        poller = select.poll()
        poller.register(self._socket.fileno(), select.POLLIN)
        return bool(poller.poll(0))


class _Tls(_Stream):
    """TLS over another stream, which may be a tunnel. asyncio's own keeps a buffer of 256 KiB for each connection."""

    def __init__(self, inner: _Stream, context: ssl.SSLContext, host: str | None) -> None:
        super().__init__()
        self._inner = inner
        self._has_ended = False
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)

    async def shake_hands(self) -> None:
        while True:
            try:
                return self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._exchange()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            if self._unsent:
                self._tls.write(self._take_unsent())
                await self._exchange()
            while True:
                try:
                    data = self._tls.read(_TLS_RECORD)
                    self._has_ended = not data
                    return data
                except ssl.SSLWantReadError:
                    await self._exchange()
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):  # HTTP itself tells whether the reply is whole
            self._has_ended = True
            return b""
        except ssl.SSLError as error:
            raise httpcore.ReadError(error) from error

    async def _exchange(self) -> None:
        """Send what has been encrypted, and wait for more to decrypt."""
        if self._outgoing.pending:
            await self._inner.write(self._outgoing.read())
        data = await self._inner.read(_MOST_BUFFERED)
        if data:
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    async def aclose(self) -> None:
        await self._inner.aclose()

    def get_extra_info(self, info: str) -> Any:
        if info == "ssl_object":
            return self._tls
        if info == "is_readable" and (self._has_ended or self._incoming.pending or self._tls.pending()):
            return True
        return self._inner.get_extra_info(info)
