"""The queue in front of a client's connections. It is the only place where a request waits for its turn.

Requests of one tenant that the same gates hold back stand in a `Line`, and the lines take turns. A line is filed under
the gate that holds it, so that serving one request does not mean looking at all the others.

The oldest call is served first, until a call that had to queue runs out of time or is cancelled. That shows an
overload, in which the oldest calls are the ones whose callers are about to leave. So the newest then go first.
"""

import heapq
import math
import threading
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from systemone._clock import monotonic
from systemone._runtime.base import Wakeup
from systemone._runtime.deadline import Deadline
from systemone._scheduling.faults import Stopped
from systemone._scheduling.gates import Gate
from systemone._scheduling.line import Line, Owner
from systemone._scheduling.ticket import Ticket
from systemone.errors import APITimeoutError

T = TypeVar("T")

_CALLS_FOR_A_ROW = 10  # so that calls go first, and a run still moves
_OVERLOAD_SECONDS = 5.0  # a lasting overload loses calls more often than this, and so keeps the order as it is
_LONGEST_SLEEP = 0.25  # a run may stop, the client may be closed, and another event loop may open a gate
_BEFORE_THE_DEADLINE = 0.001  # seconds, so that a call is told that it queued, and not just that time ran out
_NOT_HELD = Gate()  # it is always open; a line is filed under it while no gate is known to hold that line


