"""One request from first attempt to last: credentials, the deadline, retries and waits."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

import httpx

from systemone._calls.pace import Pace
from systemone._calls.retry import asked_wait, is_transient
from systemone._calls.settings import Settings
from systemone._providers.provider import EmbeddedProvider
from systemone._runtime.base import IO, Deadline
from systemone._transport.messages import HttpReply, HttpRequest, shown_url
from systemone._transport.secrets import redact
from systemone.errors import (
    APIConnectionError,
    APITimeoutError,
    ConfigError,
    RateLimitError,
    ServerError,
    SystemOneError,
)

T = TypeVar("T")

logger = logging.getLogger("systemone")


class Exchange(Generic[T]):
    """`accept` turns a reply and its request id into the result, or raises the error that the reply stands for."""

    def __init__(
        self,
        settings: Settings,
        request: HttpRequest,
        accept: Callable[[HttpReply, str | None], T],
        pace: Pace | None = None,
    ) -> None:
        self.attempts = 0
        self._settings = settings
        self._request = request
        self._accept = accept
        self._pace = pace
        self._answered_before = pace.answered if pace else 0
        self._receipt: object = None  # of the token that was last sent
        self._rejected: object = None
        self._reply_headers: Mapping[str, str] = {}
        self._retried = 0

    async def run(self, io: IO, deadline: Deadline) -> T:
        fresh = False
        while True:
            try:
                return await self._attempt(io, deadline, fresh)
            except SystemOneError as error:
                error.attempts = self.attempts
                throttled = self._pace if _is_throttling(error) else None  # the run that this error pauses
                delay = self._delay(error, deadline, throttled)
                if throttled:
                    throttled.pause(self._shared_pause(error, delay, deadline))
                if delay is None:
                    raise
                logger.info("Attempt %d failed with %s; next in %.2f s", self.attempts, type(error).__name__, delay)
                # Where one idle connection has died, its neighbours probably have too.
                fresh = isinstance(error, APIConnectionError)
            if not throttled:
                await (self._pace or io).sleep(delay)

    def _delay(self, error: SystemOneError, deadline: Deadline, throttled: Pace | None) -> float | None:
        """Return the wait before another attempt, or `None` if there should be none."""
        if error.status == 401 and self._settings.credentials.renewable and self._rejected is None:
            self._rejected = self._receipt
            return 0.0
        retries = self._settings.retries
        if throttled and throttled.answered > self._answered_before:
            # Others got through meanwhile, so this row only lost the race. It keeps its retries.
            self._answered_before, self._retried = throttled.answered, 0
        if self._retried >= retries.count or not is_transient(error, self._reply_headers):
            return None
        delay = retries.delay(self._retried, error.retry_after)
        self._retried += 1
        if throttled:  # a run's pauses are not counted against a row's deadline
            return delay if (error.retry_after or 0) <= deadline.seconds else None
        return delay if time.monotonic() + delay < deadline.at else None

    def _shared_pause(self, error: SystemOneError, delay: float | None, deadline: Deadline) -> float:
        wanted = self._settings.retries.delay(0, error.retry_after) if delay is None else delay
        return min(wanted, deadline.seconds)

    async def _attempt(self, io: IO, deadline: Deadline, fresh: bool) -> T:
        started = time.monotonic()
        reply = await self._send(io, deadline, fresh)
        self._reply_headers = reply.headers
        request_id = self._request_id(reply)
        if logger.isEnabledFor(logging.DEBUG):
            url, elapsed = shown_url(self._request.url), (time.monotonic() - started) * 1000
            logger.debug("%s %s: %d in %.0f ms, id %s", self._request.method, url, reply.status, elapsed, request_id)
        try:
            result = self._accept(reply, request_id)
        except SystemOneError as error:
            error.status, error.request_id, error.retry_after = reply.status, request_id, asked_wait(reply.headers)
            raise
        if self._pace:
            self._pace.answered += 1
        return result

    async def _send(self, io: IO, deadline: Deadline, fresh: bool) -> HttpReply:
        if io.closed:
            raise ConfigError("This client is closed. Make a new one.")
        self._reply_headers = {}
        secrets = self._settings.secrets
        try:
            key, self._receipt = await self._settings.credentials.get(io, deadline, self._rejected)
            if key is not None:
                self._request.headers["Authorization"] = f"Bearer {key}"
                secrets = (*secrets, key)
            if self._pace:
                with deadline.suspended():
                    await self._pace.turn()
            self.attempts += 1
            reply = await io.send(self._request, deadline, fresh)
        except (httpx.HTTPError, httpx.StreamError, OSError) as fault:
            is_embedded = isinstance(self._settings.address.provider, EmbeddedProvider)
            where = "the local model" if is_embedded else shown_url(self._request.url)
            error = _connection_error(fault, where, deadline, secrets)
        else:
            reply.secrets += secrets
            return reply
        # Raised out here so that it is not chained: the fault holds the request, and may quote an echo of the key.
        raise error

    def _request_id(self, reply: HttpReply) -> str | None:
        name = self._settings.address.provider.request_id_header
        if name is not None:
            found = reply.headers.get(name.lower())
        else:
            found = reply.headers.get("x-request-id") or reply.headers.get("x-typesafe-request-id")
        return redact(found, reply.secrets) if found and any(secret in found for secret in reply.secrets) else found


def _is_throttling(error: SystemOneError) -> bool:
    return isinstance(error, RateLimitError) or (isinstance(error, ServerError) and error.retry_after is not None)


def _connection_error(fault: Exception, url: str, deadline: Deadline, secrets: tuple[str, ...]) -> APIConnectionError:
    if isinstance(fault, TimeoutError | httpx.TimeoutException) or time.monotonic() >= deadline.at:
        return APITimeoutError(f"No reply from {url} within {deadline.seconds:g} s. Try again, or raise timeout=.")
    # A parser's complaint goes on to quote the bytes it got, which could echo the request.
    reason = redact(str(fault), secrets).partition("bytearray(")[0].rstrip(":. ")[:160]
    unreachable = isinstance(fault, httpx.ConnectError | httpx.ProxyError)
    return APIConnectionError(
        f"{'Could not reach' if unreachable else 'Lost the connection to'} {url} "
        f"({type(fault).__name__}{': ' if reason else ''}{reason}). Check the address, the server and the network.",
        _unreachable=unreachable,
    )
