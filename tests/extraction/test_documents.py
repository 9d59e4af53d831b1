"""Invoices, statements and unions, on every extraction provider."""

import dataclasses
import datetime as dt
import json
from decimal import Decimal
from typing import Annotated, Literal

import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bookkeeper import Bookkeeper, Document
from pydantic import AfterValidator, BaseModel, Field, model_validator
from support import PNG

import systemone as so
from systemone.testing import FakeServer


class Line(BaseModel):
    item: str
    amount: Decimal = Field(decimal_places=2)


class Invoice(BaseModel):
    """A request for payment."""

    number: str
    due: dt.date
    currency: Literal["EUR", "USD"]
    paid: bool
    lines: list[Line]


class Party(BaseModel):
    name: str
    city: str | None


class Entry(BaseModel):
    day: dt.date
    at: dt.time | None
    amount: Decimal = Field(decimal_places=2)
    way: Literal["card", "transfer"]
    party: Party | None


class Statement(BaseModel):
    account: str
    entries: list[Entry]


class Letter(BaseModel):
    kind: Literal["letter"]
    sender: str


class Mail(BaseModel):
    content: Invoice | Letter | None


INVOICE = Document(
    "Invoice A-114, in EUR, due 2027-02-01. Paid.",
    {"number": "A-114", "due": "2027-02-01", "currency": "EUR", "paid": True}
    | dict.fromkeys(["What kind of document is this?", "which kind is it?"], "Invoice"),
    {"Lamp 12.5": {"item": "Lamp", "amount": 12.5}, "Rug 80.25": {"item": "Rug", "amount": 80.25}},
)
FILLED_INVOICE = Invoice(
    number="A-114",
    due=dt.date(2027, 2, 1),
    currency="EUR",
    paid=True,
    lines=[Line(item="Lamp", amount="12.50"), Line(item="Rug", amount="80.25")],
)


def statement(count):
    rows, entries = {}, []
    for number in range(count):
        day, amount = f"2026-12-{number % 28 + 1:02}", -number - 0.25
        if number % 2:
            rows[f"{day} transfer {amount};"] = {"day": day, "amount": amount, "way": "transfer"}
            entries.append(Entry(day=day, at=None, amount=str(amount), way="transfer", party=None))
        else:
            facts = {"day": day, "at": "09:30", "amount": amount, "way": "card", "name": "Café"}
            rows[f"{day} 09:30 card Café {amount};"] = facts
            entries.append(
                Entry(day=day, at="09:30", amount=str(amount), way="card", party={"name": "Café", "city": None})
            )
    return Document("Account PT50", {"account": "PT50"}, rows), Statement(account="PT50", entries=entries)


CASES = {
    "invoice": (Invoice, INVOICE, FILLED_INVOICE),
    "statement": (Statement, *statement(3)),
    "union": (Letter | Invoice, INVOICE, FILLED_INVOICE),
}
PDF = so.File(b"%PDF-1.7 ...", "application/pdf")
# The requests for an invoice, a statement and a union, as docs/extract.md has them.
REQUESTS = {
    ("bkper", "text"): (3, 3, 4),
    ("bkper", "image"): (3, 3, 4),
    ("cloudflare", "text"): (2, 3, 3),
    ("cloudflare", "image"): (2, 3, 3),
    ("cloudflare", "pdf"): (1, 2, 2),
    ("openrouter", "text"): (3, 3, 4),
    ("openrouter", "image"): (3, 3, 4),
    ("open-systemone", "text"): (2, 2, 3),
    ("open-systemone", "image"): (2, 2, 3),
    ("open-systemone", "pdf"): (2, 2, 3),
}


@pytest.fixture
def connect(make_client, monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "acct")

    def client_of(server, **options):
        if server.provider == "open-systemone":
            options |= {"base_url": "http://model.invalid", "model": "m"}
        return make_client(server.provider, api_key="k", transport=httpx.MockTransport(server), **options)

    return client_of


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("provider", "medium"), REQUESTS)
def test_a_document_fills_its_model(connect, provider, medium, case, tmp_path):
    into, document, filled = CASES[case]
    server = Bookkeeper(provider, document)
    client = connect(server, cache=tmp_path / "cache")
    state = {"text": document.text, "image": so.Image(PNG), "pdf": PDF}[medium]
    result = client.extract(state, into)
    assert result.value == client.extract(state, into).value == filled
    assert len(server.requests) == REQUESTS[provider, medium][list(CASES).index(case)]
    stored = json.loads(json.dumps(result.response.to_dict()))
    assert so.Extraction.from_dict(stored, into).value == filled
    assert so.Response.from_dict(stored).values == result.response.values
    assert "rows" in result._repr_html_()


