"""The embedded store: one SQLite file, which the processes of one machine share."""

import contextlib
import functools
import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

from systemone._clock import monotonic
from systemone._runtime.base import in_thread
from systemone._runtime.per_process import PerProcess
from systemone._stores.base import (
    DEAD_HOLD_SECONDS,
    Amount,
    CacheSlot,
    Entry,
    Hold,
    Room,
    Spent,
    StoreError,
    StoreTimeout,
    Wait,
    room_under,
)
from systemone._stores.sqlite_file import Busy, Connection

T = TypeVar("T")
Work: TypeAlias = Callable[[sqlite3.Connection], T]

_LOCK_POLLS = (0.0002, 0.001, 0.002, 0.005)  # seconds; another writer usually has the file for far less than the last
_WRITES_BETWEEN_CHECKPOINTS = 500
_SECONDS_BETWEEN_SWEEPS = 1.0

_REPLY = """SELECT request_id, CAST(body AS BLOB), stored_at FROM replies WHERE key = ?1
    UNION ALL SELECT request_id, CAST(body AS BLOB), stored_at FROM replies WHERE key = ?2 AND owner IS NULL LIMIT 1"""
_PUT = "REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?)"
_MOST_ROWS_SWEPT = 200  # at a time, so that no call pays for a whole backlog
_SWEEP = f"""DELETE FROM replies WHERE rowid IN
    (SELECT rowid FROM replies WHERE max_age IS NOT NULL AND stored_at + max_age < ? LIMIT {_MOST_ROWS_SWEPT})"""
_COUNT = """INSERT INTO accounts VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (name) DO UPDATE SET tokens = tokens + ?2, nanos = nanos + ?3, unpriced = unpriced + ?4"""
_LIVE_HOLDS = """SELECT total(tokens), total(nanos), total(margin_tokens), total(margin_nanos) FROM holds
    WHERE account = ? AND until > ?"""


@dataclass(slots=True, eq=False)
class _Put:
    entries: Mapping[CacheSlot, Entry]
    max_age: float | None
    is_written: bool = False

    def rows(self) -> Iterator[tuple[object, ...]]:
        for slot, entry in self.entries.items():
            yield slot.key, entry.stored_at, entry.request_id, entry.body, slot.owner, self.max_age


