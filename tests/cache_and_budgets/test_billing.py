"""A budget's count beside the provider's bill, whatever is asked, however it is billed, and whatever goes wrong."""

import asyncio
import contextlib
import json
import random
import socket
import subprocess
import sys
import time

import httpx
import pytest
from loopback import eventually
from support import ONE, PNG, URL, YES, reply

import systemone as so
from systemone.testing import FakeServer


class Provider:
    """It bills in a way that is drawn from a seed, and keeps its own books."""

    def __init__(self, luck):
        self.luck = luck
        self.prompt, self.is_state_for_each = luck.choice([0, 300, 2000]), luck.random() < 0.5
        self.reports_cost, self.faults = luck.random() < 0.5, luck.choice([0, 0, 0.2])
        self.came, self.lost = [], 0  # the tokens of each reply that came; how many requests got none

    def tokens_for(self, body):
        text = json.dumps(body["state"], ensure_ascii=False).encode()
        state = len(text) // (5 if b"word" in text else 1) + 3000 * len(body.get("assets", ()))
        questions = len(body["questions"])
        return self.prompt + 20 * questions + state * (questions if self.is_state_for_each else 1)

    async def respond(self, request):
        body = json.loads(request.content)
        fault = (
            self.luck.choice([429, 500, "refused", "dropped", "wrong"]) if self.luck.random() < self.faults else None
        )
        if fault == "refused":
            raise httpx.ConnectError("refused")
        if fault in (429, 500):
            return httpx.Response(fault)
        self.lost += 1
        await asyncio.sleep(self.luck.uniform(0.05, 1))
        if fault == "dropped":
            raise httpx.ReadError("dropped")
        self.lost -= 1
        self.came.append(self.tokens_for(body))
        usage = {"input_tokens": self.came[-1], "output_tokens": 0}
        if self.reports_cost:
            usage["cost"] = self.came[-1] / 1e6
        answers = {} if fault == "wrong" else dict.fromkeys(body["questions"], YES)
        return httpx.Response(200, json=reply(answers, usage=usage))


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.soak] * (n >= 15)) for n in range(100)])
def test_the_count_covers_the_bill_and_the_cap_holds(clock, tmp_path, seed):
    luck = random.Random(seed)
    provider, cap, cancels = Provider(luck), luck.choice([5000, 50_000, 500_000]), luck.choice([0, 0, 0.3])
    caps = luck.choice([{"tokens": cap}, {"cost": cap / 1e6, "price": 1}])
    if provider.reports_cost and luck.random() < 0.5:
        caps = {"cost": cap / 1e6}
    store = luck.choice([None, tmp_path / "store"])
    shared = so.Budget(**caps)
    budgets = [so.Budget(**caps, store=store) if store else shared for _ in range(luck.choice([1, 3]))]
    transport = httpx.MockTransport(provider.respond)
    clients = [so.AsyncClient("open-systemone", url=URL, model="m", budget=b, transport=transport) for b in budgets]

    async def call():
        text = luck.choice(["word ", "12345", "é中"]) * round(luck.lognormvariate(4, 1.5) + 1)
        state = [text, so.Image(PNG)] if luck.random() < 0.1 else text
        questions = {f"q{number}": so.Noul() for number in range(luck.choice([1, 1, 5, 40]))}
        await asyncio.sleep(luck.choice([0, luck.uniform(0, 3)]))
        with contextlib.suppress(so.SystemOneError, TimeoutError):
            async with asyncio.timeout(luck.uniform(0, 1) if luck.random() < cancels else None):
                await luck.choice(clients).ask(state, questions, timeout=10)

    async def work():
        await asyncio.gather(*(call() for _ in range(60)))

    clock.run(work())
    counted, bill = budgets[0].spent_tokens, sum(provider.came)
    assert counted >= bill
    assert counted == bill or provider.lost  # so what was turned away or never sent is free
    assert bill <= cap + max(provider.came, default=0)


@pytest.fixture
def silent_url():
    """A server that takes connections, and never finishes a TLS handshake."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}/v1/systemone"


def test_a_handshake_that_never_ends_is_free(connect, silent_url):
    budget = so.Budget()
    with pytest.raises(so.APITimeoutError):
        connect(url=silent_url, model="m", budget=budget, timeout=0.2).ask("s", ONE)
    assert budget.spent_tokens == 0


@pytest.mark.parametrize("way", ["default", "aiohttp", "transport", "http_client"])
def test_a_call_that_is_cancelled_before_it_is_sent_is_free(silent_url, store, way):
    async def main():
        options = {
            "default": {},
            "aiohttp": {"transport": "aiohttp"},
            "transport": {"transport": httpx.AsyncHTTPTransport()},
            "http_client": {"http_client": httpx.AsyncClient()},
        }
        async with so.AsyncClient(url=silent_url, model="m", budget=budget, **options[way]) as client:
            for steps in (1, 2, 3, 5, 8, 200):
                task = asyncio.create_task(client.ask("s", ONE))
                for _ in range(steps):
                    await asyncio.sleep(0)
                task.cancel()
                await asyncio.wait([task])

    budget = so.Budget(store=store)
    asyncio.run(main())
    assert eventually(lambda: budget.spent_tokens == 0)


def test_a_request_that_was_sent_and_got_no_reply_counts(connect, server):
    server.handler, budget = lambda exchange: asyncio.sleep(5), so.Budget()
    with pytest.raises(so.APITimeoutError):
        connect(url=server.url, model="m", budget=budget, timeout=0.3).ask("s", ONE)
    assert budget.spent_tokens > 0


CANCELS_AND_EXITS = """
import asyncio, sys, systemone as so
async def main():
    client = so.AsyncClient(url=sys.argv[1], model="m", budget=so.Budget(store=sys.argv[2]))
    calls = [asyncio.create_task(client.ask("s", {"q": so.Noul()})) for _ in range(50)]
    await asyncio.sleep(0.3)
asyncio.run(main())
"""


def test_a_worker_that_is_replaced_leaves_no_charge_for_what_it_never_sent(silent_url, store):
    subprocess.run([sys.executable, "-c", CANCELS_AND_EXITS, silent_url, store], check=True)
    assert so.Budget(store=store).spent_tokens == 0


def test_a_loop_that_stalls_past_the_first_providers_time_moves_on_to_the_backup(redis_server):
    async def main():
        call = asyncio.create_task(client.ask("s", ONE))
        await asyncio.sleep(0)
        time.sleep(0.5)
        return await call

    first, backup = FakeServer({"q": True}), FakeServer({"q": False})
    budget = so.Budget(tokens=10**6, store=redis_server.emptied())
    client = first.async_client(budget=budget).with_fallback(backup.async_client(), after=0.3)
    assert asyncio.run(main())["q"].value is False
    assert eventually(lambda: budget.spent_tokens == 2)
