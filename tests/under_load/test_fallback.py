"""with_fallback and with_escalation."""

import asyncio
import itertools
import logging
import pickle

import httpx
import polars as pl
import pydantic
import pytest
from support import FAST, ONE, URL, echo
from virtual import Model, gathered, mapped, seconds_for

import systemone as so
from systemone.testing import FakeServer, Scripted


@pytest.fixture
def first():
    return FakeServer({"q": True})


@pytest.fixture
def backup():
    return FakeServer({"q": False})


@pytest.mark.parametrize(
    ("status", "moves_on"),
    [*((status, True) for status in (402, 408, 429, 500, 501, 503)), *((s, False) for s in (400, 401, 403, 404, 413))],
)
def test_which_faults_move_on(fake_client, first, backup, caplog, status, moves_on):
    first.fail(status, times=None)
    client = fake_client(first, model="one").with_fallback(fake_client(backup, model="two"))
    if moves_on:
        assert client.ask("s", ONE).reply_for("q").model == "two"
    else:
        with pytest.raises(so.SystemOneError):
            client.ask("s", ONE)
    assert len(backup.requests) == [record.levelno for record in caplog.records].count(logging.WARNING) == moves_on


def test_a_refusal_and_a_spent_budget_do_not_move_on(backup):
    with pytest.raises(so.RefusedError):
        FakeServer({"q": {"type": "refusal"}}).client().with_fallback(backup.client()).ask("s", ONE)
    with pytest.raises(so.BudgetError):
        FakeServer().client(budget=so.Budget(tokens=0)).with_fallback(backup.client()).ask("s", ONE)
    assert backup.requests == []


def test_if_all_fail_the_error_has_each_ones(fake_client):
    servers = [FakeServer() for _ in range(3)]
    for server, status in zip(servers, (402, 503, 429), strict=True):
        server.fail(status, times=None)
    one, two, three = map(fake_client, servers)
    client = one.with_fallback(two).with_fallback(three)
    for _ in range(5):  # also once the first ones are being skipped
        with pytest.raises(so.SystemOneError) as caught:
            client.ask("s", ONE)
        assert [error.status for error in pickle.loads(pickle.dumps(caught.value)).errors] == [402, 503, 429]


def test_a_backup_that_cannot_take_the_questions_does_not_hide_the_outage(first):
    first.fail(503, times=None)
    with pytest.raises(so.ServerError) as caught:
        first.client().with_fallback(so.Client("openai", url=URL)).ask("s", {"q": so.Text()})
    assert type(caught.value.errors[1]) is so.UnsupportedQuestionTypeError


@pytest.mark.parametrize(("after", "waited"), [(None, 10), (2, 2), (99, 10)])
def test_a_hanging_provider_is_skipped_probed_and_taken_back(clock, after, waited):
    main, spare = Model(clock, latency=1e4), Model(clock)
    client = main.client("main", timeout=20).with_fallback(spare.client("spare"), after=after)

    def call():
        started = clock.now
        provider = clock.run(client.ask("s", ONE)).reply_for("q").provider
        return provider, round(clock.now - started, 1)

    assert [call() for _ in range(6)] == [("spare", waited + 0.1)] * 3 + [("spare", 0.1)] * 3
    clock.now += 6
    assert [call() for _ in range(2)] == [("spare", waited + 0.1), ("spare", 0.1)]
    main.latency = 0.3
    clock.now += 61
    assert [call() for _ in range(2)] == [("main", 0.3)] * 2


def test_a_cancellation_does_not_move_on(clock):
    spare = Model(clock)
    client = Model(clock, latency=99).client().with_fallback(spare.client())
    with pytest.raises(TimeoutError):
        clock.run(asyncio.wait_for(client.ask("s", ONE), 1))
    assert spare.sent == []


@pytest.mark.parametrize("keys", [("broke", "solvent"), (lambda: "broke", lambda: "solvent")], ids=["keys", "tokens"])
def test_one_tenants_spent_allowance_does_not_skip_the_provider_for_others(first, backup, keys):
    client = first.client().with_fallback(backup.client())
    broke, solvent = (client.with_options(api_key=key) for key in keys)
    first.fail(402, times=3)
    assert [broke.ask("s", ONE)["q"].value for _ in range(4)] == [False] * 4
    assert solvent.ask("s", ONE)["q"].value is True
    assert len(first.requests) == 4


