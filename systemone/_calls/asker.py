"""The one interface behind every way of asking.

Splitting a set, falling back, escalating, reading in windows and choosing in rounds all ask something else once or
more, and combine the results. Each is an `Asker` that wraps another, and the innermost makes one request.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Reply, Result
from systemone._runtime.base import Runtime
from systemone._runtime.deadline import Deadline
from systemone.errors import ConfigError

if TYPE_CHECKING:
    from systemone._calls.gates import Gate


@dataclass(slots=True)
class Journal:
    """What happened during a call, whether or not it ends in an answer."""

    replies: list[Reply] = field(default_factory=list)  # in the order that they came, rejected ones included
    targets: list[tuple[str, str, str]] = field(default_factory=list)  # each request's provider, host and model
    attempts: list[int] = field(default_factory=list)  # for each request that was not in the cache
    switches: list[tuple[str, dict[str, str | int]]] = field(default_factory=list)  # fallbacks and escalations
    cache_fault: ConfigError | None = None
    in_flight: int = 0  # how many of its requests are
    is_abandoned: bool = False  # its caller was interrupted, so nothing more may be sent


@dataclass(slots=True)
class Context:
    """What all the requests of one call share."""

    runtime: Runtime
    deadline: Deadline
    sleep: Callable[[float], Awaitable[None]]  # a run's own is cut short when it stops
    gates: "tuple[Gate, ...]" = ()  # beside those of the client
    is_patient: bool = False  # whether waiting for a turn is left out of the deadline
    journal: Journal = field(default_factory=Journal)

    def waiting_its_turn(self) -> AbstractContextManager[None]:
        return self.deadline.suspended() if self.is_patient else nullcontext()


class Call(Protocol):
    """Questions about a state, checked and ready to be asked."""

    @property
    def is_ready(self) -> bool:
        """Whether `run` has its result at hand, and so will not wait for anything."""

    @property
    def requests(self) -> int:
        """About how many requests it takes, if nothing has to be asked again."""

    async def run(self, context: Context) -> Result: ...


class Asker(Protocol):
    def prepare(self, questions: QuestionSet, state: State) -> Call:
        """Check and encode, and raise what can be known to fail. Nothing is sent."""
