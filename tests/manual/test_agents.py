"""What agents need: answers from an MCP tool, answers built by hand, and questions that are made at run time."""

import asyncio
import collections
import datetime as dt
import enum
import json
import pickle

import pydantic
import pytest
import typesafe_sdk
from support import ONE

import systemone as so
from systemone.testing import FakeServer, Scripted


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


class Everything(so.Questions):
    refund = so.Noul()
    team = so.Choice("Which?", Team)
    account = so.Pick("Which?", ["a", "b"])
    topic = so.Taxonomy("Which?", {"a": ["b", "c"], "d": ["e"]})
    urgency = so.Score("How?", ["low", "high"])
    stamp = so.Box()
    order = so.Text()
    paid = so.Number(decimals=2)
    day = so.Date()
    hour = so.Time()
    moment = so.DateTime()
    wait = so.Duration()
    names = so.List()
    lines = so.Records("Each line", {"item": so.Text()})
    price = so.Estimate(min=0, max=9)
    sales = so.Forecast(horizon=1, min=0, max=9)


SCRIPT = {
    "refund": True,
    "team": Team.BILLING,
    "account": "a",
    "topic": ("a", "b"),
    "urgency": 1,
    "stamp": so.BoxCoordinates(0, 1, 0, 1),
    "order": "A-1",
    "paid": 59.9,
    "day": dt.date(2026, 1, 2),
    "hour": dt.time(9, 30),
    "moment": dt.datetime(2026, 1, 2, 9, 30),
    "wait": 5,
    "names": ["A-1"],
    "lines": [{"item": "A-1"}],
    "price": 3,
    "sales": [4],
}


def from_a_tool(result, annotation):
    """Return the output schema and the structured output that an MCP client gets."""
    import jsonschema
    import mcp
    from mcp.server.mcpserver import MCPServer

    def tool():
        return result

    async def call():
        async with mcp.Client(server) as client:
            return (await client.list_tools()).tools[0].output_schema, await client.call_tool("tool", {})

    tool.__annotations__["return"] = annotation
    server = MCPServer("test")
    server.tool(structured_output=True)(tool)
    schema, output = asyncio.run(call())
    assert not output.is_error, output.content
    jsonschema.validate(output.structured_content, schema)
    return schema, output.structured_content


@pytest.mark.tools
@pytest.mark.parametrize("name", SCRIPT)
def test_an_mcp_tool_returns_any_answer(name):
    answer = FakeServer(SCRIPT).client().ask("A-1 for 59.90", Everything)[name]
    schema, output = from_a_tool(answer, type(answer))
    served = json.loads(pydantic.TypeAdapter(type(answer)).dump_json(answer))
    assert "value" in schema["required"] and output["value"] == served["value"]


@pytest.mark.tools
def test_an_mcp_tool_returns_a_class_of_answers_or_a_response():
    response = FakeServer(SCRIPT).client().ask("A-1 for 59.90", Everything)
    served = json.loads(pydantic.TypeAdapter(Everything).dump_json(response.answers))
    schema, output = from_a_tool(response.answers, Everything)
    assert list(schema["properties"]) == list(SCRIPT) and output == served
    assert from_a_tool(response, so.Response[Everything])[1]["result"]["answers"] == served


@pytest.mark.tools
def test_an_mcp_tool_follows_a_class_that_was_changed():
    class Base(so.Questions):
        refund = so.Noul()
        order = so.Text()

    class Changed(Base):
        order = None
        day = so.Date()

    Changed.urgency = so.Score("How?", ["low", "high"])
    del Changed.day
    _, output = from_a_tool(FakeServer(SCRIPT).client().ask("s", Changed).answers, Changed)
    assert {name for name, answer in output.items() if answer} == {"refund", "urgency"}


