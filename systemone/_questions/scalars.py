"""Wire numbers and dates as native values, for every type that has them."""

import datetime as dt
import decimal
import math
from decimal import Decimal
from typing import Any, TypeVar

from systemone._json import exact
from systemone._questions.check import Check

Moment = TypeVar("Moment", dt.date, dt.time, dt.datetime)

# Our own context, since the application's may round to few digits.
_EXACT = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_EVEN, traps=[])


def read_moment(kind: type[Moment], text: str, where: str, check: Check) -> Moment:
    try:
        return kind.fromisoformat(text)
    except ValueError:
        raise check.fatal("schema", where, f"is not a real {kind.__name__}") from None


def as_float(number: float) -> float:
    """Return a float, except for an integer that would lose digits as one."""
    if isinstance(number, int) and abs(number) > 2**53:
        return number
    return float(number)


def as_decimal(number: float) -> Decimal:
    """Return a number as it was written, unless that is a float's full print-out, whose last digits are noise."""
    written = exact(number)
    if int(written.as_tuple().exponent) < -6 and written == Decimal(repr(float(number))):
        return Decimal(f"{number:.15g}")
    return written


def at_scale(number: float, places: int) -> Decimal | None:
    """Return the number with exactly `places` places, or `None` if that drops more than binary noise."""
    written = exact(number)
    rounded = written.quantize(Decimal((0, (1,), -places)), context=_EXACT)
    if rounded != written and abs(float(_EXACT.subtract(rounded, written))) > max(1e-9, 4 * math.ulp(number)):
        return None
    return rounded or rounded.copy_abs()  # no "-0.00"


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
