import httpx
import pytest
import service
from support import URL, YES, choice, reply

TEAM = choice("billing", {"billing": 0.8, "shipping": 0.1, "technical support": 0.1})


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_the_service_shares_a_client_and_maps_errors(httpx_mock, monkeypatch):
    monkeypatch.setenv("SYSTEMONE_URL", URL)
    monkeypatch.setenv("SYSTEMONE_MODEL", "m")
    httpx_mock.add_response(json=reply({"refund": YES, "team": TEAM}))
    httpx_mock.add_response(status_code=429, headers={"retry-after": "30"})
    app = service.app
    async with service.lifespan(app), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as caller:
        routed, throttled = [await caller.post("http://service/triage", json={"text": "Refund me"}) for _ in range(2)]
    assert routed.json() == {"refund": True, "team": "billing", "confidence": 0.7}
    assert (throttled.status_code, throttled.headers["retry-after"]) == (503, "30")
