"""A cap on what calls may spend."""

import math
import numbers
import os
from decimal import Decimal

from systemone._calls.gates import Attempt, Gate
from systemone._response.replies import Usage
from systemone.errors import BudgetError, ConfigError

_BYTES_A_TOKEN = 4  # a first guess, until replies say better
_POLL = 0.01
_FIRST_REPLY_WAIT = 2.0


class Budget:
    """Counts what requests use, and refuses further ones once a cap is reached. Without a cap it is a meter.

    Give it to one client or to several. Near the cap, requests are held back until those in flight have been counted,
    so the cap is passed by about one request at most.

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
        return f"<Budget: {self.spent_tokens} of {self.tokens} tokens, {self.spent_cost} of {self.cost} in cost>"


def gate_of(budget: object) -> Gate:
    if not isinstance(budget, Budget):
        raise ConfigError("budget must be an so.Budget, such as so.Budget(cost=25.0).")
    return budget._spending


class _Tally:
    """One of the two things that a budget counts."""

    def __init__(self) -> None:
        self.spent = Decimal(0)  # so that many small costs add up to what a bill says
        self.is_complete = True

    def add(self, amount: Decimal | None) -> None:
        if amount is None:
            self.is_complete = False
        else:
            self.spent += amount


class _Spending(Gate):
    def __init__(self, budget: Budget) -> None:
        self.tokens, self.cost = _Tally(), _Tally()
        self._budget = budget
        self._process = os.getpid()
        self._bytes_counted = 0
        self._bytes_in_flight = 0
        self._first_sent_at = math.inf

    def delay(self, attempt: Attempt, now: float) -> float:
        budget = self._budget
        if budget.tokens is None and budget.cost is None:
            return 0.0
        if os.getpid() != self._process:
            raise _not_shareable()
        first_price = None if budget.price is None else budget.price / 1e6 / _BYTES_A_TOKEN
        token_delay = self._delay_for("tokens", budget.tokens, self.tokens, 1 / _BYTES_A_TOKEN, now)
        return max(token_delay, self._delay_for("cost", budget.cost, self.cost, first_price, now))

    def _delay_for(self, what: str, cap: float | None, tally: _Tally, first_guess: float | None, now: float) -> float:
        if cap is None:
            return 0.0
        if not tally.is_complete:
            advice = "Give the budget a price=, or cap tokens= instead" if what == "cost" else "Remove that cap"
            raise BudgetError(f"A reply did not report its {what}, so the budget's cap cannot be kept. {advice}.")
        spent = float(tally.spent)
        if spent >= cap:
            raise BudgetError(f"The budget is spent: {what} of {spent:,.10g}, with a cap of {cap:,.10g}. Raise it.")
        if not self._bytes_in_flight:
            return 0.0
        if self._bytes_counted:
            expected = spent / self._bytes_counted * self._bytes_in_flight
        elif now < self._first_sent_at + _FIRST_REPLY_WAIT:
            return _POLL  # the first reply shows what a request costs
        else:
            expected = (first_guess or 0) * self._bytes_in_flight
        return _POLL if spent + expected >= cap else 0.0

    def before(self, attempt: Attempt, now: float) -> None:
        if not self._bytes_in_flight:
            self._first_sent_at = now
        self._bytes_in_flight += len(attempt.request.body)

    def after(self, attempt: Attempt, now: float) -> None:
        self._bytes_in_flight -= len(attempt.request.body)
        usage = attempt.usage
        if usage is not None:
            self._bytes_counted += len(attempt.request.body)
            self.tokens.add(
                None if usage.input_tokens is None else Decimal(usage.input_tokens + (usage.output_tokens or 0))
            )
            self.cost.add(cost_of(usage, self._budget.price))

    def __getstate__(self) -> dict[str, object]:
        if self._budget.tokens is not None or self._budget.cost is not None:
            raise _not_shareable()
        return {**vars(self), "_bytes_in_flight": 0}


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
