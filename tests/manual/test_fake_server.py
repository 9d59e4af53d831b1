import datetime as dt
import enum
from decimal import Decimal

import httpx
import numpy as np
import pydantic
import pytest
from support import value

import systemone as so
from systemone.testing import FakeServer, Scripted, ScriptError

DAY = dt.date(2026, 3, 3)
BOX = so.BoxCoordinates(0.1, 0.2, 0.3, 0.4)
LEVELS = so.Score("?", ["low", "middle", "high"])
RANGE = {"min": 0, "max": 10}


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = 2


class Mood(pydantic.BaseModel):
    label: str


@pytest.fixture
def answer(fake_client):
    def ask(question, scripted, state="text", **options):
        client = fake_client(FakeServer({"q": scripted}, **options), validation="strict")
        return client.ask(state, {"q": question})["q"]

    return ask


@pytest.mark.parametrize("state", ["text", {"key": ["text"]}])
@pytest.mark.parametrize(
    ("question", "scripted"),
    [
        (so.Noul(threshold=0.99), True),
        (so.Noul(threshold=0.01), False),
        (so.Choice("?", Team), Team.SHIPPING),
        (so.Choice("?", ["only"]), "only"),
        (LEVELS, 2),
        (LEVELS, 0.7),
        (so.Box(), BOX),
        (so.Text(), "ex"),
        (so.Text(), "absent"),
        (so.Text(null_threshold=0.01), "ex"),
        (so.Text(null_threshold=0.99), None),
        (so.Number(), -0.5),
        (so.Number(integer=True), 10**400 + 1),
        (so.Number(decimals=2), Decimal("59.90")),
        (so.Date(), DAY),
        (so.Time(), dt.time(9, 30)),
        (so.DateTime(), dt.datetime(2026, 3, 3, 9, 30, tzinfo=dt.UTC)),
        (so.Duration(unit="months"), 3),
        (so.List(), ["t", "x", "t", "absent"]),
        (so.List(), []),
        (so.List(items="date"), [DAY]),
        (so.List(items="number", decimals=1), [Decimal("0.1")]),
        (so.Estimate(**RANGE, step=2, quantiles=True), 4),
        (so.Estimate(min=DAY, max=dt.date(2027, 1, 1)), DAY),
        (so.Forecast(**RANGE, horizon=3), [1, 2, 3]),
        (so.Extension("acme:mood", answer=Mood), Mood(label="calm")),
    ],
    ids=lambda given: repr(given)[:40],
)
def test_a_plain_value_comes_back_through_strict_validation(answer, question, scripted, state):
    assert answer(question, scripted, state).value == scripted


def test_other_ways_to_write_a_value(answer):
    assert answer(so.Noul(), 0.3).noul == 0.3
    assert answer(so.Choice("?", Team), "billing").value is Team.BILLING
    assert answer(LEVELS, "middle").level == 1
    assert answer(so.Duration(unit="hours"), dt.timedelta(minutes=90)).value == 1.5
    estimate = answer(so.Estimate(**RANGE, quantiles=True), (1, 2, 7))
    assert (estimate.p10, estimate.value, estimate.p90) == (1, 2, 7)
    assert [estimate.quantiles[index] for index in (9, 49, 89)] == [1, 2, 7]
    step = so.Distribution(value=3, median=2, p10=1, p90=7, mean=3.1, p_below=0, p_above=None)
    assert answer(so.Forecast(**RANGE, horizon=2), [step, (1, 2, 3)]).steps[0] == step


@pytest.mark.parametrize(
    ("question", "scripted", "text", "start"),
    [
        (so.Text(), "A-1", "A-1", 2),
        (so.Number(decimals=2), Decimal("1200.5"), "1,200.50", 12),
        (so.Number(), 20, "20", 30),
        (so.Number(), 120, "120.00", 22),
        (so.Date(), DAY, "2026-03-03", 37),
    ],
)
def test_a_span_is_where_the_value_stands(answer, question, scripted, text, start):
    state = "😀 A-1 costs 1,200.50, 120.00, 20. On 2026-03-03"
    assert answer(question, scripted, state).span == so.Span(start, start + len(text), text)
    assert answer(question, scripted, {"body": state}).span.text == text


def test_spans_of_repeats_and_of_absent_text(answer):
    assert [span and span.start for span in answer(so.List(), ["a", "z", "a"], "a b a").spans] == [0, None, 4]
    assert answer(so.Number(), 2, "12, .2, -2 or 2.5").span is None


def test_confidence_is_scripted_for_all_or_for_one(answer):
    assert answer(so.Text(), "x", confidence=0.4).confidence == 0.4
    assert answer(so.Noul(), Scripted(False, confidence=0.8)).noul == 0.2
    team = answer(so.Choice("?", Team), Scripted(Team.SHIPPING, confidence=0.2), confidence=0.9)
    assert (team.confidence, team.ranked[0][0]) == (0.2, Team.SHIPPING)


