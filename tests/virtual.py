"""A clock that jumps to the next timer, and a model of a server under load, to test policy without waiting."""

import asyncio
import collections
import json
import random
import selectors
from concurrent.futures import ThreadPoolExecutor

import httpx
from support import ONE, URL, echo

import systemone as so


class Clock:
    def __init__(self):
        self.now = 1000.0

    def run(self, coroutine):
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(_Jumping(self))) as runner:
            runner.get_loop().set_default_executor(_AtOnce())
            return runner.run(coroutine)


class _AtOnce(ThreadPoolExecutor):
    """The clock would jump past work on another thread."""

    def submit(self, function, *arguments):
        future = super().submit(function, *arguments)
        future.exception()
        return future


class _Jumping(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        self._clock.now += (timeout or 0) + 1e-7
        return super().select(None if timeout is None else 0)


class Model:
    """Answers after `latency`, with so many `workers`, and allows each key `rate` a second with a `burst`."""

    def __init__(self, clock, latency=0.1, rate=None, burst=1, retry_after=None, workers=10**6, noise=0, refusal=429):
        self.clock, self.latency, self.rate, self.burst, self.noise = clock, latency, rate, burst, noise
        self.headers = {} if retry_after is None else {"retry-after": str(retry_after)}
        self.status, self.refusal = 200, refusal
        self.sent = []
        self.throttled = collections.Counter()
        self._free_at = collections.deque([0.0] * min(workers, 100_000))
        self._buckets, self._random = {}, random.Random(0)

    def client(self, name="model", **options):
        return so.AsyncClient(so.Provider(name, URL), model="m", transport=httpx.MockTransport(self._handle), **options)

    def add_workers(self, count):
        self._free_at.extendleft([0.0] * count)

    def _allows(self, key):
        if self.rate is None:
            return self._random.random() >= self.noise
        tokens, at = self._buckets.get(key, (self.burst, self.clock.now))
        tokens = min(self.burst, tokens + (self.clock.now - at) * self.rate)
        self._buckets[key] = (tokens - (tokens >= 1), self.clock.now)
        return tokens >= 1

    async def _handle(self, request):
        self.sent.append(self.clock.now)
        key = request.headers.get("authorization")
        if not self._allows(key):
            self.throttled[key] += 1
            await asyncio.sleep(0.005)
            return httpx.Response(self.refusal, headers=self.headers)
        # The work is done, and paid for, even if the caller has gone.
        self._free_at.append(max(self._free_at.popleft(), self.clock.now) + self.latency)
        await asyncio.sleep(self._free_at[-1] - self.clock.now)
        return echo(request) if self.status == 200 else httpx.Response(self.status)


async def gathered(client, calls):
    return await asyncio.gather(*(client.ask(str(number), ONE) for number in range(calls)))


async def mapped(client, calls, **options):
    return [outcome.response async for outcome in client.map(map(str, range(calls)), ONE, **options)]


def seconds_for(clock, work):
    started = clock.now
    clock.run(work)
    return clock.now - started


def scripted(clock, status_for, headers=None, **options):
    """A client whose server's status is a function of the state and the time; and the states that it was sent."""
    sent, started = [], clock.now

    async def respond(request):
        sent.append(json.loads(request.content)["state"])
        status = status_for(sent[-1], clock.now - started)
        await asyncio.sleep(1e6 if status == "swallowed" else 0.1)
        if status == "refused":
            raise httpx.ConnectError("refused")
        if status == "dropped":
            raise httpx.ReadError("dropped")
        return echo(request) if status == 200 else httpx.Response(status, headers=headers)

    return so.AsyncClient(url=URL, model="m", transport=httpx.MockTransport(respond), **options), sent
