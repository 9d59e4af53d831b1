"""One request from its first attempt to its last: the key, the gates, retries and waits."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from systemone._calls.asker import Context
from systemone._calls.gates import Attempt
from systemone._calls.retry import asked_wait, is_transient
from systemone._calls.settings import Settings
from systemone._calls.traffic import Traffic
from systemone._transport.faults import timed_out
from systemone._transport.messages import HttpReply, HttpRequest, shown_url
from systemone._transport.secrets import redact
from systemone.errors import APITimeoutError, SystemOneError

T = TypeVar("T")

logger = logging.getLogger("systemone")

_MOST_EXCUSES = 20  # so that a request which is always throttled does end


class Exchange(Generic[T]):
    """`accept` turns a reply into the result, or raises the error that the reply stands for."""

    def __init__(
        self, settings: Settings, traffic: Traffic, request: HttpRequest, accept: Callable[[HttpReply, Attempt], T]
    ) -> None:
        self.attempts = 0
        self._settings = settings
        self._traffic = traffic
        self._request = request
        self._accept = accept
        self._token_receipt: object = None  # of the token that was last sent
        self._rejected_receipt: object = None
        self._reply_headers: Mapping[str, str] = {}
        self._retries_used = 0

    async def run(self, context: Context) -> T:
        started_at = since = time.monotonic()
        last_failure: SystemOneError | None = None
        while True:
            attempt = Attempt(self._request, context, self._settings.retries, self.attempts + 1, started_at, since)
            try:
                await self._authorize(context)
                return await self._try(attempt)
            except SystemOneError as error:
                error.attempts = self.attempts
                error.provider = self._settings.address.provider.name
                delay = self._delay_before_retry(attempt)
                if delay is None and last_failure and attempt.error is None and isinstance(error, APITimeoutError):
                    break  # its retry got no turn in time, and why it needed one says more
                if delay is None:
                    raise
                logger.info("Attempt %d failed with %s; next in %.2f s", self.attempts, type(error).__name__, delay)
                last_failure = error
            since = attempt.sent_at
            if delay and not attempt.is_held:
                await context.sleep(delay)
        raise last_failure

    def _delay_before_retry(self, attempt: Attempt) -> float | None:
        """Return the wait before another attempt, or `None` if there should be none."""
        error, retries = attempt.error, self._settings.retries
        if error is None:  # it was never sent
            return None
        if attempt.is_unsent:
            return 0.0
        if error.status == 401 and self._settings.credentials.renewable and self._rejected_receipt is None:
            self._rejected_receipt = self._token_receipt
            return 0.0
        if attempt.is_excused and self.attempts < _MOST_EXCUSES:
            self._retries_used = 0
        if self._retries_used >= retries.count or not is_transient(error, self._reply_headers):
            return None
        delay = retries.delay(self._retries_used, error.retry_after or None)  # "wait 0 s" is no reason not to back off
        self._retries_used += 1
        if attempt.is_held or delay < attempt.context.deadline.left():
            return delay
        return None

    async def _authorize(self, context: Context) -> None:
        settings, request = self._settings, self._request
        try:
            key, self._token_receipt = await settings.credentials.get(context, self._rejected_receipt)
        except TimeoutError:
            raise timed_out(request, context.deadline) from None
        request.secrets = settings.secrets
        if key is not None:
            request.headers |= settings.address.provider.dialect.auth(key, request.url)
            request.secrets += (key,)

    async def _try(self, attempt: Attempt) -> T:
        gates = (*attempt.context.gates, *self._settings.gates, self._traffic.pace_for(self._request))
        capacity = await self._traffic.enter(attempt, gates)
        try:
            self.attempts += 1
            self._reply_headers = {}
            reply = await self._traffic.connections.send(self._request, attempt.context.deadline)
            result = self._receive(reply, attempt)
            attempt.is_answered = True
            return result
        except SystemOneError as error:
            attempt.error = error
            raise
        finally:
            self._traffic.leave(attempt, gates, capacity)

    def _receive(self, reply: HttpReply, attempt: Attempt) -> T:
        self._reply_headers = reply.headers
        reply.secrets += self._request.secrets
        reply.request_id = self._request_id(reply)
        if logger.isEnabledFor(logging.DEBUG):
            what = f"{self._request.method} {shown_url(self._request.url)}"
            milliseconds = (time.monotonic() - attempt.sent_at) * 1000
            logger.debug("%s: %d in %.0f ms, id %s", what, reply.status, milliseconds, reply.request_id)
        try:
            return self._accept(reply, attempt)
        except SystemOneError as error:
            error.status = reply.status
            error.request_id = reply.request_id
            error.retry_after = asked_wait(reply.headers)
            raise

    def _request_id(self, reply: HttpReply) -> str | None:
        name = self._settings.address.provider.request_id_header
        if name is not None:
            found = reply.headers.get(name.lower())
        else:
            found = reply.headers.get("x-request-id") or reply.headers.get("x-typesafe-request-id")
        if found and any(secret in found for secret in reply.secrets):
            return str(redact(found, reply.secrets))
        return found
