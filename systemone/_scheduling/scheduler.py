"""What a client shares with its copies: the connections, the queue for them, and what is known of each model."""

import functools
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from systemone._clock import monotonic
from systemone._runtime.base import Runtime, SpareThreads
from systemone._scheduling.attempt import AttemptLimit
from systemone._scheduling.faults import Fault, Skipped, Stopped, fault_of
from systemone._scheduling.gates import Gate, Rate
from systemone._scheduling.health import RETRY_WINDOW, Health
from systemone._scheduling.policy import Policy
from systemone._scheduling.queue import Queue, too_late
from systemone._scheduling.stalls import Stalls
from systemone._scheduling.ticket import Ticket
from systemone._transport.messages import Connections
from systemone.errors import ConfigError, SystemOneError

T = TypeVar("T", Policy, Rate)
A = TypeVar("A")

_IDLE_SECONDS = 5 * RETRY_WINDOW  # by then, nothing that was learnt of a key still holds
_FEWEST_TO_SWEEP = 64
_SHARE_OF_FILES = 3 / 4  # the rest are left to the program


class _Expiring(dict[Hashable, T]):
    """A dict that drops entries which have long been idle, since there may be a key or a tenant for every request."""

    _sweep_at = _FEWEST_TO_SWEEP

    def use(self, key: Hashable, now: float, build: Callable[[A], T], argument: A) -> T:
        """Return the value for a key, which is `build(argument)` if the key is new."""
        if key not in self:
            if len(self) >= self._sweep_at:
                self._sweep(now)
            self[key] = build(argument)
        found = self[key]
        found.wanted_at = now
        return found

    def _sweep(self, now: float) -> None:
        long_ago = now - _IDLE_SECONDS
        for key, value in list(self.items()):
            if max(value.wanted_at, value.busy_until) < long_ago:
                del self[key]
        # The next sweep waits until the size has doubled, so that sweeping costs little for each new key.
        self._sweep_at = 2 * len(self) + _FEWEST_TO_SWEEP


