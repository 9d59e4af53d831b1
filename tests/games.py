"""Seeded games against many kinds of server, on a virtual clock. The SDK and a plain client each play the same ones."""

import asyncio
import collections
import contextlib
import json
import math
import random
import statistics
import time
from dataclasses import dataclass, field
from unittest import mock

import httpx
import pydantic
from support import ONE, URL, YES, choice, reply
from virtual import Clock

import systemone as so

SHORT, LONG = 200, 30_000  # characters
WINDOWS = 3
DROPPED, SWALLOWED = 1, 2  # in place of a status: the connection is lost, or no reply ever comes


@dataclass
class Server:
    """Each kind overrides `wait`, which is `None` for a request that it admits, or else when there will be room."""

    latency: object = 0.2  # seconds, or a function of the size
    status: int = 429  # of a refusal; 0 is a connection that is refused
    says_wait: bool = False
    round_trip: float = 0.02
    busy: int = 0
    counts: collections.Counter = field(default_factory=collections.Counter)

    def wait(self, size, now):
        return None

    def fault(self, now):
        return None

    def seconds_for(self, size, now):
        return self.latency(size) if callable(self.latency) else self.latency

    async def handle(self, size):
        self.counts["sent"] += 1
        await asyncio.sleep(self.round_trip / 2)
        if (fault := self.fault(time.monotonic())) is not None:
            await asyncio.sleep(1e6 if fault == SWALLOWED else self.round_trip / 2)
            return fault, None
        wait = self.wait(size, time.monotonic())
        self.counts["billed" if wait is None else "refused"] += 1
        if wait is None:
            self.busy += 1
            try:
                await asyncio.sleep(self.seconds_for(size, time.monotonic()))
            finally:
                self.busy -= 1
        await asyncio.sleep(self.round_trip / 2)
        if wait is None:
            return 200, None
        return self.status, math.ceil(wait) if self.says_wait else None


@dataclass
class Bucket(Server):
    rate: float = 25
    burst: float = 25
    by_size: bool = False
    fine: float = 0  # what a refused request uses up too
    used: float = 0
    at: float = 0

    def wait(self, size, now):
        self.used, self.at = max(self.used - (now - self.at) * self.rate, 0), now
        cost = size if self.by_size else 1
        short = self.used + cost - self.burst
        self.used = min(self.used + (self.fine if short > 0 else cost), self.burst)
        return short / self.rate if short > 0 else None


@dataclass
class Sliding(Server):
    most: int = 300
    seconds: float = 60
    admitted: collections.deque = field(default_factory=collections.deque)

    def wait(self, size, now):
        while self.admitted and self.admitted[0] <= now - self.seconds:
            self.admitted.popleft()
        if len(self.admitted) >= self.most:
            return self.admitted[0] + self.seconds - now
        return self.admitted.append(now)


@dataclass
class Refusing(Server):
    when: object = None  # a function of the server, the size and the time

    def wait(self, size, now):
        return 1 if self.when(self, size, now) else None


@dataclass
class Ignoring(Server):
    luck: random.Random = None
    share: float = 0

    def fault(self, now):
        return SWALLOWED if self.luck.random() < self.share else None


@dataclass
class Queueing(Server):
    """It works on each request in turn, even if the caller has gone."""

    workers: int = 4
    free_at: list = field(default_factory=list)

    def seconds_for(self, size, now):
        self.free_at = sorted(self.free_at or [0] * self.workers)
        self.free_at[0] = max(self.free_at[0], now) + super().seconds_for(size, now)
        return self.free_at[0] - now


@dataclass
class Game:
    server: Server
    calls: list = ()  # each one's moment and size
    rows: list = ()  # or each one's size
    timeout: float = 60
    least: float = 0  # that a good client answers, as a share of all
    shape: str = "one request"  # of a call; or "a union", of two rounds; or "windows", which go out together
    leaves_after: float | None = None  # the caller's own timeout, which the client is not told

    @property
    def requests(self):
        return {"one request": 1, "a union": 2, "windows": WINDOWS}[self.shape]


def arrivals(luck, rate, seconds, long=0.0):
    moments = sorted(luck.uniform(0, seconds) for _ in range(round(rate * seconds)))
    return [(moment, LONG if luck.random() < long else SHORT) for moment in moments]


def at_once(count, moment=0, size=SHORT):
    return [(moment, size)] * round(count)


def mixed(luck, count, long):
    return [LONG if luck.random() < long else SHORT for _ in range(count)]


