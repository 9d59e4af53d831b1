import asyncio
import contextlib
import importlib
import inspect
import os
import random
import re
import shutil
import signal
import ssl
import time

import pytest
import trustme
from loopback import Redis, Server
from support import URL, reply
from virtual import Clock

import systemone as so


def pytest_make_parametrize_id(val):
    """Name a case by its content, where pytest would only number it."""
    if isinstance(val, str | int | float | None):
        return None if len(str(val)) < 60 else ascii(val)[1:60]
    if isinstance(val, dict) and "provider" in val and "source" in val:  # a recording
        return f"{val['provider']} {val.get('status', '')}".strip()
    if isinstance(val, set | frozenset):
        val = sorted(map(str, val))
    text = val.__name__ if inspect.isclass(val) or inspect.isfunction(val) else ascii(val)
    return re.sub(r" at 0x\w+|so-asset-\w+", "", text)[:60]


def pytest_itemcollected(item):
    if {"server", "any_server", "connect"} & set(item.fixturenames) and "httpx_mock" not in item.fixturenames:
        item.add_marker("sockets")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, request):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    if request.node.get_closest_marker("live"):
        return
    prefixes = (
        "SYSTEMONE_",
        "BKPER_",
        "TYPESAFE_",
        "OPENROUTER_",
        "AI_GATEWAY_",
        "DATABRICKS_",
        "CLOUDFLARE_",
        "OLLAMA_",
        "OPENAI_",
        "GEMINI_",
        "GOOGLE_GEMINI_",
        "PERPLEXITY_",
        "LITELLM_",
    )
    downloads = request.node.get_closest_marker("models")
    for name in list(os.environ):
        if name.startswith(prefixes) or (name.upper().endswith("_PROXY") and not downloads):
            monkeypatch.delenv(name)


class Blocking:
    """An AsyncClient behind Client's interface, so that one test covers both."""

    def __init__(self, client, runner):
        self.client, self._runner = client, runner

    def __getattr__(self, name):
        def call(*args, **kwargs):
            args = [argument.client if isinstance(argument, Blocking) else argument for argument in args]
            result = getattr(self.client, "aclose" if name == "close" else name)(*args, **kwargs)
            if isinstance(result, so.AsyncClient):
                return Blocking(result, self._runner)
            if hasattr(result, "__aiter__"):
                return self._iterate(aiter(result))
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call

    def _iterate(self, iterator):
        async def step():
            return await anext(iterator, None)

        while (item := self._runner.run(step())) is not None:
            yield item


def client_factory(kind):
    made = []
    with asyncio.Runner() as runner:

        def make(*args, **options):
            if kind == "aiohttp":
                options["transport"] = "aiohttp"
            made.append(
                so.Client(*args, **options) if kind == "sync" else Blocking(so.AsyncClient(*args, **options), runner)
            )
            return made[-1]

        make.kind = kind
        yield make
        for client in made:
            client.close()


@pytest.fixture(params=["sync", "async"])
def make_client(request):
    """Builds each kind of client that httpx mocks intercept."""
    yield from client_factory(request.param)


@pytest.fixture(params=["sync", "async"])
def fake_client(request):
    """Builds each kind of client on a FakeServer."""
    with contextlib.closing(asyncio.Runner()) as runner:  # not entered, so it takes its context at first use
        if request.param == "sync":
            yield lambda server, **options: server.client(**options)
        else:
            yield lambda server, **options: Blocking(server.async_client(**options), runner)


@pytest.fixture
def client(make_client):
    return make_client("open-systemone", url=URL, model="m", retries=0)


@pytest.fixture
def ask(client, httpx_mock):
    """Asks one question, named "q", of a server that gives this answer."""

    def ask_one(question, answer, state="text", validation="standard", **fields):
        httpx_mock.add_response(json=reply({"q": answer}, **fields))
        return client.with_options(validation=validation).ask(state, {"q": question})

    return ask_one


@pytest.fixture(params=["sync", "async", "aiohttp"])
def connect(request):
    """Builds each kind of client that uses real sockets."""
    yield from client_factory(request.param)


@pytest.fixture(params=[None, "aiohttp"])
def async_transport(request):
    return request.param


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A certificate authority's file, and a server context that it vouches for."""
    path, context, issuer = (
        tmp_path_factory.mktemp("tls") / "ca.pem",
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        trustme.CA(),
    )
    issuer.cert_pem.write_to_path(path)
    issuer.issue_cert("127.0.0.1").configure_cert(context)
    return path, context


@pytest.fixture
def clock(monkeypatch):
    """Virtual time, for `clock.run(...)`. Jitter is seeded too."""
    clock, jitter = Clock(), random.Random(0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(random.SystemRandom, "random", lambda _: jitter.random())
    # The clock would jump past a store's checkpoint on its own thread, and every wait for the file would time out.
    monkeypatch.setattr("systemone._stores.sqlite.in_thread", lambda checkpoint: checkpoint())
    return clock


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def make_frame(request):
    library = importlib.import_module(request.param)
    return library.table if request.param == "pyarrow" else library.DataFrame


@pytest.fixture
def server():
    with contextlib.closing(Server()) as server:
        yield server


@pytest.fixture(params=["http", "https"])
def any_server(request, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority[0]))
    with contextlib.closing(Server(authority[1] if request.param == "https" else None)) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None and not os.environ.get("NEEDS_REDIS"):
        pytest.skip("the tests of the Redis store need redis-server or valkey-server")
    with contextlib.closing(Redis(program or "redis-server")) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The location of an empty store of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "store.sqlite")
    return request.getfixturevalue("redis_server").emptied()