def test_a_boolean_from_a_pdf_has_no_invented_probability(connect):
    client = connect(Bookkeeper("cloudflare", INVOICE))
    response = client.extract(PDF, Invoice).response
    assert not hasattr(response["paid"], "noul")
    assert (response["currency"].probabilities, response["currency"].confidence) == ({}, 0.8)
    table = client.annotate(pl.DataFrame({"n": [1]}), Invoice, state=lambda row: PDF)
    assert table.select("paid", "paid_p", "currency").row(0) == (True, None, "EUR")
    with pytest.raises(so.UnsupportedParameterError):
        client.ask(PDF, {"paid": so.Noul()})


@pytest.mark.parametrize(("threshold", "expected"), [(0.7, True), (0.9, False)])
def test_a_yes_from_a_pdf_must_reach_the_fields_threshold(connect, threshold, expected):
    class Paid(BaseModel):
        paid: Annotated[bool, so.Noul(threshold=threshold)]

    assert connect(Bookkeeper("cloudflare", INVOICE)).extract(PDF, Paid).value.paid is expected


@pytest.mark.parametrize("into", [Invoice, Statement])
def test_a_pdf_is_refused_before_sending_where_the_model_does_not_read_it(connect, into):
    server = Bookkeeper("openrouter", INVOICE)
    with pytest.raises(so.UnsupportedParameterError, match="does not read application/pdf"):
        connect(server).extract(PDF, into)
    assert server.requests == []


def test_a_field_that_was_read_from_another_row_is_an_error(connect):
    server = Bookkeeper("bkper", INVOICE)
    server.is_shifted = True
    with pytest.raises(so.InvalidResponseError, match=r"lines\.value\[1\]\.amount.*another row") as caught:
        connect(server).extract(INVOICE.text, Invoice)
    assert caught.value.question == "lines" and len(caught.value.replies) == 3
    lenient = connect(server, validation="lenient").extract(INVOICE.text, Invoice).response
    assert {violation.rule for violation in lenient.violations} == {"record-span"}


def test_equal_rows_are_each_kept_with_their_own_spans(connect):
    class Twice(Bookkeeper):
        def _answer(self, question, text):
            if question["type"] == "list":
                return {"type": "list", "value": ["Lamp 12.5"] * 2, "spans": [[0, 9], [10, 19]], "confidence": 1}
            return super()._answer(question, text)

    lines = so.Records("Lines", {"item": so.Text()})
    server = Twice("bkper", INVOICE)
    answer = connect(server).ask("Lamp 12.5\nLamp 12.5", {"lines": lines})[lines]
    assert [row["item"].start for row in answer.spans] == [0, 10]
    [listed], (first, second) = (
        [one["instructions"] for one in body["questions"].values()] for body in server.requests
    )
    assert listed.startswith("Lines\nList each row") and "1 of 2 equal" in first and "2 of 2 equal" in second


def test_a_table_is_as_sure_as_its_least_sure_cell_and_as_whole_as_its_least_whole_request():
    server = Bookkeeper("bkper", INVOICE)

    def handle(request):
        body = server(request).json()
        for answer in body["answers"].values():
            answer |= {"confidence": 0.3 if answer["value"] == "Rug" else 0.9, "p_null": 0}
        return httpx.Response(200, json=body | {"truncated": len(server.requests) == 1})

    client = so.Client("bkper", api_key="k", allow_truncation=True, transport=httpx.MockTransport(handle))
    response = client.ask(INVOICE.text, {"lines": so.Records("Lines", {"item": so.Text(), "amount": so.Number()})})
    assert (list(response["lines"].confidences), response["lines"].confidence) == ([0.9, 0.3], 0.3)
    assert response.truncated is True


@pytest.mark.parametrize("is_shifted", [False, True])
def test_a_fields_span_is_placed_in_its_row_though_the_server_counted_into_its_own_copy(is_shifted):
    server = Bookkeeper("bkper", INVOICE)
    server.is_shifted = is_shifted

    def handle(request):
        body = server(request).json()
        if len(server.requests) == 2:
            body["state_text"] = "> " + INVOICE.text
            for answer in body["answers"].values():
                answer["span"] = [offset + 2 for offset in answer["span"]]
        return httpx.Response(200, json=body)

    client = so.Client("bkper", api_key="k", validation="lenient", transport=httpx.MockTransport(handle))
    response = client.ask(INVOICE.text, {"lines": so.Records("Lines", {"amount": so.Number()})})
    starts = [row["amount"] and row["amount"].start for row in response["lines"].spans]
    assert starts == [INVOICE.text.index("12.5"), None if is_shifted else INVOICE.text.index("80.25")]
    assert len(response.violations) == is_shifted


