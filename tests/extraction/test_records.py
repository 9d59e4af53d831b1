"""Line items."""

import datetime as dt
from decimal import Decimal
from typing import Literal

import polars as pl
import pydantic
import pytest
from samples import Team
from support import URL, reply, sent

import systemone as so
from systemone.testing import FakeServer, ScriptError

INVOICE = "Lamp 12.50\nRug 80.00\nLamp 12.50"
LINES = so.Records(
    "Each line",
    {
        "item": so.Text("What was bought"),
        "net amount": so.Number(decimals=2),
        "taxed": so.Noul(),
        "team": so.Choice(criteria={Team.BILLING: "Fees", Team.SHIPPING: None}),
    },
)
ROW = {"item": "Lamp", "net_amount": 12.5, "taxed": None, "team": "billing"}
ANSWER = {
    "type": "list",
    "value": [ROW],
    "property_spans": [{"item": [0, 4], "net_amount": [5, 10], "taxed": None}],
    "confidences": [0.8],
    "confidence": 0.8,
    "valid": True,
    "complete": True,
}


@pytest.fixture
def ask(make_client, httpx_mock):
    def ask_one(**changes):
        httpx_mock.add_response(json={"result": reply({"lines": ANSWER | changes}), "success": True})
        return make_client("cloudflare", url=URL, validation="strict").ask(INVOICE, {"lines": LINES})[LINES]

    return ask_one


def test_rows_are_typed_and_have_spans(ask, httpx_mock):
    answer = ask()
    assert answer.value == [{"item": "Lamp", "net amount": Decimal("12.50"), "taxed": None, "team": Team.BILLING}]
    assert (answer.spans[0]["net amount"], answer.spans[0]["team"]) == (so.Span(5, 10, "12.50"), None)
    assert answer.confidences == [0.8]
    assert sent(httpx_mock)["fields"]["lines"] == {
        "type": "list",
        "instructions": "Each line",
        "items": {
            "type": "object",
            "properties": {
                "item": {"type": "text", "instructions": "What was bought"},
                "net_amount": {"type": "number", "decimals": 2, "instructions": "net amount"},
                "taxed": {"type": "boolean"},
                "team": {"type": "enum", "enum": ["billing", "shipping"], "instructions": "team\nbilling: Fees"},
            },
        },
    }


def test_spans_and_rows_may_be_absent(ask):
    assert ask(property_spans=None).spans is None
    assert ask(value=None).value == []


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"value": [ROW | {"net_amount": "12.50"}]}, "record-fields"),
        ({"value": [ROW | {"net_amount": True}]}, "record-fields"),
        ({"value": [ROW | {"net_amount": 12.505}]}, "number-format"),
        ({"value": [ROW | {"team": "sales"}]}, "record-fields"),
        ({"value": [ROW | {"taxed": 1}]}, "record-fields"),
        ({"value": [{"item": "Lamp"}]}, "record-fields"),
        ({"value": [ROW, ROW]}, "list-spans"),
        ({"property_spans": [{"net_amount": [5, 99]}]}, "span-range"),
        ({"complete": False}, "unfinished"),
    ],
)
def test_a_faulty_row_is_an_error(ask, changes, rule):
    with pytest.raises(so.InvalidResponseError, match=rule):
        ask(**changes)


@pytest.mark.parametrize("fields", [{}, {"days": so.List()}, {"a": so.Noul(threshold=0.2)}, {"a": {"type": "?"}}])
def test_fields_that_cannot_be_asked_are_refused(fields):
    with pytest.raises(so.InvalidRequestError, match="fields"):
        so.Records("?", fields)


class Line(pydantic.BaseModel):
    item: str = pydantic.Field(alias="Item", description="What was bought")
    amount: Decimal
    kind: Literal["goods", "fee"] = "goods"
    note: str | None


class Invoice(pydantic.BaseModel):
    lines: list[Line]


ROWS = [
    {"item": "Lamp", "amount": 12.5},
    {"item": "Rug", "amount": 80, "kind": "fee"},
    {"item": "Lamp", "amount": 12.5},
]


def test_extract_fills_a_list_of_models(fake_client):
    result = fake_client(FakeServer({"lines": ROWS})).extract(INVOICE, Invoice)
    assert result.value.lines[:2] == [
        Line(Item="Lamp", amount=Decimal("12.5"), note=None),
        Line(Item="Rug", amount=80, kind="fee", note=None),
    ]
    assert [row["item"].start for row in result.response["lines"].spans] == [0, 11, 21]
    page = result.response._repr_html_()
    assert "3 rows" in page and page.count("<mark") == 6


def test_extract_names_the_row_that_lacks_a_value():
    with pytest.raises(so.ExtractionError) as caught:
        FakeServer({"lines": [ROWS[0], {"item": "Rug"}]}).client().extract(INVOICE, Invoice)
    assert caught.value.fields == ("lines[1].amount",)


def test_extract_refuses_a_row_with_a_list():
    model = pydantic.create_model("Statement", lines=list[pydantic.create_model("Entry", day=list[dt.date])])
    with pytest.raises(so.InvalidRequestError, match=r"lines\.day.*not list.*SkipJsonSchema"):
        FakeServer().client().extract(INVOICE, model)


def test_a_script_with_an_unknown_field_is_refused():
    with pytest.raises(ScriptError, match="fields"):
        FakeServer({"lines": [{"itme": "Lamp"}]}).client().ask(INVOICE, {"lines": LINES})


def test_a_frame_gets_a_list_of_structs():
    server = FakeServer({"lines": [{"item": "Lamp", "net amount": 12.5, "team": Team.BILLING}]})
    table = server.client().annotate(pl.DataFrame({"text": [INVOICE]}), {"lines": LINES}, state="text")
    assert table["lines"].to_list() == [
        [{"item": "Lamp", "net amount": Decimal("12.50"), "taxed": None, "team": "billing"}]
    ]
