"""The interface of a store. Each operation is atomic, waits only through its runtime, and ends in its time."""

import enum
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from systemone._runtime.base import Runtime

HOLD_SECONDS = 5.0  # how long a lease or a reservation outlives its process, which renews it while it lives
DEAD_HOLD_SECONDS = 86_400  # how long one is kept after that: its process may only be paused, and can still settle it


class StoreError(Exception):
    """The store cannot be used now. The message says why, and has no password."""


class Wait(NamedTuple):
    """How an operation may wait. With no seconds, it does not suspend."""

    runtime: Runtime
    seconds: float


class Address(NamedTuple):
    """Where a reply is kept."""

    key: bytes
    owner: str  # a hash of its tenant, or empty


class Entry(NamedTuple):
    request_id: str | None
    body: bytes
    stored_at: float


def new_entry(request_id: str | None, body: bytes) -> Entry:
    """A server's id may have characters that a store cannot write."""
    return Entry(request_id and request_id.encode(errors="replace").decode(), body, time.time())


class Amount(NamedTuple):
    tokens: int = 0
    nanos: int = 0  # billionths of the currency, so that many small costs add up to what a bill says


class Hold(NamedTuple):
    """A request's reservation."""

    account: str
    token: str
    estimate: Amount  # it counts at once, and for good unless it is settled
    margin: Amount  # it keeps others waiting, for as long as the hold lives


class Spent(NamedTuple):
    amount: Amount
    unpriced: int  # how many replies had no cost

    def beyond(self, hold: Hold) -> tuple[int, int, int]:
        """Return what to add to an account that has counted the hold's estimate: tokens, nanos and unpriced."""
        return self.amount.tokens - hold.estimate.tokens, self.amount.nanos - hold.estimate.nanos, self.unpriced


class Room(enum.IntEnum):
    RESERVED = 0
    NOT_YET = 1  # the requests in flight may use up the rest
    NO_TOKENS = 2
    NO_MONEY = 3


def room_under(cap: Amount, counted: Amount, live: list[tuple[Amount, Amount]]) -> Room:
    """Decide on a reservation, given each live hold's estimate and margin. The Redis store does the same in Lua."""
    room = Room.RESERVED
    for unit, refusal in enumerate((Room.NO_TOKENS, Room.NO_MONEY)):
        if counted[unit] - sum(estimate[unit] for estimate, _ in live) >= cap[unit]:
            return refusal
        if counted[unit] + sum(margin[unit] for _, margin in live) >= cap[unit]:
            room = Room.NOT_YET
    return room


class Ledger(Protocol):
    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room: ...

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        """Count what was used in place of the estimate. Without such a hold, nothing happens."""

    async def renew_hold(self, hold: Hold, wait: Wait) -> None: ...

    async def spent(self, account: str, wait: Wait) -> Spent: ...


class Store(Ledger, Protocol):
    name: str  # for messages

    async def open(self, wait: Wait) -> None:
        """Refuse a place that can never serve. A server that is down may come back, so it is not asked."""

    def peek(self, address: Address, newer_than: float, old_key: bytes | None) -> Entry | None:
        """Return a reply if that takes no waiting. `old_key` is what a row of format 1 would have."""

    async def get_or_lease(self, address: Address, newer_than: float, token: str, wait: Wait) -> Entry | bool:
        """Return the reply; or else whether the lease on buying it is now this token's. That also renews one."""

    async def get(self, addresses: Sequence[Address], newer_than: float, wait: Wait) -> list[Entry | None]: ...

    async def put(self, entries: Mapping[Address, Entry], max_age: float | None, wait: Wait) -> None:
        """Store replies, and end any leases on them."""

    async def release(self, address: Address, token: str, wait: Wait) -> None: ...

    async def clear(self, owner: str | None, wait: Wait) -> None: ...

    def close(self) -> None:
        """Let go of any file. Further use opens it again."""
