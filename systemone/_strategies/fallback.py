"""Asks the next provider in a list when one is down, throttling or out of credit."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._runtime.deadline import Deadline
from systemone._scheduling.faults import Fault, Skipped, fault_of
from systemone._settings.settings import Settings
from systemone.errors import SystemOneError

# The share of the remaining time that is kept from the last provider, for going back to those that were passed over.
_KEPT_FOR_THROTTLED = 1 / 2
_KEPT_FOR_DOWN = 1 / 8


@dataclass(slots=True)
class Link:
    """One of the clients that a call may go to."""

    asker: Asker
    settings: Settings
    after: float | None = None  # the most seconds that it gets while there is another to ask

    @property
    def name(self) -> str:
        return self.settings.address.provider.name


@dataclass(slots=True)
class Fallback:
    links: Sequence[Link]

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _FallbackCall(self.links, self.links[0].asker.prepare(questions, state), questions, state)


def in_turn(links: Sequence[Link]) -> Asker:
    if len(links) > 1:
        return Fallback(links)
    return links[0].asker


class _FallbackCall:
    """Asks each provider in turn without waiting for any to recover. Then goes back to those that it passed over."""

    def __init__(self, links: Sequence[Link], first: Call, questions: QuestionSet, state: State) -> None:
        self.requests = first.requests
        self._links = links
        self._questions = questions
        self._state = state
        self._prepared = {0: first}
        self._errors: dict[int, SystemOneError] = {}  # the last is the one to raise

    def at_hand(self, caller: Caller) -> Result | None:
        return self._prepared[0].at_hand(caller)

    async def run(self, context: Context) -> Result:
        passed_over: dict[int, Fault] = {}
        for index, link in enumerate(self._links):
            is_last = index + 1 == len(self._links)
            share = context
            if not is_last:
                share = _share_of(context, link.after, has_backup=True)
            elif passed_over:
                share = self._share_for_last(passed_over, context)
            try:
                return await self._ask(index, share)
            except Skipped as skipped:
                if is_last:  # a fallback around this one has a backup
                    raise
                passed_over[index] = skipped.fault
                reason = "earlier failures"
            except SystemOneError as error:
                reason = type(error).__name__
                fault = fault_of(error)
                # Without a backup, a row of a run would have waited for an outage to end.
                is_row_in_outage = context.caller.run is not None and fault.meaning.is_retried
                would_have_waited = fault is Fault.THROTTLED or is_row_in_outage
                is_unsent_backup = index > 0 and not error.attempts
                if would_have_waited and not is_last:
                    passed_over[index] = fault
                elif not fault.meaning.falls_back and not is_unsent_backup:
                    break
            if not is_last:
                self._note_switch(context, index, reason)
        return await self._go_back(passed_over, context)

    def _share_for_last(self, passed_over: dict[int, Fault], context: Context) -> Context:
        """Return the last provider's context, with some time kept back for those that were passed over."""
        left = context.deadline.left()
        if Fault.THROTTLED in passed_over.values():
            kept = left * _KEPT_FOR_THROTTLED
        else:
            kept = left * _KEPT_FOR_DOWN
        after = self._links[min(passed_over)].after
        if after:
            kept = min(after, kept)
        return _share_of(context, left - kept)

    async def _go_back(self, passed_over: dict[int, Fault], context: Context) -> Result:
        """Ask those that were passed over, now with all their retries. If they fail too, raise the last error."""
        for index, fault in passed_over.items():
            may_hang = fault is not Fault.THROTTLED and index != max(passed_over)
            if index in self._errors and not await self._wait_as_asked(index, context):
                continue
            with contextlib.suppress(SystemOneError):
                share = context
                if may_hang:
                    share = _share_of(context, self._links[index].after)
                return await self._ask(index, share)
        raise self._error_to_raise()

    def _error_to_raise(self) -> SystemOneError:
        """Return the last error, with those of the other providers attached to it."""
        raised = next(reversed(self._errors.values()))
        if len(self._errors) == 1:
            return raised
        errors = [self._errors[index] for index in sorted(self._errors)]
        parts: list[SystemOneError] = []
        for error in errors:
            parts += error.errors or [error]
        raised.errors = tuple(parts)
        for other in errors:
            if other is not raised:
                raised.add_note(f"Another provider failed too: {type(other).__name__}: {other}")
        return raised

    async def _wait_as_asked(self, index: int, context: Context) -> bool:
        """Sit out the wait that a provider asked for. Return whether it may then be tried again."""
        seconds = self._errors[index].retry_after or 0
        if not self._links[index].settings.retries.count or seconds >= context.deadline.left():
            return False
        with context.waiting_its_turn():
            await context.sleep(seconds)
        return True

    async def _ask(self, index: int, context: Context) -> Result:
        call = self._prepared.pop(index, None)
        caller = context.caller
        for link in self._links[:index]:
            caller = caller.handed_on_by(link.settings)
        try:
            if call is None:
                call = self._links[index].asker.prepare(self._questions, self._state)
        except SystemOneError as refusal:
            # The last error is the one raised, so a refusal goes first, where it cannot hide the outage.
            self._errors = {index: refusal, **self._errors}
            raise
        if index > 0:
            context = dataclasses.replace(context, caller=caller)
        try:
            result = await call.run(context)
        except SystemOneError as error:
            self._errors.pop(index, None)
            self._errors[index] = error
            raise
        if not all(reply.cached for reply in result.replies):
            link = self._links[index]
            link.settings.fallback_log.get().note_answer(link.name, context.call.started_at)
        return result

    def _note_switch(self, context: Context, index: int, reason: str) -> None:
        first = self._links[index].name
        backup = self._links[index + 1].name
        self._links[index].settings.fallback_log.get().note_fallback(first, backup, reason)
        context.journal.switches.append(("fallback", {"from": first, "to": backup, "reason": reason}))


def _share_of(context: Context, seconds: float | None, *, has_backup: bool = False) -> Context:
    """Return a context with so many of the seconds that are left, or else with half of them."""
    left = context.deadline.left()
    share = left / 2
    if seconds is not None and seconds < left:
        share = seconds
    deadline = Deadline(float(f"{share:.3g}"), context.deadline)
    return dataclasses.replace(context, deadline=deadline, has_backup=has_backup or context.has_backup)
