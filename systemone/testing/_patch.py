"""What a fake server puts in the place of the real servers and stores."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from systemone._patches import patched
from systemone._providers.address import Address
from systemone._providers.provider import Provider
from systemone._stores.base import Store
from systemone._stores.opening import new_store

AddressFor = Callable[[str | Provider | None, str | None, str | None], Address]


@dataclass(eq=False)
class _Patch:
    address_for: AddressFor
    transport: Callable[[], httpx.MockTransport]
    folder: Path
    stores: dict[str | Path, Store] = field(default_factory=dict)

    def store_at(self, location: str | Path) -> Store:
        """Return a store that began empty, so that a test neither reads nor spends what is in the real one."""
        if location not in self.stores:
            self.stores.setdefault(location, new_store(self.folder / os.urandom(8).hex()))
        return self.stores[location]


@contextlib.contextmanager
def answering_for_all(address_for: AddressFor, transport: Callable[[], httpx.MockTransport]) -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        patch = _Patch(address_for, transport, Path(folder))
        try:
            with patched(patch):
                yield
        finally:
            for store in list(patch.stores.values()):
                store.close()
