"""A run over many states, for both clients.

Rows start, and requests leave, only while the caller waits in `next` for an outcome. So once the caller stops asking,
for whatever reason, nothing further is read or sent.
"""

import functools
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from systemone._bulk.outcome import Outcome
from systemone._bulk.progress import Progress
from systemone._bulk.triage import Streak, is_shared
from systemone._bulk.workers import NoState, Workers
from systemone._calls.call import Call
from systemone._calls.pace import Pace, Stopped, batch_size
from systemone._calls.settings import Settings
from systemone._calls.tracing import trace_refusal, traced
from systemone._protocol.request import Plan
from systemone._runtime.base import IO, Deadline
from systemone.errors import SystemOneError

_WINDOW = 4  # rows held for each worker, so that one slow row does not idle the others at once
_ROWS_BETWEEN_BREATHS = 64


@dataclass(slots=True, eq=False)
class _Row:
    index: int
    state: Any
    outcome: Outcome[Any] | None = None


class Run:
    def __init__(
        self,
        settings: Settings,
        plan: Plan,
        io: IO,
        workers: Workers,
        concurrency: int,
        rate: float | None,
        progress: Progress | None,
    ) -> None:
        self.on_finish: Callable[[Outcome[Any]], None] | None = None  # called by the workers, in any order
        self._settings, self._plan, self._io, self._workers = settings, plan, io, workers
        self._concurrency = min(concurrency, io.max_concurrency)
        self._progress = progress
        self._pace = Pace(rate, workers.sleep)
        self._starts = Pace(rate, workers.sleep)  # so that rows start when their turns are near, and do not pile up
        self._streak = Streak()
        self._rows: deque[_Row] = deque()
        self._running: set[_Row] = set()
        self._count = 0
        self._reading = True
        self._closed = self._any_answered = False
        self._failure: BaseException | None = None

    @property
    def unread(self) -> list[Outcome[Any]]:
        return [row.outcome for row in self._rows if row.outcome is not None]

    async def next(self) -> Outcome[Any] | None:
        self._pace.wanted_until = math.inf
        try:
            outcome = None if self._closed else await self._next()
        except BaseException:
            self.close()
            raise
        self._pace.caller_left()
        if outcome is None:
            self.close()
        return outcome

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._stop(None)
            self._workers.close()
            if self._progress is not None:
                self._progress.close()

    async def aclose(self) -> None:
        self.close()
        await self._workers.closed()

    async def _next(self) -> Outcome[Any] | None:
        while True:
            wait = self._start_row()
            if not wait and self._needs_breath():
                await self._workers.wait(0)
            idle = not self._running  # read first: a row has its outcome before it leaves this set
            if self._rows and self._rows[0].outcome is not None:
                return self._hand_out(self._rows[0].outcome)
            if idle and not self._reading:
                if self._failure is not None:
                    raise self._failure
                return None
            if wait:
                await self._workers.wait(wait)

    def _needs_breath(self) -> bool:
        """Return whether to give an event loop a turn, after starting a row."""
        if self._rows[-1].outcome is not None:
            return self._count % _ROWS_BETWEEN_BREATHS == 0  # cached rows never suspend, and would starve it
        return self._count % batch_size(self._concurrency - len(self._running)) == 0

    def _hand_out(self, outcome: Outcome[Any]) -> Outcome[Any]:
        self._rows.popleft()
        if self._streak.is_too_long_after(outcome) and outcome.error is not None and self._failure is None:
            outcome.error.add_note(f"The run stopped, because {self._streak.length} rows failed one after another.")
            self._stop(outcome.error)
        if self._progress is not None:
            self._progress.add(outcome)
        return outcome

    def _start_row(self) -> float:
        """Start the next row and return 0, or else return how long to wait at the most."""
        full = len(self._running) >= self._concurrency or len(self._rows) >= _WINDOW * self._concurrency
        if full or not self._reading:
            return math.inf
        wait = max(self._starts.free_at, self._pace.free_at) - time.monotonic()
        if wait > 0:
            return wait
        try:
            state = self._workers.pull()
        except Exception as error:  # the input's own; rows in flight are still handed out first
            state, self._failure = NoState.LEFT, self._failure or error
        if state is NoState.LEFT:
            self._reading = False
        if state is NoState.LEFT or state is NoState.YET:
            return math.inf
        self._begin(_Row(self._count, state))
        return 0

    def _begin(self, row: _Row) -> None:
        self._count += 1
        self._rows.append(row)
        try:
            call = Call(self._settings, self._plan, row.state)
        except SystemOneError as error:
            trace_refusal(error)
            self._finish(row, error)
            return
        if not call.unanswered:
            with traced(call):
                self._finish(row, call.response())
            return
        self._starts.book(len(call.unanswered))
        self._running.add(row)
        self._workers.spawn(functools.partial(self._send, row, call), len(self._running))

    async def _send(self, row: _Row, call: Call) -> None:
        try:
            try:
                with traced(call):
                    result: Any = await call.run(self._io, Deadline(self._settings.timeout), self._pace)
            except SystemOneError as error:
                result = error
            self._finish(row, result)
            for part in call.parts:
                if part.cache_fault is not None:  # a run that cannot be resumed should not go on paying
                    self._stop(part.cache_fault)
        except Stopped:
            pass
        except BaseException as error:  # from the caller's transport or hooks, or a cancellation
            self._stop(error)
        finally:
            self._running.discard(row)
            self._workers.notify()

    def _finish(self, row: _Row, result: Any) -> None:
        if not isinstance(result, SystemOneError):
            self._any_answered = True
        elif is_shared(result, self._settings.timeout, self._any_answered):
            result.add_note(f"The run stopped at row {row.index}, because other rows would meet this fault too.")
            if result.retry_after:
                result.add_note(
                    f"The server asks for a wait of {result.retry_after:g} s. A longer timeout= sits it out."
                )
            self._stop(result)
            return
        outcome: Outcome[Any] = Outcome(row.index, row.state, result)
        if self.on_finish is not None:
            self.on_finish(outcome)
        row.outcome = outcome

    def _stop(self, failure: BaseException | None) -> None:
        self._failure = self._failure or failure
        self._pace.stopped = True
        self._reading = False
        self._workers.wake_sleepers()
