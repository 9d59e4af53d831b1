"""The embedded store: one SQLite file, which the processes of one machine share."""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from systemone._runtime.base import in_thread
from systemone._stores.base import (
    DEAD_HOLD_SECONDS,
    HOLD_SECONDS,
    Address,
    Amount,
    Entry,
    Hold,
    Room,
    Spent,
    StoreError,
    Wait,
    room_under,
)
from systemone._stores.sqlite_file import Busy, Connection

T = TypeVar("T")

_LOCK_POLLS = (0.0002, 0.001, 0.002, 0.005)
_WRITES_BETWEEN_CHECKPOINTS = 500
_REPLY = "SELECT request_id, CAST(body AS BLOB), stored_at FROM replies WHERE key = ? AND stored_at > ?"
_COUNT = """INSERT INTO accounts VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (name) DO UPDATE SET tokens = tokens + ?2, nanos = nanos + ?3, unpriced = unpriced + ?4"""
_LEASE = """INSERT INTO leases VALUES (?1, ?2, ?3)
    ON CONFLICT (key) DO UPDATE SET token = ?2, until = ?3 WHERE token = ?2 OR until < ?4"""
_LIVE_HOLDS = """SELECT total(tokens), total(nanos), total(margin_tokens), total(margin_nanos) FROM holds
    WHERE account = ? AND until > ?"""


