"""Finding a server's rate, and shedding overload, on a virtual clock."""

import asyncio
import itertools

import pytest
from support import ONE
from virtual import Model, gathered, mapped, seconds_for

import systemone as so


@pytest.mark.parametrize("retry_after", [None, 0, 1])
@pytest.mark.parametrize(("way", "most_throttled"), [(gathered, 700), (mapped, 300)])
def test_an_unknown_limit_is_found(clock, way, most_throttled, retry_after):
    model = Model(clock, rate=25, burst=25, retry_after=retry_after)
    assert seconds_for(clock, way(model.client(), 400)) <= 1.3 * 375 / 25
    assert model.throttled.total() <= most_throttled


@pytest.mark.parametrize("retry_after", [None, 1])
@pytest.mark.parametrize("way", [gathered, mapped])
@pytest.mark.soak
def test_a_limit_with_a_small_burst_is_found(clock, way, retry_after):
    model = Model(clock, rate=100, burst=10, retry_after=retry_after)
    assert seconds_for(clock, way(model.client(), 2000)) <= 1.6 * 1990 / 100


@pytest.mark.parametrize("latency", [0.01, 2])
@pytest.mark.parametrize("rate", [0.5, 3, 25])
@pytest.mark.soak
def test_slow_limits_and_slow_models_lose_no_row(clock, rate, latency):
    model = Model(clock, latency, rate=rate, burst=2)
    assert seconds_for(clock, mapped(model.client(), 200, concurrency=64)) <= 1.5 * 200 / rate + 8


def test_a_rate_is_a_ceiling_for_every_run_call_and_copy(clock):
    model = Model(clock, rate=25, burst=2)
    client = model.client(rate=25)

    async def work():
        copy = client.with_options(rate=1000, headers={"a": "b"})
        await asyncio.gather(mapped(client, 100, rate=20), mapped(copy, 100), gathered(client, 200))

    assert seconds_for(clock, work()) <= 1.02 * 400 / 25
    assert model.throttled.total() == 0


def test_no_burst_passes_the_ceiling_after_a_pause(clock):
    model = Model(clock, rate=1, burst=3, retry_after=2)

    async def work():
        asyncio.get_running_loop().call_later(1, setattr, model, "rate", None)
        await gathered(model.client(rate=10), 50)

    clock.run(work())
    assert min(later - earlier for earlier, later in itertools.pairwise(model.sent)) >= 0.08


def test_nothing_is_paced_until_the_first_429_or_long_after_the_last(clock):
    model = Model(clock)
    client = model.client()
    assert seconds_for(clock, gathered(client, 200)) < 0.11
    model.rate = model.burst = 25
    clock.run(gathered(client, 200))
    model.rate = None
    clock.now += 61
    assert seconds_for(clock, gathered(client, 200)) < 0.11


def test_the_pace_recovers_when_the_limit_lifts(clock):
    model = Model(clock, rate=10, burst=10)

    async def work():
        asyncio.get_running_loop().call_later(10, setattr, model, "rate", None)
        await mapped(model.client(), 2000, concurrency=64)

    assert seconds_for(clock, work()) < 30


@pytest.mark.parametrize("noise", [0.03, 0.1])
def test_429s_that_have_nothing_to_do_with_the_rate_do_not_strangle_it(clock, noise):
    assert seconds_for(clock, mapped(Model(clock, noise=noise).client(), 3000)) < 2.2 * 3000 / 160


def test_one_tenants_429s_do_not_slow_another(clock):
    model = Model(clock, rate=5, burst=5, retry_after=1)
    client = model.client(max_concurrency=8, timeout=None)

    async def work():
        busy = asyncio.create_task(gathered(client.with_options(api_key="busy"), 100))
        await asyncio.sleep(0.5)
        responses = await gathered(client.with_options(api_key="quiet"), 4)
        await busy
        return responses

    assert max(response.replies[0].elapsed for response in clock.run(work())) < 0.11


def test_the_deadline_holds_while_a_call_waits_its_turn(clock):
    model = Model(clock)
    client = model.client(rate=10, timeout=2)

    async def work():
        return await asyncio.gather(*(client.ask("s", ONE) for _ in range(100)), return_exceptions=True)

    started, results = clock.now, clock.run(work())
    failures = [result for result in results if isinstance(result, so.APITimeoutError)]
    assert clock.now - started <= 2
    assert {error.attempts for error in failures} == {0}
    assert 100 - len(failures) == len(model.sent) >= 18


@pytest.mark.parametrize("load", [1.2, 2])
@pytest.mark.parametrize(
    ("server", "options"),
    [
        ({"latency": 0.2}, {"max_concurrency": 10}),
        ({"rate": 50, "burst": 50}, {}),
        ({"latency": 0.2, "workers": 10}, {}),
    ],
    ids=["the client's slots", "a rate limit", "the server's own queue"],
)
@pytest.mark.soak
def test_the_surplus_of_a_steady_overload_fails_unsent(clock, server, options, load):
    model = Model(clock, **server)  # each can answer 50 a second
    client = model.client(timeout=3, **options)

    async def work():
        calls = []
        for _ in range(int(80 * 50 * load)):
            calls.append(asyncio.create_task(client.ask("s", ONE)))
            await asyncio.sleep(1 / 50 / load)
        return await asyncio.gather(*calls, return_exceptions=True)

    answered = sum(isinstance(result, so.Response) for result in clock.run(work()))
    assert answered >= 0.9 * 80 * 50
    assert answered >= 0.9 * (len(model.sent) - model.throttled.total())