def test_a_hasty_callers_timeouts_do_not_skip_the_provider_for_others(clock):
    client = Model(clock, latency=2).client("main").with_fallback(Model(clock).client("spare"))
    providers = [clock.run(client.ask("s", ONE, timeout=timeout)).replies[0].provider for timeout in (1, 1, 1, 1, 60)]
    assert providers == ["spare"] * 4 + ["main"]


@pytest.mark.parametrize("fault", ["hanging", "out of budget"])
def test_a_skipped_provider_is_still_the_last_resort(clock, fault):
    main, spare, budget = Model(clock), Model(clock), so.Budget(tokens=1000)
    client = main.client("main", retries=0, timeout=2).with_fallback(spare.client("spare", budget=budget))
    main.status = 503
    assert {clock.run(client.ask("s", ONE)).replies[0].provider for _ in range(3)} == {"spare"}
    main.status = 200
    if fault == "hanging":
        spare.latency = 1e4
    else:
        budget.tokens = 0
    assert clock.run(client.ask("s", ONE)).replies[0].provider == "main"


def test_an_unreachable_backup_does_not_let_one_bad_row_stop_a_run(first):
    def refuse(request):
        raise httpx.ConnectError("refused")

    unreachable = so.Client(url=URL, model="m", retries=0, transport=httpx.MockTransport(refuse))
    first.fail(500)
    outcomes = list(first.client(retries=0).with_fallback(unreachable).map(list("abcdef"), ONE, concurrency=1))
    assert [outcome.error is None for outcome in outcomes] == [False] + [True] * 5


@pytest.mark.parametrize("way", ["headers", "cache"])
def test_a_partners_cache_keeps_the_first_clients_tenants_apart(tmp_path, first, way):
    path = tmp_path / "cache"
    client = FakeServer({"q": 0.5}).client().with_escalation(first.client(cache=path, model="strong"))
    options = [{"X-Tenant": name} if way == "headers" else so.Cache(path, namespace=name) for name in "aab"]
    hits = [client.with_options(**{way: option}).ask("s", ONE).reply_for("q").cached for option in options]
    assert hits == [False, True, False]


def test_a_misspelt_name_does_not_turn_escalation_off(first, backup):
    with pytest.raises(so.ConfigError, match="'qq'"):
        first.client().with_escalation(backup.client(), below={"qq": 0.9}).ask("s", ONE)
    assert first.requests == []


def test_each_client_keeps_its_own_key_and_cache(httpx_mock, tmp_path, backup):
    httpx_mock.add_response(status_code=503, match_headers={"Authorization": "Bearer a"}, is_reusable=True)
    httpx_mock.add_response(status_code=503, match_headers={"Authorization": "Bearer b"})
    main = so.Client(url=URL, model="fake", retries=0, cache=tmp_path / "cache")
    client = main.with_fallback(backup.client(cache=tmp_path / "cache"))
    hits = [client.with_options(api_key=key).ask("s", ONE).replies[0].cached for key in "aab"]
    assert (hits, len(httpx_mock.get_requests())) == ([False, True, False], 3)


def test_closing_the_combined_client_closes_both(first, backup):
    spare = backup.client()
    with first.client().with_fallback(spare) as client:
        client.with_options(timeout=1).close()
        spare.ask("s", ONE)
    with pytest.raises(so.ConfigError, match="closed"):
        spare.ask("s", ONE)


def test_the_other_client_must_be_of_the_same_kind(first):
    with pytest.raises(so.ConfigError, match="AsyncClient"):
        first.client().with_fallback(first.async_client())


def test_extract_and_annotate_fall_back_too(fake_client, first, backup):
    first.fail(503, times=None)
    client = fake_client(first).with_fallback(fake_client(backup))
    assert client.extract("s", pydantic.create_model("One", q=bool)).value.q is False
    table = client.annotate(pl.DataFrame({"text": list(map(str, range(100)))}), ONE, state="text")
    assert table["q"].to_list() == [False] * 100


