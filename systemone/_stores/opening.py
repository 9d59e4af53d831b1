"""From what the user names to a store."""

import functools
import os
import re
from pathlib import Path

from systemone._extras import import_extra
from systemone._stores.base import Store
from systemone.errors import ConfigError

_REDIS = re.compile(r"(rediss?|valkeys?|unix)://")


def checked_location(given: object) -> str | Path:
    """Return a server's URL, or a file's absolute path."""
    if not isinstance(given, str | os.PathLike) or str(given) in ("", ":memory:"):
        raise ConfigError("A store needs the path of a file, which may be in a temporary folder, or a redis:// URL.")
    if isinstance(given, str) and _REDIS.match(given):
        return given
    if re.match(r"\s*\w\w+:/", str(given)):  # a Path has only one slash there
        raise ConfigError("A store's URL must be a string that starts with redis://, rediss://, valkey:// or unix://.")
    return Path(given).expanduser().absolute()


@functools.lru_cache(maxsize=32)
def shared_store(location: str | Path) -> Store:
    """Return a store that is kept open, since a budget may be made for each request."""
    return new_store(location)


def new_store(location: str | Path) -> Store:
    if isinstance(location, Path):
        from systemone._stores.sqlite import SqliteStore  # imported on use, for a quicker start

        return SqliteStore(location)
    kind = import_extra("systemone._stores.redis", "redis").RedisStore
    try:
        store: Store = kind(location)
    except (ValueError, TypeError):
        raise ConfigError("The store's URL cannot be read. Write marks in its password as %2F and the like.") from None
    return store
