"""The providers that can be chosen by name. docs/providers.md says what each was checked against."""

import contextlib
import ipaddress
import os
from urllib.parse import quote

from systemone._dialects.bkper import Bkper
from systemone._dialects.cloudflare import Cloudflare
from systemone._dialects.gemini import Gemini
from systemone._dialects.litellm import LiteLLM
from systemone._dialects.llamacpp import LlamaCpp
from systemone._dialects.ollama import Ollama
from systemone._dialects.openai import OpenAI
from systemone._dialects.openrouter import OpenRouter
from systemone._dialects.perplexity import Perplexity
from systemone._dialects.sglang import SGLang
from systemone._dialects.standard import Gateway, Vercel
from systemone._dialects.typesafe import TypeSafe
from systemone._dialects.vllm import VLLM
from systemone._providers.embedded import LOCAL
from systemone._providers.provider import Provider
from systemone.errors import ConfigError


def environment(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _required(name: str) -> str:
    value = environment(name)
    if value is None:
        raise ConfigError(f"This provider's address depends on {name}. Set it, or pass url= and api_key=.")
    return value


def _databricks_url() -> str:
    host = _required("DATABRICKS_HOST").partition("?")[0].rstrip("/")
    return f"{host if '://' in host else 'https://' + host}/ai-gateway/typesafe/v1/systemone"


def _cloudflare_url() -> str:
    account = quote(_required("CLOUDFLARE_ACCOUNT_ID"), safe="")
    return f"https://api.cloudflare.com/client/v4/accounts/{account}/ai/run/@cf/cloudflare/{{model}}"


def _ollama_url() -> str:
    address = (environment("OLLAMA_HOST") or "localhost").rstrip("/")
    if "://" not in address:  # as Ollama reads it: a host, a port or both
        host, slash, path = address.partition("/")
        with contextlib.suppress(ValueError):
            host = f"[{ipaddress.IPv6Address(host)}]"
        port = "" if ":" in host.rpartition("]")[2] else ":11434"
        address = f"http://{'localhost' if host.startswith(':') else ''}{host}{port}{slash}{path}"
    return f"{address.removesuffix('/v1')}/v1/systemone"


_PRESETS = (
    Provider(
        "bkper",
        "https://ai.bkper.app/v1/systemone",
        key_variable="BKPER_TOKEN",
        model={"decision": "jev", "extraction": "clairic"},
        dialect=Bkper(),
    ),
    Provider(
        "typesafe",
        "https://api.typesafe.ai/v1/systemone",
        key_variable="TYPESAFE_API_KEY",
        model="jev-latest",
        request_id_header="x-typesafe-request-id",
        dialect=TypeSafe(),
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1/systemone",
        key_variable="OPENROUTER_API_KEY",
        model={"decision": "jev-latest", "extraction": "cloudflare/clairic"},
        request_id_header="x-generation-id",
        models_path="models?output_modalities=decisions",
        dialect=OpenRouter(),
    ),
    Provider(
        "vercel",
        "https://ai-gateway.vercel.sh/typesafe/v1/systemone",
        key_variable="AI_GATEWAY_API_KEY",
        model="typesafe-ai/jev",
        request_id_header="x-vercel-id",
        dialect=Vercel(),
    ),
    Provider(
        "databricks",
        _databricks_url,
        key_variable="DATABRICKS_TOKEN",
        model="system.ai.openjev-qwen35-4b",
        dialect=Gateway(),
        request_id_header="x-typesafe-request-id",
    ),
    Provider(
        "cloudflare",
        _cloudflare_url,
        key_variable="CLOUDFLARE_API_TOKEN",
        model={"decision": "clef", "extraction": "clairic"},
        request_id_header="cf-ai-req-id",
        models_path=None,
        dialect=Cloudflare(),
    ),
    Provider(
        "openai",
        "https://api.openai.com/v1/decisions",
        key_variable="OPENAI_API_KEY",
        model="gpt-6-luna",
        request_id_header="x-request-id",
        dialect=OpenAI(),
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/decisions",
        key_variable="GEMINI_API_KEY",
        model="gemini-decision-1",
        models_path="models?pageSize=1000",
        dialect=Gemini(),
    ),
    Provider(
        "perplexity",
        "https://api.perplexity.ai/v1/decisions",
        key_variable="PERPLEXITY_API_KEY",
        model="pplx-decider-latest",
        request_id_header="x-request-id",
        models_path=None,
        dialect=Perplexity(),
    ),
    Provider("litellm", request_id_header="x-litellm-call-id", dialect=LiteLLM()),
    Provider("vllm", dialect=VLLM()),
    Provider("ollama", _ollama_url, dialect=Ollama()),
    Provider("sglang", dialect=SGLang()),
    Provider("llamacpp", model="default", dialect=LlamaCpp()),  # it serves one model, and ignores the name
    Provider("open-systemone"),
    LOCAL,
)
PRESETS = {provider.name: provider for provider in _PRESETS}