QUESTIONS = {
    "sure": so.Noul(),
    "torn": so.Noul(),
    "team": so.Choice("?", ["a", "b"]),
    "absent": so.Text(),
    "doubtful": so.Text(),
    "size": so.Estimate(min=0, max=9),
}
WEAK = {
    "sure": 0.3,
    "torn": 0.45,
    "team": Scripted("a", 0.5),
    "absent": Scripted(None, 0.1),
    "doubtful": {"type": "text", "value": None, "p_null": 0.6, "confidence": 0.99},
    "size": 3,
}


@pytest.mark.parametrize(
    ("below", "asked"), [(0.7, ["torn", "team", "doubtful"]), ({"team": 0.9, "torn": 0.5}, ["team"]), (0.2, [])]
)
def test_only_unsure_answers_are_asked_again(fake_client, below, asked):
    strong = FakeServer({"torn": True, "team": "b", "doubtful": "x"})
    client = fake_client(FakeServer(WEAK)).with_escalation(fake_client(strong, model="strong"), below=below)
    response = client.ask("x", QUESTIONS)
    assert [name for request in strong.requests for name in request["questions"]] == asked
    assert [name for name in response if response.reply_for(name).model == "strong"] == asked
    assert (response["team"].value, len(response.replies)) == (("b", 2) if asked else ("a", 1))


def test_if_the_strong_model_fails_the_call_fails_with_what_was_paid_for(fake_client):
    strong = FakeServer()
    strong.fail(500, times=None)
    with pytest.raises(so.ServerError) as caught:
        fake_client(FakeServer(WEAK)).with_escalation(fake_client(strong)).ask("x", QUESTIONS)
    assert [reply.model for reply in caught.value.replies] == ["fake"]


CHAINS = {
    "tenant first": lambda as_tenant, a, b, c: as_tenant(a).with_fallback(b).with_fallback(c),
    "tenant between": lambda as_tenant, a, b, c: as_tenant(a.with_fallback(b)).with_fallback(c),
    "tenant last": lambda as_tenant, a, b, c: as_tenant(a.with_fallback(b).with_fallback(c)),
    "nested": lambda as_tenant, a, b, c: as_tenant(a).with_fallback(b.with_fallback(c)),
}


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("way", ["token", "api_key", "tenant"])
def test_a_chain_keeps_tenants_and_budgets_apart_however_it_is_built(tmp_path, chain, way):
    down, last, of_first, of_second = FakeServer(), FakeServer({"q": True}), so.Budget(), so.Budget()
    down.fail(503, times=None)
    clients = down.client(budget=of_first), down.client(budget=of_second), last.client(cache=tmp_path / "cache")

    def is_cached(name):
        options = {"api_key": lambda: name} if way == "token" else {way: name}
        client = CHAINS[chain](lambda client: client.with_options(**options), *clients)
        return client.ask("s", ONE).replies[0].cached

    assert list(map(is_cached, "aba")) == [False, False, way != "token"]
    assert (of_first.spent_tokens, of_second.spent_tokens) == (2 * len(last.requests), 0)


@pytest.mark.parametrize("retry_after", [None, 20])
@pytest.mark.parametrize("way", [gathered, mapped])
def test_nobody_sits_out_throttling_while_a_backup_is_at_hand(clock, way, retry_after):
    main = Model(clock, rate=0.5, burst=2, retry_after=retry_after)
    client = main.client("main").with_fallback(Model(clock).client("spare"), after=5)
    assert seconds_for(clock, way(client, 100)) < 4


def test_throttling_is_sat_out_if_the_backup_is_down(clock):
    main, spare = Model(clock, rate=10, burst=10, retry_after=1), Model(clock)
    spare.status = 503
    client = main.client("main").with_fallback(spare.client("spare"))
    assert {response.replies[0].provider for response in clock.run(gathered(client, 200))} == {"main"}


@pytest.mark.parametrize("status", [400, 401])
def test_a_skipped_provider_is_tried_when_the_backup_rejects_the_call(first, backup, status):
    client = first.client(retries=0).with_fallback(backup.client())
    first.fail(503, times=3)
    assert [client.ask("s", ONE)["q"].value for _ in range(4)] == [False] * 4
    backup.fail(status)
    assert client.ask("s", ONE)["q"].value is True


