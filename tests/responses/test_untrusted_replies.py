"""Replies that contradict themselves, are made to exhaust a client, or would be changed by their reader."""

import contextlib
import json
import tracemalloc

import pytest
from support import ONE, YES, choice, error_body, listing, reply, score, sent

import systemone as so

MANY = [str(number) for number in range(200)]
LEVELS = so.Score("?", ["low", "mid", "high"])


@pytest.mark.parametrize(
    ("question", "answer", "rule"),
    [
        (so.Choice("?", MANY), choice("0", dict.fromkeys(MANY, 0)), "probability-sum"),
        (so.Choice("?", MANY), choice("0", dict.fromkeys(MANY, 0) | {"0": 0.9, "1": 0.9}), "probability-sum"),
        (so.Choice("?", ["delete", "keep"]), choice("delete", {"delete": 0.03, "keep": 0.97}), "choice-top"),
        (LEVELS, score(2, [1, 0, 0]), "score-mean"),
        (LEVELS, score(0, [1, 0, 0], legend={"0": "high", "1": "mid", "2": "low"}), "legend"),
    ],
    ids=["all zero", "zeros explain no surplus", "unlikely choice", "unlikely score", "reversed legend"],
)
def test_an_answer_that_contradicts_itself_is_an_error(ask, question, answer, rule):
    with pytest.raises(so.InvalidResponseError, match=rule):
        ask(question, answer)


def test_the_likeliest_level_in_place_of_the_mean_is_only_a_note(ask):
    assert [violation.rule for violation in ask(LEVELS, score(2, [0.4, 0, 0.6])).violations] == ["score-mean"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (so.List(), listing([[]] * 100_000)),
        (so.List(), listing([], spans=[[]] * 100_000)),
        (so.Choice("?", ["a"]), choice("a", dict.fromkeys(map(str, range(30_000)), "x"))),
    ],
    ids=["items", "spans", "probabilities"],
)
def test_a_long_faulty_answer_takes_memory_in_proportion(question, answer):
    tracemalloc.start()
    violations = so.validate({"questions": {"q": question.to_dict()}}, reply({"q": answer}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [violation.rule for violation in violations] == ["schema"]
    assert "faults" not in violations[0].message  # it stopped at the first
    assert peak < 20_000_000


@pytest.mark.parametrize("depth", [600, 100_000])
def test_a_deeply_nested_reply_is_a_typed_error(client, httpx_mock, depth):
    httpx_mock.add_response(text=json.dumps(reply({"q": YES}, extra="X")).replace('"X"', "[" * depth + "]" * depth))
    with pytest.raises(so.InvalidResponseError, match="128 levels"):
        client.ask("s", ONE)


def test_a_response_cannot_be_changed(ask):
    response = ask(so.List(), listing(["t"], spans=[[0, 1]]))
    before = response.to_dict()
    for change in (
        lambda: response["q"].value.append("x"),
        lambda: response["q"].spans.clear(),
        lambda: response["q"].raw["value"].append("x"),
        lambda: response.values["q"].append("x"),
        lambda: response.replies[0].body["answers"]["q"].clear(),
        lambda: response.to_dict()["answers"]["q"]["value"].clear(),
    ):
        with contextlib.suppress(TypeError):
            change()
    assert (response.to_dict(), response["q"].value, len(response["q"].spans)) == (before, ["t"], 1)


@pytest.mark.parametrize("blank", ["", "  ", {}])
def test_blank_instructions_are_no_instructions(ask, httpx_mock, blank):
    ask(so.Noul(blank), YES)
    assert sent(httpx_mock)["questions"]["q"]["instructions"] == "q"


def test_a_servers_words_are_printable(client, httpx_mock):
    httpx_mock.add_response(status_code=400, json=error_body("a\x1b[2J", "b\nFAKE LOG", "c\x07\u202e"))
    with pytest.raises(so.InvalidRequestError) as caught:
        client.ask("s", ONE)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("branch", ["score", "ScoreQuestion"])
def test_param_leaves_out_fastapis_union_branch(client, httpx_mock, branch):
    faults = [
        {"loc": ["body", "questions", "q", "NoulQuestion", "type"], "msg": "Not a noul"},
        {"loc": ["body", "questions", "q", branch, "criteria"], "msg": "Too few"},
    ]
    httpx_mock.add_response(status_code=422, json={"detail": faults})
    with pytest.raises(so.InvalidRequestError, match="Too few") as caught:
        client.ask("s", {"q": LEVELS})
    assert caught.value.param == "questions.q.criteria"


def test_a_subclass_that_repeats_its_type_replaces_nothing(ask):
    class Mine(so.Noul):
        type = "noul"

        def __init__(self):
            raise AssertionError

    assert ask({"type": "noul"}, YES)["q"].value is True


def test_an_integer_may_say_that_it_has_no_decimals():
    assert so.Number(integer=True, decimals=0).value_type is int
