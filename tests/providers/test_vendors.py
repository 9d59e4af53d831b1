"""OpenAI, Gemini and the gateways, each in its own dialect."""

import json

import httpx
import pydantic
import pytest
from support import JPEG, OK, ONE, PNG, URL, YES, listing, reply, sent, spread, value

import systemone as so

PDF = so.File(b"%PDF-1.7")
PHOTO = so.Image(PNG)
DECISIONS = {
    "order.late": so.Noul({"ask": "Late?"}, {"true": "After the day", "false": ["on", "time"]}),
    "team": so.Choice("Which?", {"billing": {"for": "money"}, "other": None}),
    "level": so.Score("How bad?", ["mild", {"very": "bad"}]),
}
OPENAI_ANSWERS = [
    {"type": "predicate", "name": "order.late", "probability": 0.9},
    {
        "type": "choice",
        "name": "team",
        "choice": "other",
        "confidence": 0.6,
        "probabilities": [{"value": "billing", "probability": 0.2}, {"value": "other", "probability": 0.8}],
    },
    {
        "type": "score",
        "name": "level",
        "score": 0.25,
        "confidence": 0.5,
        "probabilities": [
            {"value": 0, "label": "0", "probability": 0.75},
            {"value": 1, "label": "1", "probability": 0.25},
        ],
    },
]
GEMINI_ANSWERS = {
    "order_late": {"type": "noul", "noul": 0.9, "confidence": 0.9},
    "team": {"type": "choice", "choice": "other", "confidence": 0.8, "probabilities": {"billing": 0.2, "other": 0.8}},
    "level": {
        "type": "score",
        "score": 0.25,
        "confidence": 0.75,
        "probabilities": {"0": 0.75, "1": 0.25},
        "legend": {"0": "mild", "1": '{"very":"bad"}'},
    },
}
VALUES = {"order.late": True, "team": "other", "level": 0.25}


def consumed(data):
    """Read the lazy iterables that pydantic makes for the vendor's types, which is what validates them."""
    if isinstance(data, dict):
        return {key: consumed(item) for key, item in data.items()}
    return data if isinstance(data, str) else [consumed(item) for item in data]


@pytest.mark.parametrize("state", ["text", {"photo": PHOTO}], ids=["text", "image"])
@pytest.mark.tools
def test_openai_requests_pass_its_own_types(make_client, httpx_mock, state):
    import openai.types

    httpx_mock.add_response(url="https://api.openai.com/v1/decisions", json=reply(OPENAI_ANSWERS))
    assert make_client("openai", api_key="k", validation="strict").ask(state, DECISIONS).values == VALUES
    body, adapter = sent(httpx_mock), pydantic.TypeAdapter(openai.types.DecisionCreateParams)
    assert consumed(adapter.validate_python(body)) == body  # so no field was unknown to it
    assert body["questions"][0]["instructions"] == '{"ask":"Late?"}\nYes: After the day\nNo: ["on","time"]'


@pytest.mark.parametrize("state", ["text", [PHOTO, PDF, so.File(b"RIFF", "audio/x-wav")]], ids=["text", "media"])
@pytest.mark.tools
def test_gemini_requests_pass_its_own_types(make_client, httpx_mock, state):
    from google.genai import decisions as gemini_types

    usage = {"total_input_tokens": 7, "total_tokens": 7}
    httpx_mock.add_response(match_headers={"x-goog-api-key": "k"}, json={"answers": GEMINI_ANSWERS, "usage": usage})
    response = make_client("gemini", api_key="k", validation="strict").ask(state, DECISIONS)
    assert (response.values, response.model, response.usage.input_tokens) == (VALUES, "gemini-decision-1", 7)
    assert "authorization" not in httpx_mock.get_request().headers
    body = sent(httpx_mock)
    assert gemini_types.CreateDecisionRequest.model_validate(body).model_dump(mode="json", exclude_none=True) == body
    assert list(body["questions"]["order_late"]["criteria"]) == ["true_description", "false_description"]


@pytest.mark.parametrize(
    "answers",
    [
        OPENAI_ANSWERS[:2],
        [*OPENAI_ANSWERS, OPENAI_ANSWERS[0]],
        [{**OPENAI_ANSWERS[0], "probability": 1.5}, *OPENAI_ANSWERS[1:]],
        [OPENAI_ANSWERS[0], {**OPENAI_ANSWERS[1], "choice": "billing"}, OPENAI_ANSWERS[2]],
        [None, 1, "x"],
    ],
    ids=["missing", "twice", "out of range", "unlikely choice", "junk"],
)
def test_the_same_rules_check_openais_answers(httpx_mock, answers):
    httpx_mock.add_response(json=reply(answers))
    with pytest.raises(so.InvalidResponseError):
        so.Client("openai", api_key="k").ask("s", DECISIONS)


