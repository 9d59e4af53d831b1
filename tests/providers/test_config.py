"""Addresses, keys, and the caller's own httpx objects."""

import asyncio
import logging
import pickle
import ssl
import traceback

import httpx
import pytest
import trio
from support import FAST, OK, ONE, URL, error_body

import systemone as so

KEY = "sk-live/0123456789"


@pytest.mark.parametrize("path", ["/gw", "/gw/", "/gw/v1", "/gw/v1/", "/gw/v1/systemone"])
def test_base_url_gets_the_path_once(make_client, httpx_mock, path):
    httpx_mock.add_response(url="https://proxy.example/gw/v1/systemone?tenant=1", json=OK)
    assert make_client(base_url=f"https://proxy.example{path}?tenant=1", model="m").ask("s", ONE)["q"].value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "bkper, typesafe"),
        ({"provider": KEY}, "Unknown provider"),
        ({"provider": "sglang"}, "base_url"),
        ({"provider": "cloudflare", "api_key": KEY}, "CLOUDFLARE_ACCOUNT_ID"),
        ({"provider": "local", "url": URL}, "no URL"),
        ({"url": URL, "base_url": URL}, "not both"),
        ({"url": "localhost:8000"}, "http://"),
        ({"url": "http://127.0.0.1:99999"}, "port"),
        ({"url": f"https://me:{KEY[:7]}@host.example"}, "password"),
        ({"url": URL, "api_key": " "}, "blank"),
        ({"url": URL, "api_key": f"{KEY}\nmore"}, "line break"),
        ({"url": URL, "api_key": f"{KEY}é"}, "ASCII"),
        ({"url": URL, "headers": {"x-key": f"{KEY}\r\nx: y"}}, "x-key"),
        ({"url": URL, "headers": {f"x: {KEY}": "y"}}, "name"),
        ({"url": URL, "headers": {"Content-Length": "1"}}, "itself"),
        ({"url": URL, "api_key": KEY, "headers": {"Authorization": "Basic x"}}, "not both"),
        ({"url": URL, "model": {"decisions": "m"}}, "model"),
        ({"url": URL, "timeout": 0}, "timeout"),
        ({"url": URL, "retries": -1}, "retries"),
        ({"url": URL, "max_concurrency": 0}, "max_concurrency"),
        ({"url": URL, "validation": "off"}, "validation"),
        ({"url": URL, "transport": "curl"}, "httpx"),
    ],
)
def test_bad_settings_are_explained_without_the_key(make_client, monkeypatch, options, message):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)  # a key in the environment does not choose a provider
    with pytest.raises(so.ConfigError, match=message) as caught:
        make_client(**options)
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("options", "authorization"),
    [
        ({}, "Bearer general"),
        ({"url": URL}, None),
        ({"url": "https://api.typesafe.ai/v1/systemone"}, None),
        ({"provider": "typesafe"}, f"Bearer {KEY}"),
        ({"provider": "typesafe", "base_url": "https://api.typesafe.ai/beta"}, f"Bearer {KEY}"),
        ({"provider": "typesafe", "base_url": "http://api.typesafe.ai"}, None),
        ({"provider": "typesafe", "base_url": "https://api.typesafe.ai:8443"}, None),
        ({"provider": "typesafe", "base_url": "https://gateway.example"}, None),
        ({"provider": "typesafe", "headers": {"Authorization": "Basic abc"}}, "Basic abc"),
    ],
)
def test_a_key_goes_only_where_it_belongs(httpx_mock, monkeypatch, options, authorization):
    for name, value in {"TYPESAFE_API_KEY": KEY, "SYSTEMONE_API_KEY": "general", "SYSTEMONE_URL": URL}.items():
        monkeypatch.setenv(name, value)
    httpx_mock.add_response(json=OK)
    so.Client(model="m", **options).ask("s", ONE)
    assert httpx_mock.get_request().headers.get("authorization") == authorization


@pytest.mark.parametrize("place", ["api_key", "token", "header", "query"])
@pytest.mark.parametrize(
    "respond",
    [
        lambda: httpx.Response(401, json=error_body(KEY, KEY, f"Bad key {KEY}"), headers={"x-request-id": KEY}),
        lambda: httpx.Response(500, text=f"Bad key {KEY}"),
        lambda: httpx.Response(302, headers={"location": f"/{KEY}"}),
        lambda: httpx.Response(200, json={"answers": {KEY: 1}}),
        lambda: httpx.Response(200, text=f'{{"answers": {{}}, "model": "{KEY}"}}'.replace("/", r"\/")),
        lambda: (_ for _ in ()).throw(httpx.RemoteProtocolError(f"illegal line {KEY}")),
    ],
)
def test_an_echoed_key_never_shows(make_client, httpx_mock, caplog, place, respond):
    caplog.set_level(logging.DEBUG, "systemone")
    httpx_mock.add_callback(lambda _: respond(), is_reusable=True)
    options = {
        "api_key": {"api_key": KEY},
        "token": {"api_key": lambda: KEY},
        "header": {"headers": {"X-Api-Key": KEY}},
        "query": {"url": f"{URL}?key={KEY}"},
    }[place]
    client = make_client(**{"url": URL, "model": "m", "retries": FAST, **options})
    state = "PRIVATE STATE"
    with pytest.raises(so.SystemOneError) as caught:
        client.ask(state, ONE)
    shown = [*traceback.format_exception(caught.value), repr(vars(caught.value)), repr(vars(client)), caplog.text]
    assert caplog.records
    assert caught.value.__context__ is None
    assert KEY not in "".join(shown) + repr(client)
    assert state not in "".join(shown)


