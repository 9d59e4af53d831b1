"""Asks a second provider when the first one is down, throttling or out of credit."""

import dataclasses
import logging
import threading
import time
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call, Context
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._runtime.deadline import Deadline
from systemone._runtime.per_process import PerProcess
from systemone.errors import (
    APIConnectionError,
    BillingError,
    RateLimitError,
    ServerError,
    SystemOneError,
    UnsupportedParameterError,
    UnsupportedQuestionTypeError,
)

logger = logging.getLogger("systemone")

_MOVES_ON = (APIConnectionError, BillingError, RateLimitError, ServerError)
_FAILURES_TO_SKIP = 3
_FIRST_REST, _LONGEST_REST = 5.0, 60.0
_EVERYONE = None  # in place of an account, for a fault that is the server's

_lock = PerProcess(threading.RLock)


@dataclass
class _Trouble:
    failures: int = 0
    rest: float = _FIRST_REST
    probe_at: float = 0.0


class Health:
    """Whether the first provider is worth trying. An outage counts for everyone, and a 402 or 429 for one account."""

    def __init__(self) -> None:
        self._troubles: PerProcess[dict[object, _Trouble]] = PerProcess(dict)

    def should_try(self, account: object, seconds: float) -> bool:
        """Return true while it works, and now and then for one probe, which may take `seconds`."""
        with _lock.get():
            known, now = self._troubles.get(), time.monotonic()
            troubles = [known[key] for key in (_EVERYONE, account) if key in known]
            troubles = [trouble for trouble in troubles if trouble.failures >= _FAILURES_TO_SKIP]
            if any(now < trouble.probe_at for trouble in troubles):
                return False
            for trouble in troubles:
                trouble.rest = min(2 * trouble.rest, _LONGEST_REST)
                trouble.probe_at = now + min(seconds, _LONGEST_REST) + trouble.rest
            return True

    def note_failure(self, account: object, error: SystemOneError) -> None:
        is_outage = bool(error.attempts) and not isinstance(error, BillingError | RateLimitError)
        with _lock.get():
            trouble = self._troubles.get().setdefault(_EVERYONE if is_outage else account, _Trouble())
            trouble.failures += 1
            trouble.probe_at = time.monotonic() + trouble.rest

    def note_success(self, account: object) -> None:
        with _lock.get():
            self._troubles.get().pop(_EVERYONE, None)
            self._troubles.get().pop(account, None)


@dataclass(slots=True)
class Fallback:
    first: Asker
    backup: Asker
    after: float | None
    health: Health
    account: object  # whose key the first provider gets
    names: tuple[str, str]

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _FallbackCall(self, self.first.prepare(questions, state), questions, state)


@dataclass(slots=True)
class _FallbackCall:
    fallback: Fallback
    first: Call
    questions: QuestionSet
    state: State

    @property
    def is_ready(self) -> bool:
        return self.first.is_ready

    async def run(self, context: Context) -> Result:
        if self.first.is_ready:
            return await self.first.run(context)
        seconds = self._share_of(context.deadline)
        if not self.fallback.health.should_try(self.fallback.account, seconds):
            return await self._run_backup_first(context)
        try:
            limited = dataclasses.replace(context, deadline=Deadline(seconds, context.deadline))
            return await self._run_first(limited)
        except _MOVES_ON as error:
            first_error: SystemOneError = error
        self._note_switch(context, type(first_error).__name__)
        try:
            backup = self.fallback.backup.prepare(self.questions, self.state)
        except SystemOneError as refusal:
            raise _with_all(first_error, first_error, refusal) from None
        try:
            return await backup.run(context)
        except SystemOneError as error:
            _with_all(error, first_error, error)
            raise

    def _share_of(self, deadline: Deadline) -> float:
        after, left = self.fallback.after, deadline.left()
        return after if after is not None and after < left else float(f"{left / 2:.3g}")

    async def _run_first(self, context: Context) -> Result:
        try:
            result = await self.first.run(context)
        except _MOVES_ON as error:
            self.fallback.health.note_failure(self.fallback.account, error)
            raise
        self.fallback.health.note_success(self.fallback.account)
        return result

    async def _run_backup_first(self, context: Context) -> Result:
        """While the first provider is being skipped, it is still the last resort."""
        self._note_switch(context, "earlier failures")
        try:
            return await self.fallback.backup.prepare(self.questions, self.state).run(context)
        except (*_MOVES_ON, UnsupportedQuestionTypeError, UnsupportedParameterError) as error:
            backup_error = error
        try:
            return await self._run_first(context)
        except SystemOneError as error:
            _with_all(error, error, backup_error)
            raise

    def _note_switch(self, context: Context, reason: str) -> None:
        first, backup = self.fallback.names
        logger.warning("Falling back from %s to %s, after %s.", first, backup, reason)
        context.journal.switches.append(("fallback", {"from": first, "to": backup, "reason": reason}))


def _with_all(raised: SystemOneError, first: SystemOneError, backup: SystemOneError) -> SystemOneError:
    raised.errors = (*(first.errors or [first]), *(backup.errors or [backup]))
    other = backup if raised is first else first
    raised.add_note(f"Another provider failed too: {type(other).__name__}: {other}")
    return raised
