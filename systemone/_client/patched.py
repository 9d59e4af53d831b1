"""What a client does differently while `FakeServer.patch` is active."""

import dataclasses
import functools

import httpx

from systemone._client.routes import Route
from systemone._patches import Patch
from systemone._providers.address import Address
from systemone._providers.provider import Provider, ScriptedProvider
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone._transport.messages import Connections
from systemone.errors import ConfigError

_NOWHERE = "http://unset.invalid"


def answered_by(route: Route, patch: Patch, connections: Connections) -> Route:
    """Return the route with a scripted server and empty stores in the place of the real ones."""
    partners = tuple(
        partner._replace(route=answered_by(partner.route, patch, connections)) for partner in route.partners
    )
    real = route.settings.address
    if isinstance(real.provider, ScriptedProvider):
        return Route(dataclasses.replace(route.settings, patch=patch), route.scheduler, partners)
    address = patch.address_for(real.provider, real.url, None)
    retries = dataclasses.replace(route.settings.retries, initial_delay=0)
    budgets = []
    for covered in route.settings.budgets:
        if covered.given_to == real.identity:  # its price must still apply, whatever the scripted server is named
            covered = covered._replace(given_to=address.identity)
        budgets.append(covered)
    settings = dataclasses.replace(
        route.settings, address=address, http_client=None, retries=retries, budgets=tuple(budgets), patch=patch
    )
    most = route.scheduler.get().max_concurrency
    return Route(settings, PerProcess(functools.partial(Scheduler, connections, most, False)), partners)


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
