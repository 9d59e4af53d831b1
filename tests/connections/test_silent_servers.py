"""What a server would ignore or cut without saying so never passes for an answer."""

import json

import httpx
import pytest
from support import OK, ONE, PNG, URL, YES, reply, sent, value

import systemone as so
from systemone.testing import FakeServer


@pytest.mark.parametrize("provider", ["bkper", "cloudflare"])
def test_the_date_goes_only_with_the_extraction_questions(make_client, httpx_mock, provider):
    def respond(request):
        body = json.loads(request.content)
        dates[body["model"]] = body.get("reference_date")
        return httpx.Response(200, json=reply({"d": value("date", None)}) if body["model"] == "clairic" else OK)

    dates = {}
    httpx_mock.add_callback(respond, is_reusable=True)
    make_client(provider, url=URL).ask("s", {**ONE, "d": so.Date()}, reference_date="2026-01-02")
    assert dates.pop("clairic") == "2026-01-02"
    assert list(dates.values()) == [None]


@pytest.mark.parametrize("provider", [None, "llamacpp", "bkper", "typesafe", "openrouter", "vercel", "cloudflare"])
def test_a_date_for_decisions_alone_is_refused(make_client, provider):
    with pytest.raises(so.UnsupportedParameterError, match="in the state"):
        make_client(provider, url=URL, model="m").ask("s", ONE, reference_date="1999-01-01")


def test_servers_that_follow_the_specification_get_a_date_for_decisions(httpx_mock):
    httpx_mock.add_response(json=OK, is_reusable=True)
    for provider in ("open-systemone", so.Provider("mine")):
        so.Client(provider, url=URL, model="m").ask("s", ONE, reference_date="1999-01-01")
        assert sent(httpx_mock)["reference_date"] == "1999-01-01"
    server = FakeServer({"q": True})
    server.client().ask([so.Image(PNG)], ONE, reference_date="1999-01-01")
    assert {"reference_date", "assets"} <= server.requests[0].keys()


def test_an_image_needs_a_named_server(make_client, httpx_mock):
    with pytest.raises(so.UnsupportedParameterError, match=r"llamacpp.*open-systemone"):
        make_client(base_url=URL, model="m").ask([so.Image(PNG)], ONE)
    httpx_mock.add_response(json=OK)
    make_client("llamacpp", base_url=URL).ask([so.Image(PNG)], ONE)
    assert sent(httpx_mock)["images"] == [f"data:image/png;base64,{so.Image(PNG).base64()}"]


@pytest.mark.parametrize(
    ("provider", "model", "window"),
    [
        ("cloudflare", "clef", 65_536),
        ("cloudflare", "@cf/cloudflare/clef-flash", 24_576),
        ("cloudflare", "clef-omni", 64_000),
        ("cloudflare", "clef-omni", 65_536),
        ("sglang", "Cloudflare/clef", 16_384),
    ],
)
def test_a_reply_that_fills_clefs_window_is_truncated(make_client, httpx_mock, tmp_path, provider, model, window):
    client = make_client(provider, url=URL, model=model, cache=tmp_path / "cache")
    for tokens in (window, window - 1):
        httpx_mock.add_response(json=reply({"q": YES}, usage={"input_tokens": tokens, "output_tokens": 0}))
    with pytest.raises(so.TruncatedError):
        client.ask("s", ONE)
    assert not client.ask("s", ONE).replies[0].cached


@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
@pytest.mark.parametrize(
    ("provider", "status", "body"),
    [
        ("llamacpp", 400, {"error": {"code": 400, "message": "Too big", "type": "exceed_context_size_error"}}),
        ("ollama", 400, {"error": "prompt of 9000 tokens is too long (input is never truncated)"}),
        ("cloudflare", 422, {"errors": [{"code": 3030, "message": "AiError: Request requires 70000 tokens"}]}),
        ("cloudflare", 400, {"errors": [{"code": 5021, "message": "AiError"}]}),
        ("openrouter", 400, {"error": {"code": 400, "metadata": {"error_type": "context_length_exceeded"}}}),
    ],
    ids=["llamacpp", "ollama", "cloudflare 3030", "cloudflare 5021", "openrouter"],
)
def test_too_long_an_input_is_its_rows_own_error(httpx_mock, provider, status, body, named):
    httpx_mock.add_response(status_code=status, json=body, is_reusable=True)
    outcomes = so.Client(provider if named else None, url=URL, model="m").map(map(str, range(25)), ONE)
    assert [type(outcome.error) for outcome in outcomes] == [so.InputTooLargeError] * 25
