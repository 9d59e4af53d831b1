"""What the jobs of a packed run do: each sends its pack, halves it if it fails, checks it, and hands its rows on.

The first packs are a trial: their rows are also asked alone, and compared.
A row is handed on when it has answers. It is handed back when it has none, and the run then asks it alone.

A row that has its first provider's answers goes on as any other row does, to an escalation or the filling of a model.
So does a row that no pack could answer, which is asked alone. Faults, fallbacks and outages need no rules here.
"""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from systemone._cache.scoped import ScopedCache
from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._packing.bundle import Member, packed_subject, shares_of, unpack
from systemone._packing.capacity import Capacity
from systemone._packing.check import PackingCheck
from systemone._packing.pack import Pack
from systemone._packing.row_cache import RowCache
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._requests.inquiry import Inquiry, Plan, Subject
from systemone._response.replies import Reply, Result
from systemone._runs.run import Run
from systemone._runs.triage import is_shared
from systemone._runtime.base import finish
from systemone._runtime.deadline import Deadline
from systemone._scheduling.faults import Fault, Skipped, Stopped, fault_of
from systemone._settings.settings import Settings
from systemone.errors import APITimeoutError, InvalidRequestError, PackingError, SystemOneError

_Deliver: TypeAlias = Callable[[Sequence[Member]], Awaitable[None]]

_ENOUGH_OF_THE_TRIAL = 0.9  # of the rows to check; a few bad rows among them should not cost a second trial


@dataclass
class PackSettings:
    """What a packed run takes from its client and its arguments."""

    pack: Pack
    first: Settings  # of the first provider, which alone gets packs, since only it is checked
    model: str
    for_packs: Plan
    for_checks: Plan
    current: set[str]  # the models that have answered a check; an earlier model's cached answers prove nothing
    with_first: Callable[[Asker], Asker]  # the run's asker, with another in the first provider's place
    seconds_before_backup: float | None  # if there is one
    is_measured: bool  # against labels, to see what packing does, whether or not it saves anything


@dataclass(slots=True)
class _Answered:
    """An asker that returns the answers which a row has already, so that escalation and filling go on as usual."""

    result: Result
    requests = 0

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return self

    def at_hand(self, caller: Caller) -> Result:
        return self.result

    async def run(self, context: Context) -> Result:
        return self.result


