"""A dialect of one's own, from public names alone."""

import json

import httpx
import pytest
from support import ONE

import systemone as so


class Acme(so.Dialect):
    path = "/api/decide"

    def auth(self, key, url):
        return {"X-Acme": key}

    def encode(self, request: so.Request) -> so.Payload:
        asks = [question["instructions"] for question in request.questions.values()]
        return so.Payload(json.dumps({"text": request.state, "asks": asks}).encode())

    def decode(self, body, request):
        answers = [{"type": "noul", "noul": percent / 100} for percent in body["percent"]]
        return {"model": request.model, "answers": dict(zip(request.questions, answers, strict=True))}

    def read_error(self, status, body, request):
        return so.ErrorDetail(status, body.get("oops", ""), code=body.get("kind"))

    def classify(self, error):
        return so.BillingError if error.code == "broke" else None

    def read_models(self, body):
        return [so.ModelInfo(name) for name in body]


@pytest.fixture
def acme(make_client):
    provider = so.Provider("acme", model="decider", dialect=Acme())
    return make_client(provider, base_url="http://127.0.0.1:9/api", api_key="acme-secret")


def test_it_has_its_own_path_auth_and_shapes(acme, httpx_mock):
    sent = {"text": "s", "asks": ["Is it so?"]}
    httpx_mock.add_response(url="http://127.0.0.1:9/api/decide", match_json=sent, json={"percent": [80]})
    httpx_mock.add_response(method="GET", json=["decider"])
    assert acme.ask("s", ONE)["q"].noul == 0.8
    assert [model.name for model in acme.models()] == ["decider"]
    for request in httpx_mock.get_requests():
        assert (request.headers["x-acme"], request.headers.get("authorization")) == ("acme-secret", None)


@pytest.mark.parametrize(
    ("status", "body", "kind", "said"),
    [
        (200, {"percent": [140]}, so.InvalidResponseError, "noul"),
        (200, {"percent": []}, so.InvalidResponseError, "System One reply"),
        (429, {"oops": "acme-secret is empty", "kind": "broke"}, so.BillingError, r"\[redacted\] is empty"),
    ],
)
def test_the_same_rules_and_errors_apply(acme, httpx_mock, status, body, kind, said):
    httpx_mock.add_callback(lambda _: httpx.Response(status, json=body))
    with pytest.raises(kind, match=said):
        acme.ask("s", ONE)
