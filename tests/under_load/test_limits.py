"""A set is fitted to what a model takes."""

import json

import httpx
import pytest
from loopback import until
from support import URL, echo

import systemone as so
from systemone.testing import FakeServer


def nouls(count):
    return {f"q{number}": so.Noul() for number in range(count)}


def test_a_large_set_is_split_sent_together_and_merged(connect, server):
    async def handler(exchange):
        await until(lambda: server.peak == 3)
        exchange.respond()

    server.handler = handler
    response = connect(url=server.url, model="m", limits=so.Limits(questions=4)).ask("s", nouls(10))
    assert (list(response), len(response.replies), response.usage.input_tokens) == (list(nouls(10)), 3, 30)


@pytest.mark.parametrize(
    ("provider", "options", "sizes"),
    [
        ("cloudflare", {"model": "clef"}, [50, 50]),
        ("bkper", {"model": "clef-flash"}, [50, 50]),
        ("cloudflare", {"model": "new-model"}, [100]),
        ("cloudflare", {"model": "clef", "limits": so.Limits(questions=100)}, [100]),
        (so.Provider("mine", limits=so.Limits(questions=40)), {"model": "m"}, [32, 34, 34]),
    ],
)
def test_whose_limit_applies(httpx_mock, provider, options, sizes):
    httpx_mock.add_callback(echo, is_reusable=True)
    so.Client(provider, url=URL, **options).ask("s", nouls(100))
    assert sorted(len(json.loads(request.content)["questions"]) for request in httpx_mock.get_requests()) == sizes


def test_if_a_part_fails_the_error_has_the_others(make_client, httpx_mock):
    httpx_mock.add_callback(lambda r: httpx.Response(400) if b'"q1"' in r.content else echo(r), is_reusable=True)
    with pytest.raises(so.InvalidRequestError) as caught:
        make_client(url=URL, model="m", limits=so.Limits(questions=1)).ask("s", nouls(3))
    assert len(caught.value.replies) == 2


def test_too_many_options_is_explained_before_sending():
    with pytest.raises(so.InvalidRequestError, match=r"27 options.*at most 26.*so\.Pick") as caught:
        so.Client("ollama", model="m").ask("s", {"team": so.Choice("?", list(map(str, range(27))))})
    assert caught.value.question == "team"
    with pytest.raises(so.InvalidRequestError, match=r"at most 255.*so\.Pick"):
        so.Choice("?", list(map(str, range(256))))


def test_a_context_limit_of_ones_own_catches_silent_truncation():
    client = FakeServer({"q0": True}).client(limits=so.Limits(context=3))
    assert client.ask("abcd", nouls(1)).truncated is False
    with pytest.raises(so.TruncatedError):
        client.ask("abcdefgh", nouls(1))


@pytest.mark.parametrize("limits", [{"questions": 0}, {"options": 1}, {"context": 1.5}])
def test_a_limit_must_be_possible(limits):
    with pytest.raises(so.ConfigError, match=next(iter(limits))):
        so.Limits(**limits)