def test_functions_of_the_state(fake_client):
    questions = {"long": so.Noul()}
    for script in ({"long": lambda state: len(state["body"]) > 3}, lambda state: {"long": len(state["body"]) > 3}):
        outcomes = fake_client(FakeServer(script)).map([{"body": "a"}, {"body": "abcd"}], questions)
        assert [outcome.response["long"].value for outcome in outcomes] == [False, True]


@pytest.mark.parametrize(
    ("question", "scripted"),
    [
        *((so.Noul(), wrong) for wrong in ("yes", None, 1.5, Scripted(True, 0.4))),
        *((so.Choice("?", Team), wrong) for wrong in ("sales", None, Scripted("billing", 80))),
        *((LEVELS, wrong) for wrong in (3, "top", True)),
        *((so.Box(), wrong) for wrong in ("here", so.BoxCoordinates(1, 0, 0, 1))),
        *((so.Text(), wrong) for wrong in (5, DAY)),
        (so.Text(null_threshold=1), None),
        *((so.Number(), wrong) for wrong in ("5", True, float("nan"))),
        (so.Number(integer=True), 1.5),
        (so.Number(decimals=1), Decimal("0.25")),
        *((so.Date(), wrong) for wrong in ("soon", dt.datetime(2026, 3, 3))),
        (so.DateTime(), DAY),
        (so.Duration(unit="years"), dt.timedelta(1)),
        *((so.List(), wrong) for wrong in ("abc", [1], {None})),
        *((so.Estimate(**RANGE, step=2), wrong) for wrong in (12, 3, (6, 4, 2), DAY, None)),
        (so.Forecast(**RANGE, horizon=2), [1]),
        (so.Extension("acme:mood"), 5),
    ],
)
def test_a_value_that_the_question_could_not_give_fails_clearly(answer, question, scripted):
    with pytest.raises(ScriptError, match=f"The {question.type} question 'q' could not give"):
        answer(question, scripted)


def test_an_unscripted_question_fails_even_in_a_run(fake_client):
    client = fake_client(FakeServer({"refund": True}))
    with pytest.raises(ScriptError, match=r"'refnud'.*\['refund'\]"):
        client.ask("text", {"refnud": so.Noul()})
    with pytest.raises(ScriptError):
        list(client.map(["a"], {"other": so.Noul()}))


def test_dotted_names_follow_mappings_and_sets(fake_client):
    questions = {name: so.Noul() for name in ("a.teams.billing", "a.teams.SHIPPING")}
    for script in (
        {"a.teams": {Team.BILLING}},
        {"a": {"teams": ["billing"]}},
        {"a": None, "a.teams.billing": np.True_},
    ):
        assert list(fake_client(FakeServer(script)).ask("text", questions).values.values()) == [True, False]
    with pytest.raises(ScriptError, match=r"a\.teams\.biling"):
        fake_client(FakeServer({"a.teams": {"biling"}})).ask("text", questions)


def test_a_mapping_that_is_not_json_fails_clearly(answer):
    with pytest.raises(ScriptError, match="no date"):
        answer(so.Extension("acme:mood"), {"since": DAY})


def test_a_wire_answer_meets_the_real_validation(answer):
    assert answer(so.Text(), value("text", None, guess="ex", span=[1, 3])).guess == "ex"
    with pytest.raises(so.InvalidResponseError):
        answer(so.Noul(), {"type": "noul", "noul": 2})
    with pytest.raises(so.RefusedError):
        answer(so.Noul(), {"type": "refusal"})
    with pytest.raises(so.TruncatedError):
        answer(so.Noul(), True, truncated=True)


def test_failures_queue_and_requests_are_recorded(fake_client):
    server, questions = FakeServer({"q": True}), {"q": so.Noul("So?")}
    client = fake_client(server)
    server.fail(503, times=2)
    assert client.ask("first", questions)["q"].value
    wire = {"model": "fake", "state": "first", "questions": {"q": {"type": "noul", "instructions": "So?"}}}
    assert server.requests == [wire] * 3

    server.fail(429, code="usage_limit_exceeded")
    server.fail(422, code="refused", param="questions.q")
    server.fail(429, retry_after=3600, times=None)
    with pytest.raises(so.BillingError):
        client.ask("text", questions)
    with pytest.raises(so.RefusedError) as refused:
        client.ask("text", questions)
    assert refused.value.question == "q"
    for _ in range(3):
        with pytest.raises(so.RateLimitError) as throttled:
            client.ask("text", questions)
    assert throttled.value.retry_after == 3600


def test_it_lists_a_model_and_ignores_the_environment(fake_client, monkeypatch):
    monkeypatch.setenv("SYSTEMONE_PROVIDER", "typesafe")
    (model,) = fake_client(FakeServer()).models()
    assert (model.name, len(model.question_types)) == ("fake", 14)


SPAM = {"spam": so.Noul()}


