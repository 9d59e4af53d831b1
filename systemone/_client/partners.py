"""The other clients that one falls back on, or escalates to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from systemone._calls.asker import Asker
from systemone._calls.settings import Settings
from systemone._strategies.escalation import Escalation
from systemone._strategies.fallback import Fallback, Health

if TYPE_CHECKING:
    from systemone._client.base import BaseClient


@dataclass(frozen=True)
class Backup:
    client: BaseClient[Any, Any, Any, Any]
    after: float | None
    health: Health = field(default_factory=Health)

    def around(self, first: Asker, settings: Settings) -> Asker:
        has_token_function = None in settings.tenant.values()
        account = settings.credentials if has_token_function else tuple(settings.tenant.items())
        return Fallback(first, self.client._asker(), self.after, self.health, account, _names(settings, self.client))


@dataclass(frozen=True)
class Stronger:
    client: BaseClient[Any, Any, Any, Any]
    below: float | dict[str, float]

    def around(self, first: Asker, settings: Settings) -> Asker:
        return Escalation(first, self.client._asker(), self.below, _names(settings, self.client))


def _names(settings: Settings, partner: BaseClient[Any, Any, Any, Any]) -> tuple[str, str]:
    return settings.address.provider.name, partner._settings.address.provider.name