def test_with_options_shares_connections_but_not_settings(make_client, httpx_mock):
    httpx_mock.add_response(json=OK, is_reusable=True)
    client = make_client(url=URL, model="m", api_key="one", headers={"a": "1"})
    other = client.with_options(api_key="two", headers={"b": "2"})
    other.ask("s", ONE)
    other.close()
    client.ask("s", ONE)
    seen = [
        [request.headers.get(name) for name in ("authorization", "a", "b")] for request in httpx_mock.get_requests()
    ]
    assert seen == [["Bearer two", "1", "2"], ["Bearer one", "1", None]]
    with pytest.raises(TypeError):
        client.with_options(url=URL)
    client.close()
    with pytest.raises(so.ConfigError, match="closed"):
        other.ask("s", ONE)


@pytest.mark.parametrize("kind", [so.Client, so.AsyncClient])
def test_a_pickled_client_reads_its_key_again(httpx_mock, monkeypatch, kind):
    def ask(client):
        result = client.ask("s", ONE)
        return asyncio.run(result) if kind is so.AsyncClient else result

    httpx_mock.add_response(json=OK, is_reusable=True)
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    client = kind("typesafe")
    ask(client)
    pickled = pickle.dumps(client)
    assert KEY.encode() not in pickled
    monkeypatch.setenv("TYPESAFE_API_KEY", "worker-key")
    ask(pickle.loads(pickled))
    assert httpx_mock.get_requests()[-1].headers["authorization"] == "Bearer worker-key"
    monkeypatch.delenv("TYPESAFE_API_KEY")
    with pytest.raises(so.ConfigError, match="TYPESAFE_API_KEY"):
        ask(pickle.loads(pickled))


def test_an_http_client_keeps_its_auth_hooks_and_lifetime(make_client, httpx_mock):
    statuses = []

    def hook(response):
        statuses.append(response.status_code)
        response.raise_for_status()

    async def async_hook(response):
        await response.aread()
        hook(response)

    kind, own_hook = (httpx.Client, hook) if make_client.kind == "sync" else (httpx.AsyncClient, async_hook)
    own = kind(auth=("me", "pw"), headers={"x-team": "a"}, params={"v": 1}, event_hooks={"response": [own_hook]})
    httpx_mock.add_response(
        json=OK,
        url="https://api.typesafe.ai/v1/systemone?v=1",
        match_headers={"x-team": "a", "Authorization": "Basic bWU6cHc="},
    )
    httpx_mock.add_response(status_code=402, text="bWU6cHc= is out of credit")
    client = make_client("typesafe", http_client=own)
    assert client.ask("s", ONE)["q"].value
    with pytest.raises(so.BillingError) as caught:
        client.ask("s", ONE)
    client.close()
    assert "bWU6cHc=" not in str(caught.value)
    assert statuses == [200, 402]
    assert not own.is_closed


def test_a_transport_is_used(make_client):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=OK))
    assert make_client(url=URL, model="m", transport=transport).ask("s", ONE)["q"].noul == 0.9


@pytest.mark.parametrize(("no_proxy", "proxied"), [("", True), ("[::1]", True), ("other.example,.api.example", False)])
def test_no_proxy(make_client, httpx_mock, monkeypatch, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    httpx_mock.add_response(json={**OK, "model": "proxy"}, proxy_url="http://127.0.0.1:9/", is_optional=True)
    httpx_mock.add_response(json=OK, is_optional=True)
    assert (make_client(url="https://eu.api.example/", model="m").ask("s", ONE).model == "proxy") == proxied


def test_a_bad_proxy_names_its_variable_and_hides_its_password(make_client, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"ftp://me:{KEY[:7]}@127.0.0.1:9")
    with pytest.raises(so.ConfigError, match="ALL_PROXY") as caught:
        make_client(url="https://api.example/")
    assert KEY[:7] not in str(caught.value)
    assert caught.value.__context__ is None


def test_clients_share_one_lazily_built_tls_context(httpx_mock, monkeypatch, tmp_path):
    built = []
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr(
        ssl, "create_default_context", lambda **_: built.append(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)) or built[-1]
    )
    httpx_mock.add_response(json=OK, is_reusable=True)
    clients = [so.Client("typesafe", api_key="k") for _ in range(200)]
    assert not built
    for client in clients:
        client.ask("s", ONE)
    assert len(built) == 1


def test_trio_is_told_what_to_use():
    client = so.AsyncClient(url=URL, model="m")

    async def run():
        await anext(client.map(["s"], ONE))

    for work in (run, client.models, lambda: client.ask("s", ONE)):
        with pytest.raises(so.ConfigError, match="asyncio"):
            trio.run(work)


def test_every_public_name_can_be_reached():
    assert [name for name in so.__all__ if not hasattr(so, name) or name not in dir(so)] == []
    assert not hasattr(so, "AsyncClinet")
