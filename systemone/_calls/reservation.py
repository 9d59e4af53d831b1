"""One request's share of the budgets that cover it: reserved before it is sent, and settled afterwards."""

import functools
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass

from systemone._calls.budget import NANOS, Budget
from systemone._calls.caller import Covered
from systemone._calls.estimates import Estimate, Estimates, Size
from systemone._providers.address import Address
from systemone._response.replies import Usage
from systemone._scheduling.limits import Limit
from systemone._stores.base import Amount, Hold, Ledger, Room, Spent, StoreError, Wait
from systemone._stores.keeper import keeper
from systemone.errors import BudgetError

FREE = Usage(0, 0, cost=0)  # what a request that was turned away has used
_MOST = 2**53  # that a store adds up exactly
# Until a provider that reports costs has reported one: a price for the estimate, and a cost that is surely enough.
_UNKNOWN_PRICE, _GENEROUS_COST = 1.0, 1.0


@dataclass(slots=True)
class _Share:
    """What one ledger's account is charged. Several `Budget` objects may stand for it."""

    budgets: list[Budget]
    ledger: Ledger
    price: float | None
    hold: Hold | None = None


class Reservation:
    """It estimates anew for each try, since the replies that came meanwhile may have shown what the model costs."""

    def __init__(
        self, covers: Iterable[Covered], address: Address, model: str, size: Size, estimates: Estimates
    ) -> None:
        self._model, self._size, self._estimates = (address.url, model), size, estimates
        self._shares: dict[object, _Share] = {}
        for budget, given_to in covers:
            identity = budget if budget._location is None else (budget._location, budget._name, budget._per)
            share = self._shares.setdefault(identity, _Share([], budget._ledger(), None))
            share.budgets.append(budget)
            if share.price is None:
                share.price = budget._price_at(address.provider.name, model, given_to == address.identity)

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(share.budgets[0]._polling for share in self._shares.values())

    async def make(self, wait: Wait) -> bool:
        """Return whether the request may be sent now. Whatever happens, `settle` must follow."""
        estimate = self._estimates.estimate(self._model, self._size)
        for share in self._shares.values():
            if not await self._reserve(share, estimate, wait):
                return False
        return True

    async def _reserve(self, share: _Share, estimate: Estimate, wait: Wait) -> bool:
        budget, cap = share.budgets[0], _cap_of(share.budgets)
        caps_cost = cap.nanos < _MOST
        share.hold = _hold(budget._account(), estimate, share.price, caps_cost)
        budget._polling.is_needed = False  # if it is spent, those who wait should hear that at once
        try:
            room = await share.ledger.reserve(share.hold, cap, wait)
        except StoreError as error:
            raise budget._unreachable(error) from None
        budget._was_spent = room in (Room.NO_TOKENS, Room.NO_MONEY)
        if room is not Room.RESERVED:
            share.hold = None
        elif budget._location is not None:
            keeper.get().keep(share.hold.token, functools.partial(share.ledger.renew_hold, share.hold))
        # This comes after reserving, since the reply that made room may be the very one that had no cost.
        if caps_cost and share.price is None and self._model in self._estimates.unpriced:
            raise BudgetError(
                "A reply did not report its cost, so the budget's cap cannot be kept. "
                "Give the budget a price= for this provider, or cap tokens= instead."
            )
        if room is Room.NO_TOKENS:
            raise _spent("tokens", cap.tokens)
        if room is Room.NO_MONEY:
            raise _spent("cost", cap.nanos / NANOS)
        if room is Room.NOT_YET:
            budget._polling.is_needed = True
        return room is Room.RESERVED

    async def refuse_if_spent(self, wait: Wait) -> None:
        """So that a refusal does not wait in the queue, or use up a turn."""
        if any(share.budgets[0]._was_spent for share in self._shares.values()):
            try:
                await self.make(wait)
            finally:
                await self.settle(FREE, wait)

    async def settle(self, usage: Usage | None, wait: Wait) -> None:
        """Count what was used. With `None`, that is not known, and the estimate stands."""
        if usage is not None and usage is not FREE:
            self._estimates.learn(self._model, self._size, usage)
        holds = [(share, share.hold) for share in self._shares.values() if share.hold is not None]
        interruption = None
        for share, hold in holds:
            share.hold = None
            used = Spent(hold.estimate, 0) if usage is None else self._used(usage, hold.estimate, share.price)
            try:
                await keeper.get().end(hold.token, functools.partial(share.ledger.settle, hold, used), wait)
            except BaseException as error:  # the others must be settled all the same
                interruption, wait = error, wait._replace(seconds=0)
        if interruption is not None:
            raise interruption

    def _used(self, usage: Usage, estimate: Amount, price: float | None) -> Spent:
        """Whatever the reply does not report counts at its estimate."""
        tokens = estimate.tokens if usage.input_tokens is None else usage.input_tokens + (usage.output_tokens or 0)
        if usage.cost is not None:
            return Spent(_amount(tokens, usage.cost), 0)
        if price is not None and usage.input_tokens is not None:
            return Spent(_amount(tokens, price * usage.input_tokens / 1e6), 0)
        is_unpriced = price is None and self._model not in self._estimates.priced
        if is_unpriced:
            self._estimates.unpriced.add(self._model)
        return Spent(_amount(tokens, estimate.nanos / NANOS), int(is_unpriced))


def _cap_of(budgets: Iterable[Budget]) -> Amount:
    """Return the lowest caps of several objects that stand for one account."""
    tokens = cost = math.inf
    for budget in budgets:
        if budget._process != os.getpid():
            budget._refuse_another_process()
        if budget.tokens is not None:
            tokens = min(tokens, budget.tokens)
        if budget.cost is not None:
            cost = min(cost, budget.cost)
    return _amount(tokens, cost)


def _spent(what: str, cap: float) -> BudgetError:
    return BudgetError(f"The budget is spent: its cap on {what} is {cap:,.10g}. To go on, raise budget.{what}.")


def _hold(account: str, estimate: Estimate, price: float | None, caps_cost: bool) -> Hold:
    """The estimate counts at once. The margin up to the worst case only makes other requests wait."""
    if estimate.cost is not None and estimate.most_cost is not None:
        cost, most_cost = estimate.cost, estimate.most_cost
    elif price is not None:
        most_inputs = estimate.most_tokens - estimate.output_tokens
        cost, most_cost = price * estimate.input_tokens / 1e6, price * most_inputs / 1e6
    else:
        cost, most_cost = caps_cost * _UNKNOWN_PRICE * estimate.input_tokens / 1e6, _GENEROUS_COST
    tokens = estimate.input_tokens + estimate.output_tokens
    margin = _amount(max(estimate.most_tokens - tokens, 0), max(most_cost - cost, 0))
    return Hold(account, os.urandom(8).hex(), _amount(tokens, cost), margin)


def _amount(tokens: float, cost: float) -> Amount:
    return Amount(math.ceil(min(tokens, _MOST)), round(min(cost * NANOS, _MOST)))