class Packer:
    """Sends a run's packs, checks them, and gives each row its answers."""

    def __init__(self, run: Run, settings: PackSettings) -> None:
        self.check = PackingCheck()
        self.capacity = Capacity(settings.pack.size, settings.first.limits_of(settings.model))
        self.rows_to_check = settings.pack.check
        self.has_passed = settings.pack.check == 0
        self._run = run
        self._settings = settings
        self._on_trial: Sequence[Member] = ()
        self._passed_the_trial: Sequence[Member] = ()  # kept, since their answers alone outlast a later failure
        self._cache: RowCache | None = None
        scoped_cache = ScopedCache.of(settings.first, run.caller)
        if scoped_cache is not None:
            least_check = 0 if settings.is_measured else settings.pack.check
            self._cache = RowCache(scoped_cache, settings.first, settings.model, least_check)

    async def missing_among(self, items: list[Member]) -> list[Member]:
        """Hand on the rows that the cache has, and return the others."""
        if self._cache is None:
            return items
        missing = []
        cached = await self._cache.find(items, self._run.context())
        for item, found in zip(items, cached, strict=True):
            if found is not None and await self._may_stand(item, found):
                item.row.journal.replies += found.replies
                self._hand_on(item, found)
            else:
                missing.append(item)
        return missing

    async def answer(self, items: Sequence[Member]) -> None:
        """The job for one pack, once the trial has been passed."""
        await self._send(items, self._check_and_deliver)

    async def try_out(self, packs: Sequence[Sequence[Member]]) -> None:
        """The job for the first packs. Their rows are also asked alone, and are held back until all are compared."""
        self._on_trial = [item for pack in packs for item in pack]
        # One pack goes first. If it costs too much or is plainly wrong, the others are never sent.
        for round_ in (packs[:1], packs[1:]):
            await self._together([functools.partial(self._send, pack, _hold_back) for pack in round_])
            answered = [item for pack in round_ for item in pack if item.packed is not None]
            still_to_check = self.rows_to_check - self.check.rows
            await self._compare_all(answered[:still_to_check])
            if await self._has_failed():
                return
        held = [item for item in self._on_trial if item.packed is not None]
        self._on_trial = ()
        self.has_passed = self.check.rows >= math.ceil(_ENOUGH_OF_THE_TRIAL * self.rows_to_check)
        if self.has_passed:
            self._passed_the_trial = held
            await self._deliver(held)
            return
        for item in held:
            self._hand_on(item, item.alone)

    def keep_answers_alone(self) -> None:
        """If a run stops during its trial, or fails its check later, these answers are sound and paid for."""
        items = [item for item in self._on_trial if item.row.outcome is None]
        if self.check.failure is not None:
            items += self._passed_the_trial
        for item in items:
            if item.alone is not None:
                self._hand_on(item, item.alone)

    async def _may_stand(self, item: Member, found: Result) -> bool:
        """An evaluation uses only what today's model gave, in packs of the same size."""
        if not self._settings.is_measured:
            return True
        models = self._settings.current
        if not models and await self._ask_alone(item) is None:
            models.add("")  # no model has that name, so nothing stands, and no further row is asked to find out
        reply = found.replies[0]
        return reply.pack == self._settings.pack.size and reply._answerer in models

    async def _send(self, items: Sequence[Member], deliver: _Deliver, *, is_half: bool = False) -> None:
        """Get answers for these rows, in as few packs as the server takes."""
        while items:
            if self._run.suspects_every_row:  # then the run must try single rows, and decide whether to stop
                self._hand_back(items)
                return
            count = self.capacity.count_that_fits(items)
            part = items[:count]
            items = items[count:]
            if len(part) == 1 and (is_half or self.capacity.has_refusals):
                await self._ask_left_over(part[0])
                continue
            fault = await self._send_pack(part)
            if fault is None:
                self.capacity.note_answered(part)
                await deliver(part)
            elif not self._is_worth_halving(part, fault):
                self._hand_back(part)
            elif not isinstance(fault, APITimeoutError):
                await self._send_halves(part, deliver)
            else:
                # After a timeout, one row goes alone first. If the server is silent, each half would wait in vain.
                is_answering = await self._ask_left_over(part[0])
                if is_answering:
                    await self._send_halves(part[1:], deliver)
                    continue
                self._hand_back([*part[1:], *items])
                return

    async def _send_halves(self, items: Sequence[Member], deliver: _Deliver) -> None:
        middle = len(items) // 2
        for half in (items[:middle], items[middle:]):
            await self._send(half, deliver, is_half=True)

    async def _send_pack(self, items: Sequence[Member]) -> SystemOneError | Skipped | None:
        """Give each item its packed answers, or return why it has none."""
        replies: list[Reply] = []
        try:
            result = await self._ask_first(self._settings.for_packs, packed_subject(items), replies)
        except (SystemOneError, Skipped) as fault:
            return fault
        finally:
            # A question with one option has a record too, of a request that was not sent.
            sent = [reply for reply in replies if reply.attempts]
            for reply in sent or replies[:1]:  # a reply that was rejected has been paid for too
                shares = shares_of(reply, items, self._settings.pack.size)
                for item, share in zip(items, shares, strict=True):
                    item.row.journal.replies.append(share)
                    self._run.note_start(item.row)
        unpack(result, items, shares)
        return None

    def _is_worth_halving(self, items: Sequence[Member], fault: SystemOneError | Skipped) -> bool:
        """Return whether to try the halves of a pack that failed, and tell `capacity` if its size may be the cause.

        Halves find a bad row, or fit where the whole did not.
        """
        if isinstance(fault, Skipped):
            return False
        meaning = fault_of(fault).meaning
        may_be_too_large = fault_of(fault) not in (Fault.THROTTLED, Fault.BUSY, Fault.UNREACHABLE)
        is_for_all = not isinstance(fault, InvalidRequestError) and is_shared(
            fault, self._settings.for_packs.timeout, any_answered=False, per_row=()
        )
        if is_for_all:
            return False
        if may_be_too_large:
            self.capacity.note_refused(items)
        has_backup = self._settings.seconds_before_backup is not None
        return not (meaning.falls_back and has_backup)

    async def _ask_first(self, plan: Plan, subject: Subject, replies: list[Reply]) -> Result:
        """Ask the first provider. If there is a backup, wait out throttling, but do not wait out an outage."""
        context = plan.context(self._run.runtime, self._run.caller)
        try:
            seconds = self._settings.seconds_before_backup
            if seconds is not None:
                hasty = dataclasses.replace(context, deadline=Deadline(seconds), has_backup=True)
                try:
                    return await Inquiry(plan, subject).result(hasty)
                except (SystemOneError, Skipped) as fault:
                    await context.sleep(self._wait_asked_by(fault, plan))
                    context.deadline = Deadline(plan.timeout)
            return await Inquiry(plan, subject).result(context)
        finally:
            replies += context.journal.replies

    def _wait_asked_by(self, fault: SystemOneError | Skipped, plan: Plan) -> float:
        """Return the seconds until a throttled request may be tried again. Raise any other fault."""
        if isinstance(fault, Skipped):
            if fault.fault is Fault.THROTTLED:
                return 0.0
            raise fault
        seconds = fault.retry_after or 0.0
        if fault_of(fault) is Fault.THROTTLED and self._settings.first.retries.count and seconds <= plan.timeout:
            return seconds
        raise fault

    async def _ask_left_over(self, item: Member) -> bool:
        """Ask a row that fits in no pack as an ordinary row, for its outcome. Return whether it was answered."""
        await self._run.ask(item.row, Inquiry(self._run.plan, item.subject))
        self._run.notify()
        outcome = item.row.outcome
        if outcome is None:
            return False
        if outcome.error is not None:
            self.capacity.note_bad_row()
            return False
        return True

    async def _ask_alone(self, item: Member) -> Result | None:
        """Ask a row by itself for the check. This sets `item.alone`, and does not give the row its outcome."""
        with contextlib.suppress(SystemOneError, Skipped):
            plan = self._settings.for_checks
            item.alone = await self._ask_first(plan, item.subject, item.row.journal.replies)
        return item.alone

    async def _compare_all(self, items: Sequence[Member]) -> None:
        failures_allowed = (1 - _ENOUGH_OF_THE_TRIAL) * self.rows_to_check
        failures: list[Member] = []

        async def compare(item: Member) -> None:
            if len(failures) > failures_allowed:  # the trial is lost, and in an outage the rest would fail too
                return
            if await self._ask_alone(item) is None:
                failures.append(item)

        await self._together([functools.partial(compare, item) for item in items])
        for item in items:  # in their order, so that the verdict does not depend on which reply came first
            if item.alone is not None and item.packed is not None:
                self.check.add(item.alone, item.packed)

    async def _together(self, jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
        """If the run stops, the requests in flight are still waited for, since they are paid for."""

        async def until_stopped(job: Callable[[], Awaitable[None]]) -> None:
            with contextlib.suppress(Stopped):
                await job()

        await self._run.together([functools.partial(until_stopped, job) for job in jobs])

    async def _check_and_deliver(self, items: Sequence[Member]) -> None:
        sample = None
        if self._settings.pack.check:
            sample = self.check.sample_from([item.packed for item in items if item.packed is not None])
        if sample is None:
            await self._deliver(items)
            return
        sampled = items[sample.place]
        await self._deliver([item for item in items if item is not sampled])
        with contextlib.suppress(Stopped):
            await self._ask_alone(sampled)
        if sampled.alone is not None and sampled.packed is not None:
            self.check.add(sampled.alone, sampled.packed, is_chosen=sample.is_chosen)
        if not await self._has_failed():
            await self._deliver([sampled])

    async def _has_failed(self) -> bool:
        """Judge the rows so far. If they fail, stop the run, and take back what it has cached."""
        failure = self.check.judge()
        if failure is not None:
            self._run.stop(failure)
            await self._withdraw(failure)
        return failure is not None

    async def _deliver(self, items: Sequence[Member]) -> None:
        if self.check.failure is not None:
            return
        for item in items:  # before the cache is written, since an await can be interrupted
            self._hand_on(item, item.packed)
        self._run.notify()
        if self._cache is None:
            return
        context = self._run.context()
        await self._cache.keep(items, context, self.rows_to_check, self._settings.pack.check)
        if context.journal.cache_fault is not None:  # a run that could not be resumed should not go on paying
            self._run.stop(context.journal.cache_fault)
        if self.check.failure is not None:  # it failed meanwhile, in another job
            await self._withdraw(self.check.failure)

    async def _withdraw(self, failure: PackingError) -> None:
        if self._cache is not None and not await self._cache.withdraw(self._run.context()):
            failure.add_note("This run's packed answers could not be removed from the cache. Clear it.")

    def _hand_on(self, item: Member, result: Result | None) -> None:
        """Let a row go on from these answers. Without any, it is asked alone."""
        if result is None:
            self._hand_back([item])
            return
        plan = self._run.plan.with_asker(self._settings.with_first(_Answered(result)))
        inquiry = Inquiry(plan, item.subject)
        if inquiry.is_ready(self._run.caller):
            inquiry.is_observed = result.replies[0].cached  # a row that was sent has been observed with its pack
            finish(self._run.ask(item.row, inquiry))
        else:  # a stronger model must be asked
            self._run.hand_back(item.row, inquiry)

    def _hand_back(self, items: Sequence[Member]) -> None:
        for item in items:
            self._run.hand_back(item.row, Inquiry(self._run.plan, item.subject))


async def _hold_back(items: Sequence[Member]) -> None:
    """Rows on trial keep their packed answers, and go nowhere yet."""
