"""Rows know their section, their date and their legend, wherever those stand, in windows as in the whole text."""

import calendar
import dataclasses
import datetime as dt
import json
import random
import re
from decimal import Decimal

import httpx
import pytest
from pydantic import BaseModel, Field, create_model
from support import listing, reply, value

import systemone as so

ACCOUNTS = ["checking", "savings", "travel"]
RATES = {"A": 19, "B": 7}
ROW = re.compile(r"(?P<payee>Shop \w+) (?P<code>[AB]) (?P<amount>\d+\.\d\d);")
MONTH = re.compile(rf"(?m)^({'|'.join(calendar.month_name[1:])})(?: (\d{{4}}))?$")
DAY = re.compile(r"(?m)^[A-Z][a-z]{2} (\d\d?)$")
HEADING = re.compile(r"(?m)^(?:Account: \w+|Card \d+|[AB] = \d+%|\d{4}|[A-Z][a-z]{2,8}(?: \d+)?)$")
ASKED = re.compile(
    r'In the row (".*")(?: \(number (\d+) of (\d+) equal rows( in this list)?\))?, and in no other: (\w+)'
    r"(?:\n.*list\. (.*))?"
)


class Line(BaseModel):
    day: dt.date | None
    card: str | None
    rate: int | None
    amount: Decimal = Field(decimal_places=2)


@dataclasses.dataclass
class Layout:
    is_card_below: bool
    is_legend_below: bool
    has_year_line: bool
    rows_a_page: int
    has_spans: bool
    lists_page_numbers: bool  # as headings

    @classmethod
    def drawn(cls, luck):
        flags = [luck.random() < 0.5 for _ in range(5)]
        return cls(*flags[:3], luck.choice([9, 40, 10**9]), *flags[3:])

    def write(self, luck):
        """Return a statement's text, and each account's lines."""
        legend = [f"{code} = {rate}%" for code, rate in RATES.items()]
        lines, truth, count = ["Harbour Bank, for Ann Lee"], {}, 0
        lines += [] if self.is_legend_below else legend
        for account in ACCOUNTS:
            lines.append(f"Account: {account}")
            truth[account], day, last = [], dt.date(2025, 11, 20), None
            for _ in range(luck.randint(1, 3)):
                card = str(luck.randrange(3000, 9999))
                lines += [] if self.is_card_below else [f"Card {card}"]
                for _ in range(luck.choice([1, 8, 40])):
                    day += dt.timedelta(days=luck.choice([0, 0, 0, 1, 9]))
                    lines += self._date_lines(day, last)
                    last, count = day, count + 1
                    code, amount = luck.choice("AB"), Decimal(luck.randrange(2000, 90_000)) / 100
                    lines.append(f"Shop {''.join(luck.sample('abcdefgh', 4))} {code} {amount:.2f};")
                    truth[account].append(Line(day=day, card=card, rate=RATES[code], amount=amount))
                    if count % self.rows_a_page == 0:
                        lines.append(str(count // self.rows_a_page))
                lines += [f"Card {card}"] if self.is_card_below else []
        return "\n".join(lines + (legend if self.is_legend_below else [])), truth

    def _date_lines(self, day, last):
        lines = []
        if self.has_year_line and (last is None or day.year != last.year):
            lines.append(str(day.year))
        if last is None or day.month != last.month:
            lines.append(day.strftime("%B" if self.has_year_line else "%B %Y"))
        return lines + ([] if day == last else [f"{day:%a} {day.day}"])


class Reader:
    """It answers rightly, from only the text that it is sent."""

    def __init__(self, layout, longest_state=10**9):
        self.layout, self.longest_state, self.states = layout, longest_state, []

    def client(self, make_client=so.Client):
        return make_client("bkper", api_key="k", transport=httpx.MockTransport(self))

    def __call__(self, request):
        body = json.loads(request.content)
        state = body["state"] if isinstance(body["state"], str) else body["state"]["text"]
        if len(state) > self.longest_state:
            return httpx.Response(413)
        self.states.append(state)
        answers = {name: self._answer(question, state) for name, question in body["questions"].items()}
        return httpx.Response(200, json=reply(answers))

    def _answer(self, question, state):
        asked = question["instructions"]
        if asked.startswith("List each heading"):
            pages = re.finditer(r"(?m)^\d\d?$", state) if self.layout.lists_page_numbers else ()
            return self._listed(sorted([*HEADING.finditer(state), *pages], key=re.Match.start))
        if question["type"] == "list":
            return self._listed(self._rows_of(asked.partition("\n")[0], state))
        text, number, count, within_the_list, field, account = ASKED.fullmatch(asked).groups()
        counts_all = account is None or (number and not within_the_list)
        rows = ROW.finditer(state) if counts_all else self._rows_of(account, state)
        equal = [row for row in rows if row[0] == json.loads(text)]
        assert len(equal) == int(count or 1)
        found = self._field(field, equal[int(number or 1) - 1], state)
        return value(question["type"], found, **({} if found is None else {"guess": found}))

    def _listed(self, matches):
        spans = [match.span() for match in matches] if self.layout.has_spans else None
        return listing([match[0] for match in matches], spans=spans, valid=True)

    def _rows_of(self, account, state):
        """A model that is shown no heading cannot tell, and lists the row."""
        rows = []
        for row in ROW.finditer(state):
            above = re.findall(r"Account: (\w+)", state[: row.start()])
            if not above or above[-1] == account:
                rows.append(row)
        return rows

    def _field(self, field, row, state):
        above, below = state[: row.start()], state[row.end() :]
        if field == "amount":
            return float(row["amount"])
        if field == "rate":
            entry = re.search(rf"{row['code']} = (\d+)%", state)
            return entry and int(entry[1])
        if field == "card":
            cards = (
                re.findall(r"Card (\d+)", below)[:1] if self.layout.is_card_below else re.findall(r"Card (\d+)", above)
            )
            return cards[-1] if cards else None
        months, days, years = MONTH.findall(above), DAY.findall(above), re.findall(r"(?m)^\d{4}$", above)
        if not months or not days or not (years or months[-1][1]):
            return None
        month, year = months[-1]
        return f"{year or years[-1]}-{list(calendar.month_name).index(month):02}-{int(days[-1]):02}"


def statement_of(accounts):
    return create_model("Statement", **dict.fromkeys(accounts, (list[Line], ...)))


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(10, 200))])
def test_windows_give_what_the_whole_text_gives(make_client, seed):
    luck = random.Random(seed)
    layout = Layout.drawn(luck)
    text, truth = layout.write(luck)
    accounts = luck.sample(ACCOUNTS, luck.randint(1, 3))
    size = luck.choice([1200, 2000, 4000])
    for windows in (None, so.Windows(size, overlap=luck.randrange(40, 200))):
        server = Reader(layout)
        found = server.client(make_client).extract(text, statement_of(accounts), windows=windows).value
        assert dict(found) == {account: truth[account] for account in accounts}, layout
    assert max(map(len, server.states)) <= size


