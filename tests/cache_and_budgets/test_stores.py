"""Budgets and the cache across processes, on each kind of store."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from loopback import eventually, free_port, until
from stored import DECISIONS, calls_of_0_3_0, clients_of_0_2_0, priced_echo
from support import ONE, ROOT, URL, echo, sql

import systemone as so
from systemone.testing import FakeServer

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")
TOKENS = 11  # that the test server bills for each request


def in_processes(work, count=4):
    children = [FORK.Process(target=work) for _ in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * count


def slowly(server, seconds=0.02):
    async def handler(exchange):
        await asyncio.sleep(seconds)
        exchange.respond()

    server.handler = handler


def mapped(kind, states, **options):
    async def main():
        return [outcome async for outcome in so.AsyncClient(model="m", **options).map(states, ONE)]

    return list(so.Client(model="m", **options).map(states, ONE)) if kind == "sync" else asyncio.run(main())


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_cap_holds_across_processes_and_a_restart(server, store, kind):
    def work():
        with pytest.raises(so.BudgetError, match="spent"):
            mapped(kind, map(str, range(500)), url=server.url, budget=pickle.loads(pickled))

    slowly(server)
    budget = so.Budget(tokens=2000, store=store, name="acme")
    pickled = pickle.dumps(budget)
    for _ in range(2):
        in_processes(work)
    assert 2000 <= budget.spent_tokens == TOKENS * len(server.states) <= 2000 + TOKENS
    assert so.Budget(store=store, name="other").spent_tokens == 0


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_processes_share_their_replies_and_never_wait_for_each_other(server, store, kind):
    async def handler(exchange):
        await until(lambda: len(server.states) >= 2)  # so neither is answered until both have asked
        exchange.respond()

    def work():
        assert mapped(kind, ["s"], url=server.url, cache=store)[0].response.model == "s"

    server.handler = handler
    in_processes(work, count=2)
    in_processes(work, count=2)
    assert len(server.states) == 2


def test_a_killed_process_frees_nothing_and_holds_others_up_only_until_its_deadline(server, store):
    async def handler(exchange):
        if exchange.state == "killed":
            return os.kill(doomed.pid, signal.SIGKILL)
        return exchange.respond()

    def ask(state, timeout):
        return so.Client(url=server.url, model="m", budget=budget, timeout=timeout).ask(state, ONE)

    server.handler, budget = handler, so.Budget(tokens=1000, store=store)
    doomed = FORK.Process(target=ask, args=["killed", 1])
    doomed.start()
    doomed.join()
    estimate = budget.spent_tokens
    assert ask("next", 10).model == "next"
    assert estimate > TOKENS and budget.spent_tokens == estimate + TOKENS


def test_a_slow_request_keeps_its_reservation(server, store):
    slowly(server, 0.5)
    with pytest.raises(so.BudgetError, match="spent"):
        mapped("sync", ["a", "b"], url=server.url, budget=so.Budget(tokens=TOKENS, store=store))
    assert len(server.states) == 1


@pytest.mark.parametrize(("per", "days", "left"), [("day", 1, 0), ("month", 0, 2), ("month", 31, 0), (None, 400, 2)])
def test_a_budget_starts_again_with_its_period(store, monkeypatch, per, days, left):
    budget, now = so.Budget(tokens=2, store=store, per=per), time.time()
    FakeServer({"q": True}).client(budget=budget).ask("s", ONE)
    monkeypatch.setattr(time, "time", lambda: now + days * 86_400)
    assert budget.spent_tokens == left


def test_costs_add_up_exactly_and_one_budget_is_counted_once(fake_client, store):
    loose, tight = so.Budget(cost=9, store=store), so.Budget(cost=0.3, store=store)
    client = fake_client(FakeServer({"q": True}, cost=0.1), budget=loose).with_options(budget=tight)
    for _ in range(3):
        client.ask("s", ONE)
    with pytest.raises(so.BudgetError, match="cost"):
        client.ask("s", ONE)
    assert loose.spent_cost == 0.3


def test_a_refused_or_cancelled_request_holds_nothing_back(store):
    async def main():
        hanging = httpx.MockTransport(lambda _: asyncio.sleep(60))
        client = so.AsyncClient(url=URL, model="m", budget=budget, cache=store, transport=hanging)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.ask("s", ONE), 0.2)
        client = so.AsyncClient(url=URL, model="m", budget=budget, cache=store, transport=httpx.MockTransport(echo))
        await client.ask("s", ONE, timeout=3)

    budget, server = so.Budget(tokens=1000, store=store), FakeServer()
    server.fail(400)
    with pytest.raises(so.InvalidRequestError):
        server.client(budget=budget).ask("s", ONE)
    assert budget.spent_tokens == 0
    asyncio.run(main())
    assert budget.spent_tokens > TOKENS


def is_hit(client, state="s"):
    return client.ask(state, ONE).replies[0].cached


def test_keys_keep_entries_apart_but_the_environments_does_not(fake_client, store, monkeypatch):
    server = FakeServer({"q": True})
    assert [is_hit(fake_client(server, cache=store, api_key=key)) for key in "aba"] == [False, False, True]
    hits = []
    for key in "ab":
        monkeypatch.setenv("TYPESAFE_API_KEY", key)
        hits.append(is_hit(so.Client("typesafe", cache=store, transport=httpx.MockTransport(echo))))
    assert hits == [False, True]


def test_keys_share_the_entries_of_a_namespace(store):
    client = FakeServer({"q": True}).client(cache=so.Cache(store, namespace="shared"))
    copies = [client.with_options(api_key="a"), client.with_options(api_key="b"), client]
    assert list(map(is_hit, copies)) == [False, True, True]


def test_clear_removes_one_tenants_replies_or_all_but_no_budget(store):
    budget = so.Budget(store=store)
    client = FakeServer({"q": True}).client(cache=store, budget=budget)
    clients = [client, client.with_options(tenant="acme"), client.with_options(tenant="other")]
    assert not any(map(is_hit, clients))
    so.Cache(store).clear(tenant="acme")
    assert list(map(is_hit, clients)) == [True, False, True]
    so.Cache(store).clear()
    assert not any(map(is_hit, clients)) and budget.spent_tokens == 2 * 7
    with pytest.raises(so.ConfigError, match="tenant"):
        so.Cache(store).clear(tenant=None)


def test_replies_past_their_age_are_asked_again_and_removed_but_not_those_that_have_none(store, request):
    def count():
        if store.startswith("redis"):
            return len(request.getfixturevalue("redis_server").ask("KEYS", "*:reply:*"))
        return sql(store, "SELECT count(*) FROM replies")[0][0]

    server = FakeServer({"q": True})
    lasting, brief = server.client(cache=store), server.client(cache=so.Cache(store, max_age=0.05))
    assert [is_hit(lasting, "kept"), is_hit(brief, "a"), is_hit(brief, "b")] == [False] * 3
    time.sleep(0.1)
    assert not is_hit(brief, "a") and count() <= 2
    assert is_hit(lasting, "kept")


@contextlib.contextmanager
def stalled(store, request):
    if store.startswith("redis"):
        process = request.getfixturevalue("redis_server").process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)
    else:
        so.Cache(store)
        with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield


def test_a_stalled_store_blocks_no_loop_and_a_call_under_a_budget_runs_out_of_time(store, request, caplog):
    async def main():
        calls = asyncio.gather(cached.ask("s", ONE), capped.ask("s", ONE), return_exceptions=True)
        turns = 0
        while not calls.done():
            turns += 1
            await asyncio.sleep(0)
        return *calls.result(), turns

    server, budget = FakeServer({"q": True}), so.Budget(store=store)
    cached, capped = server.async_client(cache=store, timeout=0.4), server.async_client(budget=budget, timeout=0.4)
    with stalled(store, request):
        answer, refusal, turns = asyncio.run(main())
    assert (answer["q"].value, type(refusal), len(server.requests)) == (True, so.APITimeoutError, 1)
    assert turns > 100 and "Answers are not cached" in caplog.text
    assert eventually(lambda: budget.spent_tokens == 0)


@pytest.mark.parametrize(
    "url", ["redis://u:hunter2-secret@127.0.0.1:{}/0", "rediss://127.0.0.1:{}?password=hunter2-secret"]
)
def test_a_password_stays_out_of_messages(fake_client, caplog, url):
    url, server = url.format(free_port()), FakeServer({"q": True})
    with pytest.raises(so.BudgetError) as refusal:
        fake_client(server, budget=so.Budget(store=url)).ask("s", ONE)
    with pytest.raises(so.ConfigError) as stop:
        list(fake_client(server, cache=url).map(list("abc"), ONE))
    with pytest.raises(so.ConfigError) as unreadable:
        so.Cache("redis://u:hunter2/secret@127.0.0.1:1")
    said = f"{refusal.value} {stop.value} {unreadable.value} {caplog.text} {so.Cache(url)!r} {so.Budget(store=url)!r}"
    assert "127.0.0.1" in said and "hunter2" not in said


@pytest.fixture
def old_cache(tmp_path):
    return shutil.copy(ROOT / "tests" / "data" / "cache-0.2.0.db", tmp_path)


def answers_all(path):
    clients = clients_of_0_2_0(path, transport=httpx.MockTransport(lambda _: httpx.Response(400)))
    return all(client.ask(name, DECISIONS).replies[0].cached for name, client in clients.items())


def test_a_cache_from_0_2_0_answers_every_client_that_it_did_and_no_other(old_cache):
    assert answers_all(old_cache)
    unkeyed = so.Client(url=URL, model="m", cache=old_cache, transport=httpx.MockTransport(echo))
    keyed = so.Client(url=URL, model="m", cache=old_cache, transport=httpx.MockTransport(echo), api_key="k")
    assert [is_hit(unkeyed), is_hit(keyed)] == [False, False]  # a new row is not taken for an old one
    with pytest.raises(so.InvalidResponseError):  # since it is sent
        keyed.with_options(tenant="acme").ask("own key", DECISIONS)


KILLED_MIGRATION = """
import os, sqlite3, sys, systemone as so
connect = sqlite3.connect
def doomed(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(lambda statement: sys.argv[2] in statement and os.kill(os.getpid(), 9))
    return database
sqlite3.connect = doomed
so.Cache(sys.argv[1])
"""


@pytest.mark.parametrize("moment", ["ADD COLUMN max_age", "user_version =", "COMMIT"])
def test_the_migration_survives_a_kill(old_cache, moment):
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION, old_cache, moment]).returncode == -signal.SIGKILL
    assert sql(old_cache, "PRAGMA user_version") == [(1,)]
    assert answers_all(old_cache)


def test_a_patch_has_empty_stores_of_its_own(store):
    budget = so.Budget(cost=1, store=store)
    FakeServer({"q": True}, cost=0.25).client(budget=budget).ask("s", ONE)
    client = so.Client("typesafe", api_key="k", cache=store, budget=budget)
    for scripted in (True, False):
        with FakeServer({"q": scripted}, cost=1).patch():
            assert client.ask("s", ONE)["q"].value is scripted
            assert is_hit(so.Client("typesafe", api_key="k", cache=store))
            assert so.Budget(store=store).spent_cost == 1
            with pytest.raises(so.BudgetError):
                client.ask("other", ONE)
    assert budget.spent_cost == 0.25


@pytest.mark.parametrize("make", [so.Cache, lambda store: so.Budget(store=store)])
@pytest.mark.parametrize(
    "address",
    [
        "10.0.0.5:6379",
        "10.0.0.5",
        "localhost",
        "[::1]:6379",
        "cache.internal:6379/0",
        "acme.redis.example:6380,password=hunter2/x=,ssl=True",
        "password=hunter2/x,acme.redis.example:6380",
        ":hunter2@cache.internal",
        "redis+sentinel://:hunter2@cache.internal",
        '"redis://:hunter2@cache.internal"',
        " redis://:hunter2@cache.internal",
        "REDIS://:hunter2@cache.internal",
        "REDIS_URL=redis://:hunter2@cache.internal",
        Path("redis://:hunter2@cache.internal"),
        "${REDIS_URL}",
        "%REDIS_URL%",
        "redis//:hunter2@cache:6379",
        "redis://127.0.0.1:1/0,password=hunter2",
        "redis://127.0.0.1,password=hunter2",
        "redis://127.0.0.1/0&password=hunter2",
        "acme.abc123.cache.amazonaws.com",
        "10.0.0.5/0",
        "redis.prod/0",
        "cache.example.org",
    ],
)
def test_an_address_is_never_taken_for_a_file(tmp_path, monkeypatch, make, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(so.ConfigError, match="redis://") as caught:
        make(address)
    assert "hunter2" not in str(caught.value) and not list(tmp_path.iterdir())


def test_a_file_may_have_a_colon_in_its_whole_path(tmp_path):
    assert so.Cache(tmp_path / "run-10:30").path.exists()


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": "their-key"},
        {"headers": {"Authorization": "Bearer their-key"}},
        {"headers": {"X-Api-Key": "their-key"}},
        {"headers": {"X-Api-Key": "their-key", "X-Gateway-Token": "ours"}},
    ],
)
@pytest.mark.parametrize("is_a_copy", [True, False])
def test_clear_finds_a_tenant_by_its_key_wherever_that_was_given(store, options, is_a_copy):
    other = FakeServer({"q": True}).client(cache=store)
    theirs = other.with_options(**options) if is_a_copy else FakeServer({"q": True}).client(cache=store, **options)
    assert [is_hit(theirs), is_hit(other), is_hit(theirs)] == [False, False, True]
    so.Cache(store).clear(tenant="their-key")
    assert [is_hit(theirs), is_hit(other)] == [False, True]


def test_clear_beside_a_reader_leaves_no_text_behind(tmp_path):
    path = tmp_path / "cache"
    client = FakeServer({"q": "Zebediah"}).client(cache=path)
    client.ask("Zebediah", {"q": so.Text()})
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM replies")
        threading.Timer(0.3, reader.rollback).start()
        so.Cache(path).clear()
        assert not any(b"Zebediah" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_store_from_0_3_0_has_its_entries_and_its_counts(store, request):
    if store.startswith("redis"):
        for command in json.loads((ROOT / "tests" / "data" / "redis-0.3.0.json").read_text()):
            request.getfixturevalue("redis_server").ask(*command)
    else:
        shutil.copy(ROOT / "tests" / "data" / "store-0.3.0.db", store)
    budget = so.Budget(tokens=10**6, store=store, name="acme")
    assert (budget.spent_tokens, budget.spent_cost) == (44, 0.004)
    assert all(reply.cached for reply in calls_of_0_3_0(store, lambda _: httpx.Response(400), budget))
    so.Cache(store).clear(tenant="header-key")
    assert [reply.cached for reply in calls_of_0_3_0(store, priced_echo, budget)] == [True, True, False] + [True] * 4
    assert (budget.spent_tokens, budget.spent_cost) == (55, 0.005)


def test_several_event_loops_and_a_run_share_one_file_without_starving_each_other(tmp_path):
    server, budget = FakeServer({"q": True}, usage={"input_tokens": 1}), so.Budget(store=tmp_path / "store")
    options = {"cache": so.Cache(tmp_path / "store"), "budget": budget}
    client = server.async_client(**options)

    async def burst(name):
        return await asyncio.gather(*(client.ask(f"{name} {number}", ONE) for number in range(300)))

    with ThreadPoolExecutor(3) as threads:
        bursts = [threads.submit(asyncio.run, burst(name)) for name in "abc"]
        outcomes = list(server.client(**options).map([f"row {number}" for number in range(300)], ONE))
    assert [len(one.result()) for one in bursts] == [300] * 3
    assert not any(outcome.error for outcome in outcomes)
    assert len(server.requests) == 1200
