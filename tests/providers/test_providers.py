"""Presets, dialects, and sets that mix the two families."""

import base64
import email
import json

import httpx
import pytest
from support import JPEG, OK, ONE, PNG, URL, YES, error_body, estimate, listing, reply, sent, spread, value

import systemone as so

CLOUDFLARE = "https://api.cloudflare.com/client/v4/accounts/acct/ai/run/@cf/cloudflare/"
MIXED = {"name": so.Text("Who?"), "q": so.Noul("Is it so?")}


@pytest.fixture(autouse=True)
def provider_variables(monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "acct")
    monkeypatch.setenv("DATABRICKS_HOST", "dbc.example/")


@pytest.mark.parametrize(
    ("name", "variable", "url", "model", "id_header"),
    [
        ("bkper", "BKPER_TOKEN", "https://ai.bkper.app/v1/systemone", "jev", "x-request-id"),
        ("typesafe", "TYPESAFE_API_KEY", "https://api.typesafe.ai/v1/systemone", "jev-latest", "x-typesafe-request-id"),
        ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/systemone", "jev-latest", "x-generation-id"),
        (
            "vercel",
            "AI_GATEWAY_API_KEY",
            "https://ai-gateway.vercel.sh/typesafe/v1/systemone",
            "typesafe-ai/jev",
            "x-vercel-id",
        ),
        (
            "databricks",
            "DATABRICKS_TOKEN",
            "https://dbc.example/ai-gateway/typesafe/v1/systemone",
            "system.ai.openjev-qwen35-4b",
            "x-typesafe-request-id",
        ),
        ("cloudflare", "CLOUDFLARE_API_TOKEN", CLOUDFLARE + "clef", "clef", "cf-ai-req-id"),
        (so.Provider("own", URL, key_variable="OWN", model="x", request_id_header="Trace"), "OWN", URL, "x", "trace"),
    ],
)
def test_a_preset_is_one_argument(make_client, httpx_mock, monkeypatch, name, variable, url, model, id_header):
    with pytest.raises(so.ConfigError, match=variable):
        make_client(name)
    monkeypatch.setenv(variable, "the-key\n")
    httpx_mock.add_response(
        url=url, match_headers={"Authorization": "Bearer the-key"}, json=OK, headers={id_header: "r"}
    )
    assert make_client(name).ask("s", ONE).request_id == "r"
    assert sent(httpx_mock)["model"] == model


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("", "http://localhost:11434"),
        ("127.0.0.2", "http://127.0.0.2:11434"),
        (":8000", "http://localhost:8000"),
        ("[::1]", "http://[::1]:11434"),
        ("::1", "http://[::1]:11434"),
        ("https://ollama.example/", "https://ollama.example"),
    ],
)
def test_ollama_host(httpx_mock, monkeypatch, host, base):
    monkeypatch.setenv("OLLAMA_HOST", host)
    httpx_mock.add_response(url=f"{base}/v1/systemone", json=OK)
    so.Client("ollama", model="m").ask("s", ONE)
    assert "authorization" not in httpx_mock.get_request().headers


def by_family(httpx_mock, extraction):
    def respond(request):
        if json.loads(request.content)["model"] == "clairic":
            return extraction
        usage = {"input_tokens": 5, "output_tokens": 2, "cost": 0.25}
        return httpx.Response(200, json=reply({"q": YES}, model="decider", usage=usage, state_text="other text"))

    httpx_mock.add_callback(respond, is_reusable=True)


@pytest.mark.parametrize("provider", ["bkper", "cloudflare"])
def test_a_mixed_set_is_split_and_merged(make_client, httpx_mock, provider):
    name = value("text", "Ann", guess="Ann", span=[4, 7])
    usage = {"input_tokens": 10, "output_tokens": 1, "cost": 0.5}
    by_family(
        httpx_mock, httpx.Response(200, json=reply({"name": name}, usage=usage, truncated=False, state_text="by: Ann"))
    )
    response = make_client(provider, api_key="k").ask({"by": "Ann"}, MIXED)
    assert list(response.values.items()) == [("name", "Ann"), ("q", True)]
    assert response["name"].span == so.Span(4, 7, "Ann")
    assert (response.usage.input_tokens, response.usage.output_tokens, response.usage.cost) == (15, 3, 0.75)
    assert (response.model, response.truncated, len(response.replies)) == ("decider", None, 2)


def test_if_one_half_fails_the_error_has_the_other(make_client, httpx_mock):
    by_family(httpx_mock, httpx.Response(400, json=error_body("context_length_exceeded")))
    with pytest.raises(so.InputTooLargeError) as caught:
        make_client("bkper", api_key="k").ask("s", MIXED)
    assert [paid.model for paid in caught.value.replies] == ["decider"]


