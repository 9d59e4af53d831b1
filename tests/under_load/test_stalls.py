"""A request that the server ignores is sent again, and a server that is only slow is left alone."""

import asyncio
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from conftest import Blocking
from support import ONE, URL, YES, echo, reply, value
from virtual import gathered, mapped, seconds_for

import systemone as so
from systemone.testing import FakeServer

IGNORED = 1e6


def paced(latency_of, provider=None, **options):
    """A client whose server takes `latency_of(state, attempt)` seconds; and the states that it was sent."""
    sent = []

    async def respond(request):
        body = json.loads(request.content)
        sent.append(body["state"])
        await asyncio.sleep(latency_of(body["state"], sent.count(body["state"])))
        answers = {"noul": YES, "text": value("text", None)}
        return httpx.Response(200, json=reply({name: answers[q["type"]] for name, q in body["questions"].items()}))

    return so.AsyncClient(provider, url=URL, model="m", transport=httpx.MockTransport(respond), **options), sent


def ignoring(times):
    return lambda state, attempt: IGNORED if state == "stalls" and attempt <= times else 0.2


@pytest.mark.parametrize(("warm", "times", "seconds"), [(True, 1, 3.2), (True, 2, 18.2), (False, 1, 10.2)])
def test_a_stalled_call_is_sent_again(clock, warm, times, seconds):
    client, sent = paced(ignoring(times))
    clock.run(gathered(client, int(warm)))
    assert seconds_for(clock, client.ask("stalls", ONE)) == pytest.approx(seconds, abs=0.05)
    assert sent.count("stalls") == times + 1


def test_rows_that_all_stall_at_once_are_sent_again_when_the_first_is_answered(clock):
    client, sent = paced(lambda state, attempt: IGNORED if 32 <= int(state) < 48 and attempt == 1 else 0.2)
    assert seconds_for(clock, mapped(client, 48)) < 4.5
    assert len(sent) == 48 + 16


@pytest.mark.parametrize("slow", [4, 12, 35])
def test_a_model_that_slows_down_costs_two_requests_at_most(clock, slow):
    client, sent = paced(lambda state, attempt: 0.2 if state == "warm" else slow)
    clock.run(client.ask("warm", ONE))
    clock.run(gathered(client, 100))
    assert len(sent) - 101 <= 2


def test_a_model_that_is_nearly_too_slow_loses_only_one_call(clock):
    client, _ = paced(lambda *_: 55)
    with pytest.raises(so.APITimeoutError):
        clock.run(client.ask("s", ONE))
    for _ in range(3):
        assert clock.run(client.ask("s", ONE)).replies[0].attempts == 1


@pytest.mark.parametrize(
    ("provider", "question", "options"),
    [
        ("ollama", so.Noul(), {}),
        (None, so.Text(), {}),
        (None, so.Noul(), {"retries": 0}),
        (None, so.Noul(), {"timeout": 25}),
        (None, so.Noul(), {"retries": so.Retry(attempt_timeout=math.inf)}),
    ],
)
def test_a_first_call_that_may_be_slow_or_has_no_second_chance_is_waited_for(clock, provider, question, options):
    client, sent = paced(lambda *_: 20, provider, **options)
    clock.run(client.ask("s", {"q": question}))
    assert sent == ["s"]


def test_a_server_of_ones_own_may_load_its_model_again_after_a_pause(clock):
    client, sent = paced(lambda state, attempt: 20 if state == "late" else ignoring(1)(state, attempt), "ollama")
    clock.run(client.ask("warm", ONE))
    clock.run(client.ask("stalls", ONE))
    clock.now += 300
    clock.run(client.ask("late", ONE))
    assert sent == ["warm", "stalls", "stalls", "late"]


def test_a_blocked_event_loop_is_not_taken_for_a_stall(clock):
    client, sent = paced(lambda state, attempt: 0.2)

    async def main():
        await client.ask("warm", ONE)
        call = asyncio.create_task(client.ask("s", ONE))
        await asyncio.sleep(0.01)
        clock.now += 8
        await call

    clock.run(main())
    assert sent == ["warm", "s"]


def test_a_stall_is_no_outage_and_counts_against_the_budget(clock):
    budget = so.Budget()
    client, _ = paced(lambda state, attempt: IGNORED if state != "warm" and attempt == 1 else 0.2, budget=budget)
    spare, sent_to_spare = paced(lambda *_: 0.2)
    client = client.with_fallback(spare)
    for state in ("warm", "1", "2", "3", "4"):
        clock.run(client.ask(state, ONE))
    assert sent_to_spare == []
    assert budget.spent_tokens == (5 + 4) * 11


