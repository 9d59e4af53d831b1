"""The queue in front of a client's connections. It is the only place where a request waits for its turn."""

import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

from systemone._calls.capacity import Capacity, usable_connections
from systemone._calls.flights import Flights
from systemone._calls.gates import Attempt, Gate
from systemone._calls.pace import FORGET_AFTER, Pace
from systemone._runtime.deadline import FOREVER
from systemone._runtime.per_process import PerProcess
from systemone._runtime.slots import Slots
from systemone._transport.messages import Connections, HttpRequest
from systemone.errors import APITimeoutError, ConfigError

_LONGEST_SLEEP = 0.1  # a gate may open sooner than it said, and the client may be closed
_PACES_BETWEEN_SWEEPS = 256

# One for all clients, since they can share a gate, and a request passes all of its gates in one step.
_gate_lock = PerProcess(threading.RLock)


@dataclass
class _Queues:
    """Those of one event loop, or of all the threads."""

    capacity: Capacity
    # Requests that the same gates hold back stand in a line, and only the first in it watches the clock.
    lines: dict[tuple[Gate, ...], Slots] = field(default_factory=dict)


class Traffic:
    """What a client shares with its copies: the connections, and the turns at them."""

    def __init__(self, connections: Connections, max_concurrency: int) -> None:
        self.connections = connections
        self.flights = Flights()
        self.max_concurrency = usable_connections(max_concurrency)
        self._queues: PerProcess[weakref.WeakKeyDictionary[object, _Queues]] = PerProcess(weakref.WeakKeyDictionary)
        self._paces: PerProcess[dict[tuple[str, ...], Pace]] = PerProcess(dict)

    def pace_for(self, request: HttpRequest) -> Pace:
        """Return the pace of one key at one endpoint, so that a tenant's 429s do not slow the others."""
        paces, key = self._paces.get(), (request.url, *request.secrets)
        pace = paces.get(key)
        if pace is None:
            if len(paces) % _PACES_BETWEEN_SWEEPS == 0:
                _forget_unused(paces)
            pace = paces.setdefault(key, Pace())
        return pace

    async def enter(self, attempt: Attempt, gates: tuple[Gate, ...]) -> Capacity:
        """Wait until every gate is open and a slot is free. Pass the result to `leave` afterwards."""
        context, by_domain = attempt.context, self._queues.get()
        domain = context.runtime.domain()
        queues = by_domain.get(domain) or by_domain.setdefault(domain, _Queues(Capacity(self.max_concurrency)))
        capacity = queues.capacity
        if gates not in queues.lines and capacity.slots.take_if_free() and self._pass(attempt, gates, capacity):
            return capacity
        attempt.has_waited = True
        with context.waiting_its_turn():
            if gates in queues.lines or not await self._try_for_slot(attempt, gates, capacity):
                await self._stand_in_line(attempt, gates, queues)
        return capacity

    def leave(self, attempt: Attempt, gates: tuple[Gate, ...], capacity: Capacity) -> None:
        try:
            with _gate_lock.get():
                now = time.monotonic()
                attempt.context.journal.in_flight -= 1
                capacity.record(attempt, now)
                for gate in gates:
                    gate.after(attempt, now)
        finally:
            capacity.slots.give_back()

    async def _stand_in_line(self, attempt: Attempt, gates: tuple[Gate, ...], queues: _Queues) -> None:
        capacity = queues.capacity
        self._delay(attempt, gates)  # so that a refusal does not wait behind the others
        line = queues.lines.setdefault(gates, Slots(1))
        await self._take(line, attempt, capacity)
        try:
            while not await self._try_for_slot(attempt, gates, capacity):
                delay = self._delay(attempt, gates)
                if delay > _time_to_wait(attempt, capacity):
                    raise _shed(attempt)
                await attempt.context.sleep(min(delay, _LONGEST_SLEEP))
        finally:
            line.give_back()
            if not line.taken:
                queues.lines.pop(gates, None)

    async def _try_for_slot(self, attempt: Attempt, gates: Sequence[Gate], capacity: Capacity) -> bool:
        """No slot is held while a gate is shut, or one tenant's throttling would hold up the others."""
        if self._delay(attempt, gates):
            return False
        await self._take(capacity.slots, attempt, capacity)
        return self._pass(attempt, gates, capacity)

    async def _take(self, slots: Slots, attempt: Attempt, capacity: Capacity) -> None:
        is_retry = attempt.number > 1  # it has queued once already
        if not await slots.take(attempt.context.runtime, _time_to_wait(attempt, capacity), ahead=is_retry):
            raise _shed(attempt)
        if _time_to_wait(attempt, capacity) < 0:  # latency has grown meanwhile
            slots.give_back()
            raise _shed(attempt)

    def _delay(self, attempt: Attempt, gates: Sequence[Gate]) -> float:
        if self.connections.closed:
            raise ConfigError("This client is closed. Make a new one.")
        if attempt.context.journal.is_abandoned:
            raise CancelledError
        longest = 0.0
        with _gate_lock.get():
            now = time.monotonic()
            for gate in gates:
                delay = gate.delay(attempt, now)
                if delay > longest:
                    longest = delay
        return longest

    def _pass(self, attempt: Attempt, gates: Sequence[Gate], capacity: Capacity) -> bool:
        """Go through the gates with a slot in hand, or else give it back."""
        has_passed = False
        try:
            with _gate_lock.get():
                if not self._delay(attempt, gates):
                    attempt.sent_at, attempt.in_flight = time.monotonic(), capacity.slots.taken
                    attempt.context.journal.in_flight += 1
                    for gate in gates:
                        gate.before(attempt, attempt.sent_at)
                    has_passed = True
        finally:
            if not has_passed:
                capacity.slots.give_back()
        return has_passed


def _forget_unused(paces: dict[tuple[str, ...], Pace]) -> None:
    long_ago = time.monotonic() - FORGET_AFTER
    for key, pace in list(paces.items()):
        if pace.used_at < long_ago:
            paces.pop(key, None)


def _time_to_wait(attempt: Attempt, capacity: Capacity) -> float:
    if attempt.context.is_patient:
        return FOREVER
    deadline = attempt.context.deadline
    with _gate_lock.get():
        return deadline.left() - capacity.time_needed(deadline.seconds)


def _shed(attempt: Attempt) -> APITimeoutError:
    return APITimeoutError(
        f"The call queued until too little of its {attempt.context.deadline.seconds:g} s was left, and was not sent. "
        "Send fewer calls, raise timeout=, or use map, whose rows wait their turn."
    )
