"""One request from its first try to its last: the key, the turn, the budgets, and the wait before another try."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar

from systemone._calls.asker import Context, Try
from systemone._clock import monotonic
from systemone._protocol.failures import KEY_ADVICE
from systemone._response.replies import FREE, Reply, Usage
from systemone._scheduling.faults import Fault, fault_of
from systemone._scheduling.retry import asked_wait
from systemone._scheduling.scheduler import Scheduler
from systemone._scheduling.ticket import Ticket, Workload, size_class
from systemone._settings.settings import Settings
from systemone._transport.faults import timed_out
from systemone._transport.messages import HttpReply, HttpRequest, shown_url
from systemone._transport.secrets import redact
from systemone.errors import APITimeoutError, PermissionDeniedError, SystemOneError

if TYPE_CHECKING:
    from systemone._budgets.reservation import Reservation

T = TypeVar("T")

logger = logging.getLogger("systemone")

_LONGEST_SETTLING = 1.0  # seconds, after which it is done in the background
_LAST_MOMENTS = 0.25  # as a share of a call's time
_WANTS_A_KEY = (401, 403)
_REQUEST_TIMEOUT = 408  # the server gave up on reading the request, so no model saw it


class Exchange(Generic[T]):
    """Sends one request, with its key, its turn in the queue, its budgets and its retries.

    `accept` turns a reply into the result, or raises the error that the reply stands for.
    """

    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        request: HttpRequest,
        workload: Workload,
        context: Context,
        accept: "Callable[[HttpReply, Exchange[T]], T]",
        reservation: "Reservation | None" = None,
    ) -> None:
        self.context = context
        self.attempts = 0
        self.started_at = monotonic()
        self.paid_for: Reply | None = None  # the last try's reply, even if it was rejected
        self.has_turn = False
        self.backoff = 0.0  # the seconds that it is to wait, or is waiting, before its next try
        self._settings = settings
        self._scheduler = scheduler
        self._request = request
        self._accept = accept
        self._reservation = reservation
        self._ticket = Ticket(
            context.runtime,
            context.deadline,
            context.call,
            context.caller.tenant.identity,
            context.caller.run,
            context.has_backup,
            settings.retries,
            model=(request.url, request.model),
            size=size_class(request.body),
            workload=workload,
        )
        self._seconds_queued = 0.0
        self._token_receipt: object = None  # of the token that was last sent
        self._rejected_receipt: object = None
        self._may_retry = True
        self._sent_a_key = False
        self._error: SystemOneError | None = None  # of the present try
        self._last_failure: SystemOneError | None = None  # that was retried

    async def run(self) -> T:
        try:
            while True:
                await self._wait_for_turn()
                result = await self._use_turn()
                if result is not None:
                    return result
                if self.backoff:
                    await self._back_off()
        except BaseException:
            self._scheduler.abandon(self._ticket, self.has_turn)
            self.has_turn = False
            await self._settle(0)  # in case that was what the exception cut short
            raise

    async def _wait_for_turn(self) -> None:
        reservation = self._reservation
        try:
            await self._authorize()
            gates = reservation.gates if reservation else ()
            if not self._scheduler.enter_if_free(self._ticket, self._settings.rates, gates):
                started = monotonic()
                if reservation is not None:
                    await reservation.refuse_if_spent(self.context)
                await self._scheduler.wait_for_turn(self._ticket)
                self._seconds_queued += monotonic() - started
        except SystemOneError as error:
            self._fail_unsent(error)
        self.has_turn = True

    async def _use_turn(self) -> T | None:
        """Return `None` if another turn is needed."""
        self._error = None
        seconds_to_settle = 0.0  # a call that is being cancelled waits for nothing
        self._request.was_sent = False
        self.paid_for = None
        try:
            if not await self._reserve():
                self.has_turn = False
                self._scheduler.withdraw(self._ticket)
                return None
            result, error = await self._send()
            self._error = error
            seconds_to_settle = min(self.context.deadline.left() / 2, _LONGEST_SETTLING)
            self.has_turn = False
            backoff = self._scheduler.leave(self._ticket, error)
            if error is not None and not self._plan_retry(error, backoff):
                raise self._reason_for(error)
            return result
        finally:
            await self._settle(seconds_to_settle)

    async def _settle(self, seconds: float) -> None:
        if self._reservation is not None:
            await self._reservation.settle(self._usage_after(self._error), self.context, seconds)

    def _reason_for(self, error: SystemOneError) -> SystemOneError:
        """A try that was held back until its call's last moments says less than the refusals that held it."""
        if fault_of(error) is not Fault.TIMED_OUT or not self._ticket.has_waited:
            return error
        if monotonic() - self._ticket.sent_at > _LAST_MOMENTS * self.context.deadline.seconds:
            return error
        refusal = self._scheduler.refusal_behind(self._ticket)
        if refusal is None:
            return error
        self._describe(refusal)
        return refusal

    async def _reserve(self) -> bool:
        try:
            if self._reservation is None:
                return True
            return await self._reservation.make(self.context)
        except SystemOneError as error:
            self._fail_unsent(error)

    def _fail_unsent(self, error: SystemOneError) -> NoReturn:
        if isinstance(error, APITimeoutError):
            if self._last_failure is not None:
                raise self._last_failure from None  # why a retry was needed says more than that it came too late
            if self._reservation is not None and self._reservation.lacked_room:
                error.add_note(
                    "It waited for room in its budget. Each request reserves the most that it could use, so few may go "
                    "at once under this cap. Raise the cap, or timeout=."
                )
            elif (refusal := self._scheduler.refusal_behind(self._ticket)) is not None:
                self._describe(refusal)
                raise refusal from None
        self._describe(error)
        raise error

    async def _send(self) -> tuple[T | None, SystemOneError | None]:
        journal = self.context.journal
        self.attempts += 1
        journal.attempts += 1
        self._may_retry = True
        result = None
        failure = None
        try:
            limit = self._scheduler.attempt_limit(self._ticket)
            reply = await self._scheduler.connections.send(self._request, limit)
            result = self._receive(reply)
        except SystemOneError as error:
            failure = error
            self._describe(failure)
            self._explain_setup(failure)
        if journal.tries is not None:
            journal.tries.append(self._try_for_metrics(failure))
        return result, failure

    def _try_for_metrics(self, failure: SystemOneError | None) -> Try:
        reply = self.paid_for
        cost = None
        if reply is not None:
            cost = reply.usage.cost
            if self._reservation is not None:
                cost = self._reservation.cost_of(reply.usage)
        was_throttled = failure is not None and fault_of(failure) is Fault.THROTTLED
        record = Try(self._settings.address, self._request.model, self._seconds_queued, was_throttled, reply, cost)
        self._seconds_queued = 0.0
        return record

    def _usage_after(self, error: SystemOneError | None) -> Usage | None:
        """Return what the try used, or `None` if it may have been billed but that is not known."""
        if self.paid_for is not None:
            return self.paid_for.usage
        if error is None:  # the call was cancelled, or the try ended before it was sent
            may_be_billed = self._request.was_sent
        elif error.status is None:  # no reply came
            never_arrived = fault_of(error) in (Fault.UNREACHABLE, Fault.OUT_OF_FILES)
            may_be_billed = self._request.was_sent and not never_arrived
        elif error.status < 300:  # the request was accepted, and then its reply could not be read
            may_be_billed = True
        else:
            may_be_billed = fault_of(error).meaning.may_be_billed and error.status != _REQUEST_TIMEOUT
        return None if may_be_billed else FREE

    def _plan_retry(self, error: SystemOneError, backoff: float | None) -> bool:
        """Return whether there will be another try, and set the wait before it. A rejected token is renewed once."""
        has_new_token_to_try = self._settings.credentials.renewable and self._rejected_receipt is None
        if error.status == 401 and has_new_token_to_try:
            self._rejected_receipt = self._token_receipt
            backoff = 0.0
        elif backoff is None or not self._may_retry:
            return False
        logger.info("Attempt %d failed with %s; next in %.2f s", self.attempts, type(error).__name__, backoff)
        self._last_failure = error
        self.backoff = backoff
        self.context.journal.retries += 1
        return True

    async def _back_off(self) -> None:
        if self._ticket.waits_off_the_clock:
            with self.context.deadline.suspended():
                await self.context.sleep(self.backoff)
        else:
            await self.context.sleep(self.backoff)
        self.backoff = 0.0

    def _describe(self, error: SystemOneError) -> None:
        error.attempts = self.attempts
        error.provider = self._settings.address.provider.name

    def _explain_setup(self, error: SystemOneError) -> None:
        """Add what the user may not know of how the request was sent: without a key, or to a variable's address."""
        address = self._settings.address
        message = str(error)
        is_from_a_firewall = isinstance(error, PermissionDeniedError) and not isinstance(error.body, dict)
        if error.status in _WANTS_A_KEY and not self._sent_a_key and not is_from_a_firewall:
            message = f"{message.removesuffix(KEY_ADVICE).rstrip()} {address.advice_without_key()}"
        if address.url_variable is not None:
            message = f"{message} The address is from {address.url_variable}."
        error.args = (message,)

    async def _authorize(self) -> None:
        settings = self._settings
        request = self._request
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
        self._sent_a_key = bool(reply.secrets)  # which include those that the caller's `http_client` added
        reply.request_id = self._request_id(reply)
        if logger.isEnabledFor(logging.DEBUG):
            what = f"{self._request.method} {shown_url(self._request.url)}"
            milliseconds = (monotonic() - self._ticket.sent_at) * 1000
            logger.debug("%s: %d in %.0f ms, id %s", what, reply.status, milliseconds, reply.request_id)
        try:
            return self._accept(reply, self)
        except SystemOneError as error:
            error.status = reply.status
            error.request_id = reply.request_id
            asked = asked_wait(reply.headers)
            if asked is not None:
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
