"""map, on real sockets."""

import asyncio
import itertools
import json
import os
import signal
import threading
import time

import httpx
import pytest
from loopback import eventually, until
from support import FAST, ONE, URL, echo, error_body

import systemone as so

STATES = [str(number) for number in range(500)]


def endless():
    return map(str, itertools.count())


def failing(server, fails, status, body=None, **headers):
    async def handler(exchange):
        if fails(exchange.state):
            exchange.respond(status, json.dumps(body).encode(), **headers)
        else:
            exchange.respond()

    server.handler = handler


def settled(server):
    """Return the number of requests, once any stragglers have had time to arrive."""
    time.sleep(0.15)
    return len(server.states)


def test_outcomes_are_in_order_and_work_is_bounded(connect, server):
    async def handler(exchange):
        await until(lambda: server.peak >= 8)
        await asyncio.sleep(0.02 if exchange.state.endswith("0") else 0)
        exchange.respond()

    server.handler = handler
    outcomes = list(connect(url=server.url, model="m").map(iter(STATES[:60]), ONE, concurrency=8))
    assert [(o.index, o.state, o.response.model, o.error) for o in outcomes] == [
        (n, str(n), str(n), None) for n in range(60)
    ]
    assert server.peak == 8


def test_one_slow_row_does_not_let_the_others_run_away(connect, server):
    async def handler(exchange):
        await asyncio.sleep(0.2 if exchange.state == "0" else 0)
        exchange.respond()

    server.handler, source = handler, endless()
    assert next(connect(url=server.url, model="m").map(source, ONE, concurrency=2)).index == 0
    assert int(next(source)) <= 8


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, error_body("invalid_request"), so.InvalidRequestError),
        (403, "<html>", so.PermissionDeniedError),
        (413, None, so.InputTooLargeError),
        (422, error_body("refused", "questions.q"), so.RefusedError),
        (500, None, so.ServerError),
        (200, {"answers": {}}, so.InvalidResponseError),
    ],
)
def test_a_rows_fault_stays_with_its_row(connect, server, status, body, kind):
    failing(server, lambda state: state == "bad", status, body)
    outcomes = list(connect(url=server.url, model="m", retries=FAST).map(["bad", None, "good"] * 25, ONE))
    assert [type(outcome.error) for outcome in outcomes] == [kind, so.InvalidRequestError, type(None)] * 25
    with pytest.raises(kind):
        _ = outcomes[0].response


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "most"),
    [
        (401, None, {}, so.AuthenticationError, 4),
        (402, None, {}, so.BillingError, 4),
        (403, error_body("entitlement_unavailable"), {}, so.PermissionDeniedError, 4),
        (404, None, {}, so.NotFoundError, 4),
        (400, error_body("unsupported_question_type"), {}, so.UnsupportedQuestionTypeError, 4),
        (400, error_body("unsupported_model"), {}, so.InvalidRequestError, 4),
        (400, error_body("invalid_request", "questions.q.criteria"), {}, so.InvalidRequestError, 4),
        (429, None, {"retry_after": 3600}, so.RateLimitError, 4),
        (400, {"detail": "Unknown model"}, {}, so.InvalidRequestError, 40),
        (503, None, {}, so.ServerError, 40),
    ],
)
def test_a_fault_that_every_row_would_meet_stops_the_run(connect, server, status, body, headers, kind, most):
    failing(server, lambda _: True, status, body, **headers)
    with pytest.raises(kind):
        list(connect(url=server.url, model="m", retries=0).map(STATES, ONE, concurrency=4))
    assert len(server.states) <= most


@pytest.mark.parametrize(("status", "body"), [(200, {"answers": {}}), (403, "<html>"), (403, error_body("revoked"))])
def test_a_fault_that_begins_later_stops_the_run_too(connect, server, status, body):
    failing(server, lambda _: len(server.states) > 1, status, body)
    with pytest.raises(so.SystemOneError, match="rows failed one after another"):
        list(connect(url=server.url, model="m").map(STATES, ONE, concurrency=1))
    assert len(server.states) <= 30


