"""Asks the next provider in a list when one is down, throttling or out of credit."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._requests.asker import Asker, Call, Context
from systemone._response.replies import Result
from systemone._runtime.deadline import Deadline
from systemone._scheduling.faults import Fault, Skipped, fault_of
from systemone._settings.caller import Caller
from systemone._settings.settings import Settings
from systemone.errors import SystemOneError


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
    return Fallback(links) if len(links) > 1 else links[0].asker


class _FallbackCall:
    """It goes down the list, waiting for nobody. Then it goes back to those that it would not wait for."""

    def __init__(self, links: Sequence[Link], first: Call, questions: QuestionSet, state: State) -> None:
        self.requests = first.requests
        self._links, self._questions, self._state = links, questions, state
        self._prepared = {0: first}
        self._errors: dict[int, SystemOneError] = {}  # the last is the one to raise

    def at_hand(self, caller: Caller) -> Result | None:
        return self._prepared[0].at_hand(caller)

    async def run(self, context: Context) -> Result:
        passed_over: dict[int, Fault] = {}
        for index, link in enumerate(self._links):
            share = context
            if index + 1 < len(self._links):
                share = _share_of(context, link.after, has_backup=True)
            elif passed_over:  # some time is kept for going back, though little for a provider that is down
                left = context.deadline.left()
                kept = left / 2 if Fault.THROTTLED in passed_over.values() else left / 8
                share = _share_of(context, left - min(self._links[min(passed_over)].after or kept, kept))
            try:
                return await self._ask(index, share)
            except Skipped as skipped:
                if index + 1 == len(self._links):  # a fallback around this one has a backup
                    raise
                passed_over[index] = skipped.fault
                reason = "earlier failures"
            except SystemOneError as error:
                reason, fault = type(error).__name__, fault_of(error)
                # A row would have sat out an outage too, had there been no backup.
                is_row_in_outage = context.caller.run is not None and fault.meaning.is_retried
                would_have_waited = fault is Fault.THROTTLED or is_row_in_outage
                if would_have_waited and index + 1 < len(self._links):
                    passed_over[index] = fault
                elif not fault.meaning.falls_back and (index == 0 or error.attempts):
                    break
            if index + 1 < len(self._links):
                self._note_switch(context, index, reason)
        return await self._go_back(passed_over, context)

    async def _go_back(self, passed_over: dict[int, Fault], context: Context) -> Result:
        """Ask those that were passed over, now with patience. If they fail too, raise the last error."""
        for index, fault in passed_over.items():
            may_hang = fault is not Fault.THROTTLED and index != max(passed_over)
            if index in self._errors and not await self._wait_as_asked(index, context):
                continue
            with contextlib.suppress(SystemOneError):
                return await self._ask(index, _share_of(context, self._links[index].after) if may_hang else context)
        raised = next(reversed(self._errors.values()))
        if len(self._errors) > 1:
            errors = [self._errors[index] for index in sorted(self._errors)]
            raised.errors = tuple(part for error in errors for part in error.errors or [error])
            for other in errors:
                if other is not raised:
                    raised.add_note(f"Another provider failed too: {type(other).__name__}: {other}")
        raise raised

    async def _wait_as_asked(self, index: int, context: Context) -> bool:
        """Sit out the wait that a provider asked for. Return whether it may then be tried again."""
        seconds = self._errors[index].retry_after or 0
        if not self._links[index].settings.retries.count or seconds >= context.deadline.left():
            return False
        with context.waiting_its_turn():
            await context.sleep(seconds)
        return True

    async def _ask(self, index: int, context: Context) -> Result:
        call, caller = self._prepared.pop(index, None), context.caller
        for link in self._links[:index]:
            caller = caller.handed_on_by(link.settings)
        try:
            call = call or self._links[index].asker.prepare(self._questions, self._state)
        except SystemOneError as refusal:
            self._errors = {index: refusal, **self._errors}  # it must not hide the outage
            raise
        try:
            result = await call.run(dataclasses.replace(context, caller=caller) if index else context)
        except SystemOneError as error:
            self._errors.pop(index, None)
            self._errors[index] = error
            raise
        if not all(reply.cached for reply in result.replies):
            link = self._links[index]
            link.settings.fallback_log.get().note_answer(link.name, context.call.started_at)
        return result

    def _note_switch(self, context: Context, index: int, reason: str) -> None:
        first, backup = self._links[index].name, self._links[index + 1].name
        self._links[index].settings.fallback_log.get().note_fallback(first, backup, reason)
        context.journal.switches.append(("fallback", {"from": first, "to": backup, "reason": reason}))


def _share_of(context: Context, seconds: float | None, *, has_backup: bool = False) -> Context:
    """Return a context with so many of the seconds that are left, or else with half of them."""
    left = context.deadline.left()
    share = seconds if seconds is not None and seconds < left else left / 2
    deadline = Deadline(float(f"{share:.3g}"), context.deadline)
    return dataclasses.replace(context, deadline=deadline, has_backup=has_backup or context.has_backup)
