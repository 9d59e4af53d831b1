"""Outside examples and recordings. They are not part of the project, so these tests skip where they are absent."""

import asyncio
import base64
import csv
import json
import re
import sys

import httpx
import pytest
from spec import follows
from support import ROOT, URL, sent

import systemone as so

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the outside corpus is not beside this checkout", allow_module_level=True)

PRESETS = ("bkper", "typesafe", "openrouter", "vercel", "cloudflare", "ollama")
EXAMPLES = list(csv.DictReader((CORPUS / "spec-examples" / "INDEX.tsv").read_text().splitlines(), delimiter="\t"))


def example(name):
    return json.loads((CORPUS / "spec-examples" / name).read_bytes())


def rows(name):
    return [json.loads(line) for line in (CORPUS / name).read_bytes().splitlines()]


@pytest.mark.parametrize("row", [row for row in EXAMPLES if row["request"] != "-"], ids=lambda row: row["file"])
def test_example_pairs(row):
    violations = so.validate(example(row["request"]), example(row["file"]))
    assert bool(violations) == (row["expect"] == "invalid"), violations


@pytest.mark.parametrize("row", EXAMPLES, ids=lambda row: row["file"])
def test_our_schema_agrees_with_the_examples(row):
    schema = {"request": "Request", "response": "Response", "error": "ErrorResponse"}[row["file"].split(".")[-2]]
    assert follows(schema, example(row["file"])) != row["rule_broken"].startswith("schema")


def client_for(make_client, row, **options):
    preset = row["provider"] if row["provider"] in PRESETS else None
    return make_client(preset, url=URL, api_key="test-key", retries=0, **options)


@pytest.mark.parametrize("row", rows("traffic.jsonl"))
def test_recordings_replay_through_their_presets(make_client, httpx_mock, row):
    request = dict(row["request"])
    quantiles = request.pop("options", {}).get("include_quantiles")
    questions = {
        name: {**question, "quantiles": True} if quantiles and question["type"] == "estimate" else question
        for name, question in (request.get("questions") or request["fields"]).items()
    }
    httpx_mock.add_response(json=row["response"])
    client = client_for(make_client, row, model=request["model"])
    response = client.ask(request["state"], questions, reference_date=request.get("reference_date"))
    assert list(response) == list(questions)
    assert {violation.rule for violation in response.violations} <= {"repaired", "legend"}
    body = sent(httpx_mock)
    body.pop("options", None)
    for field in request.get("fields", {}).values():
        if field["type"] in ("text", "number"):
            field.pop("null_threshold", None)  # Clairic no longer takes it
    assert body == {**request, "model": request["model"].rpartition("/cloudflare/")[2]}


@pytest.mark.parametrize("row", rows("errors.jsonl"))
def test_error_envelopes(make_client, httpx_mock, row):
    body = row["body"]
    text = body if isinstance(body, str) else json.dumps(body)
    httpx_mock.add_response(status_code=row["status"], headers=row["headers"], text=text)
    with pytest.raises(so.SystemOneError) as caught:
        client_for(make_client, row, model="m").ask("s", {"q": so.Noul()})
    expected = {
        401: so.AuthenticationError,
        403: so.AuthenticationError,
        404: so.NotFoundError,
        413: so.InputTooLargeError,
        429: so.RateLimitError,
        524: so.ServerError,
    }.get(row["status"], so.InputTooLargeError if "max_tokens" in text else so.InvalidRequestError)
    if re.search("expected one of|unknown question type|Input tag|literal_error", text):
        expected = so.UnsupportedQuestionTypeError
    assert type(caught.value) is expected
    assert len(str(caught.value)) < 350
    assert not set("{}\n") & set(str(caught.value))


@pytest.mark.parametrize("row", rows("models.jsonl"))
def test_model_listings(make_client, httpx_mock, row):
    httpx_mock.add_response(json=row["body"])
    entries = row["body"].get("models") or row["body"]["data"]
    assert [model.name for model in client_for(make_client, row).models()] == [
        e.get("id") or e["name"] for e in entries
    ]


def standard_questions(row):
    """Return the questions that a vendor's own request stands for."""
    questions = row["request"]["questions"]
    if row["provider"] == "openai":
        return {question["name"]: from_openai(question) for question in questions}
    return json.loads(json.dumps(questions).replace('_description"', '"'))


def from_openai(question):
    if question["type"] == "choice":
        criteria = {entry["value"]: entry.get("description") for entry in question["choices"]}
        return so.Choice(question["instructions"], criteria)
    if question["type"] == "score":  # one recording has an eleventh level, which is refused before sending
        return so.Score(question["instructions"], [entry.get("description", "") for entry in question["levels"][:10]])
    instructions, *sides = re.split(r"\n(?:Yes|No): ", question["instructions"])
    return so.Noul(instructions, dict(zip(("true", "false"), sides, strict=False)))


