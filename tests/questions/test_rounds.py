"""Pick and Taxonomy."""

import enum
import json
import math
import random
from typing import Annotated

import httpx
import polars as pl
import pydantic
import pytest
from loopback import until
from support import ONE, PNG, URL, YES, choice, reply

import systemone as so
from systemone.testing import FakeServer, Scripted, ScriptError

ACCOUNTS = [f"account {number}" for number in range(5000)]


def scored_by(weigh, make_client=so.Client, **options):
    """A client whose model gives each option a probability in proportion to `weigh(instructions, label)`."""
    requests = []

    def answer(question):
        if question["type"] == "noul":
            return YES
        weights = {label: weigh(question["instructions"], label) for label in question["criteria"]}
        total = sum(weights.values())
        probabilities = {label: weight / total for label, weight in weights.items()}
        return choice(max(weights, key=weights.get), probabilities) | {"confidence": max(probabilities.values())}

    def respond(request):
        requests.append(json.loads(request.content)["questions"])
        return httpx.Response(200, json=reply({name: answer(question) for name, question in requests[-1].items()}))

    return make_client(url=URL, model="m", transport=httpx.MockTransport(respond), **options), requests


@pytest.mark.parametrize("seed", range(12))
def test_pick_finds_the_best_of_5000_wherever_it_stands(seed):
    rng = random.Random(seed)
    weights = {account: rng.random() for account in ACCOUNTS}
    best = ACCOUNTS[[0, -1][seed]] if seed < 2 else rng.choice(ACCOUNTS)
    weights[best] = 1.001
    limit, group = rng.choice([None, 26, 52, 255]), rng.choice([None, None, 2, 7, 255])
    client, requests = scored_by(lambda _, label: weights[label], limits=so.Limits(options=limit))
    response = client.ask("s", {"q": so.Pick("?", ACCOUNTS, group=group)})
    assert response["q"].value == response["q"].ranked[0][0] == best
    sizes = [len(question["criteria"]) for request in requests for question in request.values()]
    assert min(sizes) >= 2 and max(sizes) <= min(group or limit or 26, limit or 255)
    assert (len(response.replies), response.usage.input_tokens) == (len(requests), 10 * len(requests))


def test_a_picks_confidence_is_its_winners_lowest_and_only_finalists_are_ranked(make_client):
    weights = {"a": 6, "twin": 4, "c": 0.5, "d": 0.1}
    client, _ = scored_by(lambda _, label: weights[label], make_client)
    answer = client.ask("s", {"q": so.Pick("?", dict.fromkeys(weights, "text"), group=2)})["q"]
    assert (answer.confidence, [option for option, _ in answer.ranked]) == (0.6, ["a", "c"])


def test_ordinary_questions_share_the_first_request_and_searches_share_rounds(make_client):
    client, requests = scored_by(lambda *_: 1, make_client)
    tree = so.Taxonomy("?", {"a": ["x", "y"], "b": ["x", "y"]})
    response = client.ask("s", {"pick": so.Pick("?", ACCOUNTS[:60]), **ONE, "tree": tree})
    assert list(response.values.items()) == [("pick", "account 0"), ("q", True), ("tree", ("a", "x"))]
    assert [("q" in request, len(request)) for request in requests] == [(True, 5), (False, 3)]


def test_a_rounds_requests_go_out_together(connect, server):
    async def handler(exchange):
        await until(lambda: server.peak == 3)
        answers = {
            name: choice(
                next(iter(question["criteria"])), dict.fromkeys(question["criteria"], 1 / len(question["criteria"]))
            )
            for name, question in exchange.body["questions"].items()
        }
        exchange.respond(body=json.dumps(reply(answers)).encode())

    server.handler = handler
    client = connect(url=server.url, model="m", limits=so.Limits(questions=1))
    assert len(client.ask("s", {"q": so.Pick("?", ACCOUNTS[:60])}).replies) == 4


def test_if_a_later_round_fails_the_call_fails_with_what_was_paid_for(fake_client):
    def script(state):
        server.fail(422, code="refused", param="questions.q#0.final3")
        return {"q": "account 7"}

    server = FakeServer(script)
    with pytest.raises(so.RefusedError) as caught:
        fake_client(server).ask("s", {"q": so.Pick("?", ACCOUNTS[:60])})
    assert (len(caught.value.replies), caught.value.question, caught.value.param) == (1, "q", "questions.q")


