"""The queue in front of a client's connections. It is the only place where a request waits for its turn."""

import contextlib
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from systemone._calls.gates import Attempt, Gate
from systemone._runtime.per_process import PerProcess
from systemone._runtime.slots import Slots
from systemone._transport.messages import Connections
from systemone.errors import APITimeoutError, ConfigError

_FOREVER = 1e6

# One for all clients, since they can share a gate, and a request passes all of its gates in one step.
_gate_lock = PerProcess(threading.RLock)


@dataclass
class _Queues:
    """Those of one event loop, or of all the threads."""

    slots: Slots
    # Requests that the same gates hold back stand in a line, and only the first in it watches the clock.
    lines: dict[tuple[Gate, ...], Slots] = field(default_factory=dict)


class Traffic:
    """What a client shares with its copies: the connections, and the turns at them."""

    def __init__(self, connections: Connections, max_concurrency: int) -> None:
        self.connections = connections
        self.max_concurrency = max_concurrency
        self._queues: PerProcess[weakref.WeakKeyDictionary[object, _Queues]] = PerProcess(weakref.WeakKeyDictionary)

    def _queues_for(self, attempt: Attempt) -> _Queues:
        domain, by_domain = attempt.context.runtime.domain(), self._queues.get()
        return by_domain.get(domain) or by_domain.setdefault(domain, _Queues(Slots(self.max_concurrency)))

    async def enter(self, attempt: Attempt, gates: tuple[Gate, ...]) -> Slots:
        """Wait until every gate is open and a slot is free. Pass the result to `leave` afterwards."""
        queues = self._queues_for(attempt)
        if gates not in queues.lines and queues.slots.take_if_free() and self._pass(attempt, gates, queues.slots):
            return queues.slots
        attempt.has_waited = True
        context = attempt.context
        with context.deadline.suspended() if context.is_patient else contextlib.nullcontext():
            if gates in queues.lines or not await self._try_for_slot(attempt, gates, queues.slots):
                await self._stand_in_line(attempt, gates, queues)
        return queues.slots

    def leave(self, attempt: Attempt, gates: tuple[Gate, ...], slots: Slots) -> None:
        try:
            with _gate_lock.get():
                now = time.monotonic()
                for gate in gates:
                    gate.after(attempt, now)
        finally:
            slots.give_back()

    async def _stand_in_line(self, attempt: Attempt, gates: tuple[Gate, ...], queues: _Queues) -> None:
        line = queues.lines.setdefault(gates, Slots(1))
        await self._take(line, attempt)
        try:
            while not await self._try_for_slot(attempt, gates, queues.slots):
                delay = self._delay(attempt, gates)
                if delay > self._time_to_wait(attempt):
                    raise _gave_up(attempt)
                await attempt.context.sleep(delay)
        finally:
            line.give_back()
            if not line.taken:
                queues.lines.pop(gates, None)

    async def _try_for_slot(self, attempt: Attempt, gates: Sequence[Gate], slots: Slots) -> bool:
        """No slot is held while a gate is shut, or one tenant's throttling would hold up the others."""
        if self._delay(attempt, gates):
            return False
        await self._take(slots, attempt)
        return self._pass(attempt, gates, slots)

    async def _take(self, slots: Slots, attempt: Attempt) -> None:
        if not await slots.take(attempt.context.runtime, self._time_to_wait(attempt), ahead=attempt.number > 1):
            raise _gave_up(attempt)

    def _time_to_wait(self, attempt: Attempt) -> float:
        return _FOREVER if attempt.context.is_patient else attempt.context.deadline.left()

    def _delay(self, attempt: Attempt, gates: Sequence[Gate]) -> float:
        if self.connections.closed:
            raise ConfigError("This client is closed. Make a new one.")
        with _gate_lock.get():
            now = time.monotonic()
            return max([gate.delay(attempt, now) for gate in gates], default=0.0)

    def _pass(self, attempt: Attempt, gates: Sequence[Gate], slots: Slots) -> bool:
        """Go through the gates with a slot in hand, or else give it back."""
        has_passed = False
        try:
            with _gate_lock.get():
                if not self._delay(attempt, gates):
                    attempt.sent_at = time.monotonic()
                    for gate in gates:
                        gate.before(attempt, attempt.sent_at)
                    has_passed = True
        finally:
            if not has_passed:
                slots.give_back()
        return has_passed


def _gave_up(attempt: Attempt) -> APITimeoutError:
    seconds = attempt.context.deadline.seconds
    return APITimeoutError(f"The call queued for all of its {seconds:g} s. Raise max_concurrency=, or use map.")
