"""The one place where `FakeServer.patch` reaches into the product, to answer for every client in the process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    import httpx

    from systemone._providers.address import Address
    from systemone._providers.provider import Provider
    from systemone._stores.base import Store


class Patch(Protocol):
    """What takes the place of the real servers and stores."""

    def address_for(self, provider: str | Provider | None, url: str | None, base_url: str | None, /) -> Address: ...

    def transport(self) -> httpx.MockTransport: ...

    def store_at(self, location: str | Path) -> Store: ...


_patches: list[Patch] = []


def active_patch() -> Patch | None:
    """Return the latest patch that has not ended."""
    return next(reversed(_patches), None)


@contextlib.contextmanager
def patched(patch: Patch) -> Iterator[None]:
    _patches.append(patch)
    try:
        yield
    finally:
        _patches.remove(patch)
