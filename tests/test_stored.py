"""What release 0.1.0 stored still opens."""

import shutil

import pytest
from stored import CALLS, DECISIONS, VALUES
from support import ROOT, URL

import systemone as so


@pytest.fixture
def old_cache(tmp_path):
    return shutil.copy(ROOT / "tests" / "data" / "cache-0.1.0.db", tmp_path)


@pytest.mark.parametrize("name", CALLS)
def test_an_old_cache_answers_the_same_requests_without_a_call(make_client, httpx_mock, old_cache, name):
    options, arguments = CALLS[name]
    response = make_client(api_key="a renewed key", cache=old_cache, **options).ask(**arguments)
    assert response.values == {name: VALUES[name] for name in arguments["questions"]}
    assert all(reply.cached for reply in response.replies)
    assert (response.request_id, response.usage.cost) in (("r1", 0), (None, 0))


def test_the_empty_namespace_reaches_old_rows_that_were_asked_with_headers(httpx_mock, old_cache):
    client = so.Client(url=URL, model="m", headers={"X-Team": "a"}, cache=so.Cache(old_cache, namespace=""))
    assert client.ask("with a header", DECISIONS).replies[0].cached