def test_limits_are_for_each_model(clock):
    def respond(request):
        return httpx.Response(429, headers={"retry-after": "9"}) if b'"busy"' in request.content else echo(request)

    client = so.AsyncClient(url=URL, model="busy", timeout=5, transport=httpx.MockTransport(respond))
    assert seconds_for(clock, gathered(client.with_fallback(client.with_options(model="other")), 100)) < 0.1


@pytest.mark.parametrize("body", ["", " \n", '{"answers": {"q": {"type": "no', '{"answers": {"q": {"noul": 1}}'])
def test_a_reply_that_is_cut_off_is_retried_and_then_falls_back(httpx_mock, backup, body):
    httpx_mock.add_response(text=body, is_reusable=True)
    main = so.Client(url=URL, model="m", retries=FAST)
    with pytest.raises(so.APIConnectionError, match="cut off") as caught:
        main.ask("s", ONE)
    assert caught.value.attempts == 3
    assert main.with_fallback(backup.client()).ask("s", ONE)["q"].value is False


def test_a_cached_pick_is_not_sent_again_in_an_outage_and_is_no_sign_of_life(tmp_path, backup):
    first, pick = FakeServer({"p": "7"}), {"p": so.Pick("?", list(map(str, range(60))))}
    client = first.client(cache=tmp_path / "cache", retries=0).with_fallback(backup.client(model="spare"))
    client.ask("s", pick)
    first.fail(503, times=None)
    for _ in range(3):
        client.ask("s", ONE)
    sent = len(first.requests)
    assert all(reply.cached for reply in client.ask("s", pick).replies)
    client.ask("s", ONE)
    assert (len(first.requests), len(backup.requests)) == (sent, 4)


def test_one_call_at_a_time_finds_out_whether_a_provider_is_back(clock):
    main = Model(clock, latency=999)
    client = main.client(timeout=60).with_fallback(Model(clock).client("spare"))
    clock.run(gathered(client, 3))

    async def calls():
        await asyncio.gather(*(later(seconds) for seconds in range(6, 35)))

    async def later(seconds):
        await asyncio.sleep(seconds)
        await client.ask("s", ONE)

    clock.run(calls())
    assert len(main.sent) == 3 + 1 + 1  # one of the first three is given up as stalled, and sent again


def failing(clock, name, status=503, **options):
    model = Model(clock, **options)
    model.status = status
    return model.client(name, retries=0)


@pytest.mark.parametrize(("retries", "wait", "sent_at"), [(2, 7, [0, 7]), (0, 7, [0]), (2, 90, [0])])
def test_a_call_goes_back_after_the_wait_that_it_was_told_if_it_may_retry(clock, caplog, retries, wait, sent_at):
    main, started = Model(clock, noise=1, retry_after=wait), clock.now
    client = main.client("main", retries=retries).with_fallback(failing(clock, "spare"))

    async def call():
        asyncio.get_running_loop().call_later(1, setattr, main, "noise", 0)
        return await asyncio.gather(client.ask("s", ONE), return_exceptions=True)

    [result] = clock.run(call())
    assert [int(moment - started) for moment in main.sent] == sent_at
    assert caplog.messages == ["Falling back from main to spare, after RateLimitError."]
    if len(sent_at) == 1:
        assert type(result) is so.ServerError and "failed too: RateLimitError" in result.__notes__[-1]
    else:
        assert result.replies[0].provider == "main"


def test_going_back_passes_over_a_provider_that_still_hangs(clock):
    hanging, second, last = Model(clock, latency=999), Model(clock), Model(clock)
    second.status = 503
    client = hanging.client("hanging", timeout=20).with_fallback(second.client("second", retries=0), after=2)
    client = client.with_fallback(last.client("last", retries=0))
    clock.run(gathered(client, 3))
    second.status, second.latency, last.status = 200, 15, 503
    assert clock.run(client.ask("s", ONE)).replies[0].provider == "second"