def test_if_one_half_is_truncated_the_whole_is(make_client, httpx_mock):
    by_family(httpx_mock, httpx.Response(200, json=reply({"name": value("text", None)}, truncated=True)))
    with pytest.raises(so.TruncatedError) as caught:
        make_client("bkper", api_key="k").ask("s", MIXED)
    assert list(caught.value.response) == ["name", "q"]


def test_a_single_name_never_splits_and_a_missing_one_is_refused(make_client, httpx_mock):
    client = make_client("bkper", api_key="k")
    with pytest.raises(so.ConfigError, match="'name'"):
        client.ask("s", MIXED, model={"decision": "jev"})
    httpx_mock.add_response(status_code=400, json=error_body("unsupported_question_type", "questions.name.type"))
    with pytest.raises(so.UnsupportedQuestionTypeError):
        client.ask("s", MIXED, model="jev")
    assert list(sent(httpx_mock)["questions"]) == ["name", "q"]


def test_typesafe_uploads_assets_as_multipart_with_its_header(make_client, httpx_mock):
    httpx_mock.add_response(json=OK, is_reusable=True)
    client, image = make_client("typesafe", api_key="k"), so.Image(PNG)
    for state in ("plain", [image], [image]):
        client.ask(state, ONE)
    plain, upload, again = httpx_mock.get_requests()
    assert "typesafe-danger-zone-images" not in plain.headers
    assert upload.headers["typesafe-danger-zone-images"] == "true"
    assert upload.content == again.content
    head = f"content-type: {upload.headers['content-type']}\r\n\r\n".encode()
    request, part = email.message_from_bytes(head + upload.content).get_payload()
    asset = json.loads(request.get_payload())["assets"][str(image)]
    assert request.get_param("name", header="content-disposition") == "request"
    assert asset == {"type": "image", "format": "png", "part": part.get_param("name", header="content-disposition")}
    assert part.get_payload(decode=True) == PNG


def test_typesafe_sets_its_header_for_a_box(httpx_mock):
    httpx_mock.add_response(status_code=400, match_headers={"TypeSafe-Danger-Zone-Images": "true"})
    with pytest.raises(so.InvalidRequestError):
        so.Client("typesafe", api_key="k").ask("s", {"q": so.Box()})


@pytest.mark.parametrize(("provider", "prefix"), [("cloudflare", "data:image/{};base64,"), ("ollama", "")])
def test_images_go_in_a_list_and_are_named_by_position(make_client, httpx_mock, provider, prefix):
    httpx_mock.add_response(json=OK)
    first, second = so.Image(JPEG), so.File(PNG)
    question = {"q": so.Noul(f"Is it like {second}?", {"true": first})}
    make_client(provider, api_key="k", model="clef").ask({"photo": first}, question, assets=[second])
    assert sent(httpx_mock) == {
        "model": "clef",
        "state": {"photo": "[image 1]"},
        "questions": {
            "q": {"type": "noul", "instructions": "Is it like [image 2]?", "criteria": {"true": "[image 1]"}}
        },
        "images": [
            prefix.format(kind) + base64.b64encode(data).decode() for kind, data in (("jpeg", JPEG), ("png", PNG))
        ],
    }


@pytest.mark.parametrize(
    ("provider", "arguments", "param"),
    [
        ("sglang", {"reference_date": "2026-01-01"}, "reference_date"),
        ("ollama", {"reference_date": "2026-01-01"}, "reference_date"),
        ("ollama", {"state": "<f>", "assets": {"<f>": so.File(b"%PDF-1")}}, "assets.<f>"),
    ],
)
def test_what_a_provider_would_drop_is_refused(make_client, provider, arguments, param):
    client = make_client(provider, base_url=URL, model="clairic")
    with pytest.raises(so.UnsupportedParameterError) as caught:
        client.ask(**{"state": "s", "questions": ONE, **arguments})
    assert caught.value.param == param


def test_clairic_takes_fields_and_strings(make_client, httpx_mock):
    answers = {"who": value("text", "é", guess="é", span=[6, 7]), "n": estimate(1, 1, 1, quantiles=[1] * 99)}
    httpx_mock.add_response(url=CLOUDFLARE + "clairic", json={"result": reply(answers), "success": True, "errors": []})
    questions = {"who": so.Text({"find": "name"}), "n": so.Estimate(min=0, max=9, quantiles=True)}
    client = make_client("cloudflare", api_key="k", model="@cf/cloudflare/clairic", validation="strict")
    response = client.ask({"a": "é"}, questions, reference_date="2026-01-02", extra_body={"options": {"x": 1}})
    assert sent(httpx_mock) == {
        "model": "clairic",
        "state": '{"a":"é"}',
        "reference_date": "2026-01-02",
        "fields": {
            "who": {"type": "text", "instructions": '{"find":"name"}'},
            "n": {"type": "estimate", "min": 0, "max": 9},
        },
        "options": {"x": 1, "return_state_text": True, "include_quantiles": True},
    }
    assert response["who"].span.text == "é"
    assert response.replies[0].state_text == '{"a":"é"}'


