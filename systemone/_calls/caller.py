"""Whom a call is for."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from systemone._calls.budget import Budget
    from systemone._scheduling.limits import Demand


@dataclass(frozen=True, slots=True, repr=False)
class Tenant:
    """Whom a `with_options` copy works for. Without a name, the credentials that the copy was given say so."""

    name: str | None = None
    keys: tuple[tuple[str, str], ...] = ()  # by header
    token_function: Hashable | None = None

    @property
    def identity(self) -> Hashable:
        return self.name or (self.keys, self.token_function)


@dataclass(frozen=True, slots=True, repr=False)
class Caller:
    """It goes with a call to whichever client answers: the first, a fallback or a stronger one."""

    tenant: Tenant
    budgets: tuple[Budget, ...]
    run: Demand | None = None  # if the call is a row
    scopes_ahead: tuple[str | None, ...] = ()  # the cache scopes of the clients that it came by way of
