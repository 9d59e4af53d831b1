"""The queue in front of a client's connections. It is the only place where a request waits for its turn.

Requests of one tenant that the same limits hold back stand in a line, and the lines take turns. A line is filed under
the limit that holds it, so that serving one request does not mean looking at all the others.
"""

import heapq
import math
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from systemone._runtime.base import Runtime, Signal
from systemone._runtime.deadline import Deadline
from systemone._scheduling.faults import Stopped
from systemone._scheduling.limits import Limit
from systemone._scheduling.ticket import Ticket
from systemone.errors import APITimeoutError

_CALLS_FOR_A_ROW = 10  # so that calls go first, and a run still moves
_LONGEST_SLEEP = 0.25  # a run may stop, the client may be closed, and another event loop may lift a limit
_LONG_LINE = 128
_NOT_HELD = Limit()


@dataclass(eq=False)
class _Line:
    owner: tuple[Hashable, bool]  # the tenant, and whether these are rows
    limits: tuple[Limit, ...]
    turn: float
    tickets: OrderedDict[Ticket, None] = field(default_factory=OrderedDict)
    waited_for: Limit | None = None  # or others could shut each of two limits whenever the other one opens

    def __lt__(self, other: "_Line") -> bool:
        return self.turn < other.turn


class Queue:
    """For one event loop, or for all the threads. `admit` hears of a request whose turn it is, or raises to drop it."""

    def __init__(self, slots: int, lock: threading.RLock, admit: Callable[[Ticket, Ticket, float], None]) -> None:
        self.slots = slots
        self.in_flight = 0
        self._lines_of: Counter[tuple[Hashable, bool]] = Counter()
        self._lock, self._admit = lock, admit
        self._lines: dict[Hashable, _Line] = {}
        self._held: dict[Limit, list[_Line]] = {}
        self._waiting: dict[Ticket, Signal | None] = {}
        self._dropped: dict[Ticket, Exception] = {}
        self._not_yet_encoded: deque[Signal] = deque()
        self._turn = 0.0
        self._timekeeper: Ticket | None = None  # the one waiter that wakes when a limit is due to open
        self._wake_at = math.inf

    def wait_to_encode(self, runtime: Runtime, tenant: Hashable) -> Signal | None:
        """Have a call far back in a burst put off its encoding. Thousands of encoded ones tax the garbage collector."""
        if all(line.owner != (tenant, False) or len(line.tickets) < _LONG_LINE for line in self._lines.values()):
            return None
        self._not_yet_encoded.append(runtime.signal())
        return self._not_yet_encoded[-1]

    def enter_if_free(self, ticket: Ticket, now: float) -> bool:
        if self.in_flight >= self.slots:
            return False
        for limit in ticket.limits:
            if limit in self._held or limit.delay(now):
                return False
        self._let_go(ticket, ticket, now, has_queued=False)
        return True

    async def wait_for_turn(self, ticket: Ticket, withdraw: Callable[[Ticket], None]) -> None:
        with self._lock:
            line = self._join(ticket)
        try:
            while True:
                with self._lock:
                    if self._timekeeper is ticket:
                        self.serve(time.monotonic())
                    if ticket not in self._waiting:
                        break
                    seconds = self._seconds_to_wait(ticket)
                    signal = self._waiting[ticket] = ticket.runtime.signal()
                await signal.wait(seconds)
        except BaseException:
            with self._lock:
                if ticket in self._waiting:
                    del self._waiting[ticket], line.tickets[ticket]
                    self.serve(time.monotonic())
                elif self._dropped.pop(ticket, None) is None:
                    withdraw(ticket)
            raise
        if ticket in self._dropped:
            raise self._dropped.pop(ticket)

    def serve(self, now: float) -> None:
        """Let go all that can, in their turns."""
        if not self._held and not self._not_yet_encoded:
            return
        soonest = math.inf
        while self._held and self.in_flight < self.slots:
            delays = {limit: limit.delay(now) for limit in list(self._held)}
            opened = [limit for limit, delay in delays.items() if not delay]
            if not opened:
                soonest = min(*delays.values(), _LONGEST_SLEEP)
                break
            limit = min(opened, key=lambda limit: self._held[limit][0].turn)
            line = heapq.heappop(self._held[limit])
            if not self._held[limit]:
                del self._held[limit]
            if limit.is_advice:
                line.waited_for = limit
            self._serve_line(line, now)
        if len(self._waiting) < _LONG_LINE:
            for _ in range(min(len(self._not_yet_encoded), 2)):
                self._not_yet_encoded.popleft().set()
        must_wake = self._timekeeper not in self._waiting or now + soonest < self._wake_at
        if self._timekeeper not in self._waiting:
            self._timekeeper = next(reversed(self._waiting), None) if soonest < math.inf else None
        self._wake_at = now + soonest
        if must_wake and self._timekeeper is not None and (signal := self._waiting[self._timekeeper]):
            signal.set()

    def _join(self, ticket: Ticket) -> _Line:
        owner = ticket.tenant, ticket.run is not None
        line = self._lines.get((owner, ticket.limits))
        is_new = line is None
        if line is None:
            line = self._lines[owner, ticket.limits] = _Line(owner, ticket.limits, self._turn + 1)
            self._lines_of[owner] += 1
            heapq.heappush(self._held.setdefault(_NOT_HELD, []), line)
        line.tickets[ticket] = self._waiting[ticket] = None
        if not math.isnan(ticket.sent_at) and ticket.failures <= 2:  # it has queued once, but must not block the line
            line.tickets.move_to_end(ticket, last=False)
        if is_new or self._timekeeper is None:
            self.serve(time.monotonic())
        return line

    def _serve_line(self, line: _Line, now: float) -> None:
        holder = next((limit for limit in line.limits if limit is not line.waited_for and limit.delay(now)), _NOT_HELD)
        if line.tickets and holder is _NOT_HELD:
            line.waited_for = None
            last, ticket = next(reversed(line.tickets)), line.tickets.popitem(last=False)[0]
            try:
                self._let_go(ticket, last, now, has_queued=True)
                self._turn = max(self._turn, line.turn)
                line.turn = self._turn + self._lines_of[line.owner] * (_CALLS_FOR_A_ROW if line.owner[1] else 1)
            except Exception as reason:
                self._dropped[ticket] = reason
            if signal := self._waiting.pop(ticket):
                signal.set()
        if line.tickets:
            heapq.heappush(self._held.setdefault(holder, []), line)
            return
        del self._lines[line.owner, line.limits]
        self._lines_of[line.owner] -= 1
        if not self._lines_of[line.owner]:
            del self._lines_of[line.owner]

    def _let_go(self, ticket: Ticket, last_in_line: Ticket, now: float, has_queued: bool) -> None:
        self._admit(ticket, last_in_line, now)
        self.in_flight += 1
        ticket.sent_at = now
        for limit in ticket.limits:
            limit.note_leaving(ticket, now, has_queued)

    def _seconds_to_wait(self, ticket: Ticket) -> float:
        if ticket.run is not None and ticket.run.has_stopped:
            raise Stopped
        seconds = _LONGEST_SLEEP if ticket.run is not None else ticket.deadline.left() - 0.001
        if seconds <= 0:
            raise too_late(ticket.deadline)
        if self._timekeeper is ticket:
            return min(seconds, self._wake_at - time.monotonic())
        return seconds


def too_late(deadline: Deadline) -> APITimeoutError:
    return APITimeoutError(
        f"The call queued until too little of its {deadline.seconds:g} s was left, and was not sent. "
        "Send fewer calls, raise timeout=, or use map, whose rows wait their turn.",
        attempts=0,
    )
