"""Checked by mypy and pyright, and never run. A line marked `# wrong` must be an error in both."""

import datetime as dt
import enum
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, assert_type

import pydantic

import systemone as so
from systemone.testing import FakeServer

Size = Literal["s", "m"]


class Team(enum.Enum):
    BILLING = "billing"


class Tone(enum.StrEnum):
    CALM = "calm"


class Mood(pydantic.BaseModel):
    label: str


class Letter(pydantic.BaseModel):
    sender: str


assert_type(so.Client().extract("text", Mood | Letter).value, Mood | Letter)
assert_type(next(so.Client().map(["text"], Mood | Letter)).value, Mood | Letter)


class Ticket(so.Questions):
    refund = so.Noul("?")
    team = so.Choice("?", Team)
    tone = so.Choice("?", {Tone.CALM: "At ease"})
    size = so.Choice("?", Size)
    topic = so.Choice(criteria=["a", "b"])
    described = so.Choice(instructions="?", criteria={"a": "A", "b": None})
    urgency = so.Score("?", ["low", "high"])
    stamp = so.Box("?")
    order = so.Text("?")
    ratio = so.Number("?")
    count = so.Number("?", integer=True)
    paid = so.Number("?", unit="USD", decimals=2)
    day = so.Date("?")
    hour = so.Time("?")
    moment = so.DateTime("?")
    delay = so.Duration("?", unit="days", integer=True)
    names = so.List("?", items="text")
    prices = so.List("?", items="number", decimals=2)
    days = so.List("?", items="date")
    cost = so.Estimate("?", min=0, max=9, step=1)
    due = so.Estimate("?", min=dt.date(2026, 1, 1), max=dt.date(2027, 1, 1), step="month")
    sales = so.Forecast("?", min=0, max=9, horizon=2)
    mood = so.Extension("acme:mood", answer=Mood)
    other = so.Extension("acme:other", {"a": 1})


class Frame:
    columns: list[str]


class Holder:
    question = so.Noul("?")


def answers(client: so.Client) -> None:
    response = client.ask("text", Ticket)
    ticket = assert_type(response.answers, Ticket)
    assert_type(ticket.refund.value, bool)
    assert_type(ticket.team.value, Team)
    assert_type(ticket.team.probabilities, Mapping[Team, float])
    assert_type(ticket.tone.value, Tone)
    assert_type(ticket.size.value, Size)
    assert_type(ticket.topic.value, str)
    assert_type(ticket.described.value, str)
    assert_type(ticket.urgency.level, int)
    assert_type(ticket.stamp.value, so.BoxCoordinates)
    assert_type(ticket.order.value, str | None)
    assert_type(ticket.order.span, so.Span | None)
    assert_type(ticket.ratio.value, float | None)
    assert_type(ticket.count.value, int | None)
    assert_type(ticket.paid.value, Decimal | None)
    assert_type(ticket.day.value, dt.date | None)
    assert_type(ticket.hour.value, dt.time | None)
    assert_type(ticket.moment.value, dt.datetime | None)
    assert_type(ticket.delay.value, int | None)
    assert_type(ticket.names.value, list[str])
    assert_type(ticket.prices.value, list[Decimal])
    assert_type(ticket.days.value, list[dt.date])
    assert_type(ticket.cost.p90, float)
    assert_type(ticket.due.value, dt.date)
    assert_type(ticket.sales.steps, list[so.Distribution[float]])
    assert_type(ticket.mood.value, Mood)
    assert_type(ticket.other.value, dict[str, Any])
    assert_type(response[Ticket.team], so.ChoiceAnswer[Team])
    assert_type(response.answer("team", so.ChoiceAnswer).confidence, float)
    assert_type(Holder().question, so.Noul)
    print(ticket.taem)  # wrong
    print(ticket.refund.span)  # wrong
    print(ticket.paid.value + 1)  # wrong
    so.Duration("?", unit="eons")  # wrong
    client.ask("text", Holder)  # wrong


def kit(client: so.Client, frame: Frame) -> None:
    assert_type(client.extract("text", Mood).value, Mood)
    assert_type(client.annotate(frame, Ticket, state="body"), Frame)
    for outcome in client.map(["text"], Ticket):
        assert_type(outcome.response.answers, Ticket)
    assert_type(so.fit_threshold([0.5], [True]).threshold, float | None)
    assert_type(FakeServer({"team": Team.BILLING}).client(), so.Client)
    client.extract("text", Ticket)  # wrong


async def async_kit(client: so.AsyncClient) -> None:
    assert_type((await client.extract("text", Mood, timeout=5)).value, Mood)
    async for outcome in client.map(["text"], Ticket):
        assert_type(outcome.response.answers.team.value, Team)


async def mappings(client: so.AsyncClient) -> None:
    paid = so.Number("?", decimals=2)
    mixed = {"paid": paid, "spam": so.Noul("?"), "wire": {"type": "text"}}
    response = await client.ask({"a": 1}, mixed)
    assert_type(response.answers, Mapping[str, so.Answer])
    assert_type(response[paid].value, Decimal | None)
    assert_type((await client.ask("text", Ticket)).answers, Ticket)


async def rows(client: so.Client, other: so.AsyncClient, emails: list[tuple[str, list[str]]]) -> None:
    for outcome in client.map(emails, Ticket, state=lambda email: email[0]):
        assert_type(outcome.value, Ticket)
    async for filled in other.map(["text"], Mood):
        assert_type(filled.value, Mood)
    for asked in client.map(emails, lambda email: {"account": so.Choice("Which?", email[1])}):
        assert_type(asked.response["account"], so.Answer)
    assert_type(client.with_fallback(client).with_escalation(client), so.Client)
    client.with_fallback(other)  # wrong


class Large(so.Questions):
    team = so.Pick("?", Team, group=10)
    account = so.Pick("?", ["a", "b"])
    category = so.Taxonomy("?", [("a", "b")])
    lines = so.Records("?", {"item": so.Text()})


def large(client: so.Client) -> None:
    answers = client.ask("text", Large, windows=so.Windows(100)).answers
    assert_type(answers.team.value, Team)
    assert_type(answers.account.ranked, list[tuple[str, float]])
    assert_type(answers.category.at_least(0.9), tuple[str, ...])
    assert_type(answers.lines, so.RecordsAnswer)
    response = so.Response.from_dict({}, Large)
    assert_type(response.answers.team.value, Team)
    assert_type(response.answer("n", so.NumberAnswer).value, int | float | Decimal | None)
    assert_type(response.answer("n", so.DurationAnswer).value, int | float | Decimal | None)
    assert_type(response.answer("n", so.TextAnswer).value, str | None)


def slips(client: so.Client, frame: Frame, thresholds: so.Thresholds, verdict: so.Verdict) -> None:
    response = client.ask("text", Large)
    print(response.usage.input_tokns)  # wrong
    client.annotate(frame, Large, state=["subject", "body"])
    client.annotate("text", Large, state="body")  # wrong
    client.annotate(frame, int, state="body")  # wrong
    client.annotate(frame, Large, state=3.5)  # wrong
    assert_type(thresholds.accepts(response, Large.team), bool)
    assert_type(thresholds.accepts(response), bool)
    assert_type(verdict.decide(response).probability, float | None)
    assert_type(response.answer("total", so.NumberAnswer).span, so.Span | None)
