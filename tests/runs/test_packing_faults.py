"""A packed run ends as the same run would without packing."""

import asyncio
import contextlib
import json
import random
import threading
import zlib

import httpx
import polars as pl
import pytest
from loopback import eventually
from support import ONE, URL, reply
from virtual import Model, mapped

import systemone as so
from systemone.testing import FakeServer


def is_unsure(text):
    return zlib.crc32(text.encode()) % 4 == 0


class World:
    """Three providers, whose faults go by the row or by how much was answered, and so not by how rows are sent."""

    def __init__(self, seed):
        luck = random.Random(seed)
        self.rows = [f"row {number}" for number in range(luck.choice([5, 60, 150]))]
        self.bad = set(luck.choice([[], [], luck.sample(self.rows, 3), self.rows[:40], self.rows[-25:]]))
        self.bad_status = luck.choice([400, 422, 500])
        self.stop = luck.choice([None, None, None, 402, 401, 503, "budget", "interruption"])
        self.stops_after = luck.randrange(len(self.rows) // 3)  # rows
        self.has_backup, self.has_strong, self.has_cache = (luck.random() < share for share in (0.3, 0.4, 0.5))
        self.is_async, self.source = luck.random() < 0.5, luck.choice([list, iter, "table"])
        self.pack = so.Pack(luck.choice([2, 8, 32]), check=luck.choice([0, 0, 10]))
        self.concurrency = luck.choice([1, 4, 16])
        self.paid, self.lock = set(), threading.Lock()

    def respond(self, request):
        body = json.loads(request.content)
        state, provider = body["state"], body["model"]
        rows = {"q": state} if isinstance(state, str) else {f"{item}.q": text for item, text in state.items()}
        with self.lock:
            if provider == "first" and len(self.paid) >= self.stops_after and self.stop not in (None, "budget"):
                if self.stop == "interruption":
                    raise asyncio.CancelledError if self.is_async else KeyboardInterrupt
                return httpx.Response(self.stop)
            if not self.bad.isdisjoint(rows.values()):
                return httpx.Response(self.bad_status)
            if provider == "first":
                self.paid.update(rows.values())
        sureness = {name: 0.6 if provider != "strong" and is_unsure(text) else 0.9 for name, text in rows.items()}
        answers = {name: {"type": "noul", "noul": sure} for name, sure in sureness.items()}
        return httpx.Response(200, json=reply(answers, model=provider, usage={"input_tokens": len(rows)}))

    def client(self, cache):
        def one(model, **options):
            kind, transport = so.AsyncClient if self.is_async else so.Client, httpx.MockTransport(self.respond)
            return kind(url=URL, model=model, retries=0, transport=transport, cache=cache, **options)

        client = one("first", budget=so.Budget(tokens=self.stops_after if self.stop == "budget" else None))
        if self.has_backup:
            client = client.with_fallback(one("backup"))
        return client.with_escalation(one("strong")) if self.has_strong else client

    def play(self, folder, is_packed):
        """Return each finished row's value or error, and the kind of what stopped the run."""
        client = self.client(folder / str(is_packed) if self.has_cache else None)
        options = {"pack": self.pack if is_packed else None, "concurrency": self.concurrency}
        run = self.annotate if self.source == "table" else self.map
        finished = {}

        async def main():
            try:
                await run(client, options, finished)
            except (so.SystemOneError, KeyboardInterrupt, asyncio.CancelledError) as error:
                return type(error)

        return finished, asyncio.run(main())

    async def map(self, client, options, finished):
        outcomes, seen = client.map(self.source(self.rows), ONE, **options), []
        try:
            if self.is_async:
                async for outcome in outcomes:
                    seen.append(outcome)
            else:
                for outcome in outcomes:
                    seen.append(outcome)
        finally:
            assert [outcome.index for outcome in seen] == list(range(len(seen)))
            for one in seen + outcomes.unread:
                finished[one.state] = type(one.error).__name__ if one.error else one.response["q"].noul

    async def annotate(self, client, options, finished):
        table = None
        try:
            table = client.annotate(pl.DataFrame({"s": self.rows}), ONE, state="s", **options)
            table = await table if self.is_async else table
        finally:
            for row in (table if isinstance(table, pl.DataFrame) else client.partial).to_dicts():
                if not str(row["error"]).startswith("Not answered"):
                    finished[row["s"]] = row["error"].partition(":")[0] if row["error"] else row["q_p"]


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.soak] * (n >= 60)) for n in range(400)])
def test_a_packed_run_ends_as_the_unpacked_one_does(tmp_path, seed):
    world = World(seed)
    plain, plain_stop = World(seed).play(tmp_path, is_packed=False)
    packed, packed_stop = world.play(tmp_path, is_packed=True)
    if world.stop is None and not world.bad.issuperset(world.rows):
        assert (packed, packed_stop) == (plain, plain_stop)
    elif packed_stop and plain_stop and not world.bad:  # a pack may get past the point at which single rows stop
        assert packed_stop == plain_stop
    for text, result in packed.items():
        if isinstance(result, float):
            assert result == (0.6 if is_unsure(text) and not world.has_strong else 0.9)
    if not world.pack.check:  # or else rows that are on trial were paid for, and cannot be trusted yet
        assert {text for text in world.paid if not (world.has_strong and is_unsure(text))} <= packed.keys()


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("pack", [32, so.Pack(32, check=0)])
@pytest.mark.parametrize("seconds", [20, 1000])
def test_a_packed_run_sits_out_a_short_outage_and_stops_in_a_long_one(clock, source, pack, seconds):
    model, rows = Model(clock), list(map(str, range(3000)))

    async def work():
        asyncio.get_running_loop().call_later(0.25, setattr, model, "status", 503)
        asyncio.get_running_loop().call_later(seconds, setattr, model, "status", 200)
        return [outcome.error async for outcome in model.client().map(source(rows), ONE, pack=pack)]

    if seconds < 70:
        assert clock.run(work()) == [None] * 3000
    else:
        with pytest.raises(so.ServerError, match="one after another"):
            clock.run(work())
        assert clock.now - 1000 < 130