def test_a_servers_own_queue_holds_back_only_hasty_calls_and_only_for_a_while(clock):
    model = Model(clock, latency=0.5, workers=5)  # it can answer 10 a second
    client = model.client(timeout=3)

    async def arriving(seconds):
        calls = []
        for _ in range(20 * seconds):
            calls.append(asyncio.create_task(client.ask("s", ONE)))
            await asyncio.sleep(1 / 20)
        return sum(isinstance(result, so.Response) for result in await asyncio.gather(*calls, return_exceptions=True))

    answered = clock.run(arriving(40))
    assert answered >= 0.7 * 40 * 10 and answered >= 0.7 * len(model.sent)  # it learns from the first timeouts
    model.latency = 0.01
    clock.run(gathered(client.with_options(timeout=60), 100))
    assert model.sent[-1] - model.sent[-100] < 0.001
    clock.now += 10
    clock.run(gathered(client, 100))
    assert model.sent[-1] - model.sent[-100] < 0.001


def test_the_cap_for_a_servers_own_queue_grows_again_when_the_server_does(clock):
    model = Model(clock, latency=0.5, workers=5)  # it can answer 10 a second
    client = model.client(timeout=3)

    async def arriving(seconds, a_second):
        calls = []
        for _ in range(a_second * seconds):
            calls.append(asyncio.create_task(client.ask("s", ONE)))
            await asyncio.sleep(1 / a_second)
        results = await asyncio.gather(*calls, return_exceptions=True)
        return sum(isinstance(result, so.Response) for result in results)

    clock.run(arriving(15, 20))
    model.add_workers(100)
    # The cap stays in use, so it never expires. Only its growth lets these in.
    assert clock.run(arriving(20, 60)) >= 0.8 * 20 * 60


def test_a_server_that_has_only_become_slow_keeps_its_concurrency(clock):
    model = Model(clock)
    client = model.client(timeout=10)

    async def work():
        asyncio.get_running_loop().call_later(0.5, setattr, model, "latency", 6)
        await mapped(client, 1500, concurrency=64)

    assert seconds_for(clock, work()) < 1.5 * 1200 / 64 * 6


def test_calls_in_flight_together_each_end_at_their_own_deadline(clock):
    client, started = Model(clock, latency=6).client(), clock.now

    async def ending(timeout):
        try:
            await client.ask("s", ONE, timeout=timeout)
        except so.APITimeoutError:
            return round(clock.now - started, 2)
        return "answered"

    async def work():
        return await asyncio.gather(*map(ending, (9, 5, 1, 3, 3, 7)))

    assert clock.run(work()) == ["answered", 5, 1, 3, 3, "answered"]


async def share_answered(call, rate, seconds):
    calls = []
    for number in range(rate * seconds):
        calls.append(asyncio.create_task(call(number)))
        await asyncio.sleep(1 / rate)
    results = await asyncio.gather(*calls, return_exceptions=True)
    return sum(not isinstance(result, Exception) for result in results) / len(results)


def test_one_replica_of_three_that_refuses_costs_no_call(clock):
    client = Model(clock, noise=1 / 3).client()
    assert clock.run(share_answered(lambda number: client.ask(str(number), ONE), 30, 30)) == 1


def test_an_overload_finishes_the_calls_that_it_has_paid_for(clock):
    model = Model(clock, rate=20, burst=20)
    client = model.client(timeout=5)

    def in_two_rounds(number):  # every answer is unsure, so it is asked again
        return client.with_escalation(client, below=1).ask(str(number), ONE)

    answered = 900 * clock.run(share_answered(in_two_rounds, 30, 30))
    assert answered >= 0.8 * 30 * 20 / 2
    assert 2 * answered >= 0.85 * (len(model.sent) - model.throttled.total())


@pytest.mark.parametrize(("server", "options"), [({"rate": 20, "burst": 20}, {}), ({}, {"rate": 20})])
def test_calls_that_their_caller_is_about_to_cancel_are_not_the_ones_sent(clock, server, options):
    model = Model(clock, latency=1, **server)
    client = model.client(**options)
    answered = 1200 * clock.run(share_answered(lambda n: asyncio.wait_for(client.ask(str(n), ONE), 3), 40, 30))
    assert answered >= 0.9 * 30 * 20
    assert answered >= 0.85 * (len(model.sent) - model.throttled.total())


def test_without_an_overload_the_oldest_call_goes_first(clock):
    client, order = Model(clock).client(rate=10), []

    async def call(number):
        await client.ask("s", ONE)
        order.append(number)

    clock.run(share_answered(call, 20, 3))
    assert order == list(range(60))
