"""Counting and capping what is spent."""

import asyncio
import pickle
import random

import httpx
import polars as pl
import pytest
from support import OK, ONE, PNG, URL, YES, reply
from virtual import Model, gathered, seconds_for

import systemone as so
from systemone.testing import FakeServer


def test_a_meter_counts_every_paid_reply_once(make_client, httpx_mock, tmp_path):
    usage = {"input_tokens": 10, "output_tokens": 1, "cost": 0.1}
    for body in (reply({"q": YES}, usage=usage), reply({}, usage=usage), OK):
        httpx_mock.add_response(json=body)
    budget = so.Budget(price=10_000)
    client = make_client(url=URL, model="m", budget=budget, cache=tmp_path / "cache").with_options(budget=budget)
    client.ask("a", ONE)
    client.ask("a", ONE)
    with pytest.raises(so.InvalidResponseError):
        client.ask("b", ONE)
    client.ask("c", ONE)
    assert (budget.spent_tokens, budget.spent_cost) == (33, 0.3)


@pytest.mark.parametrize("caps", [{"tokens": 1100}, {"cost": 1, "price": 1000}])
def test_a_burst_does_not_overrun_the_cap(clock, caps):
    model, budget = Model(clock), so.Budget(**caps)
    client = model.client(budget=budget)

    async def work():
        return await asyncio.gather(*(client.ask("s", ONE) for _ in range(300)), return_exceptions=True)

    started, results = clock.now, clock.run(work())
    assert {type(result) for result in results} == {so.Response, so.BudgetError}
    assert 100 <= len(model.sent) == budget.spent_tokens / 11 <= 101
    assert clock.now - started < 0.5  # so they still went out together


def priced(cost, latency, name, noul=0.55):
    async def respond(request):
        await asyncio.sleep(latency)
        usage = {"input_tokens": 1, "output_tokens": 0, "cost": cost}
        return httpx.Response(200, json=reply({"q": {"type": "noul", "noul": noul}}, usage=usage))

    return so.AsyncClient(url=URL, model=name, transport=httpx.MockTransport(respond))


@pytest.mark.parametrize("way", ["slow", "escalating"])
def test_a_slow_or_a_dearer_model_does_not_overrun_the_cap(clock, way):
    budget = so.Budget(cost=1)
    client = priced(0.5, 5, "dear").with_options(budget=budget)
    if way == "escalating":
        client = priced(0.001, 0.01, "cheap").with_options(budget=budget).with_escalation(priced(0.5, 1, "dear"))

    async def work():
        return [outcome async for outcome in client.map(map(str, range(100)), ONE)]

    with pytest.raises(so.BudgetError, match=r"cap on cost is 1\. .*budget\.cost"):
        clock.run(work())
    assert 1 <= budget.spent_cost <= 1.5
    budget.cost = 10
    assert clock.run(client.ask("s", ONE))


def test_a_spent_budget_stops_a_run_with_its_rows(fake_client):
    client = fake_client(FakeServer({"q": True}), budget=so.Budget(tokens=10))
    with pytest.raises(so.BudgetError, match="spent") as caught:
        client.annotate(pl.DataFrame({"text": list("abcdefghij")}), ONE, state="text")
    assert not isinstance(caught.value, so.BillingError)
    assert caught.value.partial["q"].sum() == 5
    assert client.models()


def test_a_cost_cap_that_cannot_be_counted_stops_after_one_request(httpx_mock):
    httpx_mock.add_response(json=OK)
    budget = so.Budget(cost=0.5)
    with pytest.raises(so.BudgetError, match="did not report"):
        list(so.Client(url=URL, model="m", budget=budget).map(list("abcdef"), ONE))
    assert budget.spent_cost is None


def test_a_copys_budget_adds_to_its_parents_and_covers_its_fallback():
    down, up, total, tenant = FakeServer(), FakeServer({"q": True}), so.Budget(), so.Budget(tokens=2)
    down.fail(503, times=None)
    client = down.client(budget=total).with_fallback(up.client())
    client.with_options(budget=tenant).ask("s", ONE)
    with pytest.raises(so.BudgetError):
        client.with_options(budget=tenant).ask("s", ONE)
    client.ask("s", ONE)
    assert (total.spent_tokens, tenant.spent_tokens) == (4, 2)


def test_only_a_budget_without_a_cap_goes_to_another_process():
    assert pickle.loads(pickle.dumps(so.Client(url=URL, rate=5, budget=so.Budget())))
    with pytest.raises(so.ConfigError, match="another process"):
        pickle.dumps(so.Client(url=URL, budget=so.Budget(tokens=5)))


