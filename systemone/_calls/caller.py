"""Whom a call is for."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from systemone.errors import ConfigError

if TYPE_CHECKING:
    from systemone._budgets.budget import Budget
    from systemone._providers.address import Address
    from systemone._scheduling.gates import ScheduledRun
    from systemone._settings.settings import Settings

_SCHEME = re.compile(r"^(bearer|basic|token|key|api-?key) +", re.IGNORECASE)


@dataclass(frozen=True, slots=True, repr=False)
class Tenant:
    """Whom a `with_options` copy works for. Without a name, the credentials that the copy was given say so."""

    name: str | None = None
    keys: tuple[tuple[str, str], ...] = ()  # by header
    token_function: Hashable | None = None

    @property
    def identity(self) -> Hashable:
        if self.name:
            return self.name
        return self.keys, self.token_function


def checked_tenant(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ConfigError("tenant must be a name, as a string that is not blank. Otherwise tenants could be mixed up.")
    return name


@functools.lru_cache(maxsize=64)  # the same few scopes and tenants come with every call
def hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def bare_key(credential: str) -> str:
    """Return a header's value without the word that comes before the key."""
    return _SCHEME.sub("", credential.strip())


class Covered(NamedTuple):
    """A budget that covers a call, and the client that the budget was given to."""

    budget: Budget
    given_to: str  # the `identity` of that client's address, which a single price is for

    def price_at(self, address: Address, model: str) -> float | None:
        price = self.budget.price
        if isinstance(price, Mapping):
            provider = address.provider.name
            return price.get(f"{provider}/{model}", price.get(provider))
        if address.identity == self.given_to:
            return price
        return None


@dataclass(slots=True, eq=False, repr=False)
class Caller:
    """Whom a call is for: its tenant, its budgets, and its run if it is a row.

    It goes with a call to whichever client answers: the first, a fallback or a stronger one.
    """

    tenant: Tenant
    budgets: tuple[Covered, ...]
    run: ScheduledRun | None = None  # if the call is a row
    by_way_of: tuple[Settings, ...] = ()  # the clients that it came to first

    def handed_on_by(self, settings: Settings) -> Caller:
        return Caller(self.tenant, self.budgets, self.run, (*self.by_way_of, settings))
