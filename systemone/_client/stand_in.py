"""Lets `FakeServer.patch` answer for every client in the process, also those that were made before it."""

from typing import Protocol

import httpx

from systemone._providers.address import Address
from systemone._providers.provider import Provider


class StandIn(Protocol):
    def _address_for(self, provider: str | Provider | None, url: str | None, base_url: str | None) -> Address: ...

    def _transport(self) -> httpx.MockTransport: ...


stand_ins: list[StandIn] = []  # the last one answers
