"""Builders of wire data for the tests."""

import contextlib
import json
import sqlite3
from pathlib import Path

import httpx

import systemone as so

ROOT = Path(__file__).resolve().parent.parent
URL = "http://127.0.0.1:9/v1/systemone"
PNG = b"\x89PNG\r\n\x1a\n" + b"pixels"
JPEG = b"\xff\xd8\xff\xe0" + b"pixels"
YES = {"type": "noul", "noul": 0.9}
ONE = {"q": so.Noul("Is it so?")}
FAST = so.Retry(2, initial_delay=0.001)


def reply(answers, **fields):
    return {"model": "m-1", "answers": answers, "usage": {"input_tokens": 10, "output_tokens": 1}, **fields}


OK = reply({"q": YES})


def value(kind, found, **fields):
    return {"type": kind, "value": found, "p_null": 0.9 if found is None else 0.1, "confidence": 0.8, **fields}


def choice(chosen, probabilities):
    return {"type": "choice", "choice": chosen, "confidence": 0.7, "probabilities": probabilities}


def score(mean, probabilities, **fields):
    legend = {str(level): "level" for level in range(len(probabilities))}
    weights = dict(zip(legend, probabilities, strict=True))
    return {"type": "score", "score": mean, "confidence": 0.7, "probabilities": weights, "legend": legend, **fields}


def listing(items, **fields):
    return {"type": "list", "value": items, "confidence": 0.8, **fields}


def spread(low, middle, high, **fields):
    return {"value": middle, "median": middle, "p10": low, "p90": high, **fields}


def estimate(low, middle, high, **fields):
    return {"type": "estimate", **spread(low, middle, high, **fields)}


def error_body(code, param=None, message="It failed."):
    return {"error": {"type": "invalid_request_error", "code": code, "param": param, "message": message}}


def echo(request):
    """Say yes to every question, with the state as the reply's `model`."""
    body = json.loads(request.content)
    return httpx.Response(200, json=reply(dict.fromkeys(body["questions"], YES), model=str(body["state"])))


def sent(httpx_mock):
    return json.loads(httpx_mock.get_requests()[-1].content)


def sql(path, *statements):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return [database.execute(statement).fetchall() for statement in statements][-1]
