"""Nothing that a user declares is ignored, and no input of the wrong shape becomes a different question."""

import dataclasses
import datetime as dt
import json
import pathlib
from typing import Annotated, ClassVar, Literal

import pandas as pd
import polars as pl
import pydantic
import pytest
from pydantic.json_schema import SkipJsonSchema
from support import ONE, value

import systemone as so
from systemone.testing import FakeServer, Scripted

PATHS = [("Optics", "Binoculars"), ("Optics", "Binoculars", "Opera glasses"), ("Optics", "Lenses"), ("Toys",)]
SHEET = pd.DataFrame([path + (None,) * (3 - len(path)) for path in PATHS], columns=["top", "middle", "leaf"])


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("order", [1, -1])
def test_every_listed_path_can_be_the_answer(path, order):
    questions = {"q": so.Taxonomy("?", PATHS[::order])}
    loaded = so.load_questions(json.loads(json.dumps(so.dump_questions(questions))))
    response = FakeServer({"q": Scripted(path, 0.9)}).client().ask("s", loaded)
    assert response["q"].value == path and response["q"].confidence < 1
    assert so.Response.from_dict(response.to_dict(), questions)["q"] == response["q"]


@pytest.mark.parametrize(
    "given",
    [
        SHEET.values.tolist(),
        list(SHEET.fillna("").itertuples(index=False)),
        SHEET.astype("string").to_numpy(),
        [*pl.from_pandas(SHEET).rows(), (None, None, None)],
        [line.split(">") for line in map(" > ".join, PATHS)],
        SHEET.dropna(subset="middle").groupby(["top", "middle"])["leaf"].apply(list).to_dict() | {"Toys": None},
    ],
    ids=["NaN", "blank", "NA", "None", "spaces", "groups"],
)
def test_a_sheet_gives_the_tree_that_was_meant(given):
    assert so.Taxonomy("?", given).criteria == so.Taxonomy("?", PATHS).criteria


@pytest.mark.parametrize(
    ("kind", "given", "advice"),
    [
        (so.Taxonomy, SHEET.groupby("top")["middle"].apply(list), r"\.to_dict\(\)"),
        (so.Taxonomy, ["Optics", "Optics > Lenses"], r"line\.split\(' > '\)"),
        (so.Taxonomy, ["Optics/Lenses"], r"line\.split\('/'\)"),
        (so.Taxonomy, [("Optics", "Lenses"), (None, "Filters")], "every level"),
        (so.Taxonomy, [(7, "Optics")], "column of ids"),
        (so.Taxonomy, SHEET, r"\.values\.tolist"),
        (so.Choice, pd.Series({"billing": "Charges", "shipping": "Parcels"}), r"\.to_dict\(\)"),
        (so.Score, [1, 2, 3], "in quotes"),
    ],
)
def test_another_shape_is_refused_with_the_way_to_give_it(kind, given, advice):
    with pytest.raises(so.InvalidRequestError, match=advice) as caught:
        kind("?", given)
    assert "YAML" not in str(caught.value)


def test_a_question_with_one_possible_answer_is_not_sent(fake_client):
    server, questions = FakeServer({"q": True}), {"p": so.Pick("?", ["only"]), "t": so.Taxonomy("?", [("a", "b")])}
    alone, beside = (fake_client(server).ask("s", questions | more) for more in ({}, ONE))
    assert (alone.values, alone.usage.input_tokens) == ({"p": "only", "t": ("a", "b")}, 0)
    assert so.Response.from_dict(alone.to_dict(), questions).values == alone.values
    assert (beside.model, [list(request["questions"]) for request in server.requests]) == ("fake", [["q"]])


class Invoice(pydantic.BaseModel):
    paid: bool | None
    currency: Literal["EUR", "USD"] = "EUR"
    taxed: bool = True
    total: float = 0


@pytest.mark.parametrize(
    ("script", "filled"),
    [((None,) * 4, (None, "EUR", True, 0)), ((False, "USD", False, 5), (False, "USD", False, 5))],
)
def test_a_field_that_can_do_without_an_answer_may_be_not_stated(script, filled):
    server = FakeServer(dict(zip(Invoice.model_fields, script, strict=True)), confidence=0.9)
    table = server.client().annotate(pl.DataFrame({"t": ["s"]}), Invoice, state="t", include=["probabilities"])
    assert table.select(*Invoice.model_fields).row(0) == filled
    assert set(table.select(pl.col("^.*_confidence$")).row(0)) == {None if script[0] is None else 0.9}
    assert table["currency_probabilities"][0]["not stated"] > 0
    assert list(server.requests[0]["questions"]["currency"]["criteria"]) == ["EUR", "USD", "not stated"]