def test_a_server_has_a_name_and_records_headers(fake_client):
    first, backup = FakeServer(), FakeServer({"spam": True}, name="backup")
    first.fail(503, times=None)
    client = fake_client(first).with_fallback(fake_client(backup, api_key="k", headers={"X-Team": "a"}))
    assert client.ask("text", SPAM).reply_for("spam").provider == "backup"
    assert [(one["authorization"], one["x-team"]) for one in backup.headers] == [("Bearer k", "a")]


def test_a_provider_gives_its_name_and_its_models(fake_client):
    response = fake_client(FakeServer({"spam": True, "who": None}), provider="bkper").ask(
        "s", SPAM | {"who": so.Text()}
    )
    assert [response.reply_for(name).answered_by for name in response] == ["bkper/jev", "bkper/clairic"]
    with pytest.raises(so.ConfigError, match="Unknown provider"):
        FakeServer().client(provider="bkpr")


@pytest.mark.parametrize(("fault", "kind"), [("timeout", so.APITimeoutError), ("connection", so.APIConnectionError)])
def test_a_timeout_and_a_lost_connection_can_be_scripted(fake_client, fault, kind):
    server = FakeServer({"spam": True})
    server.fail(fault)
    with pytest.raises(so.SystemOneError) as caught:
        fake_client(server, retries=0).ask("text", SPAM)
    assert type(caught.value) is kind
    assert fake_client(server).ask("text", SPAM)["spam"].value


@pytest.mark.parametrize("provider", [None, "typesafe", "cloudflare", "openai", "gemini", "llamacpp", "local"])
def test_a_patch_answers_for_a_client_of_any_preset_without_its_variables(make_client, httpx_mock, provider):
    with FakeServer({"spam": True}).patch() as server:
        client = make_client(provider)
        assert client.ask("text", SPAM)["spam"].value
        assert [outcome.response["spam"].value for outcome in client.map(["a"], SPAM)] == [True]
    assert len(server.requests) == 2


def test_a_patch_answers_for_an_earlier_client_and_leaves_its_cache_clean(connect, server, tmp_path):
    client = connect(url=server.url, model="m", cache=tmp_path / "cache")
    assert client.ask("before", {"q": so.Noul()})["q"].value
    with FakeServer({"q": False}).patch():
        assert not client.ask("during", {"q": so.Noul()})["q"].value
        assert FakeServer({"q": True}).client().ask("own", {"q": so.Noul()})["q"].value
    assert client.ask("during", {"q": so.Noul()})["q"].value
    assert server.states == ["before", "during"]


def test_a_run_that_crosses_a_patchs_edge_keeps_its_server_and_its_stores_together(server, tmp_path):
    budget, questions = so.Budget(store=tmp_path / "budget"), {"q": so.Noul()}
    client = so.Client(url=server.url, model="m", budget=budget)
    real = client.map(["a", "b"], questions)
    with FakeServer({"q": False}, usage={"input_tokens": 7777}).patch():
        scripted = client.map(["c", "d"], questions)
        used = sum(outcome.response.usage.input_tokens + outcome.response.usage.output_tokens for outcome in real)
    with pytest.raises(so.BudgetError):  # its store has ended with the patch
        list(scripted)
    assert (sorted(server.states), budget.spent_tokens) == (["a", "b"], used)


def test_a_budgets_price_applies_under_a_patch_of_any_name():
    budget = so.Budget(cost=5, price=1000)
    client = so.Client("typesafe", api_key="k", budget=budget)
    with FakeServer({"q": True}, name="fake", usage={"input_tokens": 1000}).patch():
        client.ask("s", {"q": so.Noul()})
    assert budget.spent_cost == 1


def test_a_member_of_a_union_may_have_a_field_named_member():
    card = pydantic.create_model("Card", member=(str, ...))
    bill = pydantic.create_model("Bill", total=(int, ...))
    client = FakeServer(card(member="Ann")).client()
    assert client.extract("Ann", card | bill).value == client.extract("Ann", card).value == card(member="Ann")


@pytest.mark.parametrize("has_key", [False, True])
def test_a_client_that_was_made_inside_a_patch_follows_the_patch_that_is_active(make_client, has_key):
    real = httpx.MockTransport(lambda request: httpx.Response(402))
    with FakeServer({"q": True}).patch():
        client = make_client("typesafe", api_key="k" if has_key else None, transport=real)
        assert client.ask("s", {"q": so.Noul()})["q"].value
    with FakeServer({"q": False}).patch():
        assert not client.ask("s", {"q": so.Noul()})["q"].value
    with pytest.raises(so.BillingError if has_key else so.ConfigError, match=None if has_key else "TYPESAFE_API_KEY"):
        client.ask("s", {"q": so.Noul()})


def test_very_short_rows_pass_the_check_of_a_packed_run():
    outcomes = (
        FakeServer({"q": True}).client().map([f"row {number}" for number in range(500)], {"q": so.Noul()}, pack=32)
    )
    assert all(outcome.replies[0].pack == 32 for outcome in outcomes)
