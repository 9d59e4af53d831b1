"""Finds the amounts that a row's text has, however its country writes them."""

import re
from collections.abc import Iterator
from decimal import Decimal

MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
DATE = re.compile(
    r"(?<![\d.,])(?:\d{1,4}[/-]\d{1,2}(?:[/-]\d{1,4})?(?![.,]?\d)"  # 2026-03-14 and 14/03
    r"|\d{1,2}\.(?:0?\d|1[0-2])\.(?:\d{4}|\d\d)?(?!\d)"  # 14.03.2026 and 14.03.
    rf"|\d{{1,2}}\.?[ -]?{MONTH})"
    rf"|{MONTH} (?:[0-2]?\d|3[01])(?![.,]?\d)",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d{1,2}:\d\d(?::\d\d)?")
_NUMERAL = re.compile(r"\d(?:[.,'\u2019]?\d|[\u00a0\u202f](?=\d{3}(?!\d))\d)*")
_WITHOUT_ITS_ZERO = re.compile(r"(?<![\w.,])[.,](\d{1,2})(?![.,]?\d)")  # .50
_GROUPED_BY_SPACES = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_GROUPED_AFTER_A_MONTH = re.compile(rf"{MONTH} ({_GROUPED_BY_SPACES.pattern})", re.IGNORECASE)  # Rent for May 1 250,00
_FORMS = [  # each has the whole part, and the places
    re.compile(r"(\d+|\d{1,3}(?:[,'\u2019\s]\d{2,3})*[,'\u2019\s]\d{3})(?:\.(\d+))?"),
    re.compile(r"(\d+|\d{1,3}(?:[.'\u2019\s]\d{3})+)(?:,(\d+))?"),
]
_COMMA_BETWEEN_CELLS = re.compile(r"[^\d\s],\S|\d,[^\d\s]")
_LONGEST = 40  # characters of an amount


def amounts_in(text: str) -> set[Decimal]:
    """Return every reading of each numeral that is no part of a date or a time. A column may give the sign."""
    found = numerals_in(_TIME.sub(" ; ", DATE.sub(" ; ", text)))
    for written in _GROUPED_AFTER_A_MONTH.findall(text):
        found.update(_readings(written))
    return found


def numerals_in(text: str) -> set[Decimal]:
    has_cells = _COMMA_BETWEEN_CELLS.search(text) is not None
    found: set[Decimal] = set()
    for written in _NUMERAL.findall(text):
        readings = set(_readings(written))
        if not readings or (has_cells and f'"{written}"' not in text.replace('"-', '"')):
            readings.update(reading for part in written.split(",") for reading in _readings(part))
        if not readings:
            readings.update(reading for part in re.findall(r"\d+", written) for reading in _readings(part))
        found |= readings
    found.update(Decimal(f"0.{places}") for places in _WITHOUT_ITS_ZERO.findall(text))
    for written in _GROUPED_BY_SPACES.findall(text):
        found.update(_readings(written))
    return found


def _readings(written: str) -> Iterator[Decimal]:
    if len(written) > _LONGEST:
        return
    for form in _FORMS:
        if match := form.fullmatch(written):
            whole = re.sub(r"\D", "", match[1])
            places = match[2] or ""
            yield Decimal(f"{whole}.{places}")
