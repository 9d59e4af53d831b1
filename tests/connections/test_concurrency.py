"""Threads, tasks, loops and processes sharing a client, on real sockets."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import httpx
import pytest
from loopback import sockets_to, until
from support import OK, ONE, URL, value

import systemone as so

STATES = [str(number) for number in range(200)]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def answer_when_full(server, size):
    """Hold the replies until `size` requests are in flight, which shows that they run together."""

    async def handler(exchange):
        await until(lambda: server.peak >= size)
        exchange.respond()

    server.handler = handler


def test_threads_get_their_own_replies_within_the_limit(any_server):
    answer_when_full(any_server, 8)
    with so.Client(url=any_server.url, model="m", max_concurrency=8) as client, ThreadPoolExecutor(16) as pool:
        assert [response.model for response in pool.map(lambda state: client.ask(state, ONE), STATES)] == STATES
    assert any_server.peak == any_server.connections == 8


def test_gathered_calls_fill_the_limit_and_reuse_its_connections(server, async_transport):
    answer_when_full(server, 100)
    client = so.AsyncClient(url=server.url, model="m", max_concurrency=100, transport=async_transport)

    async def main():
        return await asyncio.gather(*(client.ask(state, ONE) for state in STATES * 5))

    assert [response.model for response in asyncio.run(main())] == STATES * 5
    assert server.peak == server.connections == 100


def test_the_halves_of_a_mixed_set_go_out_together(server, async_transport):
    async def handler(exchange):
        await until(lambda: server.peak == 2)
        exchange.respond(body=exchange.answer().replace(b'"t": {"type": "noul"', f'"t": {text}'.encode()))

    server.handler, text = handler, str(value("text", "x")).replace("'", '"')[:-1]
    client = so.AsyncClient(url=server.url, model={"decision": "a", "extraction": "b"}, transport=async_transport)
    assert asyncio.run(client.ask("s", {**ONE, "t": so.Text()})).values == {"q": True, "t": "x"}


def test_time_in_the_queue_counts_against_the_deadline(server, async_transport):
    answer_when_full(server, 3)
    sync = so.Client(url=server.url, model="m", max_concurrency=1)
    other = so.AsyncClient(url=server.url, model="m", max_concurrency=1, transport=async_transport)

    async def main():
        holders = asyncio.gather(other.ask("holder", ONE), asyncio.to_thread(sync.ask, "holder", ONE))
        await until(lambda: server.in_flight == 2)
        with pytest.raises(so.APITimeoutError):
            await other.ask("queued", ONE, timeout=0.05)
        with pytest.raises(so.APITimeoutError):
            sync.ask("queued", ONE, timeout=0.05)
        so.Client(url=server.url, model="m").ask("release", ONE)
        await holders

    asyncio.run(main())
    assert server.states == ["holder", "holder", "release"]


def test_cancelling_at_every_step_leaks_no_slot_or_socket(any_server, async_transport):
    async def main():
        async with so.AsyncClient(
            url=any_server.url, model="m", max_concurrency=2, transport=async_transport
        ) as client:
            for steps in range(60):
                tasks = [asyncio.create_task(client.ask("cancelled", ONE)) for _ in range(4)]
                for _ in range(steps):
                    await asyncio.sleep(0)
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            assert (await client.ask("next", ONE)).model == "next"
        await until(lambda: sockets_to(any_server.port) == 0)

    asyncio.run(main())


def test_an_async_client_outlives_its_loops(any_server, async_transport):
    client = so.AsyncClient(url=any_server.url, model="m", transport=async_transport)
    for state in "ab":
        assert asyncio.run(client.ask(state, ONE)).model == state
        assert sockets_to(any_server.port) == 0
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda state: asyncio.run(client.ask(state, ONE)).model, STATES[:20])) == STATES[:20]


def test_a_sync_client_works_inside_a_running_loop(server):
    async def main():
        return so.Client(url=server.url, model="m").ask("s", ONE).model

    assert asyncio.run(main()) == "s"


def in_forks(work):
    children = [multiprocessing.get_context("fork").Process(target=work, args=(name,)) for name in "abc"]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_forked_children_have_their_own_connections_and_deadlines(any_server):
    async def handler(exchange):
        await asyncio.sleep(60 if exchange.state == "stall" else 0)
        exchange.respond()

    def work(name):
        assert all(client.ask(name + state, ONE).model == name + state for state in STATES[:30])
        with pytest.raises(so.APITimeoutError):
            client.ask("stall", ONE, timeout=0.05)
        client.close()

    any_server.handler = handler
    with so.Client(url=any_server.url, model="m", retries=0) as client:
        client.ask("before", ONE)
        in_forks(work)
        connections = any_server.connections
        assert client.ask("after", ONE).model == "after"
        assert any_server.connections == connections >= 4


def test_forking_from_a_running_loop(any_server, async_transport):
    client = so.AsyncClient(url=any_server.url, model="m", retries=0, transport=async_transport)

    async def work(name):
        async with client:
            assert all([(await client.ask(name + state, ONE)).model == name + state for state in STATES[:30]])

    async def main():
        await client.ask("before", ONE)
        in_forks(lambda name: asyncio.run(work(name)))
        return (await client.ask("after", ONE)).model

    assert asyncio.run(main()) == "after"
    assert any_server.connections == 4


class Asked(so.Questions):
    q = so.Noul("Is it so?")


def test_clients_responses_and_errors_cross_a_process_pool(server):
    async def handler(exchange):
        exchange.respond(401 if exchange.state == "rejected" else 200)

    server.handler = handler
    client = so.Client(url=server.url, model="m")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(client.ask, "s", Asked).result()[Asked.q].value is True
        with pytest.raises(so.AuthenticationError) as caught:
            pool.submit(client.ask, "rejected", Asked).result()
    assert caught.value.status == 401


def test_the_surplus_of_a_burst_times_out_or_is_cancelled_without_losing_its_place():
    async def main():
        release = asyncio.Event()

        async def respond(request):
            await release.wait()
            return httpx.Response(200, json=OK)

        client = so.AsyncClient(url=URL, model="m", transport=httpx.MockTransport(respond))
        for _ in range(2):
            release.clear()
            tasks = [asyncio.create_task(client.ask("s", ONE, timeout=9)) for _ in range(900)]
            await asyncio.sleep(0)
            with pytest.raises(so.APITimeoutError, match="queued"):
                await client.ask("s", ONE, timeout=0.02)
            release.set()
            for task in tasks[:600]:
                task.cancel()
                await asyncio.sleep(0)
            assert all(await asyncio.gather(*tasks[600:]))

    asyncio.run(main())