REPEATS = listing(["Ann", "Bo"], spans=[[0, 3], [4, 6], [7, 10]])
FORECAST = so.Forecast(min=0, max=9, horizon=2)
ARRAYS = {"type": "forecast", "value": [2, 3], "median": [2, 3], "p10": [1, 1], "p90": [4, 5]}


@pytest.mark.parametrize(
    ("provider", "question", "wire", "field", "expected"),
    [
        ("bkper", so.List(), REPEATS, "value", ["Ann", "Bo", "Ann"]),
        ("cloudflare", so.List(), REPEATS, "value", ["Ann", "Bo", "Ann"]),
        ("cloudflare", so.List(), listing(["Bo"], spans=[[3, 6]]), "spans", [so.Span(4, 6, "Bo")]),
        ("cloudflare", so.Number(), value("number", 3, guess=3, p_null=0.7), "value", None),
        ("cloudflare", so.Number(null_threshold=0.95), value("number", None, guess=3), "value", 3),
        ("cloudflare", so.Text(), value("text", None, guess=None, span=[0, 0]), "span", None),
        ("cloudflare", so.Text(), value("text", "Ann", guess="Ann", span=[6, 10]), "span", so.Span(7, 10, "Ann")),
        ("cloudflare", so.Text(), value("text", "Cy", guess="Cy", span=[0, 2]), "span", None),
        ("cloudflare", so.Estimate(min=0, max=9), estimate(1, 2, 3, quantiles=[2] * 99), "quantiles", None),
        ("cloudflare", FORECAST, ARRAYS, "value", [2, 3]),
        ("cloudflare", FORECAST, {**ARRAYS, "steps": [spread(1, 2, 3, quantiles=[2] * 99)] * 2}, "value", [2, 2]),
    ],
)
def test_clairics_quirks_are_repaired_and_noted(make_client, httpx_mock, provider, question, wire, field, expected):
    httpx_mock.add_response(json=reply({"q": wire}))
    response = make_client(provider, api_key="k").ask("Ann Bo Ann", {"q": question})
    assert getattr(response["q"], field) == expected
    assert response["q"].raw == wire
    assert [violation.rule for violation in response.violations] == ["repaired"]


@pytest.mark.parametrize(
    ("provider", "question", "wire"),
    [
        ("typesafe", so.List(), REPEATS),
        ("cloudflare", so.List(), listing(["Ann"], spans=[[0, 3], [4, 6]])),
        ("cloudflare", so.Number(), value("number", None, p_null=0.1)),
        ("cloudflare", FORECAST, {**ARRAYS, "p90": [4]}),
    ],
)
def test_what_the_reply_cannot_explain_is_not_repaired(httpx_mock, provider, question, wire):
    httpx_mock.add_response(json=reply({"q": wire}))
    with pytest.raises(so.InvalidResponseError):
        so.Client(provider, api_key="k").ask("Ann Bo Ann", {"q": question})


@pytest.mark.parametrize(
    ("provider", "url", "body", "expected"),
    [
        (
            "bkper",
            "https://ai.bkper.app/v1/models",
            {"default_model": "chat", "data": [{"id": "chat"}, {"id": "jev", "question_types": ["noul"]}]},
            [("jev", ("noul",))],
        ),
        ("typesafe", "https://api.typesafe.ai/v1/models", {"models": [{"name": "jev"}]}, [("jev", None)]),
        (
            "openrouter",
            "https://openrouter.ai/api/v1/models?output_modalities=decisions",
            {"data": [{"id": "typesafe/jev", "name": "Jev"}]},
            [("typesafe/jev", None)],
        ),
        ("ollama", "http://localhost:11434/v1/models", {"object": "list", "data": None}, []),
    ],
)
def test_each_model_listing(make_client, httpx_mock, provider, url, body, expected):
    httpx_mock.add_response(method="GET", url=url, json=body)
    assert [(model.name, model.question_types) for model in make_client(provider, api_key="k").models()] == expected


def test_no_usable_model_listing(make_client, httpx_mock):
    with pytest.raises(so.ConfigError, match="no model list"):
        make_client("cloudflare", api_key="k").models()
    httpx_mock.add_response(html="<html>")
    with pytest.raises(so.InvalidResponseError, match="v1/models"):
        make_client(url=URL).models()
