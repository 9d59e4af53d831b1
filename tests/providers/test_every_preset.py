"""One promise for every preset: what a call has reaches the wire in the form that the server reads, or is refused."""

import email
import json

import pytest
from support import PNG, URL

import systemone as so

MEDIA = {
    "image": so.Image(PNG),
    "pdf": so.File(b"%PDF-1.7"),
    "audio": so.File(b"RIFF", "audio/wav"),
    "video": so.File(b"ftyp", "video/mp4"),
}
# Where each server reads an asset: a path into the request, and the form of the bytes there.
INLINE = ("assets.*.data_base64", "{base64}")
ANY_INLINE = dict.fromkeys(MEDIA, INLINE)
DATA_URL = "data:{type};base64,{base64}"
IMAGES = {"image": ("images.0", DATA_URL)}
OMNI = IMAGES | {"audio": ("audio.0", DATA_URL), "video": ("videos.0", DATA_URL)}
PDF_PART = ("state.2.file.file_data", DATA_URL)
OMNI_PARTS = {
    "image": INLINE,
    "audio": ("state.2.input_audio.data", "{base64}"),
    "video": ("state.2.video_url.url", DATA_URL),
}

# The preset, the model, the family to ask it, where it reads each kind of asset, and whether it takes a date.
PRESETS = [
    ("bkper", "jev", "decision", ANY_INLINE, False),
    ("bkper", "clairic", "extraction", ANY_INLINE, True),
    ("typesafe", "jev-latest", "decision", dict.fromkeys(MEDIA, ("multipart", "")), False),
    ("openrouter", "jev-latest", "decision", {"image": INLINE}, False),
    ("openrouter", "cloudflare/clef", "decision", {"image": INLINE}, False),
    ("openrouter", "cloudflare/clairic", "extraction", {"image": INLINE}, True),
    ("openrouter", "cloudflare/clef-omni", "decision", OMNI_PARTS, False),
    ("openrouter", "google/gemini-decision-1", "decision", OMNI_PARTS | {"pdf": PDF_PART}, False),
    ("vercel", "typesafe-ai/jev", "decision", ANY_INLINE, False),
    ("databricks", "m", "decision", ANY_INLINE, False),
    ("cloudflare", "clef", "decision", IMAGES, False),
    ("cloudflare", "clef-omni", "decision", OMNI, False),
    ("cloudflare", "typesafe/jev", "decision", {}, False),
    ("cloudflare", "clairic", "extraction", IMAGES | {"pdf": ("documents.0", DATA_URL)}, True),
    ("openai", "gpt-6-luna", "decision", {"image": ("input.0.content.1.image_url", DATA_URL)}, False),
    ("gemini", "gemini-decision-1", "decision", dict.fromkeys(MEDIA, ("input.1.data", "{base64}")), False),
    ("perplexity", "m", "decision", {"image": ("state.1.image_url.url", DATA_URL)}, False),
    ("litellm", "m", "decision", OMNI, False),
    ("litellm", "m", "extraction", IMAGES, True),
    ("vllm", "m", "decision", IMAGES, False),
    ("ollama", "m", "decision", {"image": ("images.0", "{base64}")}, False),
    ("sglang", "m", "decision", {"image": ("images.0", "{base64}")}, False),
    ("llamacpp", "m", "decision", IMAGES, False),
    ("open-systemone", "m", "decision", ANY_INLINE, True),
    (None, "m", "decision", {}, False),
]
QUESTIONS = {
    "decision": {
        "a": so.Noul("MARK-1", {"true": "MARK-2", "false": {"deep": "MARK-3"}}),
        "b": so.Choice({"deep": "MARK-4"}, {"MARK-5": "MARK-6", "MARK-7": None}),
        "c": so.Score("MARK-8", ["MARK-9", ["MARK-10"]]),
    },
    "extraction": {
        "a": so.Number({"deep": "MARK-1"}, unit="MARK-2"),
        "b": so.Estimate("MARK-3", min=0, max=9, unit="MARK-4"),
    },
}