def error(**fields):
    return {"error": {"message": "No", **fields}}


def wrapped(upstream, **fields):
    return error(message=f"litellm.APIError: VendorException - {json.dumps(upstream)}\n\nNo fallback.", **fields)


@pytest.mark.parametrize(
    ("provider", "status", "body", "kind", "param"),
    [
        ("openai", 400, error(param="questions[1].choices[0]"), so.InvalidRequestError, "questions.team.criteria"),
        ("openai", 400, error(code="content_filter", param="input[0]"), so.RefusedError, "state"),
        ("openai", 429, error(code="insufficient_quota"), so.BillingError, None),
        ("openai", 200, reply([{"type": "refusal", "name": "team"}]), so.RefusedError, "questions.team"),
        (
            "gemini",
            400,
            error(message="* CreateDecisionRequest.questions[order_late].noul.criteria: too long"),
            so.InvalidRequestError,
            "questions.order.late.criteria",
        ),
        ("gemini", 400, error(code="prohibited_content"), so.RefusedError, None),
        ("gemini", 200, {"prompt_feedback": {"block_reason": "safety"}}, so.RefusedError, None),
        ("gemini", 400, [error(code=400, message="API key not valid.")], so.AuthenticationError, None),
        ("perplexity", 400, error(message="Input exceeds the limit of 262144 tokens"), so.InputTooLargeError, None),
        ("vllm", 400, error(message="This model's maximum context length is 8"), so.InputTooLargeError, None),
        ("litellm", 429, wrapped(error(code="usage_limit_exceeded"), code="429"), so.BillingError, None),
        ("litellm", 429, error(provider_specific_fields={"code": "insufficient_quota"}), so.BillingError, None),
        ("litellm", 400, wrapped({"detail": {"error_type": "max_tokens_exceeded"}}), so.InputTooLargeError, None),
        ("litellm", 400, error(type="budget_exceeded", code="400"), so.BillingError, None),
        (
            "llamacpp",
            400,
            error(message='questions.team: "type" must be one of: noul'),
            so.UnsupportedQuestionTypeError,
            "questions.team",
        ),
        ("ollama", 422, {"error": "unknown question type 'x'"}, so.UnsupportedQuestionTypeError, None),
    ],
)
def test_errors_have_their_class_and_the_callers_own_names(
    make_client, httpx_mock, provider, status, body, kind, param
):
    httpx_mock.add_response(status_code=status, json=body)
    with pytest.raises(so.SystemOneError) as caught:
        make_client(provider, url=URL, model="m", retries=0).ask("s", DECISIONS)
    question = next((name for name in DECISIONS if name in (param or "")), None)
    assert (type(caught.value), caught.value.param, caught.value.question) == (kind, param, question)


@pytest.mark.parametrize(
    ("provider", "base", "key", "url", "header"),
    [
        ("openai", "https://gw.example/v1", "k", "https://gw.example/v1/decisions", "authorization"),
        ("openai", "https://r.openai.azure.com", "k", "https://r.openai.azure.com/openai/v1/decisions", "api-key"),
        (
            "openai",
            "https://r.openai.azure.com/openai/v1/",
            "eyJ.a.b",
            "https://r.openai.azure.com/openai/v1/decisions",
            "authorization",
        ),
        ("gemini", "https://gw.example/g/v1beta", "k", "https://gw.example/g/v1beta/decisions", "x-goog-api-key"),
        ("perplexity", "https://gw.example", "k", "https://gw.example/v1/decisions", "authorization"),
    ],
)
def test_base_url_gets_each_dialects_path_and_auth(httpx_mock, provider, base, key, url, header):
    httpx_mock.add_response(url=url, status_code=404)
    with pytest.raises(so.NotFoundError):
        so.Client(provider, base_url=base, api_key=key).ask("s", ONE)
    assert [name for name, text in httpx_mock.get_request().headers.items() if text.split()[-1] == key] == [header]


def test_a_mixed_set_works_on_openrouter(make_client, httpx_mock):
    answers = {
        "who": value("text", "Ann", span=[7, 10]),
        "things": listing(None),
        "next": {"type": "forecast", "steps": [spread(1, 2, 3)]},
    }
    httpx_mock.add_response(url="https://openrouter.ai/api/v1/systemone", json=OK)
    httpx_mock.add_response(url="https://openrouter.ai/api/alpha/extractions", json=reply(answers))
    questions = {**ONE, "who": so.Text(), "things": so.List(), "next": so.Forecast(min=0, max=9, horizon=1)}
    response = make_client("openrouter", api_key="k", validation="strict").ask({"by": "Ann"}, questions)
    assert response.values == {"q": True, "who": "Ann", "things": [], "next": [2]}
    body = json.loads(httpx_mock.get_request(url="https://openrouter.ai/api/alpha/extractions").content)
    assert (body["model"], body["state"]) == ("cloudflare/clairic", '{"by":"Ann"}')
    assert body["fields"]["next"]["interval"] == "step"