def long_statement(**traits):
    layout = dataclasses.replace(Layout(False, False, False, 10**9, True, False), **traits)
    drawn = (layout.write(random.Random(seed)) for seed in range(100))
    return layout, *next((text, truth) for text, truth in drawn if len(text) > 3500)


def test_a_text_that_proves_too_long_for_its_one_window_gets_its_headings_listed():
    layout, text, truth = long_statement()
    client = Reader(layout, longest_state=2000).client()
    assert dict(client.extract(text, statement_of(ACCOUNTS), windows=so.Windows(10**6)).value) == truth


@pytest.mark.parametrize("has_spans", [False, True])
def test_a_row_that_has_its_equal_in_the_opening_stays_in_its_own_list(has_spans):
    layout, text, truth = long_statement(has_spans=has_spans)
    rows = list(ROW.finditer(text))
    first, last = rows[0], rows[-1]
    text = text[: last.start()] + first[0] + text[last.end() :]
    truth["travel"][-1] = truth["travel"][-1].model_copy(
        update=truth["checking"][0].model_dump(include={"rate", "amount"})
    )
    found = Reader(layout).client().extract(text, statement_of(["travel"]), windows=so.Windows(1500)).value
    assert found.travel == truth["travel"]


def test_a_heading_that_is_not_in_the_text_is_an_error():
    layout, text, _ = long_statement(has_spans=False)

    class Inventing(Reader):
        def _answer(self, question, state):
            if question["instructions"].startswith("List each heading"):
                return listing(["The second account"], valid=True)
            return super()._answer(question, state)

    with pytest.raises(so.InvalidResponseError, match="heading that is not in the text") as caught:
        Inventing(layout).client().extract(text, statement_of(["savings"]), windows=so.Windows(1500))
    assert caught.value.question == "savings"


