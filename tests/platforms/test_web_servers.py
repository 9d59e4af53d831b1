"""Real servers that fork, and that patch the standard library."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support import ROOT

import systemone as so

pytestmark = pytest.mark.tools

PROGRAMS = Path(sys.executable).parent
UWSGI = "uwsgi --master --processes 4 --die-on-term --module hosted_app --home {home} --http-socket fd://{socket}"
GUNICORN = "gunicorn hosted_app --workers 4 --graceful-timeout 1 --bind fd://{socket}"
COMMANDS = [
    UWSGI,
    f"{UWSGI} --threads 4",
    f"{UWSGI} --lazy-apps",
    *[f"{GUNICORN} {kind} {preload}" for kind in ("", "--threads 4", "-k gevent") for preload in ("", "--preload")],
]
REQUESTS = 120


@contextlib.contextmanager
def hosting(command, variables):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program, *words = command.format(socket=listener.fileno(), home=sys.prefix).split()
        paths = os.pathsep.join([str(Path(__file__).parent), str(ROOT)])
        environment = {**os.environ, **variables, "PYTHONPATH": paths}
        with subprocess.Popen([PROGRAMS / program, *words], env=environment, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
            finally:
                process.terminate()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_reply_belongs_to_its_own_request(any_server, tmp_path, command):
    async def answer_soon(exchange):
        await asyncio.sleep(0.05)
        exchange.respond()

    any_server.handler = answer_soon
    store = str(tmp_path / "store.sqlite")
    states = [f"state{number}" for number in range(REQUESTS)]
    with (
        hosting(command, {"MODEL_URL": any_server.url, "STORE": store}) as url,
        httpx.Client(timeout=30, headers={"connection": "close"}) as browser,
        ThreadPoolExecutor(16) as pool,
    ):
        pages = list(pool.map(lambda state: browser.get(f"{url}?{state}").text.split(), states))
    assert [page[1] for page in pages] == states
    assert len({page[0] for page in pages}) > 1, "only one worker answered"
    assert len(any_server.states) == len(set(any_server.states))
    assert so.Budget(tokens=10**9, store=store, name="all").spent_tokens >= 11 * REQUESTS


GREEN = """
import sys
import {library}{patcher}
{early}
import time
import systemone as so

client = so.Client(url=sys.argv[1], model="m", retries=0)
questions = {{"q": so.Noul("Is it so?")}}
{late}
for _ in range(3):
    assert client.ask("quick", questions).model == "quick"
    try:
        client.ask("trickle", questions, timeout=0.3)
    except so.APITimeoutError:
        print("timed out")
"""


@pytest.mark.parametrize(
    ("library", "patcher", "early", "late"),
    [
        ("eventlet", "", "eventlet.monkey_patch()", ""),
        ("gevent", ".monkey", "gevent.monkey.patch_all()", ""),
        ("gevent", ".monkey", "", "gevent.monkey.patch_all()"),
    ],
)
def test_deadlines_hold_on_green_threads(any_server, library, patcher, early, late):
    async def trickle(exchange):
        if exchange.state == "quick":
            return exchange.respond()
        exchange.writer.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
        while not exchange.writer.is_closing():  # no read ever times out, so only the watchdog can end this
            exchange.writer.write(b"x")
            await asyncio.sleep(0.05)
        return None

    any_server.handler = trickle
    program = GREEN.format(library=library, patcher=patcher, early=early, late=late)
    ended = subprocess.run([sys.executable, "-c", program, any_server.url], capture_output=True, text=True, timeout=15)
    assert ended.stdout.splitlines() == ["timed out"] * 3, ended.stderr
    assert "Traceback" not in ended.stderr
