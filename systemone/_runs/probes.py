"""A run's probes: requests about other rows, which tell a few bad rows from a fault that every row meets."""

import dataclasses
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from systemone._calls.asker import Context, Journal
from systemone._requests.inquiry import Inquiry, Plan, Subject
from systemone._response.replies import Reply
from systemone._runs.triage import FailureStreak, Next
from systemone.errors import SystemOneError


class ProbedRun(Protocol):
    """What probes need of their run. The methods that start a row return whether they did."""

    def rows_ahead(self) -> bool | None: ...

    def start_nearest_row(self) -> bool: ...

    def start_distant_row(self, distance: float) -> bool: ...

    def spawn(self, job: Callable[[], Awaitable[None]]) -> None: ...

    def context(self) -> Context: ...

    def notify(self) -> None: ...

    def leave_for_the_caller(self, note: Callable[[], None]) -> None: ...


class Probes:
    """Sends extra requests that tell bad rows from an outage, and charges their usage to a row."""

    def __init__(self, run: ProbedRun, streak: FailureStreak, plan_without_cache: Callable[[], Plan]) -> None:
        self.known_good: Subject | None = None  # a row that was answered
        self._run = run
        self._streak = streak
        self._plan_without_cache = plan_without_cache
        self._being_asked: dict[Journal, None] = {}  # those of the rows in flight, in the order that they started
        self._uncharged: list[Reply] = []
        self._is_wanted = False
        self._is_asking_again = False

    def note_start(self, journal: Journal) -> None:
        self._being_asked[journal] = None
        if self._uncharged:
            self._charge_to(journal)

    def note_end(self, journal: Journal) -> None:
        self._being_asked.pop(journal, None)

    def request(self) -> None:
        """The scheduler calls this for a row that keeps failing, on that row's thread."""
        self._is_wanted = True
        self._run.notify()

    def start_if_requested(self) -> bool:
        """Ask about another row, even if all places are taken. Its answer would show that the model is not down."""
        if not self._is_wanted:
            return False
        self._is_wanted = False
        has_known_good_row = self.known_good is not None
        step, distance = self._streak.probe(rows_ahead=self._run.rows_ahead(), has_known_good_row=has_known_good_row)
        return self.start(step, distance)

    def start(self, step: Next, distance: float) -> bool:
        """Return whether anything was started."""
        if step is Next.THE_NEXT_ROW:
            return self._run.start_nearest_row()
        if step is Next.A_DISTANT_ROW:
            return self._run.start_distant_row(distance)
        if step is Next.A_KNOWN_GOOD_ROW and not self._is_asking_again:
            self._is_asking_again = True
            self._run.spawn(self._ask_known_good_row)
            return True
        return False

    async def _ask_known_good_row(self) -> None:
        """If a row that was answered before fails now, the fault is the provider's and not the rows'."""
        assert self.known_good is not None
        context = self._run.context()
        try:
            await Inquiry(self._plan_without_cache(), self.known_good).run(context)
        except SystemOneError:
            return
        finally:
            # The row that is charged gets the usage, and nothing of the other row's text.
            billed = context.journal.replies
            self._uncharged.extend([dataclasses.replace(reply, state_text=None, _body=None) for reply in billed])
            for journal in list(self._being_asked)[:1]:
                self._charge_to(journal)
            self._is_asking_again = False
        self._run.leave_for_the_caller(self._streak.note_known_good_row_answered)

    def _charge_to(self, journal: Journal) -> None:
        with suppress(IndexError):  # another thread may take the last one first
            while self._uncharged:
                journal.replies.append(self._uncharged.pop())
