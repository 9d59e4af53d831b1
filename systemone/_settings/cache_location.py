"""Where a cache's replies are kept, and what this process last saw of that store."""

import logging
from pathlib import Path

from systemone._patches import Patch
from systemone._stores.base import Store, StoreError
from systemone._stores.opening import new_store, shared_store
from systemone.errors import ConfigError

LONGEST_WAIT = 30.0  # seconds, for a store


def unusable(store: Store, error: StoreError) -> ConfigError:
    advice = "It was not changed. Fix the problem, or pass another cache=."
    return ConfigError(f"Cannot use {store.name} as an answer cache: {error}. {advice}")


class CacheLocation:
    """A cache's file or server, and whether it worked when it was last used."""

    def __init__(self, location: str | Path) -> None:
        self.location = location
        self.was_last_a_hit = True  # whether the latest lookup found anything
        self._has_warned = False  # that the store cannot be written to
        self._file = new_store(location) if isinstance(location, Path) else None

    def store(self, patch: Patch | None) -> Store:
        if patch is not None:
            return patch.store_at(self.location)
        if self._file is not None:
            return self._file
        return shared_store(self.location)

    def close(self) -> None:
        """A server's connection stays open, since all that name the server share it."""
        if self._file is not None:
            self._file.close()

    def note_write(self, fault: ConfigError | None) -> None:
        """Log a fault, once until the store works again."""
        if fault is not None and not self._has_warned:
            logging.getLogger("systemone").warning("%s Answers are not cached until it works.", fault)
        self._has_warned = fault is not None
