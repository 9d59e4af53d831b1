"""The errors with which a budget refuses a request."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from systemone._budgets.account import Account
from systemone._stores.base import StoreError
from systemone.errors import BudgetError, ConfigError

if TYPE_CHECKING:
    import systemone


def spent_error(budget: systemone.Budget, account: Account, cap: Literal["tokens", "cost"]) -> BudgetError:
    problem = f"is spent: its cap on {cap} is {getattr(budget, cap):,.10g}. To go on, raise budget.{cap}."
    return BudgetError(f"{_title(account)} {problem}", code="budget_spent", budget=budget)


def unpriced_error(budget: systemone.Budget, account: Account) -> BudgetError:
    problem = "cannot keep its cap, since a reply did not report its cost."
    advice = "Give the budget a price= for this provider, or cap tokens= instead."
    return BudgetError(f"{_title(account)} {problem} {advice}", code="budget_unpriced", budget=budget)


def unavailable_error(budget: systemone.Budget, account: Account, error: StoreError) -> BudgetError:
    problem = f"cannot be enforced, since {account.store_name} cannot be used: {error}. Fix that, and try again."
    return BudgetError(f"{_title(account)} {problem}", code="budget_unavailable", budget=budget)


def refuse_a_cap_without_a_store(budget: systemone.Budget, account: Account) -> None:
    """This is for a budget that is going to another process, or has come to one by a fork."""
    has_cap = budget.tokens is not None or budget.cost is not None
    if account.location is None and has_cap:
        raise ConfigError(
            "A budget with a cap cannot go to another process, which could spend all of it again. "
            "Give it a store= and a name=, in which the processes share it."
        )


def _title(account: Account) -> str:
    if account.location is None:
        return "The budget"
    return f"The budget {account.name!r}"
