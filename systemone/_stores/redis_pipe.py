"""A process's connection to a Redis server.

One thread talks to the server, and sends all that is waiting at once. So neither client ever blocks on the server, and
a caller can stop waiting at its deadline.
"""

import queue
import ssl
import threading
from dataclasses import dataclass
from typing import Any

import redis
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from systemone._runtime.base import Wakeup, start_thread, wake_from_any_thread

_SOCKET_TIMEOUT = 2.0
_IDLE_SECONDS = 30.0  # then the connection is closed, well before a NAT would drop it in silence
# Each try is on a new connection. The waits are short, since every call waits for a server that is really down.
_RECONNECTING = Retry(ExponentialBackoff(base=0.01), retries=2)
_FROM_A_REPLICA = ("read only replica", "Link with MASTER is down")


@dataclass(slots=True)
class Command:
    """A command may reach the server twice, since it is sent again if its reply is lost."""

    words: tuple[object, ...]
    wakeup: Wakeup | None  # of whoever waits for it
    is_done: bool = False
    result: Any = None  # or the exception


class Pipe:
    def __init__(self, url: str) -> None:
        self._connection = _connection_to(url)
        self._commands: queue.SimpleQueue[Command] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def send(self, command: Command) -> None:
        with self._lock:
            if self._thread is None:
                self._thread = start_thread(self._run, "systemone-redis")
            self._commands.put(command)

    def _run(self) -> None:
        with self._lock:
            if self._thread is not threading.current_thread():  # Ctrl-C came as it started, so another one will
                return
        while batch := self._next_batch():
            for command, result in zip(batch, self._results(batch), strict=True):
                command.result = result
                command.is_done = True
            wake_from_any_thread([command.wakeup for command in batch if command.wakeup is not None])

    def _next_batch(self) -> list[Command]:
        """Return nothing once the thread has been idle for a while, and should end."""
        try:
            first = self._commands.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            with self._lock:
                if self._commands.empty():
                    self._connection.disconnect()
                    self._thread = None
                    return []
            first = self._commands.get()
        batch = [first]
        for _ in range(self._commands.qsize()):
            batch.append(self._commands.get())
        return batch

    def _results(self, batch: list[Command]) -> list[Any]:
        connection = self._connection
        try:
            return _RECONNECTING.call_with_retry(lambda: self._exchange(batch), lambda _: connection.disconnect())
        except Exception as error:
            connection.disconnect()
            return [error] * len(batch)

    def _exchange(self, batch: list[Command]) -> list[Any]:
        self._connection.send_packed_command(self._connection.pack_commands([command.words for command in batch]))
        return [self._read() for _ in batch]

    def _read(self) -> Any:
        try:
            return self._connection.read_response()
        except redis.ResponseError as error:
            # After a failover the name leads to the new primary, and this connection still leads to the old one.
            if any(words in str(error) for words in _FROM_A_REPLICA):
                raise redis.ConnectionError(str(error)) from None
            return error


def may_be_restarting(error: Exception) -> bool:
    is_about_the_setup = isinstance(error, redis.AuthenticationError) or isinstance(error.__context__, ssl.SSLError)
    return isinstance(error, redis.ConnectionError) and not is_about_the_setup


def _connection_to(url: str) -> Any:
    """Return a connection that is not yet open. The URL's options cannot change how replies are read."""
    options: dict[str, Any] = {"socket_timeout": _SOCKET_TIMEOUT, "socket_connect_timeout": _SOCKET_TIMEOUT}
    options |= redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
    options |= {"decode_responses": False, "encoding": "utf-8"}
    if "ssl_cert_reqs" in options:  # Celery's documents write it as `ssl` names it, such as CERT_REQUIRED
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    if url.startswith("rediss:") and options.get("ssl_cert_reqs") != "none":
        options.setdefault("ssl_check_hostname", True)  # redis-py 5 would accept any host's certificate
    try:
        return redis.ConnectionPool(**options).make_connection()
    except redis.RedisError:
        raise ValueError from None
