"""The answer cache: replies in a SQLite file. docs/cache.md has the format, which later releases must keep reading."""

import contextlib
import datetime as dt
import hashlib
import logging
import os
import sqlite3
import threading
import time
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from systemone.errors import ConfigError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"Sys1")
_SCHEMA = "CREATE TABLE replies (key BLOB PRIMARY KEY, stored_at REAL NOT NULL, request_id TEXT, body BLOB NOT NULL)"
LONGEST_LOCK_WAIT = 30.0
_LOCK_POLL = 0.002


def cache_key(scope: str, url: str, body: bytes) -> bytes:
    """Identify a request. Its body has the model, and the questions and their options in order."""
    digest = hashlib.sha256()
    if scope:
        digest.update(hashlib.sha256(scope.encode(errors="surrogatepass")).hexdigest().encode() + b"\n")
    digest.update(url.encode() + b"\n")
    digest.update(body)
    return digest.digest()


class Entry(NamedTuple):
    request_id: str | None
    body: bytes
    stored_at: float


class Cache:
    """Keeps valid replies in a file, so that a rerun pays only for what is missing. Threads and processes may share it.

    Args:
        path: The file. It is created, readable by its owner alone, if it does not exist.
        max_age: Replies older than this, in seconds or as a `timedelta`, are asked again. Use it with an alias such
            as `jev-latest`, whose model can change.
        namespace: Clients share entries exactly when this is the same. By default they share them when their headers,
            and any key given to `with_options`, are the same.

    Raises:
        ConfigError: The path cannot be opened, or is some other kind of file.

    Example:
        so.Client("typesafe", cache=so.Cache("answers.sqlite", max_age=datetime.timedelta(days=7)))
    """

    _writer: "_Connection"

    def __init__(
        self, path: str | os.PathLike[str], max_age: float | dt.timedelta | None = None, namespace: str | None = None
    ) -> None:
        if not isinstance(path, str | os.PathLike) or str(path) in ("", ":memory:"):
            raise ConfigError("A cache needs the path of a file. For one that does not last, use a temporary folder.")
        seconds = max_age.total_seconds() if isinstance(max_age, dt.timedelta) else max_age
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise ConfigError("max_age must be seconds from 0, or a timedelta.")
        if not isinstance(namespace, str | None):
            raise ConfigError("namespace must be a string.")
        self.__setstate__((Path(path).expanduser().absolute(), seconds, namespace))
        self._writer.execute("SELECT 1 FROM replies LIMIT 1", (), LONGEST_LOCK_WAIT)

    def get(self, key: bytes, wait: float) -> Entry | None:
        """Return a stored reply, waiting at most `wait` seconds for another process's lock."""
        self._notice_deletion()
        oldest = 0 if self.max_age is None else time.time() - self.max_age
        query = "SELECT request_id, CAST(body AS BLOB), stored_at FROM replies WHERE key = ? AND stored_at > ?"
        row = self._reader.execute(query, (key, oldest), wait)
        return None if row is None else Entry(*row)

    def put(self, key: bytes, request_id: str | None, body: bytes, wait: float) -> None:
        """Store a reply, waiting at most `wait` seconds for another process's lock."""
        self._notice_deletion()
        request_id = request_id and request_id.encode(errors="replace").decode()
        self._writer.execute("REPLACE INTO replies VALUES (?, ?, ?, ?)", (key, time.time(), request_id, body), wait)
        self._has_warned = False

    def warn(self, fault: ConfigError) -> None:
        """Log a fault, once until the file works again."""
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("systemone").warning("%s Until then, answers are not kept.", fault)

    def _notice_deletion(self) -> None:
        """Start a new file if this one was deleted. An open connection would go on with the old one, unseen."""
        if not os.path.exists(self.path):
            self.close()

    def close(self) -> None:
        """Let go of the file. Further use opens it again."""
        self._reader.close()
        self._writer.close()

    def __getstate__(self) -> tuple[Path, float | None, str | None]:
        return self.path, self.max_age, self.namespace

    def __setstate__(self, state: tuple[Path, float | None, str | None]) -> None:
        self.path, self.max_age, self.namespace = state
        self._has_warned = False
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

    def execute(self, statement: str, parameters: tuple[object, ...], wait: float) -> Any:
        """Return a statement's first row. Locks are waited for here, so that each caller waits its own time."""
        give_up_at = time.monotonic() + wait
        while True:
            try:
                with self.lock:
                    if self._database is None:
                        self._database = _open(self._path)
                    return self._database.execute(statement, parameters).fetchone()
            except (sqlite3.Error, OSError) as error:
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() >= give_up_at:
                    raise _unusable(self._path, str(error)) from None
            time.sleep(_LOCK_POLL)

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
    return sqlite3.connect(uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True)


def _open(path: Path) -> sqlite3.Connection:
    if path.is_dir():
        raise _unusable(path, "it is a folder")
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    with contextlib.closing(_connect(path, "ro")) as read_only:  # until the file is known to be ours
        is_new = _is_new(read_only, path)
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
    database.execute("PRAGMA journal_mode = WAL").fetchone()
    database.execute("BEGIN IMMEDIATE")
    if _is_new(database, path):  # another process may have got here first
        database.execute(_SCHEMA)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute("COMMIT")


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