def test_a_backup_that_rejects_the_call_ends_it_but_one_that_cannot_be_asked_is_passed_over(first, backup):
    first.fail(503, times=None)
    rejecting = FakeServer()
    rejecting.fail(400)
    with pytest.raises(so.InvalidRequestError):
        first.client().with_fallback(rejecting.client()).with_fallback(backup.client()).ask("s", ONE)
    spent = FakeServer().client(budget=so.Budget(tokens=0))
    assert first.client().with_fallback(spent).with_fallback(backup.client()).ask("s", ONE)["q"].value is False


def test_closing_a_combined_client_is_closing_each_of_the_two(first, backup):
    main, spare = first.client(), backup.client()
    main.with_options(timeout=5).with_fallback(spare).close()
    assert main.ask("s", ONE)
    with pytest.raises(so.ConfigError, match="closed"):
        spare.ask("s", ONE)


def test_a_busy_backup_is_not_given_up_for_a_provider_that_only_throttles(clock):
    main, spare = Model(clock), Model(clock, rate=25, burst=25)
    client = main.client().with_fallback(spare.client())
    clock.run(client.ask("s", ONE))
    main.noise = 1
    assert seconds_for(clock, gathered(client, 200)) < 12


def test_a_slow_backup_has_most_of_the_time_while_the_first_is_down(clock):
    main = Model(clock)
    main.status = 503
    client = main.client(timeout=10).with_fallback(Model(clock, latency=7).client("spare"))
    assert {clock.run(client.ask("s", ONE)).replies[0].provider for _ in range(10)} == {"spare"}


def test_a_provider_that_stays_down_is_probed_less_and_less_often(clock):
    main = Model(clock, latency=0.01)
    main.status = 503
    client = main.client("main", retries=0).with_fallback(Model(clock, latency=0.01).client("spare"))

    async def calls():
        for _ in range(800):
            await client.ask("s", ONE)
            await asyncio.sleep(0.25)

    clock.run(calls())
    assert [int(later - earlier) for earlier, later in itertools.pairwise(main.sent)] == [0, 0, 5, 10, 20, 40, 60, 60]


def test_what_was_odd_about_an_answer_goes_with_it_in_an_escalation(backup):
    odd = {"type": "choice", "choice": "a", "probabilities": {"a": 0.48, "b": 0.52}}
    first = FakeServer({"unsure": odd | {"confidence": 0.1}, "sure": odd | {"confidence": 0.9}})
    client = first.client().with_escalation(FakeServer({"unsure": "b"}).client())
    response = client.ask("s", {name: so.Choice("?", ["a", "b"]) for name in ("unsure", "sure")})
    assert [violation.path for violation in response.violations] == ["answers.sure.choice"]


@pytest.mark.parametrize("below", [True, "0.5", -0.1, 1.1, {"q": 2}])
def test_below_is_a_number_from_0_to_1(first, backup, below):
    assert first.client().with_escalation(backup.client(), below=1).ask("s", ONE)["q"].value
    with pytest.raises(so.ConfigError, match="from 0 to 1"):
        first.client().with_escalation(backup.client(), below=below)


def test_an_outage_is_logged_at_its_start_and_at_its_end(clock, caplog):
    caplog.set_level(logging.INFO, "systemone")
    main = Model(clock)
    client = main.client("main", retries=0).with_fallback(Model(clock).client("spare"))

    async def calls(status, seconds):
        main.status = status
        for _ in range(seconds):
            await client.with_options(tenant="any").ask("s", ONE)
            await asyncio.sleep(0.9)

    for _ in range(2):
        clock.run(calls(503, 100))
        clock.run(calls(200, 100))
    assert [(record.levelname, record.message[:24]) for record in caplog.records] == [
        ("WARNING", "Falling back from main t"),
        ("INFO", "main is answering again."),
    ] * 2


def test_a_provider_that_throttles_on_and_off_is_warned_of_once_a_minute(clock, caplog):
    client = Model(clock, noise=0.3, retry_after=1).client("main").with_fallback(Model(clock).client("spare"))
    clock.run(mapped(client, 100, concurrency=1))
    assert len(caplog.records) == 1
