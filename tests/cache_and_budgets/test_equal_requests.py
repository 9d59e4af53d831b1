"""Within a process equal requests are sent once, and waiting for one never costs a call its answer."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import ONE, URL, echo
from virtual import Model, gathered, mapped

import systemone as so
from systemone.testing import FakeServer


@pytest.mark.parametrize("seed", range(30))
def test_a_call_that_would_be_answered_without_a_cache_is_answered_with_one(clock, tmp_path, seed):
    luck = random.Random(seed)
    latency = luck.uniform(0.1, 5)
    model = Model(clock, latency=latency)
    client = model.client(cache=tmp_path / "cache")

    async def call(start, timeout, cancelled_after):
        await asyncio.sleep(start)
        try:
            await asyncio.wait_for(client.ask("s", ONE, timeout=timeout), cancelled_after)
        except (TimeoutError, so.APITimeoutError):
            assert cancelled_after or 0.9 * timeout < latency

    def drawn():
        start, timeout = luck.uniform(0, latency), latency * luck.choice([0.3, 0.9, 1.15, 1.5, 30])
        return call(start, timeout, luck.choice([None, luck.uniform(0, latency)]))

    async def work():
        await asyncio.gather(*(drawn() for _ in range(8)))

    clock.run(work())
    assert 1 <= len(model.sent) <= 8


def test_a_call_that_followed_for_too_long_gets_the_first_ones_answer(clock, tmp_path):
    client = Model(clock, latency=1.95).client(cache=tmp_path / "cache", timeout=2)
    assert len(clock.run(gathered_alike(client, 2))) == 2


async def gathered_alike(client, calls):
    return await asyncio.gather(*(client.ask("s", ONE) for _ in range(calls)))


def test_a_wait_that_one_call_was_told_does_not_bind_an_equal_call(clock, tmp_path):
    model = Model(clock, noise=1, retry_after=50)
    client = model.client(cache=tmp_path / "cache")

    async def later():
        await asyncio.sleep(1)
        model.noise, started = 0, clock.now
        await client.ask("s", ONE)
        return clock.now - started

    async def work():
        return await asyncio.gather(client.ask("s", ONE), later())

    assert clock.run(work())[1] < 0.2


def test_clients_calls_and_runs_of_one_process_share_a_purchase(clock, tmp_path):
    model = Model(clock, latency=1)
    one, other = (model.client(cache=tmp_path / "cache") for _ in range(2))

    async def work():
        await asyncio.gather(gathered(one, 16), mapped(other, 16), mapped(one, 16), gathered(other, 16))

    clock.run(work())
    assert len(model.sent) == 16


def test_threads_share_a_purchase(server, store):
    async def slowly(exchange):
        await asyncio.sleep(0.2)
        exchange.respond()

    server.handler, client = slowly, so.Client(url=server.url, model="m", cache=store)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: client.ask("s", ONE), range(24)))
    assert len(server.states) == 1


def test_two_runs_that_one_loop_reads_in_step_do_not_wait_for_each_other(clock, tmp_path):
    client = Model(clock).client(cache=tmp_path / "cache", rate=2)

    async def work():
        forwards, backwards = client.map(list("abcdef"), ONE), client.map(list("fedcba"), ONE)
        async with asyncio.timeout(30):
            return [((await anext(forwards)).state, (await anext(backwards)).state) for _ in range(6)]

    assert clock.run(work())[-1] == ("f", "a")


def test_a_call_that_is_cancelled_during_its_lookup_holds_up_no_other(store):
    async def main():
        client = FakeServer({"q": True}).async_client(cache=store, timeout=None)
        for steps in range(1, 4):
            first = asyncio.create_task(client.ask(str(steps), ONE))
            for _ in range(steps):
                await asyncio.sleep(0)
            first.cancel()
            assert await asyncio.wait_for(client.ask(str(steps), ONE), 4)

    asyncio.run(main())


def test_a_sync_call_inside_a_loop_does_not_wait_for_that_loop(store):
    async def main():
        async def hang(request):
            has_left.set()
            await asyncio.sleep(60)

        has_left = asyncio.Event()
        slow = so.AsyncClient(url=URL, model="m", cache=store, transport=httpx.MockTransport(hang))
        asking = asyncio.create_task(slow.ask("s", ONE))
        await has_left.wait()
        blocking = so.Client(url=URL, model="m", cache=store, timeout=None, transport=httpx.MockTransport(echo))
        assert blocking.ask("s", ONE)["q"].value
        asking.cancel()

    asyncio.run(main())


def test_a_call_does_not_follow_one_that_has_less_time(clock, tmp_path):
    client = Model(clock, latency=1.85).client(cache=tmp_path / "cache")

    async def work():
        return await asyncio.gather(*(client.ask("s", ONE, timeout=time) for time in (1, 2)), return_exceptions=True)

    assert [type(result) for result in clock.run(work())] == [so.APITimeoutError, so.Response]


def test_a_row_does_not_hang_behind_a_call_that_does(clock, tmp_path):
    model = Model(clock, latency=1e5)
    client = model.client(cache=tmp_path / "cache", timeout=None)

    async def work():
        hanging = asyncio.create_task(client.ask("0", ONE))
        await asyncio.sleep(1)
        model.latency = 0.1
        await asyncio.wait_for(mapped(client, 1, timeout=5), 6)
        hanging.cancel()

    clock.run(work())


def test_a_follower_keeps_to_its_own_max_age(redis_server):
    server, url = FakeServer({"q": True}), redis_server.emptied()
    lasting, brief = server.async_client(cache=url), server.async_client(cache=so.Cache(url, max_age=0.01))

    async def main():
        await lasting.ask("s", ONE)
        await asyncio.sleep(0.05)
        return await asyncio.gather(lasting.ask("s", ONE), brief.ask("s", ONE))

    assert [response.replies[0].cached for response in asyncio.run(main())] == [True, False]