@pytest.mark.parametrize(
    ("model", "state", "expected"),
    [
        ("jev-latest", {"a": PHOTO}, {"a": str(PHOTO)}),
        ("cloudflare/clef", ["See", PHOTO], ["See", str(PHOTO)]),
        ("cloudflare/clef", {"a": PHOTO}, [{"a": "[image 1]"}, "[image 1]:", str(PHOTO)]),
    ],
    ids=["jev", "already an item", "nested"],
)
def test_openrouters_other_models_get_each_image_as_an_item(httpx_mock, model, state, expected):
    httpx_mock.add_response(json=OK)
    so.Client("openrouter", api_key="k", model=model).ask(state, ONE)
    assert (sent(httpx_mock)["state"], list(sent(httpx_mock)["assets"])) == (expected, [str(PHOTO)])


@pytest.fixture
def cloudflare(make_client, monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "acct")
    return make_client("cloudflare", api_key="k")


def test_jev_on_cloudflare_has_its_own_route_and_wrapper(cloudflare, httpx_mock):
    httpx_mock.add_response(
        url="https://api.cloudflare.com/client/v4/accounts/acct/ai/run",
        match_json={"model": "typesafe/jev", "input": {"state": "s", "questions": {"q": ONE["q"].to_dict()}}},
        json={"success": True, "result": {"state": "Completed", "result": OK}},
    )
    assert cloudflare.ask("s", ONE, model="typesafe/jev")["q"].value


def test_clairics_own_types_go_to_clairic(cloudflare, httpx_mock):
    def respond(request):
        body = json.loads(request.content)
        if body["model"] == "clef":
            return httpx.Response(200, json=OK)
        assert (body["fields"], body["reference_date"]) == ({"tax": {"type": "compute", "decimals": 2}}, "2026-01-02")
        return httpx.Response(200, json=reply({"tax": {"type": "compute", "value": 2.5}}))

    httpx_mock.add_callback(respond, is_reusable=True)
    questions = {**ONE, "tax": so.Extension("cloudflare:compute", {"decimals": 2})}
    assert cloudflare.ask("s", questions, reference_date="2026-01-02")["tax"].value["value"] == 2.5


def test_forbidden_names_are_mapped_and_mapped_back(cloudflare, httpx_mock):
    def respond(request):
        fields = json.loads(request.content)["fields"]
        asked = {alias: field.get("instructions", alias) for alias, field in fields.items()}
        return httpx.Response(200, json=reply({alias: value("text", name) for alias, name in asked.items()}))

    httpx_mock.add_callback(respond)
    names = ["total due", "total_due", "total/due", "1st", "総額", "合計", "x" * 70, "x" * 71]
    assert cloudflare.ask("s", {name: so.Text() for name in names}).values == {name: name for name in names}


def test_extracts_dotted_names_work_on_gemini(httpx_mock):
    httpx_mock.add_response(json={"answers": {"order_late": YES}})
    model = pydantic.create_model("Ticket", order=pydantic.create_model("Order", late=bool))
    assert so.Client("gemini", api_key="k").extract([so.Image(JPEG)], model).value.order.late is True


@pytest.mark.parametrize(
    ("provider", "entry"),
    [
        ("llamacpp", {"id": "m", "meta": {"n_ctx": 1024}}),
        ("vllm", {"id": "m", "max_model_len": 1024}),
        ("litellm", {"id": "m", "max_input_tokens": 1024}),
        ("gemini", {"name": "models/m", "inputTokenLimit": 1024}),
    ],
)
def test_models_have_their_context_size(httpx_mock, provider, entry):
    httpx_mock.add_response(json={"models": [entry]})
    assert [(model.name, model.context_window) for model in so.Client(provider, url=URL).models()] == [("m", 1024)]


def test_openrouter_is_asked_for_quantiles_beside_the_callers_own_routing(httpx_mock):
    httpx_mock.add_response(400)
    client = so.Client("openrouter", api_key="k", extra_body={"provider": {"zdr": True}})
    with pytest.raises(so.InvalidRequestError):
        client.ask("s", {"n": so.Estimate(min=0, max=1, quantiles=True)})
    assert sent(httpx_mock)["provider"] == {"zdr": True, "options": {"cloudflare": {"include_quantiles": True}}}


def test_a_date_without_a_confidence_is_read_on_openrouter(httpx_mock):
    answer = {"type": "date", "value": "2026-05-04", "guess": "2026-05-04", "p_null": 0.001}
    httpx_mock.add_response(json=reply({"due": answer}))
    due = so.Client("openrouter", api_key="k").ask("Due on 4 May 2026.", {"due": so.Date()})["due"]
    assert (due.value.isoformat(), due.confidence) == ("2026-05-04", 0)