@pytest.mark.parametrize(("limits", "requests"), [(so.Limits(), 2), (so.Limits(context=8000), 7)])
def test_rows_share_requests_as_far_as_the_models_context_allows(connect, limits, requests):
    document, _ = statement(120)
    server = Bookkeeper("bkper", document)
    lines = so.Records("Lines", {"day": so.Date(), "amount": so.Number()})
    assert len(connect(server, limits=limits).ask(document.text, {"lines": lines})[lines].value) == 120
    assert len(server.requests) == requests


def test_an_error_about_a_rows_field_names_the_table():
    server = Bookkeeper("bkper", INVOICE)

    def handle(request):
        body = server(request).json()
        body["answers"] = {name: answer for name, answer in body["answers"].items() if answer["value"] != "Rug"}
        return httpx.Response(200, json=body)

    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle))
    with pytest.raises(so.InvalidResponseError) as caught:
        client.ask(INVOICE.text, {"lines": so.Records("Lines", {"item": so.Text()})})
    assert (caught.value.question, len(server.requests)) == ("lines", 2)


@pytest.mark.parametrize("provider", ["bkper", "cloudflare"])
@pytest.mark.soak
def test_a_long_statement_is_split_to_fit(connect, provider):
    document, filled = statement(500)
    server = Bookkeeper(provider, document)
    assert connect(server).extract(document.text, Statement).value == filled
    assert max(len(json.dumps(body)) for body in server.requests) < 3 * 65_000 and len(server.requests) < 30


def test_rows_that_are_too_many_for_a_request_are_halved():
    document, filled = statement(8)
    server = Bookkeeper("open-systemone", document)

    def handle(request):
        return httpx.Response(413) if len(json.loads(request.content)["questions"]) > 12 else server(request)

    client = so.Client("open-systemone", url="http://model.invalid", model="m", transport=httpx.MockTransport(handle))
    assert client.extract(document.text, Statement).value == filled


@pytest.mark.parametrize("provider", ["bkper", "cloudflare"])
def test_windows_give_each_row_once_and_the_option_that_one_of_them_found(connect, provider):
    rows = {
        f"Part{number:02} {number}.75;": {"item": f"Part{number:02}", "amount": number + 0.75} for number in range(60)
    }
    document = Document(INVOICE.text.partition("\n")[0], INVOICE.facts, rows)
    client = connect(Bookkeeper(provider, document))
    result = client.extract(document.text, Letter | Invoice, windows=so.Windows(300, overlap=60))
    assert result.value == client.extract(document.text, Invoice).value
    assert provider != "bkper" or len(result.response["Invoice.lines"].confidences) == 60
    spans = [row["item"] for row in result.response["Invoice.lines"].spans]
    assert [document.text[span.start : span.end] for span in spans] == [line.item for line in result.value.lines]
    assert so.Extraction.from_dict(result.response.to_dict(), Letter | Invoice).value == result.value


def test_windows_that_find_different_options_say_so_and_none_is_no_value():
    class Priced(BaseModel):
        currency: Literal["EUR", "USD"]

    server = FakeServer({"currency": lambda text: next((one for one in ("EUR", "USD") if one in text), None)})
    filler, windows = "Nothing here.\n" * 40, so.Windows(300, overlap=20)
    response = server.client().extract(f"EUR\n{filler}USD", Priced, windows=windows).response
    assert response["currency"].confidence == 0.5 and response.violations[0].rule == "windows-disagree"
    with pytest.raises(so.ExtractionError, match="currency"):
        server.client().extract(filler, Priced, windows=windows)


LETTER = Letter(kind="letter", sender="Ann")


def test_a_union_asks_which_and_then_only_that_members_fields():
    server = FakeServer(LETTER)
    assert server.client().extract("From Ann", Invoice | Letter).value == LETTER
    which, fields = (request["questions"] for request in server.requests)
    assert which["member"]["criteria"] == {"Invoice": "A request for payment.", "Letter": "letter"}
    assert list(fields) == ["Letter.sender"]


@pytest.mark.parametrize("content", [LETTER, FILLED_INVOICE, None])
def test_a_union_may_be_a_field(content):
    assert FakeServer(Mail(content=content)).client().extract("text", Mail).value == Mail(content=content)


def test_the_member_that_was_chosen_is_kept_where_another_would_fit_too():
    first, second = (dataclasses.make_dataclass(name, [("total", int)]) for name in ("Bill", "Receipt"))
    holder = dataclasses.make_dataclass("Holder", [("paper", first | second)])
    client = FakeServer({"paper": "Receipt", "paper.Receipt.total": 3}).client()
    assert client.extract("3", holder).value.paper == second(3)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_has_the_member_and_every_members_columns(make):
    client = FakeServer(lambda state: LETTER if state == "Ann" else FILLED_INVOICE).client()
    frame = make({"s": ["Ann", "bill"], "is": ["letter", "Invoice"], "from": ["ann", None]})
    report = client.evaluate(frame, Invoice | Letter, state="s", labels={"member": "is", "Letter.sender": "from"})
    table = pa.table(report.table).select(["member", "Letter.sender", "Invoice.paid", "error"])
    assert [list(row.values()) for row in table.to_pylist()] == [
        ["Letter", "Ann", None, None],
        ["Invoice", None, True, None],
    ]
    assert report["member"].accuracy == 1
    assert pa.table(report.table)["Letter.sender_correct"].to_pylist() == [True, None]  # an invoice has no sender


