"""Answers and responses as pydantic types."""

import datetime as dt
import json
from decimal import Decimal

import fastapi
import jsonschema
import openapi_spec_validator
import pydantic
import pytest
import samples
from fastapi.testclient import TestClient
from samples import Team

import systemone as so
from systemone.testing import MISSING, FakeServer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

STATE = "PRIVATE: Ann paid 12.50 for a lamp."


class Ticket(so.Questions):
    refund = so.Noul()
    team = so.Choice("?", Team)
    paid = so.Number(decimals=2)
    account = so.Pick("?", ["a", "b"])
    category = so.Taxonomy("?", [("a", "b"), ("c",)])
    lines = so.Records("?", {"item": so.Text(), "team": so.Choice("?", Team)})


SCRIPT = {
    "refund": True,
    "team": Team.BILLING,
    "paid": 12.5,
    "account": "b",
    "category": ["a", "b"],
    "lines": [{"item": "lamp", "team": "shipping"}],
}


@pytest.fixture
def response():
    return (
        FakeServer(SCRIPT, model="jev-9", usage={"input_tokens": 70}, cost=0.25).client().ask({"text": STATE}, Ticket)
    )


@pytest.mark.parametrize("annotation", [Ticket, so.Response[Ticket], so.Response, so.ChoiceAnswer[Team]], ids=str)
def test_fastapi_returns_it_with_a_real_schema(response, annotation):
    returned = {Ticket: response.answers, so.ChoiceAnswer[Team]: response["team"]}.get(annotation, response)
    app = fastapi.FastAPI()
    app.get("/", response_model=annotation)(lambda: returned)
    served, document = TestClient(app).get("/"), app.openapi()
    openapi_spec_validator.validate(document)
    schema = document["paths"]["/"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator({**schema, "components": document["components"]})
    assert validator.is_valid(served.json())
    assert not validator.is_valid(json.loads(served.text.replace('"confidence":1.0', '"confidence":"high"')))
    assert '"value":"billing"' in served.text and "PRIVATE" not in served.text and "raw" not in served.text


def test_a_response_is_a_field_that_reads_back(response):
    model = pydantic.create_model("Audit", response=so.Response[Ticket])
    text = model(response=response).model_dump_json()
    shown = json.loads(text)["response"]
    assert (shown["answers"]["paid"]["value"], shown["usage"]["cost"]) == ("12.50", 0.25)
    assert shown["answered_by"]["team"] == {"provider": "custom", "model": "jev-9"}
    again = model.model_validate_json(text).response
    assert (again.values, again.answers.paid.span, again.usage) == (
        response.values,
        response["paid"].span,
        response.usage,
    )
    assert again.answers.team.probabilities == {Team.BILLING: 1, Team.SHIPPING: 0}
    assert so.Response.from_dict(again.to_dict(), Ticket).values == response.values
    assert again.answers == response.answers


@pytest.mark.parametrize("change", [{"value": "sales"}, {"value": "shipping"}, {"confidence": -3}], ids=str)
def test_an_impossible_answer_is_not_read_back(response, change):
    adapter = pydantic.TypeAdapter(Ticket)
    data = adapter.dump_python(response.answers, mode="json")
    with pytest.raises(pydantic.ValidationError):
        adapter.validate_python({**data, "team": data["team"] | change})


def test_a_route_without_a_type_serves_the_answers_and_nothing_raw(response):
    app = fastapi.FastAPI()
    app.get("/")(lambda: {"whole": response, "answers": response.answers})
    served = TestClient(app).get("/")
    assert served.json()["whole"] == served.json()["answers"]
    assert served.json()["whole"]["refund"] == {"value": True, "noul": 1}


@pytest.mark.parametrize(("question", "wire", "expected"), samples.CASES)
def test_every_type_is_a_field_that_reads_back(ask, question, wire, expected):
    answer = ask(question, wire)["q"]
    declared = type("One", (so.Questions,), {"q": question})
    adapter = pydantic.TypeAdapter(declared)
    for annotation in (type(answer), so.Answer):
        alone = pydantic.TypeAdapter(annotation)
        text = alone.dump_json(alone.validate_python(answer))
        assert type(alone.validate_json(text)) is type(answer)
    again = adapter.validate_json(f'{{"q": {text.decode()}}}').q
    assert again == answer
    assert adapter.json_schema(mode="serialization")["$defs"]["One_q"]["properties"]["value"]


def test_it_serialises_alike_where_no_type_is_declared(response):
    untyped = pydantic.TypeAdapter(dict[str, object])
    for kind, value in [(so.Response[Ticket], response), (Ticket, response.answers), (so.Answer, response["team"])]:
        assert untyped.dump_json({"a": value}) == pydantic.TypeAdapter(dict[str, kind]).dump_json({"a": value})


def test_an_answers_type_argument_types_its_value():
    model = pydantic.create_model("Row", paid=so.NumberAnswer[Decimal], due=so.DateAnswer)
    rest = {"guess": None, "span": None, "p_null": 0, "confidence": 1}
    row = model(paid={"type": "number", "value": "1.10", **rest}, due={"type": "date", "value": "2026-03-01", **rest})
    assert (row.paid.value, row.due.value) == (Decimal("1.10"), dt.date(2026, 3, 1))


def test_a_response_without_its_questions_cannot_be_read_back(response):
    adapter = pydantic.TypeAdapter(so.Response)
    with pytest.raises(pydantic.ValidationError, match=r"Response\[Ticket\]"):
        adapter.validate_json(adapter.dump_json(response))


def test_a_script_can_leave_an_answer_out():
    with pytest.raises(so.InvalidResponseError, match="was not answered") as caught:
        FakeServer(SCRIPT | {"paid": MISSING}).client().ask(STATE, Ticket)
    assert caught.value.question == "paid"


def test_an_extraction_and_an_outcome_show_their_response():
    client = FakeServer({"name": "<Ann>"}).client()
    extraction = client.extract("by <Ann>", pydantic.create_model("Person", name=str))
    good, bad = client.map(["by <Ann>", None], {"name": so.Text()})
    for shown in (extraction, good):
        assert shown.response._repr_html_() in shown._repr_html_() and "<Ann>" not in shown._repr_html_()
    assert "InvalidRequestError" in bad._repr_html_()


@pytest.mark.parametrize(
    ("question", "scripted", "change", "is_wrong_alone"),
    [
        (so.Noul(), True, {"noul": 0.01}, False),
        (so.Score("?", ["low", "high"]), 1, {"value": 99}, True),
        (so.Score("?", ["low", "high"]), 1, {"legend": {"0": "high", "1": "low"}}, False),
        (so.Choice("?", ["a", "b"]), "a", {"probabilities": {"a": 0, "b": 1}}, True),
        (so.Pick("?", ["a", "b"]), "a", {"probabilities": {"a": 1, "b": 1}}, True),
        (so.Taxonomy("?", ["a", "b"]), ["a"], {"value": ["c"]}, False),
        (so.Text(), "Ann", {"value": "Bo"}, True),
        (so.Text(), "Ann", {"p_null": 0.9}, False),
        (so.Text(), "Ann", {"span": {"start": 0, "end": 3, "text": "Bob"}}, False),
        (so.Number(decimals=2), 1.5, {"value": "1.505"}, False),
        (so.Estimate(min=0, max=9), 5, {"p10": 7}, True),
        (so.Forecast(min=0, max=9, horizon=1), [5], {"value": [6]}, True),
        (so.Box(), so.BoxCoordinates(0, 1, 0, 1), {"value": {"top": 1, "bottom": 0, "left": 0, "right": 1}}, True),
    ],
)
def test_json_that_is_read_back_meets_the_rules_of_a_reply(question, scripted, change, is_wrong_alone):
    declared = type("One", (so.Questions,), {"q": question})
    answers = FakeServer({"q": scripted}).client().ask("Ann", declared).answers
    changed = pydantic.TypeAdapter(declared).dump_python(answers, mode="json")["q"] | change
    with pytest.raises(pydantic.ValidationError):
        pydantic.TypeAdapter(declared).validate_json(json.dumps({"q": changed}))
    if is_wrong_alone:
        with pytest.raises(pydantic.ValidationError):
            pydantic.TypeAdapter(so.Answer).validate_json(json.dumps(changed))
