"""A request as the scheduler sees it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from systemone._runtime.base import Runtime
    from systemone._runtime.deadline import Deadline
    from systemone._scheduling.limits import Demand, Limit
    from systemone._scheduling.policy import Policy
    from systemone._scheduling.queue import Queue
    from systemone._scheduling.retry import Retry


@dataclass(slots=True, eq=False, repr=False)
class Ticket:
    """It lasts from a request's first try to its last."""

    runtime: Runtime
    deadline: Deadline
    tenant: Hashable
    run: Demand | None  # if it is for a row
    has_backup: bool
    retries: Retry
    model: tuple[str, str]  # the endpoint and the name
    size: int  # its `size_class`
    key: tuple[str, ...] = ()
    # The scheduler sets the rest.
    policy: Policy = field(init=False)
    queue: Queue = field(init=False)
    limits: tuple[Limit, ...] = ()
    place: int = 0  # in the order of sending
    sent_at: float = math.nan
    first_failed_at: float = math.inf
    refused_at: float = math.inf
    failures: int = 0
    retries_used: int = 0


def size_class(body: bytes) -> int:
    """Return the same number for requests within about four times each other's size, and for all small ones."""
    return max(len(body), 2048).bit_length() // 2
