"""Whatever a server or a proxy does to a connection, the call ends in an answer or in the SDK's own error."""

import asyncio
import contextlib
import random
import selectors
import socket
import struct
import threading

import httpx
import pytest
from loopback import Server
from support import ONE

import systemone as so

TOO_LARGE = b"HTTP/1.1 413 Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


@contextlib.contextmanager
def listening(handle):
    """Yield the port of a server that gives each connection to `handle`, on a thread of its own."""

    def serve(connection):
        with connection, contextlib.suppress(OSError):
            handle(connection)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.socket() as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)  # so that buffers fill as on a real network
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def close(connection):
    connection.close()


def half_close(connection):
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(65536):
        pass


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Cutter:
    """Relays a connection to a server, and ends it after so many bytes in all, whichever way those went."""

    def __init__(self, port, end):
        self.port, self.end = port, end
        self.cut_at = self.relayed = 10**9

    def __call__(self, client):
        left = self.cut_at
        with socket.create_connection(("127.0.0.1", self.port)) as server, selectors.DefaultSelector() as selector:
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while left:
                key, _ = selector.select()[0]
                data = key.fileobj.recv(min(left, 65536))
                if not data:
                    return
                left -= len(data)
                self.relayed = self.cut_at - left
                key.data.sendall(data)
        self.end(client)


@pytest.mark.parametrize("end", [close, half_close, reset])
@pytest.mark.parametrize("every_byte", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_a_connection_may_end_at_any_byte(connect, any_server, end, every_byte):
    async def answer_and_close(exchange):
        exchange.respond(connection="close")

    any_server.handler = answer_and_close
    cutter = Cutter(any_server.port, end)
    with listening(cutter) as port:
        url = any_server.url.replace(str(any_server.port), str(port))
        client = connect(url=url, model="m", retries=0, timeout=5)
        assert client.ask("whole", ONE).model == "whole"
        places = range(cutter.relayed)
        failures = 0
        for cutter.cut_at in places if every_byte else random.Random(0).sample(places, 25):
            try:
                assert client.ask("whole", ONE).model == "whole"
            except so.APIConnectionError as error:
                assert not isinstance(error, so.APITimeoutError)
                failures += 1
        assert failures >= 20


@pytest.mark.parametrize("size", [100_000, 400_000, 900_000, 2_000_000])
@pytest.mark.parametrize("says", [TOO_LARGE, b""])
def test_a_server_may_refuse_an_upload_and_then_drain_it(connect, size, says):
    def refuse(connection):
        connection.recv(1000)
        connection.sendall(says)
        half_close(connection)

    with listening(refuse) as port:
        client = connect(url=f"http://127.0.0.1:{port}/v1/systemone", model="m", retries=0)
        for _ in range(5):
            with pytest.raises((so.InputTooLargeError, so.APIConnectionError)):
                client.ask("x" * size, ONE)


@pytest.mark.parametrize("fault", ["silence", "reset"])
def test_a_failed_call_leaves_the_threads_other_connections_working(authority, monkeypatch, fault):
    async def fail_once(exchange):
        if exchange.state != "fail":
            return exchange.respond()
        if fault == "reset":
            return exchange.reset()
        return await asyncio.sleep(5)

    monkeypatch.setenv("SSL_CERT_FILE", str(authority[0]))
    with contextlib.closing(Server(authority[1])) as server, httpx.Client() as other:
        server.handler = fail_once
        request = {"state": "other", "questions": {}}
        other.post(server.url, json=request)
        with so.Client(url=server.url, model="m", retries=0) as client:
            client.ask("warm", ONE)
            with pytest.raises(so.APIConnectionError):
                client.ask("fail", ONE, timeout=0.2)
        assert other.post(server.url, json=request).is_success
        assert server.states == ["other", "warm", "fail", "other"]


@pytest.mark.parametrize("says", [b"", b"\x05", b"nonsense"])
def test_a_socks_proxy_may_hang_up(make_client, monkeypatch, says):
    def hang_up(connection):
        connection.recv(100)
        connection.sendall(says)

    with listening(hang_up) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        with pytest.raises(so.APIConnectionError, match="Could not reach"):
            make_client(url="http://model.invalid/v1/systemone", model="m", retries=0).ask("x", ONE)


@pytest.mark.parametrize(
    "no_proxy",
    [
        "foo",
        "foo,*",
        "api.model.invalid",
        ".model.invalid",
        "foo, model.invalid",
        "http://api.model.invalid",
        "https://api.model.invalid",
        "http://api.model.invalid:81",
        "http://api.model.invalid:82",
        "all://*.model.invalid",
        "all://*model.invalid",
        "all://*del.invalid",
        "http://model.invalid",
        "http://",
    ],
)
def test_no_proxy_is_read_as_httpx_reads_it(monkeypatch, no_proxy):
    hosts = []

    def refuse(address, *args, **options):
        hosts.append(address[0])
        raise ConnectionRefusedError

    url = "http://api.model.invalid:81/v1/systemone"
    monkeypatch.setattr(socket, "create_connection", refuse)
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    with pytest.raises(httpx.ConnectError):
        httpx.post(url)
    with pytest.raises(so.APIConnectionError):
        so.Client(url=url, model="m", retries=0).ask("x", ONE)
    by_httpx, by_the_sdk = hosts
    assert by_the_sdk == by_httpx