def test_a_403_for_one_row_of_a_working_run_stays_with_it(connect, server):
    failing(server, lambda state: state == "3", 403, error_body("flagged"))
    client = connect(url=server.url, model="m")
    assert [o.index for o in client.map(STATES[:9], ONE, concurrency=1) if o.error] == [3]
    with pytest.raises(so.PermissionDeniedError, match="stopped at row 0"):
        list(client.map(["3", "4"], ONE, concurrency=1))


@pytest.mark.parametrize("status", [400, 500])
def test_rows_that_always_fail_do_not_block_a_resume(connect, server, tmp_path, status):
    failing(server, lambda state: int(state) % 2, status)
    client = connect(url=server.url, model="m", retries=0, cache=tmp_path / "cache")
    for rows in (60, 80):
        assert sum(outcome.error is None for outcome in client.map(STATES[:rows], ONE)) == rows / 2


def test_a_pause_as_long_as_the_timeout_is_sat_out(connect, server):
    failing(server, lambda state: server.states.count(state) == 1, 429, retry_after=0.5)
    (outcome,) = connect(url=server.url, model="m", timeout=0.5).map(["a"], ONE)
    assert outcome.response.model == "a"


def test_retries_wait_while_the_caller_is_away(server):
    async def handler(exchange):
        if exchange.state == "0" or server.states.count(exchange.state) > 1:
            return exchange.respond()
        await until(lambda: has_left)
        return exchange.respond(503, retry_after=0.3)

    server.handler, has_left = handler, []
    outcomes = so.Client(url=server.url, model="m").map(STATES[:4], ONE)
    assert next(outcomes).index == 0
    has_left.append(True)
    time.sleep(0.5)
    assert len(server.states) == len(set(server.states))
    assert [outcome.response.model for outcome in outcomes] == ["1", "2", "3"]


def test_a_dead_server_stops_the_run(connect):
    with pytest.raises(so.APIConnectionError):
        next(connect(url=URL, model="m", retries=FAST).map(STATES, ONE))


def test_a_stop_keeps_the_rows_that_were_in_flight(server):
    async def handler(exchange):
        await until(lambda: server.peak == 4)
        await asyncio.sleep(0 if exchange.state == "1" else 0.1)
        exchange.respond(402 if exchange.state == "1" else 200)

    server.handler, seen = handler, []
    outcomes = so.Client(url=server.url, model="m").map(STATES, ONE, concurrency=4)
    with pytest.raises(so.BillingError):
        seen.extend(outcome.index for outcome in outcomes)
    unread = [outcome.index for outcome in outcomes.unread]
    assert (seen, unread[:2]) == ([0], [2, 3])
    assert unread == sorted(int(state) for state in server.states if state not in ("0", "1"))


