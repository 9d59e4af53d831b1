"""Ctrl-C at any moment leaves a client that can run again."""

import contextlib
import gc
import json
import random
import sys
import threading
import time

import httpx
import pytest
from support import ONE, URL, YES, reply

import systemone as so

ROWS = 12

# An interrupt may land in a finaliser, or between the making of a coroutine and its start.
pytestmark = [
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.filterwarnings("ignore:coroutine .* was never awaited"),
]


@pytest.fixture(autouse=True)
def no_leftovers():
    """Otherwise the warnings about those would come in a later test."""
    yield
    gc.collect()


@contextlib.contextmanager
def interrupt_at(step):
    """Raise at one of the places where Python looks for signals: a function's start, or the return from a builtin."""
    steps = [0]

    def count(frame, event, argument):
        # Python 3.14 and later report that return too, but do not look for signals there.
        is_entering_a_lock = event == "c_return" and argument.__name__ == "__enter__"
        if event in ("call", "c_return") and not is_entering_a_lock:
            steps[0] += 1
            if steps[0] == step:
                raise KeyboardInterrupt

    sys.setprofile(count)
    try:
        yield steps
    finally:
        sys.setprofile(None)


def respond(request):
    time.sleep(0)
    return httpx.Response(200, json=reply(dict.fromkeys(json.loads(request.content)["questions"], YES)))


def states(number):
    return [f"row {row} of run {number}" for row in range(ROWS)]


def plain_run(client, number):
    return [outcome.response for outcome in client.map(states(number), ONE)]


def packed_run(client, number):
    return [outcome.response for outcome in client.map(states(number), ONE, pack=so.Pack(4, check=0))]


def calls_beside_a_run(client, number):
    """The caller's own thread then queues, and gives others their turns."""
    beside = threading.Thread(target=plain_run, args=(client, f"{number} beside"), daemon=True)
    profile = sys.getprofile()
    sys.setprofile(None)
    beside.start()
    sys.setprofile(profile)
    return [client.ask(state, ONE) for state in states(number)[:2]]


@pytest.mark.parametrize("work", [plain_run, packed_run, calls_beside_a_run])
@pytest.mark.parametrize("interrupts", [60, pytest.param(1000, marks=pytest.mark.soak)])
def test_the_same_work_can_be_done_again(tmp_path, work, interrupts):
    cache = so.Cache(tmp_path / "cache.sqlite")
    transport = httpx.MockTransport(respond)
    client = so.Client("open-systemone", url=URL, model="m-1", transport=transport, cache=cache, max_concurrency=1)
    client = client.with_options(timeout=10)
    work(client, "warm")
    with interrupt_at(0) as steps:
        work(client, "counted")
    draw = random.Random(0)
    kept = []  # a notebook keeps the last traceback, and with it all that the frames held
    number = 0
    while len(kept) < interrupts:
        number += 1
        try:
            with interrupt_at(draw.randrange(1, steps[0])):
                work(client, number)
        except KeyboardInterrupt as interrupt:
            kept.append(interrupt)
        assert all(response.answers["q"].noul == 0.9 for response in work(client, number))


@pytest.mark.parametrize("is_stored", [False, True])
def test_no_reservation_stays_held(tmp_path, is_stored):
    stored = {"store": tmp_path / "budget.sqlite", "name": "all"} if is_stored else {}
    budget = so.Budget(tokens=10**9, **stored)
    client = so.Client(url=URL, model="m", transport=httpx.MockTransport(respond), budget=budget, timeout=30)
    client.ask("warm", ONE)
    with interrupt_at(0) as steps:
        client.ask("counted", ONE)
    for step in range(1, steps[0]):
        budget.tokens = budget.spent_tokens + 1000  # which one reservation fills
        with contextlib.suppress(KeyboardInterrupt), interrupt_at(step):
            client.ask("interrupted", ONE)
        assert client.ask("next", ONE, timeout=2)["q"].value


def test_an_interrupt_that_python_turns_into_an_error_about_a_lock_is_still_an_interrupt(monkeypatch):
    def start(thread):
        try:
            raise KeyboardInterrupt
        finally:
            raise RuntimeError("release unlocked lock")  # as `Event.wait` does within `Thread.start`

    client = so.Client(url=URL, model="m", transport=httpx.MockTransport(respond))
    monkeypatch.setattr(threading.Thread, "start", start)
    with pytest.raises(KeyboardInterrupt):
        plain_run(client, 0)


def test_a_run_can_be_closed_again_wherever_closing_was_interrupted():
    client = so.Client(url=URL, model="m", transport=httpx.MockTransport(respond))
    outcomes = client.map(states(0), ONE)
    with interrupt_at(0) as steps:
        outcomes.close()
    for step in range(1, steps[0]):
        outcomes = client.map(states(step), ONE)
        with contextlib.suppress(KeyboardInterrupt), interrupt_at(step):
            outcomes.close()
        outcomes.close()
        assert list(outcomes) == []
