"""Whose answers a cache hands out, for how long, and what happens when it fails."""

import contextlib
import json
import logging
import sqlite3

import httpx
import pytest
from support import OK, ONE, URL, YES, echo, listing, reply, sql, value

import systemone as so


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def cached(make_client, httpx_mock, path):
    httpx_mock.add_callback(echo, is_reusable=True, is_optional=True)
    return make_client(url=URL, model="m", api_key="parent-key", cache=path)


def is_hit(client):
    return client.ask("s", ONE).replies[0].cached


@pytest.mark.parametrize(
    "options",
    [{"headers": {"X-Model": "b"}}, {"api_key": "tenant-key"}, {"headers": {"X-Api-Key": "tenant-key"}}],
    ids=["header", "key", "key in a header"],
)
def test_a_copy_that_could_get_another_answer_has_its_own_entries(cached, options):
    clients = [cached, cached.with_options(**options), cached.with_options(**options), cached]
    assert list(map(is_hit, clients)) == [False, False, True, True]


@pytest.mark.parametrize("name", ["traceparent", "X-Request-Id", "X-B3-TraceId", "Idempotency-Key", "User-Agent"])
def test_tracing_headers_and_request_ids_share_entries(cached, name):
    assert [is_hit(cached.with_options(headers={name: value})) for value in "12"] == [False, True]


def test_an_http_clients_headers_and_query_are_in_the_scope(httpx_mock, path):
    httpx_mock.add_callback(echo, is_reusable=True)
    owns = [{}, {"params": {"v": 2}}, {"headers": {"X-Model": "b"}}, {"params": {"v": 2}}]
    clients = [so.Client(url=URL, model="m", cache=path, http_client=httpx.Client(**own)) for own in owns]
    assert list(map(is_hit, clients)) == [False, False, False, True]


def test_a_namespace_replaces_the_scope_and_a_tenants_token_function_needs_one(cached, path):
    with pytest.raises(so.ConfigError, match="namespace"):
        cached.with_options(api_key=lambda: "token")
    tenants = [cached.with_options(api_key=lambda: "token", cache=so.Cache(path, namespace=name)) for name in "aba"]
    assert list(map(is_hit, tenants)) == [False, False, True]


def test_none_means_none(cached, httpx_mock):
    with pytest.raises(so.ConfigError, match="parent"):
        cached.with_options(api_key=None)
    assert [is_hit(client) for client in (cached, cached.with_options(cache=None))] == [False, False]
    cached.with_options(timeout=1).ask("unhurried", ONE, timeout=None)


def test_no_timeout_overrides_the_clients():
    seen = []

    def respond(request):
        seen.append(request.extensions["timeout"]["write"] > 3600)
        return echo(request)

    client = so.Client(url=URL, model="m", timeout=5, transport=httpx.MockTransport(respond))
    client.ask("s", ONE)
    client.ask("s", ONE, timeout=None)
    client.with_options(timeout=None).ask("s", ONE)
    list(client.map(["s"], ONE, timeout=None))
    assert seen == [False, True, True, True]


def test_a_tenants_key_is_not_replaced_by_an_http_clients_auth():
    client = so.Client(url=URL, model="m", http_client=httpx.Client(auth=("parent", "password")))
    with pytest.raises(so.ConfigError, match="auth"):
        client.with_options(api_key="tenant-key")


@pytest.mark.parametrize(
    ("state", "arguments", "reused"),
    [
        ("Deliver it tomorrow", {}, False),
        ("Order 12631, on 2 April", {}, False),
        ("Deliver it tomorrow to 31 Elm Street", {}, False),
        ("Deliver it tomorrow to 2 Elm Street.\n(c) 2031 Acme", {}, False),
        ("Sent on 1 April 2031. Deliver it tomorrow", {}, False),
        ("Deliver it tomorrow", {"reference_date": "2031-04-01"}, True),
        ("Deliver it on 2 April 2031", {}, True),
        ("Deliver it on 2/4/31", {}, True),
    ],
)
@pytest.mark.parametrize(
    ("question", "answer"),
    [(so.Date(), value("date", "2031-04-02")), (so.List(items="date"), listing(["2031-04-02"]))],
    ids=["date", "list"],
)
def test_a_relative_date_is_reused_only_on_its_day(httpx_mock, path, state, arguments, reused, question, answer):
    httpx_mock.add_response(json=reply({"q": answer}), is_reusable=True)
    client = so.Client(url=URL, model="m", cache=path)
    assert [client.ask(state, {"q": question}, **arguments).replies[0].cached for _ in range(2)] == [False, True]
    sql(path, "UPDATE replies SET stored_at = stored_at - 30 * 86400")
    assert client.ask(state, {"q": question}, **arguments).replies[0].cached == reused


