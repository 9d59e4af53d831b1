import httpx
import pytest
import service
from support import YES, choice, reply

TEAM = choice("billing", {"billing": 0.8, "shipping": 0.1, "technical support": 0.1})


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def post(monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "the-services-key")
    monkeypatch.setenv("OPENAI_API_KEY", "the-backups-key")
    app = service.app
    async with service.lifespan(app), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as caller:
        yield lambda key: caller.post("http://service/triage", json={"text": "Hi"}, headers={"x-typesafe-key": key})


@pytest.mark.anyio
async def test_each_tenant_pays_with_their_own_key(post, httpx_mock):
    httpx_mock.add_response(match_headers={"Authorization": "Bearer ann"}, json=reply({"refund": YES, "team": TEAM}))
    httpx_mock.add_response(match_headers={"Authorization": "Bearer revoked"}, status_code=401)
    assert (await post("ann")).json() == {"refund": True, "team": "billing", "answered_by": "typesafe"}
    assert [(await post(key)).status_code for key in ("revoked", "")] == [401, 422]


@pytest.mark.anyio
async def test_it_falls_back_and_passes_on_a_wait(post, httpx_mock):
    weights = [{"value": label, "probability": weight} for label, weight in TEAM["probabilities"].items()]
    answers = [{"type": "predicate", "probability": 0.1}, {**TEAM, "probabilities": weights}]
    httpx_mock.add_response(url="https://api.openai.com/v1/decisions", json=reply(answers))
    for url in ("https://api.typesafe.ai/v1/systemone", "https://api.openai.com/v1/decisions"):
        httpx_mock.add_response(url=url, status_code=429, headers={"retry-after": "30"}, is_reusable=True)
    assert (await post("ann")).json() == {"refund": False, "team": "billing", "answered_by": "openai"}
    throttled = await post("ann")
    assert (throttled.status_code, throttled.headers["retry-after"]) == (503, "30")
