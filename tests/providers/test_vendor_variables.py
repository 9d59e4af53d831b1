"""A preset goes where its vendor's own SDK goes."""

import contextlib

import httpx
import pytest
from support import ONE

import systemone as so

VENDORS = {
    "typesafe": ("TYPESAFE_BASE_URL", "TYPESAFE_API_KEY", "/v1/systemone"),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY", "/decisions"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "/v1beta/decisions"),
    "perplexity": ("PERPLEXITY_BASE_URL", "PERPLEXITY_API_KEY", "/v1/decisions"),
    "cloudflare": ("CLOUDFLARE_BASE_URL", "CLOUDFLARE_API_TOKEN", "/accounts/7/ai/run/@cf/cloudflare/clef"),
}


def refused(provider, **options):
    """Return the request that a call sends, and the error for its 401."""
    seen = []
    transport = httpx.MockTransport(lambda request: seen.append(request) or httpx.Response(401))
    with pytest.raises(so.AuthenticationError) as caught:
        so.Client(provider, transport=transport, **options).ask("s", ONE)
    return seen[0], str(caught.value)


@pytest.fixture(params=VENDORS)
def vendor(request, monkeypatch):
    url_variable, key_variable, _ = VENDORS[request.param]
    monkeypatch.setenv(url_variable, "http://127.0.0.1:9/gateway/")
    monkeypatch.setenv(key_variable, "the-gateways-key")
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "7")
    return request.param


def test_the_key_goes_to_the_gateway_and_an_error_names_the_variable(vendor):
    url_variable, _, path = VENDORS[vendor]
    request, message = refused(vendor)
    assert request.url == f"http://127.0.0.1:9/gateway{path}"
    assert any("the-gateways-key" in header for header in request.headers.values())
    assert message.endswith(f"The address is from {url_variable}.")


def test_an_argument_comes_first_and_the_gateways_key_is_withheld(vendor):
    url_variable, key_variable, _ = VENDORS[vendor]
    request, message = refused(vendor, base_url="http://127.0.0.1:7")
    assert request.url.port == 7
    assert not any("the-gateways-key" in header for header in request.headers.values())
    assert f"{key_variable} was withheld" in message and "api_key=" in message
    assert url_variable not in message and "Check the API key" not in message


def test_a_bad_address_names_its_variable(vendor, monkeypatch):
    monkeypatch.setenv(VENDORS[vendor][0], "gateway.example")
    with pytest.raises(so.ConfigError, match=VENDORS[vendor][0]):
        so.Client(vendor)


def test_a_pinned_model_is_asked(monkeypatch):
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "jev-1.13")
    assert b'"model":"jev-1.13"' in refused("typesafe", api_key="k")[0].content
    assert b'"model":"jev-1.14"' in refused("typesafe", api_key="k", model="jev-1.14")[0].content


def test_a_call_without_any_key_says_so():
    assert refused("llamacpp", base_url="http://127.0.0.1:9")[1].endswith("If the server needs one, pass api_key=.")


@pytest.mark.tools
@pytest.mark.parametrize("name", ["openai", "gemini"])
def test_the_vendors_own_sdk_goes_to_the_same_place(name, server, monkeypatch):
    import openai
    from google import genai

    async def refuse(exchange):
        paths.append(exchange.head.split()[1])
        exchange.respond(401, b"{}")

    paths, server.handler = [], refuse
    monkeypatch.setenv(VENDORS[name][0], f"http://127.0.0.1:{server.port}/gateway")
    monkeypatch.setenv(VENDORS[name][1], "the-gateways-key")
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", "v1beta")  # the version that the recordings are of
    with contextlib.suppress(Exception), openai.OpenAI() if name == "openai" else genai.Client() as theirs:
        theirs.decisions.create(model="m", input="s", questions=[] if name == "openai" else {})
    with pytest.raises(so.AuthenticationError):
        so.Client(name).ask("s", ONE)
    assert paths == [f"/gateway{VENDORS[name][2]}"] * 2
