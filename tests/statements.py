"""Writes bank statements in layouts that are drawn from a seed, and a server that reads them.

The server knows the layout, but not the statement. It answers from the state that it is sent, as a model must. So it
gives a wrong date for a row whose heading it was not shown.
"""

import dataclasses
import datetime as dt
import json
import re
from decimal import Decimal

import httpx
from pydantic import BaseModel, Field
from support import listing, reply, value

PAYEES = ["Corner Bakery", "City Transit", "Hill Pharmacy", "Salary", "Rent", "Café Lua", "Book Nook", "7 Seas Fish"]
REMARKS = ["ref A", "weekly order", "paid at the till"]
DATES = {"iso": "%Y-%m-%d", "short": "%d/%m", "named": "%d %b", "dotted": "%d.%m.%Y"}
DATE_PATTERNS = {
    "iso": r"\d{4}-\d\d-\d\d",
    "short": r"\d\d/\d\d",
    "named": r"\d\d [A-Z][a-z]{2}\b",
    "dotted": r"\d\d\.\d\d\.\d{4}",
}


class Entry(BaseModel):
    day: dt.date
    card: str | None
    payee: str
    debit: Decimal | None = Field(decimal_places=2)
    credit: Decimal | None = Field(decimal_places=2)


class Statement(BaseModel):
    entries: list[Entry]


@dataclasses.dataclass
class Layout:
    date: str
    dates_on: str  # "each row", "first row" or "heading"
    marks: str  # for thousands and for decimals
    has_columns: bool
    has_cards: bool
    wraps: bool
    rows_a_page: int
    spans: str  # "all", "text" or "none"
    joins_lines: bool  # whether the server lists a wrapped row as one line

    @classmethod
    def drawn(cls, luck):
        spans = luck.choice(["all", "text", "none"])
        return cls(
            luck.choice(list(DATES)),
            luck.choice(["each row", "first row", "heading"]),
            luck.choice([",.", ".,", " ,", "'."]),
            luck.random() < 0.5,
            luck.random() < 0.5,
            luck.random() < 0.5,
            luck.choice([7, 25, 10**9]),
            spans,
            spans == "none" and luck.random() < 0.5,
        )

    def money(self, amount):
        return f"{amount:,.2f}".translate(str.maketrans(",.", self.marks))

    def write(self, luck, count):
        """Return a statement's text, and its truth."""
        lines, entries = ["Harbour Bank", "Statement for the year 2025", "", "Date | Payee | Out | In"], []
        day, card, row, change = dt.date(2025, 1, 3), None, None, luck.choice([0.02, 0.2, 0.7]) * min(1, 120 / count)
        cents = luck.sample(range(100, 900_000), count)
        for number in range(count):
            is_new_day = number == 0 or luck.random() < change
            if number and number % self.rows_a_page == 0:
                lines += [f"Page {number // self.rows_a_page} - continued overleaf", "", "Date | Payee | Out | In"]
            if self.has_cards and (number == 0 or luck.random() < 0.03):
                card = str(luck.randrange(3000, 9999))
                lines.append(f"Card {card}")
            day += dt.timedelta(days=is_new_day)
            if row is None or luck.random() > 0.1:  # or else it is equal to the one before
                remark = luck.choice(REMARKS) if self.wraps and luck.random() < 0.3 else None
                row = luck.choice(PAYEES), Decimal(cents[number]) / 100, luck.random() < 0.8, remark
            payee, amount, is_debit, remark = row
            written = day.strftime(DATES[self.date])
            if self.dates_on == "heading" and is_new_day:
                lines.append(written)
            has_date = self.dates_on == "each row" or (self.dates_on == "first row" and is_new_day)
            money = self.money(amount)
            if self.has_columns:
                money = f"{money} | -" if is_debit else f"- | {money}"
            else:
                money = f"-{money}" if is_debit else f"+{money}"
            middle = f"{payee}\n    {remark}" if remark else payee
            lines.append(f"{written if has_date else ' ' * len(written)} {middle} | {money};")
            debit, credit = (amount, None) if is_debit else (None, amount)
            entries.append(Entry(day=day, card=card, payee=payee, debit=debit, credit=credit))
        return "\n".join([*lines, "End of the statement"]), Statement(entries=entries)