def test_a_cache_that_cannot_be_written_costs_one_warning_and_no_answer(cached, path, caplog):
    sql(path, "CREATE TRIGGER full BEFORE INSERT ON replies BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    assert [cached.ask(state, ONE).model for state in "abc"] == list("abc")
    assert [record.levelno for record in caplog.records if "disk is full" in record.message] == [logging.WARNING]


def test_a_locked_cache_is_not_waited_for_past_the_deadline(cached, path, caplog):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert cached.ask("s", ONE, timeout=0.5).model == "s"  # the lock is held until after this returns
    assert "locked" in caplog.text


@pytest.mark.parametrize("path", [":memory:", "", None, 5])
def test_a_cache_needs_a_file(path):
    with pytest.raises(so.ConfigError, match="path of a file"):
        so.Cache(path)


def test_opening_does_not_read_the_whole_file(cached, path):
    list(cached.map([str(number) * 999 for number in range(200)], ONE))
    cached.close()
    with path.open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)
    assert so.Cache(path).path == path


@pytest.mark.parametrize("escape", [r"\u003d", r"\u003D", "%3D", r"\\u003d"])
def test_an_escaped_echo_of_the_key_is_blanked(httpx_mock, path, escape):
    httpx_mock.add_response(text=json.dumps({**OK, "echo": "c2VjcmV0LWtleQ=="}).replace("=", escape))
    with so.Client(url=URL, model="m", api_key="c2VjcmV0LWtleQ==", cache=path) as client:
        assert client.ask("s", ONE).replies[0].body["echo"] == "[redacted]"
    assert b"c2VjcmV0" not in path.read_bytes()


@pytest.mark.parametrize("state", ["from acme-corp", "a scan"])
def test_a_partition_key_is_no_secret(httpx_mock, path, state):
    httpx_mock.add_response(json=reply({"q": value("text", "acme-corp")}))
    client = so.Client(url=URL, model="m", cache=path, headers={"X-Partition-Key": "acme-corp"})
    assert [client.ask(state, {"q": so.Text()})["q"].value for _ in range(2)] == ["acme-corp"] * 2


def test_a_blanked_secret_never_passes_for_an_answer(httpx_mock, path):
    client = so.Client(url=URL, model="m", cache=path, api_key="secret-key-123")
    for text in ("secret-key-123", "Ann", "Bo"):
        httpx_mock.add_response(json=reply({"q": value("text", text)}))
    with pytest.raises(so.InvalidResponseError, match="credential"):
        client.ask("s", {"q": so.Text()})
    client.ask("s", {"q": so.Text()})
    sql(path, "UPDATE replies SET body = replace(body, 'Ann', '[redacted]')")
    assert client.ask("s", {"q": so.Text()})["q"].value == "Bo"


@pytest.mark.parametrize(("span", "reused"), [([11, 19], False), ([26, 38], True)])
def test_a_dates_year_must_be_in_its_own_span(httpx_mock, path, span, reused):
    answer, state = value("date", "2031-04-02", guess="2031-04-02", span=span), "Deliver it tomorrow. Sent 2 April 2031"
    httpx_mock.add_response(json=reply({"q": answer}), is_reusable=True)
    client = so.Client(url=URL, model="m", cache=path)
    client.ask(state, {"q": so.Date()})
    sql(path, "UPDATE replies SET stored_at = stored_at - 30 * 86400")
    assert client.ask(state, {"q": so.Date()}).replies[0].cached == reused


@pytest.mark.parametrize("where", ["headers", "params"])
def test_http_clients_with_different_keys_share_nothing(tmp_path, where):
    def is_cached(key):
        http_client = httpx.Client(transport=httpx.MockTransport(echo), **{where: {"x-api-key": key}})
        client = so.Client(url=URL, model="m", http_client=http_client, cache=tmp_path / "cache.db")
        return client.ask("x", ONE).replies[0].cached

    assert [is_cached(key) for key in ("key-of-acme", "key-of-bolt", "key-of-acme")] == [False, False, True]


@pytest.mark.parametrize(
    ("header", "is_secret"),
    [("x-portkey-provider", False), ("x-turkey-region", False), ("x-portkey-api-key", True), ("x-appkey-2", True)],
)
def test_a_header_that_only_looks_like_a_key_is_not_blanked(header, is_secret):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=reply({"q": YES}, model="typesafe/jev-1.14")))
    client = so.Client(url=URL, model="m", transport=transport, headers={header: "typesafe"})
    assert client.ask("x", ONE).model == ("[redacted]/jev-1.14" if is_secret else "typesafe/jev-1.14")


def test_a_files_name_may_have_a_time_of_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    so.Cache("run-2027-01-02T10:30.sqlite")
    assert (tmp_path / "run-2027-01-02T10:30.sqlite").exists()
