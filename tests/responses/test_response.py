"""Question sets, and the ways into a response."""

import pickle

import pytest
from support import OK, ONE, URL, YES, reply, sent, value

import systemone as so
from systemone.testing import FakeServer


class Base(so.Questions):
    model = so.Noul("?")
    dropped = so.Noul("?")


class Child(Base):
    values = so.Text("?")
    dropped = None


def test_a_class_inherits_and_any_name_is_free(client, httpx_mock):
    httpx_mock.add_response(json=reply({"values": value("text", "x"), "model": YES}))
    response = client.ask("", Child)
    assert isinstance(response.answers, Child)
    assert response.answers.model is response[Child.model] is response["model"]
    assert response.values == {"model": True, "values": "x"}
    assert list(response) == list(sent(httpx_mock)["questions"]) == ["model", "values"]
    assert "model" in response
    assert "dropped" not in response
    assert pickle.loads(pickle.dumps(response)).answers.values.value == "x"
    with pytest.raises(AttributeError):
        response.answers.model = None


def test_an_edited_class_is_asked_as_it_now_is(client, httpx_mock):
    class Draft(so.Questions):
        q = so.Noul("First?")

    httpx_mock.add_response(json=OK, is_reusable=True)
    client.ask("", Draft)
    Draft.q = so.Noul("Second?")
    client.ask("", Draft)
    assert sent(httpx_mock)["questions"]["q"]["instructions"] == "Second?"


def test_lookups_that_cannot_be_right_raise(client, httpx_mock):
    twice = so.Noul("?")
    httpx_mock.add_response(json=reply({"a": YES, "b": YES}))
    response = client.ask("", {"a": twice, "b": twice})
    assert response.answer("a", so.NoulAnswer).noul == 0.9
    with pytest.raises(KeyError, match="'a' and 'b'"):
        response[twice]
    with pytest.raises(KeyError, match="not asked"):
        response[so.Noul("?")]
    with pytest.raises(KeyError, match="'c'"):
        response["c"]
    with pytest.raises(TypeError, match="NoulAnswer, not a ChoiceAnswer"):
        response.answer("a", so.ChoiceAnswer)
    with pytest.raises(TypeError):
        response.answers["a"] = None


def test_metadata(ask):
    response = ask(so.Noul(), YES, usage={"input_tokens": 7.0, "output_tokens": 0, "cost": 0.5})
    assert (response.model, response.request_id, response.truncated) == ("m-1", None, None)
    assert (response.usage.input_tokens, response.usage.cost) == (7, 0.5)
    assert response.replies[0].body["answers"] == {"q": YES}
    assert ask(so.Noul(), YES, truncated=False).truncated is False


def test_truncation_raises_unless_allowed(make_client, httpx_mock):
    httpx_mock.add_response(json={**OK, "truncated": True}, is_reusable=True)
    with pytest.raises(so.TruncatedError) as caught:
        make_client(url=URL, model="m").ask("", ONE)
    assert pickle.loads(pickle.dumps(caught.value)).response["q"].noul == 0.9
    assert make_client(url=URL, model="m", allow_truncation=True).ask("", ONE).truncated is True


def test_a_cost_that_only_some_replies_report_is_not_the_calls_cost():
    unsure = FakeServer({"q": 0.6}, cost=0.5).client()
    response = unsure.with_escalation(FakeServer({"q": True}).client()).ask("s", {"q": so.Noul()})
    assert response.usage.cost is None
    assert response.replies[0].usage.cost == 0.5
