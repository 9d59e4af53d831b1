"""When a cached reply may stand in for a new one."""

from __future__ import annotations

import datetime as dt
import re
from typing import TYPE_CHECKING

from systemone._dialects.writing import as_text
from systemone._protocol.reading import Reading
from systemone._protocol.request import Request
from systemone._questions.check import Span

if TYPE_CHECKING:
    from systemone._questions.answers import Answer

# How many characters on each side of a year are searched for the day of the same date.
_BEFORE_THE_YEAR = 20
_AFTER_THE_YEAR = 7


def is_sound(reading: Reading) -> bool:
    """Return whether the model read all of the state, and its reply has no fault worse than a note."""
    if reading.truncated:
        return False
    return all(violation.severity == "note" for violation in reading.violations)


def is_out_of_date(reading: Reading, request: Request, stored_at: float) -> bool:
    """Return whether an answer may have counted from the day that it was asked, as "tomorrow" does."""
    if request.reference_date is not None:
        return False
    if dt.date.fromtimestamp(stored_at) == dt.date.today():
        return False
    for answer in reading.answers.values():
        for day, span in _dates_in(answer):
            if span is not None:
                may_be_relative = not _places_of_year(span.text, day)
            elif request.assets:
                may_be_relative = False
            else:
                may_be_relative = not _is_written_out(day, as_text(request.state))
            if may_be_relative:
                return True
    return False


def _places_of_year(text: str, day: dt.date) -> list[re.Match[str]]:
    """Find a year in full, or at the end of a date such as 3/1/26 or 3-Jan-26."""
    short = rf"(?<!\d)\d\d?([/.-])(\d\d?|[A-Za-z]{{3}})(?:\1){day.year % 100:02}(?!\d)"
    return list(re.finditer(rf"(?<!\d){day.year}|{short}", text))


def _is_written_out(day: dt.date, text: str) -> bool:
    """Without a span, look for the date's day on the same line as its year, and close to it."""
    for year in _places_of_year(text, day):
        start = max(year.start() - _BEFORE_THE_YEAR, 0)
        end = year.end() + _AFTER_THE_YEAR
        before = text[start : year.start()].rpartition("\n")[2]
        after = text[year.end() : end].partition("\n")[0]
        around = before + year[0] + after
        if re.search(rf"(?<!\d)0?{day.day}(?!\d)|{day:%Y%m%d}", around):
            return True
    return False


def _dates_in(answer: Answer) -> list[tuple[dt.date, Span | None]]:
    values = answer.value if isinstance(answer.value, list) else [answer.value]
    spans = getattr(answer, "spans", None)
    if not spans:
        spans = [getattr(answer, "span", None)] * len(values)
    dates = []
    for value, span in zip(values, spans, strict=True):
        if isinstance(value, dt.date):
            dates.append((value, span))
    return dates
