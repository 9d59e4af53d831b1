"""Reads values as people write them in a sheet. What could mean two things raises `ValueError`, with the reason."""

import calendar
import contextlib
import datetime as dt
import numbers
import re
import unicodedata
from decimal import Decimal

_FLAGS = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(("no", "n", "false", "f", "0"), False)
_MONTHS = [name.lower() for name in calendar.month_name]
_CURRENCY = r"(?:[a-z]{0,2}[$¢£¥₠-⃀]|[a-z]{3})"
_AMOUNT = re.compile(rf"([-+(]?) ?{_CURRENCY}? ?(-?)([.,]?\d[\d.,' ]*?) ?{_CURRENCY}? ?([-)]?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])(?:\d{2,3}\1)*\d{3}")
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d))?(?::(\d\d))? ?(?:([ap])\.?m\.?)?")


def as_text(cell: object) -> str:
    """Return text without what a person would not call a difference: letter case and spacing."""
    if isinstance(cell, float) and cell.is_integer():  # a column of ids that has an empty cell
        cell = int(cell)
    return " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())


def as_flag(cell: object) -> bool:
    flag = _FLAGS.get(as_text(cell).removesuffix(".0"))
    if flag is None:
        raise ValueError("is neither yes nor no")
    return flag


def as_number(cell: object, places: int | None = None) -> Decimal:
    """`places` are the most that the question allows, which can show that a comma only groups digits."""
    if isinstance(cell, numbers.Number) and not isinstance(cell, bool):
        return Decimal(f"{cell:.15g}" if isinstance(cell, float) else str(cell))
    text = as_text(cell).replace("\u2212", "-").replace("\u2019", "'")
    if re.fullmatch(r"-?\d+(\.\d+)?e[-+]?\d{1,3}", text):
        return Decimal(text)
    match = _AMOUNT.fullmatch(text)
    if match is None or (match[1] == "(") != (match[4] == ")"):
        raise ValueError("is not a number")
    amount = _unsigned(match[3], places)
    if match[1] in ("-", "(") or match[2] or match[4]:
        return -amount
    return amount


def _unsigned(digits: str, places: int | None) -> Decimal:
    allows_three_places = places is None or places >= 3
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        if "." in digits and allows_three_places:
            return Decimal(digits)
        if "." in digits or allows_three_places:
            raise ValueError("may have decimals or thousands. Write it without a mark for thousands")
    if digits.isdigit() or _GROUPED.fullmatch(digits):
        return Decimal(re.sub(r"\D", "", digits))
    match = re.fullmatch(r"(.*)([.,])(\d+)", digits)
    if match is None or match[2] in match[1] or not (match[1].isdigit() or _GROUPED.fullmatch(match[1] or "1,000")):
        raise ValueError("is not a number")
    return Decimal(re.sub(r"\D", "", match[1]) + "." + match[3])


def as_date(cell: object) -> dt.date:
    if isinstance(cell, dt.date):
        return dt.date(cell.year, cell.month, cell.day)
    with contextlib.suppress(ValueError):
        return dt.datetime.fromisoformat(as_text(cell).upper()).date()
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", as_text(cell))
    parts = re.findall(r"\d+|[^\W\d]+", text)
    years = [part for part in parts if part.isdigit() and len(part) == 4]
    if len(parts) != 3 or len(years) != 1:
        raise ValueError("is not a date with a year of four digits")
    first, second = (part for part in parts if part != years[0])
    if not second.isdigit():
        month, day = _month(second), first
    elif not first.isdigit():
        month, day = _month(first), second
    elif parts[0] == years[0] or int(second) > 12 or int(first) == int(second):
        month, day = int(first), second
    elif int(first) > 12 or "." in text:  # nobody puts the month first between dots
        month, day = int(second), first
    else:
        raise ValueError("may have the day or the month first. Write it as YYYY-MM-DD")
    try:
        return dt.date(int(years[0]), month, int(day))
    except (ValueError, OverflowError):
        raise ValueError("is not a real date") from None


def _month(word: str) -> int:
    return next((number for number, name in enumerate(_MONTHS) if len(word) >= 3 and name.startswith(word)), 0)


def as_time(cell: object) -> dt.time:
    if isinstance(cell, dt.time):
        return cell
    match = _CLOCK.fullmatch(as_text(cell))
    if match is None or not (match[2] or match[4]) or (match[4] and int(match[1]) > 12):
        raise ValueError("is not a time of day")
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[4]:
        hour = hour % 12 + 12 * (match[4] == "p")
    return dt.time(hour, minute, second)


def as_moment(cell: object) -> dt.datetime:
    with contextlib.suppress(ValueError):
        return dt.datetime.fromisoformat(as_text(cell).upper())
    match = re.fullmatch(r"(.+?),?(?: at)? (\d\d?:.+)", as_text(cell))
    if match is None:
        raise ValueError("is not a date with a time")
    return dt.datetime.combine(as_date(match[1]), as_time(match[2]))
