"""The answer cache."""

import asyncio
import datetime as dt
import hashlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import httpx
import pytest
from support import OK, ONE, PNG, URL, YES, choice, echo, reply, sql, value

import systemone as so


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers #1?.sqlite"


def test_a_hit_is_free_and_survives_the_client(make_client, httpx_mock, path):
    httpx_mock.add_response(json=OK, headers={"x-request-id": "r1"})
    first = make_client("open-systemone", url=URL, model="m", cache=path).ask([so.Image(PNG)], ONE)
    again = make_client("open-systemone", url=URL, model="m", cache=str(path)).ask(
        [so.Image(PNG)], {"q": so.Noul("Is it so?", threshold=1)}
    )
    assert (first.replies[0].cached, first.usage.input_tokens, first["q"].value) == (False, 10, True)
    assert (again.replies[0].cached, again.usage.input_tokens, again["q"].value) == (True, 0, False)
    assert (again.request_id, again.model) == ("r1", "m-1")
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


@pytest.mark.parametrize(
    "change",
    [
        {"url": URL + "2"},
        {"model": "other"},
        {"state": "other"},
        {"questions": {"q": so.Choice("?", ["b", "a"])}},
        {"reference_date": "2026-01-01"},
        {"extra_body": {"seed": 1}},
    ],
)
def test_any_change_to_the_request_is_a_miss(httpx_mock, path, change):
    def is_hit(url=URL, **arguments):
        arguments = {"state": "s", "questions": {"q": so.Choice("?", ["a", "b"])}, **arguments}
        return so.Client("open-systemone", url=url, model="m", cache=path).ask(**arguments).replies[0].cached

    httpx_mock.add_response(json=reply({"q": choice("a", {"a": 1, "b": 0})}), is_reusable=True)
    assert [is_hit(), is_hit(**change), is_hit()] == [False, False, True]


@pytest.mark.parametrize("body", [{**OK, "truncated": True}, reply({"q": YES, "unasked": YES})])
def test_only_valid_whole_replies_are_kept(httpx_mock, path, body):
    httpx_mock.add_response(json=body)
    so.Client(url=URL, model="m", cache=path, validation="lenient", allow_truncation=True).ask("s", ONE)
    assert sql(path, "SELECT * FROM replies") == []


def test_a_hit_is_validated_again(httpx_mock, path):
    httpx_mock.add_response(json=OK, is_reusable=True)
    client = so.Client(url=URL, model="m", cache=path)
    client.ask("s", ONE)
    sql(path, "UPDATE replies SET body = replace(body, '0.9', '1.9')")
    assert [client.ask("s", ONE).replies[0].cached for _ in range(2)] == [False, True]


def test_max_age(httpx_mock, path):
    httpx_mock.add_response(json=OK, is_reusable=True)
    client = so.Client(url=URL, model="m", cache=so.Cache(path, max_age=dt.timedelta(hours=1)))
    client.ask("s", ONE)
    sql(path, "UPDATE replies SET stored_at = stored_at - 3601")
    assert [client.ask("s", ONE).replies[0].cached for _ in range(2)] == [False, True]


def test_the_paid_half_of_a_failed_call_is_kept(make_client, httpx_mock, path):
    extraction = iter([httpx.Response(400), httpx.Response(200, json=reply({"t": value("text", "x")}))])
    httpx_mock.add_callback(
        lambda request: next(extraction) if b"clairic" in request.content else echo(request), is_reusable=True
    )
    client, mixed = make_client("bkper", api_key="k", cache=path), {**ONE, "t": so.Text()}
    with pytest.raises(so.InvalidRequestError):
        client.ask("s", mixed)
    assert [part.cached for part in client.ask("s", mixed).replies] == [True, False]


@pytest.mark.parametrize("state", ["plain", "it is secret-key-123"])
def test_the_file_holds_no_key(httpx_mock, path, state):
    httpx_mock.add_response(json={**OK, "echo": "secret-key-123"}, headers={"x-request-id": "secret-key-123"})
    with so.Client(url=f"{URL}?key=secret-key-123", model="m", api_key="secret-key-123", cache=path) as client:
        client.ask(state, ONE)
    assert len(sql(path, "SELECT * FROM replies")) == (state == "plain")
    assert b"secret-key-123" not in path.read_bytes()


def filled(path):
    with so.Client(url=URL, model="m", cache=path, transport=httpx.MockTransport(echo)) as client:
        list(client.map([str(number) * 99 for number in range(99)], ONE))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.write_text("name,age\n" * 99), "not a database"),
        (lambda path: path.write_text("\n"), "other file"),
        (lambda path: sql(path, "CREATE TABLE customers (name)"), "other file"),
        (lambda path: filled(path) and sql(path, "PRAGMA user_version = 99"), "newer"),
        (lambda path: path.write_bytes(filled(path)[:9000]), "malformed|damaged"),
    ],
)
def test_a_file_that_is_not_a_usable_cache_is_explained_and_untouched(path, spoil, reason):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(so.ConfigError, match=reason):
        so.Client(url=URL, cache=path)
    assert path.read_bytes() == before


def test_a_missing_folder_is_explained(tmp_path):
    with pytest.raises(so.ConfigError, match="No such file"):
        so.Cache(tmp_path / "missing" / "cache")


