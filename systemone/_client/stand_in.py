"""Lets `FakeServer.patch` answer for every client in the process, also those that were made before it."""

import functools
from typing import Protocol

import httpx

from systemone._providers.address import Address
from systemone._providers.provider import Provider
from systemone.errors import ConfigError

_NOWHERE = "http://unset.invalid"


class StandIn(Protocol):
    def _address_for(self, provider: str | Provider | None, url: str | None, base_url: str | None) -> Address: ...

    def _transport(self) -> httpx.MockTransport: ...


stand_ins: list[StandIn] = []  # the last one answers


def without_server(scripted: Address) -> Address:
    """Return an address that is not a scripted one, so that whichever patch is active answers for it."""
    provider = scripted.provider
    real = Provider(
        provider.name,
        _NOWHERE,
        model=provider.model,
        headers=provider.headers,
        limits=provider.limits,
        dialect=provider.dialect,
    )
    return Address(real, _NOWHERE, None, scripted.from_environment)


def refusing_with(error: ConfigError) -> httpx.MockTransport:
    return httpx.MockTransport(functools.partial(_refuse, str(error)))


def _refuse(message: str, request: httpx.Request) -> httpx.Response:
    raise ConfigError(message)
