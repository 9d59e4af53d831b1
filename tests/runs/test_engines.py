"""The Dask and Spark examples on real local clusters, judged by the server's own ledger."""

import asyncio
import io
import json
import os
import subprocess
import sys

import pandas as pd
import psutil
import pytest
from support import ROOT, YES, reply, value

import systemone as so

pytestmark = pytest.mark.engines
ROWS, CAP, IN_FLIGHT = 200, 100_000, 16


def sender_of(exchange, job):
    address = exchange.writer.get_extra_info("peername")
    for process in psutil.Process(job.pid).children(recursive=True):
        if any(connection.laddr == address for connection in process.net_connections()):
            return process
    raise LookupError


def run(engine, server, store, folder, tokens):
    """Run an example, and kill the worker that sends the 30th request."""

    async def handler(exchange):
        if len(server.states) == 30:
            return sender_of(exchange, job).kill()
        await asyncio.sleep(0.02)
        offset = "+02:00" if exchange.state.endswith("199.") else ""  # so in the last partition alone
        moment = value("datetime", f"2026-03-01T14:30{offset}")
        answers = {"refund": YES, "paid": value("number", 1.1), "ordered": moment}
        body = reply(answers, usage={"input_tokens": tokens, "output_tokens": 0})
        return exchange.respond(200 if "bearer the-key" in exchange.head else 401, json.dumps(body).encode())

    server.handler = handler
    variables = {"SYSTEMONE_URL": server.url, "SYSTEMONE_MODEL": "m", "SYSTEMONE_API_KEY": "the-key"}
    command = [sys.executable, ROOT / "examples" / f"{engine}_annotate.py", store]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    job = subprocess.Popen(command, cwd=folder, env=os.environ | variables, **pipes)
    output, errors = job.communicate(timeout=300)
    assert len(server.states) > 30, errors  # so the job went on after the kill
    assert len(server.states) - len(set(server.states)) <= IN_FLIGHT, errors
    return output, errors


@pytest.mark.parametrize("engine", ["dask", "spark"])
def test_a_job_under_its_cap_finishes_and_pays_twice_only_for_what_was_in_flight(engine, server, store, tmp_path):
    output, errors = run(engine, server, store, tmp_path, tokens=400)
    assert output, errors
    table = pd.read_csv(io.StringIO(output), index_col=0)
    assert table[["refund", "paid", "ordered"]].to_numpy().tolist() == [[True, 1.1, "2026-03-01 14:30:00"]] * ROWS
    assert table["ordered_utc"].dropna().tolist() == ["2026-03-01 12:30:00+00:00"]
    assert set(server.states) == set(table["body"])


@pytest.mark.parametrize("engine", ["dask", "spark"])
def test_retried_tasks_share_one_cap(engine, server, store, tmp_path):
    _, errors = run(engine, server, store, tmp_path, tokens=700)
    assert "is spent: its cap on tokens" in errors
    counted = so.Budget(store=store, name="refunds").spent_tokens
    assert CAP <= counted <= CAP + 700
    # What the killed worker had in flight counts at its estimate, whether or not it reached the server.
    billed = 700 * len(server.states)
    assert abs(billed - counted) <= 700 * IN_FLIGHT
