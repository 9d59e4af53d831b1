"""A run that packs its rows.

A row is looked up in the cache, waits for a pack, and is bought from the first provider. Until the check has passed,
packed answers are held back. A pack that fails is halved. A row that is left by itself, or that only a backup can
answer, is asked as in any run, so that faults, fallbacks and outages need no rules of their own here.

Only the caller's thread changes the queues. Jobs leave their news for it in `_to_triage`.
"""

import dataclasses
import functools
import random
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from systemone._bulk.outcome import Outcome
from systemone._bulk.progress import Progress
from systemone._bulk.rows import NOTHING, RowSubject
from systemone._bulk.run import Rows, Run, RunRow, RunSettings
from systemone._bulk.triage import is_shared
from systemone._bulk.workers import Workers
from systemone._calls.asker import Asker, Journal
from systemone._calls.inquiry import Inquiry, Plan
from systemone._calls.settings import Settings
from systemone._calls.shelf import Shelf
from systemone._packing.answered import AlreadyAnswered
from systemone._packing.bundle import Capacity, Item, packed_subject, refusal_to_pack, shares_of, unpack
from systemone._packing.check import PackingCheck
from systemone._packing.pack import Pack
from systemone._packing.row_cache import RowCache
from systemone._response.replies import Result
from systemone._runtime.base import Job, finish
from systemone._scheduling.faults import fault_of
from systemone.errors import ConfigError, InvalidRequestError, SystemOneError


@dataclass
class PackSettings:
    pack: Pack
    first: Settings  # of the first provider, which alone gets packs, since only it is checked
    model: str
    for_packs: Plan
    for_checks: Plan
    with_first: Callable[[Asker], Asker]  # the run's asker, with another in the first provider's place
    has_backup: bool
    is_measured: bool = False  # against labels, to see what packing does, whether or not it saves anything


