"""The interface of a store. Each operation is atomic, waits only through its runtime, and ends in its time."""

import enum
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from systemone._runtime.base import Runtime

# A hold is kept for a day after it ends, since its process may only be paused and may still settle it.
DEAD_HOLD_SECONDS = 86_400

NANOS = 10**9


class StoreError(Exception):
    """The store cannot be used now. The message says why, and has no password."""


class StoreTimeout(StoreError):
    """The wait for the store ended first. The store may be healthy, and the process busy."""


class StoreDown(StoreError):
    """The store's server was there, and now cannot be reached or is starting. It may be back in a moment."""


class Wait(NamedTuple):
    """How an operation may wait. With no seconds, it does not suspend."""

    runtime: Runtime
    seconds: float


class CacheSlot(NamedTuple):
    """Where a reply is kept."""

    key: bytes
    owner: str  # the hashes that `clear` finds it by, with spaces between them
    old_key: bytes | None = None  # the key that it has in an SQLite row of format 1, if that differs


class Entry(NamedTuple):
    request_id: str | None
    body: bytes
    stored_at: float


def new_entry(request_id: str | None, body: bytes) -> Entry:
    """Return an entry stored now. A server's id may have characters that a store cannot write, which are replaced."""
    if request_id:
        request_id = request_id.encode(errors="replace").decode()
    return Entry(request_id, body, time.time())


class Amount(NamedTuple):
    tokens: int = 0
    nanos: int = 0  # billionths of the currency, so that many small costs add up to what a bill says


class Hold(NamedTuple):
    """A request's reservation."""

    account: str
    token: str
    estimate: Amount  # it counts at once, and for good unless it is settled
    margin: Amount  # from the estimate up to the most that the request can use; it only keeps others waiting
    seconds: float  # after which the margin ends, even if the process has been killed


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


def room_under(cap: Amount, counted: Amount, estimates: Amount, margins: Amount) -> Room:
    """Decide on a reservation, given the sums over the holds that have not ended. Redis does the same in Lua."""
    if counted.tokens - estimates.tokens >= cap.tokens:
        return Room.NO_TOKENS
    if counted.nanos - estimates.nanos >= cap.nanos:
        return Room.NO_MONEY
    if counted.tokens + margins.tokens >= cap.tokens or counted.nanos + margins.nanos >= cap.nanos:
        return Room.NOT_YET
    return Room.RESERVED


class Ledger(Protocol):
    """Doing an operation twice counts nothing twice, so one whose reply was lost can be done again."""

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room: ...

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        """Count what was used in place of the estimate. Without such a hold, nothing happens."""

    async def spent(self, account: str, wait: Wait) -> Spent: ...


class Store(Ledger, Protocol):
    name: str  # for messages

    async def open(self, wait: Wait) -> None:
        """Refuse a place that can never serve. A server that is down may come back, so it is not asked."""

    def peek(self, slot: CacheSlot) -> Entry | None:
        """Return a reply if that takes no waiting."""

    async def get(self, slots: Sequence[CacheSlot], wait: Wait) -> list[Entry | None]: ...

    async def put(self, entries: Mapping[CacheSlot, Entry], max_age: float | None, wait: Wait) -> None: ...

    async def clear(self, owners: Collection[str] | None, wait: Wait) -> None:
        """Remove the replies that have any of these hashes, or else all."""

    def close(self) -> None:
        """Let go of any file. Further use opens it again."""
