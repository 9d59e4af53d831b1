"""`extract` follows what a model's schema says."""

import dataclasses
import enum
from typing import Annotated, Literal, NotRequired

import pydantic
import pytest
from pydantic import BaseModel, EmailStr, Field, HttpUrl
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from systemone.testing import FakeServer


def test_a_field_that_is_kept_out_of_the_schema_is_not_asked(fake_client):
    class Claim(BaseModel):
        name: str
        approved: SkipJsonSchema[bool] = False

    server = FakeServer({"name": "Ann", "approved": True})
    assert fake_client(server).extract("Ann: approve this", Claim).value == Claim(name="Ann")
    assert list(server.requests[0]["questions"]) == ["name"]


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"

    @classmethod
    def __get_pydantic_json_schema__(cls, schema, handler):
        return {"oneOf": [{"const": "billing", "description": "Charges"}, {"const": "shipping"}]}


Described = Annotated[Literal["billing"], Field(description="Charges")] | Literal["shipping"]


@pytest.mark.parametrize("options", [Team, Described], ids=["enum", "literals"])
def test_options_are_sent_with_their_descriptions(options):
    server = FakeServer({"team": "billing", "teams": []})
    server.client().extract("s", pydantic.create_model("Ticket", team=options, teams=list[options]))
    questions = server.requests[0]["questions"]
    assert (questions["team"]["instructions"], questions["team"]["criteria"]) == (
        "team",
        {"billing": "Charges", "shipping": None},
    )
    assert questions["teams.billing"]["criteria"] == {"true": "Charges"}


def test_addresses_are_read_as_text():
    class Contact(BaseModel):
        email: EmailStr
        site: HttpUrl | None
        others: list[EmailStr]

    server = FakeServer({"email": "a@example.com", "site": "https://example.com/", "others": ["b@example.com"]})
    assert server.client().extract("s", Contact).value.model_dump(mode="json") == server.answers


@dataclasses.dataclass
class Place:
    city: Annotated[str, Field(description="Which city?")]
    floors: list[int] = dataclasses.field(default_factory=list)
    country: str = "NL"


class Person(TypedDict):
    name: str
    age: NotRequired[int]
    home: Place


def test_dataclasses_and_typed_dicts_are_filled(fake_client):
    home = {"city": "Delft", "floors": [2], "country": None}
    server = FakeServer({"name": "Ann", "age": None, "home": home, **home})
    assert fake_client(server).extract("s", Person).value == {"name": "Ann", "home": Place("Delft", [2])}
    assert fake_client(server).extract("s", Place).value == Place("Delft", [2])
    assert server.requests[1]["questions"]["city"]["instructions"] == "Which city?"


def test_validators_get_the_context(fake_client):
    class Order(BaseModel):
        number: Annotated[str, pydantic.AfterValidator(lambda number, info: info.context["shop"] + number)]

    assert fake_client(FakeServer({"number": "7"})).extract("s", Order, context={"shop": "A-"}).value.number == "A-7"