class Reader:
    """`mistake` is `(row's text, other row's amount as written)`, to give the first the amount of the second."""

    def __init__(self, layout, mistake=None, most_bytes=10**9):
        self.layout, self.mistake, self.most_bytes, self.states = layout, mistake, most_bytes, []
        self._date = DATE_PATTERNS[layout.date]
        self._row = re.compile(
            rf"(?:{self._date} )?(?P<payee>{'|'.join(PAYEES)})(?:\n    [\w ]+?)? \| "
            r"(?:-(?P<debit>\d[^|;]*);|\+(?P<credit>\d[^|;]*);|(?P<out>\d[^|;]*) \| -;|- \| (?P<into>\d[^|;]*);)"
        )

    def client(self, make_client, **options):
        return make_client("bkper", api_key="k", transport=httpx.MockTransport(self), **options)

    def rows_in(self, state):
        return list(self._row.finditer(state))

    def listed(self, row):
        return " ".join(row[0].split()) if self.layout.joins_lines else row[0]

    def __call__(self, request):
        if len(request.content) > self.most_bytes:
            return httpx.Response(400, json={"error": {"code": "provider_rejected", "message": "Rejected."}})
        body = json.loads(request.content)
        state = body["state"]
        self.states.append(state)
        rows = self.rows_in(state)
        by_text = {}
        for row in rows:
            by_text.setdefault(self.listed(row), []).append(row)
        answers = {}
        for name, question in body["questions"].items():
            if question["instructions"].startswith("List each heading"):
                lines = re.findall(rf"(?m)^(?:Card \d+|{self._date}|Date \| .*)$", state)
                answers[name] = listing(lines) | {"valid": True}
                continue
            if question["type"] == "list":
                spans = None if self.layout.spans == "none" else [list(row.span()) for row in rows]
                answers[name] = listing([self.listed(row) for row in rows], spans=spans) | {"valid": True}
                continue
            asked = re.fullmatch(
                r'In the row (".*")(?: \(number (\d+) of (\d+) equal rows.*\))?, and in no other: (\w+)(?:\n.*)?',
                question["instructions"],
            )
            equal = by_text[json.loads(asked[1])]
            assert len(equal) == int(asked[3] or 1)
            found, span = self._field(asked[4], equal[int(asked[2] or 1) - 1], state)
            has_span = self.layout.spans == "all" or (self.layout.spans == "text" and question["type"] == "text")
            extras = {} if found is None else {"guess": found, "span": list(span) if has_span and span else None}
            answers[name] = value(question["type"], found, **extras)
        return httpx.Response(200, json=reply(answers))

    def _field(self, field, row, state):
        if field == "payee":
            return row["payee"], row.span("payee")
        if field == "card":
            at = state.rfind("Card ", 0, row.start())
            return (None, None) if at < 0 else (state[at + 5 : at + 9], (at + 5, at + 9))
        if field == "day":
            return self._day_of(row, state)
        group = next(
            (one for one in {"debit": ("debit", "out"), "credit": ("credit", "into")}[field] if row[one]), None
        )
        if group is None:
            return None, None
        written, span = row[group], row.span(group)
        if self.mistake and self.mistake[0] == row[0]:
            written = self.mistake[1]
            found = re.search(rf"(?<=[-+|] |[ ][-+]){re.escape(written)}", state)
            span = found and found.span()
        return float(re.sub(r"\D", "", written)) / 100, span

    def _day_of(self, row, state):
        dates = list(re.compile(rf"(?m)^{self._date}").finditer(state, 0, row.start("payee")))
        if not dates:
            return None, None
        year = re.search(r"for the year (\d+)", state)
        text, form = dates[-1][0], DATES[self.layout.date]
        if "%Y" not in form:
            text, form = f"{text} {year[1] if year else 2027}", f"{form} %Y"
        return dt.datetime.strptime(text, form).date().isoformat(), dates[-1].span()
