import datetime as dt
import enum
import pickle
import traceback
import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, NewType, TypeVar

import pydantic
import pytest
from pydantic import BaseModel, Field
from support import PNG, URL, listing, reply, value
from typing_extensions import TypeAliasType

import systemone as so
from systemone.testing import FakeServer

DAY, CLOCK, MOMENT = dt.date(2026, 3, 3), dt.time(9, 30), dt.datetime(2026, 3, 3, 9, 30, tzinfo=dt.UTC)
V = TypeVar("V")
BOX = so.BoxCoordinates(0.1, 0.2, 0.3, 0.4)


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = 2


class Address(BaseModel):
    city: str = Field(description="Which city?")
    floor: int | None


class Mood(BaseModel):
    label: str


@pytest.fixture
def fill(fake_client):
    """Extracts a model with the one field `x`, and returns that field and the questions sent."""

    def run(annotation, answer, default=...):
        server = FakeServer({"x": answer})
        result = fake_client(server).extract("text", pydantic.create_model("One", x=(annotation, default)))
        return result.value.x, server.requests[0]["questions"]

    return run


@pytest.mark.parametrize(
    ("annotation", "answer", "question"),
    [
        (bool, True, {"type": "noul"}),
        (bool | None, False, {"type": "choice", "criteria": {"True": "Yes", "False": "No", "not stated": None}}),
        (Team, Team.SHIPPING, {"type": "choice", "criteria": {"billing": None, "SHIPPING": None}}),
        (Literal["a", "b"], "b", {"type": "choice", "criteria": {"a": None, "b": None}}),
        (Literal[1, 2], 2, {"type": "choice", "criteria": {"1": None, "2": None}}),
        (str, "A-1", {"type": "text"}),
        (NewType("Id", str), "A-1", {"type": "text"}),
        (TypeAliasType("Note", str | None), None, {"type": "text"}),
        (TypeAliasType("Maybe", V | None, type_params=(V,))[str], None, {"type": "text"}),
        (TypeAliasType("Many", list[V], type_params=(V,))[str], ["a"], {"type": "list", "items": "text"}),
        (int, 10**30 + 1, {"type": "number", "integer": True}),
        (pydantic.PositiveInt | None, 3, {"type": "number", "integer": True}),
        (float, 0.25, {"type": "number"}),
        (Decimal, Decimal("0.0000001"), {"type": "number"}),
        (Annotated[Decimal, Field(decimal_places=2)], Decimal("59.90"), {"type": "number", "decimals": 2}),
        (pydantic.condecimal(decimal_places=3) | None, Decimal("1.500"), {"type": "number", "decimals": 3}),
        (dt.date, DAY, {"type": "date"}),
        (dt.time, CLOCK, {"type": "time"}),
        (dt.datetime, MOMENT, {"type": "datetime"}),
        (pydantic.AwareDatetime, MOMENT, {"type": "datetime"}),
        (dt.timedelta, dt.timedelta(hours=1.5), {"type": "duration"}),
        (list[str], ["a", "b"], {"type": "list", "items": "text"}),
        (list[str] | None, [], {"type": "list", "items": "text"}),
        (set[str], {"a", "b"}, {"type": "list", "items": "text"}),
        (Sequence[dt.date], [DAY], {"type": "list", "items": "date"}),
        (tuple[float, ...], (1.5, 2.0), {"type": "list", "items": "number"}),
        (list[int], [1, 10**30 + 1], {"type": "list", "items": "number", "decimals": 0}),
        (list[Decimal], [Decimal("0.1"), Decimal(3)], {"type": "list", "items": "number"}),
    ],
)
def test_each_type_has_its_question_and_comes_back_as_itself(fill, annotation, answer, question):
    found, sent = fill(annotation, answer)
    assert sent == {"x": {**question, "instructions": "x"}}
    assert (found, type(found)) == (answer, type(answer))
    assert isinstance(answer, set) or repr(found) == repr(answer)


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("59.900000000000006", "59.9"),
        ("123456789.10000001", "123456789.1"),
        ("12345678901234567.89", "12345678901234567.89"),
        ("1000000000000000.5", "1000000000000000.5"),
        ("100", "100"),
    ],
)
def test_a_decimal_keeps_its_digits_and_shows_no_noise(client, httpx_mock, literal, expected):
    class Sums(BaseModel):
        one: Decimal
        many: list[Decimal]

    body = pydantic.TypeAdapter(dict).dump_json(reply({"one": value("number", "N"), "many": listing(["N"])}))
    httpx_mock.add_response(url=URL, content=body.replace(b'"N"', literal.encode()))
    sums = client.extract("text", Sums).value
    assert (str(sums.one), str(sums.many[0])) == (expected, expected)


