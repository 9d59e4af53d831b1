"""Counting and capping what is spent."""

import asyncio
import pickle

import httpx
import polars as pl
import pytest
from support import OK, ONE, URL, YES, reply
from virtual import Model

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

    with pytest.raises(so.BudgetError, match=r"budget\.cost"):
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


@pytest.mark.parametrize(("caps", "usage"), [({"cost": 5}, OK["usage"]), ({"tokens": 500}, None)])
def test_a_cap_that_cannot_be_counted_stops_after_one_request(httpx_mock, caps, usage):
    httpx_mock.add_response(json={**OK, "usage": usage})
    budget = so.Budget(**caps)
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
