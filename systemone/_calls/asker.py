"""The one interface behind every way of asking.

Splitting a set, falling back, escalating, reading in windows and choosing in rounds all ask something else once or
more, and combine the results. Each is an `Asker` that wraps another, and the innermost makes one request.
"""

from collections.abc import Awaitable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._providers.address import Address
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Reply, Result
from systemone._runtime.base import Runtime
from systemone._runtime.deadline import Deadline
from systemone._scheduling.scheduler import Scheduler
from systemone._scheduling.ticket import CallRecord
from systemone.errors import ConfigError


class Try(NamedTuple):
    """One attempt of a request, as metrics record it."""

    address: Address
    model: str
    seconds_queued: float
    was_throttled: bool
    reply: Reply | None
    cost: float | None  # as reported, or by a budget's price


@dataclass(slots=True, eq=False, repr=False)
class Journal:
    """What happened during a call, whether or not it ends in an answer."""

    replies: list[Reply] = field(default_factory=list)  # in the order that they came, rejected ones included
    targets: list[tuple[Address, str]] = field(default_factory=list)  # each request's address and model
    tries: list[Try] | None = None  # only where metrics are recorded
    attempts: int = 0
    retries: int = 0
    switches: list[tuple[str, dict[str, str | int]]] = field(default_factory=list)  # fallbacks and escalations
    cache_fault: ConfigError | None = None


@dataclass(slots=True, eq=False, repr=False)
class Context:
    """What all the requests of one call share."""

    runtime: Runtime
    deadline: Deadline
    caller: Caller
    scheduler: Scheduler  # of the client that was called
    has_backup: bool = False  # whether another provider would take over from the one that is being asked
    journal: Journal = field(default_factory=Journal)
    call: CallRecord = field(default_factory=CallRecord)

    def waiting_its_turn(self) -> AbstractContextManager[None]:
        """A row's wait for its turn is left out of its deadline."""
        if self.caller.run is None:
            return nullcontext()
        return self.deadline.suspended()

    def sleep(self, seconds: float) -> Awaitable[None]:
        """A row's sleep is cut short when its run stops."""
        if self.caller.run is None:
            return self.runtime.sleep(seconds)
        return self.caller.run.sleep(seconds)


class Call(Protocol):
    """Questions about a state, checked and ready to be asked."""

    def at_hand(self, caller: Caller) -> Result | None:
        """Return the result if it is known already. `run` will then give it without waiting for anything."""

    @property
    def requests(self) -> int:
        """About how many requests it takes, if nothing has to be asked again."""

    async def run(self, context: Context) -> Result: ...


class Asker(Protocol):
    """Something that can answer questions about a state: one endpoint, or a strategy that wraps another asker."""

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        """Check and encode, and raise what can be known to fail. Nothing is sent."""