def test_an_attempt_timeout_limits_every_attempt(clock):
    client, sent = paced(lambda *_: IGNORED, retries=so.Retry(2, initial_delay=0, attempt_timeout=1.5))
    started = clock.now
    with pytest.raises(so.APITimeoutError, match=r"within 1\.5 s.*attempt_timeout"):
        clock.run(client.ask("s", ONE))
    assert len(sent) == 3 and clock.now - started == pytest.approx(4.5, abs=0.01)


@pytest.mark.parametrize("seconds", [0, -1, math.nan, True, "10"])
def test_an_attempt_timeout_is_checked(seconds):
    with pytest.raises(so.ConfigError, match="attempt_timeout"):
        so.Retry(attempt_timeout=seconds)


SENDERS = {
    "sync": lambda: (so.Client, {}),
    "sync transport": lambda: (so.Client, {"transport": httpx.HTTPTransport(verify=httpx.create_ssl_context())}),
    "sync client": lambda: (so.Client, {"http_client": httpx.Client()}),
    "async": lambda: (so.AsyncClient, {}),
    "aiohttp": lambda: (so.AsyncClient, {"transport": "aiohttp"}),
    "async transport": lambda: (so.AsyncClient, {"transport": httpx.AsyncHTTPTransport()}),
    "async client": lambda: (so.AsyncClient, {"http_client": httpx.AsyncClient()}),
}


@pytest.mark.parametrize("attempt_timeout", [None, 2])
def test_every_transport_recovers_on_a_real_socket(any_server, attempt_timeout):
    async def ignore_once(exchange):
        if "stalls" in exchange.state and any_server.states.count(exchange.state) == 1:
            await asyncio.sleep(60)
        exchange.respond()

    def attempts_of(name, way):
        kind, options = SENDERS[name]()
        with asyncio.Runner() as runner:
            retries = so.Retry(initial_delay=0, attempt_timeout=attempt_timeout)
            client = kind(url=any_server.url, model="m", timeout=30, retries=retries, **options)
            if kind is so.AsyncClient:
                client = Blocking(client, runner)
            padding = "x" * 2**20 * (way == "upload")
            client.ask(f"warm {padding}", ONE)
            state = f"{name} {way} stalls {padding}"
            response = next(iter(client.map([state], ONE))).response if way == "row" else client.ask(state, ONE)
            client.close()
            return response.replies[0].attempts

    any_server.handler = ignore_once
    cases = [(name, way) for name in SENDERS for way in ("call", "row")] + [("async", "upload")]
    with ThreadPoolExecutor(len(cases)) as pool:
        assert list(pool.map(lambda case: attempts_of(*case), cases)) == [2] * len(cases)


def test_a_reply_that_had_to_be_waited_for_is_not_thrown_away():
    def respond(request):
        if b"slow" in request.content:
            time.sleep(3.4)
        return echo(request)

    client = so.Client(url=URL, model="m", transport=httpx.MockTransport(respond))
    client.ask("warm", ONE)
    assert client.ask("slow", ONE).replies[0].attempts == 1


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("times", [1, 2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"timeout": 5}, {"timeout": 12}, {"retries": 0}, {"retries": so.Retry(attempt_timeout=2)}], ids=str
)
def test_a_scripted_timeout_ends_as_a_real_one_does(clock, warm, times, options):
    async def ending(client, fail):
        await gathered(client, int(warm))
        fail()
        try:
            return "answered", (await client.ask("stalls", ONE)).replies[0].attempts
        except so.APITimeoutError as error:
            return "timed out", error.attempts

    server = FakeServer({"q": True})
    scripted = clock.run(ending(server.async_client(**options), lambda: server.fail("timeout", times=times)))
    assert scripted == clock.run(ending(paced(ignoring(times), **options)[0], lambda: None))


def test_a_call_that_is_slower_than_the_rest_is_sent_twice_at_most(clock):
    sent = []

    async def respond(request):
        sent.append(b"slow" in request.content)
        await asyncio.sleep(5 if sent[-1] else 0.1)
        return echo(request)

    async def main():
        client = so.AsyncClient(url=URL, model="m", transport=httpx.MockTransport(respond), timeout=10)
        await client.ask("quick", ONE)
        slow = asyncio.create_task(client.ask("slow", ONE))
        while not slow.done():
            await client.ask("quick", ONE)
        return slow.result()

    assert clock.run(main()).answers["q"].value
    assert sum(sent) == 2