def games(seed):
    """Return a function for each game, which draws it anew."""
    draw = random.Random(seed)
    rate, quick, slow = draw.uniform(8, 40), draw.uniform(0.05, 0.4), draw.uniform(1, 3)
    places, load, pause = draw.randint(2, 10), draw.uniform(1.3, 2.5), draw.uniform(3, 25)
    little, much, says_wait = draw.uniform(0.02, 0.15), draw.uniform(0.25, 0.5), bool(seed % 2)
    rows = [SHORT] * round(20 * rate)
    served = {"latency": quick, "says_wait": says_wait}

    def bucket(**changes):
        return Bucket(**{**served, "rate": rate, "burst": rate, **changes})

    def refusing(when, **changes):
        return Refusing(**{**served, "when": when, **changes})

    def noisy(luck, share, **changes):
        return refusing(lambda *_: luck.random() < share, **changes)

    def down(status):
        return refusing(lambda _, size, now: 2 < now < 2 + pause, status=status, says_wait=False, latency=0.3)

    def crowded(**changes):
        return refusing(lambda server, *_: server.busy >= places, latency=slow, **changes)

    def never_long(**changes):
        return refusing(lambda _, size, now: size == LONG, **changes)

    def by_size():
        return bucket(rate=12 * SHORT + LONG / 5, burst=4 * LONG, by_size=True)

    def queueing(luck):
        return Queueing(lambda _: quick * luck.uniform(0.5, 1.5), workers=places)

    return {
        "a rate limit, all at once": lambda luck: Game(bucket(), at_once(15 * rate), least=1),
        "a rate limit, a run": lambda luck: Game(bucket(), rows=rows, least=1),
        "a rate limit, an overload": lambda luck: Game(
            bucket(), arrivals(luck, load * rate, 20), timeout=4, least=1 / load
        ),
        "a low rate limit": lambda luck: Game(bucket(rate=rate / 20, burst=2), at_once(2 * rate), least=1),
        "a low rate limit, a slow model, an overload": lambda luck: Game(
            bucket(rate=rate / 20, burst=2, latency=slow), arrivals(luck, load * rate / 20, 200), timeout=2.5 * slow
        ),
        "a rate limit with no burst": lambda luck: Game(bucket(burst=1.5), at_once(15 * rate), timeout=25, least=1),
        "a rate limit, far away": lambda luck: Game(bucket(round_trip=0.7), at_once(15 * rate), least=1),
        "a rate limit that counts refusals": lambda luck: Game(bucket(fine=0.5), at_once(15 * rate), least=1),
        "a sliding minute, all at once": lambda luck: Game(
            Sliding(**served, most=round(8 * rate)), at_once(14 * rate), timeout=90, least=1
        ),
        "a sliding minute, a run": lambda luck: Game(Sliding(**served, most=round(8 * rate)), rows=rows, least=1),
        "a token limit, mixed sizes": lambda luck: Game(by_size(), arrivals(luck, 10, 60, 0.04), timeout=20),
        "a token limit, a run": lambda luck: Game(by_size(), rows=mixed(luck, 500, 0.05), least=1),
        "few at once": lambda luck: Game(crowded(), at_once(10 * places), least=1),
        "few at once, by 503, a run": lambda luck: Game(crowded(status=503), rows=[SHORT] * 12 * places, least=1),
        "some random 429s": lambda luck: Game(noisy(luck, little), arrivals(luck, rate, 20), timeout=10, least=1),
        "some random 429s, a run": lambda luck: Game(noisy(luck, little), rows=rows, least=1),
        "some random 500s, a run": lambda luck: Game(
            noisy(luck, little, status=500, says_wait=False), rows=rows, least=1
        ),
        "many random 429s": lambda luck: Game(noisy(luck, much), arrivals(luck, 2 * rate, 20), timeout=10),
        "many random 429s, all at once": lambda luck: Game(noisy(luck, much), at_once(30 * rate), timeout=10),
        "many random 429s, a run": lambda luck: Game(noisy(luck, much), rows=rows, least=1),
        "long calls never fit": lambda luck: Game(never_long(), arrivals(luck, rate, 20, much), timeout=5),
        "some calls of a size never fit": lambda luck: Game(
            refusing(lambda _, size, now: size > SHORT),
            [(moment, SHORT + (size > SHORT)) for moment, size in arrivals(luck, rate, 40, little)],
        ),
        "long rows never fit": lambda luck: Game(never_long(), rows=mixed(luck, 600, 0.03)),
        "long rows always fail": lambda luck: Game(
            never_long(status=500, says_wait=False), rows=mixed(luck, 600, 0.03)
        ),
        "503s for a while": lambda luck: Game(down(503), arrivals(luck, rate, 30), timeout=10),
        "503s for a while, a run": lambda luck: Game(down(503), rows=rows, least=1),
        "500s for a while, a run": lambda luck: Game(down(500), rows=rows, least=1),
        "a restart, a run": lambda luck: Game(down(0), rows=rows, least=1),
        "latency with a long tail": lambda luck: Game(
            Server(lambda _: luck.lognormvariate(0.5, 1.2)), arrivals(luck, rate, 30), timeout=5
        ),
        "latency near the timeout": lambda luck: Game(
            Server(lambda _: luck.uniform(3, 6)), arrivals(luck, rate, 30), timeout=5
        ),
        "two waves just fit": lambda luck: Game(Server(slow), at_once(512), timeout=2.2 * slow, least=1),
        "slow long states, then more": lambda luck: Game(
            Server(lambda size: 7 if size == LONG else quick),
            at_once(10) + at_once(10, size=LONG) + at_once(200, 30, LONG),
            timeout=10,
            least=1,
        ),
        "some requests are ignored": lambda luck: Game(
            Ignoring(quick, luck=luck, share=little), arrivals(luck, rate, 20), least=0.99
        ),
        "some requests are ignored, a run": lambda luck: Game(
            Ignoring(quick, luck=luck, share=little), rows=rows, least=1
        ),
        "the server's own queue": lambda luck: Game(
            queueing(luck), arrivals(luck, load * places / quick, 60), timeout=3, least=0.8 / load
        ),
    }


