"""From what the user names to a store."""

import functools
import os
import re
from pathlib import Path

from systemone._extras import needs_extra
from systemone._stores.base import Store
from systemone.errors import ConfigError

_REDIS = re.compile(r"(rediss?|valkeys?|unix)://")
# Taken for a file, an address would give each machine a store of its own, and so its own cap.
_LIKE_AN_ADDRESS = re.compile(
    r"""
    ^(?![a-z]:[\\/])[^\\/]*:         # a colon before any slash, other than a drive's: a scheme, a port or a password
    | password=
    | //[^/]*:                       # a URL whose scheme has lost its colon
    | ^(localhost|[0-9]+(\.[0-9]+){3})(/[0-9]+)?$
    | ^[\w.-]+\.(com|net|org|io|cloud|internal|local|svc)(/[0-9]+)?$
    | ^[\w-]+(\.[\w-]+)+/[0-9]+$     # a host, and the number of a database
    | ^[$%][{(]?\w+[)}%]?$           # a variable that was never filled in
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TIME_OF_DAY = re.compile(r"(?<=[T _-])\d\d:\d\d(:\d\d)?(?!\d)")  # in a file's name


def checked_location(given: object) -> str | Path:
    """Return a server's URL, or a file's absolute path."""
    if not isinstance(given, str | os.PathLike) or str(given) in ("", ":memory:"):
        raise ConfigError("A store needs the path of a file, which may be in a temporary folder, or a redis:// URL.")
    if isinstance(given, str) and _REDIS.match(given):
        return given
    if _LIKE_AN_ADDRESS.search(_TIME_OF_DAY.sub("", str(given).strip())):  # it is not quoted, in case of a password
        raise ConfigError(
            "The store looks like a server's address. Its URL must be a string that starts with redis://, rediss://, "
            "valkey:// or unix://, with no quotes or spaces around it. If it is a file, give its whole path."
        )
    return Path(given).expanduser().absolute()


@functools.lru_cache(maxsize=32)
def shared_store(location: str | Path) -> Store:
    """Return a store that is kept open, since a budget may be made for each request."""
    return new_store(location)


def new_store(location: str | Path) -> Store:
    if isinstance(location, Path):
        from systemone._stores.sqlite import SqliteStore  # imported on use, for a quicker start

        return SqliteStore(location)
    with needs_extra("redis"):
        from systemone._stores.redis import RedisStore
    try:
        return RedisStore(location)
    except (ValueError, TypeError):
        raise ConfigError(
            "The store's URL cannot be read. Write it as redis://user:password@host:port/0, or as rediss:// for TLS, "
            "with only redis-py's options after it. Percent-encode the password, as in %2F for a slash."
        ) from None
