"""Where a budget's count is kept, and what this process last heard of it."""

import os
import time
from collections.abc import Hashable
from pathlib import Path

from systemone._datetime import dt
from systemone._patches import Patch
from systemone._scheduling.gates import Polling
from systemone._stores.base import Ledger
from systemone._stores.memory import MemoryLedger
from systemone._stores.opening import shared_store

PERIODS = {"day": "%Y-%m-%d", "month": "%Y-%m"}


class Account:
    """A budget's name and period in its store."""

    def __init__(self, location: str | Path | None, name: str, per: str | None) -> None:
        self.location = location  # of its store, if it has one
        self.name = name
        self.per = per
        self.polling = Polling()
        self.was_spent = True  # when it was last asked; at first, it may be
        self.unpriced: set[Hashable] = set()  # the models that have answered, and never reported a cost
        self._memory = MemoryLedger()
        self._process = os.getpid()

    @property
    def identity(self) -> object:
        """It is equal for budgets that share a count."""
        if self.location is None:
            return self
        return self.location, self.name, self.per

    @property
    def store_name(self) -> str:
        assert self.location is not None
        return shared_store(self.location).name

    @property
    def is_in_another_process(self) -> bool:
        return self._process != os.getpid()

    def ledger(self, patch: Patch | None) -> Ledger:
        if self.location is None:
            return self._memory
        if patch is not None:
            return patch.store_at(self.location)
        return shared_store(self.location)

    def key(self) -> str:
        """Return what its ledger knows it by, in the present day or month."""
        if self.per is None:
            return f"all:{self.name}"
        now = dt.datetime.fromtimestamp(time.time(), dt.UTC)
        return f"{now.strftime(PERIODS[self.per])}:{self.name}"

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "polling": Polling()}
