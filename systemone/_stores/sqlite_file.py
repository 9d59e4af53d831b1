"""Opens a store's SQLite file: it checks whose it is, brings it up to date, and keeps it safe across a fork."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from systemone._runtime.per_process import PerProcess
from systemone._stores.base import StoreError

T = TypeVar("T")

_APPLICATION_ID = int.from_bytes(b"Sys1")
# Each step makes a format from the one before. The steps run in one transaction, so a kill leaves the old format.
_STEPS = [
    ["CREATE TABLE replies (key BLOB PRIMARY KEY, stored_at REAL NOT NULL, request_id TEXT, body BLOB NOT NULL)"],
    [
        "ALTER TABLE replies ADD COLUMN owner TEXT",
        "ALTER TABLE replies ADD COLUMN max_age REAL",
        "CREATE INDEX expiry ON replies (stored_at + max_age) WHERE max_age IS NOT NULL",
        "CREATE TABLE accounts (name TEXT PRIMARY KEY, tokens INT, nanos INT, unpriced INT) WITHOUT ROWID",
        """CREATE TABLE holds (account TEXT, token TEXT, until REAL, tokens INT, nanos INT, margin_tokens INT,
            margin_nanos INT, PRIMARY KEY (account, token)) WITHOUT ROWID""",
    ],
]
_PRIMARY_CODE_MASK = 0xFF  # SQLite's extended error codes have the primary code in their lowest byte
_OWNER_ONLY = 0o600


class Busy(Exception):
    """Another thread or process has the file just now."""


class Connection:
    """One process's connection to a file, opened on demand and used by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self.process = os.getpid()
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._inode = 0
        self._slow_work = threading.Lock()
        with _registry_lock.get():
            _close_inherited()
            _registry.add(self)

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Even an event loop blocks for another thread's statement. Tasks that polled would keep the GIL from it."""
        if self._slow_work.locked():
            raise Busy
        return self._run(work)

    def use_for_long(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do work that waits for the disk. Meanwhile others are told `Busy`, and do not block."""
        if self._slow_work.locked():
            raise Busy
        with self._slow_work:
            return self._run(work)

    def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self.lock:
                # If the file was deleted, an open connection would go on with the old one, unseen.
                if self._database is None or _inode_of(self._path) != self._inode:
                    self.close()
                    database = _open(self._path)
                    self._inode = _inode_of(self._path)
                    self._database = database
                return work(self._database)
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code & _PRIMARY_CODE_MASK == sqlite3.SQLITE_BUSY:
                raise Busy from None
            raise StoreError(str(error)) from None

    def close(self) -> None:
        if self.process != os.getpid():  # the thread that held the lock at the fork is not in this process
            self.lock = threading.RLock()
        with self.lock:
            database, self._database = self._database, None
            if database is not None:
                database.close()

    def __del__(self) -> None:
        if self._database is not None:
            self._database.close()


def _inode_of(path: Path) -> int:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return -1


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode={mode}"
    return sqlite3.connect(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)


def _open(path: Path) -> sqlite3.Connection:
    if path.is_dir():
        raise StoreError("it is a folder")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, _OWNER_ONLY))
    with contextlib.closing(_connect(path, "ro")) as read_only:  # until the file is known to be ours
        version = _format_of(read_only, path)
    with contextlib.ExitStack() as on_failure:
        database = on_failure.enter_context(contextlib.closing(_connect(path, "rw")))
        if version < len(_STEPS):
            _bring_up_to_date(database, path, is_new=not version)
        database.execute("PRAGMA synchronous = NORMAL")  # a commit survives a kill, without waiting for the disk
        database.execute("PRAGMA wal_autocheckpoint = 20000")  # a last resort, as the store makes them on a thread
        database.execute("PRAGMA secure_delete = ON")
        on_failure.pop_all()
    return database


def _format_of(database: sqlite3.Connection, path: Path) -> int:
    """Return 0 for a database that is still empty. Raise if it is neither that nor a store that we can read."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, objects = database.execute(query).fetchone()
    looks_empty = (application, version, objects) == (0, 0, 0)
    if looks_empty and path.stat().st_size != 1:  # SQLite takes any file of one byte for an empty database
        return 0
    if application != _APPLICATION_ID:
        raise StoreError("it is some other file")
    if not 1 <= version <= len(_STEPS):
        raise StoreError(f"it has format {version}, which needs a newer systemone-sdk")
    return int(version)


def _bring_up_to_date(database: sqlite3.Connection, path: Path, is_new: bool) -> None:
    if is_new:
        path.chmod(_OWNER_ONLY)
        database.execute("PRAGMA journal_mode = WAL").fetchone()
    database.execute("BEGIN IMMEDIATE")
    for step in _STEPS[_format_of(database, path) :]:  # another process may have got here first
        for statement in step:
            database.execute(statement)
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {len(_STEPS)}")
    database.execute("COMMIT")


# SQLite tracks file locks for the whole process. A child that has an inherited connection open believes that it holds
# the parent's locks, even on new connections, and can lose its writes. So connections are closed before a fork. Where
# a fork runs no hooks, as under uWSGI, the child closes what it inherited before it opens any of its own.
_registry: weakref.WeakSet[Connection] = weakref.WeakSet()
_registry_lock = PerProcess(threading.RLock)
_held: list[Any] = []


def _close_inherited() -> None:
    for connection in list(_registry):
        if connection.process != os.getpid():
            connection.close()
            _registry.discard(connection)


def _before_fork() -> None:
    registry_lock = _registry_lock.get()
    registry_lock.acquire()
    _held.append(registry_lock)
    _close_inherited()
    for connection in list(_registry):
        connection.lock.acquire()
        _held.append(connection.lock)
        connection.close()


def _after_fork() -> None:
    for _ in range(len(_held)):
        _held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