class Queue:
    """Holds the requests that wait for a connection or a gate, and lets them go in turn.

    There is one for each event loop, and one for all the threads. `admit` hears of a request whose turn it is, or
    raises to drop it.
    """

    def __init__(self, slots: int, lock: threading.RLock, admit: Callable[[Ticket, float], None]) -> None:
        self.slots = slots
        self.in_flight: set[Ticket] = set()
        self._lock = lock
        self._admit = admit
        self._lines: dict[tuple[Owner, tuple[Gate, ...]], Line] = {}
        self._line_counts: Counter[Owner] = Counter()
        self._held: dict[Gate, list[Line]] = {}  # each is a heap, by turn
        self._waiting: dict[Ticket, Wakeup | None] = {}  # a ticket has no wakeup until it first sleeps
        self._dropped: dict[Ticket, Exception] = {}  # what `admit` raised, until the ticket's own waiter raises it
        self._turn = 0.0  # the highest turn that has been served; it is a count, and not a time
        self._overloaded_until = -math.inf
        self._timekeeper: Ticket | None = None  # the one waiter that wakes when a gate is due to open
        self._wake_at = math.inf

    def enter_if_free(self, ticket: Ticket, now: float) -> bool:
        if len(self.in_flight) >= self.slots:
            return False
        for gate in ticket.gates:
            if gate in self._held or gate.delay(now):
                return False
        self._let_go(ticket, now, has_queued=False)
        return True

    async def wait_for_turn(self, ticket: Ticket) -> None:
        """If this raises, call `stop_waiting`."""
        with self._lock:
            self._change_lines(self._join, ticket)
        await self._wait_until_served(ticket)
        if ticket in self._dropped:
            raise self._dropped.pop(ticket)

    def stop_waiting(self, ticket: Ticket, now: float) -> None:
        """Take a request out of the queue, if it is there. Then call `serve`, since it may have kept the time."""
        self._dropped.pop(ticket, None)
        if ticket in self._waiting:
            self.note_lost_call(ticket, now)
            self._change_lines(self._leave_early, ticket)

    def note_lost_call(self, ticket: Ticket, now: float) -> None:
        """Hear that a request ran out of time, or was cancelled."""
        if ticket.has_waited and ticket.run is None:
            self._overloaded_until = now + _OVERLOAD_SECONDS

    def serve(self, now: float) -> None:
        """Let go all that can, in their turns."""
        if self._held:
            self._change_lines(self._serve, now)

    def _change_lines(self, change: Callable[[T], None], argument: T) -> None:
        """A change takes several steps. If Ctrl-C comes between two, the lines are made anew from who is waiting."""
        try:
            change(argument)
        except BaseException:
            waiting = self._waiting
            self._waiting = {}
            self._lines.clear()
            self._line_counts.clear()
            self._held.clear()
            self._timekeeper = None
            for ticket, wakeup in waiting.items():
                if ticket not in self.in_flight and ticket not in self._dropped:
                    self._line_up(ticket)
                if wakeup is not None:
                    wakeup.set()
            raise

    def _serve(self, now: float) -> None:
        soonest = math.inf
        while self._held and len(self.in_flight) < self.slots:
            delays = {gate: gate.delay(now) for gate in list(self._held)}
            opened = [gate for gate, delay in delays.items() if not delay]
            if not opened:
                soonest = min(*delays.values(), _LONGEST_SLEEP)
                break
            self._serve_line(self._take_first_line(opened), now)
        self._keep_time(now + soonest)

    async def _wait_until_served(self, ticket: Ticket) -> None:
        while True:
            with self._lock:
                if self._timekeeper is ticket:
                    self.serve(monotonic())
                if ticket not in self._waiting:
                    return
                seconds = self._seconds_to_wait(ticket)
                wakeup = ticket.runtime.wakeup()
                self._waiting[ticket] = wakeup
            await wakeup.wait(seconds)

    def _seconds_to_wait(self, ticket: Ticket) -> float:
        if ticket.run is None:
            seconds = ticket.deadline.left() - _BEFORE_THE_DEADLINE
            if seconds <= 0:
                raise too_late(ticket.deadline)
        elif ticket.run.has_stopped:
            raise Stopped
        else:
            seconds = _LONGEST_SLEEP
        if self._timekeeper is ticket:
            return min(seconds, self._wake_at - monotonic())
        return seconds

    def _join(self, ticket: Ticket) -> None:
        is_new_line = _line_key(ticket) not in self._lines
        ticket.has_waited = True
        self._line_up(ticket)
        if is_new_line or self._timekeeper is None:
            self._serve(monotonic())

    def _line_up(self, ticket: Ticket) -> None:
        owner, gates = _line_key(ticket)
        line = self._lines.get((owner, gates))
        if line is None:
            line = Line(owner, gates, self._turn + 1)
            self._lines[owner, gates] = line
            self._line_counts[owner] += 1
            self._file(line, _NOT_HELD)
        line.add(ticket)
        self._waiting[ticket] = None

    def _leave_early(self, ticket: Ticket) -> None:
        del self._waiting[ticket]
        self._lines[_line_key(ticket)].remove(ticket)

    def _file(self, line: Line, holder: Gate) -> None:
        heapq.heappush(self._held.setdefault(holder, []), line)

    def _take_first_line(self, opened: list[Gate]) -> Line:
        """Of the lines that these gates no longer hold, take the one whose turn it is."""
        gate = min(opened, key=lambda gate: self._held[gate][0].turn)
        line = heapq.heappop(self._held[gate])
        if not self._held[gate]:
            del self._held[gate]
        if gate.is_advisory:
            line.waited_for = gate
        return line

    def _serve_line(self, line: Line, now: float) -> None:
        """Let the line's next request go if no gate holds it. Then file the line again, or forget it if empty."""
        holder = _holder_of(line, now)
        if line and holder is _NOT_HELD:
            self._serve_next_in(line, now)
        if line:
            self._file(line, holder)
            return
        del self._lines[line.owner, line.gates]
        self._line_counts[line.owner] -= 1
        if not self._line_counts[line.owner]:
            del self._line_counts[line.owner]

    def _serve_next_in(self, line: Line, now: float) -> None:
        is_overloaded = now < self._overloaded_until
        ticket = line.take_next(newest_first=is_overloaded and not line.owner.has_rows)
        line.waited_for = None
        try:
            self._let_go(ticket, now, has_queued=True)
        except Exception as reason:
            self._dropped[ticket] = reason
            if isinstance(reason, APITimeoutError):
                self.note_lost_call(ticket, now)
        else:
            self._send_to_the_back(line)
        wakeup = self._waiting[ticket]
        if wakeup is not None:
            wakeup.set()
        del self._waiting[ticket]

    def _send_to_the_back(self, line: Line) -> None:
        """An owner with several lines gets no more turns than an owner with one."""
        turns_to_wait = self._line_counts[line.owner]
        if line.owner.has_rows:
            turns_to_wait *= _CALLS_FOR_A_ROW
        self._turn = max(self._turn, line.turn)
        line.turn = self._turn + turns_to_wait

    def _let_go(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        self._admit(ticket, now)
        self.in_flight.add(ticket)
        ticket.sent_at = now
        for gate in ticket.gates:
            gate.note_leaving(ticket, now, has_queued)

    def _keep_time(self, wake_at: float) -> None:
        """See to it that one waiter wakes then. If only a free slot can help, whoever frees it serves the queue."""
        must_wake = wake_at < self._wake_at
        self._wake_at = wake_at
        if self._timekeeper not in self._waiting:
            must_wake = True
            self._timekeeper = None
            if wake_at < math.inf:
                self._timekeeper = next(reversed(self._waiting), None)
        if not must_wake or self._timekeeper is None:
            return
        wakeup = self._waiting[self._timekeeper]
        if wakeup is not None:
            wakeup.set()


def _line_key(ticket: Ticket) -> tuple[Owner, tuple[Gate, ...]]:
    return Owner(ticket.tenant, has_rows=ticket.run is not None), ticket.gates


def _holder_of(line: Line, now: float) -> Gate:
    for gate in line.gates:
        if gate is not line.waited_for and gate.delay(now):
            return gate
    return _NOT_HELD


def too_late(deadline: Deadline) -> APITimeoutError:
    return APITimeoutError(
        f"The call queued until too little of its {deadline.seconds:g} s was left, and was not sent. "
        "Send fewer calls, raise timeout=, or use map, whose rows wait their turn.",
        attempts=0,
    )