@pytest.mark.parametrize(
    ("question", "scripted"),
    [(so.Pick("?", ACCOUNTS[:60]), "acount 1"), (so.Taxonomy("?", {"a": ["x", "y"], "b": None}), ["a", "z"])],
)
def test_a_script_must_name_a_real_option(question, scripted):
    with pytest.raises(ScriptError, match="not among"):
        FakeServer({"q": scripted}).client().ask("s", {"q": question})


def test_too_many_requests_are_refused_before_any():
    server = FakeServer()
    with pytest.raises(so.InputTooLargeError, match="may make 500"):
        server.client(limits=so.Limits(questions=1)).ask("s", {"q": so.Pick("?", ACCOUNTS, group=5)})
    assert server.requests == []


def test_an_options_image_goes_only_with_its_group():
    server = FakeServer({"q": "d"})
    question = so.Pick("?", {"a": so.Image(PNG), "b": None, "c": None, "d": None}, group=2)
    server.client(limits=so.Limits(questions=1)).ask("s", {"q": question})
    for request in server.requests:
        assert ("assets" in request) == ("a" in next(iter(request["questions"].values()))["criteria"])


def random_paths(rng, path=()):
    if len(path) == 4 or (path and rng.random() < 0.2):
        return [path]
    return [leaf for label in rng.sample("abcde", rng.randint(1, 4)) for leaf in random_paths(rng, (*path, label))]


def within(instructions):
    return tuple(filter(None, instructions.partition("within: ")[2].split(" > ")))


@pytest.mark.parametrize("seed", range(30))
def test_a_wide_beam_finds_the_likeliest_path(seed):
    rng = random.Random(seed)
    paths = random_paths(rng)
    weights = {path[:end]: rng.random() + 0.01 for path in paths for end in range(1, len(path) + 1)}

    def likelihood(path):
        steps = [path[:end] for end in range(1, len(path) + 1)]
        return math.prod(
            weights[step] / sum(w for node, w in weights.items() if node[:-1] == step[:-1]) for step in steps
        )

    client, _ = scored_by(lambda instructions, label: weights[(*within(instructions), label)])
    answer = client.ask("s", {"q": so.Taxonomy("?", paths, beam=200)})["q"]
    assert (answer.value, answer.confidence) == (max(paths, key=likelihood), pytest.approx(max(map(likelihood, paths))))


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_recovers_from_a_wrong_first_step(seed):
    rng = random.Random(seed)
    wrong, right, other = rng.sample("abc", 3)
    leaf = rng.choice("wxyz")

    def weigh(instructions, label):
        if not within(instructions):
            return {wrong: 0.5, right: rng.uniform(0.3, 0.45), other: 0.05}[label]
        return 50 if (*within(instructions), label) == (right, leaf) else 1

    client, _ = scored_by(weigh)
    tree = {top: list("wxyz") for top in "abc"}
    narrow, wide = (client.ask("s", {"q": so.Taxonomy("?", tree, beam=beam)})["q"].value for beam in (1, 3))
    assert (narrow[0], wide) == (wrong, (right, leaf))


def test_at_least_gives_the_part_of_the_path_that_is_that_sure():
    weights = {"Pets": 19, "Home": 1, "Food": 3, "Toys": 2}
    client, requests = scored_by(lambda _, label: weights[label])
    paths = [("Pets", "Dogs", "Food"), ("Pets", "Dogs", "Toys"), ("Home", "Food")]
    answer = client.ask("s", {"q": so.Taxonomy("?", paths)})["q"]
    assert (answer.value, answer.confidence) == (("Pets", "Dogs", "Food"), pytest.approx(0.57))
    assert [answer.at_least(sure) for sure in (0.5, 0.95, 0.96)] == [answer.value, ("Pets", "Dogs"), ()]
    assert len(requests) == 2  # a node with one child is not asked


