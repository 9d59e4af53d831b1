"""A cap on what calls may spend."""

import math
import numbers
import os
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from systemone._response.replies import Usage
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.limits import Limit
from systemone._scheduling.ticket import Ticket
from systemone._transport.messages import HttpRequest
from systemone.errors import BudgetError, ConfigError

_BYTES_A_TOKEN = 4  # a first guess, until replies say better
_POLL = 0.01
_FIRST_REPLY_WAIT = 2.0

_lock = PerProcess(threading.RLock)


class Budget:
    """Counts what requests use, and refuses further ones once a cap is reached. Without a cap it is a meter.

    Give it to one client or to several. It also covers a client's fallback and its stronger client. Near the cap,
    requests are held back until those in flight have been counted, so the cap is passed by about one request at most.
    To raise a cap, assign to `tokens` or `cost`.

    Args:
        tokens: The most tokens, input and output together.
        cost: The most money, in the provider's currency.
        price: What a million input tokens cost. It is used for replies that report no cost.

    Raises:
        ConfigError: An amount is not a number from 0.

    Example:
        budget = so.Budget(cost=25.0, price=0.042)
        client = so.Client("typesafe", budget=budget)
    """

    def __init__(self, *, tokens: int | None = None, cost: float | None = None, price: float | None = None) -> None:
        self.tokens = _amount(tokens, "tokens")
        self.cost = _amount(cost, "cost")
        self.price = _amount(price, "price")
        self._spending = _Spending(self)

    @property
    def spent_tokens(self) -> int | None:
        """The tokens used so far, or `None` if a reply did not report its own."""
        tally = self._spending.tokens
        return int(tally.spent) if tally.is_complete else None

    @property
    def spent_cost(self) -> float | None:
        """The money spent so far, or `None` if a reply reported no cost and there is no `price`."""
        tally = self._spending.cost
        return float(tally.spent) if tally.is_complete else None

    def __repr__(self) -> str:
        names = ("tokens", "cost", "price", "spent_tokens", "spent_cost")
        known = [f"{name}={getattr(self, name)}" for name in names if getattr(self, name) is not None]
        return f"<Budget {' '.join(known)}>"


class Reservation:
    """One request's share of the budgets that cover it."""

    __slots__ = ("_request", "_spendings")

    def __init__(self, budgets: Iterable[Budget], request: HttpRequest) -> None:
        self._spendings = list(dict.fromkeys(budget._spending for budget in budgets))
        self._request = request

    def limits(self) -> tuple[Limit, ...]:
        """Return what holds the request in the queue. A refusal is raised now, so as not to wait behind others."""
        for spending in self._spendings:
            with _lock.get():
                spending.has_room(self._request, time.monotonic())
        return tuple(self._spendings)

    def make(self) -> bool:
        """Return whether the request may be sent now. If so, `settle` must follow."""
        with _lock.get():
            now = time.monotonic()
            for spending in self._spendings:
                spending.is_tight = False  # if it is spent, those who wait should hear that at once
                spending.is_tight = not spending.has_room(self._request, now)
                if spending.is_tight:
                    return False
            for spending in self._spendings:
                spending.before(self._request, now)
        return True

    def settle(self, usage: Usage | None) -> None:
        with _lock.get():
            for spending in self._spendings:
                spending.after(self._request, usage)


@dataclass
class _Tally:
    """One of the two things that a budget counts."""

    spent: Decimal = Decimal(0)  # so that many small costs add up to what a bill says
    is_complete: bool = True
    by_model: defaultdict[Hashable, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, model: Hashable, amount: Decimal | None) -> None:
        if amount is None:
            self.is_complete = False
        else:
            self.spent += amount
            self.by_model[model] += float(amount)


@dataclass
class _Load:
    """The requests to one model. Each model has its own price, so each is estimated apart."""

    bytes_counted: int = 0
    bytes_in_flight: int = 0
    in_flight: int = 0
    first_sent_at: float = math.inf  # of those in flight


