"""A cap on what calls may spend, as its user sets it up."""

import math
import numbers
import os
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

from systemone._budgets.account import PERIODS, Account
from systemone._budgets.refusals import refuse_a_cap_without_a_store, unavailable_error
from systemone._frozen import FrozenDict
from systemone._patches import active_patch
from systemone._runtime.base import finish
from systemone._runtime.threads import THREADS
from systemone._stores.base import NANOS, Spent, StoreError, Wait
from systemone._stores.opening import checked_location
from systemone.errors import ConfigError

_LONGEST_READ = 10.0  # seconds to wait for the store to say what has been spent


class Budget:
    """Counts what requests use, and refuses further ones once a cap is reached. Without a cap it is a meter.

    Give it to one client or to several. It also covers a client's fallbacks and its stronger client. Each request is
    reserved before it is sent, so a cap is passed by about one request at most. To raise a cap, assign to `tokens` or
    `cost`.

    Args:
        tokens: The most tokens, input and output together.
        cost: The most money, in the provider's currency.
        price: What a million input tokens cost, for replies that report no cost. A number is for the client that the
            budget is given to. A mapping has one for each `"provider"` or `"provider/model"`.
        store: A file or a `redis://` URL to keep the count in, so that it holds across processes and restarts.
        name: Budgets with the same `store`, `name` and `per` share one count. Each holds it against its own caps.
        per: Whether the count starts again each `"day"` or `"month"`, in UTC.

    Raises:
        ConfigError: An amount is not a number from 0, or another setting cannot work.

    Example:
        budget = so.Budget(cost=25.0, price=0.042, store="spend.sqlite", name="acme", per="month")
        client = so.Client("typesafe", budget=budget)
    """

    def __init__(
        self,
        *,
        tokens: int | None = None,
        cost: float | None = None,
        price: float | Mapping[str, float] | None = None,
        store: str | os.PathLike[str] | None = None,
        name: str | None = None,
        per: Literal["day", "month"] | None = None,
    ) -> None:
        if per not in (None, *PERIODS):
            raise ConfigError("A budget's per must be 'day' or 'month'.")
        is_text = isinstance(name, str) and name.strip() and name.isprintable()
        if name is not None and (store is None or not is_text):
            raise ConfigError("A budget's name must be some text, and needs a store= in which to be shared.")
        self.tokens = tokens
        self.cost = cost
        self.price = price
        location = None if store is None else checked_location(store)
        self._account = Account(location, name or "default", per)
        self._account.ledger(active_patch())  # a URL that cannot be read fails here

    def __setattr__(self, name: str, value: object) -> None:
        if name == "price" and isinstance(value, Mapping):
            value = FrozenDict({str(key): _amount(price, f"price for {key!r}") for key, price in value.items()})
        elif name in ("tokens", "cost", "price") and value is not None:
            value = _amount(value, name)
        elif name[0] != "_" and name not in ("tokens", "cost", "price"):
            raise ConfigError(f"Only a budget's tokens, cost and price can be changed, and not its {name}.")
        super().__setattr__(name, value)

    @property
    def name(self) -> str:
        """The name that it has in its store, which is `"default"` unless you gave one."""
        return self._account.name

    @property
    def spent_tokens(self) -> int:
        """The tokens used so far. A request whose usage is not known, or not yet, counts at its estimate."""
        return self._spent().amount.tokens

    @property
    def spent_cost(self) -> float | None:
        """The money spent so far, counted in the same way; or `None` if a reply had neither a cost nor a `price`."""
        spent = self._spent()
        if spent.unpriced:
            return None
        return spent.amount.nanos / NANOS

    def _spent(self) -> Spent:
        account = self._account
        try:
            return finish(account.ledger(active_patch()).spent(account.key(), Wait(THREADS, _LONGEST_READ)))
        except StoreError as error:
            raise unavailable_error(self, account, error) from None

    def __getstate__(self) -> dict[str, object]:
        refuse_a_cap_without_a_store(self, self._account)
        return dict(vars(self))

    def __repr__(self) -> str:
        account = self._account
        known: dict[str, object] = {"tokens": self.tokens, "cost": self.cost, "price": self.price, "per": account.per}
        if account.location is None:
            known |= {"spent_tokens": self.spent_tokens, "spent_cost": self.spent_cost}
        else:
            known |= {"store": account.store_name, "name": account.name}
        shown = [f"{name}={value}" for name, value in known.items() if value is not None]
        return f"<Budget {' '.join(shown)}>"


def _amount(amount: object, name: str) -> float:
    if isinstance(amount, bool) or not isinstance(amount, numbers.Real | Decimal) or not float(amount) >= 0:
        raise ConfigError(f"A budget's {name} must be a number from 0.")
    if name.startswith("price") and math.isinf(amount):
        raise ConfigError(f"A budget's {name} must be finite.")
    if isinstance(amount, numbers.Integral):
        return int(amount)
    return float(amount)