def expected_error(row):
    text = json.dumps(row["response"])
    by_words = {
        '"refusal"': so.RefusedError,
        "must be one of": so.UnsupportedQuestionTypeError,
        "union_tag_invalid": so.UnsupportedQuestionTypeError,
        "exceed_context_size_error": so.InputTooLargeError,
        "usage_limit_exceeded": so.BillingError,
    }
    by_status = {
        400: so.InvalidRequestError,
        401: so.AuthenticationError,
        404: so.NotFoundError,
        429: so.RateLimitError,
        501: so.ServerError,
    }
    return next((kind for words, kind in by_words.items() if words in text), by_status.get(row["status"]))


@pytest.mark.parametrize("row", rows("dialects.jsonl"))
def test_each_vendors_own_form_replays_through_its_preset(make_client, httpx_mock, row):
    httpx_mock.add_response(status_code=row["status"], headers=row["headers"], json=row["response"])
    client, request = make_client(row["provider"], url=URL, retries=0, validation="strict"), row["request"]
    if request is None:
        assert [model.context_window for model in client.models()] == [1024]
        return
    images = {}
    if "images" in request:
        images["<p>"] = so.Image(base64.b64decode(request["images"][0].partition(",")[2]))
    arguments = request.get("state", request.get("input")), standard_questions(row)
    if kind := expected_error(row):
        with pytest.raises(so.SystemOneError) as caught:
            client.ask(*arguments, model=request["model"])
        assert type(caught.value) is kind
        assert caught.value.question in arguments[1] or "questions" not in str(caught.value)
        return
    response = client.ask(*arguments, model=request["model"], assets=images)
    assert (list(response), response.request_id) == (list(arguments[1]), row["headers"].get("x-litellm-call-id"))
    # Gemini's own types write an option without a description as "", where its recordings have null.
    recorded = json.dumps(request).replace("<p>", "[image 1]")
    assert sent(httpx_mock) == json.loads(
        recorded.replace(": null", ': ""') if row["provider"] == "gemini" else recorded
    )


# By the words that mark each row: its error and its wait. The others have answers.
VENDOR_ERRORS = {
    '"refusal"': (so.RefusedError, None),
    "REFUSE this": (so.RefusedError, None),
    "retry in 20s": (so.RateLimitError, 20),
    "THROTTLE": (so.RateLimitError, 7),
    "BROKE": (so.BillingError, None),
    "DAILY": (so.BillingError, None),
    "UnsupportedParamsError": (so.UnsupportedParameterError, None),
    "union_tag_invalid": (so.UnsupportedQuestionTypeError, None),
    '"LONG"': (so.TruncatedError, None),
    "Invalid model name": (so.InvalidRequestError, None),
}


@pytest.mark.parametrize("row", rows("vendors.jsonl"))
def test_each_vendors_recording_gives_its_answer_or_its_error(make_client, httpx_mock, monkeypatch, row):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)  # or the recordings' tiny images would be enlarged
    httpx_mock.add_response(status_code=row["status"], headers=row["headers"], json=row["response"])
    request = row["request"] or {"model": "gemini-decision-1", "input": "s"}
    questions = standard_questions(row) if row["request"] else {"q": so.Noul()}
    assets = {name: so.Image(base64.b64decode(one["data_base64"])) for name, one in request.get("assets", {}).items()}
    client = make_client(row["provider"], url=URL, retries=0, validation="strict", model=request["model"])
    arguments = request.get("state", request.get("input")), questions
    options = {"reference_date": request.get("reference_date"), "assets": assets}
    if expected := next((error for words, error in VENDOR_ERRORS.items() if words in json.dumps(row)), None):
        with pytest.raises(so.SystemOneError) as caught:
            client.ask(*arguments, **options)
        assert (type(caught.value), caught.value.retry_after) == expected
    else:
        assert list(client.ask(*arguments, **options)) == list(questions)
        assert sent(httpx_mock) == request


def billed_recordings():
    for row in rows("traffic.jsonl") + rows("dialects.jsonl") + rows("vendors.jsonl"):
        request, response = row["request"], row["response"]
        if row["provider"] in ("llamacpp", "litellm") or not request or not isinstance(response, dict):
            continue  # those servers stood in front of made-up models
        usage = response.get("result", response).get("usage")
        if usage and re.search("jev|clef|clairic|luna|gemini", request["model"]):
            yield pytest.param(row, usage, id=request["model"])


@pytest.mark.parametrize(("row", "usage"), list(billed_recordings()))
def test_a_reservation_covers_each_recorded_bill(clock, row, usage):
    request = row["request"]
    tokens = sum(usage.get(f"{total}{side}_tokens") or 0 for total in ("", "total_") for side in ("input", "output"))
    if "input" in request:
        state, questions = request["input"], standard_questions(row)
    else:
        state, questions = request["state"], request.get("questions") or request["fields"]
    sent_at = []

    async def respond(request):
        sent_at.append(clock.now)
        await asyncio.sleep(1)
        return httpx.Response(400)

    async def ask_twice():
        transport = httpx.MockTransport(respond)
        client = so.AsyncClient(url=URL, model=request["model"], transport=transport, budget=so.Budget(tokens=tokens))
        await asyncio.gather(client.ask(state, questions), client.ask(state, questions), return_exceptions=True)

    clock.run(ask_twice())
    assert sent_at[1] - sent_at[0] >= 1, "the first request's reservation left room under a cap of its own bill"