def test_a_fault_of_the_input_comes_after_the_rows_before_it(connect, server):
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(o.state for o in connect(url=server.url, model="m").map((str(6 // n) for n in (1, 2, 0)), ONE))
    assert seen == ["6", "3"]


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("rate", [None, 0.01])
def test_a_break_stops_new_requests(server, kept, rate):
    options, has_left = {"concurrency": 4, "rate": rate}, []
    most = 1 if rate else 5  # the fifth takes the first one's place

    async def handler(exchange):
        if not rate:
            await until(lambda: exchange.state == "0" or has_left)
        exchange.respond()

    async def main():
        outcomes = so.AsyncClient(url=server.url, model="m").map(map(str, itertools.count()), ONE, **options)
        async for _ in outcomes:
            break
        if not kept:
            del outcomes
        has_left.append(True)
        return await asyncio.to_thread(settled, server)

    server.handler = handler
    assert asyncio.run(main()) <= most
    server.states.clear()
    has_left.clear()
    outcomes = so.Client(url=server.url, model="m").map(map(str, itertools.count()), ONE, **options)
    for _ in outcomes:
        break
    if not kept:
        del outcomes
    has_left.append(True)
    assert settled(server) <= most
    if kept:
        outcomes.close()
    assert eventually(lambda: "systemone-map" not in [thread.name for thread in threading.enumerate()])


def test_ctrl_c_stops_rows_and_their_retries(server):
    async def handler(exchange):
        await until(lambda: server.peak == 4)
        if exchange.state == "0":
            os.kill(os.getpid(), signal.SIGINT)
        await until(lambda: has_left)
        exchange.respond(503)

    server.handler, has_left = handler, []
    outcomes = so.Client(url=server.url, model="m", retries=FAST).map(STATES, ONE, concurrency=4)
    with pytest.raises(KeyboardInterrupt):
        next(outcomes)
    has_left.append(True)
    assert settled(server) == 4


def test_the_rate_counts_retries_and_its_wait_is_outside_the_deadline(make_client):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return httpx.Response(500) if len(times) <= 2 else echo(request)

    client = make_client(url=URL, model="m", retries=FAST, transport=httpx.MockTransport(respond))
    started = time.monotonic()
    assert all(outcome.response for outcome in client.map(STATES[:10], ONE, rate=20, timeout=0.3))
    assert len(times) == 12
    assert all(at - started >= index / 20 - 0.005 for index, at in enumerate(times))


def test_rows_that_only_lose_the_race_for_a_throttled_server_all_succeed(connect, server):
    opens_at = [0]

    async def handler(exchange):
        if time.monotonic() < opens_at[0]:
            exchange.respond(429, retry_after_ms=20)
        else:
            opens_at[0] = time.monotonic() + 0.015
            exchange.respond()

    server.handler = handler
    assert all(outcome.response for outcome in connect(url=server.url, model="m").map(STATES[:12], ONE, concurrency=8))


def test_an_async_source_may_wait_for_earlier_outcomes(server):
    async def main():
        answered = asyncio.Event()

        async def source():
            yield "first"
            await answered.wait()
            yield "second"
            raise LookupError

        async for outcome in so.AsyncClient(url=server.url, model="m").map(source(), ONE):
            seen.append(outcome.response.model)
            answered.set()

    seen = []
    with pytest.raises(LookupError):
        asyncio.run(asyncio.wait_for(main(), 20))
    assert seen == ["first", "second"]


def test_closing_an_async_run_leaves_no_task(server):
    async def main():
        outcomes = so.AsyncClient(url=server.url, model="m").map(endless(), ONE)
        await anext(outcomes)
        await outcomes.aclose()
        return len(asyncio.all_tasks()), await anext(outcomes, None)

    assert asyncio.run(main()) == (1, None)


def test_sync_map_works_inside_a_running_loop(server):
    async def main():
        return [outcome.response.model for outcome in so.Client(url=server.url, model="m").map(["a", "b"], ONE)]

    assert asyncio.run(main()) == ["a", "b"]


@pytest.mark.parametrize(
    "arguments", [{"states": "text"}, {"states": {"a": 1}}, {"states": 5}, {"concurrency": 0}, {"rate": 0}]
)
def test_bad_arguments_are_refused_at_once(client, arguments):
    with pytest.raises(so.SystemOneError, match=next(iter(arguments))):
        client.map(**{"states": [], "questions": ONE, **arguments})


def test_progress_shows_failures_hits_and_tokens(connect, server, tmp_path, capsys):
    client = connect(url=server.url, model="m", cache=tmp_path / "cache")
    client.ask("a", ONE)
    list(client.map(["a", "b", None], ONE, progress=True))
    last = capsys.readouterr().err.split("\r")[-1]
    assert "3/3" in last
    assert "failed=1, cached=1, tokens=11" in last
