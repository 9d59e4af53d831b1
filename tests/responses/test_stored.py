"""What is stored opens again, also if release 0.1.0 stored it."""

import datetime as dt
import json
import shutil
from decimal import Decimal
from typing import Literal

import pydantic
import pytest
import samples
import yaml
from stored import CALLS, DECISIONS, EVERYTHING, TEXT, VALUES
from support import PNG, ROOT, URL, YES, choice, reply, value

import systemone as so
from systemone.testing import FakeServer


@pytest.fixture
def old_cache(tmp_path):
    return shutil.copy(ROOT / "tests" / "data" / "cache-0.1.0.db", tmp_path)


@pytest.mark.parametrize("name", CALLS)
def test_an_old_cache_answers_the_same_requests_without_a_call(make_client, httpx_mock, old_cache, name):
    options, arguments = CALLS[name]
    response = make_client(api_key="a renewed key", cache=old_cache, **options).ask(**arguments)
    assert response.values == {name: VALUES[name] for name in arguments["questions"]}
    assert all(reply.cached for reply in response.replies)
    assert (response.request_id, response.usage.cost) in (("r1", 0), (None, 0))


def test_the_empty_namespace_reaches_old_rows_that_were_asked_with_headers(httpx_mock, old_cache):
    client = so.Client(url=URL, model="m", headers={"X-Team": "a"}, cache=so.Cache(old_cache, namespace=""))
    assert client.ask("with a header", DECISIONS).replies[0].cached


OLD_RESPONSES = json.loads((ROOT / "tests" / "data" / "responses-0.1.0.json").read_bytes())


@pytest.mark.parametrize("name", OLD_RESPONSES)
def test_an_old_response_opens_whole(name):
    old = OLD_RESPONSES[name]
    response = so.Response.from_dict(old, EVERYTHING)
    assert response.values == VALUES | {"paid": Decimal("1234.50")}
    assert response["who"].span.text == "Zoë"
    assert response.reply_for("who").model == old["replies"][-1]["model"]
    again = response.to_dict()
    assert {key: again[key] for key in old if key != "replies"} == {key: old[key] for key in old if key != "replies"}
    assert all(before.items() <= after.items() for before, after in zip(old["replies"], again["replies"], strict=True))


def test_the_state_gives_an_old_numbers_span_its_text():
    assert so.Response.from_dict(OLD_RESPONSES["bkper"], EVERYTHING, state=TEXT)["paid"].span.text == TEXT[9:26]


def restored(response, questions):
    return so.Response.from_dict(json.loads(json.dumps(response.to_dict(), allow_nan=False)), questions)


def same(one, other):
    return (one.to_dict(), list(map(one.__getitem__, one))) == (other.to_dict(), list(map(other.__getitem__, other)))


@pytest.mark.parametrize(("question", "answer", "expected"), samples.CASES)
def test_every_type_comes_back(ask, question, answer, expected):
    response = ask(question, answer)
    assert same(restored(response, {"q": question}), response)


def test_long_numbers_and_spans_come_back_exactly(client, httpx_mock):
    body = reply(
        {"paid": value("number", "X", guess="X", span=[9, 26]), "null": value("text", None, guess="Zoë", span=[0, 3])}
    )
    httpx_mock.add_response(text=json.dumps(body).replace('"X"', "99999999999999.99"))
    questions = {"paid": so.Number(decimals=2), "null": so.Text()}
    response = client.ask(TEXT, questions)
    again = restored(restored(response, questions), questions)
    assert (again["paid"].value, again["paid"].span.text) == (Decimal("99999999999999.99"), "99999999999999.99")
    assert same(again, response)
    assert "lamp" not in yaml.safe_dump(response.to_dict())


class Large(so.Questions):
    account = so.Pick("?", list(map(str, range(60))))
    category = so.Taxonomy("?", {"a": ["x", "y"], "b": None})
    lines = so.Records("?", {"item": so.Text()})
    late = so.Noul()


def test_derived_answers_and_who_gave_them_come_back():
    first = FakeServer({"account": "7", "category": ["a", "y"], "lines": [{"item": "lamp"}], "late": 0.5}, cost=0.5)
    strong = FakeServer({"late": True}, model="strong", cost=2)
    response = first.client().with_escalation(strong.client()).ask(TEXT, Large)
    again = restored(response, Large)
    assert same(again, response)
    assert (again.answers.lines.spans[0]["item"].text, again.usage.cost) == ("lamp", 3)
    assert [again.reply_for(name).model for name in again] == ["fake", "fake", "fake", "strong"]


def test_spans_from_windows_come_back():
    response = FakeServer({"q": ["rug"]}).client().ask(TEXT, {"q": so.List()}, windows=so.Windows(30))
    assert same(restored(response, {"q": so.List()}), response)


def test_what_lenient_validation_let_through_comes_back(ask):
    question = so.Choice("?", ["a", "b"])
    response = ask(question, choice("a", {"a": 0.1, "b": 0.9}), validation="lenient")
    assert restored(response, {"q": question}).violations == response.violations != []


