"""Measurements of the questions that take several requests, against a model that costs almost nothing to run."""

import datetime as dt
import itertools
import json
import re
import statistics
import time
import tracemalloc

import httpx

import systemone as so

SENTENCE = "The supplier shall pack the goods so that they reach the buyer in good condition. "


def answer(question, state):
    if question["type"] == "noul":
        return {"type": "noul", "noul": 0.1}
    if question["type"] == "list":
        spans = [match.span() for match in re.finditer(r"K-\d+", state)]
        return {"type": "list", "value": [state[start:end] for start, end in spans], "spans": spans, "confidence": 1}
    first, *others = question["criteria"]
    probabilities = {first: 0.4} | dict.fromkeys(others, 0.6 / len(others))
    choice = max(probabilities, key=probabilities.get)
    return {"type": "choice", "choice": choice, "confidence": 0.5, "probabilities": probabilities}


def respond(request):
    body = json.loads(request.content)
    answers = {name: answer(question, body["state"]) for name, question in body["questions"].items()}
    usage = {"input_tokens": len(request.content) // 4, "output_tokens": 0}
    return httpx.Response(200, json={"model": "m", "answers": answers, "usage": usage})


def case(kind, size):
    """Return the state, a function that builds the questions, and the options of `ask`."""
    if kind == "windows":
        text = "".join(f"{SENTENCE * 11}See K-{number}.\n\n" for number in range(size // 900 + 1))[:size]
        return text, lambda: {"penalty": so.Noul(), "codes": so.List()}, {"windows": so.Windows(20_000, overlap=1_000)}
    if kind == "pick":
        options = [f"account {number}" for number in range(size)]
        return SENTENCE, lambda: {"account": so.Pick("Which account?", options)}, {}
    levels = [[f"category {number}" for number in range(width)] for width in (5, 10, 10, size // 500)]
    paths = list(itertools.product(*levels))
    return SENTENCE, lambda: {"category": so.Taxonomy("Which category?", paths)}, {}


def scaling(base, kind, size):
    """The requests, the tokens, the milliseconds and the peak megabytes, with the building of the questions."""
    state, questions, options = case(kind, int(size))
    client = so.Client(base_url=base, model="m", limits=so.Limits(options=255), transport=httpx.MockTransport(respond))
    times = []
    for _ in range(9):
        started = time.perf_counter()
        client.ask(state, questions(), **options)
        times.append((time.perf_counter() - started) * 1000)
    tracemalloc.start()
    response = client.ask(state, questions(), **options)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    return len(response.replies), response.usage.input_tokens, statistics.median(times), megabytes


def statement(base, lines):
    """Requests, milliseconds and peak megabytes to read so many dated lines in two rounds, on a mock transport."""
    rows = [f"2026-12-01 CARD 4421 SHOP NUMBER {number:05} LISBOA -12.50" for number in range(int(lines))]
    text, width, requests = "\n".join(rows), len(rows[0]) + 1, []
    fields = {"day": so.Date(), "shop": so.Text(), "amount": so.Number(decimals=2)}
    cells = {"date": ("2026-12-01", 0, 10), "text": ("SHOP", 21, 25), "number": (-12.5, width - 7, width - 1)}

    def answer(name, kind):
        if kind == "list":
            spans = [[width * index, width * (index + 1) - 1] for index in range(len(rows))]
            return {"type": kind, "value": rows, "spans": spans, "confidence": 1}
        cell, start, end = cells[kind]
        at = width * (int(name.partition("#")[2].partition(".")[0]) - 1)
        return {
            "type": kind,
            "value": cell,
            "guess": cell,
            "span": [at + start, at + end],
            "p_null": 0,
            "confidence": 1,
        }

    def handle(request):
        requests.append(None)
        questions = json.loads(request.content)["questions"]
        answers = {name: answer(name, question["type"]) for name, question in questions.items()}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx.Response(200, json={"model": "m", "answers": answers, "usage": usage})

    client, times = so.Client("open-systemone", base_url=base, model="m", transport=httpx.MockTransport(handle)), []
    for _ in range(5):
        started = time.perf_counter()
        client.ask(text, {"lines": so.Records("Each line", fields)})
        times.append((time.perf_counter() - started) * 1000)
    requests.clear()
    tracemalloc.start()
    client.ask(text, {"lines": so.Records("Each line", fields)})
    return [len(requests), min(times), tracemalloc.get_traced_memory()[1] / 1e6]


def headings(base, lines):
    """Requests and tokens for a statement in windows: of the round that lists the headings, and of the whole call."""
    written = ["Harbour Bank", "Date | Payee | Amount"]
    for number in range(int(lines)):
        if number % 200 == 0:
            written.append(f"Card {4000 + number}")
        if number % 10 == 0:
            written.append(f"{dt.date(2026, 1, 1) + dt.timedelta(days=number // 10)}")
        written.append(f"CARD PAYMENT SHOP NUMBER {number:05} LISBOA PT REFERENCE 77120394 -12.50")
    sizes = {True: [], False: []}

    def answer(question, state):
        if question["type"] != "list":
            return {"type": question["type"], "value": None, "p_null": 1, "confidence": 1}
        is_for_headings = question["instructions"].startswith("List each heading")
        matches = list(re.finditer(r"(?m)^(?:Card |Date |2026).*" if is_for_headings else r"CARD PAY.*50", state))
        spans = [match.span() for match in matches]
        return {"type": "list", "value": [match[0] for match in matches], "spans": spans, "confidence": 1}

    def handle(request):
        body = json.loads(request.content)
        sizes["lines#headings" in body["questions"]].append(len(request.content) // 4)
        answers = {name: answer(question, body["state"]) for name, question in body["questions"].items()}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx.Response(200, json={"model": "m", "answers": answers, "usage": usage})

    client = so.Client("open-systemone", base_url=base, model="m", transport=httpx.MockTransport(handle))
    fields = {"day": so.Date(), "shop": so.Text(), "amount": so.Number(decimals=2)}
    started = time.perf_counter()
    client.ask("\n".join(written), {"lines": so.Records(None, fields)}, windows=so.Windows(20_000, overlap=1_000))
    milliseconds = (time.perf_counter() - started) * 1000
    every = sizes[True] + sizes[False]
    return [len(sizes[True]), sum(sizes[True]), len(every), sum(every), milliseconds]
