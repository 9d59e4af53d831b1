"""Connections under strain, on real sockets."""

import asyncio
import gc
import socket
import subprocess
import sys
import threading
import time

import anyio
import httpx
import psutil
import pytest
from loopback import until
from support import ONE

import systemone as so

CROWDED = """
import asyncio, os, resource, sys, systemone as so
url, transport, others = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
files = [open(os.devnull) for _ in range(int(others))]

async def main():
    async with so.AsyncClient(url=url, model="m", retries=0, transport=transport or None) as client:
        return await asyncio.gather(*(client.ask(str(number), {"q": so.Noul()}) for number in range(256)))

print(len(asyncio.run(main())))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
@pytest.mark.parametrize("other_files", [0, 200])
def test_more_calls_than_file_descriptors_are_all_answered_and_billed_once(server, async_transport, other_files):
    async def slowly(exchange):
        await asyncio.sleep(0.1)
        exchange.respond()

    server.handler = slowly
    command = [sys.executable, "-c", CROWDED, server.url, async_transport or "", str(other_files)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, len(server.states)) == ("256\n", 256), result.stderr[-2000:]


IMPORTS = """
import asyncio, sys, systemone as so
url, kind = sys.argv[1:]
client = so.Client(url=url, model="m") if kind == "sync" else so.AsyncClient(url=url, model="m", transport=kind or None)
questions, loop = {"q": so.Noul()}, asyncio.new_event_loop()
before = set(sys.modules)
call = client.ask("s", questions)
if kind != "sync":
    loop.run_until_complete(call)
    loop.run_until_complete(client.aclose())
print(sorted(set(sys.modules) - before))
"""


def test_nothing_is_imported_during_a_call(connect, any_server):
    kind = "" if connect.kind == "async" else connect.kind
    url = any_server.url if any_server.url.startswith("https") else any_server.url.replace("127.0.0.1", "localhost")
    assert subprocess.check_output([sys.executable, "-c", IMPORTS, url, kind], text=True) == "[]\n"


def test_a_plain_call_loads_no_other_type_dialect_or_feature(server):
    program = IMPORTS.replace("before = set(sys.modules)", "before = set()")
    loaded = subprocess.check_output([sys.executable, "-c", program, server.url, "sync"], text=True)
    unused = [
        "_wire.models",
        ".values'",
        ".cloudflare'",
        ".budget'",
        ".cache'",
        "systemone._extract",
        "_stores",
        "_packing",
        "_runs.run",
    ]
    assert "systemone._questions.decisions" in loaded and [name for name in unused if name in loaded] == []


def test_the_first_timeout_discards_the_other_idle_connections(connect, server):
    async def first_request_only(exchange):
        await until(lambda: server.peak >= 4)
        await asyncio.sleep(60 if exchange.served else 0)
        exchange.respond()

    server.handler = first_request_only
    client = connect(url=server.url, model="m")
    list(client.map(["a", "b", "c", "d"], ONE, concurrency=4))
    with pytest.raises(so.APITimeoutError):
        client.ask("on a dead one", ONE, timeout=0.1)
    assert client.ask("next", ONE, timeout=5).model == "next"


def test_a_413_that_comes_before_the_upload_ends_is_read(connect):
    def refuse():
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 413 Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        client = connect(url=f"http://127.0.0.1:{listener.getsockname()[1]}/", model="m", timeout=5)
        with pytest.raises(so.InputTooLargeError) as caught:
            client.ask("x" * 20_000_000, ONE)
    assert caught.value.attempts == 1


def test_a_large_upload_is_answered(connect, any_server):
    assert len(connect(url=any_server.url, model="m").ask("x" * 2_000_000, ONE).model) == 2_000_000


def test_closing_lets_sent_calls_finish_and_fails_queued_ones(server, async_transport):
    async def main():
        client = so.AsyncClient(url=server.url, model="m", max_concurrency=2, transport=async_transport)
        calls = asyncio.gather(*(client.ask(state, ONE) for state in "abcd"), return_exceptions=True)
        await until(lambda: server.in_flight == 2)
        await client.aclose()
        closed.set()
        return await calls

    async def handler(exchange):
        await until(closed.is_set)
        exchange.respond()

    server.handler, closed = handler, threading.Event()
    assert [type(result) for result in asyncio.run(main())] == [so.Response] * 2 + [so.ConfigError] * 2


def test_a_reply_says_what_happened(connect, server):
    async def handler(exchange):
        headers = {"X_RateLimit_Remaining": 7, "set_cookie": "session=1", "x_echo": "got secret-key-123"}
        exchange.respond(200 if len(server.states) > 1 else 503, retry_after_ms=20, **headers)

    server.handler = handler
    reply = connect("llamacpp", url=server.url, api_key="secret-key-123").ask("s", ONE).reply_for("q")
    assert (reply.provider, reply.attempts, reply.elapsed >= 0.02) == ("llamacpp", 2, True)
    headers = [reply.headers[name] for name in ("x-ratelimit-remaining", "set-cookie", "x-echo")]
    assert headers == ["7", "[redacted]", "got [redacted]"]


@pytest.mark.parametrize("can_be_set", [True, False])
def test_the_default_async_transport_uses_anyios_network_only_if_httpx_leaves_no_choice(
    any_server, monkeypatch, can_be_set
):
    class OfALaterRelease(httpx.AsyncBaseTransport):
        def __init__(self, real=httpx.AsyncHTTPTransport, **options):
            inner = real(**options)
            self.handle_async_request, self.aclose = inner.handle_async_request, inner.aclose

    connected, connect_tcp = [], anyio.connect_tcp
    monkeypatch.setattr(anyio, "connect_tcp", lambda **where: connected.append(where) or connect_tcp(**where))
    if not can_be_set:
        monkeypatch.setattr(httpx, "AsyncHTTPTransport", OfALaterRelease)

    async def ask_twice():
        async with so.AsyncClient(url=any_server.url, model="m") as client:
            return [await client.ask(state, ONE) for state in "ab"]

    assert len(asyncio.run(ask_twice())) == 2 and len(connected) == (not can_be_set)


def test_a_connection_that_the_server_closed_while_the_loop_stood_still_is_not_used(any_server):
    async def answer_and_hang_up(exchange):
        exchange.respond()
        await asyncio.sleep(0.05)
        exchange.writer.close()

    any_server.handler = answer_and_hang_up

    async def ask_twice():
        async with so.AsyncClient(url=any_server.url, model="m", retries=0) as client:
            await client.ask("a", ONE)
            time.sleep(0.3)
            return await client.ask("b", ONE)

    assert asyncio.run(ask_twice()).replies[0].attempts == 1


def test_a_call_that_is_cancelled_while_it_connects_by_name_leaves_no_socket(any_server):
    def connections():
        return [one for one in psutil.Process().net_connections() if one.raddr and one.raddr.port == port]

    async def cancel_at_every_step():
        async with so.AsyncClient(url=any_server.url.replace("127.0.0.1", "localhost"), model="m", retries=0) as client:
            for turns in range(40):
                call = asyncio.create_task(client.ask("s", ONE))
                for _ in range(turns):
                    await asyncio.sleep(0.0001)
                call.cancel()
                await asyncio.wait([call])
                call.cancelled() or call.exception()  # the certificate is not for this name
        await asyncio.sleep(0.01)

    port = httpx.URL(any_server.url).port
    gc.disable()
    try:
        asyncio.run(cancel_at_every_step())
        assert connections() == []
    finally:
        gc.enable()