def test_a_record_from_before_not_stated_was_offered_still_opens():
    asked = {"paid": so.Noul(), "currency": so.Choice(None, ["EUR", "USD"]), "taxed": so.Noul(), "total": so.Number()}
    stored = (
        FakeServer({"paid": True, "currency": "USD", "taxed": False, "total": 5}).client().ask("s", asked).to_dict()
    )
    assert so.Extraction.from_dict(stored, Invoice).value == Invoice(paid=True, currency="USD", taxed=False, total=5)


def test_frames_and_escalation_count_the_chance_that_there_is_no_value():
    doubtful, questions = FakeServer({"q": value("text", "s", p_null=0.4, confidence=0.9)}), {"q": so.Text()}
    assert doubtful.client().annotate(pl.DataFrame({"t": ["s"]}), questions, state="t")["q_confidence"][0] == 0.54
    assert doubtful.client().with_escalation(FakeServer({"q": "t"}).client()).ask("s", questions)["q"].value == "t"


def test_a_nested_model_with_a_yes_is_not_dropped_in_silence():
    discount = pydantic.create_model("Discount", applies=bool, amount=float)
    order = pydantic.create_model("Order", discount=discount | None)
    assert FakeServer({"discount": None}).client().extract("s", order).value.discount is None
    with pytest.raises(so.ExtractionError) as caught:
        FakeServer({"discount": {"applies": True, "amount": None}}).client().extract("s", order)
    assert caught.value.fields == ("discount.amount",)


@pytest.mark.parametrize(
    "namespace",
    [
        {"__annotations__": {"x": Annotated[bool, so.Noul()]}},
        {"__annotations__": {"x": "Annotated[bool, so.Noul()]"}, "x": False},
        {"__annotations__": {"x": bool}},
        {"x": {"a": so.Noul()}},
        {"x": [so.Noul(), so.Noul()]},
        {"x": {"type": "noul"}},
        {"x": type("Inner", (so.Questions,), ONE)},
    ],
)
def test_a_question_that_would_not_be_asked_is_refused(namespace):
    with pytest.raises(so.InvalidRequestError, match=r"questions\.x: .*so\.Noul"):
        FakeServer().client().ask("s", type("Declared", (so.Questions,), {**ONE, **namespace}))


def test_a_class_may_have_other_things_beside_its_questions():
    class Declared(so.Questions):
        TEAMS: ClassVar = {"a": "One", "b": None}
        q: so.Noul = so.Noul()
        important = (q, q)

    assert FakeServer({"q": True}).client().ask("s", Declared).values == {"q": True}


def test_a_question_that_is_no_field_of_a_dataclass_is_refused():
    with pytest.raises(so.InvalidRequestError, match="not a field"):
        FakeServer().client().extract("s", dataclasses.make_dataclass("Model", [("a", str)], namespace=ONE))


def test_the_advice_for_a_union_works():
    client = FakeServer({"x": "7", "n": 2.5}).client()
    with pytest.raises(so.InvalidRequestError, match=r"Annotated\[str \| date, so\.Text\(\)\].*SkipJsonSchema"):
        client.extract("7", pydantic.create_model("Model", x=str | dt.date))
    fields = {"x": Annotated[str | dt.date, so.Text()], "n": int | float, "y": (SkipJsonSchema[dict], {})}
    assert vars(client.extract("7", pydantic.create_model("Model", **fields)).value) == {"x": "7", "n": 2.5, "y": {}}


def test_messages_give_advice_that_fits():
    with pytest.raises(so.InvalidRequestError, match="YYYY-MM-DD"):
        so.Estimate(min="17.03.2031", max="2032-01-01")
    with pytest.raises(so.InvalidRequestError, match=r"read_text\(\)") as caught:
        FakeServer().client().ask(pathlib.Path("letter.txt"), ONE)
    assert "str(path)" not in str(caught.value)
    with pytest.raises(so.InvalidRequestError, match="YAML"):
        so.load_questions({"q": {"type": "choice", "criteria": [True, False]}})


def test_endless_definitions_are_refused():
    records, tree = {"type": "records"}, {"a": None}
    records["fields"] = {"again": records}
    for _ in range(40):
        tree = {"left": tree, "right": tree}
    for question in (records, {"type": "taxonomy", "criteria": tree}):
        with pytest.raises(so.InvalidRequestError):
            so.load_questions({"q": question})
        with pytest.raises(so.InvalidRequestError):
            FakeServer().client().ask("s", {"q": question})
    with pytest.raises(so.InputTooLargeError):
        so.load_questions({"q": {"type": "noul", "instructions": tree}})
