"""A run: one call for each item of an input, so many at a time, for both clients.

The caller drives it. `Run.next` reads the `RunInput`, starts rows on its `Workers`, and hands out each `Outcome`. Rows
start, and requests leave, only while the caller waits there. So once the caller stops asking, for whatever reason,
nothing further is read or sent. `triage` says which faults stop the whole run.
"""

import contextlib
import dataclasses
import functools
import math
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from systemone._calls.asker import Context, Journal
from systemone._clock import monotonic
from systemone._requests.inquiry import Inquiry, Plan
from systemone._runs.outcome import Outcome
from systemone._runs.probes import Probes
from systemone._runs.progress import Progress
from systemone._runs.rows import RowSubject
from systemone._runs.source import RunInput
from systemone._runs.triage import FailureStreak, Next, is_shared
from systemone._runs.workers import NoItem, Workers
from systemone._runtime.base import Job, Runtime, finish
from systemone._scheduling.faults import Stopped
from systemone._scheduling.gates import ScheduledRun
from systemone.errors import SystemOneError

_READ_AHEAD = 4  # rows held for each one in flight, so that one slow row does not idle the others at once
_READ_AHEAD_OF_A_RETRY = 64  # a retry waits for seconds, in which many rows could be answered
_STARTS_BETWEEN_YIELDS = 8  # cached rows never suspend, so without a yield an event loop would starve


class Rows(Protocol):
    """Where a run gets what to ask about each row, and where it leaves the outcomes.

    This is all that differs between `map` and `annotate`.
    """

    is_ordered: bool  # if not, the items are the indices of a table's rows, in any order

    @property
    def per_row(self) -> Collection[str]:
        """The names of the inputs that are functions of the row."""

    def subject_for(self, index: int, item: object) -> RowSubject | SystemOneError | None:
        """Return what to ask, or why nothing can be; or `None` if an earlier row's answers will serve."""

    def note_start(self, index: int, journal: Journal) -> None:
        """Hear of a row that is about to be asked."""

    def record(self, outcome: Outcome[Any]) -> None:
        """Hear of a row as soon as it has finished. Workers call this, in any order."""

    def withdraw(self, indices: Iterable[int]) -> None:
        """Forget the answers of rows that were recorded, since they cannot be trusted after all."""


@dataclass
class RunSettings:
    """What a run takes from its client and its arguments."""

    runtime: Runtime
    plan: Plan
    plan_without_cache: Callable[[], Plan]
    concurrency: int
    rate: float | None
    validation_context: object
    first_row_goes_alone: bool  # to show which model answers now, after which the cache may have all the others


@dataclass(slots=True, eq=False)
class RunRow:
    """One row, from when it is read until its outcome is handed out."""

    index: int
    item: object
    subject: RowSubject | SystemOneError | None = None  # `None` if an earlier row's answers will serve
    is_new: bool = True  # false if it has been started already, as a probe, or needs no asking
    journal: Journal = field(default_factory=Journal)
    outcome: Outcome[Any] | None = None


