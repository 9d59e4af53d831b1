"""Faults of the network and the server, on real sockets."""

import asyncio
import contextlib
import gzip
import socket
import subprocess
import sys

import httpx
import pytest
from loopback import Server, eventually, sockets_to, until
from support import FAST, ONE

import systemone as so


def test_a_connection_is_reused_and_then_closed(connect, any_server):
    client = connect(url=any_server.url, model="m")
    assert [client.ask(state, ONE).model for state in "abc"] == list("abc")
    assert any_server.connections == sockets_to(any_server.port) == 1
    client.close()
    assert sockets_to(any_server.port) == 0


async def stall(exchange):
    await asyncio.sleep(60)


async def drip(exchange):
    while True:
        exchange.writer.write(b" ")
        await exchange.writer.drain()
        await asyncio.sleep(0.01)


async def trickle_headers(exchange):
    exchange.writer.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
    await drip(exchange)


async def trickle_body(exchange):
    exchange.start(content_length=10**6)
    await drip(exchange)


async def trickle_after_a_whole_answer(exchange):
    exchange.start(connection="close")
    exchange.writer.write(exchange.answer())
    await drip(exchange)


@pytest.mark.parametrize("reused", [False, True])
@pytest.mark.parametrize("fault", [stall, trickle_headers, trickle_body, trickle_after_a_whole_answer])
def test_a_reply_that_never_ends_meets_the_deadline(connect, any_server, fault, reused):
    client = connect(url=any_server.url, model="m")
    if reused:
        client.ask("warm", ONE)
    healthy, any_server.handler = any_server.handler, fault
    with pytest.raises(so.APITimeoutError, match=r"0\.1 s"):
        client.ask("slow", ONE, timeout=0.1)
    any_server.handler = healthy
    assert client.ask("next", ONE).model == "next"
    assert sockets_to(any_server.port) == 1


def test_the_deadline_holds_on_the_callers_own_client(server):
    with httpx.Client() as own:
        client = so.Client(url=server.url, model="m", http_client=own)
        client.ask("warm", ONE)
        server.handler = trickle_body
        with pytest.raises(so.APITimeoutError):
            client.ask("slow", ONE, timeout=0.1)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_stalled_upload_or_handshake_meets_the_deadline_and_leaks_nothing(connect, scheme):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        port = deaf.getsockname()[1]
        client = connect(url=f"{scheme}://127.0.0.1:{port}/", model="m")
        with pytest.raises(so.APITimeoutError):
            client.ask("x" * 20_000_000, ONE, timeout=0.3)
        client.close()
        assert sockets_to(port) == 0


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"not http at all\r\n\r\n",
        b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\nx: " + b"y" * 300_000,
    ],
    ids=len,
)
def test_a_malformed_reply_is_a_connection_error(connect, any_server, data):
    async def send(exchange):
        exchange.writer.write(data)
        exchange.writer.close()

    any_server.handler = send
    with pytest.raises(so.APIConnectionError) as caught:
        connect(url=any_server.url, model="m", retries=FAST).ask("s", ONE)
    assert (type(caught.value), caught.value.attempts) == (so.APIConnectionError, 3)


def test_a_server_that_reflects_the_request_does_not_get_it_into_the_error(connect, server):
    async def reflect(exchange):
        exchange.writer.write(f"{exchange.state} {exchange.head}".encode())

    server.handler = reflect
    with pytest.raises(so.APIConnectionError) as caught:
        connect(url=server.url, model="m", api_key="secret-key", retries=0).ask("PRIVATE", ONE)
    assert "PRIVATE" not in str(caught.value)
    assert "secret-key" not in str(caught.value)


def test_a_dead_server_and_an_untrusted_one(connect, authority):
    with contextlib.closing(Server(authority[1])) as server:
        client = connect(url=server.url, model="m", retries=0)
        with pytest.raises(so.APIConnectionError, match="CERTIFICATE_VERIFY_FAILED"):
            client.ask("s", ONE)
    with pytest.raises(so.APIConnectionError, match="Could not reach"):
        client.ask("s", ONE)


def test_when_every_idle_connection_is_dead_the_retry_uses_a_new_one(any_server, async_transport):
    async def first_request_only(exchange):
        await until(lambda: any_server.peak == 8)
        exchange.reset() if exchange.served else exchange.respond()

    async def main():
        async with so.AsyncClient(url=any_server.url, model="m", retries=FAST, transport=async_transport) as client:
            await asyncio.gather(*(client.ask("warm", ONE) for _ in range(8)))
            return await client.ask("next", ONE)

    any_server.handler = first_request_only
    assert asyncio.run(main()).model == "next"


def test_a_dropped_idle_connection_is_retried(connect, any_server):
    async def first_request_only(exchange):
        exchange.reset() if exchange.served else exchange.respond()

    any_server.handler = first_request_only
    client = connect(url=any_server.url, model="m", retries=FAST)
    assert [client.ask(state, ONE).model for state in "ab"] == ["a", "b"]


def test_a_compressed_reply_is_refused_unopened(connect, server):
    async def compress(exchange):
        assert "accept-encoding: identity" in exchange.head
        exchange.respond(body=gzip.compress(exchange.answer()), content_encoding="gzip")

    server.handler = compress
    with pytest.raises(so.InvalidResponseError, match="compressed"):
        connect(url=server.url, model="m").ask("s", ONE)


CAPPED = """
import asyncio, resource, sys, psutil, systemone as so
url, kind = sys.argv[1:]
client = so.Client(url=url, model="m") if kind == "sync" else so.AsyncClient(url=url, model="m", transport=kind or None)
cap = psutil.Process().memory_info().vms + 256 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    asyncio.run(client.ask("s", {"q": so.Noul()}))
except so.InvalidResponseError as error:
    print(error.attempts, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced memory limit")
@pytest.mark.parametrize("headers", [{"content_length": 2**40}, {"connection": "close"}])
def test_an_endless_reply_is_refused_under_a_memory_cap(connect, server, headers):
    async def flood(exchange):
        exchange.start(**headers)
        for _ in range(1024):
            exchange.writer.write(b" " * 2**20)
            await exchange.writer.drain()

    server.handler = flood
    kind = "" if connect.kind == "async" else connect.kind
    result = subprocess.run([sys.executable, "-c", CAPPED, server.url, kind], capture_output=True, text=True)
    assert result.stdout.startswith("1 The reply is over the limit of 64 MiB"), result.stderr


def test_a_proxy_serves_other_hosts_but_not_loopback(connect, server, monkeypatch):
    async def say_how(exchange):
        exchange.state = exchange.head
        exchange.respond()

    server.handler = say_how
    monkeypatch.setenv("HTTP_PROXY", f"http://me:pw@127.0.0.1:{server.port}")
    proxied = connect(url="http://api.invalid/v1/systemone", model="m").ask("s", ONE).model
    assert proxied.startswith("post http://api.invalid/v1/systemone ")
    assert "proxy-authorization: basic bwu6chc=" in proxied
    assert connect(url=server.url, model="m").ask("s", ONE).model.startswith("post /v1/systemone ")


def test_a_client_that_is_dropped_closes_its_connections(server):
    so.Client(url=server.url, model="m").ask("s", ONE)
    assert eventually(lambda: sockets_to(server.port) == 0)