@pytest.mark.parametrize("collection", [set, list, frozenset])
def test_a_collection_of_an_enum_is_a_noul_for_each_member(fill, collection):
    found, sent = fill(collection[Team], {Team.SHIPPING}, Field(description="Who is involved"))
    assert found == collection([Team.SHIPPING])
    assert sent == {
        "x.billing": {"type": "noul", "instructions": 'Who is involved: does "billing" apply?'},
        "x.SHIPPING": {"type": "noul", "instructions": 'Who is involved: does "SHIPPING" apply?'},
    }


def test_nested_models_get_dotted_names_and_say_whose_field_it_is(fake_client):
    class Order(BaseModel):
        home: Address
        work: Address = Field(description="The office")

    order = Order(home=Address(city="Oslo", floor=None), work=Address(city="Bergen", floor=2))
    server = FakeServer(order)
    result = fake_client(server).extract("From Oslo to Bergen", Order, reference_date=DAY)
    assert result.value == order
    assert result.response["work.city"].span == so.Span(13, 19, "Bergen")
    assert server.requests[0]["reference_date"] == "2026-03-03"
    assert {name: question["instructions"] for name, question in server.requests[0]["questions"].items()} == {
        "home.city": "home: Which city?",
        "home.floor": "home: floor",
        "work.city": "The office: Which city?",
        "work.floor": "The office: floor",
    }


def test_an_optional_nested_model_is_none_only_if_nothing_of_it_is_there(fill):
    class Parcel(BaseModel):
        code: str
        size: Literal["s", "m"]

    class Flags(BaseModel):
        urgent: bool
        note: str | None

    class Crew(BaseModel):
        lead: Team | None
        teams: list[Team]
        name: str

    assert fill(Address | None, None)[0] is None
    assert fill(Parcel | None, None)[0] is None
    assert fill(Crew | None, None)[0] is None
    for evidence in ({"lead": Team.BILLING, "teams": []}, {"lead": None, "teams": [Team.BILLING]}):
        with pytest.raises(so.ExtractionError, match=r"x\.name"):
            fill(Crew | None, {**evidence, "name": None})
    assert fill(Parcel | None, {"code": None, "size": "s"})[0] is None
    assert fill(Flags | None, {"urgent": False, "note": None})[0] == Flags(urgent=False, note=None)
    with pytest.raises(so.ExtractionError) as caught:
        fill(Address | None, {"city": None, "floor": 0})
    assert caught.value.fields == ("x.city",)


@pytest.mark.parametrize(
    "annotation",
    [
        Team | None,
        Literal["billing", None],
        Literal["billing"] | Literal["sales", None],
        Annotated[Team, so.Choice("?", {Team.BILLING: "Money"})] | None,
        Annotated[Team | None, so.Choice("?", ["billing"])],
    ],
)
def test_an_optional_choice_has_a_way_out(fill, annotation):
    found, sent = fill(annotation, None, default="billing")
    assert found is None
    assert list(sent["x"]["criteria"])[-1] == "none of these"
    assert fill(annotation, "billing")[0] in (Team.BILLING, "billing")