class SqliteStore:
    """A commit only appends to the log, so it is made on the caller's thread. What waits for the disk is not."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        # Two connections, so that a lookup never waits behind a checkpoint.
        self._reader, self._writer = Connection(path), Connection(path)
        self._writes = 0
        self._swept_at = -float("inf")

    async def open(self, wait: Wait) -> None:
        await self._patiently(self._writer, lambda database: database.execute(_REPLY, (b"", 0)).fetchone(), wait)

    def peek(self, address: Address, newer_than: float, old_key: bytes | None) -> Entry | None:
        def look(database: sqlite3.Connection) -> Entry | None:
            row = database.execute(_REPLY, (address.key, newer_than)).fetchone()
            if row is None and old_key is not None:
                row = database.execute(f"{_REPLY} AND owner IS NULL", (old_key, newer_than)).fetchone()
            return None if row is None else Entry(*row)

        with contextlib.suppress(Busy, StoreError):  # whatever comes next will meet that too, and can wait
            return self._reader.use(look, may_block=True)
        return None

    async def get_or_lease(self, address: Address, newer_than: float, token: str, wait: Wait) -> Entry | bool:
        def claim(database: sqlite3.Connection) -> Entry | bool:
            if row := database.execute(_REPLY, (address.key, newer_than)).fetchone():
                return Entry(*row)
            now = time.time()
            return database.execute(_LEASE, (address.key, token, now + HOLD_SECONDS, now)).rowcount > 0

        return await self._write(claim, wait)

    async def get(self, addresses: Sequence[Address], newer_than: float, wait: Wait) -> list[Entry | None]:
        def look(database: sqlite3.Connection) -> list[Entry | None]:
            marks = ",".join("?" * len(addresses))
            query = f"SELECT key, request_id, CAST(body AS BLOB), stored_at FROM replies WHERE key IN ({marks})"
            found = {key: Entry(*row) for key, *row in database.execute(query, [key for key, _ in addresses])}
            entries = (found.get(address.key) for address in addresses)
            return [entry if entry and entry.stored_at > newer_than else None for entry in entries]

        return await self._patiently(self._reader, look, wait)

    async def put(self, entries: Mapping[Address, Entry], max_age: float | None, wait: Wait) -> None:
        def store(database: sqlite3.Connection) -> None:
            rows = [(key, at, request, body, owner, max_age) for (key, owner), (request, body, at) in entries.items()]
            database.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?)", rows)
            database.executemany("DELETE FROM leases WHERE key = ?", [(address.key,) for address in entries])
            now = time.time()
            if max_age is not None or abs(now - self._swept_at) > 1:
                self._sweep(database, now)

        await self._write(store, wait)

    def _sweep(self, database: sqlite3.Connection, now: float) -> None:
        """Remove a few expired replies, each by the `max_age` that it was stored under."""
        expired = "SELECT rowid FROM replies WHERE max_age IS NOT NULL AND stored_at + max_age < ? LIMIT 200"
        database.execute(f"DELETE FROM replies WHERE rowid IN ({expired})", (now,))
        if abs(now - self._swept_at) > 1:
            self._swept_at = now
            database.execute("DELETE FROM leases WHERE until < ?", (now,))

    async def release(self, address: Address, token: str, wait: Wait) -> None:
        statement = "DELETE FROM leases WHERE key = ? AND token = ?"
        await self._write(lambda database: database.execute(statement, (address.key, token)), wait)

    async def clear(self, owner: str | None, wait: Wait) -> None:
        statement = "DELETE FROM replies WHERE ?1 IS NULL OR owner = ?1"
        await self._write(lambda database: database.execute(statement, (owner,)), wait)
        self._checkpoint("TRUNCATE")  # or the log would still have their text

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        def decide(database: sqlite3.Connection) -> Room:
            now = time.time()
            live = [int(total) for total in database.execute(_LIVE_HOLDS, (hold.account, now)).fetchone()]
            room = room_under(cap, _spent(database, hold.account).amount, [(Amount(*live[:2]), Amount(*live[2:]))])
            if room is Room.RESERVED:
                row = hold.account, hold.token, now + HOLD_SECONDS, *hold.estimate, *hold.margin
                database.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                database.execute(_COUNT, (hold.account, *hold.estimate, 0))
            if not self._writes % _WRITES_BETWEEN_CHECKPOINTS:
                database.execute("DELETE FROM holds WHERE until < ?", (now - DEAD_HOLD_SECONDS,))
            return room

        return await self._write(decide, wait)

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        def count(database: sqlite3.Connection) -> None:
            if database.execute("DELETE FROM holds WHERE account = ? AND token = ?", hold[:2]).rowcount:
                database.execute(_COUNT, (hold.account, *used.beyond(hold)))

        await self._write(count, wait)

    async def renew_hold(self, hold: Hold, wait: Wait) -> None:
        statement = "UPDATE holds SET until = ? WHERE account = ? AND token = ?"
        await self._write(lambda database: database.execute(statement, (time.time() + HOLD_SECONDS, *hold[:2])), wait)

    async def spent(self, account: str, wait: Wait) -> Spent:
        return await self._patiently(self._reader, lambda database: _spent(database, account), wait)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    async def _write(self, work: Callable[[sqlite3.Connection], T], wait: Wait) -> T:
        def in_transaction(database: sqlite3.Connection) -> T:
            with database:
                database.execute("BEGIN IMMEDIATE")
                return work(database)

        result = await self._patiently(self._writer, in_transaction, wait)
        self._writes += 1
        if not self._writes % _WRITES_BETWEEN_CHECKPOINTS:
            with contextlib.suppress(RuntimeError):  # the system may have no more threads
                in_thread(self._checkpoint)
        return result

    def _checkpoint(self, mode: str = "PASSIVE") -> None:
        with contextlib.suppress(Busy, StoreError):
            self._writer.use(lambda database: database.execute(f"PRAGMA wal_checkpoint({mode})").fetchone(), True)

    async def _patiently(self, connection: Connection, work: Callable[[sqlite3.Connection], T], wait: Wait) -> T:
        give_up_at, polls = time.monotonic() + wait.seconds, iter(_LOCK_POLLS)
        while True:
            try:
                return connection.use(work, wait.runtime.may_block)
            except Busy:
                if time.monotonic() >= give_up_at:
                    raise StoreError("it is locked") from None
            await wait.runtime.sleep(next(polls, _LOCK_POLLS[-1]))


def _spent(database: sqlite3.Connection, account: str) -> Spent:
    row = database.execute("SELECT tokens, nanos, unpriced FROM accounts WHERE name = ?", (account,)).fetchone()
    tokens, nanos, unpriced = row or (0, 0, 0)
    return Spent(Amount(tokens, nanos), unpriced)