class PackedRun(Run):
    def __init__(
        self,
        items: object,
        rows: Rows,
        settings: RunSettings,
        workers: Workers,
        progress: Progress | None,
        packing: PackSettings,
    ) -> None:
        super().__init__(items, rows, settings, workers, progress)
        self._packing, self._size, self._rows_to_check = packing, packing.pack.size, packing.pack.check
        self._capacity = Capacity(self._size, packing.first.limits_of(packing.model))
        self._check, self._draw = PackingCheck(), random.Random(0)
        self._has_passed = self._rows_to_check == 0
        self._has_failed = self._has_begun = self._is_looking_up = False
        self._answered = AlreadyAnswered()
        self._plan_for_answered = dataclasses.replace(settings.plan, asker=packing.with_first(self._answered))
        self._cache: RowCache | None = None
        if (shelf := Shelf.of(packing.first, self._caller)) is not None:
            only_checked = not self._has_passed and not packing.is_measured
            self._cache = RowCache(shelf, packing.first, packing.model, only_checked=only_checked)
        self._only_todays = self._caller.answering_now is not None
        self._checker = dataclasses.replace(self._caller, answering_now={})  # an older model's answers prove nothing
        self._to_look_up: list[Item] = []
        self._waiting: deque[Item] = deque()
        self._halves: deque[Sequence[Item]] = deque()
        self._singles: deque[Callable[[], None]] = deque()  # each starts a job of one request at most
        self._on_trial = 0  # rows that were packed before the check had passed
        self._held: list[Item] = []
        self._not_compared: deque[Item] = deque()
        self._comparing = 0

    async def _next(self) -> Outcome[Any] | None:
        try:
            return await super()._next()
        except BaseException:
            self._keep_answers_alone()
            raise

    # What to start next

    def _start_something(self, is_idle: bool) -> bool:
        if len(self._running) >= self._settings.concurrency:
            return False
        if self._streak.is_suspicious:
            return super()._start_something(is_idle)
        if self._singles:
            self._singles.popleft()()
        elif self._halves:
            self._start_pack(self._halves.popleft())
        elif self._not_compared and self._check.rows + self._comparing < self._rows_to_check:
            self._start_comparing(self._not_compared.popleft())
        else:
            return self._read() or self._start_lookup() or self._start_waiting_rows(is_idle)
        return True

    def _rows_for_a_start(self) -> int:
        """With fewer, the check would cost more than packing saves."""
        if self._has_passed or self._has_begun:
            return self._size
        return max(self._size, 2 * self._rows_to_check)

    def _can_read(self) -> bool:
        room = 2 * (self._rows_to_check + self._size * self._settings.concurrency)
        return not self._source.has_ended and self._failure is None and len(self._to_hand_out) < room

    def _read(self) -> bool:
        has_read = False
        for _ in range(self._size):
            is_enough = len(self._waiting) >= self._rows_for_a_start() or len(self._to_look_up) >= self._size
            try:
                if is_enough or not self._can_read() or not self._start_next_row():
                    break
            except Exception as error:  # from the input or a function of the row; the rows before it are still answered
                self._failure, self._source.has_ended = self._failure or error, True
            has_read = True
        return has_read

    def _start_row(self, row: RunRow, subject: RowSubject | SystemOneError) -> None:
        if isinstance(subject, RowSubject):
            subject = refusal_to_pack(subject.subject.questions, subject.subject.state) or subject
        if not isinstance(subject, RowSubject) or subject.asked is NOTHING or self._streak.is_suspicious:
            super()._start_row(row, subject)
            return
        row.journal = Journal()
        (self._waiting if self._cache is None else self._to_look_up).append(Item(row, subject))

    def _start_lookup(self) -> bool:
        if self._is_looking_up or not self._to_look_up or (len(self._to_look_up) < self._size and self._can_read()):
            return False
        items, self._to_look_up, self._is_looking_up = self._to_look_up, [], True
        self._spawn(functools.partial(self._look_up, items))
        return True

    def _start_waiting_rows(self, is_idle: bool) -> bool:
        """Start a pack once there are enough rows. If no more will come, send the rest, packed or alone."""
        # Room to read comes back as rows are handed out, unless the first in line is one of those that wait here.
        is_stuck = is_idle and not (self._to_hand_out and self._to_hand_out[0].outcome is not None)
        has_ended = self._source.has_ended and not (self._to_look_up or self._is_looking_up)
        no_more_come = has_ended or (is_stuck and not self._can_read())
        if not self._has_passed and self._on_trial >= self._rows_to_check:
            return False
        if len(self._waiting) < self._rows_for_a_start() and not no_more_come:
            return False
        if self._packing.is_measured and self._waiting and not self._has_begun:
            self._rows_to_check = min(self._rows_to_check, max(len(self._waiting) // 2, 1))
        is_worth_it = self._has_passed or self._has_begun or len(self._waiting) >= 2 * self._rows_to_check
        if self._waiting and is_worth_it:
            count = self._capacity.count_that_fits(self._waiting)
            self._has_begun = True
            self._on_trial += count
            self._start_pack([self._waiting.popleft() for _ in range(count)])
        elif self._waiting:
            self._ask_alone([self._waiting.popleft() for _ in range(len(self._waiting))])
        elif self._held and is_idle:  # so many rows failed that too few are left to finish the check
            self._give_up_trial()
        else:
            return False
        return True

    def _start_pack(self, items: Sequence[Item]) -> None:
        if len(items) == 1:
            self._on_trial -= 1
            self._spawn(functools.partial(self._ask_left_over, items[0]))
            return
        sample = None
        if self._has_passed and self._rows_to_check and self._check.wants_a_sample():
            sample = self._draw.choice(items)
        self._spawn(functools.partial(self._buy, items, self._has_passed, sample))

    def _start_comparing(self, item: Item) -> None:
        self._comparing += 1
        self._spawn(functools.partial(self._compare, item))

    def _ask_alone(self, items: Sequence[Item]) -> None:
        start = super()._start_row
        self._singles += [functools.partial(start, item.row, item.subject) for item in items]

    # The jobs

    async def _look_up(self, items: list[Item]) -> None:
        assert self._cache is not None
        for item, found in zip(items, await self._cache.find(items, self._context()), strict=True):
            if found is not None and (not self._only_todays or await self._is_as_today(item, found)):
                item.packed = found
                self._journal_of(item).replies += found.replies
                await self._hand_on(item, found)
        self._to_triage.append(functools.partial(self._note_missing, [item for item in items if item.packed is None]))

    async def _is_as_today(self, item: Item, found: Result) -> bool:
        """An evaluation uses only what the same model gave, in packs of the same size."""
        models = self._checker.models_now(self._packing.first.address.url, self._packing.model)
        if not models and not self._has_heard:
            self._has_heard = True
            await self._answers_alone(item)
        return found.replies[0].pack == self._size and found.replies[0].model in (models or ())

    async def _buy(self, items: Sequence[Item], has_passed: bool, sample: Item | None) -> None:
        plan = self._packing.for_packs
        context = plan.context(self._settings.runtime, self._caller)
        for item in items:
            self._rows.note_start(item.row.index, self._journal_of(item))
        try:
            response = await Inquiry(plan, packed_subject(items)).run(context)
        except SystemOneError as error:
            self._to_triage.append(functools.partial(self._note_refusal, items, error))
            return
        finally:
            for reply in context.journal.replies:  # a reply that was rejected has been paid for too
                shares = shares_of(reply, items, self._size)
                for item, share in zip(items, shares, strict=True):
                    self._journal_of(item).replies.append(share)
        unpack(response._result, items, shares)
        self._to_triage.append(functools.partial(self._note_bought, items, has_passed, sample))
        if has_passed:
            await self._deliver([item for item in items if item is not sample])

    async def _compare(self, item: Item) -> None:
        item.alone = await self._answers_alone(item)
        self._to_triage.append(functools.partial(self._note_compared, item))

    async def _answers_alone(self, item: Item) -> Result | None:
        plan = self._packing.for_checks
        context = plan.context(self._settings.runtime, self._checker)
        try:
            return (await Inquiry(plan, item.subject.subject).run(context))._result
        except SystemOneError:
            return None
        finally:
            self._journal_of(item).replies += context.journal.replies

    async def _ask_left_over(self, item: Item) -> None:
        await self._ask(item.row, item.subject, Inquiry(self._settings.plan, item.subject.subject))
        if item.row.outcome is not None and item.row.outcome.error is not None:
            self._to_triage.append(self._capacity.note_bad_row)

    async def _deliver(self, items: Sequence[Item]) -> None:
        if self._has_failed or not items:
            return
        try:
            if self._cache is not None:
                had_whole_check = 0 < self._packing.pack.check == self._rows_to_check
                await self._cache.keep(items, self._context(), is_checked=had_whole_check)
        except ConfigError as fault:  # a run that could not be resumed should not go on paying
            self._stop(fault)
        for item in items:
            assert item.packed is not None
            await self._hand_on(item, item.packed)

    async def _hand_on(self, item: Item, result: Result) -> None:
        """Take a row's answers through the run's usual steps, such as an escalation and the filling of a model."""
        self._answered.expect(item.subject.subject.state, result)
        inquiry = Inquiry(self._plan_for_answered, item.subject.subject)
        job = functools.partial(self._ask, item.row, item.subject, inquiry)
        if inquiry.is_ready(self._caller):
            inquiry.is_observed = False  # its pack was
            await job()
        else:  # a stronger model may be asked
            self._to_triage.append(functools.partial(self._start_later, job))

    @staticmethod
    def _journal_of(item: Item) -> Journal:
        assert item.row.journal is not None
        return item.row.journal

    # Their news

    def _note_missing(self, items: Sequence[Item]) -> None:
        self._waiting += items
        self._is_looking_up = False

    def _note_refusal(self, items: Sequence[Item], error: SystemOneError) -> None:
        """Halve a pack to find its bad row, unless smaller packs would fail in the same way."""
        is_outage = fault_of(error).meaning.falls_back
        is_for_all = not isinstance(error, InvalidRequestError) and is_shared(
            error, self._settings.plan.timeout, False, ()
        )
        if is_for_all or (is_outage and self._packing.has_backup):
            self._on_trial -= len(items)
            self._ask_alone(items)
            return
        if not is_outage:
            self._capacity.note(items, was_answered=False)
        middle = len(items) // 2
        self._halves.extendleft([items[middle:], items[:middle]])

    def _note_bought(self, items: Sequence[Item], had_passed: bool, sample: Item | None) -> None:
        self._capacity.note(items, was_answered=True)
        if sample is not None:
            self._singles.append(functools.partial(self._start_comparing, sample))
        elif not self._has_passed:
            self._held += items
            self._not_compared += items
        elif not had_passed:
            self._release(items)

    def _note_compared(self, item: Item) -> None:
        """Judge the packing once enough rows are compared, and again with each later sample."""
        self._comparing -= 1
        assert item.packed is not None
        if item.alone is None:  # it fails, or falls back, as it would have without packing
            self._on_trial -= 1
            self._held = [other for other in self._held if other is not item]
            self._ask_alone([item])
            return
        self._check.add(item.alone.findings, item.packed.findings)
        if self._check.rows < self._rows_to_check:
            return
        if (failure := self._check.failure()) is not None:
            self._has_failed = True
            self._stop(failure)
            return
        self._release(self._held or [item])
        self._has_passed, self._held = True, []
        self._not_compared.clear()

    def _release(self, items: Sequence[Item]) -> None:
        self._start_later(functools.partial(self._deliver, items))

    def _start_later(self, job: Job) -> None:
        self._singles.append(functools.partial(self._spawn, job))

    def _give_up_trial(self) -> None:
        held, self._held, self._on_trial = self._held, [], self._check.rows
        self._not_compared.clear()
        for item in held:
            if item.alone is not None:
                self._start_later(functools.partial(self._hand_on, item, item.alone))
        self._ask_alone([item for item in held if item.alone is None])

    def _keep_answers_alone(self) -> None:
        """If a run stops during its check, these are sound and paid for, so a table's `partial` has them."""
        if self._rows.is_ordered:
            return
        for item in self._held:
            if item.alone is not None:
                finish(self._hand_on(item, item.alone))
