"""Wire numbers and dates as native values, for every type that has them."""

import decimal
import math
from decimal import Decimal
from typing import Any, TypeVar

from systemone._datetime import dt
from systemone._json import exact
from systemone._questions.check import Check

Moment = TypeVar("Moment", dt.date, dt.time, dt.datetime)

# Our own context, since the application's may round to few digits.
_EXACT = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_EVEN, traps=[])

_LARGEST_EXACT_INTEGER = 2**53  # Above this, a float cannot hold every integer.
_MOST_PLACES = 6  # No question can ask for more decimal places.

# A difference is binary noise if it is within either of these: a fixed amount, or so many steps between floats.
_NOISE = 1e-9
_NOISE_STEPS = 4


def read_moment(kind: type[Moment], text: str, where: str, check: Check) -> Moment:
    try:
        return kind.fromisoformat(text)
    except ValueError:
        raise check.fatal("schema", where, f"is not a real {kind.__name__}") from None


def as_float(number: float) -> float:
    """Return a float, except for an integer that would lose digits as one."""
    if isinstance(number, int) and abs(number) > _LARGEST_EXACT_INTEGER:
        return number
    return float(number)


def as_decimal(number: float) -> Decimal:
    """Return a number as it was written, unless that is a float's full print-out, whose last digits are noise."""
    written = exact(number)
    places = -int(written.as_tuple().exponent)
    if places > _MOST_PLACES and written == Decimal(repr(float(number))):
        return Decimal(f"{number:.15g}")  # A float is sure to keep 15 significant digits.
    return written


def at_scale(number: float, places: int) -> Decimal | None:
    """Return the number with exactly `places` places, or `None` if that drops more than binary noise."""
    written = exact(number)
    last_place = Decimal((0, (1,), -places))  # This is 0.01 for two places.
    rounded = written.quantize(last_place, context=_EXACT)
    if rounded != written:
        dropped = abs(float(_EXACT.subtract(rounded, written)))
        if dropped > max(_NOISE, _NOISE_STEPS * math.ulp(number)):
            return None
    if not rounded:
        return rounded.copy_abs()  # A zero has no sign, so that it never shows as "-0.00".
    return rounded


def number_type(integer: bool, decimals: int | None) -> type:
    if integer:
        return int
    return float if decimals is None else Decimal


def in_format(number: float, integer: bool, decimals: int | None) -> Any:
    """Return the number as the question's type, or `None` if it has too many places for that."""
    if integer:
        whole = at_scale(number, 0)
        return None if whole is None else int(whole)
    if decimals is None:
        return as_float(number)
    return at_scale(number, decimals)


def read_number(number: float, integer: bool, decimals: int | None, where: str, check: Check) -> Any:
    value = in_format(number, integer, decimals)
    if value is not None:
        return value
    if integer:
        raise check.fatal("number-format", where, "is not a whole number")
    check.error("number-format", where, f"has more than {decimals} decimal places")
    return exact(number)