@pytest.mark.parametrize("amounts", [{"tokens": -1}, {"cost": "5"}, {"price": float("nan")}])
def test_an_amount_must_be_a_number_from_zero(amounts):
    with pytest.raises(so.ConfigError, match=next(iter(amounts))):
        so.Budget(**amounts)


@pytest.mark.parametrize("amount", ["5000", float("nan"), -1, True])
@pytest.mark.parametrize("name", ["tokens", "cost", "price"])
def test_so_must_one_that_is_assigned(name, amount):
    with pytest.raises(so.ConfigError, match=name):
        setattr(so.Budget(), name, amount)


@pytest.mark.parametrize("settings", [{"name": "acme"}, {"per": "week"}, {"store": "postgres://u:secret@db/x"}])
def test_a_budget_that_could_not_be_kept_as_meant_is_refused(settings):
    with pytest.raises(so.ConfigError) as caught:
        so.Budget(**settings)
    assert "secret" not in str(caught.value)


def billing(tokens_for, latency=0.1, **options):
    """A client whose server bills by a function of the request, and the list of what it has billed."""
    billed = []

    async def respond(request):
        billed.append(tokens_for(request))
        usage = {"input_tokens": billed[-1], "output_tokens": 0}
        await asyncio.sleep(latency)
        return httpx.Response(200, json=reply({"q": YES}, usage=usage))

    options = {"provider": "open-systemone", "url": URL, "model": "m", **options}
    return so.AsyncClient(transport=httpx.MockTransport(respond), **options), billed


async def each_of(client, states):
    return await asyncio.gather(*(client.ask(state, ONE) for state in states), return_exceptions=True)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.soak
def test_a_cap_is_passed_by_one_request_at_most_whatever_came_first(clock, seed):
    luck = random.Random(seed)
    overhead, density, cap = luck.choice([0, 300, 2000]), luck.uniform(0.1, 0.9), luck.choice([5000, 20_000, 200_000])

    def tokens_for(request):
        return overhead + (1500 if b"assets" in request.content else round(density * len(request.content)))

    client, billed = billing(tokens_for, budget=so.Budget(tokens=cap))
    clock.run(each_of(client, [luck.choice([[so.Image(PNG + bytes(200_000))], "x", "x" * 5000])]))
    clock.run(each_of(client, ["x" * round(luck.lognormvariate(5, 1) + 1) for _ in range(300)] * 2))
    assert sum(billed) <= cap + max(billed)
    assert sum(billed) >= cap or len(billed) == 601


def test_requests_that_time_out_count_at_their_estimate(clock):
    client, billed = billing(lambda _: 100, latency=9, timeout=1, budget=so.Budget(tokens=300))
    errors = [clock.run(each_of(client, ["s"]))[0] for _ in range(20)]
    assert sum(billed) <= 400 and type(errors[-1]) is so.BudgetError


@pytest.mark.parametrize(("length", "scale"), [(10_000, 1), (9_000, 1), (15_000, 1.5)])
def test_a_lost_reply_counts_at_the_mean_of_those_like_it_scaled_up_for_its_size(length, scale):
    server, budget = FakeServer({"q": True}), so.Budget()
    client = server.client(budget=budget, retries=0)
    for tokens, server.cost in [(1000, 0.1), (3000, 0.3)]:
        server.usage = {"input_tokens": tokens, "output_tokens": 0}
        client.ask("x" * 10_000, ONE)
    server.fail("connection")
    with pytest.raises(so.APIConnectionError):
        client.ask("x" * length, ONE)
    assert (budget.spent_tokens, budget.spent_cost) == pytest.approx((4000 + 2000 * scale, 0.4 + 0.2 * scale), 0.01)
    assert f"spent_tokens={budget.spent_tokens}" in repr(budget)


def test_a_first_reply_that_is_lost_counts_for_its_text_and_its_images():
    def counted(state):
        server, budget = FakeServer(), so.Budget(cost=5, price=1)
        server.fail("timeout")
        with pytest.raises(so.APITimeoutError):
            server.client(budget=budget, retries=0).ask(state, ONE)
        assert budget.spent_cost == budget.spent_tokens / 1e6
        return budget.spent_tokens

    assert 1000 < counted("x" * 3000) < 1200
    assert 1500 < counted([so.Image(PNG)]) < 1700


def test_a_near_cap_holds_up_nothing_once_the_cost_is_known(clock):
    client = priced(0.001, 1, "m").with_options(budget=so.Budget(cost=0.5))
    assert seconds_for(clock, gathered(client, 100)) < 2.5


