"""Ends a blocking attempt at its time limit.

httpx's timeouts apply to each read, so a trickling reply never meets them, and closing a transport does not wake a
blocked read. Shutting the socket down from another thread does. One thread serves all calls.
"""

import contextlib
import math
import socket
import ssl
import threading
from types import TracebackType
from typing import Any, Self

from systemone._clock import running_clock
from systemone._runtime.base import start_thread
from systemone._runtime.per_process import PerProcess
from systemone._transport.messages import TimeLimit

_OUT_OF_REACH_SECONDS = 0.25  # between looks at whether an attempt has a socket by now
_SHORTEST_HANDSHAKE = 0.001  # seconds; a timeout of 0 would make the socket non-blocking


class _Watchdog:
    clock = staticmethod(running_clock())  # bound now, so that a test which patches the clock cannot strand the thread

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.watches: set[Watch] = set()
        self._changed = threading.Condition(self.lock)
        self._wakes_at = math.inf  # infinite while no thread runs

    def add(self, watch: "Watch") -> None:
        with self.lock:
            self.watches.add(watch)
            if watch.at < self._wakes_at:
                if self._wakes_at == math.inf:
                    try:
                        start_thread(self._run, "systemone-watchdog")
                    except RuntimeError:  # the system has no more threads; httpx's own timeouts still hold
                        return
                self._changed.notify()  # first, so that Ctrl-C cannot leave the thread asleep past `_wakes_at`
                self._wakes_at = watch.at

    def _run(self) -> None:
        with self.lock:
            while self._wakes_at < math.inf:
                self._changed.wait(self._wakes_at - self.clock())
                now = self.clock()
                for watch in [watch for watch in self.watches if watch.at <= now]:
                    seconds = watch.check()
                    watch.at = now + seconds
                    if seconds <= 0:
                        self.watches.remove(watch)
                        watch.fire()
                if now >= self._wakes_at:
                    self._wakes_at = min((watch.at for watch in self.watches), default=math.inf)


_watchdog = PerProcess(_Watchdog)


class Watch:
    """Guards one attempt. Leaving it raises `TimeoutError` if it fired, since a cut body can look complete."""

    __slots__ = ("_fired", "_limit", "_socket", "_watchdog", "at")

    def __init__(self, limit: TimeLimit) -> None:
        self.at = _Watchdog.clock() + limit.check()  # when it is next checked
        self._limit = limit
        self._socket: socket.socket | None = None
        self._fired = False
        self._watchdog = _watchdog.get()

    def __enter__(self) -> Self:
        self._watchdog.add(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._watchdog.lock:
            self._watchdog.watches.discard(self)
            self._socket = None
        if self._fired and error is None:
            raise TimeoutError

    def check(self) -> float:
        """An attempt that cannot be cut short is not given up, since its reply would be waited for all the same."""
        if self._socket is None:
            return min(self._limit.left(), _OUT_OF_REACH_SECONDS)
        return self._limit.check()

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """Follow httpcore's events, to know the socket for just as long as this attempt has it to itself."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self.follow(info["return_value"].get_extra_info("socket"))
        elif event.endswith(("connect_tcp.started", "start_tls.started")):
            # A socket is out of reach during a handshake, which is instead bounded as a whole by this timeout.
            self.follow(None)
            info["timeout"] = self._seconds_for_a_handshake()
        elif event == "http11.response_closed.started" or event.startswith("http2."):
            self.follow(None)

    def _seconds_for_a_handshake(self) -> float:
        try:
            return self._limit.fixed_limit()
        except TimeoutError:
            return _SHORTEST_HANDSHAKE

    def trace_connecting(self, event: str, info: dict[str, Any]) -> None:
        """`trace`, for a connection that no other attempt can get. Once it is made, events only cost time."""
        if event == "http11.send_request_headers.started" and info["request"].method != b"CONNECT":
            info["request"].extensions.pop("trace", None)
        elif not event.startswith("http11."):
            self.trace(event, info)

    def follow(self, sock: socket.socket | None) -> None:
        with self._watchdog.lock:
            self._socket = sock
            if self._fired:
                self.fire()

    def cut_short(self) -> None:
        """End the attempt now, from another thread."""
        with self._watchdog.lock:
            self.fire()

    def fire(self) -> None:
        self._fired = True
        if self._socket is not None:
            with contextlib.suppress(OSError):
                _shut_down(self._socket)


def _shut_down(sock: socket.socket) -> None:
    """Go past `SSLSocket.shutdown`, which drops the TLS state from under the reading thread."""
    if isinstance(sock, socket.SocketType):
        socket.SocketType.shutdown(sock, socket.SHUT_RDWR)
    elif isinstance(sock, ssl.SSLSocket):  # the sockets of gevent and eventlet wrap the system's
        super(ssl.SSLSocket, sock).shutdown(socket.SHUT_RDWR)
    else:
        sock.shutdown(socket.SHUT_RDWR)
