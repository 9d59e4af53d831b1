"""A real server on 127.0.0.1, whose behaviour each test scripts. Its reply's `model` echoes the request's state."""

import asyncio
import contextlib
import json
import socket
import struct
import subprocess
import threading
import time

import psutil
from support import YES, reply


class Exchange:
    def __init__(self, head, body, writer, served):
        self.head, self.body, self.writer = head, body, writer
        self.state = body.get("state")
        self.served = served  # how many requests this connection had before

    def answer(self):
        return json.dumps(reply(dict.fromkeys(self.body["questions"], YES), model=str(self.state))).encode()

    def start(self, status=200, **headers):
        lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
        self.writer.write(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode())

    def respond(self, status=200, body=None, **headers):
        body = (self.answer() if status == 200 else b"") if body is None else body
        self.start(status, content_length=len(body), **headers)
        self.writer.write(body)

    def reset(self):
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.writer.transport.abort()


async def answer(exchange):
    exchange.respond()


class Server:
    def __init__(self, tls=None):
        self.handler = answer
        self.states = []
        self.connections = self.in_flight = self.peak = 0
        self._tls, self._ready = tls, threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._main()), daemon=True)
        self._thread.start()
        self._ready.wait()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1/systemone"

    async def _main(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        self._ready.set()
        await self._stop.wait()
        server.close()

    async def _serve(self, reader, writer):
        self.connections += 1
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            served = 0
            while not writer.is_closing():
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                length = int(head.partition("content-length:")[2].partition("\r")[0] or 0)
                exchange = Exchange(head, json.loads(await reader.readexactly(length) or "{}"), writer, served)
                await self._handle(exchange)
                served += 1

    async def _handle(self, exchange):
        self.states.append(exchange.state)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await self.handler(exchange)
        finally:
            self.in_flight -= 1

    def close(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    """A real one, which saves nothing."""

    def __init__(self, program, *options, port=None):
        port, self.password = port or free_port(), "open-sesame"
        self.program, self.port = program, port
        self.url = f"redis://:{self.password}@127.0.0.1:{port}/0"
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", self.password]
        self.process = subprocess.Popen([*command, *map(str, options)], stdout=subprocess.DEVNULL)
        assert eventually(lambda: is_listening(port))

    def ask(self, *words):
        import redis

        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*words)

    def emptied(self):
        self.ask("FLUSHALL")
        return self.url

    def close(self):
        self.process.kill()
        self.process.wait()


def sockets_to(port):
    """Count this process's sockets that are connected to a port."""
    return sum(1 for connection in psutil.Process().net_connections() if connection.raddr[1:2] == (port,))


def eventually(condition):
    give_up_at = time.monotonic() + 10
    while not condition() and time.monotonic() < give_up_at:
        time.sleep(0.005)
    return condition()


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)
