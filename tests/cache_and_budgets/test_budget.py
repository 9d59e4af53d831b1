"""Counting and capping what is spent."""

import asyncio
import json
import pickle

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
    assert clock.now - started < 101 * 0.12  # so near a cap they go one by one, and the rest hear at once


def priced(cost, latency, name, noul=0.55, tokens=1):
    async def respond(request):
        await asyncio.sleep(latency)
        usage = {"input_tokens": tokens, "output_tokens": 0, "cost": cost}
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
    with pytest.raises(so.BudgetError, match="did not report") as caught:
        list(so.Client(url=URL, model="m", budget=budget).map(list("abcdef"), ONE))
    assert (caught.value.code, caught.value.budget) == ("budget_unpriced", budget)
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


def test_a_small_cap_on_cost_holds_up_nothing_once_the_price_is_known(clock):
    client = priced(0.00002, 1, "m", tokens=100).with_options(budget=so.Budget(cost=0.5))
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
        ({}, {"provider_metadata": {"gateway": {"cost": "0.21", "marketCost": "0.3"}}}, {}, 0.21),
        ({}, {"provider_metadata": {"gateway": {"cost": "0", "marketCost": "0.21"}}}, {}, 0.21),
        ({}, {"provider_metadata": {"gateway": {"cost": "0"}}}, {}, 0),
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


def test_cheap_prose_does_not_let_a_burst_of_digits_overrun_the_cap(clock):
    def tokens_for(request):
        return len(request.content) if b"1111" in request.content else len(request.content) // 5

    client, billed = billing(tokens_for, budget=so.Budget(tokens=50_000))
    clock.run(each_of(client, ["word " * 200]))
    clock.run(each_of(client, ["1" * 1000] * 200))
    assert 50_000 <= sum(billed) <= 50_000 + max(billed)


def test_a_server_that_counts_the_state_for_each_question_does_not_overrun_the_cap(clock):
    billed, questions = [], {f"q{number}": so.Noul() for number in range(40)}

    async def respond(request):
        billed.append(40 * len(json.loads(request.content)["state"]))
        await asyncio.sleep(0.1)
        return httpx.Response(200, json=reply(dict.fromkeys(questions, YES), usage={"input_tokens": billed[-1]}))

    async def work():
        await asyncio.gather(*(client.ask("1" * 2000, questions) for _ in range(100)), return_exceptions=True)

    client = so.AsyncClient(
        url=URL, model="m", transport=httpx.MockTransport(respond), budget=so.Budget(tokens=500_000)
    )
    clock.run(work())
    assert 500_000 <= sum(billed) <= 500_000 + max(billed)


def test_every_call_that_timed_out_waiting_for_room_says_so(clock):
    client = Model(clock, latency=1).client(budget=so.Budget(tokens=5000), timeout=3.5)

    async def work():
        return await asyncio.gather(*(client.ask(f"row {n}", ONE) for n in range(300)), return_exceptions=True)

    unsent = [one for one in clock.run(work()) if isinstance(one, so.APITimeoutError) and not one.attempts]
    assert len(unsent) > 290
    assert all("room in its budget" in "".join(error.__notes__) for error in unsent)


def test_a_cap_of_many_millions_holds_in_a_currency_of_small_units(store):
    budget = so.Budget(cost=50_000_000, price=1_000_000_000, store=store)
    client = FakeServer({"q": True}, usage={"input_tokens": 1000, "output_tokens": 0}).client(budget=budget)
    with pytest.raises(so.BudgetError, match="is spent"):
        for _ in range(60):
            client.ask("s", ONE)
    assert budget.spent_cost == 50_000_000


def test_a_cap_on_cost_without_a_price_is_refused_even_with_a_client_for_each_call():
    server, budget = FakeServer({"q": True}), so.Budget(cost=5)
    server.client(budget=budget).ask("s", ONE)
    with pytest.raises(so.BudgetError) as caught:
        server.client(budget=budget).ask("s", ONE)
    assert caught.value.code == "budget_unpriced"


def test_a_tenant_that_waits_for_room_does_not_use_up_the_clients_rate(clock):
    client = Model(clock, latency=2).client(rate=20)

    async def work():
        near_its_cap = asyncio.create_task(
            each_of(client.with_options(tenant="a", budget=so.Budget(tokens=99)), "x" * 9)
        )
        started = clock.now
        await gathered(client, 100)
        seconds = clock.now - started
        await near_its_cap
        return seconds

    assert clock.run(work()) < 2 + 105 / 20


def test_an_error_says_which_budget_and_why(tmp_path):
    total = so.Budget(tokens=100, store=tmp_path / "store", name="all")
    tenant = so.Budget(tokens=0, store=tmp_path / "store", name="acme")
    client = FakeServer({"q": True}).client(budget=total)
    with pytest.raises(so.BudgetError, match="'acme' is spent") as caught:
        client.with_options(budget=tenant).ask("s", ONE)
    assert (caught.value.budget, caught.value.budget.name, caught.value.code) == (tenant, "acme", "budget_spent")
    unreachable = so.Budget(store=tmp_path / "missing" / "store", name="acme")
    with pytest.raises(so.BudgetError, match="'acme' cannot be enforced") as caught:
        client.with_options(budget=unreachable).ask("s", ONE)
    assert (caught.value.budget, caught.value.code) == (unreachable, "budget_unavailable")


def test_the_error_of_a_budget_that_cannot_be_pickled_can_be():
    with pytest.raises(so.BudgetError) as caught:
        FakeServer().client(budget=so.Budget(tokens=0)).ask("s", ONE)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.budget, str(copy)) == ("budget_spent", None, str(caught.value))


def test_one_free_reply_does_not_let_a_burst_overrun_a_cap_on_cost(clock):
    costs = iter([0] + [0.01] * 100)

    async def respond(request):
        await asyncio.sleep(0.1)
        return httpx.Response(200, json=reply({"q": YES}, usage={"input_tokens": 10, "cost": next(costs)}))

    budget = so.Budget(cost=0.02)
    client = so.AsyncClient(url=URL, model="m", budget=budget, transport=httpx.MockTransport(respond))
    clock.run(each_of(client, "s"))
    clock.run(each_of(client, "x" * 100))
    assert budget.spent_cost == 0.02
