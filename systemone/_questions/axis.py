"""The range and grid that an estimate or forecast is answered on."""

import calendar
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from systemone._datetime import dt
from systemone._json import exact
from systemone._questions.check import Check
from systemone._questions.scalars import as_float, read_moment
from systemone.errors import invalid

# A server that works in floats, perhaps through logarithms, may miss a bound or grid point by this share of its size.
_NOISE = Fraction(1, 10**14)
_STEP_PARTS = 10**6  # A point is on the grid if it misses by no more than one of this many parts of a step.


def as_setting(value: Any, name: str) -> Any:
    """Prepare a bound or step for the wire, where a Decimal has to be a number and a date has no time."""
    if isinstance(value, dt.datetime):
        raise invalid(name, "must be a date, not a datetime. Pass its .date().")
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        raise invalid(name, f"is the text {value!r}, and not a number. Write it out in digits, without quotes.")
    if isinstance(value, str) and name != "step" and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise invalid(name, f"{value[:40]!r} is neither a number nor a date. Pass a date, or write one as YYYY-MM-DD.")
    if not isinstance(value, Decimal):
        return value
    if value.is_finite() and value == value.to_integral_value():
        return int(value)
    if not value.is_finite() or exact(float(value)) != value:
        raise invalid(name, "cannot be sent exactly as a JSON number.")
    return float(value)


@dataclass(frozen=True)
class Axis:
    """Two bounds, both numbers or both dates, and the step between allowed values."""

    low: Any
    high: Any
    step: float | str | None

    @classmethod
    def checked(cls, low: float | str, high: float | str, step: float | str | None, scale: str) -> Self:
        if isinstance(low, str) != isinstance(high, str):
            raise invalid("max", "min and max must both be numbers, or both be dates.")
        axis = cls(_bound(low, "min"), _bound(high, "max"), step)
        if axis.low >= axis.high:
            raise invalid("max", "must be greater than min.")
        if not axis.dated and isinstance(step, str):
            raise invalid("step", f"a {step} step needs dates as bounds.")
        if not axis.dated and scale == "log" and axis.low <= 0:
            raise invalid("min", "must be above 0 on a log scale.")
        return axis

    @property
    def dated(self) -> bool:
        return isinstance(self.low, dt.date)

    def read(self, point: float | str, where: str, check: Check) -> Any:
        if isinstance(point, str) != self.dated:
            raise check.fatal("bounds", where, f"is not a {'date' if self.dated else 'number'}, as the bounds are")
        if isinstance(point, str):
            return read_moment(dt.date, point, where, check)
        return as_float(point)

    def read_within(self, point: float | str, where: str, check: Check, *, on_grid: bool) -> Any:
        value = self.read(point, where, check)
        if not self._contains(value):
            check.error("bounds", where, f"is outside [{self.low}, {self.high}]")
        elif on_grid and not self._on_grid(value):
            check.error("grid", where, f"is not a whole number of steps ({self.step}) from {self.low}")
        return value

    def _contains(self, value: Any) -> bool:
        if self.low <= value <= self.high:
            return True
        if self.dated:
            return False
        for bound in (self.low, self.high):
            miss = abs(Fraction(value) - Fraction(bound))
            if miss <= _NOISE * abs(Fraction(bound)):
                return True
        return False

    def _on_grid(self, value: Any) -> bool:
        if self.step is None:
            return True
        if isinstance(self.step, str):
            if self.step != "month" and value.month != self.low.month:
                return False
            # A grid that starts on the 31st falls on the last day of a shorter month.
            last_day = calendar.monthrange(value.year, value.month)[1]
            is_same_day: bool = value.day == min(self.low.day, last_day)
            return is_same_day
        if self.dated:
            start = Fraction(exact(0))
            end = Fraction(exact((value - self.low).days))
        else:
            start = Fraction(exact(self.low))
            end = Fraction(exact(value))
        step = Fraction(exact(self.step))
        distance = end - start
        miss = abs(distance - round(distance / step) * step)
        tolerance = step / _STEP_PARTS + _NOISE * max(abs(start), abs(end))
        return miss <= tolerance


def _bound(bound: float | str, name: str) -> float | dt.date:
    try:
        if isinstance(bound, str):
            return dt.date.fromisoformat(bound)
        return bound
    except ValueError:
        raise invalid(name, "is not a real date.") from None
