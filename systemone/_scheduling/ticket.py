"""A request, and the call that it is part of, as the scheduler sees them."""

from __future__ import annotations

import enum
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from systemone._clock import monotonic
from systemone._scheduling.faults import Fault

if TYPE_CHECKING:
    from systemone._runtime.base import Runtime
    from systemone._runtime.deadline import Deadline
    from systemone._scheduling.gates import Gate, ScheduledRun
    from systemone._scheduling.policy import Policy
    from systemone._scheduling.queue import Queue
    from systemone._scheduling.retry import Retry

_SMALL_BYTES = 2048  # below this, a request's size says little about how a server will treat it


class Workload(enum.IntEnum):
    """What can be assumed of a request's latency before any like it has been answered."""

    DECISION = enum.auto()  # it is quick
    EXTRACTION = enum.auto()  # it takes as long as there is to write
    SELF_HOSTED = enum.auto()  # the server may be slow, or may have to load its model first
    IN_PROCESS = enum.auto()  # it cannot get lost


class CallRecord:
    """What the requests of one call share, so that the queue can treat them as one piece of work."""

    __slots__ = ("has_paid", "started_at")

    def __init__(self) -> None:
        self.started_at = monotonic()
        self.has_paid = False  # whether one of its requests has been answered


@dataclass(slots=True, eq=False, repr=False)
class Ticket:
    """The scheduler's record of one request, from its first try to its last."""

    runtime: Runtime
    deadline: Deadline
    call: CallRecord
    tenant: Hashable
    run: ScheduledRun | None  # if it is for a row
    has_backup: bool
    retries: Retry
    model: tuple[str, str]  # the endpoint and the name
    size: int  # its `size_class`
    workload: Workload
    key: tuple[str, ...] = ()
    # The scheduler sets the rest.
    policy: Policy = field(init=False)
    queue: Queue = field(init=False)
    has_entered: bool = False  # whether it has its policy and its queue
    gates: tuple[Gate, ...] = ()
    has_waited: bool = False  # in the queue, or for another try
    sent_at: float = math.nan  # of its last try
    failures: int = 0
    failed_at: float = math.inf  # of its last try
    previous_try_at: float = math.inf  # when the try before that failed; or else when the first one left
    was_turned_away: bool = False  # refused, or told that the server is busy
    lone_timeouts: int = 0
    stalls: int = 0  # its attempts that were given up
    seconds_stalled: float = 0.0  # in those attempts
    retries_used: int = 0  # those that counted: a refusal or an outage uses none
    first_failed_at: float = math.inf
    fault: Fault | None = None  # of its last try
    failing_since: float = math.inf  # when the first of its tries left that failed, and was not refused
    counted_against: tuple[Hashable, ...] = ()  # the scopes of outages in which it has counted as a failed request

    @property
    def waits_off_the_clock(self) -> bool:
        """Whether its waits between tries are left out of its deadline. With a backup, it must move on in time."""
        return self.run is not None and not self.has_backup

    def note_failure(self, fault: Fault, now: float) -> None:
        self.failures += 1
        self.has_waited = True
        self.previous_try_at = min(self.failed_at, self.sent_at)
        self.failed_at = now
        self.first_failed_at = min(self.first_failed_at, now)
        self.fault = fault
        if fault is not Fault.THROTTLED:
            self.failing_since = min(self.failing_since, self.sent_at)


def size_class(body: bytes) -> int:
    """Return the same number for requests within about four times each other's size, and for all small ones."""
    return max(len(body), _SMALL_BYTES).bit_length() // 2
