"""Packed runs, beside unpacked ones and `jev-ultralightspeed`. That takes one question, so each asks one noul."""

import math
import tempfile
import time

import contenders
from load import own_address
from measure import resident_megabytes

import systemone as so

QUESTION = "Is the customer asking for a refund?"
JEV = "250,rate=20,burst=20,tokens=250000,echo=1"
OURS = {"0": {}, "32": {"pack": 32}, "64": {"pack": 64}, "32 unchecked": {"pack": so.Pack(32, check=0), "rate": 20}}
PEER = {"default": {}, "32": {"workers": 16, "requests_per_minute": 1200, "paced": True}}


def texts(rows):
    return (f"{contenders.STATE} {number}" for number in range(int(rows)))


def at_jevs_limits(base, name, rows, pack):
    """Rows a second over the whole run, and over what came after its first minute."""
    address, finished, started = own_address(base, JEV), [], time.perf_counter()
    if name == "systemone":
        with so.Client(base_url=address, model="m") as client:
            for outcome in client.map(texts(rows), {"q": so.Noul(QUESTION)}, **OURS[pack]):
                finished.append((time.perf_counter() - started, outcome.response and outcome.index + 1))
    elif name == "annotate":  # with two columns of state and a cache
        import pandas as pd

        frame = pd.DataFrame({"subject": "Refund", "body": list(texts(rows))})
        with tempfile.TemporaryDirectory() as folder:
            client = so.Client(base_url=address, model="m", cache=f"{folder}/cache")
            table = client.annotate(frame, {"q": so.Noul(QUESTION)}, state=list(frame), progress=False, **OURS[pack])
        assert table["error"].isna().all()
        seconds = time.perf_counter() - started
        return [int(rows) / seconds, math.nan, seconds]  # a table does not say when each row finished
    else:
        import jev_ultralightspeed

        def note(done, _):
            finished.append((time.perf_counter() - started, done))

        client = jev_ultralightspeed.Client("benchmark-key", url=f"{address}/v1/systemone", **PEER[pack])
        client.classify(list(texts(rows)), QUESTION, on_progress=note)
        client.close()
    seconds = time.perf_counter() - started
    first_minute = max(done for at, done in finished if at < 60)
    return [int(rows) / seconds, (int(rows) - first_minute) / (seconds - 60), seconds]


def unlimited(base, count):
    """Rows a second while a cache is filled, unpacked and packed, with so many questions."""
    questions = contenders.ticket() if count == "3" else {"q": so.Noul(QUESTION)}
    rates = []
    for rows, pack in ((3000, None), (30_000, 64)):
        with (
            tempfile.TemporaryDirectory() as folder,
            so.Client(base_url=f"{base}/0,echo=1", model="m", cache=f"{folder}/cache") as client,
        ):
            started = time.perf_counter()
            answered = sum(outcome.error is None for outcome in client.map(texts(rows), questions, pack=pack))
            rates.append(answered / (time.perf_counter() - started))
    return [*rates, rates[1] / rates[0]]


def memory(base, rows):
    with so.Client(base_url=f"{base}/0,echo=1", model="m") as client:
        for outcome in client.map(texts(rows), {"q": so.Noul(QUESTION)}, pack=64):
            if outcome.response and outcome.index == int(rows) - 5000:
                megabytes = resident_megabytes()
    return megabytes
