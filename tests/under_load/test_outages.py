"""Who waits for an outage to end, for how long, and how bad rows are told from one."""

import asyncio
import contextlib
import random

import httpx
import pytest
from support import ONE, URL, echo
from virtual import Model, gathered, mapped, scripted, seconds_for

import systemone as so

FORMS = [429, 500, 502, 503, 504, 529, "refused", "dropped", "swallowed"]


async def failed_rows(client, states, **options):
    return [outcome.state async for outcome in client.map(states, ONE, **options) if outcome.error]


@pytest.mark.parametrize("seed", [*range(30), 47, 106, 254, 493])
def test_a_run_loses_no_row_to_a_short_outage(clock, seed):
    luck = random.Random(seed)
    start, seconds = luck.uniform(0.3, 1), luck.choice([1, 5, 25, 55])
    forms, noise = luck.sample(FORMS, luck.choice([1, 1, 2, 3])), luck.choice([0, 0.1])

    def status_for(state, now):
        if start < now < start + seconds:
            return forms[int((now - start) / seconds * len(forms))]
        return luck.choice([429, 500, 503]) if luck.random() < noise else 200

    client, _ = scripted(clock, status_for, timeout=luck.choice([5, 30]), rate=luck.choice([None, 20]))
    if luck.random() < 0.3:
        client = client.with_fallback(scripted(clock, lambda *_: luck.choice([503, "refused"]))[0])
    states = luck.choice([list, iter])(list(map(str, range(160))))
    assert clock.run(failed_rows(client, states, concurrency=luck.choice([1, 2, 16, 64]))) == []


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("status", [429, 500, 503, 529])
def test_a_run_that_starts_in_a_spent_minute_or_an_outage_waits(clock, status, source):
    client, _ = scripted(clock, lambda _, now: status if now < 58 else 200)
    assert clock.run(failed_rows(client, source(list(map(str, range(100)))))) == []


@pytest.mark.parametrize("status", [503, 529])
@pytest.mark.parametrize("server", [{"rate": 0.5}, {"rate": 25, "burst": 25}, {"noise": 0.4}])
def test_busy_as_the_word_for_a_rate_limit_costs_no_row(clock, status, server):
    model = Model(clock, refusal=status, **server)
    assert len(clock.run(mapped(model.client(timeout=5), 300))) == 300


def test_busy_as_the_word_for_a_rate_limit_costs_no_call(clock):
    assert len(clock.run(gathered(Model(clock, rate=25, burst=25, refusal=503).client(), 400))) == 400


@pytest.mark.parametrize("fault", [500, 502, 503, "refused", "dropped"])
def test_a_row_outlasts_an_outage_and_a_call_does_not(clock, fault):
    client, sent = scripted(clock, lambda _, now: fault if 1 < now < 60 else 200, timeout=5)

    async def call():
        await asyncio.sleep(5)
        with pytest.raises(so.SystemOneError):
            await client.ask("call", ONE)

    async def work():
        await asyncio.gather(mapped(client, 300), call())

    clock.run(work())
    assert sent.count("call") == 3


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("fault", FORMS)
def test_a_run_does_not_wait_for_ever_for_an_outage_to_end(clock, fault, source):
    client, sent = scripted(clock, lambda _, now: fault if now > 1 else 200, timeout=10)
    started = clock.now
    with pytest.raises(so.SystemOneError, match="one after another"):
        clock.run(failed_rows(client, source(list(map(str, range(1000))))))
    assert 50 < clock.now - started < 150
    assert len(set(sent)) < 160 + 50


@pytest.mark.parametrize("fault", ["refused", "dropped", "swallowed", 504])
def test_silence_from_a_model_that_never_answered_is_not_waited_out(clock, fault):
    client, sent = scripted(clock, lambda *_: fault, timeout=5)
    with contextlib.suppress(so.APIConnectionError):
        assert clock.run(failed_rows(client, ["a"])) == ["a"]
    assert len(sent) == (1 if fault == "swallowed" else 3)


def test_a_row_that_is_too_slow_is_sent_twice_and_a_call_once(clock):
    client, sent = scripted(clock, lambda state, _: 200 if state == "quick" else "swallowed", timeout=5)
    assert clock.run(failed_rows(client, ["row", *["quick"] * 200], rate=10)) == ["row"]
    with pytest.raises(so.APITimeoutError):
        clock.run(client.ask("call", ONE))
    assert (sent.count("row"), sent.count("call")) == (2, 1)


def test_a_row_has_more_retries_than_a_call_while_others_are_answered(clock):
    client, sent = scripted(clock, lambda state, _: 500 if state in ("row", "call") else 200)

    async def work():
        others = gathered(client.with_options(rate=10), 100)
        await asyncio.gather(failed_rows(client, ["row"]), client.ask("call", ONE), others, return_exceptions=True)

    clock.run(work())
    assert (sent.count("row"), sent.count("call")) == (9, 3)


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("status", [500, 503, "dropped"])
@pytest.mark.parametrize(("bad", "concurrency"), [([0], 1), ([50], 1), ([99], 16), (range(40, 56), 16)], ids=str)
def test_bad_rows_are_not_taken_for_an_outage(clock, bad, concurrency, status, source):
    bad, states = list(map(str, bad)), list(map(str, range(100)))
    client, sent = scripted(clock, lambda state, _: status if state in bad else 200)
    started = clock.now
    assert clock.run(failed_rows(client, source(states), concurrency=concurrency)) == bad
    assert clock.now - started < 40
    assert sum(state not in bad for state in sent) <= 100 - len(bad) + 2  # a probe is paid for twice


