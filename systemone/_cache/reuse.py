"""When a cached reply may stand in for a new one."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from systemone._dialects.writing import as_text
from systemone._json import dumps
from systemone._protocol.reading import Reading
from systemone._protocol.request import Request
from systemone._questions.check import Span
from systemone._transport.secrets import is_secret_name

if TYPE_CHECKING:
    from systemone._questions.answers import Answer

# These say nothing about which answer comes back, and some differ on every request.
_INCIDENTAL = re.compile(
    r"accept|accept-encoding|connection|user-agent|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|idempotency-key"
    r"|.*trace(parent|state|-?id|-context)?|.*(request|correlation|span)[-_]?id",
    re.IGNORECASE,
)


def scope_of(
    headers: Iterable[tuple[str, str]], query: Iterable[tuple[str, str]], keys: Iterable[str], tenant: str | None
) -> str:
    """Return what, beside a request's address and body, could change its answer or who may see it."""
    parts = [[name.lower(), value] for name, value in headers if _matters(name)]
    parts += [["?" + name, value] for name, value in query if _matters(name)]
    parts += [["", credential] for credential in keys]
    if tenant is not None:
        parts.append(["@tenant", tenant])
    return dumps(sorted(parts)) if parts else ""


def _matters(name: str) -> bool:
    return not is_secret_name(name) and _INCIDENTAL.fullmatch(name) is None


def is_sound(reading: Reading) -> bool:
    return not reading.truncated and all(violation.severity == "note" for violation in reading.violations)


def is_out_of_date(reading: Reading, request: Request, stored_at: float) -> bool:
    """Return whether an answer may have counted from the day that it was asked, as "tomorrow" does."""
    if request.reference_date is not None or dt.date.fromtimestamp(stored_at) == dt.date.today():
        return False
    for answer in reading.answers.values():
        for day, span in _dates_in(answer):
            if span is not None and not _places_of_year(span.text, day):
                return True
            if span is None and not request.assets and not _is_written_out(day, as_text(request.state)):
                return True
    return False


def _places_of_year(text: str, day: dt.date) -> list[re.Match[str]]:
    """Find a year in full, or at the end of a date such as 3/1/26 or 3-Jan-26."""
    short = rf"(?<!\d)\d\d?([/.-])(\d\d?|[A-Za-z]{{3}})(?:\1){day.year % 100:02}(?!\d)"
    return list(re.finditer(rf"(?<!\d){day.year}|{short}", text))


def _is_written_out(day: dt.date, text: str) -> bool:
    """Without a span, look for the date's day on the same line as its year, and close to it."""
    for year in _places_of_year(text, day):
        before = text[max(year.start() - 20, 0) : year.start()].rpartition("\n")[2]
        around = before + year[0] + text[year.end() : year.end() + 7].partition("\n")[0]
        if re.search(rf"(?<!\d)0?{day.day}(?!\d)|{day:%Y%m%d}", around):
            return True
    return False


def _dates_in(answer: Answer) -> list[tuple[dt.date, Span | None]]:
    values = answer.value if isinstance(answer.value, list) else [answer.value]
    spans = getattr(answer, "spans", None) or [getattr(answer, "span", None)] * len(values)
    return [(value, span) for value, span in zip(values, spans, strict=True) if isinstance(value, dt.date)]
