"""A run that gathers its rows into packs. `Packer` has what a job then does with a pack."""

import functools
from array import array
from collections import deque
from typing import Any

from systemone._packing.bundle import Member, refusal_to_pack
from systemone._packing.packer import Packer, PackSettings
from systemone._runs.outcome import Outcome
from systemone._runs.progress import Progress
from systemone._runs.rows import NOTHING, RowSubject
from systemone._runs.run import Rows, Run, RunRow, RunSettings
from systemone._runs.workers import Workers

_ROWS_FOR_EACH_CHECKED = 2  # with fewer, the trial would cost more than packing saves
_READ_AHEAD = 4  # times the rows that can be in flight, so that one pack which waits for a retry idles no others


class PackedRun(Run):
    """A run that sends its rows in packs, several to a request."""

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
        self._packing = packing
        self._packer = Packer(self, packing)
        self._gathered: deque[Member] = deque()  # rows that have been read, and that the cache does not have
        self._too_few_to_pack = 0  # how many rows went alone, because too few had been gathered for a trial
        self._is_trial_out = False
        self._sent_packed = array("q")  # a table's rows, in case they must be withdrawn

    async def _next(self) -> Outcome[Any] | None:
        try:
            return await super()._next()
        except BaseException as error:
            failure = self._packer.check.failure
            if failure is not None:
                self._withdraw_packed_answers()
            self._packer.keep_answers_alone()
            if failure is not None and self._rows.is_ordered:  # a table has them in its columns for usage
                unanswered = (row for row in self._to_hand_out if row.outcome is None)
                failure.replies = tuple(reply for row in unanswered for reply in row.journal.replies)
            if failure is not None and failure is not error and isinstance(error, Exception):
                raise failure from error  # whatever stopped the run first, its caller must distrust what it was handed
            raise

    def _can_hand_out(self) -> bool:
        return self._packer.check.failure is None and super()._can_hand_out()

    async def _start_more(self) -> bool:
        if self.suspects_every_row:  # so no pack is sent until a single row has been answered
            self._hand_back_gathered()
            return await super()._start_more()
        if self._is_trial_out and self._running:  # the trial uses all of the run's places
            return False
        self._is_trial_out = False
        if self._start_handed_back():
            return True
        if await self._gather():
            return True
        return self._start_gathered()

    def rows_ahead(self) -> bool | None:
        if self.suspects_every_row:
            self._hand_back_gathered()
        return super().rows_ahead()

    def _rows_wanted(self) -> int:
        size = self._packing.pack.size
        if self._packer.has_passed:
            return size
        return max(size, _ROWS_FOR_EACH_CHECKED * self._packer.rows_to_check)

    def _can_read(self) -> bool:
        """Reading waits for room for a whole pack, or else each row would be looked up in the cache by itself."""
        size = self._packing.pack.size
        most = size * self._settings.concurrency
        if not self._can_hand_out():  # while the caller has rows to take, more of them would only wait in memory
            most = _READ_AHEAD * (most + self._packing.pack.check)
        return not self._source.has_ended and len(self._to_hand_out) + size <= most

    async def _gather(self) -> bool:
        """Read up to a pack's worth of rows, and look them up together. Return whether anything changed."""
        if len(self._gathered) >= self._rows_wanted() or not self._can_read():
            return False
        items: list[Member] = []
        has_read = False
        for _ in range(self._packing.pack.size):
            if self._source.has_ended:
                break
            row = self._read_next_row()
            if row is None:
                break
            has_read = True
            if not row.is_new:
                continue
            if isinstance(row.subject, RowSubject):
                subject = row.subject.subject
                refusal = refusal_to_pack(subject.questions, subject.state)
                if refusal is not None:
                    row.subject = refusal
            if isinstance(row.subject, RowSubject) and row.subject.asked is not NOTHING:
                items.append(Member(row, row.subject.subject))
            else:
                self._start_row(row)
        if items:
            self._gathered += await self._packer.missing_among(items)
        return has_read

    def _start_gathered(self) -> bool:
        """Start a job once there are enough rows for it, or once no more can come."""
        packer = self._packer
        gathered = self._gathered
        if not gathered:
            return False
        is_enough = len(gathered) >= self._rows_wanted()
        # Reading cannot go on if the run holds all the rows that it may, and the first of them is waiting here.
        holds_up_reading = False
        if not self._can_read() and self._to_hand_out:
            holds_up_reading = self._to_hand_out[0] is gathered[0].row
        if not (is_enough or self._source.has_ended or holds_up_reading):
            return False
        if packer.has_passed:
            self.spawn(functools.partial(packer.answer, self._take_pack()))
            return True
        if self._packing.is_measured and not is_enough:
            affordable = max(len(gathered) // _ROWS_FOR_EACH_CHECKED, 1)
            packer.rows_to_check = min(packer.rows_to_check, affordable)
        # Among many cached rows, enough may never be gathered at once. A long run is then checked bit by bit.
        if len(gathered) + self._too_few_to_pack < _ROWS_FOR_EACH_CHECKED * packer.rows_to_check:
            self._too_few_to_pack += len(gathered)
            self._hand_back_gathered()
            return True
        if self._running:  # the trial must be the only job
            return False
        return self._start_trial()

    def _start_trial(self) -> bool:
        packs = [self._take_pack()]
        rows = len(packs[0])
        while self._gathered and rows < self._packer.rows_to_check - self._packer.check.rows:
            packs.append(self._take_pack())
            rows += len(packs[-1])
        self._is_trial_out = True
        self.spawn(functools.partial(self._packer.try_out, packs))
        return True

    def _take_pack(self) -> list[Member]:
        count = self._packer.capacity.count_that_fits(self._gathered)
        return [self._gathered.popleft() for _ in range(count)]

    def _hand_back_gathered(self) -> None:
        while self._gathered:
            row = self._gathered.popleft().row
            self.hand_back(row, self._inquiry_for(row))

    def _finish(self, row: RunRow, outcome: Outcome[Any]) -> None:
        if not self._rows.is_ordered and _was_sent_packed(outcome):
            self._sent_packed.append(row.index)
        super()._finish(row, outcome)

    def _withdraw_packed_answers(self) -> None:
        self._rows.withdraw(self._sent_packed)
        for row in self._to_hand_out:
            if row.outcome is not None and _was_sent_packed(row.outcome):
                row.outcome = None


def _was_sent_packed(outcome: Outcome[Any]) -> bool:
    if outcome.error is None:
        response: Any = outcome.response
    else:
        response = getattr(outcome.error, "response", None)
    if response is None:
        return False
    findings = response._result.findings.values()
    return any(finding.reply.pack is not None and not finding.reply.cached for finding in findings)