@pytest.fixture(params=PRESETS, ids=lambda row: f"{row[0]} {row[1]}")
def preset(request):
    return request.param


@pytest.fixture
def send(preset, httpx_mock):
    """Returns the request that a call makes."""

    def send_one(state="s", questions=None, **options):
        provider, model, family, _, _ = preset
        httpx_mock.add_response(status_code=418, is_optional=True)
        client = so.Client(provider, url=URL, model=model, api_key="the-key", headers={"X-Mine": "yes"})
        with pytest.raises(so.UnexpectedStatusError):
            client.ask(state, questions or QUESTIONS[family], **options)
        return httpx_mock.get_request()

    return send_one


def at(data, path):
    for step in path.split("."):
        data = next(iter(data.values())) if step == "*" else data[int(step) if step.isdigit() else step]
    return data


def test_the_table_has_every_preset():
    with pytest.raises(so.ConfigError) as caught:
        so.Client("?")
    named = str(caught.value).partition("one of ")[2].partition(", an so.Provider")[0]
    assert set(named.split(", ")) == {row[0] for row in PRESETS} - {None} | {"local"}


@pytest.mark.parametrize("kind", MEDIA)
@pytest.mark.parametrize("place", ["state", "question"])
def test_an_asset(preset, send, kind, place):
    asset, builder = MEDIA[kind], so.Noul if preset[2] == "decision" else so.Text
    arguments = {"state": {"scan": asset}} if place == "state" else {"questions": {"a": builder(["Like", asset])}}
    if kind not in preset[3]:
        with pytest.raises(so.UnsupportedParameterError, match="assets"):
            send(**arguments)
        return
    request, (path, form) = send(**arguments), preset[3][kind]
    if path == "multipart":
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        assert email.message_from_bytes(head + request.content).get_payload()[1].get_payload(decode=True) == asset.data
    else:
        assert at(json.loads(request.content), path) == form.format(type=asset.media_type, base64=asset.base64())


def test_a_reference_date(preset, send):
    if preset[4]:
        assert json.loads(send(reference_date="2026-01-02").content)["reference_date"] == "2026-01-02"
    else:
        with pytest.raises(so.UnsupportedParameterError, match="reference_date"):
            send(reference_date="2026-01-02")


def test_every_setting_and_option(preset, send):
    request = send({"deep": ["MARK-0"]}, extra_body={"seed": 7})
    body = json.loads(request.content)
    marks = json.dumps([question.to_dict() for question in QUESTIONS[preset[2]].values()]).count("MARK-")
    assert [number for number in range(marks + 1) if f"MARK-{number}" not in request.content.decode()] == []
    assert body.get("seed") == 7 or body["input"]["seed"] == 7
    assert (body["model"], request.headers["x-mine"]) == (preset[1], "yes")
    assert any(value.endswith("the-key") for value in request.headers.values())


def test_records(preset, send):
    questions = {"a": so.Records("?", {"item": so.Text()})}
    if preset[:2] == ("cloudflare", "clairic"):
        assert json.loads(send(questions=questions).content)["fields"]["a"]["items"]["type"] == "object"
    elif preset[0] in ("openai", "gemini"):
        with pytest.raises(so.UnsupportedQuestionTypeError, match="list"):
            send(questions=questions)
    else:
        assert b'"type":"list"' in send(questions=questions).content


@pytest.mark.parametrize("provider", ["openai", "gemini"])
@pytest.mark.parametrize("question", [so.Box("?"), so.Text(), so.Extension("a:b")])
def test_a_type_that_a_dialect_cannot_carry_is_refused(provider, question):
    with pytest.raises(so.UnsupportedQuestionTypeError) as caught:
        so.Client(provider, api_key="k").ask("s", {"a.b": question})
    assert caught.value.question == "a.b"
