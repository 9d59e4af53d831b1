"""One measurement in a fresh process: measure.py [MODULE.]NAME BASE_URL ARGUMENTS..., which prints JSON."""

import importlib
import json
import sys
import time

import contenders


def startup(base, name):
    started = time.perf_counter()
    with contenders.blocking(name, f"{base}/0") as call:
        call()
        return (time.perf_counter() - started) * 1000


def cpu_sync(base, name, calls=2000):
    with contenders.blocking(name, f"{base}/0") as call:
        for _ in range(100):
            call()
        started = time.process_time()
        for _ in range(calls):
            call()
        return (time.process_time() - started) / calls * 1e6


async def cpu_async(base, name, calls=2000):
    async with contenders.concurrent(name, f"{base}/0") as call:
        await work(call, 100, 1)
        started = time.process_time()
        await work(call, calls, 1)
        return (time.process_time() - started) / calls * 1e6


async def work(call, calls, workers):
    import asyncio

    async def worker():
        for _ in remaining:
            await call()

    remaining = iter(range(calls))
    await asyncio.gather(*(worker() for _ in range(workers)))


async def throughput(base, name, workers=contenders.IN_FLIGHT):
    """Requests a second, with warm connections. With as many workers as calls, that is one big gather."""
    calls = 1000 if name == "httpx" else 5000  # its pool is slow enough under load to need fewer
    async with contenders.concurrent(name, f"{base}/100") as call:
        await work(call, 2 * contenders.IN_FLIGHT, contenders.IN_FLIGHT)
        started = time.perf_counter()
        await work(call, calls, int(workers))
        return calls / (time.perf_counter() - started)


def resident_megabytes():
    import psutil

    return psutil.Process().memory_info().rss / 1e6


async def memory(base, name):
    async with contenders.concurrent(name, f"{base}/0") as call:
        await work(call, 10_000, 64)
        early = resident_megabytes()
        await work(call, 90_000, 64)
        return early, resident_megabytes()


async def mapped(url, rows, name="systemone", concurrency=contenders.IN_FLIGHT, cache=None, runs=1):
    """Return the rows a second of each run of `map`, and the resident megabytes near the end of the last."""
    import systemone as so

    questions, rates = contenders.ticket(), []
    options = {"api_key": "benchmark-key", "model": "m", "transport": name.partition("+")[2] or None, "cache": cache}
    async with so.AsyncClient(base_url=url, **options) as client:
        await work(lambda: client.ask(f"warm {time.time()}", questions), 2 * concurrency, concurrency)
        for _ in range(runs):
            states = (f"{contenders.STATE} {number}" for number in range(rows))
            started = time.perf_counter()
            async for outcome in client.map(states, questions, concurrency=concurrency):
                if outcome.response and outcome.index == rows - 100:
                    megabytes = resident_megabytes()
            rates.append(rows / (time.perf_counter() - started))
    return rates, megabytes


async def map_rate(base, name):
    return (await mapped(f"{base}/100", 5000, name))[0]


async def map_memory(base, rows):
    return (await mapped(f"{base}/0", int(rows), concurrency=64))[1]


def scaled_case(what, size):
    import systemone as so

    if what == "questions":
        answers = {f"q{index}": {"type": "noul", "noul": 0.5} for index in range(size)}
        return "text", lambda: {name: so.Noul("Is it so?") for name in answers}, answers
    if what == "state":
        return "é word " * (size // 8), lambda: {"q": so.Noul()}, {"q": {"type": "noul", "noul": 0.5}}
    spans = [[5 * index, 5 * index + 4] for index in range(size)]
    answer = {"type": "list", "value": ["word"] * size, "spans": spans, "confidence": 1}
    return "word " * size, lambda: {"q": so.List()}, {"q": answer}


def scaling(base, what, size):
    """Milliseconds and peak megabytes to build the questions and make one call, on a mock transport."""
    import statistics
    import tracemalloc

    import httpx

    import systemone as so

    state, questions, answers = scaled_case(what, int(size))
    body = json.dumps({"model": "m", "answers": answers, "usage": {"input_tokens": 1, "output_tokens": 1}}).encode()
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=body))
    client, times = so.Client(base_url=base, model="m", transport=transport), []
    for _ in range(25):
        started = time.perf_counter()
        client.ask(state, questions())
        times.append((time.perf_counter() - started) * 1000)
    tracemalloc.start()
    client.ask(state, questions())
    return statistics.median(times), tracemalloc.get_traced_memory()[1] / 1e6


if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    result = getattr(importlib.import_module(module or "__main__"), name)(*sys.argv[2:])
    if hasattr(result, "__await__"):
        import asyncio

        result = asyncio.run(result)
    print(json.dumps(result))