@pytest.mark.parametrize(
    "questions",
    [
        {"other": so.Choice("?", ["a", "b"])},
        {"q": so.Choice("?", ["a", "b"]), "more": so.Noul()},
        {"q": so.Noul()},
        {"q": so.Choice("?", ["b", "c"])},
        {"q": so.Choice("?", ["a", "b", "c"])},
    ],
)
def test_other_questions_are_refused(questions):
    data = FakeServer({"q": "a"}).client().ask("s", {"q": so.Choice("?", ["a", "b"])}).to_dict()
    with pytest.raises(so.InvalidResponseError, match="does not fit these questions"):
        so.Response.from_dict(data, questions)


@pytest.mark.parametrize(
    "change",
    [{"replies": []}, {"replies": None}, {"answers": []}, {"evidence": {"q": {"reply": 5, "truncated": None}}}],
)
def test_damaged_data_is_refused(ask, change):
    with pytest.raises(so.InvalidResponseError, match="not what"):
        so.Response.from_dict(ask(so.Noul(), YES).to_dict() | change, {"q": so.Noul()})


def test_an_extraction_comes_back_with_its_own_types():
    model = pydantic.create_model("Order", team=Literal["billing"] | None, level=Literal[1, 2])
    filled = FakeServer({"team": None, "level": 2}).client().extract("s", model)
    again = so.Extraction.from_dict(json.loads(json.dumps(filled.response.to_dict())), model)
    assert (again.value, again.response.values) == (filled.value, {"team": None, "level": 2})


def test_a_record_alone_keeps_the_options_that_are_not_text():
    class Form(pydantic.BaseModel):
        paid: bool | None
        signed: bool | None
        copies: Literal[0, 1, "many"]

    response = FakeServer(Form(paid=False, signed=None, copies=0)).client().extract("text", Form).response
    for _ in range(2):
        response = so.Response.from_dict(json.loads(json.dumps(response.to_dict())))
        assert repr(response.values) == repr({"paid": False, "signed": None, "copies": 0})


def test_a_tree_may_have_mappings_in_its_lists():
    questions = so.load_questions(yaml.safe_load("q: {type: taxonomy, criteria: [Pets: [Fish, Dogs: [Food]], Home]}"))
    assert questions["q"].criteria == {"Pets": {"Fish": None, "Dogs": {"Food": None}}, "Home": None}


def test_questions_survive_yaml():
    questions = {**EVERYTHING, **so.dump_questions(Large), "sure": so.Noul("?", threshold=0.9)}
    dumped = so.dump_questions(questions)
    loaded = so.load_questions(yaml.safe_load(yaml.safe_dump(dumped, sort_keys=False)))
    assert (json.dumps(so.dump_questions(loaded)), loaded["sure"].threshold) == (json.dumps(dumped), 0.9)


def test_yaml_as_people_write_it():
    text = """
    late: {type: noul, threshold: 0.95, criteria: {true: After the day}}
    team: {type: choice, criteria: [billing, shipping]}
    due: {type: estimate, min: 2026-01-01, max: 2026-12-31}
    """
    server = FakeServer({"late": 0.9, "team": "billing", "due": dt.date(2026, 2, 2)})
    for questions in (so.load_questions(yaml.safe_load(text)), yaml.safe_load(text)):
        assert server.client().ask("s", questions).values == {**server.answers, "late": False}
        assert "threshold" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("text", "param", "said"),
    [
        ("team: {type: choise}", "team.type", "one of"),
        ("team: {type: choice}", "team.criteria", "required"),
        ("team: {type: choice, options: [a]}", "team.options", "criteria"),
        ("team: {type: choice, criteria: [a, no]}", "team.criteria[1]", "quotes"),
        ("late: {type: noul, treshold: 0.9}", "late.treshold", "threshold"),
        ("team: {type: choice, criteria: []}", "team.criteria", "one option"),
        ("sure: {type: score, criteria: [no, maybe]}", "sure.criteria[0]", "quotes"),
        ("sum: {type: estimate, min: 0, max: 1e6}", "sum.max", "digits"),
        ("kind: {type: taxonomy, criteria: {a: [no, z]}}", "kind.criteria.a[0]", "quotes"),
        ("kind: {type: taxonomy, criteria: [{top: Pets, sub: Dogs}]}", "kind.criteria[0]", "one label"),
        ("kind: {type: taxonomy, criteria: [a: [x], a: [z]]}", "kind.criteria[1]", "twice"),
        ("late: {type: noul, threshold: 90%}", "late.threshold", "0 to 1"),
        ("late: Is it late?", "late", "str"),
        ("on: {type: noul}", "True", "quotes"),
        ("lines: {type: records, fields: {sum: {type: number, decimals: 9}}}", "lines.fields.sum.decimals", "6"),
        ("", "questions", "mapping"),
        ("just text", "questions", "parsed first"),
    ],
)
def test_a_mistake_in_yaml_is_named_by_its_path(text, param, said):
    with pytest.raises(so.InvalidRequestError, match=said) as caught:
        so.load_questions(yaml.safe_load(text))
    assert caught.value.param == param and str(caught.value).startswith(param)


def test_a_question_with_an_image_cannot_be_dumped():
    with pytest.raises(so.InvalidRequestError, match="image"):
        so.dump_questions({"q": so.Noul(["Like", so.Image(PNG)])})
