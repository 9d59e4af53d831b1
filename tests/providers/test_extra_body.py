"""A client's own fields go with its requests, and with nobody else's."""

import pytest
from support import ONE

import systemone as so
from systemone.testing import FakeServer

PRIVATE = {"providerOptions": {"gateway": {"zeroDataRetention": True}}}


def test_they_do_not_go_to_a_backup(fake_client):
    first, backup = FakeServer(), FakeServer({"q": True}, name="backup")
    first.fail(503, times=None)
    fake_client(first, extra_body=PRIVATE).with_fallback(fake_client(backup)).ask("s", ONE)
    assert first.requests[0]["providerOptions"] == PRIVATE["providerOptions"]
    assert "providerOptions" not in backup.requests[0]


def test_a_copy_and_a_call_merge_over_them_at_every_depth(fake_client):
    server = FakeServer({"q": True})
    client = fake_client(server, extra_body={**PRIVATE, "seed": 1})
    copy = client.with_options(extra_body={"seed": 2})
    copy.ask("s", ONE, extra_body={"providerOptions": {"gateway": {"order": ["a"]}}})
    client.ask("s", ONE)
    assert server.requests[0]["providerOptions"] == {"gateway": {"zeroDataRetention": True, "order": ["a"]}}
    assert [request["seed"] for request in server.requests] == [2, 1]
    assert server.requests[1]["providerOptions"] == PRIVATE["providerOptions"]


@pytest.mark.parametrize("pack", [None, so.Pack(4, check=0)])
def test_the_cache_tells_them_apart(tmp_path, pack):
    server = FakeServer({"q": True})
    for seed, is_cached in ((1, False), (2, False), (1, True)):
        outcomes = server.client(cache=tmp_path / "c", extra_body={"seed": seed}).map(["a", "b"], ONE, pack=pack)
        assert [outcome.replies[0].cached for outcome in outcomes] == [is_cached] * 2


@pytest.mark.parametrize("fields", [{"model": "m"}, {"a": {1, 2}}, ["a"]])
def test_they_are_checked_when_the_client_is_made(fields):
    with pytest.raises(so.ConfigError, match="extra_body"):
        FakeServer().client(extra_body=fields)
