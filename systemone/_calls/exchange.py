"""One request from its first try to its last: the key, the turn, the budgets, and the wait before another try."""

import logging
import time
from collections.abc import Callable
from typing import Generic, NoReturn, TypeVar

from systemone._calls.asker import Context, Try
from systemone._calls.reservation import FREE, Reservation
from systemone._calls.settings import Settings
from systemone._response.replies import Reply, Usage
from systemone._scheduling.faults import Fault, fault_of
from systemone._scheduling.retry import asked_wait
from systemone._scheduling.scheduler import Scheduler
from systemone._scheduling.ticket import Ticket, size_class
from systemone._stores.base import Wait
from systemone._transport.faults import timed_out
from systemone._transport.messages import HttpReply, HttpRequest, shown_url
from systemone._transport.secrets import redact
from systemone.errors import APIConnectionError, APITimeoutError, SystemOneError

T = TypeVar("T")

logger = logging.getLogger("systemone")

_LONGEST_RESERVING = 10.0
_LONGEST_SETTLING = 1.0  # after which it is done in the background


class Exchange(Generic[T]):
    """`accept` turns a reply into the result, or raises the error that the reply stands for."""

    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        request: HttpRequest,
        context: Context,
        accept: "Callable[[HttpReply, Exchange[T]], T]",
        reservation: Reservation | None = None,
    ) -> None:
        self.context = context
        self.attempts = 0
        self.started_at = time.monotonic()
        self.paid_for: Reply | None = None  # the last try's reply, even if it was rejected
        self._settings, self._scheduler, self._request, self._accept = settings, scheduler, request, accept
        caller = context.caller
        self._reservation = reservation
        self._has_turn = False
        self._seconds_queued = 0.0
        self._ticket = Ticket(
            context.runtime,
            context.deadline,
            context.call,
            caller.tenant.identity,
            caller.run,
            context.has_backup,
            settings.retries,
            model=(request.url, request.model),
            size=size_class(request.body),
        )
        self._token_receipt: object = None  # of the token that was last sent
        self._rejected_receipt: object = None
        self._may_retry = True
        self._last_failure: SystemOneError | None = None
        self.backoff = 0.0

    async def run(self) -> T:
        while True:
            await self.wait_for_turn()
            if (result := await self.attempt()) is not None:
                return result

    async def take_turn_if_free(self) -> bool:
        """Return whether the request may leave now. If so, `attempt` or `withdraw` must follow."""
        if not self._has_turn and not self.backoff:
            try:
                await self._authorize()
                limits = self._reservation.limits if self._reservation else ()
                self._has_turn = self._scheduler.enter_if_free(self._ticket, self._settings.rates, limits)
            except SystemOneError as error:
                self._fail_unsent(error)
        return self._has_turn

    async def wait_for_turn(self) -> None:
        if self.backoff:
            await self._back_off()
        if not await self.take_turn_if_free():
            started = time.monotonic()
            try:
                if self._reservation is not None:
                    await self._reservation.refuse_if_spent(self._wait_to_reserve())
                await self._scheduler.wait_for_turn(self._ticket)
            except SystemOneError as error:
                self._fail_unsent(error)
            self._has_turn = True
            self._seconds_queued += time.monotonic() - started

    def _fail_unsent(self, error: SystemOneError) -> NoReturn:
        if self._last_failure is not None and isinstance(error, APITimeoutError):
            raise self._last_failure from None  # why a retry was needed says more than that it came too late
        self._describe(error)
        raise error

    def withdraw(self) -> None:
        """Give back the turn, if it has one that is unused."""
        if self._has_turn:
            self._has_turn = False
            self._scheduler.withdraw(self._ticket)

    async def attempt(self) -> T | None:
        """Use the turn. Return `None` if another is needed."""
        reservation, seconds_to_settle = self._reservation, 0.0
        usage: Usage | None = FREE
        try:
            if reservation is not None and not await self._reserve(reservation):
                return None
            usage = None
            result, error = await self._send()
            usage = self._usage_after(error)
            seconds_to_settle = min(self.context.deadline.left() / 2, _LONGEST_SETTLING)
            self._has_turn = False
            backoff = self._scheduler.leave(self._ticket, error)
            if error is not None and not self._plan_retry(error, backoff):
                raise error
            return result
        except BaseException:
            if self._has_turn:
                self._has_turn = False
                self._scheduler.abandon(self._ticket)
            raise
        finally:
            self.withdraw()
            if reservation is not None:
                await reservation.settle(usage, Wait(self.context.runtime, seconds_to_settle))

    async def _reserve(self, reservation: Reservation) -> bool:
        try:
            return await reservation.make(self._wait_to_reserve())
        except SystemOneError as error:
            self._fail_unsent(error)

    def _wait_to_reserve(self) -> Wait:
        return Wait(self.context.runtime, min(0.9 * self.context.deadline.left(), _LONGEST_RESERVING))

    async def _send(self) -> tuple[T | None, SystemOneError | None]:
        journal, result, failure = self.context.journal, None, None
        self.attempts += 1
        journal.attempts += 1
        self.paid_for, self._may_retry = None, True
        try:
            result = self._receive(await self._scheduler.connections.send(self._request, self.context.deadline))
        except SystemOneError as error:
            self._describe(failure := error)
        if journal.tries is not None:
            was_throttled = failure is not None and fault_of(failure) is Fault.THROTTLED
            queued, self._seconds_queued = self._seconds_queued, 0.0
            journal.tries.append(Try(self._settings.address, self._request.model, queued, was_throttled, self.paid_for))
        return result, failure

    def _usage_after(self, error: SystemOneError | None) -> Usage | None:
        """Return what the try used, or `None` if it may have been billed but that is not known."""
        if self.paid_for is not None:
            return self.paid_for.usage
        if isinstance(error, APIConnectionError):
            return None if error.connected else FREE
        if error and error.status and error.status >= 300 and error.status not in (504, 524):
            return FREE
        return None

    def _plan_retry(self, error: SystemOneError, backoff: float | None) -> bool:
        if error.status == 401 and self._settings.credentials.renewable and self._rejected_receipt is None:
            self._rejected_receipt, backoff = self._token_receipt, 0.0
        elif backoff is None or not self._may_retry:
            return False
        logger.info("Attempt %d failed with %s; next in %.2f s", self.attempts, type(error).__name__, backoff)
        self._last_failure, self.backoff = error, backoff
        self.context.journal.retries += 1
        return True

    async def _back_off(self) -> None:
        context, seconds, self.backoff = self.context, self.backoff, 0.0
        if self._ticket.waits_off_the_clock:
            with context.deadline.suspended():
                await context.sleep(seconds)
        else:
            await context.sleep(seconds)

    def _describe(self, error: SystemOneError) -> None:
        error.attempts = self.attempts
        error.provider = self._settings.address.provider.name

    async def _authorize(self) -> None:
        settings, request = self._settings, self._request
        try:
            key, self._token_receipt = await settings.credentials.get(self.context, self._rejected_receipt)
        except TimeoutError:
            raise timed_out(request, self.context.deadline) from None
        request.secrets = settings.secrets
        if key is not None:
            request.headers |= settings.address.provider.dialect.auth(key, request.url)
            request.secrets += (key,)
        self._ticket.key = request.secrets

    def _receive(self, reply: HttpReply) -> T:
        reply.secrets += self._request.secrets
        reply.request_id = self._request_id(reply)
        if logger.isEnabledFor(logging.DEBUG):
            what = f"{self._request.method} {shown_url(self._request.url)}"
            milliseconds = (time.monotonic() - self._ticket.sent_at) * 1000
            logger.debug("%s: %d in %.0f ms, id %s", what, reply.status, milliseconds, reply.request_id)
        try:
            return self._accept(reply, self)
        except SystemOneError as error:
            error.status = reply.status
            error.request_id = reply.request_id
            if (asked := asked_wait(reply.headers)) is not None:
                error.retry_after = asked
            self._may_retry = reply.headers.get("x-should-retry", "").lower() != "false"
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