def test_rows_with_dates_and_nested_models_go_in_a_frame():
    _, filled = statement(2)
    table = FakeServer(filled).client().annotate(pl.DataFrame({"s": ["text"]}), Statement, state="s")
    assert table["entries"].to_list() == [filled.model_dump()["entries"]]


def test_a_field_that_fails_leaves_the_rows_other_columns_filled():
    class Order(BaseModel):
        number: str
        total: int = Field(gt=0)
        due: dt.date
        lines: list[Line]

    server = FakeServer({"number": "A", "total": -1, "due": None, "lines": [{"item": "Rug", "amount": 2}]})
    (row,) = server.client().annotate(pl.DataFrame({"s": ["text"]}), Order, state="s").to_dicts()
    assert (row["number"], row["total"], row["total_confidence"], row["due"]) == ("A", None, None, None)
    assert row["lines"] == [{"item": "Rug", "amount": 2}] and "due:" in row["error"] and "total:" in row["error"]


def test_a_set_of_options_can_have_its_own_threshold():
    class Tagged(BaseModel):
        tags: Annotated[set[Literal["late", "broken"]], so.Noul(threshold=0.8)]

    assert FakeServer({"tags.late": 0.7, "tags.broken": 0.9}).client().extract("text", Tagged).value.tags == {"broken"}


@pytest.mark.parametrize("pack", [None, 4])
def test_a_row_without_questions_is_empty(pack):
    server, frame = FakeServer({"q": True}), pl.DataFrame({"s": ["", "ask", "skip"]})

    def questions(state):
        return {"q": so.Noul()} if state == "ask" else {}

    table = server.client().annotate(frame, lambda row: questions(row["s"]), state="s", pack=pack)
    assert table.select("q", "error").rows() == [(None, None), (True, None), (None, None)]
    (outcome,) = server.client().map(["skip"], questions)
    assert (outcome.response.values, outcome.response.model, len(server.requests)) == ({}, None, 1)
    assert so.Response.from_dict(outcome.response.to_dict()).values == {}


class Cents(BaseModel):
    party: Party | None
    note: str
    total: int = Field(gt=0)

    @model_validator(mode="after")
    def in_cents(self):
        assert self.total != 13, "unlucky"
        self.total *= 100
        return self


class Envelope(BaseModel):
    content: Letter | Cents


def cents(total):
    fields = {"party": None, "note": "hi", "total": total}
    return FakeServer({"member": "Cents", "Cents": fields, "content": "Cents", "content.Cents": fields}).client()


def test_a_members_validators_run_once_and_so_do_the_unions():
    assert cents(4).extract("text", Envelope).value.content.total == 400
    assert cents(4).extract("text", Annotated[Letter | Cents, AfterValidator(lambda one: one.total + 1)]).value == 401
    with pytest.raises(so.ExtractionError, match="unlucky"):
        cents(13).extract("text", Envelope)


def test_a_field_that_fails_leaves_its_members_other_columns_filled():
    (row,) = cents(-4).annotate(pl.DataFrame({"s": ["text"]}), Envelope, state="s").to_dicts()
    assert (row["content"], row["content.Cents.note"], row["content.Cents.total"]) == ("Cents", "hi", None)
    assert "no value" not in row["error"]


def test_a_rows_boolean_that_is_not_stated_keeps_its_default(connect):
    class Flagged(BaseModel):
        taxed: bool = True
        paid: bool | None
        void: bool

    holder = dataclasses.make_dataclass("Holder", [("lines", list[Flagged])])
    lines = connect(Bookkeeper("bkper", INVOICE)).extract(INVOICE.text, holder).value.lines
    assert lines == [Flagged(taxed=True, paid=None, void=False)] * 2


def test_a_tagged_union_with_aliases_is_filled():
    class Card(BaseModel):
        kind: Literal["card"] = Field(alias="type")
        last_digits: str = Field(alias="lastDigits")

    class Cash(BaseModel):
        kind: Literal["cash"] = Field(alias="type")

    class Payment(BaseModel):
        way: Annotated[Cash | Card, Field(discriminator="kind")]

    for way in (Card(type="card", lastDigits="4421"), Cash(type="cash")):
        assert FakeServer(Payment(way=way)).client().extract("4421", Payment).value.way == way
