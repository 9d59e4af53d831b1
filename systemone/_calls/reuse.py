"""When a cached reply may stand in for a new one."""

import datetime as dt
import re
from collections.abc import Iterable

from systemone._json import dumps
from systemone._protocol.reading import Reading
from systemone._protocol.request import Request
from systemone._transport.secrets import is_secret_name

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
    if request.reference_date is not None or request.assets:
        return False
    years = {day.year for answer in reading.answers.values() for day in _dates_in(answer.value)}
    if not years or dt.date.fromtimestamp(stored_at) == dt.date.today():
        return False
    text = dumps(request.state)
    return not all(_names_year(text, year) for year in years)


def _names_year(text: str, year: int) -> bool:
    """Return whether a text has a year in full, or at the end of a date such as 3/1/26 or 3-Jan-26."""
    short = rf"(?<!\d)\d\d?([/.-])(\d\d?|[A-Za-z]{{3}})(?:\1){year % 100:02}(?!\d)"
    return re.search(rf"(?<!\d){year}|{short}", text) is not None


def _dates_in(value: object) -> list[dt.date]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dt.date)]
