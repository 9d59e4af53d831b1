"""Whom a client asks: its own provider, and the others that it falls back on or escalates to."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Unpack

from systemone._calls.asker import Asker
from systemone._calls.caller import Caller, Covered
from systemone._requests.inquiry import Plan
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone._settings.settings import Options, Settings
from systemone._strategies.branches import InBranches
from systemone._strategies.stack import in_windows, provider_asker
from systemone.errors import ConfigError

if TYPE_CHECKING:
    from systemone._cache.current import CurrentModels


class Backup(NamedTuple):
    route: "Route"
    after: float | None  # the most seconds for whoever is asked before it


class Stronger(NamedTuple):
    route: "Route"
    below: float | dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    """It is immutable, so that copies of a client can share it, and each can change it for itself."""

    settings: Settings
    scheduler: PerProcess[Scheduler]
    partners: tuple[Backup | Stronger, ...] = ()  # in the order that they were added

    def __post_init__(self) -> None:
        """Refuse a cost cap that one of the partners could not be counted against."""
        if not self.partners:
            return
        for covered in self.settings.budgets:
            for route in self.all():
                _refuse_without_price(covered, route.settings)

    def joined_by(self, partner: Backup | Stronger) -> "Route":
        """Return this with one more partner. Fallbacks make one flat list, however they were put together."""
        further: tuple[Backup | Stronger, ...] = ()
        while isinstance(partner, Backup):
            own = partner.route.partners
            if not own or not isinstance(own[-1], Backup):
                break
            further = (own[-1], *further)
            partner = Backup(dataclasses.replace(partner.route, partners=own[:-1]), partner.after)
        return Route(self.settings, self.scheduler, (*self.partners, partner, *further))

    def changed(self, settings: Settings, **for_partners: Unpack[Options]) -> "Route":
        """Return this with other settings, and with some options changed for every partner too."""
        partners = []
        for partner in self.partners:
            route = partner.route.changed(partner.route.settings.changed(**for_partners), **for_partners)
            partners.append(partner._replace(route=route))
        return Route(settings, self.scheduler, tuple(partners))

    def all(self) -> Iterator["Route"]:
        yield self
        for partner in self.partners:
            yield from partner.route.all()

    def plan(self, windows: object = None, current: "CurrentModels | None" = None) -> Plan:
        """With `current`, a cached reply is used only if its model is still answering."""
        settings = self.settings
        asker = self.asker(current)
        if windows is not None:
            asker = in_windows(settings, asker, windows)
        caller = Caller(settings.tenant, settings.budgets)
        return Plan(InBranches(asker), self.scheduler, caller, settings.timeout, settings.allow_truncation)

    def asker(self, current: "CurrentModels | None", first: Asker | None = None) -> Asker:
        """`first` takes the place of this route's own provider."""
        own = first or provider_asker(self.settings, self.scheduler, current)
        if not self.partners:
            return own
        return self._with_partners(own, current)

    def _with_partners(self, own: Asker, current: "CurrentModels | None") -> Asker:
        from systemone._strategies.escalation import Escalation  # imported on use, for a quicker start
        from systemone._strategies.fallback import Link, in_turn

        links = [Link(own, self.settings)]
        for partner in self.partners:
            link = Link(partner.route.asker(current), partner.route.settings)
            if isinstance(partner, Backup):
                links[-1].after = partner.after
                links.append(link)
            else:
                links = [Link(Escalation(Link(in_turn(links), self.settings), link, partner.below), self.settings)]
        return in_turn(links)


def _refuse_without_price(covered: Covered, settings: Settings) -> None:
    budget = covered.budget
    provider = settings.address.provider
    if budget.cost is None or provider.dialect._reports_costs:
        return
    was_given_to_this_address = settings.address.identity == covered.given_to
    is_also_its_own = any(budget is own.budget for own in settings.budgets)
    if was_given_to_this_address or is_also_its_own:
        return
    model = settings.model or ""
    for name in [model] if isinstance(model, str) else model.values():
        if covered.price_at(settings.address, name) is None:
            raise ConfigError(
                f"The budget has a cap on cost, but no price for {provider.name}, which is not known to report costs. "
                f"Give it one for each provider, as in price={{{provider.name!r}: 0.05, ...}}."
            )