class Plain:
    """What vendors' SDKs do: two retries that honour Retry-After, on 256 connections, and 16 rows at a time."""

    def __init__(self, game):
        self.game, self.connections, self.jitter = game, asyncio.Semaphore(256), random.Random(1)

    async def ask(self, size):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.game.leaves_after or self.game.timeout):
                if self.game.shape == "a union":
                    return await self.request(size) and await self.request(size)
                return all(await asyncio.gather(*(self.request(size) for _ in range(self.game.requests))))
        return False

    async def request(self, size):
        for backoff in (0.5, 1, None):
            async with self.connections:
                status, asked = await self.game.server.handle(size)
            if status == 200 or backoff is None:
                return status == 200
            await asyncio.sleep(asked or backoff * self.jitter.uniform(0.75, 1))
        return False

    async def run(self, rows):
        workers = asyncio.Semaphore(16)

        async def row(size):
            async with workers:
                return await self.ask(size)

        return sum(await asyncio.gather(*map(row, rows)))


class Bill(pydantic.BaseModel):
    is_paid: bool


class Note(pydantic.BaseModel):
    is_urgent: bool


class Ours:
    retries = so.Retry()

    def __init__(self, game):
        async def respond(request):
            body = json.loads(request.content)
            status, asked = await game.server.handle(len(body["state"]))
            if not status:
                raise httpx.ConnectError("refused")
            if status == DROPPED:
                raise httpx.ReadError("dropped")
            if status != 200:
                return httpx.Response(status, headers={"retry-after": str(asked)} if asked else {})
            answers = {"noul": YES, "choice": choice("Bill", {"Bill": 1, "Note": 0})}
            return httpx.Response(200, json=reply({name: answers[q["type"]] for name, q in body["questions"].items()}))

        self.game = game
        transport = httpx.MockTransport(respond)
        self.client = so.AsyncClient(
            url=URL, model="m", timeout=game.timeout, retries=self.retries, transport=transport
        )

    async def ask(self, size):
        with contextlib.suppress(so.SystemOneError, TimeoutError):
            async with asyncio.timeout(self.game.leaves_after):
                if self.game.shape == "a union":
                    await self.client.extract("x" * size, Bill | Note)
                elif self.game.shape == "windows":
                    text = "".join(str(part) * (size - 1) + "\n" for part in range(WINDOWS))
                    await self.client.ask(text, ONE, windows=so.Windows(size, overlap=0))
                else:
                    await self.client.ask("x" * size, ONE)
                return True
        return False

    async def run(self, rows):
        answered = 0
        with contextlib.suppress(so.SystemOneError):
            async for outcome in self.client.map(["x" * size for size in rows], ONE):
                answered += outcome.error is None
        return answered


class NeverGivingUp(Ours):
    """The SDK without its rule for stalls."""

    retries = so.Retry(attempt_timeout=math.inf)


@dataclass
class Score:
    total: int
    least: float
    answered: int
    seconds: float  # that a run took, or the median wait for an answer
    lasted: float
    refused: int
    billed: float  # in whole calls
    sent: int


def play(draw_game, seed, player):
    game, clock, jitter = draw_game(random.Random(seed)), Clock(), random.Random(seed)
    clock.now = 0.0

    async def call(client, moment, size):
        await asyncio.sleep(moment)
        return clock.now - moment if await client.ask(size) else None

    async def main():
        client = player(game)
        if game.rows:
            return await client.run(game.rows), clock.now
        waits = [wait for wait in await asyncio.gather(*(call(client, *when) for when in game.calls)) if wait]
        return len(waits), statistics.median(waits or [0])

    with (
        mock.patch.object(time, "monotonic", lambda: clock.now),
        mock.patch.object(random.SystemRandom, "random", lambda _: jitter.random()),
    ):
        answered, seconds = clock.run(main())
    total, counts = len(game.calls or game.rows), game.server.counts
    billed = counts["billed"] / game.requests
    return Score(total, game.least * total, answered, seconds, clock.now, counts["refused"], billed, counts["sent"])


def shortfalls(ours, plain):
    found = []
    if ours.answered < plain.answered - max(ours.total / 100, 2):  # the two have different luck
        found.append("answers fewer than the plain client")
    if ours.answered < ours.least:
        found.append("answers fewer than it could")
    if plain.answered >= 0.995 * plain.total and ours.seconds > 1.5 * plain.seconds + 1:
        found.append("waits without need")
    if ours.refused > max(1.2 * plain.refused, 256 + 1.5 * ours.answered + 5 * ours.lasted):
        found.append("draws too many refusals")
    if ours.billed - ours.answered > plain.billed - plain.answered + ours.total / 20:
        found.append("pays for answers that come too late")
    return found
