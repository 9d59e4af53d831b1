"""The answer cache: replies in a SQLite file. docs/cache.md has the format, which later releases must keep reading."""

import contextlib
import datetime as dt
import hashlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from systemone.errors import ConfigError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"Sys1")
_SCHEMA = "CREATE TABLE replies (key BLOB PRIMARY KEY, stored_at REAL NOT NULL, request_id TEXT, body BLOB NOT NULL)"
_LOCK_WAIT = 30.0


def cache_key(url: str, body: bytes) -> bytes:
    """Identify a request. Its body has the model, and the questions and their options in order."""
    digest = hashlib.sha256(url.encode() + b"\n")
    digest.update(body)
    return digest.digest()


class Cache:
    """Keeps valid replies in a file, so that a rerun pays only for what is missing. Threads and processes may share it.

    Args:
        path: The file. It is created, readable by its owner alone, if it does not exist.
        max_age: Replies older than this, in seconds or as a `timedelta`, are asked again. Use it with an alias such
            as `jev-latest`, whose model can change.
    """

    def __init__(self, path: str | os.PathLike[str], max_age: float | dt.timedelta | None = None) -> None:
        seconds = max_age.total_seconds() if isinstance(max_age, dt.timedelta) else max_age
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise ConfigError("max_age must be seconds from 0, or a timedelta.")
        self.__setstate__((Path(path).expanduser().absolute(), seconds))
        with self._writer.use(check_all=True):
            pass

    def get(self, key: bytes) -> tuple[str | None, bytes] | None:
        """Return a reply's request id and body."""
        self._notice_deletion()
        oldest = 0 if self.max_age is None else time.time() - self.max_age
        query = "SELECT request_id, CAST(body AS BLOB) FROM replies WHERE key = ? AND stored_at > ?"
        with self._reader.use() as database:
            found: tuple[str | None, bytes] | None = database.execute(query, (key, oldest)).fetchone()
        return found

    def put(self, key: bytes, request_id: str | None, body: bytes) -> None:
        self._notice_deletion()
        request_id = request_id and request_id.encode(errors="replace").decode()
        with self._writer.use() as database:
            database.execute("REPLACE INTO replies VALUES (?, ?, ?, ?)", (key, time.time(), request_id, body))

    def _notice_deletion(self) -> None:
        """Start a new file if this one was deleted. An open connection would go on with the old one, unseen."""
        if not os.path.exists(self.path):
            self.close()

    def close(self) -> None:
        """Let go of the file. Further use opens it again."""
        self._reader.close()
        self._writer.close()

    def __getstate__(self) -> tuple[Path, float | None]:
        return self.path, self.max_age

    def __setstate__(self, state: tuple[Path, float | None]) -> None:
        self.path, self.max_age = state
        # Two connections, so that a lookup on an event loop never waits behind a write that waits for another process.
        self._reader, self._writer = _Connection(self.path), _Connection(self.path)

    def __repr__(self) -> str:
        return f"Cache({str(self.path)!r}, max_age={self.max_age})"


class _Connection:
    """One connection, opened on demand and used by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self._path = path
        self._database: sqlite3.Connection | None = None
        with _registry_lock:
            _registry.add(self)

    @contextlib.contextmanager
    def use(self, *, check_all: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self.lock:
                if self._database is None:
                    self._database = _open(self._path, check_all)
                yield self._database
        except (sqlite3.Error, OSError) as error:
            raise _unusable(self._path, str(error)) from None

    def close(self) -> None:
        with self.lock:
            if self._database is not None:
                self._database.close()
                self._database = None

    __del__ = close


def _unusable(path: Path, reason: str) -> ConfigError:
    return ConfigError(
        f"Cannot use {path} as an answer cache: {reason}. It is left as it is; fix that, or name another."
    )


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode={mode}"
    return sqlite3.connect(uri, timeout=_LOCK_WAIT, isolation_level=None, check_same_thread=False, uri=True)


def _open(path: Path, check_all: bool) -> sqlite3.Connection:
    if path.is_dir():
        raise _unusable(path, "it is a folder")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    with contextlib.closing(_connect(path, "ro")) as read_only:  # until the file is known to be ours
        is_new = _is_new(read_only, path)
        if check_all and read_only.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _unusable(path, "it is damaged")
    with contextlib.ExitStack() as on_failure:
        database = on_failure.enter_context(contextlib.closing(_connect(path, "rw")))
        if is_new:
            _create(database, path)
        # A commit then survives the process being killed, without waiting for the disk.
        database.execute("PRAGMA synchronous = NORMAL")
        on_failure.pop_all()
    return database


def _is_new(database: sqlite3.Connection, path: Path) -> bool:
    """Return whether the database is still empty, and raise if it is anything but that or a cache that we can read."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, objects = database.execute(query).fetchone()
    if (application, version, objects) == (0, 0, 0) and path.stat().st_size != 1:  # SQLite reads one byte as none
        return True
    if application != _APPLICATION_ID:
        raise _unusable(path, "it is some other file")
    if version != FORMAT_VERSION:
        raise _unusable(path, f"it has format {version}, which needs a newer systemone-sdk")
    return False


def _create(database: sqlite3.Connection, path: Path) -> None:
    path.chmod(0o600)
    _enable_wal(database)
    database.execute("BEGIN IMMEDIATE")
    if _is_new(database, path):  # another process may have got here first
        database.execute(_SCHEMA)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("COMMIT")


def _enable_wal(database: sqlite3.Connection) -> None:
    # Unlike other statements, this one does not wait for a lock by itself.
    give_up_at = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL").fetchone()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)


# SQLite tracks file locks for the whole process. A child that inherits an open connection believes it holds the
# parent's locks, even on new connections, and can lose its writes. So none is open during a fork.
_registry: weakref.WeakSet[_Connection] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held: list[Any] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    _held.append(_registry_lock)
    for connection in list(_registry):
        connection.lock.acquire()
        _held.append(connection.lock)
        connection.close()


def _after_fork() -> None:
    for _ in range(len(_held)):
        _held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
