"""Where a cache's replies are kept, and what this process last saw of that store."""

import logging
from pathlib import Path

from systemone._stores.base import Store, StoreError
from systemone._stores.opening import new_store, shared_store, store_in_use
from systemone.errors import ConfigError

LONGEST_WAIT = 30.0  # seconds, for a store


class Place:
    def __init__(self, location: str | Path) -> None:
        self.location = location
        self.was_last_a_hit = True  # whether the latest lookup found anything
        self._has_warned = False  # that the store cannot be written to
        if isinstance(location, Path):
            self.real_store = new_store(location)
        else:
            self.real_store = shared_store(location)

    def store(self) -> Store:
        return store_in_use(self.location, lambda _: self.real_store)

    def unusable(self, error: StoreError) -> ConfigError:
        advice = "It is left as it is; fix that, or name another."
        return ConfigError(f"Cannot use {self.store().name} as an answer cache: {error}. {advice}")

    def note_write(self, fault: ConfigError | None) -> None:
        """Log a fault, once until the store works again."""
        if fault is not None and not self._has_warned:
            logging.getLogger("systemone").warning("%s Until then, answers are not kept.", fault)
        self._has_warned = fault is not None