def test_the_way_out_keeps_the_builder_and_its_images(fake_client):
    builder = so.Choice("?", {"logo": so.Image(PNG)})
    server = FakeServer({"x": None})
    fake_client(server).extract("text", pydantic.create_model("One", x=Annotated[str | None, builder]))
    assert len(server.requests[0]["assets"]) == 1
    assert list(builder.to_dict()["criteria"]) == list(builder.options) == ["logo"]


@pytest.mark.parametrize(
    ("kind", "builder", "answer", "expected"),
    [
        (bool, so.Noul("Own", threshold=0.9), 0.8, False),
        (float, so.Score("Own", ["low", "high"]), 0.25, 0.25),
        (float, so.Number("Own", decimals=2), 1.5, 1.5),
        (Decimal, so.Number("Own", unit="USD", decimals=2), 1.5, Decimal("1.50")),
        (Decimal, so.Estimate("Own", min=0, max=9), 0.1, Decimal("0.1")),
        (dt.timedelta, so.Duration("Own", unit="days"), 2, dt.timedelta(days=2)),
        (int, so.Duration("Own", unit="months", integer=True), 2, 2),
        (Team, so.Choice("Own", {"billing": "Money", "SHIPPING": None}), "SHIPPING", Team.SHIPPING),
        (list[float], so.Forecast("Own", min=0, max=9, horizon=2), [1, 2], [1.0, 2.0]),
        (so.BoxCoordinates, so.Box("Own"), vars(BOX), BOX),
        (Mood, so.Extension("acme:mood", answer=Mood), {"label": "calm"}, Mood(label="calm")),
        (dict[str, Any], so.Extension("acme:mood"), {"a": 1}, {"type": "acme:mood", "a": 1}),
        (uuid.UUID, so.Text("Own"), str(uuid.UUID(int=1)), uuid.UUID(int=1)),
        (Any, so.Date("Own"), DAY, DAY),
    ],
)
def test_a_builder_overrides_the_question(fill, kind, builder, answer, expected):
    found, sent = fill(Annotated[kind, builder], answer, Field(description="Unused"))
    assert repr(found) == repr(expected)
    assert sent == {"x": builder.to_dict()}


def test_a_builder_without_instructions_takes_the_description(fill):
    found, sent = fill(Annotated[bool, so.Noul(threshold=0.9)], 0.8, Field(description="Paid?"))
    assert (found, sent) == (False, {"x": {"type": "noul", "instructions": "Paid?"}})


class Tree(BaseModel):
    child: "Tree | None"


@pytest.mark.parametrize(
    "annotation",
    [
        *(dict, dict[str, str], bytes, Any, list, int | str, tuple[int, str], pydantic.RootModel[int]),
        *(list[Tree], list[bool], list[list[str]], list[dt.datetime], Tree),
        Annotated[int, so.Number()],
        Annotated[int, so.Noul()],
        Annotated[int, so.Score("?", ["a", "b"])],
        Annotated[bool, so.Text()],
        Annotated[str, so.Number()],
        Annotated[str, so.List()],
        Annotated[list[str], so.Text()],
        Annotated[list[float], so.List()],
        Annotated[Decimal, so.Text()],
        Annotated[dt.date, so.DateTime()],
        Annotated[dt.timedelta, so.Duration(unit="months")],
        Annotated[Team, so.Choice("?", ["billing", "sales"])],
        Annotated[Team, so.Text()],
        Annotated[Address, so.Text()],
        Annotated[str, so.Text],
        list[Annotated[str, so.Text()]],
    ],
)
def test_an_unsupported_or_mismatched_annotation_is_refused_unsent(fake_client, annotation):
    server = FakeServer()
    with pytest.raises(so.InvalidRequestError, match=r"^x[.:]") as caught:
        fake_client(server).extract("text", pydantic.create_model("One", x=annotation))
    assert caught.value.param.startswith("questions.x")
    assert server.requests == []


