"""A server that refuses everything gives callers its own error, and no later than it must."""

import asyncio

import pytest
from support import ONE
from virtual import scripted

import systemone as so


def steady_calls(clock, client, a_second, seconds):
    """Return when each call started, how long it took, and its error."""
    began = clock.now

    async def call(at):
        await asyncio.sleep(at)
        try:
            await client.ask(str(at), ONE)
        except so.SystemOneError as error:
            return at, clock.now - began - at, error
        return at, clock.now - began - at, None

    async def main():
        return await asyncio.gather(*(call(number / a_second) for number in range(a_second * seconds)))

    return clock.run(main())


@pytest.mark.parametrize(("status", "wait", "kind"), [(429, 3600, so.RateLimitError), (503, 300, so.ServerError)])
def test_a_wait_that_no_call_has_time_for_is_raised_at_once(clock, status, wait, kind):
    client, _ = scripted(clock, lambda *_: status, {"retry-after": str(wait)})
    for _, seconds, error in steady_calls(clock, client, 10, 90):
        assert (type(error), error.retry_after) == (kind, wait)
        assert seconds < 0.2


@pytest.mark.parametrize("options", [{}, {"retries": 0}, {"timeout": 5}])
@pytest.mark.parametrize("headers", [None, {"retry-after": "1"}])
@pytest.mark.parametrize("a_second", [1, 5, 20])
def test_once_the_client_stops_retrying_it_stops_queueing(clock, a_second, headers, options):
    client, _ = scripted(clock, lambda *_: 429, headers, **options)
    for started, seconds, error in steady_calls(clock, client, a_second, 150):
        assert (type(error), error.status) == (so.RateLimitError, 429)
        assert started < 73 or seconds < 4


def test_a_server_that_opens_again_is_used_at_once(clock):
    client, _ = scripted(clock, lambda state, seconds: 429 if seconds < 100 else 200)
    assert all(
        error is None and seconds < 0.2 for at, seconds, error in steady_calls(clock, client, 5, 110) if at > 100
    )
