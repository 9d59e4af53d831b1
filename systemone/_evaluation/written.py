"""Reads values as people write them in a sheet. What could mean two things raises `ValueError`, with the reason."""

import calendar
import contextlib
import numbers
import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

from systemone._datetime import dt

_FLAGS = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(("no", "n", "false", "f", "0"), False)
_MONTHS = [name.lower() for name in calendar.month_name]
# Only known names, since any other word beside a number may change it, as "mil", "Mio" and "CR" do.
_CURRENCY_CODES = """
    aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd btn bwp byn bzd cad cdf chf clp
    cny cop crc cup cve czk djf dkk dop dzd egp ern etb eur fjd fkp gbp gel ghs gip gmd gnf gtq gyd hkd hnl hrk htg huf
    idr ils inr iqd irr isk jmd jod jpy kes kgs khr kmf kpw krw kwd kyd kzt lak lbp lkr lrd lsl lyd mad mdl mga mkd mmk
    mnt mop mru mur mvr mwk mxn myr mzn nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar
    sbd scr sdg sek sgd shp sle sos srd ssp stn syp szl thb tjs tmt tnd top try ttd twd tzs uah ugx usd uyu uzs ves vnd
    vuv wst xaf xcd xof xpf yer zar zmw zwg rmb
"""
_CURRENCY_WORDS = r"rm|rs\.?|rp\.?|kr\.?|s?fr\.?|zł|kč|lei|ksh|tl|euros?|dollars?|円|元"
# The letters before a sign are those of a country, since the k of "k€" and the M of "M$" scale an amount.
_CURRENCY_SIGNS = r"(?:us|a|au|c|ca|nz|hk|s|sg|nt|r|mx|ar|cl|co|rd|j|tt|n|ec)?\$|(?:cn|jp)?¥|(?:e|gb|uk)?£|[₠-⃀]"
_CURRENCY = rf"(?:{_CURRENCY_SIGNS}|{'|'.join(_CURRENCY_CODES.split())}|{_CURRENCY_WORDS})"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?{_CURRENCY}? ?(?P<inner_sign>[-(]?)(?P<digits>[.,]?\d[\d.,' ]*?) ?"
    rf"(?P<inner_end>\)?) ?{_CURRENCY}? ?(?P<end>[-)]?)"
)
_MONTHS_IN_A_YEAR = 12
_SHORTEST_MONTH_NAME = 3  # letters, which tell "mar" from "may"
_NEGATIVE = ("-", "()")
_SIGNS = ("", "+", *_NEGATIVE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])(?:\d{2,3}\1)*\d{3}")
_CLOCK = re.compile(r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d))? ?(?:(?P<half>[ap])\.?m\.?)?")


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
    if isinstance(cell, Fraction):
        cell = float(cell)
    if isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool):
        return Decimal(f"{cell:.15g}" if isinstance(cell, float) else str(cell))
    if any(unicodedata.category(character) == "No" for character in str(cell)):  # 10² would become 102
        raise ValueError("is not a number. Write it in plain digits")
    text = as_text(cell).replace("\u2212", "-").replace("\u2019", "'")
    if re.fullmatch(r"-?\d+(\.\d+)?e[-+]?\d{1,3}", text):
        return Decimal(text)
    match = _AMOUNT.fullmatch(text)
    signs = None
    if match is not None:
        signs = "".join(match.group("sign", "inner_sign", "inner_end", "end"))
    if match is None or signs not in _SIGNS:
        raise ValueError("is not a number. Write it in full, with no word but a currency")
    has_currency = re.search(_CURRENCY, text) is not None
    amount = _unsigned(match["digits"], places, has_currency)
    if signs in _NEGATIVE:
        return amount.copy_negate()
    return amount


def _unsigned(digits: str, places: int | None, has_currency: bool) -> Decimal:
    # In "1.234" and "1,234", the mark may stand before decimals or between thousands.
    allows_three_places = places is None or places >= 3
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        if "." in digits and allows_three_places and not has_currency:
            return Decimal(digits)
        if "." in digits or allows_three_places:
            raise ValueError("may have decimals or thousands. Write it without a mark for thousands")
    if digits.isdigit() or _GROUPED.fullmatch(digits):
        return Decimal(re.sub(r"\D", "", digits))
    match = re.fullmatch(r"(.*)([.,])(\d+)", digits)
    if match is None:
        raise ValueError("is not a number")
    whole, decimal_mark, decimals = match.groups()
    is_whole_readable = not whole or whole.isdigit() or _GROUPED.fullmatch(whole)
    if decimal_mark in whole or not is_whole_readable:
        raise ValueError("is not a number")
    return Decimal(re.sub(r"\D", "", whole) + "." + decimals)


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
    elif parts[0] == years[0] or int(second) > _MONTHS_IN_A_YEAR or int(first) == int(second):
        # The year comes first, or the second number cannot be a month, or the order makes no difference.
        month, day = int(first), second
    elif int(first) > _MONTHS_IN_A_YEAR or re.search(r"\d\. ?\d", text):  # nobody puts the month first between dots
        month, day = int(second), first
    else:
        raise ValueError("may have the day or the month first. Write it as YYYY-MM-DD")
    try:
        return dt.date(int(years[0]), month, int(day))
    except (ValueError, OverflowError):
        raise ValueError("is not a real date") from None


def _month(word: str) -> int:
    """Return the number of the month whose name starts with a word, or else 0, which no date accepts."""
    if len(word) < _SHORTEST_MONTH_NAME:
        return 0
    for number, name in enumerate(_MONTHS):
        if name.startswith(word):
            return number
    return 0


def as_time(cell: object) -> dt.time:
    if isinstance(cell, dt.time):
        return cell
    match = _CLOCK.fullmatch(as_text(cell))
    if match is None:
        raise ValueError("is not a time of day")
    hour = int(match["hour"])
    half_of_day = match["half"]
    is_bare_number = not match["minute"] and not half_of_day
    if is_bare_number or (half_of_day and hour > 12):
        raise ValueError("is not a time of day")
    if half_of_day:
        hour %= 12
    if half_of_day == "p":
        hour += 12
    try:
        return dt.time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    except ValueError:
        raise ValueError("is not a time of day") from None


def as_moment(cell: object) -> dt.datetime:
    with contextlib.suppress(ValueError):
        return dt.datetime.fromisoformat(as_text(cell).upper())
    match = re.fullmatch(r"(.+?),?(?: at)? (\d\d?:.+)", as_text(cell))
    if match is None:
        raise ValueError("is not a date with a time")
    return dt.datetime.combine(as_date(match[1]), as_time(match[2]))
