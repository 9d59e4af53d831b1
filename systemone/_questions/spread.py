"""A point estimate with its spread, as estimates and forecasts give them."""

from dataclasses import dataclass
from typing import Any, Generic

from typing_extensions import TypeVar

T = TypeVar("T", default=Any)


@dataclass(frozen=True)
class Distribution(Generic[T]):
    """A point estimate with its spread.

    Attributes:
        value: The point estimate.
        median: The truth is as likely to be below this as above.
        p10: The low end of the 80% interval.
        p90: Its high end.
        mean: The mean, if the model gave one.
        p_below: The chance that the truth is below the question's `min`, if the model gave it.
        p_above: The chance that it is above `max`.
    """

    value: T
    median: T
    p10: T
    p90: T
    mean: T | None
    p_below: float | None
    p_above: float | None
