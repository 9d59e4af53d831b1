"""Measurements against a server that throttles, is overloaded or is down."""

import asyncio
import json
import logging
import os
import socket
import statistics
import time
import urllib.request

import contenders

OVERLOAD_SECONDS, OVERLOAD_TIMEOUT, CAPACITY = 30, 3, 50
# Three ways for a server to answer 50 a second.
BOTTLENECKS = {
    "the client's slots": ("200", {"max_concurrency": 10}),
    "a rate limit": ("100,rate=50,burst=50", {}),
    "the server's queue": ("200,workers=10", {}),
}


def own_address(base, behaviour):
    return f"{base}/{behaviour},id={os.getpid()}"


def counts(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/counts") as reply:
        return json.load(reply)


async def throttled(base, name, way, calls, rate, burst, after="", is_told=""):
    """The calls that failed, the time over the ideal, and the 429s."""
    calls, rate, burst = int(calls), int(rate), int(burst)
    address = own_address(base, f"100,rate={rate},burst={burst}" + (f",after={after}" if after else ""))
    options = {"rate": rate} if is_told else {}
    if way == "map":
        import systemone as so

        async with so.AsyncClient(base_url=address, model="m", **options) as client:
            started = time.perf_counter()
            outcomes = client.map(map(str, range(calls)), contenders.ticket())
            failed = sum([outcome.error is not None async for outcome in outcomes])
    else:
        async with contenders.concurrent(name, address, **options) as call:
            started = time.perf_counter()
            results = await asyncio.gather(*(call() for _ in range(calls)), return_exceptions=True)
            failed = sum(isinstance(result, Exception) for result in results)
    return failed, (time.perf_counter() - started) / ((calls - burst) / rate + 0.1), counts(address)["throttled"]


async def overloaded(base, name, bottleneck, load):
    """The answers in time, as percentages of the server's capacity and of the requests sent."""
    behaviour, options = BOTTLENECKS[bottleneck]
    address, arrivals = own_address(base, behaviour), CAPACITY * float(load)
    async with contenders.concurrent(name, address, timeout=OVERLOAD_TIMEOUT, **options) as call:
        started, calls = time.perf_counter(), []
        for number in range(int(OVERLOAD_SECONDS * arrivals)):
            await asyncio.sleep(started + number / arrivals - time.perf_counter())
            calls.append(asyncio.create_task(asyncio.wait_for(call(), OVERLOAD_TIMEOUT + 0.1)))
        results = await asyncio.gather(*calls, return_exceptions=True)
    answered = sum(not isinstance(result, Exception) for result in results)
    # The server works on while the last calls wait, for up to their timeout.
    capacity = CAPACITY * (time.perf_counter() - started)
    return 100 * answered / capacity, 100 * answered / sum(counts(address).values())


async def failing_over(base, fault):
    """The calls that failed, those that were slow, and the median milliseconds of all."""
    import systemone as so

    logging.getLogger("systemone").setLevel(logging.ERROR)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        first = f"http://127.0.0.1:{unheard.getsockname()[1]}" if fault == "dead" else f"{base}/600000"
        main, backup = (so.AsyncClient(base_url=address, model="m") for address in (first, f"{base}/100"))
        questions, times, failed = contenders.ticket(), [], 0
        async with main.with_fallback(backup, after=2) as client:
            for _ in range(100):
                started = time.perf_counter()
                try:
                    await client.ask(contenders.STATE, questions)
                except so.SystemOneError:
                    failed += 1
                times.append((time.perf_counter() - started) * 1000)
    return failed, sum(milliseconds > 200 for milliseconds in times), statistics.median(times)


def stalled(base, name, kind, earlier_calls):
    """The seconds that a call takes when the server ignores its first attempt, and answers others in 200 ms."""
    calls = int(earlier_calls) + 1
    address = own_address(base, f"200,ignore={calls}")

    async def without_blocking():
        async with contenders.concurrent(name, address) as call:
            for _ in range(calls):
                started = time.perf_counter()
                await call()
            return time.perf_counter() - started

    if kind == "async":
        return without_blocking()
    with contenders.blocking(name, address) as call:
        for _ in range(calls):
            started = time.perf_counter()
            call()
        return time.perf_counter() - started