@pytest.mark.parametrize("check", [0, 20])
def test_packs_wait_for_a_limit_by_the_minute_though_there_is_a_backup(clock, check):
    main, spare = Model(clock, rate=20 / 60, burst=20, retry_after=55), Model(clock)
    client = main.client("main").with_fallback(spare.client("spare"), after=5)
    assert len(clock.run(mapped(client, 1600, pack=so.Pack(32, check=check)))) == 1600
    assert spare.sent == []


def test_later_packs_start_at_a_size_that_does_not_time_out(clock):
    sizes = []

    async def respond(request):
        questions = json.loads(request.content)["questions"]
        sizes.append(len(questions))
        await asyncio.sleep(len(questions))
        return httpx.Response(200, json=reply({name: {"type": "noul", "noul": 0.9} for name in questions}))

    client = so.AsyncClient(url=URL, model="m", timeout=10, transport=httpx.MockTransport(respond))
    assert len(clock.run(mapped(client, 3200, pack=so.Pack(32, check=0), concurrency=2))) == 3200
    assert sum(sizes) < 1.1 * 3200


def test_a_row_whose_stronger_model_and_backup_both_fail_has_its_own_error(fake_client):
    strong, backup = FakeServer(), FakeServer()
    strong.fail(429, times=None)
    backup.fail(500, times=None)
    client = fake_client(FakeServer({"q": 0.6})).with_escalation(fake_client(strong)).with_fallback(fake_client(backup))
    outcomes = client.map(list("abcd"), ONE, pack=so.Pack(4, check=0))
    assert [type(outcome.error) for outcome in outcomes] == [so.RateLimitError] * 4


def test_ctrl_c_while_a_worker_starts_leaves_none_running(monkeypatch):
    def start_and_interrupt(thread):
        monkeypatch.undo()
        thread.start()
        started.append(thread)
        raise KeyboardInterrupt

    started = []
    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with contextlib.suppress(KeyboardInterrupt):
        list(FakeServer({"q": True}).client().map(list("abcd"), ONE, pack=so.Pack(2, check=0)))
    assert eventually(lambda: not started[0].is_alive())


def test_a_silent_server_stops_a_packed_run_about_as_soon_as_any_other(clock):
    async def work():
        return [outcome async for outcome in Model(clock, latency=1e6).client().map(["s"] * 1000, ONE, pack=pack)]

    pack = so.Pack(32, check=0)
    with pytest.raises(so.APITimeoutError):
        clock.run(work())
    assert clock.now - 1000 < 6 * 60
