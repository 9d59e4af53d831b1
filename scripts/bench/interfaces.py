"""The CPU and the memory that a row takes through each interface, with packing, a cache and a stored budget."""

import asyncio
import resource
import sys
import tempfile
import time

import contenders
import pandas as pd
import polars as pl
import pyarrow as pa
from packing import QUESTION, texts

import systemone as so

WAYS = ["map", "annotate", "evaluate"]
FEATURES = ["pack", "cache", "budget", "pack+cache", "pack+budget", "cache+budget", "pack+cache+budget"]
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
STATES = {"column": "body", "columns": ["subject", "body"], "function": lambda row: f"{row['subject']}: {row['body']}"}
QUESTIONS = {"q": so.Noul(QUESTION)}
WARM_UP = 500  # rows, which is enough for a packed run to pass its check


def work(client, way, library, state, rows, pack, mark=""):
    """Return a function that answers so many rows. Building its input is not measured."""
    bodies = [text + mark for text in texts(rows)]
    if way == "map":
        return lambda: client.map(bodies, QUESTIONS, pack=pack)
    frame = LIBRARIES[library]({"subject": ["Refund"] * rows, "body": bodies, "label": [True] * rows})
    options = {"state": STATES[state], "pack": pack, "progress": False}
    if way == "evaluate":
        options["labels"] = {"q": "label"}
    return lambda: getattr(client, way)(frame, QUESTIONS, **options)


def finish(result):
    if hasattr(result, "__next__"):
        for outcome in result:
            assert outcome.error is None


async def finish_async(result):
    if hasattr(result, "__aiter__"):
        async for outcome in result:
            assert outcome.error is None
    else:
        await result


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def per_row(base, way, rows, features="pack", kind="sync", library="pandas", state="column"):
    """Microseconds of CPU for a row, and the bytes by which it raises the process's peak memory."""
    rows = int(rows)
    pack = 32 if "pack" in features else None
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        options = {"base_url": f"{base}/0,echo=1", "model": "m"}
        if "cache" in features:
            options["cache"] = f"{folder}/cache"
        if "budget" in features:
            options["budget"] = so.Budget(tokens=10**12, store=f"{folder}/budget", name="all")
        client = (so.Client if kind == "sync" else so.AsyncClient)(**options)

        def run(start):
            return finish(start()) if kind == "sync" else runner.run(finish_async(start()))

        run(work(client, way, library, state, WARM_UP, pack, mark=" to warm up"))
        start = work(client, way, library, state, rows, pack)
        memory, started = peak_bytes(), time.process_time()
        run(start)
        return [(time.process_time() - started) / rows * 1e6, (peak_bytes() - memory) / rows]


def peer_per_row(base, rows):
    import jev_ultralightspeed

    rows = int(rows)
    options = {"url": f"{base}/0,echo=1/v1/systemone", "workers": 16, "requests_per_minute": 10**9}
    client = jev_ultralightspeed.Client("benchmark-key", **options)
    client.classify([f"{contenders.STATE} to warm up {number}" for number in range(WARM_UP)], QUESTION)
    states = list(texts(rows))
    memory, started = peak_bytes(), time.process_time()
    client.classify(states, QUESTION)
    figures = [(time.process_time() - started) / rows * 1e6, (peak_bytes() - memory) / rows]
    client.close()
    return figures