class _Spending(Limit):
    is_tight = False
    _asked_at = -math.inf

    def __init__(self, budget: Budget) -> None:
        self.tokens, self.cost = _Tally(), _Tally()
        self._budget = budget
        self._process = os.getpid()
        self._loads: defaultdict[Hashable, _Load] = defaultdict(_Load)

    def delay(self, now: float) -> float:
        return max(self._asked_at + _POLL - now, 0.0) if self.is_tight else 0.0

    def note_leaving(self, ticket: Ticket, now: float, has_queued: bool) -> None:
        self._asked_at = now

    def has_room(self, request: HttpRequest, now: float) -> bool:
        budget = self._budget
        if budget.tokens is None and budget.cost is None:
            return True
        if os.getpid() != self._process:
            raise _not_shareable()
        first_price = None if budget.price is None else budget.price / 1e6 / _BYTES_A_TOKEN
        caps = (
            ("tokens", budget.tokens, self.tokens, 1 / _BYTES_A_TOKEN),
            ("cost", budget.cost, self.cost, first_price),
        )
        load, must_wait = self._loads[_model_of(request)], False
        for what, cap, tally, first_guess in caps:
            if cap is not None:
                _refuse_if_spent(what, cap, tally)
                must_wait |= _awaits_first_reply(load, first_guess, now) or self._expected(tally, first_guess) >= cap
        return not must_wait

    def _expected(self, tally: _Tally, first_guess: float | None) -> float:
        """Return what will have been spent once the requests in flight are counted."""
        total = float(tally.spent)
        for model, load in self._loads.items():
            for_a_byte = tally.by_model[model] / load.bytes_counted if load.bytes_counted else first_guess
            total += (for_a_byte or 0) * load.bytes_in_flight
        return total

    def before(self, request: HttpRequest, now: float) -> None:
        load = self._loads[_model_of(request)]
        if not load.in_flight:
            load.first_sent_at = now
        load.in_flight += 1
        load.bytes_in_flight += len(request.body)

    def after(self, request: HttpRequest, usage: Usage | None) -> None:
        model = _model_of(request)
        load = self._loads[model]
        load.in_flight -= 1
        load.bytes_in_flight -= len(request.body)
        if usage is not None:
            load.bytes_counted += len(request.body)
            tokens = None if usage.input_tokens is None else Decimal(usage.input_tokens + (usage.output_tokens or 0))
            self.tokens.add(model, tokens)
            self.cost.add(model, cost_of(usage, self._budget.price))

    def __getstate__(self) -> dict[str, object]:
        if self._budget.tokens is not None or self._budget.cost is not None:
            raise _not_shareable()
        return {**vars(self), "_loads": defaultdict(_Load)}


def _model_of(request: HttpRequest) -> Hashable:
    return request.url, request.model


def _refuse_if_spent(what: str, cap: float, tally: _Tally) -> None:
    if not tally.is_complete:
        advice = "Give the budget a price=, or cap tokens= instead" if what == "cost" else "Remove that cap"
        raise BudgetError(f"A reply did not report its {what}, so the budget's cap cannot be kept. {advice}.")
    if float(tally.spent) >= cap:
        amounts = f"{what} of {float(tally.spent):,.10g}, with a cap of {cap:,.10g}"
        raise BudgetError(f"The budget is spent: {amounts}. To go on, set a higher budget.{what}.")


def _awaits_first_reply(load: _Load, first_guess: float | None, now: float) -> bool:
    """A model's first reply shows what its requests cost. Without even a guess, ever fewer leave before it comes."""
    if load.bytes_counted or not load.in_flight:
        return False
    doublings = 2 * min(load.in_flight - 1, 20) if first_guess is None else 0
    return bool(now < load.first_sent_at + _FIRST_REPLY_WAIT * 2**doublings)


def cost_of(usage: Usage, price: float | None) -> Decimal | None:
    """Return the cost that a reply reports, or else that of its input tokens at a price for a million."""
    reported = usage.extra.get("cost")
    if isinstance(reported, int | float) and not isinstance(reported, bool) and 0 <= reported < math.inf:
        return Decimal(str(reported))
    if price is None or usage.input_tokens is None:
        return None
    return Decimal(str(price)) * usage.input_tokens / 1_000_000


def _not_shareable() -> ConfigError:
    return ConfigError(
        "A budget with a cap cannot go to another process, which could spend all of it again. "
        "Make one in each process, with its share of the cap."
    )


def _amount(amount: object, name: str) -> float | None:
    if amount is None:
        return None
    if isinstance(amount, bool) or not isinstance(amount, numbers.Real | Decimal) or not float(amount) >= 0:
        raise ConfigError(f"A budget's {name} must be a number from 0.")
    return int(amount) if isinstance(amount, numbers.Integral) else float(amount)
