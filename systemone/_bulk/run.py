"""A run: one call for each item of an input, so many at a time, for both clients.

The caller drives it. `Run.next` reads the input, starts rows on its `Workers`, and hands out each `Outcome`. Rows
start, and requests leave, only while the caller waits there. So once the caller stops asking, for whatever reason,
nothing further is read or sent. `triage` says which faults stop the whole run.
"""

import functools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from systemone._bulk.demand import Demand, Stopped
from systemone._bulk.outcome import Outcome
from systemone._bulk.progress import Progress
from systemone._bulk.triage import Streak, is_shared
from systemone._bulk.workers import Input, Workers
from systemone._calls.asker import Context
from systemone._calls.gates import Gate
from systemone._calls.inquiry import Inquiry
from systemone._response import Response
from systemone._runtime.base import Runtime, finish
from systemone._runtime.deadline import Deadline
from systemone.errors import SystemOneError

_READ_AHEAD = 4  # rows held for each one in flight, so that one slow row does not idle the others at once
_STARTS_BETWEEN_YIELDS = 8


@dataclass(slots=True, eq=False)
class _Row:
    index: int
    item: object
    outcome: Outcome[Any] | None = None


@dataclass
class RunSettings:
    runtime: Runtime
    timeout: float  # of each row
    concurrency: int
    gates: tuple[Gate, ...]


class Run:
    def __init__(
        self, inquire: Callable[[object], Inquiry], settings: RunSettings, workers: Workers, progress: Progress | None
    ) -> None:
        self.on_finish: Callable[[Outcome[Any]], None] | None = None  # called by the workers, in any order
        self._inquire = inquire
        self._settings = settings
        self._workers = workers
        self._progress = progress
        self._demand = Demand()
        self._streak = Streak()
        self._rows: deque[_Row] = deque()  # started, and not yet handed out
        self._running: set[_Row] = set()
        self._started = 0
        self._is_reading = True
        self._is_closed = False
        self._any_answered = False
        self._failure: BaseException | None = None

    @property
    def unread(self) -> list[Outcome[Any]]:
        return [row.outcome for row in self._rows if row.outcome is not None]

    async def next(self) -> Outcome[Any] | None:
        """Return the next outcome in the input's order, or `None` at the end."""
        if self._is_closed:
            return None
        self._demand.caller_came()
        try:
            outcome = await self._next()
        except BaseException:
            self.close()
            raise
        self._demand.caller_left()
        if outcome is None:
            self.close()
        return outcome

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._stop(None)
            self._workers.close()
            if self._progress is not None:
                self._progress.close()

    async def aclose(self) -> None:
        self.close()
        await self._workers.closed()

    async def _next(self) -> Outcome[Any] | None:
        while True:
            has_started_one = self._start_row()
            if has_started_one and self._started % _STARTS_BETWEEN_YIELDS == 0:
                await self._workers.wait(0)  # or an event loop would starve, as cached rows never suspend
            is_idle = not self._running  # read first: a row has its outcome before it leaves this set
            if self._rows and self._rows[0].outcome is not None:
                return self._hand_out(self._rows[0].outcome)
            if is_idle and not self._is_reading:
                if self._failure is not None:
                    raise self._failure
                return None
            if not has_started_one:
                await self._workers.wait(math.inf)

    def _hand_out(self, outcome: Outcome[Any]) -> Outcome[Any]:
        self._rows.popleft()
        if self._streak.is_too_long_after(outcome) and outcome.error is not None and self._failure is None:
            outcome.error.add_note(f"The run stopped, because {self._streak.length} rows failed one after another.")
            self._stop(outcome.error)
        if self._progress is not None:
            self._progress.add(outcome)
        return outcome

    def _start_row(self) -> bool:
        concurrency = self._settings.concurrency
        if not self._is_reading or len(self._running) >= concurrency or len(self._rows) >= _READ_AHEAD * concurrency:
            return False
        try:
            item = self._workers.pull()
        except Exception as error:  # the input's own; rows in flight are still handed out first
            item = Input.HAS_ENDED
            self._failure = self._failure or error
        if item is Input.HAS_ENDED:
            self._is_reading = False
        if isinstance(item, Input):
            return False
        row = _Row(self._started, item)
        self._started += 1
        self._rows.append(row)
        inquiry = self._inquire(item)
        if inquiry.is_ready:
            finish(self._ask(row, inquiry))
        else:
            self._running.add(row)
            self._workers.spawn(functools.partial(self._work_on, row, inquiry), len(self._running))
        return True

    async def _work_on(self, row: _Row, inquiry: Inquiry) -> None:
        try:
            await self._ask(row, inquiry)
        except Stopped:
            pass
        except BaseException as error:  # from the caller's transport or hooks, or a cancellation
            self._stop(error)
        finally:
            self._running.discard(row)
            self._workers.notify()

    async def _ask(self, row: _Row, inquiry: Inquiry) -> None:
        settings = self._settings
        gates = (self._demand, *settings.gates)
        context = Context(settings.runtime, Deadline(settings.timeout), self._workers.sleep, gates, is_patient=True)
        try:
            self._finish(row, await inquiry.run(context))
        except SystemOneError as error:
            self._finish(row, error)
        if context.journal.cache_fault is not None:  # a run that could not be resumed should not go on paying
            self._stop(context.journal.cache_fault)

    def _finish(self, row: _Row, result: Response[Any] | SystemOneError) -> None:
        if isinstance(result, Response):
            self._any_answered = True
        elif is_shared(result, self._settings.timeout, self._any_answered):
            result.add_note(f"The run stopped at row {row.index}, because other rows would meet this fault too.")
            if result.retry_after:
                result.add_note(
                    f"The server asks for a wait of {result.retry_after:g} s. A longer timeout= sits it out."
                )
            self._stop(result)
            return
        outcome: Outcome[Any] = Outcome(row.index, row.item, result)
        if self.on_finish is not None:
            self.on_finish(outcome)
        row.outcome = outcome

    def _stop(self, failure: BaseException | None) -> None:
        self._failure = self._failure or failure
        self._demand.has_stopped = True
        self._is_reading = False
        self._workers.wake_sleepers()