class SqliteStore:
    """A commit only appends to the log, so it is made on the caller's thread. What waits for the disk is not."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._writer = PerProcess(functools.partial(Connection, path))
        self._reader = PerProcess(
            functools.partial(Connection, path)
        )  # so that a lookup never waits behind a checkpoint
        self._waiting_puts: dict[_Put, None] = {}  # in the order that they came
        self._writes = 0
        self._swept_at = -math.inf

    async def open(self, wait: Wait) -> None:
        await self._while_busy(self._writer.get().use, lambda database: _entry_in(database, CacheSlot(b"", "")), wait)

    def peek(self, slot: CacheSlot) -> Entry | None:
        try:
            return self._reader.get().use(lambda database: _entry_in(database, slot))
        except (Busy, StoreError):  # `get` will meet that too, and can wait
            return None

    async def get(self, slots: Sequence[CacheSlot], wait: Wait) -> list[Entry | None]:
        def look_up(database: sqlite3.Connection) -> list[Entry | None]:
            return [_entry_in(database, slot) for slot in slots]

        try:  # the writer is quicker, since any other connection must read the file's pages again after each write
            return self._writer.get().use(look_up)
        except Busy:
            return await self._while_busy(self._reader.get().use, look_up, wait)

    async def put(self, entries: Mapping[CacheSlot, Entry], max_age: float | None, wait: Wait) -> None:
        """A commit costs far more than a row, so the replies that come in one turn of an event loop share one."""
        own = _Put(entries, max_age)
        self._waiting_puts[own] = None
        try:
            if not wait.runtime.may_block:
                await wait.runtime.sleep(0)
        except BaseException:  # the call was cancelled, but its reply is paid for
            with contextlib.suppress(StoreError):
                await self._write_with_the_others(own, wait._replace(seconds=0))
            raise
        await self._write_with_the_others(own, wait)

    async def _write_with_the_others(self, own: _Put, wait: Wait) -> None:
        """If this fails, each of the others tries for itself."""

        def store(database: sqlite3.Connection) -> list[_Put]:
            puts = [put for put in list(self._waiting_puts) if not put.is_written]
            database.executemany(_PUT, [row for put in puts for row in put.rows()])
            now = time.time()
            if own.max_age is not None or abs(now - self._swept_at) > _SECONDS_BETWEEN_SWEEPS:
                self._swept_at = now
                database.execute(_SWEEP, (now,))
            return puts

        try:
            if not own.is_written:
                for put in await self._write(store, wait):
                    put.is_written = True
        finally:
            del self._waiting_puts[own]

    async def clear(self, owners: Collection[str] | None, wait: Wait) -> None:
        def delete(database: sqlite3.Connection) -> None:
            if owners is None:
                database.execute("DELETE FROM replies")
                return
            for owner in owners:
                database.execute("DELETE FROM replies WHERE instr(owner, ?)", (owner,))

        use = self._writer.get().use_for_long
        await self._while_busy(use, functools.partial(_in_transaction, delete), wait)
        try:
            await self._while_busy(use, _empty_the_log, wait)
        except StoreTimeout:
            left = "their text is still in its -wal file, which another program is reading"
            raise StoreError(f"the replies are removed, but {left}") from None

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        def decide(database: sqlite3.Connection) -> Room:
            now = time.time()
            sums = database.execute(_LIVE_HOLDS, (hold.account, now)).fetchone()
            tokens, nanos, margin_tokens, margin_nanos = map(int, sums)
            counted = _spent(database, hold.account).amount
            estimates = Amount(tokens, nanos)
            margins = Amount(margin_tokens, margin_nanos)
            room = room_under(cap, counted, estimates, margins)
            if room is Room.RESERVED:
                row = (hold.account, hold.token, now + hold.seconds, *hold.estimate, *hold.margin)
                database.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                database.execute(_COUNT, (hold.account, *hold.estimate, 0))
            if self._writes % _WRITES_BETWEEN_CHECKPOINTS == 0:
                database.execute("DELETE FROM holds WHERE until < ?", (now - DEAD_HOLD_SECONDS,))
            return room

        return await self._write(decide, wait)

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        def count(database: sqlite3.Connection) -> None:
            deleted = database.execute("DELETE FROM holds WHERE account = ? AND token = ?", (hold.account, hold.token))
            if deleted.rowcount:
                database.execute(_COUNT, (hold.account, *used.beyond(hold)))

        await self._write(count, wait)

    async def spent(self, account: str, wait: Wait) -> Spent:
        return await self._while_busy(self._reader.get().use, lambda database: _spent(database, account), wait)

    def close(self) -> None:
        self._reader.get().close()
        self._writer.get().close()

    async def _write(self, work: Work[T], wait: Wait) -> T:
        result = await self._while_busy(self._writer.get().use, functools.partial(_in_transaction, work), wait)
        self._writes += 1
        if self._writes % _WRITES_BETWEEN_CHECKPOINTS == 0:
            with contextlib.suppress(RuntimeError):  # the system may have no more threads
                in_thread(self._checkpoint)
        return result

    def _checkpoint(self) -> None:
        with contextlib.suppress(Busy, StoreError):
            self._writer.get().use_for_long(lambda database: database.execute("PRAGMA wal_checkpoint").fetchone())

    async def _while_busy(self, use: Callable[[Work[T]], T], work: Work[T], wait: Wait) -> T:
        """Do the work, and try again while the file is locked, until the wait is over."""
        give_up_at = monotonic() + wait.seconds
        polls = iter(_LOCK_POLLS)
        while True:
            try:
                return use(work)
            except Busy:
                if monotonic() >= give_up_at:
                    raise StoreTimeout("it is locked") from None
            await wait.runtime.sleep(next(polls, _LOCK_POLLS[-1]))


def _in_transaction(work: Work[T], database: sqlite3.Connection) -> T:
    with database:
        database.execute("BEGIN IMMEDIATE")
        return work(database)


def _entry_in(database: sqlite3.Connection, slot: CacheSlot) -> Entry | None:
    row = database.execute(_REPLY, (slot.key, slot.old_key)).fetchone()
    if row is None:
        return None
    return Entry(*row)


def _empty_the_log(database: sqlite3.Connection) -> None:
    is_being_read, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_being_read:
        raise Busy


def _spent(database: sqlite3.Connection, account: str) -> Spent:
    row = database.execute("SELECT tokens, nanos, unpriced FROM accounts WHERE name = ?", (account,)).fetchone()
    tokens, nanos, unpriced = row or (0, 0, 0)
    return Spent(Amount(tokens, nanos), unpriced)
