"""Reads English numbers and dates from the phrases that a model picks. What is ambiguous is not read."""

import re
from decimal import Decimal
from typing import Any

import dateparser
from text_to_num import alpha2digit

from systemone._datetime import dt

# A hyphen is a minus sign only if it does not join two things, as it does in "A-55120".
_NUMERAL = re.compile(r"((?<![\w-])[-\u2212][$€£]?)?(\.?\d(?:[\d,.]*\d)?)")
_ENGLISH = re.compile(r"([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?")
_SCALE = re.compile(r"(?<=\d)\s*(hundred|thousand|million|billion|trillion|k|bn)\b", re.IGNORECASE)
_LENGTH = re.compile(r"\b(\d+|an?) (day|week|month|year)s?\b", re.IGNORECASE)
_POWERS = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12}


def parse_number(phrase: str) -> Decimal | None:
    scale = _SCALE.search(phrase)
    digits = alpha2digit(_SCALE.sub("", phrase), "en", threshold=0)
    numerals = _NUMERAL.findall(digits)
    if len(numerals) != 1:
        return None
    sign, numeral = numerals[0]
    if not _ENGLISH.fullmatch(numeral):
        return None
    if re.search(r"\d[MB]\b|\b(half|dozen)", digits):  # these change the amount, and are not read
        return None
    if sign or re.search(r"\b(minus|negative)\b", digits):
        numeral = f"-{numeral}"
    power = _POWERS[scale[1].lower()] if scale else 0
    return Decimal(f"{numeral.replace(',', '')}e{power}")


def parse_date(phrase: str, reference: dt.date, before: str = "", after: str = "") -> dt.date | None:
    """`before` and `after` are the text around the phrase, which says which way a length of time counts."""
    base = dt.datetime.combine(reference, dt.time(12))
    in_digits = alpha2digit(phrase, "en", threshold=0).strip(" .,")
    relative = _relative(in_digits, before, after)
    if relative:
        return _date(relative, base, "MDY", "relative-time")
    if re.search(r"\b(days|weeks?|months?|years?)\b", phrase, re.IGNORECASE):  # a length of time, from who knows when
        return None
    orders = ("YMD",) if re.search(r"\d{4}[-/.]\d", phrase) else ("MDY", "DMY")
    readings = {_date(phrase, base, order, "absolute-time") for order in orders} - {None}
    return readings.pop() if len(readings) == 1 else None  # 01/02/2026 has two


def _relative(phrase: str, before: str, after: str) -> str | None:
    """Return a phrase that counts from today, in a form that says which way; or `None` for any other."""
    if re.fullmatch("today|tomorrow|yesterday", phrase, re.IGNORECASE):
        return phrase
    length = _LENGTH.search(phrase)
    if length is None:
        return None
    before = (before + phrase[: length.start()]).lower()
    after = (phrase[length.end() :] + after).lower()
    if re.match(r"\s+ago\b", after):
        return f"{length[0]} ago"
    follows_in = re.search(r"\b(with)?in\s+$", before)
    has_own_start = re.match(r"\s+(of|after|from|before|following)\b", after)
    if follows_in and not has_own_start:
        return f"in {length[0]}"
    if re.match(r"\s+from (now|today)\b", after):
        return f"in {length[0]}"
    return None


def _date(phrase: str, base: dt.datetime, order: str, parser: str) -> dt.date | None:
    settings: Any = {"RELATIVE_BASE": base, "REQUIRE_PARTS": ["day", "month"], "DATE_ORDER": order, "PARSERS": [parser]}
    moment = dateparser.parse(phrase, languages=["en"], settings=settings)
    return None if moment is None else moment.date()