class Scheduler:
    """Gives out turns to send a request. Each process has its own scheduler.

    A try gets its turn from `enter_if_free`, or else from `wait_for_turn`. One of these ends the turn:

    - `leave`, if the try was answered or failed.
    - `withdraw`, if nothing was sent.
    - `abandon`, after any exception. It copes with whatever step the exception cut short, since Ctrl-C can come at any.

    One lock guards all of the scheduler's state, and that of its queues and policies.
    """

    def __init__(self, connections: Connections, max_concurrency: int, adapts: bool) -> None:
        self.connections = connections
        self.max_concurrency = max_concurrency
        self._adapts = adapts
        self._spare_threads: weakref.WeakValueDictionary[Hashable, SpareThreads] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()  # the garbage collector can end an abandoned call while this is held
        self._queues: dict[object, Queue] = {}
        self._policies: _Expiring[Policy] = _Expiring()
        self._rates: _Expiring[Rate] = _Expiring()
        self._health: defaultdict[Hashable, Health] = defaultdict(Health)  # by model
        self._stalls: defaultdict[Hashable, Stalls] = defaultdict(functools.partial(Stalls, adapts))  # by model
        self._out_of_files_at = 0.0

    def spare_threads(self, tenant: Hashable, for_rows: bool) -> SpareThreads:
        """Return the threads that may help with a call's several requests. Nobody can use up another's."""
        with self._lock:
            return self._spare_threads.setdefault((tenant, for_rows), SpareThreads(self.max_concurrency))

    def enter_if_free(self, ticket: Ticket, rates: Iterable[tuple[Hashable, float]], gates: tuple[Gate, ...]) -> bool:
        """Take a turn if one is free, and return whether it was. Each rate is a pair of its owner and its value.

        Either way, this gives the ticket its queue, policy and gates, which `wait_for_turn` relies on.
        """
        run = ticket.run
        with self._lock:
            now = monotonic()
            ticket.queue = self._queue(ticket.runtime)
            ticket.policy = self._policies.use((ticket.model, ticket.key), now, self._new_policy, ticket.model)
            ticket.has_entered = True
            ticket.gates = gates + ticket.policy.gates_for(ticket, now)
            for rate in rates:
                _owner, per_second = rate
                ticket.gates += (self._rates.use(rate, now, Rate, per_second),)
            may_leave_at_once = True
            if run is not None:
                ticket.gates += run.rates
                may_leave_at_once = not ticket.failures and run.lets_a_row_start(now)
            if may_leave_at_once and ticket.queue.enter_if_free(ticket, now):
                return True
            _refuse_if_pointless(self.connections, ticket, now)
            return False

    async def wait_for_turn(self, ticket: Ticket) -> None:
        """Queue for the turn that was not free."""
        if ticket.run is None:
            await ticket.queue.wait_for_turn(ticket)
            return
        ticket.gates += (ticket.run,)
        with ticket.deadline.suspended():
            await ticket.queue.wait_for_turn(ticket)

    def refusal_behind(self, ticket: Ticket) -> SystemOneError | None:
        """Return the server's error for a request that ran out of time, if refusals are the reason."""
        if not ticket.has_entered:
            return None
        with self._lock:
            return ticket.policy.refusal_behind(ticket, monotonic())

    def attempt_limit(self, ticket: Ticket) -> AttemptLimit:
        """Start the clock of the attempt that a turn is used for."""
        return AttemptLimit(ticket, self._lock)

    def leave(self, ticket: Ticket, error: SystemOneError | None) -> float | None:
        """End a turn. Return the seconds to wait before trying again, or `None` if there should be no further try."""
        with self._lock:
            now = monotonic()
            backoff = None
            if error is None:
                ticket.call.has_paid = True
                ticket.policy.note_answer(ticket, now)
            else:
                backoff = self._note_failure(ticket, error, now)
            self._free_slot(ticket, now)
            return backoff

    def withdraw(self, ticket: Ticket) -> None:
        """Give back a turn in which nothing was sent."""
        with self._lock:
            for gate in ticket.gates:
                gate.note_unused_turn()
            self._free_slot(ticket, monotonic())

    def abandon(self, ticket: Ticket, was_using_turn: bool) -> None:
        """Forget a request that has ended, whether it is waiting, has a turn, or has neither."""
        if not ticket.has_entered:
            return
        with self._lock:
            now = monotonic()
            queue = ticket.queue
            queue.stop_waiting(ticket, now)
            if was_using_turn:
                queue.note_lost_call(ticket, now)
            elif ticket in queue.in_flight:  # its turn came just as it gave up
                self.withdraw(ticket)
            self._free_slot(ticket, now)

    def _note_failure(self, ticket: Ticket, error: SystemOneError, now: float) -> float | None:
        queue = ticket.queue
        fault = fault_of(error)
        if fault is Fault.OUT_OF_FILES and len(queue.in_flight) > 1:
            # The connections that are open are all that there can be, so it waits for one of those.
            queue.slots = min(queue.slots, len(queue.in_flight) - 1)
            self._out_of_files_at = now
            return 0.0
        if fault is Fault.TIMED_OUT:
            queue.note_lost_call(ticket, now)
        return ticket.policy.note_failure(ticket, error, fault, now)

    def _free_slot(self, ticket: Ticket, now: float) -> None:
        ticket.policy.note_return(ticket, now)
        ticket.queue.in_flight.discard(ticket)
        if now > self._out_of_files_at + RETRY_WINDOW:
            ticket.queue.slots = self.max_concurrency
        ticket.queue.serve(now)

    def _queue(self, runtime: Runtime) -> Queue:
        domain = runtime.domain()
        if domain not in self._queues:
            self._queues = {other: queue for other, queue in self._queues.items() if not runtime.has_ended(other)}
            self._queues[domain] = Queue(self.max_concurrency, self._lock, functools.partial(_admit, self.connections))
        return self._queues[domain]

    def _new_policy(self, model: Hashable) -> Policy:
        return Policy(self._health[model], self._stalls[model], self._adapts)


def _admit(connections: Connections, ticket: Ticket, now: float) -> None:
    _refuse_if_pointless(connections, ticket, now)
    if ticket.policy.is_too_late(ticket, now):
        raise too_late(ticket.deadline)
    ticket.policy.note_leaving(ticket, now)


def _refuse_if_pointless(connections: Connections, ticket: Ticket, now: float) -> None:
    if connections.closed:
        raise ConfigError("This client is closed. Make a new one.")
    if ticket.deadline.is_cancelled:
        raise Stopped
    if ticket.run is not None and ticket.run.has_stopped:
        raise Stopped
    if ticket.has_backup:
        fault = ticket.policy.reason_to_skip(ticket, now)
        if fault is not None:
            raise Skipped(fault)


def usable_connections(connections: int) -> int:
    """Return how many connections to allow, given how many files the process may open."""
    if sys.platform == "win32":
        return connections
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return connections
    return max(1, min(connections, int(files * _SHARE_OF_FILES)))
