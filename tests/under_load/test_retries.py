"""The retry and token policy, on mocks."""

import asyncio
import email.utils
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import FAST, OK, ONE, URL, error_body

import systemone as so


@pytest.fixture
def waits(monkeypatch, clock):
    """Records the waits between attempts, and skips them."""
    seen, real_sleep = [], asyncio.sleep

    def skip(seconds):
        seen.append(seconds)
        clock.now += seconds + 1e-9

    monkeypatch.setattr(time, "sleep", skip)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: real_sleep(skip(seconds) or 0))
    return seen


@pytest.mark.parametrize(
    ("status", "code", "headers", "attempts"),
    [
        *[(status, None, {}, 3) for status in (408, 500, 503, 520, 524, 529)],
        *[(status, None, {}, 1) for status in (400, 401, 402, 403, 404, 413, 422, 499, 501)],
        (429, "usage_limit_exceeded", {}, 1),
        (503, None, {"x-should-retry": "false"}, 1),
    ],
)
def test_what_is_retried(make_client, httpx_mock, status, code, headers, attempts):
    httpx_mock.add_response(status_code=status, json=error_body(code), headers=headers, is_reusable=True)
    with pytest.raises(so.SystemOneError) as caught:
        make_client(url=URL, model="m", api_key="k", retries=FAST).ask("s", ONE)
    assert caught.value.attempts == len(httpx_mock.get_requests()) == attempts


def test_backoff_doubles_with_jitter_up_to_a_cap(make_client, httpx_mock, waits):
    httpx_mock.add_response(status_code=500, is_reusable=True)
    with pytest.raises(so.ServerError):
        make_client(url=URL, model="m", retries=so.Retry(5, initial_delay=1, max_delay=4)).ask("s", ONE)
    assert all(full / 2 <= wait <= full for wait, full in zip(waits, [1, 2, 4, 4, 4], strict=True))
    assert len(set(waits)) == 5


@pytest.mark.parametrize(
    ("headers", "low", "high"),
    [
        ({"retry-after": "3"}, 3, 3.3),
        ({"retry-after": "3", "retry-after-ms": "1500"}, 1.5, 1.65),
        ({"retry-after": "DATE"}, 25, 31),
        *[({"retry-after": text}, 0.25, 0.5) for text in ("", "0", "-1", "nan", "inf", "soon")],
    ],
)
def test_the_servers_wait_comes_first(make_client, httpx_mock, waits, headers, low, high):
    date = email.utils.formatdate(time.time() + 30, usegmt=True)
    httpx_mock.add_response(
        status_code=429, headers={name: text.replace("DATE", date) for name, text in headers.items()}
    )
    httpx_mock.add_response(json=OK)
    make_client(url=URL, model="m").ask("s", ONE)
    assert low <= sum(waits) <= high


def test_a_wait_past_the_deadline_raises_at_once(make_client, httpx_mock, waits):
    httpx_mock.add_response(status_code=429, headers={"retry-after": "240"})
    with pytest.raises(so.RateLimitError) as caught:
        make_client(url=URL, model="m").ask("s", ONE, timeout=20)
    assert (caught.value.retry_after, waits) == (240, [])


def accepting(httpx_mock, tokens):
    def respond(request):
        return httpx.Response(200 if request.headers["authorization"].split()[1] in tokens else 401, json=OK)

    httpx_mock.add_callback(respond, is_reusable=True)


def test_a_token_is_kept_until_it_is_rejected(make_client, httpx_mock):
    valid, issued = {"t0"}, itertools.count()
    accepting(httpx_mock, valid)
    client = make_client(url=URL, model="m", retries=0, api_key=lambda: f"t{next(issued)}\n")
    client.ask("s", ONE)
    client.ask("s", ONE)
    valid.clear()
    with pytest.raises(so.AuthenticationError) as caught:
        client.ask("s", ONE)
    assert (caught.value.attempts, next(issued)) == (2, 2)


def test_threads_share_one_refresh(httpx_mock):
    accepting(httpx_mock, {"t1"})
    issued = itertools.count()
    client = so.Client(url=URL, model="m", api_key=lambda: time.sleep(0.02) or f"t{next(issued)}")
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda _: client.ask("s", ONE), range(64)))
    assert next(issued) == 2


def test_tasks_share_one_refresh_even_if_its_starter_is_cancelled(httpx_mock):
    accepting(httpx_mock, {"t1"})
    issued = itertools.count()

    async def token():
        await asyncio.sleep(0.02)
        return f"t{next(issued)}"

    async def main():
        client = so.AsyncClient(url=URL, model="m", api_key=token)
        starter, *others = [asyncio.create_task(client.ask("s", ONE)) for _ in range(64)]
        await asyncio.sleep(0)
        starter.cancel()
        return await asyncio.gather(*others)

    assert all(asyncio.run(main()))
    assert next(issued) == 2


def test_a_token_function_that_fails_or_hangs_is_tried_again_by_the_next_call(make_client, httpx_mock):
    accepting(httpx_mock, {"good"})
    release = threading.Event()
    behaviours = iter([lambda: 1 / 0, release.wait, lambda: None, lambda: "good"])
    client = make_client(url=URL, model="m", api_key=lambda: next(behaviours)())
    for kind, timeout in ((so.AuthenticationError, 9), (so.APITimeoutError, 0.05), (so.ConfigError, 9)):
        with pytest.raises(kind):
            client.ask("s", ONE, timeout=timeout)
    assert client.ask("s", ONE)["q"].value
    release.set()


def test_an_async_token_function_needs_the_async_client():
    async def token():
        return "t"

    with pytest.raises(so.ConfigError, match="AsyncClient"):
        so.Client(url=URL, model="m", api_key=token).ask("s", ONE)


@pytest.mark.parametrize("arguments", [(-1,), (1.5,), (2, -1), (2, "1"), (2, 1, float("inf"))])
def test_a_retry_must_be_possible(arguments):
    with pytest.raises(so.ConfigError):
        so.Retry(*arguments)