class Run:
    """Asks about each row of an input, so many at a time, and hands out their outcomes.

    The methods without an underscore are also for its probes, and for its jobs, which may be on other threads.
    """

    def __init__(
        self, items: object, rows: Rows, settings: RunSettings, workers: Workers, progress: Progress | None
    ) -> None:
        self._source = RunInput(items, workers, are_indices=not rows.is_ordered)
        self._rows = rows
        self._settings = settings
        self._workers = workers
        self._progress = progress
        self._streak = FailureStreak()
        self._probes = Probes(self, self._streak, settings.plan_without_cache)
        self._scheduled = ScheduledRun(workers.sleep, self._probes.request, settings.rate)
        self.runtime = settings.runtime
        self.plan = settings.plan
        self.caller = dataclasses.replace(settings.plan.caller, run=self._scheduled)
        self._to_hand_out: deque[RunRow] = deque()  # in order as they start; or, if order is not kept, as they finish
        self._started_early: dict[int, RunRow] = {}
        self._handed_back: deque[tuple[RunRow, Inquiry]] = deque()  # rows that have been read, and wait for a place
        self._running: set[object] = set()
        self._to_triage: deque[Callable[[], None]] = deque()  # left by the workers, for the caller's thread
        self._starts = 0
        self._has_heard = False  # whether any row that was sent has ended
        self._is_stopped = False
        self._is_closed = False
        self._failure: BaseException | None = None

    @property
    def unread(self) -> list[Outcome[Any]]:
        rows = [*self._to_hand_out, *sorted(self._started_early.values(), key=lambda row: row.index)]
        return [row.outcome for row in rows if row.outcome is not None]

    @property
    def suspects_every_row(self) -> bool:
        return self._streak.is_suspicious

    async def next(self) -> Outcome[Any] | None:
        """Return the next outcome, or `None` at the end."""
        if self._is_closed:
            return None
        self._scheduled.caller_left_at = math.inf
        try:
            outcome = await self._next()
        except BaseException:
            self.close()
            raise
        self._scheduled.caller_left_at = monotonic()
        if outcome is None:
            self.close()
        elif self._progress is not None:
            self._progress.add(outcome)
        return outcome

    def close(self) -> None:
        if not self._is_closed:
            self.stop(None)
            self._workers.close()
            self._is_closed = True
            if self._progress is not None:
                self._progress.close()

    async def aclose(self) -> None:
        self.close()
        await self._workers.closed()

    def stop(self, failure: BaseException | None) -> None:
        """Send nothing more. The failure is raised once the requests in flight have ended."""
        self._failure = self._failure or failure
        self._is_stopped = True
        self._scheduled.has_stopped = True
        self._workers.wake_sleepers()

    def context(self) -> Context:
        return self.plan.context(self.runtime, self.caller)

    def note_start(self, row: RunRow) -> None:
        """From now on, a table that is stopped shows what the row has used."""
        self._rows.note_start(row.index, row.journal)

    def hand_back(self, row: RunRow, inquiry: Inquiry) -> None:
        """Have a row asked in a job of its own, ahead of the rows that have not been read."""
        self._handed_back.append((row, inquiry))
        self.notify()

    def notify(self) -> None:
        """Let the caller see the rows that a job has finished so far."""
        self._workers.notify()

    def leave_for_the_caller(self, note: Callable[[], None]) -> None:
        """Have something done on the caller's thread."""
        self._to_triage.append(note)

    async def together(self, jobs: Sequence[Job]) -> None:
        """Do several things in one job, which must be the only one that is running."""
        threads = self.plan.scheduler.get().spare_threads(self.caller.tenant.identity, for_rows=True)
        await self.runtime.together(jobs, self._settings.concurrency, threads, contextlib.nullcontext)

    async def ask(self, row: RunRow, inquiry: Inquiry) -> None:
        """Take a row to its outcome, unless its fault stops the run."""
        subject = row.subject
        # Its journal may have the row's share of a pack already.
        context = self.plan.context(self.runtime, self.caller, journal=row.journal)
        self.note_start(row)
        self._probes.note_start(row.journal)
        try:
            response = await inquiry.run(context)
            assert isinstance(subject, RowSubject)
            self._probes.known_good = subject.subject
            self._scheduled.has_answered_rows = True
            form = subject.asked.form
            if form is None:
                value = response.answers
            else:
                value = form.fill(response, self._settings.validation_context).value
            self._finish(row, Outcome(row.index, row.item, response, value))
        except SystemOneError as error:
            if error is subject or not self._stops_the_run(error, row):
                self._finish(row, Outcome(row.index, row.item, error, None))
        finally:
            self._probes.note_end(row.journal)
        if context.journal.attempts:
            self._has_heard = True
        if context.journal.cache_fault is not None:  # a run that could not be resumed should not go on paying
            self.stop(context.journal.cache_fault)

    # The caller's side

    async def _next(self) -> Outcome[Any] | None:
        while True:
            is_idle = not self._running  # read first: a job has left its results before it leaves this set
            while self._to_triage:
                note = self._to_triage.popleft()
                note()
            if not self._rows.is_ordered and self._can_hand_out():  # a table has taken its cells, so let the row go
                return self._to_hand_out.popleft().outcome
            has_started = False
            if not self._is_stopped:
                has_started = self._probes.start_if_requested()
                if not has_started:
                    has_started = await self._start_something(is_idle)
            if has_started:
                self._starts += 1
                if self._starts % _STARTS_BETWEEN_YIELDS == 0:
                    await self._workers.wait(0)
            if self._can_hand_out():
                return self._to_hand_out.popleft().outcome
            if has_started:
                continue
            if is_idle and (self._is_stopped or self._source.has_ended):
                if self._failure is not None:
                    raise self._failure
                assert self._is_stopped or not self._to_hand_out, "a row was left without an outcome"
                return None
            await self._workers.wait(math.inf)

    def _can_hand_out(self) -> bool:
        return bool(self._to_hand_out) and self._to_hand_out[0].outcome is not None

    async def _start_something(self, is_idle: bool) -> bool:
        """Start one job, if there is room for it. Return whether anything was done."""
        streak = self._streak
        if len(self._running) >= self._places():
            return False
        step, distance = streak.next(
            is_idle=is_idle, rows_ahead=self.rows_ahead(), has_known_good_row=self._probes.known_good is not None
        )
        if step is Next.THE_NEXT_ROW:
            return await self._start_more()
        if step is Next.NOTHING_EVER and streak.last_error is not None:
            streak.last_error.add_note(f"The run stopped, because {streak.length} rows failed one after another.")
            self.stop(streak.last_error)
        return self._probes.start(step, distance)

    def _places(self) -> int:
        """Return how many jobs may run at once."""
        if self._settings.first_row_goes_alone and not self._has_heard:
            return 1
        return self._settings.concurrency

    def rows_ahead(self) -> bool | None:
        """Return whether there are more rows; `None` if there may be, but they can only be read in order."""
        ahead = self._source.rows_ahead
        if ahead is False and self._handed_back:
            return True
        return ahead

    async def _start_more(self) -> bool:
        return self.start_nearest_row()

    def _start_handed_back(self, distance: float = 0.0) -> bool:
        if not self._handed_back:
            return False
        place = round(distance * (len(self._handed_back) - 1))
        row, inquiry = self._handed_back[place]
        del self._handed_back[place]
        self._start(row, inquiry)
        return True

    def _start_next_row(self) -> bool:
        if not self._may_read_ahead():
            return False
        row = self._read_next_row()
        if row is None:
            return False
        if row.is_new:
            self._start_row(row)
        return True

    def _may_read_ahead(self) -> bool:
        """Rows are handed out in order, so all that finish wait in memory behind one that is slow."""
        held = len(self._to_hand_out) / self._settings.concurrency
        if held < _READ_AHEAD:
            return True
        return held < _READ_AHEAD_OF_A_RETRY and self._to_hand_out[0].journal.retries > 0

    def _read_next_row(self) -> RunRow | None:
        try:
            pulled = self._source.pull()
            if isinstance(pulled, NoItem):
                return None
            index, item = pulled
            row = self._started_early.pop(index, None)
            if row is None:
                row = self._new_row(index, item)
        except Exception as error:
            self._end_input(error)
            return None
        if self._rows.is_ordered:
            self._to_hand_out.append(row)
        return row

    def _new_row(self, index: int, item: object) -> RunRow:
        subject = self._rows.subject_for(index, item)
        if subject is None and self._progress is not None:
            self._progress.add_repeat()
        return RunRow(index, item, subject, is_new=subject is not None)

    def _end_input(self, error: Exception) -> None:
        """The input, or a function of the row, has raised. The rows before that are still answered."""
        self._failure = self._failure or error
        self._source.has_ended = True

    def _inquiry_for(self, row: RunRow) -> Inquiry:
        assert row.subject is not None
        if isinstance(row.subject, RowSubject):
            return Inquiry(self.plan, row.subject.subject)
        return Inquiry(self.plan, row.subject)

    def _start_row(self, row: RunRow) -> None:
        row.is_new = False
        self._start(row, self._inquiry_for(row))

    def _start(self, row: RunRow, inquiry: Inquiry) -> None:
        if inquiry.is_ready(self.caller):
            finish(self.ask(row, inquiry))
        else:
            self.spawn(functools.partial(self.ask, row, inquiry))

    def spawn(self, job: Callable[[], Awaitable[None]]) -> None:
        self._running.add(job)
        try:
            self._workers.spawn(functools.partial(self._work_on, job), len(self._running))
        except BaseException:
            self._running.discard(job)
            raise

    def start_nearest_row(self) -> bool:
        return self._start_handed_back() or self._start_next_row()

    def start_distant_row(self, distance: float) -> bool:
        if not self._source.rows_ahead:
            return self._start_handed_back(distance)
        try:
            row = self._new_row(*self._source.take_early(distance))
        except Exception as error:
            self._end_input(error)
            return True
        self._started_early[row.index] = row
        if row.is_new:
            self._start_row(row)
        return True

    # The jobs' side

    async def _work_on(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Stopped:
            pass
        except BaseException as error:  # from the caller's transport or hooks, or a cancellation
            self.stop(error)
        finally:
            self._running.discard(job)
            self._workers.notify()

    def _stops_the_run(self, error: SystemOneError, row: RunRow) -> bool:
        if not is_shared(error, self.plan.timeout, self._probes.known_good is not None, self._rows.per_row):
            return False
        error.add_note(f"The run stopped at row {row.index}, because other rows would meet this fault too.")
        if error.retry_after:
            error.add_note(f"The server asks for a wait of {error.retry_after:g} s. Raise timeout= to wait that long.")
        self.stop(error)
        return True

    def _finish(self, row: RunRow, outcome: Outcome[Any]) -> None:
        self._rows.record(outcome)
        self._to_triage.append(functools.partial(self._streak.note, outcome.error, outcome.replies))
        row.outcome = outcome
        if not self._rows.is_ordered:
            self._to_hand_out.append(row)