def test_a_category_itself_is_as_likely_as_the_way_to_it_and_the_choice_to_stay():
    weights = {"Pets": 4, "Home": 1, "Dogs": 3, "Cats": 1, "Food": 1}
    client, requests = scored_by(lambda _, label: weights.get(label, 3))
    paths = [("Pets", "Dogs"), ("Pets", "Dogs", "Food"), ("Pets", "Cats"), ("Home",)]
    answer = client.ask("s", {"q": so.Taxonomy("Which scoped_cache?", paths)})["q"]
    assert (answer.value, list(answer.confidences)) == (("Pets", "Dogs"), pytest.approx([0.8, 0.8 * 0.75 * 0.75]))
    [last] = requests[-1].values()
    assert last["instructions"] == "Which scoped_cache?\nChoose within: Pets > Dogs"
    assert list(last["criteria"].values())[-1].startswith("Dogs in general")


@pytest.mark.parametrize(("options", "description"), [(5000, None), (300, "x" * 2000)])
def test_a_picks_requests_each_ask_its_question_and_stay_small(options, description):
    client, requests = scored_by(lambda *_: 1)
    client.ask("s", {"q": so.Pick("Which account?", dict.fromkeys(ACCOUNTS[:options], description))})
    for request in requests:
        assert {question["instructions"] for question in request.values()} == {"Which account?"}
        assert sum(len(question["criteria"]) for question in request.values()) <= 1000
        assert len(json.dumps(request)) < 200_000


@pytest.mark.parametrize("question", [so.Pick("?", ACCOUNTS[:60]), so.Taxonomy("?", {"a": ["x", "y"], "b": None})])
def test_a_first_round_that_read_part_of_the_state_marks_the_answer(question):
    def script(state):
        server.truncated = len(server.requests) == 1
        return {"q": "account 7" if isinstance(question, so.Pick) else ("a", "x")}

    server = FakeServer(script)
    assert server.client(allow_truncation=True).ask("s", {"q": question}).truncated is True
    assert len(server.requests) == 2


def test_a_deep_tree_that_would_take_too_many_requests_is_refused_before_any():
    tree = so.Taxonomy("?", {"a": ["x", "y"], "b": ACCOUNTS}, beam=1)
    server = FakeServer()
    with pytest.raises(so.InputTooLargeError, match="may make 500"):
        server.client(limits=so.Limits(questions=1, options=2)).ask("s", {"q": tree})
    assert server.requests == []


def test_a_level_may_be_wider_than_the_models_limit(fake_client):
    tree = so.Taxonomy("?", {"a": ACCOUNTS[:300], "b": {"c": "described", "d": None}})
    answer = fake_client(FakeServer({"q": ("a", "account 222")})).ask("s", {"q": tree})["q"]
    assert (answer.value, answer.confidence) == (("a", "account 222"), 1)


@pytest.mark.parametrize("tree", [[], {}, None, "ab", [()], [("a", 1)], {"a": {"b"}}, [("a", float("nan"), "b")]])
def test_a_tree_that_cannot_be_asked_is_refused(tree):
    with pytest.raises(so.InvalidRequestError, match="criteria"):
        so.Taxonomy("?", tree)


Code = enum.Enum("Code", {f"C{number}": f"code {number}" for number in range(300)})


class Product(pydantic.BaseModel):
    code: Annotated[Code | None, so.Pick(criteria=Code)]
    category: Annotated[tuple[str, ...], so.Taxonomy(criteria={"Pets": ["Food", "Toys"], "Home": ["Food", "Lamps"]})]


def test_they_work_in_extract_and_annotate_with_a_cache_a_fallback_and_a_budget(fake_client, tmp_path):
    down, budget = FakeServer(), so.Budget()
    down.fail(503, times=None)
    server = FakeServer(
        {"code": lambda state: Scripted(Code.C250, 0.8) if state == "a" else None, "category": ["Home", "Food"]}
    )
    client = fake_client(down).with_fallback(fake_client(server, cache=tmp_path / "cache", budget=budget))
    result = client.extract("a", Product)
    assert result.value == Product(code=Code.C250, category=("Home", "Food"))
    assert budget.spent_tokens == result.response.usage.input_tokens + result.response.usage.output_tokens
    assert "code 250" in result.response._repr_html_()
    table = client.annotate(pl.DataFrame({"t": ["a", "b"]}), Product, state="t", include=["usage", "probabilities"])
    assert table["code", "code_confidence", "category"].rows() == [
        ("code 250", 0.8, ["Home", "Food"]),
        (None, None, ["Home", "Food"]),
    ]
    assert table["input_tokens"].to_list() == [0, 2]