def test_a_row_that_alone_is_always_throttled_has_an_end(clock):
    client, _ = scripted(clock, lambda state, _: 429 if state == "row" else 200)

    async def live_calls():
        while await client.ask("live", ONE):
            await asyncio.sleep(5)

    async def work():
        live = asyncio.create_task(live_calls())
        assert await failed_rows(client, ["row"]) == ["row"]
        live.cancel()

    assert seconds_for(clock, work()) < 710


@pytest.mark.parametrize(("wait", "is_sat_out"), [(10, True), (11, False)])
def test_a_row_sits_out_a_wait_that_is_no_longer_than_its_timeout(clock, wait, is_sat_out):
    model = Model(clock, rate=0.2, burst=1, retry_after=wait)
    with contextlib.suppress(so.RateLimitError):
        clock.run(mapped(model.client(timeout=10), 2))
    assert len(model.sent) == 2 + is_sat_out


@pytest.mark.parametrize("status", [504, 524])
def test_a_gateways_timeout_gets_only_the_usual_retries_though_it_names_a_wait(clock, status):
    client, sent = scripted(clock, lambda state, _: 200 if state == "fine" else status, {"retry-after": "1"})
    clock.run(client.ask("fine", ONE))
    with pytest.raises(so.ServerError):
        clock.run(client.ask("slow", ONE))
    assert sent.count("slow") == 3


@pytest.mark.parametrize("wait", [7, 7.0, "7"])
def test_a_wait_in_the_errors_body_is_kept(clock, wait):
    times = []

    def respond(request):
        times.append(clock.now)
        if len(times) > 1:
            return echo(request)
        return httpx.Response(429, json={"error": {"message": "Too many requests.", "retry_after": wait}})

    clock.run(so.AsyncClient("databricks", url=URL, api_key="k", transport=httpx.MockTransport(respond)).ask("s", ONE))
    assert 7 <= times[1] - times[0] < 8


def test_a_new_clients_call_waits_for_a_spent_minute(clock):
    client, _ = scripted(clock, lambda _, now: 429 if now < 50 else 200)
    assert clock.run(client.ask("s", ONE))["q"].value


def test_once_all_was_refused_for_longer_than_a_minute_a_call_gets_its_usual_retries(clock):
    client, sent = scripted(clock, lambda *_: 429, timeout=None)
    for state in ("first", "second"):
        with pytest.raises(so.RateLimitError):
            clock.run(client.ask(state, ONE))
    assert sent.count("first") > 30
    assert sent.count("second") == 3


def test_a_run_loses_no_row_to_an_outage_that_fails_slowly(clock):
    model = Model(clock)

    def change(status, latency):
        model.status, model.latency = status, latency

    async def work():
        asyncio.get_running_loop().call_later(0.5, change, 502, 3)
        asyncio.get_running_loop().call_later(60, change, 200, 0.1)
        return await mapped(model.client(timeout=5), 300)

    assert len(clock.run(work())) == 300


def test_an_old_failure_does_not_use_up_a_runs_retry_window(clock):
    client, _ = scripted(clock, lambda _, now: 500 if now < 80 else 200)
    with pytest.raises(so.ServerError):
        clock.run(client.ask("s", ONE))
    clock.now += 68
    assert len(clock.run(mapped(client, 50))) == 50


def test_short_delays_do_not_flood_a_server_that_is_down(clock):
    client, sent = scripted(clock, lambda _, now: 500 if 0.5 < now < 20 else 200, retries=so.Retry(2, initial_delay=0))
    clock.run(mapped(client, 300))
    assert len(sent) < 300 + 17 * 10


def test_a_resumed_run_waits_for_a_server_that_its_cache_shows_to_be_the_right_one(clock, tmp_path):
    clock.run(mapped(scripted(clock, lambda *_: 200, cache=tmp_path / "cache")[0], 20))
    client, _ = scripted(clock, lambda _, now: "refused" if now < 10 else 200, cache=tmp_path / "cache")
    assert len(clock.run(mapped(client, 60))) == 60


def test_rows_that_are_always_refused_hold_a_run_up_for_little_more_than_a_minute_at_a_time(clock):
    client, _ = scripted(clock, lambda state, _: 200 if int(state) % 20 else 429)
    assert seconds_for(clock, failed_rows(client, list(map(str, range(600))))) < 200


def test_a_row_whose_fault_keeps_changing_is_still_seen_to_fail_alone(clock):
    client, sent = scripted(clock, lambda state, _: [500, "dropped"][sent.count("row") % 2] if state == "row" else 200)

    async def work():
        await asyncio.gather(failed_rows(client, ["fine", "row"]), gathered(client.with_options(rate=10), 300))

    clock.run(work())
    assert sent.count("row") == 9
