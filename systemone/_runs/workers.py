"""What a run's rows execute on: threads for `Client`, and tasks for `AsyncClient`."""

import enum
from collections.abc import Mapping
from typing import Any, Protocol

from systemone._runtime.base import Job
from systemone.errors import invalid


class NoItem(enum.Enum):
    """What `pull` gives in place of an item: none has come yet, or the input has ended."""

    HAS_NOTHING_YET = enum.auto()
    HAS_ENDED = enum.auto()


class Workers(Protocol):
    """Reads a run's input, does its jobs, and lets its caller wait for them."""

    def pull(self) -> object:
        """Return the input's next item, or an `NoItem` that says why there is none."""

    def spawn(self, job: Job, running: int) -> None:
        """Start a job, which makes `running` in all."""

    def notify(self) -> None:
        """End the current `wait`, or else the next one."""

    async def wait(self, seconds: float) -> None: ...

    async def sleep(self, seconds: float) -> None:
        """Sleep in a job, until the run stops at the latest."""

    def wake_sleepers(self) -> None: ...

    def close(self) -> None: ...

    async def closed(self) -> None:
        """Wait for what `close` cancelled."""


def checked_states(states: Any, *kinds: type) -> Any:
    # These iterate too, but over characters, keys or column names.
    if isinstance(states, str | bytes | Mapping) or hasattr(states, "columns") or not isinstance(states, kinds):
        raise invalid("states", f"must be an iterable of states, not {type(states).__name__}. See ask and annotate.")
    return states
