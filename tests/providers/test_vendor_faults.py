"""What is true of a model holds on every host, and a vendor's error keeps its class behind every gateway."""

import json

import httpx
import pytest
from support import FAST, ONE, PNG, URL, YES, choice, echo, reply, sent, value

import systemone as so
from systemone.testing import FakeServer


class OwnAuth(so.Dialect):
    def auth(self, key, url):
        return {"X-Key": key}


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def google(kind, **fields):
    return error(code=429, details=[{"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}])


FAULTS = [
    (400, {"detail": {"error_type": "max_tokens_exceeded"}}, so.InputTooLargeError, None),
    (400, error("Decision input exceeds the token limit.", code=None), so.InputTooLargeError, None),
    (400, error("The prompt does not fit the context length of 4096"), so.InputTooLargeError, None),
    (400, error("The input (9000 tokens) is longer than the model's context length"), so.InputTooLargeError, None),
    (429, error("Request too large for gpt-6-luna on tokens per min", type="tokens"), so.InputTooLargeError, None),
    (429, error(type="insufficient_quota", code="some_new_code"), so.BillingError, None),
    (429, error("Limit: 50 requests per day. Please retry in 7h12m3s"), so.BillingError, 25923),
    (429, google("QuotaFailure", violations=[{"quotaId": "RequestsPerDayPerProject-Free"}]), so.BillingError, None),
    (429, error("Your prepayment credits are depleted."), so.BillingError, None),
    (429, {"errors": [{"code": 4006, "message": "No."}]}, so.BillingError, None),
    (403, error("Key limit exceeded (monthly)", code=403), so.BillingError, None),
    (429, {"errors": [{"code": 3021, "message": "Too many."}]}, so.RateLimitError, None),
    (429, error("Limit: 15 requests per minute. Please retry in 20.5s."), so.RateLimitError, 20.5),
    (429, error("Limit on requests per day (RPD). Please try again in 864ms."), so.RateLimitError, 0.864),
    (429, google("RetryInfo", retryDelay="31s"), so.RateLimitError, 31),
    (400, error("The state exceeds nothing, and its context is fine."), so.InvalidRequestError, None),
]
WRAPPERS = {
    "bare": lambda status, body: (status, body),
    "as OpenRouter quotes": lambda status, body: (status, error(f"HTTP {status}: {json.dumps(body)}", code=status)),
    "under a 502": lambda status, body: (502, error(f"HTTP {status}: {json.dumps(body)}", code=502)),
    "in metadata": lambda status, body: (status, error("Provider error", metadata={"raw": json.dumps(body)})),
    "as LiteLLM quotes": lambda status, body: (status, error(f"litellm.APIError: Vendor - {json.dumps(body)}\n\nNo.")),
}


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize(("status", "body", "kind", "wait"), FAULTS)
def test_an_error_has_its_class_and_wait_on_every_host(wrap, status, body, kind, wait):
    status, body = WRAPPERS[wrap](status, body)
    transport = httpx.MockTransport(lambda _: httpx.Response(status, json=body))
    for provider in (None, "openrouter", "litellm", "gemini", "openai", so.Provider("own", dialect=OwnAuth())):
        with pytest.raises(so.SystemOneError) as caught:
            so.Client(provider, url=URL, model="m", retries=0, transport=transport).ask("s", ONE)
        assert (type(caught.value), caught.value.retry_after) == (kind, wait)


def test_litellm_passes_a_wait_on_under_its_own_header(httpx_mock):
    httpx_mock.add_response(status_code=429, headers={"llm_provider-retry-after": "700"})
    with pytest.raises(so.RateLimitError) as caught:
        so.Client("litellm", url=URL, model="m").ask("s", ONE)
    assert caught.value.retry_after == 700


def test_an_answer_that_litellm_leaves_out_was_refused(httpx_mock):
    httpx_mock.add_response(json=reply({"q": YES}))
    with pytest.raises(so.RefusedError) as caught:
        so.Client("litellm", url=URL, model="m").ask("s", {**ONE, "other": so.Noul()})
    assert caught.value.question == "other"


@pytest.mark.parametrize(
    ("provider", "model", "usage", "behind", "is_cut"),
    [
        ("vllm", "Cloudflare/clef-flash", {"input_tokens": 16_384}, "", True),
        ("vllm", "clef-omni", {"input_tokens": 64_000}, "", True),
        ("ollama", "clef:27b", {"input_tokens": 65_536}, "", True),
        ("litellm", "judge", {"input_tokens": 65_536}, "cloudflare/clef", True),
        (None, "laya", {"input_tokens": 512, "truncated": True}, "", True),
        (None, "laya", {"input_tokens": 512, "state_tokens_dropped": 9}, "", True),
        (None, "laya", {"input_tokens": 512, "truncated": False, "state_tokens_dropped": 0}, "", False),
        ("litellm", "judge", {"input_tokens": 65_536}, "typesafe/jev-latest", False),
        ("bkper", "clef-flash", {"input_tokens": 16_384}, "", False),
    ],
)
def test_a_silent_cut_is_noticed(httpx_mock, provider, model, usage, behind, is_cut):
    httpx_mock.add_response(json=reply({"q": YES}, model=model, usage=usage), headers={"x-litellm-model-name": behind})
    client = so.Client(provider, url=URL, model=model, allow_truncation=True)
    assert bool(client.ask("s", ONE).truncated) == is_cut


def last_option(request):
    answers = {}
    for name, question in json.loads(request.content)["questions"].items():
        labels = list(question["criteria"])
        answers[name] = choice(labels[-1], {label: int(label == labels[-1]) for label in labels})
    return httpx.Response(200, json=reply(answers))


def everything_sent(httpx_mock):
    return [json.loads(request.content)["questions"] for request in httpx_mock.get_requests()]


@pytest.mark.parametrize("provider", ["bkper", "openrouter", "litellm", "vllm", None])
@pytest.mark.parametrize("model", ["clef", "cloudflare/clairic", "gemini-decision-1"])
def test_names_are_mapped_on_every_host(httpx_mock, provider, model):
    httpx_mock.add_callback(last_option, is_reusable=True)
    questions = {"descrição": so.Choice(None, ["a", "b"]), "pick": so.Pick("?", ["a", "b", "c"], group=2)}
    assert so.Client(provider, url=URL, model=model).ask("s", questions).values == {"descrição": "b", "pick": "a"}
    assert all(name.isascii() and "#" not in name for asked in everything_sent(httpx_mock) for name in asked)


@pytest.mark.parametrize("provider", ["gemini", "litellm"])
@pytest.mark.parametrize("kind", [so.Choice, so.Pick])
def test_long_labels_work_on_gemini(httpx_mock, provider, kind):
    httpx_mock.add_callback(last_option)
    labels = ["short", "x" * 200 + "1", "x" * 200 + "2"]
    answer = so.Client(provider, url=URL, model="gemini-decision-1").ask("s", {"q": kind("?", labels)})["q"]
    assert (answer.value, list(answer.probabilities)) == (labels[2], labels)
    [asked] = sent(httpx_mock)["questions"].values()
    assert max(map(len, asked["criteria"])) <= 128 and list(asked["criteria"].values())[1:] == labels[1:]


@pytest.mark.parametrize("provider", ["vllm", "ollama"])
def test_65_questions_are_split(httpx_mock, provider):
    httpx_mock.add_callback(echo, is_reusable=True)
    so.Client(provider, url=URL, model="m").ask("s", {f"q{number}": so.Noul() for number in range(65)})
    assert sorted(map(len, everything_sent(httpx_mock))) == [32, 33]


def test_ollama_gets_text_criteria_and_tev1_at_most_24_options(httpx_mock):
    httpx_mock.add_callback(last_option, is_reusable=True)
    options = {str(number): {"number": number} for number in range(26)}
    assert so.Client("ollama", model="tev1:4b").ask("s", {"q": so.Pick("?", options)})["q"].value == "25"
    criteria = [question["criteria"] for asked in everything_sent(httpx_mock) for question in asked.values()]
    assert max(map(len, criteria)) <= 24 and criteria[0]["0"] == '{"number":0}'


def test_jev_gets_its_images_as_assets_through_litellm(httpx_mock):
    httpx_mock.add_callback(echo, match_headers={"TypeSafe-Danger-Zone-Images": "true"})
    so.Client("litellm", url=URL, model="jev").ask([so.Image(PNG)], ONE)
    assert "assets" in sent(httpx_mock) and "images" not in sent(httpx_mock)


@pytest.mark.parametrize("provider", ["cloudflare", "bkper", "openrouter"])
def test_an_ambiguous_date_on_clairic_leaves_the_other_answers(httpx_mock, provider):
    flags = {"valid": False, "complete": True, "failure_reason": "invalid_printed_temporal"}
    answers = {"due": {"type": "date", "value": None, **flags}, "total": value("number", 5, valid=True, complete=True)}
    httpx_mock.add_response(json=reply(answers, truncated=True))
    response = so.Client(provider, url=URL, model="clairic").ask("03/04/2027", {"due": so.Date(), "total": so.Number()})
    assert (response.values, response["due"].sureness) == ({"due": None, "total": 5}, 0)
    assert [(note.rule, note.path) for note in response.violations] == [("ambiguous", "answers.due.value")]


IMAGE = so.Image(PNG)


@pytest.mark.parametrize("provider", ["bkper", "cloudflare"])
@pytest.mark.parametrize(
    ("text", "is_error"),
    [(str(IMAGE), True), (str(IMAGE)[9:30], True), ("[image 1]", True), ("image 1", True), (str(IMAGE)[9:11], False)],
)
def test_a_placeholder_is_no_answer(httpx_mock, provider, text, is_error):
    httpx_mock.add_response(json=reply({"q": value("text", text, guess=text)}))
    client = so.Client(provider, url=URL, model="clairic", validation="lenient")
    violations = client.ask({"scan": IMAGE}, {"q": so.Text()}).violations
    assert [(one.rule, one.severity) for one in violations] == [("placeholder", "error")] * is_error


def test_a_short_part_of_a_placeholder_is_known_by_its_span(httpx_mock):
    httpx_mock.add_response(json=reply({"q": value("text", "asset", guess="asset", span=[3, 8])}))
    with pytest.raises(so.InvalidResponseError, match="placeholder") as caught:
        so.Client("bkper", url=URL).ask(IMAGE, {"q": so.Text()})
    assert caught.value.question == "q"
    assert FakeServer({"q": "asset"}).client().ask(IMAGE, {"q": so.Text()})["q"].span is None


def test_openrouter_gives_a_refusal_as_a_502(make_client, httpx_mock):
    httpx_mock.add_response(502, json={"error": {"code": 502, "message": 'OpenAI refused to answer question "q"'}})
    backup = make_client(url=URL, model="backup")
    with pytest.raises(so.RefusedError):
        make_client("openrouter", api_key="key").with_fallback(backup).ask("x", ONE)
    assert len(httpx_mock.get_requests()) == 1


def test_a_499_is_retried_on_openrouter_alone(make_client, httpx_mock):
    httpx_mock.add_response(499, is_reusable=True)
    for provider, attempts in (("openrouter", 3), ("bkper", 1)):
        with pytest.raises(so.SystemOneError) as caught:
            make_client(provider, api_key="key", retries=FAST).ask("x", ONE)
        assert caught.value.attempts == attempts
