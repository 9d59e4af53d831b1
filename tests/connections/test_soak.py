"""20,000 calls through seeded resets, throttling, server errors, stalls and cancellations."""

import asyncio
import collections
import contextlib
import gc
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from loopback import Server, eventually
from support import FAST, ONE

import systemone as so

CALLS, WORKERS = 20_000, 32
pytestmark = [pytest.mark.soak, pytest.mark.filterwarnings("error")]


def chaos():
    attempts = collections.Counter()

    async def handler(exchange):
        attempts[exchange.state] += 1
        draw = random.Random(f"{exchange.state}/{attempts[exchange.state]}").random()
        if draw < 0.02:
            exchange.reset()
        elif draw < 0.03:
            exchange.start(content_length=999)
            exchange.writer.close()
        elif draw < 0.09:
            exchange.respond(429 if draw < 0.06 else 503, retry_after_ms=1)
        else:
            await asyncio.sleep(0.7 if draw < 0.095 else 0)  # a stall: the reply comes after its call has gone
            exchange.respond()

    return handler


def run_threads(options):
    def call(number):
        try:
            return client.ask(str(number), ONE).model == str(number)
        except so.SystemOneError as error:
            return type(error)

    with so.Client(**options) as client, ThreadPoolExecutor(WORKERS) as pool:
        return collections.Counter(pool.map(call, range(CALLS)))


async def run_tasks(options):
    results = collections.Counter()

    async def worker(numbers):
        for number in numbers:
            rng = random.Random(number)
            try:
                async with asyncio.timeout(rng.random() * 0.03 if rng.random() < 0.05 else None):
                    right = (await client.ask(str(number), ONE)).model == str(number)
                results[right] += 1
            except (so.SystemOneError, TimeoutError) as error:
                results[type(error)] += 1

    async with so.AsyncClient(**options) as client:
        await asyncio.gather(*(worker(range(start, CALLS, WORKERS)) for start in range(WORKERS)))
    return results


def test_soak(connect, any_server):
    any_server.handler = chaos()
    options = {"url": any_server.url, "model": "m", "timeout": 0.5, "retries": FAST, "max_concurrency": 24}
    gc.collect()
    descriptors = psutil.Process().num_fds()
    if connect.kind == "sync":
        results = run_threads(options)
    else:
        results = asyncio.run(run_tasks({**options, "transport": "aiohttp" if connect.kind == "aiohttp" else None}))
        assert results[TimeoutError] > 0
    assert results[False] == 0
    assert results[True] > CALLS * 0.8
    assert results[so.APITimeoutError] > 0
    assert eventually(lambda: psutil.Process().num_fds() <= descriptors)
    gc.collect()  # a socket that only the collector closes warns, which fails the test


def test_soak_with_throttling_a_fallback_and_a_budget(connect, server):
    billed, bucket = collections.Counter(), {"tokens": 50.0, "at": time.monotonic()}

    lost = []

    async def throttled_and_flaky(exchange):
        now = time.monotonic()
        bucket.update(tokens=min(50, bucket["tokens"] + (now - bucket["at"]) * 300), at=now)
        if bucket["tokens"] < 1:
            exchange.respond(429)
        elif random.Random(exchange.state).random() < 0.05:  # these states never get through here
            if int(exchange.state) % 2:
                lost.append(exchange.state)
                exchange.reset()
            else:
                exchange.respond(503)
        else:
            bucket["tokens"] -= 1
            billed["main"] += 11
            exchange.respond()

    async def steady(exchange):
        billed["spare"] += 11
        exchange.respond()

    budget, answered_by = so.Budget(tokens=55_000), collections.Counter()
    with contextlib.closing(Server()) as spare:
        server.handler, spare.handler = throttled_and_flaky, steady
        main, backup = (
            connect(so.Provider(name, url), model="m", budget=budget, retries=so.Retry(2, initial_delay=0.02))
            for name, url in (("main", server.url), ("spare", spare.url))
        )
        with pytest.raises(so.BudgetError):
            for outcome in main.with_fallback(backup).map(map(str, range(CALLS)), ONE, concurrency=WORKERS):
                assert outcome.response.model == outcome.state
                answered_by[outcome.response.reply_for("q").provider] += 1
    assert budget.spent_tokens == pytest.approx(55_000, abs=11)
    assert (
        0 < budget.spent_tokens - billed.total() <= 15 * len(lost) + 100 * WORKERS
    )  # a lost reply may have been billed
    assert answered_by["main"] > 200 and answered_by["spare"] > 0
    assert len(server.states) > len(set(server.states))