class Stored(so.Questions):
    q = so.Noul()
    team = so.Choice("Who?", {"b": "é", "a": None})
    paid = so.Number("Sum?", unit="USD", decimals=2, null_threshold=0.3)


def test_format_1_keeps_opening(path):
    """If this fails, users' stored answers would be lost. Do not edit it: add a migration."""
    request = (
        '{"model":"m","state":{"n":1},"reference_date":"2026-01-02","questions":{"q":{"type":"noul","instructions":"q"},'
        '"team":{"type":"choice","instructions":"Who?","criteria":{"b":"é","a":null}},'
        '"paid":{"type":"number","instructions":"Sum?","unit":"USD","decimals":2,"null_threshold":0.3}}}'
    )
    key = hashlib.sha256(f"{URL}\n{request}".encode()).hexdigest()
    body = json.dumps(reply({"q": YES, "team": choice("a", {"a": 1, "b": 0}), "paid": value("number", 2)}))
    sql(
        path,
        "PRAGMA journal_mode = WAL",
        "PRAGMA application_id = 1400468273",
        "PRAGMA user_version = 1",
        "CREATE TABLE replies (key BLOB PRIMARY KEY, stored_at REAL NOT NULL, request_id TEXT, body BLOB NOT NULL)",
        f"INSERT INTO replies VALUES (x'{key}', 1798761600, 'r1', x'{body.encode().hex()}')",
    )
    response = so.Client(url=URL, model="m", cache=path).ask({"n": 1}, Stored, reference_date="2026-01-02")
    assert response.values == {"q": True, "team": "a", "paid": 2}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("inherited", [False, True])
def test_threads_and_processes_share_a_file(path, inherited):
    def connect():
        return so.Client(url=URL, model="m", cache=path, transport=httpx.MockTransport(echo))

    def work(name):
        start.wait()
        for outcome in (parent or connect()).map([f"{name}{number}" for number in range(200)], ONE):
            assert outcome.response.model == outcome.state

    context = multiprocessing.get_context("fork")
    parent, start = connect() if inherited else None, context.Barrier(5)
    children = [context.Process(target=work, args=(name,)) for name in "abcd"]
    for child in children:
        child.start()
    start.wait()
    if parent:
        time.sleep(0.05)
        parent.close()  # must not take the write-ahead log from under the children
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 4
    assert sql(path, "SELECT count(*) FROM replies") == [(800,)]


JOB = """
import asyncio, sys, systemone as so
url, cache, kind = sys.argv[1:]
arguments = [str(number) for number in range(200)], {"q": so.Noul()}

async def main():
    return [outcome async for outcome in so.AsyncClient(url=url, model="m", cache=cache).map(*arguments, concurrency=8)]

client = so.Client(url=url, model="m", cache=cache)
outcomes = client.map(*arguments, concurrency=8) if kind == "sync" else asyncio.run(main())
print(sum(outcome.response.model == outcome.state for outcome in outcomes))
"""


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.soak
def test_a_killed_run_pays_again_only_for_what_was_in_flight(server, path, kind):
    async def handler(exchange):
        if len(server.states) == 100:
            os.kill(job.pid, signal.SIGKILL)
        exchange.respond()

    server.handler = handler
    command = [sys.executable, "-c", JOB, server.url, path, kind]
    job = subprocess.Popen(command)
    assert job.wait() == -signal.SIGKILL
    assert subprocess.check_output(command, text=True) == "200\n"
    assert 200 < len(server.states) <= 208


def test_deleting_the_file_under_a_client_starts_a_new_one(make_client, httpx_mock, path):
    httpx_mock.add_callback(echo, is_reusable=True)
    client = make_client(url=URL, model="m", cache=path)
    client.ask("a", ONE)
    assert client.ask("a", ONE).replies[0].cached
    path.unlink()
    assert not client.ask("a", ONE).replies[0].cached
    assert make_client(url=URL, model="m", cache=path).ask("a", ONE).replies[0].cached


def test_an_author_header_is_no_secret(make_client, httpx_mock, path):
    httpx_mock.add_callback(echo)
    client = make_client(url=URL, model="m", cache=path, headers={"X-Author": "marketing"})
    assert [client.ask("marketing", ONE).replies[0].cached for _ in range(2)] == [False, True]


def test_replies_that_come_together_are_all_kept_even_if_their_calls_are_cancelled_just_then(path):
    def handle(request):
        if json.loads(request.content)["state"].endswith(("0", "7")):
            asyncio.current_task().cancel()  # which takes effect when the call next waits
        return httpx.Response(200, json=OK)

    states = [f"state {number}" for number in range(20)]

    async def fill(states):
        client = so.AsyncClient("open-systemone", url=URL, model="m", cache=path, transport=httpx.MockTransport(handle))
        return await asyncio.gather(*(client.ask(state, ONE) for state in states), return_exceptions=True)

    assert isinstance(asyncio.run(fill(states[:1]))[0], asyncio.CancelledError)
    assert sql(path, "SELECT count(*) FROM replies") == [(1,)]
    asyncio.run(fill(states))
    assert all(response.replies[0].cached for response in asyncio.run(fill(states)))
