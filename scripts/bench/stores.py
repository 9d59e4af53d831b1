"""What a stored budget and a cache cost, on each kind of store."""

import contextlib
import socket
import subprocess
import tempfile
import time

import contenders
from measure import mapped

import systemone as so


@contextlib.contextmanager
def empty_store(kind):
    with tempfile.TemporaryDirectory() as folder:
        if kind == "sqlite":
            yield f"{folder}/store"
            return
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                next(line for line in server.stdout if "Ready to accept" in line)
                yield f"redis://127.0.0.1:{port}"
            finally:
                server.terminate()


def microseconds_a_call(base, budget, calls=1000):
    questions = contenders.ticket()
    with so.Client(base_url=f"{base}/0", model="m", budget=budget) as client:
        client.ask(contenders.STATE, questions)
        started = time.perf_counter()
        for _ in range(calls):
            client.ask(contenders.STATE, questions)
        return (time.perf_counter() - started) / calls * 1e6


def budgeted(base, kind):
    with empty_store(kind) as store:
        plain = microseconds_a_call(base, None)
        capped = microseconds_a_call(base, so.Budget(tokens=10**12, store=store, name="benchmark"))
    return [plain, capped, capped / plain]


async def cached(base, kind):
    (plain,), _ = await mapped(f"{base}/0", 5000, concurrency=16)
    with empty_store(kind) as store:
        (filling, full), _ = await mapped(f"{base}/0", 5000, concurrency=16, cache=store, runs=2)
    return [plain, filling, 100 * filling / plain, full]
