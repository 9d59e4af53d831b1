"""Measurements of `annotate`."""

import itertools
import json
import random
import time
import tracemalloc

import contenders
import httpx
import pandas as pd
import server
from load import own_address

import systemone as so


def frame(rows):
    return pd.DataFrame({"text": [f"{contenders.STATE} {number}" for number in range(rows)]})


def slow_rows(base, rows=4000, concurrency=16, seconds=0.04):
    """The time over the ideal, when one row in a hundred takes 25 times as long."""
    questions = contenders.ticket()
    with so.Client(base_url=own_address(base, f"{seconds * 1000:.0f},slow=100"), model="m") as client:
        client.annotate(frame(0), questions, state="text", progress=False)
        started = time.perf_counter()
        client.annotate(frame(rows), questions, state="text", concurrency=concurrency, progress=False)
        return (time.perf_counter() - started) / (rows * seconds * (0.99 + 0.01 * 25) / concurrency)


def scaling(base, rows):
    """Milliseconds and peak megabytes, on a mock transport."""
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=server.BODY))
    client, questions, table = (
        so.Client(base_url=base, model="m", transport=transport),
        contenders.ticket(),
        frame(int(rows)),
    )
    client.annotate(frame(50), questions, state="text", progress=False)
    started = time.perf_counter()
    client.annotate(table, questions, state="text", progress=False)
    milliseconds = (time.perf_counter() - started) * 1000
    tracemalloc.start()
    client.annotate(table, questions, state="text", progress=False)
    return milliseconds, tracemalloc.get_traced_memory()[1] / 1e6


def scoring(base, rows):
    """Milliseconds and peak megabytes to evaluate labelled rows and fit thresholds, on a mock transport."""
    rows = int(rows)
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=server.BODY))
    client = so.Client(base_url=base, model="m", transport=transport)
    teams = ["billing", "shipping", "Billing "]
    frame = pd.DataFrame({"body": [f"ticket {n}" for n in range(rows)], "label": [teams[n % 3] for n in range(rows)]})

    def score(frame):
        report = client.evaluate(frame, contenders.ticket(), state="body", labels={"team": "label"}, progress=False)
        return report.thresholds(0.6), report.compare(report), report._repr_html_()

    score(frame[:100])
    started = time.perf_counter()
    score(frame)
    milliseconds = (time.perf_counter() - started) * 1000
    tracemalloc.start()
    score(frame)
    return [milliseconds, tracemalloc.get_traced_memory()[1] / 1e6]


SIGNALS = {name: so.Noul(f"Is it {name}?") for name in ("spam", "urgent", "an offer", "personal", "a link")}


def _fitted_verdict(rows):
    """Return a client that answers at random, a labelled table of its answers, and the verdict from that table."""
    luck = random.Random(0)

    def body():
        answers = {name: {"type": "noul", "noul": round(luck.random(), 4)} for name in SIGNALS}
        return json.dumps({"model": "m", "answers": answers, "usage": {"input_tokens": 9, "output_tokens": 5}})

    bodies = itertools.cycle([body() for _ in range(rows)])
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=next(bodies)))
    client = so.Client(url="http://model.invalid", model="m", transport=transport)
    table = client.annotate(frame(rows), SIGNALS, state="text", progress=False)
    table["label"] = table["spam_p"] + table["urgent_p"] + [luck.gauss(0, 0.2) for _ in range(rows)] > 1
    return client, table, so.Verdict.fit(table, SIGNALS, label="label")


def verdicts(base, rows):
    """Milliseconds to fit a verdict on five nouls, and to decide on the whole table."""
    _, table, _ = _fitted_verdict(int(rows))
    started = time.perf_counter()
    verdict = so.Verdict.fit(table, SIGNALS, label="label")
    fitted = time.perf_counter()
    verdict.decide(table)
    return [(fitted - started) * 1000, (time.perf_counter() - fitted) * 1000]


def one_verdict(base, calls=2000):
    """Microseconds of CPU for a call on a mock transport, and to decide on its response."""
    client, _, verdict = _fitted_verdict(1000)
    started = time.process_time()
    responses = [client.ask(contenders.STATE, SIGNALS) for _ in range(calls)]
    asked = time.process_time()
    for response in responses:
        verdict.decide(response)
    return [(asked - started) / calls * 1e6, (time.process_time() - asked) / calls * 1e6]


def from_table(base, rows):
    """Seconds and peak megabytes for a report and its thresholds, from a stored table with three labelled answers."""
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=server.BODY))
    questions = contenders.ticket()
    answered = so.Client(base_url=base, model="m", transport=transport).annotate(
        frame(1000), questions, state="text", progress=False
    )
    table = pd.concat([answered] * (int(rows) // 1000), ignore_index=True)
    labels = {name: f"true_{name}" for name in server.ANSWERS}
    for name, column in labels.items():
        table[column] = table.get(f"{name}_level", table[name])

    def score():
        return so.Report.from_table(table, questions, labels=labels).thresholds(0.9)

    started = time.perf_counter()
    score()
    seconds = time.perf_counter() - started
    tracemalloc.start()
    score()
    return [seconds, tracemalloc.get_traced_memory()[1] / 1e6]
