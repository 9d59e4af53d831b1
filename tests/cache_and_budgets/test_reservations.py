"""A reservation covers the bill, and on the models that are known it holds up no ordinary call."""

import asyncio
import io
import json
import math
import random

import httpx
import PIL.Image
import pytest
from support import URL, YES, reply, value

import systemone as so

KNOWN = ["jev", "clef", "clef-flash", "gpt-6-luna", "gemini-decision-1", "clairic"]


def decisions(count):
    return {f"q{number}": so.Noul("Is it so?") for number in range(count)}


def fields(count):
    return {f"q{number}": so.Text(f"What is detail number {number}?") for number in range(count)}


def photo(width, height, shade=0):
    file = io.BytesIO()
    PIL.Image.new("L", (width, height), shade).save(file, "JPEG")
    return so.Image(file.getvalue())


class Billing:
    """A server that takes a second for each request, and counts how many it has at once."""

    def __init__(self, tokens_for=lambda body: 1):
        self.tokens_for = tokens_for
        self.billed = self.in_flight = self.peak = 0

    def burst(self, clock, model, calls, provider="open-systemone", **cap):
        transport = httpx.MockTransport(self._respond)
        client = so.AsyncClient(provider, url=URL, model=model, transport=transport, budget=so.Budget(**cap))

        async def main():
            return await asyncio.gather(*(client.ask(*call) for call in calls), return_exceptions=True)

        return clock.run(main())

    async def _respond(self, request):
        body = json.loads(request.content)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        await asyncio.sleep(1)
        self.in_flight -= 1
        tokens = self.tokens_for(body)
        self.billed += tokens
        answers = {name: YES if q["type"] == "noul" else value("text", None) for name, q in body["questions"].items()}
        return httpx.Response(200, json=reply(answers, usage={"input_tokens": tokens, "output_tokens": 0}))


def reserves_under(clock, tokens, model, call, provider="open-systemone"):
    """A second request leaves beside the first only if the first one's reservation is under the cap."""
    server = Billing()
    server.burst(clock, model, [call, call], provider, tokens=tokens)
    return server.peak == 2


@pytest.mark.parametrize(
    ("model", "call", "tokens"),
    [
        ("clairic", ("word " * 2000, fields(20)), 60_000),
        ("clairic", (so.File(b"%PDF-" + bytes(2**20)), fields(20)), 300_000),
        ("jev", ("word " * 200, decisions(3)), 5_000),
    ],
    ids=["text", "pdf", "decisions"],
)
def test_a_known_model_reserves_little_and_any_other_the_worst(clock, model, call, tokens):
    assert reserves_under(clock, tokens, model, call)
    assert not reserves_under(clock, tokens, "unheard-of", call)


def test_a_server_of_ones_own_may_count_a_known_model_for_each_question(clock):
    assert not reserves_under(clock, 10_000, "clef", ("x" * 1000, decisions(10)), "llamacpp")


def test_an_image_counts_as_it_is_sent_and_at_each_mention(clock):
    image = photo(6000, 4000)
    assert reserves_under(clock, 6_000, "jev", (image, decisions(1)))
    assert not reserves_under(clock, 20_000, "jev", ([image] * 10, decisions(1)))


def test_the_cap_holds_for_large_photos(clock):
    tokens = round(1.2 * math.ceil(6000 / 32) * math.ceil(4000 / 32))
    server = Billing(lambda body: tokens)
    server.burst(clock, "gpt-6-luna", [(photo(6000, 4000), decisions(1))] * 40, tokens=500_000)
    assert 500_000 <= server.billed < 500_000 + tokens


@pytest.mark.parametrize(("model", "tokens"), [("gemini-decision-1", 262_144), ("gemini-decision-9", 1_000_000)])
def test_the_cap_holds_for_files_that_fill_the_context(clock, model, tokens):
    """A later model may have a longer context, so it does not inherit the bound of an earlier one."""
    server = Billing(lambda body: tokens)
    server.burst(clock, model, [(so.File(b"%PDF-" + bytes(2**20)), decisions(1))] * 20, tokens=2_000_000)
    assert 2_000_000 <= server.billed < 2_000_000 + tokens


@pytest.mark.parametrize(
    ("model", "price", "call"),
    [
        ("clairic", 0.15, (so.File(b"%PDF-" + bytes(2**20)), fields(20))),
        ("clairic", 0.15, (photo(4000, 3000), fields(20))),
        ("clef", 0.24, (photo(4000, 3000), decisions(20))),
        ("gpt-6-luna", 1, (photo(4000, 3000), decisions(20))),
        ("gemini-decision-1", 0.1, (so.File(b"%PDF-" + bytes(2**20)), decisions(20))),
        ("gemini-decision-1", 0.1, (photo(4000, 3000), decisions(20))),
    ],
    ids=["pdf to clairic", "photo to clairic", "photo to clef", "photo to luna", "pdf to gemini", "photo to gemini"],
)
def test_twenty_documents_go_at_once_with_a_dollar_left(clock, model, price, call):
    server = Billing()
    server.burst(clock, model, [call] * 20, cost=1, price=price)
    assert server.peak == 20


@pytest.mark.parametrize("seed", range(40))
def test_a_distant_cap_holds_up_nothing_and_a_near_one_holds(clock, seed):
    luck = random.Random(seed)
    model = luck.choice(KNOWN)
    most_passes = luck.randint(1, 4) if model == "clairic" else 1
    bytes_a_token = luck.choice([1, 3, 4])

    def tokens_for(body):
        passes = min(most_passes, len(body["questions"]))
        text = passes * len(body["state"]) + len(json.dumps(body["questions"], separators=(",", ":")))
        return 100 + text // bytes_a_token

    ask = fields if model == "clairic" else decisions
    calls = [("x" * luck.choice([20, 1000, 10_000]), ask(luck.randint(1, 20))) for _ in range(luck.randint(2, 60))]
    uncapped, distant, near = Billing(tokens_for), Billing(tokens_for), Billing(tokens_for)
    uncapped.burst(clock, model, calls)
    distant.burst(clock, model, calls, tokens=20 * uncapped.billed)
    assert distant.peak == len(calls)
    cap = luck.randint(1, uncapped.billed)
    near.burst(clock, model, calls, tokens=cap)
    largest = max(tokens_for({"state": state, "questions": so.dump_questions(asked)}) for state, asked in calls)
    assert near.billed <= cap + largest
