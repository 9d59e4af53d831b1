"""One request's share of the budgets that cover it: reserved before it is sent, and settled afterwards."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass

from systemone._budgets.account import Account
from systemone._budgets.budget import Budget
from systemone._budgets.estimates import Estimates, Size, UsageBound
from systemone._budgets.refusals import refuse_a_cap_without_a_store, spent_error, unavailable_error, unpriced_error
from systemone._calls.asker import Context
from systemone._calls.caller import Covered
from systemone._calls.store_use import use_store
from systemone._clock import monotonic
from systemone._patches import Patch
from systemone._providers.address import Address
from systemone._response.replies import FREE, Usage
from systemone._scheduling.gates import Gate
from systemone._stores.base import NANOS, Amount, Hold, Ledger, Room, Spent, StoreError, StoreTimeout, Wait
from systemone._stores.pending_settlements import settle_now_or_later
from systemone.errors import APITimeoutError, BudgetError

_MOST = 2**53  # for one request, which a store adds up exactly
_HIGHEST_CAP = 2**62  # so that a count cannot pass a store's 64 bits
_TOKENS_TO_A_PRICE = 1e6  # a price is for a million input tokens
_HOLD_ID_BYTES = 8
_LONGEST_RESERVING = 10.0  # seconds, after which a store counts as down
_LONGEST_HOLD = 3600.0  # seconds, or a killed process whose call had no timeout would hold a margin for good
# Until a provider that reports costs has reported one: a price for the estimate, and a cost that is surely enough.
_UNKNOWN_PRICE = 1.0
_GENEROUS_COST = 1.0


@dataclass(slots=True)
class _Share:
    """What one ledger's account is charged. Several `Budget` objects may stand for it, each with its own caps."""

    budgets: list[Budget]
    account: Account  # the first budget's
    ledger: Ledger
    price: float | None = None
    hold: Hold | None = None