BY_HAND = {
    "NoulAnswer": (so.Noul(), {"noul": 0.9}),
    "ChoiceAnswer": (
        so.Choice("Which?", ["a", "b"]),
        {"choice": "a", "confidence": 0.8, "probabilities": {"a": 0.9, "b": 0.1}},
    ),
    "ScoreAnswer": (
        so.Score("How?", ["low", "high"]),
        {"score": 0.8, "confidence": 0.6, "probabilities": {0: 0.2, 1: 0.8}, "legend": {0: "low", 1: "high"}},
    ),
    "BoxAnswer": (so.Box(), {"box": {"top": 0.1, "bottom": 0.2, "left": 0.3, "right": 0.4}, "confidence": None}),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_an_answer_built_by_hand_is_the_one_that_a_reply_would_give(name):
    question, fields = BY_HAND[name]
    answer = getattr(so, name)(**fields)
    assert answer.raw == getattr(typesafe_sdk, name)(**fields).model_dump(mode="json")
    assert answer == FakeServer({"q": answer.raw}).client().ask("s", {"q": question})["q"]
    assert answer == getattr(so, name)(**answer.raw) == pickle.loads(pickle.dumps(answer))
    adapter = pydantic.TypeAdapter(type(answer))
    assert adapter.validate_json(adapter.dump_json(answer)) == answer


def test_the_rest_of_an_answer_follows_from_its_keywords():
    assert (so.NoulAnswer(noul=0.2).value, so.NoulAnswer(noul=0.2).sureness) == (False, 0.8)
    team = so.ChoiceAnswer(choice=Team.BILLING, confidence=1, probabilities={Team.BILLING: 1})
    assert (team.value, team.choice, team.ranked) == (Team.BILLING, "billing", [(Team.BILLING, 1.0)])


@pytest.mark.parametrize("fields", [{"noul": 1.5}, {"noul": "yes"}, {"noul": True}, {"noul": 1, "type": "score"}])
def test_an_answer_built_by_hand_is_checked(fields):
    with pytest.raises(so.InvalidRequestError, match=r"noul|type"):
        so.NoulAnswer(**fields)


def test_other_answers_say_where_to_get_one():
    with pytest.raises(TypeError, match="FakeServer"):
        so.TextAnswer(value="a")


@pytest.mark.parametrize("pack", [None, so.Pack(4, check=0)])
def test_a_default_answers_what_has_no_script(pack):
    def last_option(name, question, state):
        seen.add((name.partition("#")[0], state))
        return Scripted(list(question["criteria"])[-1], confidence=0.9)

    seen = set()
    questions = {"spam": so.Noul(), "link": so.Choice("Which?", ["home", "cart"])}
    if pack is None:
        questions["account"] = so.Pick("Which?", [str(number) for number in range(60)])
    (outcome,) = FakeServer({"spam": True}, default=last_option).client().map(["page"], questions, pack=pack)
    expected = {"spam": True, "link": "cart", "account": "59"}
    assert outcome.response.values == {name: expected[name] for name in questions}
    assert seen == {(name, "page") for name in questions if name != "spam"}


@pytest.mark.parametrize("pack", [None, so.Pack(4, check=0), so.Pack(2, check=2)])
@pytest.mark.parametrize("others", [{}, ONE])
def test_a_question_with_one_possible_answer_is_not_sent(pack, others):
    server = FakeServer({"q": True}, model="m-1")
    questions = {"link": so.Choice("Which?", ["home"]), "level": so.Score("How?", ["fine"]), **others}
    for outcome in server.client().map(["a", "b", "c"], questions, pack=pack):
        assert outcome.response.values == {"link": "home", "level": 0} | dict.fromkeys(others, True)
        assert outcome.response.model == ("m-1" if others else None)
    assert {name[-1] for request in server.requests for name in request["questions"]} == set(others)


@pytest.mark.parametrize("kind", [collections.deque, collections.UserList, lambda items: range(1, 3)])
def test_any_sequence_is_sent_as_a_list(kind):
    server = FakeServer({"q": True})
    server.client().ask({"history": kind([1, 2])}, ONE)
    assert server.requests[0]["state"] == {"history": [1, 2]}


def test_another_librarys_question_is_told_apart():
    theirs = typesafe_sdk.Noul(instructions="Is it so?")
    for questions in ({"q": theirs}, type("Mixed", (so.Questions,), {"q": theirs, "other": so.Noul()})):
        with pytest.raises(so.InvalidRequestError, match=r"typesafe_sdk\.Noul.*Use systemone\.Noul"):
            FakeServer().client().ask("s", questions)


def test_a_pick_that_is_too_large_gets_advice_that_works():
    options = [f"account {number}" for number in range(40)]
    server = FakeServer({"q": "account 3"})
    server.fail(413)
    with pytest.raises(so.InputTooLargeError, match=r"group=.*so\.Limits\(questions=1\)") as caught:
        server.client().ask("s", {"q": so.Pick("Which?", options)})
    assert "Shorten or split" not in str(caught.value)
    server.client(limits=so.Limits(questions=1)).ask("s", {"q": so.Pick("Which?", options, group=8)})
    assert max(sum(len(q["criteria"]) for q in r["questions"].values()) for r in server.requests[1:]) == 8