@pytest.mark.parametrize("size", [1100, 1300, 1700, 2500])
@pytest.mark.parametrize("has_spans", [False, True])
def test_equal_rows_at_the_edges_of_sections_are_each_read_once(has_spans, size):
    layout = Layout(False, False, False, 10**9, has_spans, False)
    lines = ["B = 7%", "March 2026", "Sat 14"]
    for section in range(12):
        lines += [f"Account: {ACCOUNTS[section % 2]}", f"Card {4000 + section}", "Shop fee B 5.00;"]
        lines += [*(f"Shop s{section}n{number} B 9.00;" for number in range(25)), "Shop fee B 5.00;"]
    client = Reader(layout).client()
    try:
        found = client.extract("\n".join(lines), statement_of(ACCOUNTS[:2]), windows=so.Windows(size)).value
    except so.InvalidResponseError as error:
        assert not has_spans and "which of two equal rows" in str(error)
        return
    for first, rows in enumerate([found.checking, found.savings]):
        assert [row.card for row in rows] == [str(4000 + section) for section in range(first, 12, 2) for _ in range(27)]


def short_sections(luck):
    """Return a statement in which many rows have equals, and each account's rows as their cards and places."""
    text, truth = "B = 7%\n", {}
    gap = luck.choice(["\n", "\n", "\n\n", "\n  a line of detail\n"])
    for account in ACCOUNTS:
        text += f"Account: {account}\n"
        truth[account] = []
        for _ in range(luck.randint(1, 2)):
            card = str(luck.randrange(3000, 9999))
            text += f"Card {card}\n"
            for _ in range(luck.randint(1, 3)):
                truth[account].append((card, len(text)))
                text += f"Shop {luck.choice(['fee', 'fee', 'rent', f'n{len(text)}'])} B 5.00;{gap}"
    return text, truth


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.parametrize("given_as", ["text", "record", "one window", "several windows"])
def test_short_sections_whose_rows_have_equals_in_other_sections(seed, given_as):
    luck = random.Random(seed)
    text, truth = short_sections(luck)
    accounts = luck.sample(ACCOUNTS, luck.randint(1, 3))
    has_spans = given_as != "record" and luck.random() < 0.2
    state, windows = {
        "text": (text, None),
        "record": ({"text": text}, None),
        "one window": (text, so.Windows(5000)),
        "several windows": (text + "a line of small print\n" * 80, so.Windows(1500, overlap=60)),
    }[given_as]
    client = Reader(Layout(False, False, False, 10**9, has_spans, False)).client()
    try:
        result = client.extract(state, statement_of(accounts), windows=windows)
    except so.InvalidResponseError as error:
        assert given_as == "several windows" and not has_spans and "which of two equal rows" in str(error)
        return
    for account, rows in result.value:
        assert [row.card for row in rows] == [card for card, _ in truth[account]]
        spans = result.response[account].raw["row_spans"]
        assert all(span is None or span[0] == start for span, (_, start) in zip(spans, truth[account], strict=True))


def test_an_equal_row_beyond_a_sure_row_is_no_reason_to_refuse():
    lines = ["B = 7%", "Account: checking", "Card 1111", "Shop fee B 5.00;", "Account: savings", "Card 2222"]
    lines += ["Shop tea B 5.00;", "", "Shop fee B 5.00;", *["a line of small print"] * 80]
    client = Reader(Layout(False, False, False, 10**9, False, False)).client()
    found = client.extract("\n".join(lines), statement_of(["savings"]), windows=so.Windows(1500)).value
    assert [row.card for row in found.savings] == ["2222", "2222"]


@pytest.mark.parametrize(("label", "is_refused"), [("tea", True), ("EUR", False)])
def test_a_row_in_doubt_is_still_checked(label, is_refused):
    """Its text may come from a footer, which a later row happens to repeat, but not from a later row alone."""
    lines = ["Account: checking", "Shop fee B 5.00;", "Account: savings", "Shop fee B 5.00;", ""]
    lines += ["Shop tea B 2.00;", "", "Shop EUR B 3.00;", "Amounts in EUR"]
    text = "\n".join(lines)

    class Mislabelling(Reader):
        def _field(self, field, row, state):
            if field != "card":
                return super()._field(field, row, state)
            return label if "fee" in row[0] else row[0].split()[1]

    client = Mislabelling(Layout(False, False, False, 10**9, False, False)).client()
    if is_refused:
        with pytest.raises(so.InvalidResponseError, match="record-span"):
            client.extract(text, statement_of(["savings"]))
    else:
        result = client.extract(text, statement_of(["savings"]))
        assert [row.card for row in result.value.savings] == ["EUR", "tea", "EUR"]
        assert result.response["savings"].raw["row_spans"][0] is None
