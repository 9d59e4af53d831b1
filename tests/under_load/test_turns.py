"""Calls, rows and tenants share a client fairly, and what one of them met does not hold back the others."""

import asyncio
import threading

import httpx
import pytest
from support import ONE, URL, echo
from virtual import Model, gathered, mapped, seconds_for

import systemone as so


async def answered(client, calls):
    results = await asyncio.gather(*(client.ask(str(n), ONE) for n in range(calls)), return_exceptions=True)
    return sum(isinstance(result, so.Response) for result in results)


def test_calls_go_ahead_of_rows(clock):
    client = Model(clock).client(rate=20)

    async def work():
        run, waits = asyncio.create_task(mapped(client, 400, concurrency=4)), []
        for _ in range(20):
            await asyncio.sleep(0.33)
            waits.append((await client.ask("live", ONE, timeout=1)).replies[0].elapsed)
        await run
        return waits

    assert max(clock.run(work())) < 0.1 + 2 / 20


def test_a_run_still_moves_under_a_flood_of_calls(clock):
    client = Model(clock).client(rate=20)

    async def work():
        flood, started = asyncio.create_task(gathered(client, 1000)), clock.now
        await mapped(client, 20)
        seconds = clock.now - started
        await flood
        return seconds

    assert 20 * 8 / 20 < clock.run(work()) < 20 * 12 / 20  # a turn for each ten of theirs


@pytest.mark.parametrize("way", ["tenant", "api_key"])
@pytest.mark.parametrize(
    ("server", "options"), [({}, {"rate": 20}), ({}, {"max_concurrency": 2}), ({"rate": 20, "burst": 20}, {})]
)
def test_a_quiet_tenant_is_not_starved_by_a_noisy_one(clock, way, server, options):
    client = Model(clock, **server).client(timeout=10, **options)

    async def work():
        noisy = asyncio.create_task(answered(client.with_options(**{way: "noisy"}), 1000))
        await asyncio.sleep(1)
        quiet = await answered(client.with_options(**{way: "quiet"}, timeout=6), 20)
        await noisy
        return quiet

    assert clock.run(work()) == 20


def test_many_keys_take_turns_at_one_rate_and_are_woken_about_once_each(clock, monkeypatch):
    client, order, timers = Model(clock).client(rate=100), [], []
    call_at = asyncio.BaseEventLoop.call_at
    monkeypatch.setattr(asyncio.BaseEventLoop, "call_at", lambda *a, **k: timers.append(1) or call_at(*a, **k))

    async def call(key):
        await client.with_options(api_key=f"key-{key}").ask("s", ONE)
        order.append(key)

    async def work():
        await asyncio.gather(*(call(key) for key in range(400) for _ in range(3)))

    clock.run(work())
    assert len(set(order[:402])) == 400
    assert len(timers) < 5 * 1200


def test_one_tenants_timeouts_do_not_slow_the_others(clock):
    client = Model(clock, latency=2).client()
    assert clock.run(answered(client.with_options(tenant="hasty", timeout=1), 8)) == 0
    assert seconds_for(clock, gathered(client, 200)) < 2.1


def test_copies_with_one_tenant_and_rate_share_it(clock):
    client = Model(clock).client()

    async def work(keys):
        await asyncio.gather(*(client.with_options(api_key=key, rate=1).ask("s", ONE) for key in keys))

    assert 9 <= seconds_for(clock, work("a" * 10)) < 9.2
    assert seconds_for(clock, work("bcdefg")) < 0.2


def test_one_slow_reply_drops_no_later_call(clock):
    model = Model(clock, latency=45)
    client = model.client(rate=10)
    clock.run(client.ask("s", ONE))
    model.latency, clock.now = 0.1, clock.now + 3600
    assert clock.run(answered(client, 200)) == 200


def test_the_backoff_does_not_decide_the_pace(clock):
    model = Model(clock, rate=25, burst=25)
    assert seconds_for(clock, gathered(model.client(retries=so.Retry(2, initial_delay=0)), 400)) < 1.3 * 15


def test_no_retries_means_one_attempt(clock):
    model = Model(clock, rate=25, burst=25)
    assert clock.run(answered(model.client(retries=0), 400)) < 400 == len(model.sent)