def test_a_first_burst_of_images_passes_the_cap_by_one_request_at_most(clock):
    client, billed = billing(lambda _: 20_000, budget=so.Budget(tokens=100_000))
    clock.run(each_of(client, [[so.Image(PNG)]] * 50))
    assert sum(billed) == 100_000


def test_a_reply_without_usage_counts_at_its_estimate(httpx_mock):
    for usage in (OK["usage"], None, OK["usage"]):
        httpx_mock.add_response(json={**OK, "usage": usage})
    budget = so.Budget(tokens=500, cost=1, price=1000)
    client = so.Client(url=URL, model="m", budget=budget)
    for state in "abc":
        client.ask(state, ONE)
    assert (budget.spent_tokens, budget.spent_cost) == (33, 0.03)


@pytest.mark.parametrize("caps", [{"tokens": 10**9}, {"cost": 1000}, {"cost": 5, "price": 0.042}])
def test_a_far_cap_holds_up_nothing(clock, caps):
    client, _ = billing(lambda _: 100, latency=2, timeout=3, budget=so.Budget(**caps))
    assert {type(result) for result in clock.run(each_of(client, "x" * 50))} == {so.Response}


def test_a_backup_is_counted_at_its_own_price(clock):
    down = Model(clock)
    down.status = 503
    backup, billed = billing(lambda _: 1000, provider=so.Provider("dear"))
    for build in (
        lambda budget: down.client("cheap", budget=budget).with_fallback(backup),
        lambda budget: down.client("cheap").with_escalation(backup).with_options(budget=budget),
    ):
        with pytest.raises(so.ConfigError, match="no price for dear"):
            build(so.Budget(cost=1, price=1))
    budget = so.Budget(cost=1, price={"cheap": 1, "dear": 500, "dear/m": 100})
    clock.run(each_of(down.client("cheap", budget=budget).with_fallback(backup), "x" * 50))
    assert (sum(billed), budget.spent_cost) == (10_000, 1)
    down.client(budget=so.Budget(cost=1, price=1)).with_fallback(so.AsyncClient("openrouter", api_key="k"))


@pytest.mark.parametrize(
    ("usage", "fields", "headers", "cost"),
    [
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, {}, {}, 0.21),
        ({"cost": 0.21, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.2}}, {}, {}, 0.21),
        ({}, {"provider_metadata": {"gateway": {"cost": "0.21"}}}, {}, 0.21),
        ({}, {}, {"x-litellm-response-cost": "2.1e-01"}, 0.21),
        ({"cost": 0.01, "is_byok": True}, {}, {}, None),
        ({}, {}, {"x-litellm-response-cost": "nan"}, None),
        ({}, {}, {}, None),
    ],
)
def test_the_cost_is_all_that_a_gateway_says_was_charged(httpx_mock, usage, fields, headers, cost):
    httpx_mock.add_response(json=reply({"q": YES}, usage=OK["usage"] | usage, **fields), headers=headers)
    budget = so.Budget()
    response = so.Client(url=URL, model="m", budget=budget).ask("s", ONE)
    assert response.usage.cost == budget.spent_cost == so.Response.from_dict(response.to_dict(), ONE).usage.cost == cost


def test_the_usage_of_a_split_call_adds_up():
    server = FakeServer({"a": True, "b": True}, usage={"is_byok": False, "details": {"cached": 3}}, cost=0.1)
    usage = server.client(limits=so.Limits(questions=1)).ask("s", {"a": so.Noul(), "b": so.Noul()}).usage
    assert (usage.is_byok, usage.details, usage.cost) == (False, {"cached": 6}, 0.2)


def test_a_stopped_table_shows_all_that_was_billed(fake_client):
    budget, server = so.Budget(tokens=1000), FakeServer({"q": True}, usage={"input_tokens": 40, "output_tokens": 0})
    frame = pl.DataFrame({"t": [f"row {number} " * 50 for number in range(20)]})
    with pytest.raises(so.BudgetError) as caught:
        fake_client(server, budget=budget).annotate(frame, ONE, state="t", windows=so.Windows(100), include=["usage"])
    assert caught.value.partial["input_tokens"].sum() == 40 * len(server.requests) == 1000


def test_a_spent_budget_refuses_without_waiting_for_a_turn(clock):
    client = Model(clock).client(rate=0.01)
    clock.run(client.ask("s", ONE))
    spent = client.with_options(budget=so.Budget(tokens=0))
    for _ in range(2):
        with pytest.raises(so.BudgetError):
            clock.run(spent.ask("s", ONE))
