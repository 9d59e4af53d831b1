"""The CPU that each feature takes through each interface. Replies are recorded once, and then replayed."""

import asyncio
import datetime as dt
import inspect
import time
from decimal import Decimal
from typing import Annotated, Literal

import httpx
import pandas as pd
from pydantic import BaseModel, Field, create_model

import systemone as so
from systemone.testing import FakeServer

FEATURES = ["nouls", "choices", "dates", "amounts", "list items", "line items", "options", "kilobytes"]
WAYS_TO_ASK = ["ask", "extract", "map", "annotate", "evaluate"]


class Line(BaseModel):
    item: str
    day: dt.date
    amount: Decimal = Field(decimal_places=2)


def case(feature, size):
    """Return a field's annotation, its right value, how many such fields there are, and the state."""
    text = "Lamp 12.50 on 2026-03-14. "
    names = tuple(f"account {number}" for number in range(2 * size))
    return {
        "nouls": (bool, True, size, text),
        "choices": (Literal["red", "green", "blue"], "red", size, text),
        "dates": (dt.date, dt.date(2026, 3, 14), size, text),
        "amounts": (Annotated[Decimal, Field(decimal_places=2)], Decimal("12.50"), size, text),
        "list items": (list[str], ["Lamp"] * size, 1, text * size),
        "line items": (
            list[Line],
            [{"item": "Lamp", "day": dt.date(2026, 3, 14), "amount": 12.5}] * size,
            1,
            text * size,
        ),
        "options": (Annotated[str, so.Pick("Which?", names)], names[0], 1, text),
        "kilobytes": (bool, True, 1, text * 40 * size),
    }[feature]


def replaying(script):
    """Return the options of a client whose server answers each request by the script, the first time that it comes."""
    options, replies = FakeServer(script)._options({}), {}

    def handle(request):
        if request.content not in replies:
            replies[request.content] = options["transport"].handle_request(request).read()
        return httpx.Response(200, content=replies[request.content])

    return options | {"transport": httpx.MockTransport(handle)}


def per_row(base, kind, feature, size):
    """Microseconds for a row through each of `WAYS_TO_ASK`."""
    annotation, value, count, text = case(feature, int(size))
    model = create_model("Form", **{f"q{number}": (annotation, ...) for number in range(count)})
    options = replaying(dict.fromkeys(model.model_fields, value))
    client = {"sync": so.Client, "async": so.AsyncClient}[kind](**options)
    states = [f"{text}{number}" for number in range(200 if int(size) < 10 else 40)]
    frame = pd.DataFrame({"s": states, "label": [value] * len(states)})
    table = {"state": "s", "progress": False}

    async def done(result):
        if hasattr(result, "__aiter__"):
            return [outcome async for outcome in result]
        return await result if inspect.isawaitable(result) else result

    async def measure():
        first = await done(client.extract(states[0], model))
        questions = first.response._asked

        async def one_by_one(call, asked):
            return [await done(call(state, asked)) for state in states]

        async def mapped():
            return list(await done(client.map(states, model)))

        ways = [
            lambda: one_by_one(client.ask, questions),
            lambda: one_by_one(client.extract, model),
            mapped,
            lambda: done(client.annotate(frame, model, **table)),
            lambda: done(client.evaluate(frame, model, labels=dict.fromkeys(model.model_fields, "label"), **table)),
        ]
        figures = []
        for way in ways:
            await way()
            started = time.process_time()
            await way()
            figures.append((time.process_time() - started) / len(states) * 1e6)
        return figures

    return asyncio.run(measure())
