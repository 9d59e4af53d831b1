"""Makes values into bounded HTML text. Everything from a user or a server passes through `escaped`."""

import enum
import html
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from systemone._datetime import dt
from systemone._questions.base import brief

ACCENT = "#3b8ee6"
_MOST_ITEMS = 8
# Control characters, half surrogates, and the marks that would reorder the text around them.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def escaped(text: str, limit: int = 120) -> str:
    if len(text) > limit:
        text = text[:limit] + "…"
    # Jupyter typesets whatever stands between two dollar signs in one run of text.
    return html.escape(_UNSHOWABLE.sub("\ufffd", text)).replace("$", "<span>$</span>")


def muted(markup: str) -> str:
    return f'<span style="opacity:.72">{markup}</span>'


def titled(title: str, markup: str) -> str:
    style = "font:13px/1.5 monospace;max-width:720px;overflow-wrap:anywhere;margin-bottom:5px"
    return f'<div><div style="{style}">{escaped(title, 600)}</div>{markup}</div>'


def shown(value: object) -> str:
    """Return an answer's value as HTML."""
    if isinstance(value, list):
        if not value:
            return muted("no items")
        items = [f"<bdi>{shown(item)}</bdi>" for item in value[:_MOST_ITEMS]]
        if len(value) > _MOST_ITEMS:
            items.append(muted(f"… {len(value) - _MOST_ITEMS} more"))
        return ", ".join(items)
    if isinstance(value, tuple):  # a path through a taxonomy
        return escaped(" > ".join(map(str, value)))
    if isinstance(value, enum.Enum):
        return escaped(f"{type(value).__name__}.{value.name}")
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, str | Decimal | dt.date | dt.time):
        return escaped(str(value))
    return escaped(brief(value))


def table(rows: Sequence[Mapping[str, object]]) -> str:
    """Return records as a grid, under their fields' names."""
    names = list(rows[0])[:_MOST_ITEMS]
    cells = [muted(escaped(name, 30)) for name in names]
    for row in rows[:_MOST_ITEMS]:
        cells += [f"<bdi>{shown(row[name])}</bdi>" for name in names]
    more = ""
    if len(rows) > _MOST_ITEMS:
        more = muted(f"… {len(rows) - _MOST_ITEMS:,} more rows")
    style = f"display:grid;grid-template-columns:repeat({len(names)},auto);justify-content:start;gap:0 14px"
    return f'<div style="{style}">{"".join(cells)}</div>{more}'
