"""Asks a second provider when the first one is down, throttling or out of credit."""

import dataclasses
import logging
import math
import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from systemone._calls.asker import Asker, Call, Context
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._runtime.deadline import Deadline
from systemone._runtime.per_process import PerProcess
from systemone.errors import (
    APIConnectionError,
    APITimeoutError,
    BillingError,
    BudgetError,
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
_MOST_TROUBLES = 1024  # that are remembered

_lock = PerProcess(threading.RLock)


@dataclass
class _Trouble:
    failures: int = 0
    rest: float = _FIRST_REST
    probe_at: float = 0.0


class _Circles(NamedTuple):
    """Those who are in the same position as a caller. A failure counts only for the circle that it bears on."""

    same_account: object
    similar_timeout: int  # its binary exponent
    everyone: None = None


class Health:
    """Whether the first provider is worth trying."""

    def __init__(self) -> None:
        self._troubles: PerProcess[dict[object, _Trouble]] = PerProcess(dict)

    def should_try(self, circles: _Circles, seconds: float) -> bool:
        """Return true while it works, and now and then for one probe, which may take `seconds`."""
        with _lock.get():
            known, now = self._troubles.get(), time.monotonic()
            troubles = [known[circle] for circle in circles if circle in known]
            troubles = [trouble for trouble in troubles if trouble.failures >= _FAILURES_TO_SKIP]
            if any(now < trouble.probe_at for trouble in troubles):
                return False
            for trouble in troubles:
                trouble.rest = min(2 * trouble.rest, _LONGEST_REST)
                trouble.probe_at = now + min(seconds, _LONGEST_REST) + trouble.rest
            return True

    def note_failure(self, circles: _Circles, error: SystemOneError) -> None:
        circle: object = circles.everyone
        if not error.attempts or isinstance(error, BillingError | RateLimitError):
            circle = circles.same_account
        elif isinstance(error, APITimeoutError):
            circle = circles.similar_timeout
        with _lock.get():
            known = self._troubles.get()
            trouble = known[circle] = known.pop(circle, _Trouble())  # the newest goes last
            trouble.failures += 1
            trouble.probe_at = time.monotonic() + trouble.rest
            if len(known) > _MOST_TROUBLES:
                del known[next(iter(known))]

    def note_success(self, circles: _Circles) -> None:
        with _lock.get():
            for circle in circles:
                self._troubles.get().pop(circle, None)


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

    @property
    def requests(self) -> int:
        return self.first.requests

    async def run(self, context: Context) -> Result:
        if self.first.is_ready:
            return await self.first.run(context)
        circles = _Circles(self.fallback.account, math.frexp(context.deadline.seconds)[1])
        limited = _with_a_share(context, self.fallback.after)
        if not self.fallback.health.should_try(circles, limited.deadline.seconds):
            return await self._run_backup_first(context, circles)
        try:
            return await self._run_first(limited, circles)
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

    async def _run_first(self, context: Context, circles: _Circles) -> Result:
        try:
            result = await self.first.run(context)
        except _MOVES_ON as error:
            self.fallback.health.note_failure(circles, error)
            raise
        self.fallback.health.note_success(circles)
        return result

    async def _run_backup_first(self, context: Context, circles: _Circles) -> Result:
        """While the first provider is being skipped, it is still the last resort, and some time is kept for it."""
        self._note_switch(context, "earlier failures")
        left = context.deadline.left()
        kept = min(self.fallback.after or left, left / 2)
        limited = _with_a_share(context, left - kept)
        try:
            return await self.fallback.backup.prepare(self.questions, self.state).run(limited)
        except (*_MOVES_ON, BudgetError, UnsupportedQuestionTypeError, UnsupportedParameterError) as error:
            backup_error = error
        try:
            return await self._run_first(context, circles)
        except SystemOneError as error:
            _with_all(error, error, backup_error)
            raise

    def _note_switch(self, context: Context, reason: str) -> None:
        first, backup = self.fallback.names
        logger.warning("Falling back from %s to %s, after %s.", first, backup, reason)
        context.journal.switches.append(("fallback", {"from": first, "to": backup, "reason": reason}))


def _with_a_share(context: Context, seconds: float | None) -> Context:
    """Return a context with so many of the seconds that are left, or else with half of them."""
    left = context.deadline.left()
    share = seconds if seconds is not None and seconds < left else left / 2
    return dataclasses.replace(context, deadline=Deadline(float(f"{share:.3g}"), context.deadline))


def _with_all(raised: SystemOneError, first: SystemOneError, backup: SystemOneError) -> SystemOneError:
    raised.errors = (*(first.errors or [first]), *(backup.errors or [backup]))
    other = backup if raised is first else first
    raised.add_note(f"Another provider failed too: {type(other).__name__}: {other}")
    return raised
