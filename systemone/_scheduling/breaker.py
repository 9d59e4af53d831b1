"""The one judgement of whether a model is down: a circuit breaker, which three failed requests in a row open."""

from collections.abc import Hashable
from dataclasses import dataclass

from systemone._scheduling.faults import FALLS_BACK, Fault
from systemone._scheduling.ticket import Ticket

_FAILURES_TO_OPEN = 3
_FIRST_REST, _LONGEST_REST = 5.0, 60.0


@dataclass
class Circuit:
    fault: Fault
    failures: int = 0
    timeout: float = 0.0  # the longest that a failed request had
    rest: float = _FIRST_REST
    retry_at: float = 0.0
    prober: object = None  # the deadline of the call that is trying it, which all of that call's requests share


class Breaker:
    """For one model. Each failure counts only against those who would meet it too."""

    def __init__(self) -> None:
        self._circuits: dict[Hashable, Circuit] = {}

    def open_circuits(self, ticket: Ticket) -> list[Circuit]:
        return [circuit for circuit in self._bearing_on(ticket).values() if circuit.failures >= _FAILURES_TO_OPEN]

    def reason_to_skip(self, ticket: Ticket, now: float) -> Fault | None:
        """Return why the model is not worth trying, unless it is this call's turn to find out."""
        circuits = [circuit for circuit in self.open_circuits(ticket) if circuit.prober is not ticket.deadline]
        for circuit in circuits:
            if now < circuit.retry_at:
                return circuit.fault
        for circuit in circuits:
            circuit.rest, circuit.prober = min(2 * circuit.rest, _LONGEST_REST), ticket.deadline
            circuit.retry_at = now + min(ticket.deadline.seconds, _LONGEST_REST) + circuit.rest
        return None

    def note_answer(self, ticket: Ticket) -> None:
        if self._circuits:
            for scope in self._bearing_on(ticket):
                del self._circuits[scope]

    def note_failure(self, ticket: Ticket, fault: Fault, now: float) -> None:
        if fault not in FALLS_BACK:
            return
        scopes: dict[Fault, Hashable] = {Fault.THROTTLED: ticket.key, Fault.UNPAID: ticket.key, Fault.TIMED_OUT: fault}
        self._circuits = {scope: old for scope, old in self._circuits.items() if now < old.retry_at + 5 * _LONGEST_REST}
        circuit = self._circuits.setdefault(scopes.get(fault), Circuit(fault))
        circuit.failures += ticket.failures == 1  # a request counts once, however often it is tried
        circuit.fault, circuit.timeout = fault, max(circuit.timeout, ticket.deadline.seconds)
        circuit.retry_at = now + circuit.rest

    def _bearing_on(self, ticket: Ticket) -> dict[Hashable, Circuit]:
        scopes: list[Hashable] = [None, ticket.key]
        timeouts = self._circuits.get(Fault.TIMED_OUT)
        if timeouts is not None and ticket.deadline.seconds <= 1.5 * timeouts.timeout:
            scopes.append(Fault.TIMED_OUT)
        return {scope: self._circuits[scope] for scope in scopes if scope in self._circuits}
