"""Three ways to make a blocking attempt: on our own connections, or the caller's transport or client."""

import socket
import weakref
from collections.abc import Iterable
from typing import Any, Protocol, cast

import httpx

from systemone._clock import monotonic
from systemone._transport import httpx_messages as messages
from systemone._transport.lanes import IdleLanes, lane_options
from systemone._transport.messages import HttpReply, HttpRequest, TimeLimit
from systemone._transport.watchdog import Watch


class Sender(Protocol):
    def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply: ...
    def close(self) -> None: ...


class _Lane:
    __slots__ = ("socket", "transport")

    def __init__(self, options: dict[str, Any]) -> None:
        self.transport = httpx.HTTPTransport(**options)
        self.socket: socket.socket | None = None


class Lanes:
    """The default: a one-connection transport for each request in flight. See `lanes`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: IdleLanes[_Lane] = IdleLanes()
        self._close = weakref.finalize(self, _close_idle, self._idle)
        self._close.atexit = False

    def send(self, request: HttpRequest, limit: TimeLimit, watch: Watch | None = None) -> HttpReply:
        started = monotonic()
        lane = self._idle.take() or _Lane(lane_options(self._url))
        try:
            with watch or Watch(limit) as watch:
                watch.follow(lane.socket)
                extensions = {"timeout": messages.timeouts(limit.remaining()), "trace": watch.trace_connecting}
                response = lane.transport.handle_request(messages.for_transport(request, extensions))
                lane.socket = _socket_of(response)
                reply = _read(response, limit)
        except BaseException:
            for suspect in (lane, *self._idle.take_all_before(started)):
                suspect.transport.close()
            raise
        for surplus in self._idle.put(lane):
            surplus.transport.close()
        return reply

    def close(self) -> None:
        self._close()


def _close_idle(idle: IdleLanes[_Lane]) -> None:
    for lane in idle.drain():
        lane.transport.close()


class OverTransport:
    def __init__(self, transport: httpx.BaseTransport) -> None:
        self._transport = transport

    def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        with Watch(limit) as watch:
            response = self._transport.handle_request(messages.for_transport(request, _extensions(limit, watch)))
            watch.follow(_socket_of(response))
            return _read(response, limit)

    def close(self) -> None:
        self._transport.close()


class OverClient:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        with Watch(limit) as watch:
            outgoing = messages.for_client(self._client, request, _extensions(limit, watch))
            try:
                response = self._client.send(outgoing, stream=True, follow_redirects=False)
            except httpx.HTTPStatusError as error:
                return messages.from_status_error(error)
            watch.follow(_socket_of(response))
            return messages.with_client_secrets(_read(response, limit), response.request)

    def close(self) -> None:
        """The client is the caller's to close."""


def _extensions(limit: TimeLimit, watch: Watch) -> dict[str, Any]:
    """The watch cannot reach a connection that the caller's pool reuses, so there a read's timeout ends a stall."""
    timeouts = messages.timeouts(limit.remaining())
    timeouts["read"] = limit.fixed_limit()
    return {"timeout": timeouts, "trace": watch.trace}


def _socket_of(response: httpx.Response) -> socket.socket | None:
    """Return the response's socket, if no other request can be using it."""
    stream = response.extensions.get("network_stream")
    if stream is None or response.is_closed or response.extensions.get("http_version") == b"HTTP/2":
        return None
    sock = stream.get_extra_info("socket")
    if not isinstance(sock, socket.socket | socket.SocketType):  # under eventlet, neither class includes the other
        return None
    return cast(socket.socket, sock)


def _read(response: httpx.Response, limit: TimeLimit) -> HttpReply:
    try:
        body = messages.start_body(response)
        if not response.is_stream_consumed:
            for chunk in cast(Iterable[bytes], response.stream):
                body.add(chunk)
                if limit.left() <= 0:
                    raise TimeoutError
        return body.reply(decoded=response.is_stream_consumed)
    finally:
        response.close()