class Reservation:
    """Reserves one request's usage in each budget before it is sent, and settles it afterwards.

    It estimates anew for each try, since the replies that came meanwhile may have shown what the model costs.
    """

    def __init__(
        self,
        covers: Iterable[Covered],
        address: Address,
        model: str,
        size: Size,
        estimates: Estimates,
        patch: Patch | None,
    ) -> None:
        self._model = (address.url, model)
        self._size = size
        self._estimates = estimates
        self._shares: dict[object, _Share] = {}
        for covered in covers:
            account = covered.budget._account
            share = self._shares.setdefault(account.identity, _Share([], account, account.ledger(patch)))
            share.budgets.append(covered.budget)
            if share.price is None:
                share.price = covered.price_at(address, model)

    @property
    def gates(self) -> tuple[Gate, ...]:
        return tuple(share.account.polling for share in self._shares.values())

    @property
    def lacked_room(self) -> bool:
        """Whether one of its budgets had no room of late, for this request or for one ahead of it."""
        now = monotonic()
        return any(share.account.polling.has_lacked_room(now) for share in self._shares.values())

    def cost_of(self, usage: Usage) -> float | None:
        """Return a reply's cost as it was reported, or else by the first budget that has a price for it."""
        for share in self._shares.values():
            if share.price is not None:
                return _cost(usage, share.price)
        return _cost(usage, None)

    async def make(self, context: Context) -> bool:
        """Return whether the request may be sent now. Whatever happens, `settle` must follow."""
        estimate = self._estimates.estimate(self._model, self._size)
        for share in self._shares.values():
            try:
                if not await self._reserve(share, estimate, context):
                    return False
            except BudgetError:
                share.account.polling.stop()
                raise
        return True

    async def refuse_if_spent(self, context: Context) -> None:
        """So that a refusal does not wait in the queue, or use up a turn."""
        if any(share.account.was_spent for share in self._shares.values()):
            try:
                await self.make(context)
            finally:
                await self.settle(FREE, context, 0)

    async def settle(self, usage: Usage | None, context: Context, seconds: float) -> None:
        """Count what was used. With `None`, that is not known, and the estimate stands.

        If this is interrupted, it may be done again.
        """
        if not any(share.hold for share in self._shares.values()):
            return
        wait = Wait(context.runtime, seconds)
        if usage is not None and usage is not FREE:
            self._estimates.learn(self._model, self._size, usage)
        interruption = None
        for share in self._shares.values():
            hold = share.hold
            if hold is None:
                continue
            try:
                await settle_now_or_later(share.ledger, hold, self._used(usage, hold.estimate, share), wait)
                share.hold = None
            except BaseException as error:  # the others must be settled all the same
                interruption = error
                wait = wait._replace(seconds=0)
        if interruption is not None:
            raise interruption

    async def _reserve(self, share: _Share, estimate: UsageBound, context: Context) -> bool:
        account = share.account
        if account.is_in_another_process:
            for budget in share.budgets:
                refuse_a_cap_without_a_store(budget, account)
        # Budgets that share an account may have different caps, and the lowest of each kind holds.
        capping_tokens = min(share.budgets, key=lambda one: _cap(one.tokens))
        capping_cost = min(share.budgets, key=lambda one: _cap(one.cost))
        cap = _amount(_cap(capping_tokens.tokens), _cap(capping_cost.cost), most=_HIGHEST_CAP)
        has_cap_on_cost = cap.nanos < _HIGHEST_CAP
        share.hold = self._hold(account, estimate, share.price, has_cap_on_cost, context)
        room = await _ask_for_room(share, share.hold, cap, context)
        account.was_spent = room in (Room.NO_TOKENS, Room.NO_MONEY)
        if room is Room.RESERVED:
            account.polling.note_room()
        else:
            share.hold = None
        if room is Room.NOT_YET:
            account.polling.note_no_room()
        # This comes after reserving, since the reply that made room may be the very one that had no cost.
        needs_reported_cost = has_cap_on_cost and share.price is None
        if needs_reported_cost and self._model in account.unpriced:
            raise unpriced_error(capping_cost, account)
        if room is Room.NO_TOKENS:
            raise spent_error(capping_tokens, account, "tokens")
        if room is Room.NO_MONEY:
            raise spent_error(capping_cost, account, "cost")
        return room is Room.RESERVED

    def _hold(
        self, account: Account, estimate: UsageBound, price: float | None, has_cap_on_cost: bool, context: Context
    ) -> Hold:
        tokens = estimate.input_tokens + estimate.output_tokens
        if estimate.cost is not None:
            cost = estimate.cost
        elif price is not None:
            cost = price * estimate.input_tokens / _TOKENS_TO_A_PRICE
        elif has_cap_on_cost:
            cost = _UNKNOWN_PRICE * estimate.input_tokens / _TOKENS_TO_A_PRICE
        else:
            cost = 0.0
        margin_of_tokens = max(self._size.most_tokens - tokens, 0)
        margin_of_cost = max(self._most_cost(price) - cost, 0)
        margin = _amount(margin_of_tokens, margin_of_cost)
        seconds = min(context.deadline.left(), _LONGEST_HOLD)
        return Hold(account.key(), os.urandom(_HOLD_ID_BYTES).hex(), _amount(tokens, cost), margin, seconds)

    def _most_cost(self, price: float | None) -> float:
        reported = self._estimates.dearest_token.get(self._model)
        if price is None and not reported:  # one free reply does not show that the next is free
            return _GENEROUS_COST
        given = (price or 0.0) / _TOKENS_TO_A_PRICE
        return max(given, reported or 0.0) * self._size.most_tokens

    def _used(self, usage: Usage | None, estimate: Amount, share: _Share) -> Spent:
        """Whatever is not reported counts at its estimate."""
        if usage is None:
            return Spent(estimate, 0)
        tokens = estimate.tokens
        if usage.input_tokens is not None:
            tokens = usage.input_tokens + (usage.output_tokens or 0)
        if usage is not FREE and usage.cost is not None:
            share.account.unpriced.discard(self._model)
        cost = _cost(usage, share.price)
        if cost is not None:
            return Spent(_amount(tokens, cost), 0)
        is_unpriced = share.price is None and self._model not in self._estimates.dearest_token
        if is_unpriced:
            share.account.unpriced.add(self._model)
        return Spent(Amount(min(tokens, _MOST), estimate.nanos), int(is_unpriced))


async def _ask_for_room(share: _Share, hold: Hold, cap: Amount, context: Context) -> Room:
    deadline = context.deadline
    seconds = min(deadline.left(), _LONGEST_RESERVING)
    try:
        return await use_store(context, functools.partial(share.ledger.reserve, hold, cap), seconds)
    except StoreError as error:
        was_cut_short_by_the_deadline = isinstance(error, StoreTimeout) and seconds < _LONGEST_RESERVING
        if was_cut_short_by_the_deadline:
            raise APITimeoutError(
                f"The call's {deadline.seconds:g} s ran out while it waited for its budget's store, and it was not "
                "sent. The store is slow, or this process is too busy. Try again, or raise timeout=."
            ) from None
        raise unavailable_error(share.budgets[0], share.account, error) from None


def _cost(usage: Usage, price: float | None) -> float | None:
    if usage.cost is not None:
        return usage.cost
    if price is None or usage.input_tokens is None:
        return None
    return price * usage.input_tokens / _TOKENS_TO_A_PRICE


def _cap(given: float | None) -> float:
    return math.inf if given is None else given


def _amount(tokens: float, cost: float, most: int = _MOST) -> Amount:
    return Amount(math.ceil(min(tokens, most)), round(min(cost * NANOS, most)))
