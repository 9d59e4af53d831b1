"""A question of each kind, with an answer and the value that it gives."""

import datetime as dt
import enum
from decimal import Decimal
from typing import Literal

import pydantic
from support import YES, choice, estimate, listing, score, spread, value

import systemone as so


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


class Rank(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Mood(pydantic.BaseModel):
    label: str
    since: dt.date


BOX = {"type": "box", "box": {"top": 0.1, "bottom": 0.5, "left": 0.25, "right": 1}, "confidence": None}
DAY = dt.date(2026, 3, 1)
CASES = [
    (so.Noul(), YES, True),
    (so.Noul(threshold=0.9), YES, True),
    (so.Noul(threshold=0.91), YES, False),
    (so.Choice("?", Team), choice("shipping", {"shipping": 0.6, "billing": 0.4}), Team.SHIPPING),
    (so.Choice("?", Rank), choice("HIGH", {"LOW": 0, "HIGH": 1}), Rank.HIGH),
    (so.Choice("?", Literal["a", "b"]), choice("a", {"a": 1, "b": 0}), "a"),
    (
        so.Choice(criteria={Team.BILLING: "Money", Team.SHIPPING: None}),
        choice("billing", {"billing": 1, "shipping": 0}),
        Team.BILLING,
    ),
    (so.Score("?", ["a", "b"]), score(1, [0, 1]), 1.0),
    (so.Box(), BOX, so.BoxCoordinates(0.1, 0.5, 0.25, 1.0)),
    (so.Text(), value("text", "x"), "x"),
    (so.Text(), value("text", ""), ""),
    (so.Text(), value("text", None, guess="x"), None),
    (so.Number(), value("number", 3), 3.0),
    (so.Number(), value("number", 2**53 + 1), 2**53 + 1),
    (so.Number(integer=True), value("number", 3.0), 3),
    (so.Number(integer=True), value("number", 10**400 + 1), 10**400 + 1),
    (so.Number(integer=True), value("number", 1e23), 10**23),
    (so.Number(decimals=2), value("number", 0.1 + 0.2), Decimal("0.30")),
    (so.Number(decimals=2), value("number", 1080), Decimal("1080.00")),
    (so.Number(decimals=2), value("number", -0.0), Decimal("0.00")),
    (so.Number(decimals=0), value("number", 7), Decimal(7)),
    (so.Date(), value("date", "2024-02-29"), dt.date(2024, 2, 29)),
    (so.Time(), value("time", "14:30"), dt.time(14, 30)),
    (so.DateTime(), value("datetime", "2026-03-01T14:30"), dt.datetime(2026, 3, 1, 14, 30)),
    (so.DateTime(), value("datetime", "2026-03-01T14:30:00.5Z"), dt.datetime(2026, 3, 1, 14, 30, 0, 500000, dt.UTC)),
    (so.Duration(unit="hours", decimals=1), value("duration", 1.5, unit="hours"), Decimal("1.5")),
    (so.List(items="text"), listing(["ex"], spans=[[1, 3]]), ["ex"]),
    (so.List(items="date"), listing(["2026-03-01"]), [DAY]),
    (so.List(items="number"), listing([1, 2.5]), [1.0, 2.5]),
    (so.List(items="number", decimals=2), listing([1.1]), [Decimal("1.10")]),
    (so.Estimate(min=0, max=10), estimate(1, 2, 3), 2.0),
    (so.Estimate(min=DAY, max="2026-04-01"), estimate("2026-03-01", "2026-03-01", "2026-03-09"), DAY),
    (
        so.Forecast(min=0, max=9, horizon=2),
        {"type": "forecast", "steps": [spread(1, 2, 3), spread(2, 4, 5)]},
        [2.0, 4.0],
    ),
    (so.Extension("acme:mood"), {"type": "acme:mood", "label": "ok"}, {"type": "acme:mood", "label": "ok"}),
    (
        so.Extension("acme:mood", answer=Mood),
        {"type": "acme:mood", "label": "ok", "since": "2026-03-01"},
        Mood(label="ok", since=DAY),
    ),
]