def test_a_wait_binds_only_the_call_that_was_told_it(clock):
    model = Model(clock, noise=1, retry_after=3600)
    client = model.client(timeout=None)
    with pytest.raises(TimeoutError):
        clock.run(asyncio.wait_for(client.ask("s", ONE), 1))
    model.noise = 0
    assert seconds_for(clock, mapped(client, 16)) < 0.2


def test_threads_follow_the_same_policy(server):
    async def handler(exchange):
        if server.in_flight > 3:
            return exchange.respond(429)
        await asyncio.sleep(0.01)
        return exchange.respond()

    server.handler = handler
    client = so.Client(url=server.url, model="m", retries=so.Retry(1, initial_delay=0.01))
    client.ask("first", ONE)
    assert all(outcome.error is None for outcome in client.map(map(str, range(100)), ONE, concurrency=32))
    assert len(server.states) > 101


@pytest.mark.parametrize("most_threads", [None, 5])
def test_a_runs_threads_are_in_proportion_to_max_concurrency(monkeypatch, most_threads):
    before, peak, start = threading.active_count(), [], threading.Thread.start

    def start_under_a_cap(thread):
        if most_threads and threading.active_count() - before >= most_threads:
            raise RuntimeError("can't start new thread")
        start(thread)
        peak.append(threading.active_count() - before)

    monkeypatch.setattr(threading.Thread, "start", start_under_a_cap)
    options = {"max_concurrency": 8, "rate": 2000, "limits": so.Limits(questions=1)}
    client = so.Client(url=URL, model="m", transport=httpx.MockTransport(echo), **options)
    questions = {name: so.Noul() for name in "abc"}
    outcomes = list(client.map(["word " * 400] * 10, questions, windows=so.Windows(100)))
    assert all(outcome.response["c"].value for outcome in outcomes)
    assert max(peak) <= 3 * 8


def test_equal_calls_are_sent_once_though_the_first_times_out(clock, tmp_path):
    model = Model(clock, latency=2)
    client = model.client(cache=tmp_path / "cache")

    async def work():
        calls = [client.ask("s", ONE, timeout=timeout) for timeout in [1] + [60] * 49]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert [type(result) for result in clock.run(work())] == [so.APITimeoutError] + [so.Response] * 49
    assert len(model.sent) == 2


@pytest.mark.parametrize("options", [{}, {"rate": 5}, {"max_concurrency": 3}])
def test_runs_that_overlap_send_each_row_once(clock, tmp_path, options):
    model = Model(clock)
    client = model.client(cache=tmp_path / "cache", **options)

    async def work():
        await asyncio.gather(mapped(client, 16), mapped(client, 16))

    clock.run(work())
    assert len(model.sent) == 16


def test_a_run_that_was_left_holds_up_nobodys_equal_request(clock, tmp_path):
    client = Model(clock).client(cache=tmp_path / "cache", rate=1)

    async def work():
        left = client.map(map(str, range(9)), ONE)
        await anext(left)
        return await answered(client, 9)

    assert clock.run(work()) == 9


def test_a_named_tenant_keeps_its_entries_whatever_its_key(make_client, httpx_mock, tmp_path):
    httpx_mock.add_callback(echo, is_reusable=True)
    client = make_client(url=URL, model="m", cache=tmp_path / "cache")
    shared = so.Cache(tmp_path / "cache", namespace="shared")
    copies = [
        ({"tenant": "a", "api_key": "old"}, False),
        ({"tenant": "a", "api_key": lambda: "new"}, True),
        ({"tenant": "b", "api_key": "old"}, False),
        ({"api_key": "a"}, False),
        ({}, False),
        ({"tenant": "a", "cache": shared}, False),
        ({"tenant": "b", "cache": shared}, False),
    ]
    for options, is_cached in copies:
        assert client.with_options(**options).ask("s", ONE).replies[0].cached == is_cached


@pytest.mark.parametrize("tenant", [None, "", " ", 7])
def test_a_tenant_needs_a_name(client, tenant):
    with pytest.raises(so.ConfigError, match="tenant"):
        client.with_options(tenant=tenant)


def test_a_tenants_rate_is_not_forgotten_while_its_calls_queue(clock):
    client = Model(clock).client(rate=100)

    async def work():
        copies = [client.with_options(api_key=str(key), rate=0.1) for key in range(200)]
        calls = [copy.ask("s", ONE) for copy in copies * 2]
        return [response.replies[0].elapsed for response in await asyncio.gather(*calls)]

    assert min(clock.run(work())[200:]) >= 10