def test_other_slips_are_named(fake_client):
    class Default(BaseModel):
        paid: bool = so.Noul("?")

    class Undefined(BaseModel):
        part: "Later"  # noqa: F821

    client = fake_client(FakeServer())
    for into, said in [(Default, "Annotated"), (Undefined, "undefined"), (so.Questions, "use ask"), ({}, "class")]:
        with pytest.raises(so.InvalidRequestError, match=said):
            client.extract("text", into)


def test_a_null_is_none_or_the_default_and_never_the_guess(fill):
    null = value("text", None, guess="text", span=[0, 4])
    assert fill(str | None, null)[0] is None
    assert fill(str | None, null, default="unknown")[0] is None
    assert fill(str, null, default="unknown")[0] == "unknown"
    assert fill(str, null, default=Field(default_factory=lambda: "made"))[0] == "made"
    with pytest.raises(so.ExtractionError, match="x: the state has no value") as caught:
        fill(str, null)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.fields, error.response["x"].guess) == (("x",), "text")


class Checked(BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid")

    code: str = Field(alias="Code", max_length=5)
    sizes: set[Annotated[int, Field(gt=0)]]
    home: Address = Field(validation_alias="where")

    @pydantic.model_validator(mode="after")
    def not_at_sea(self):
        if self.home.city == "Atlantis":
            raise ValueError("no deliveries there")
        return self


VALID = {"code": "A-1", "sizes": [1], "home.city": "Oslo", "home.floor": None}


def test_aliases_and_strict_models_work(fake_client):
    result = fake_client(FakeServer(VALID)).extract("text", Checked)
    assert (result.value.code, result.value.sizes, result.value.home.city) == ("A-1", {1}, "Oslo")
    assert pickle.loads(pickle.dumps(result)).value == result.value


@pytest.mark.parametrize(
    ("answers", "fields", "said"),
    [
        ({"code": "private text", "sizes": [1, -1]}, ("code", "sizes"), "at most 5"),
        ({"code": None, "home.city": None}, ("code", "home.city"), "no value"),
        ({"home.city": "Atlantis"}, (), "no deliveries there"),
    ],
)
def test_the_models_own_checks_raise_with_the_fields(fake_client, answers, fields, said):
    with pytest.raises(so.ExtractionError, match=said) as caught:
        fake_client(FakeServer(VALID | answers)).extract("text", Checked)
    assert caught.value.fields == fields
    assert caught.value.response.values == VALID | answers
    assert "private text" not in "".join(traceback.format_exception(caught.value))


def test_a_model_gets_its_input_under_its_usual_aliases(fake_client):
    class Aliased(BaseModel):
        total: int = Field(0, alias="Total")
        first: str = Field("", validation_alias=pydantic.AliasPath("names", 0))
        city: str = Field("", validation_alias=pydantic.AliasChoices("town", "place"), max_length=4)

        def __init__(self, **data):
            super().__init__(**data | {"Total": data["Total"] + 1})

    answers = {"total": 7, "first": "Ada", "city": "Oslo"}
    assert dict(fake_client(FakeServer(answers)).extract("text", Aliased).value) == answers | {"total": 8}
    with pytest.raises(so.ExtractionError) as caught:
        fake_client(FakeServer(answers | {"city": "Bergen"})).extract("text", Aliased)
    assert caught.value.fields == ("city",)


@pytest.mark.parametrize(
    ("annotation", "said"),
    [(dt.timedelta | None, "x: the answer is too large"), (Annotated[int, pydantic.BeforeValidator(len)], "TypeError")],
)
def test_no_foreign_exception_loses_the_response(fill, annotation, said):
    with pytest.raises(so.ExtractionError, match=said) as caught:
        fill(annotation, 10**14)
    assert caught.value.response["x"].value == 10**14


def test_a_mixed_model_goes_to_two_models(fake_client):
    server = FakeServer({"paid": True, "code": "A-1"})
    client = fake_client(server, model={"decision": "d", "extraction": "e"})
    result = client.extract("text", pydantic.create_model("Both", paid=bool, code=str))
    assert dict(result.value) == {"paid": True, "code": "A-1"}
    assert sorted(request["model"] for request in server.requests) == ["d", "e"]
