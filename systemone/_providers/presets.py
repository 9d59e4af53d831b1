"""The providers that can be chosen by name. docs/vendors.md says what each was checked against.

Each imports its dialect when it is named, for a quicker start.
"""

import contextlib
import functools
import ipaddress
import os
from collections.abc import Callable
from urllib.parse import quote

from systemone._dialects.standard import Dialect, Gateway, Vercel
from systemone._providers.embedded import LOCAL
from systemone._providers.provider import HostedProvider, Provider
from systemone.errors import ConfigError

_OLLAMA_PORT = 11434  # Ollama's default


def environment(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _required(name: str) -> str:
    value = environment(name)
    if value is None:
        raise ConfigError(f"This provider's address depends on {name}. Set it, or pass url= and api_key=.")
    return value


def _databricks_url() -> str:
    host = _required("DATABRICKS_HOST").partition("?")[0].rstrip("/")
    if "://" not in host:
        host = f"https://{host}"
    return f"{host}/ai-gateway/typesafe/v1/systemone"


def _cloudflare_url() -> str:
    account = quote(_required("CLOUDFLARE_ACCOUNT_ID"), safe="")
    return f"https://api.cloudflare.com/client/v4/accounts/{account}/ai/run/@cf/cloudflare/{{model}}"


def _ollama_url() -> str:
    address = (environment("OLLAMA_HOST") or "localhost").rstrip("/")
    if "://" not in address:  # as Ollama reads it: a host, a port or both
        host, slash, path = address.partition("/")
        with contextlib.suppress(ValueError):
            host = f"[{ipaddress.IPv6Address(host)}]"
        has_port = ":" in host.rpartition("]")[2]  # the colons of an IPv6 address are inside its brackets
        if host.startswith(":"):
            host = f"localhost{host}"
        if not has_port:
            host = f"{host}:{_OLLAMA_PORT}"
        address = f"http://{host}{slash}{path}"
    return f"{address.removesuffix('/v1')}/v1/systemone"


def _bkper() -> Provider:
    from systemone._dialects.bkper import Bkper

    return Provider(
        "bkper",
        "https://ai.bkper.app/v1/systemone",
        key_variable="BKPER_TOKEN",
        model={"decision": "jev", "extraction": "clairic"},
        dialect=Bkper(),
    )


def _typesafe() -> Provider:
    from systemone._dialects.typesafe import TypeSafe

    return HostedProvider(
        "typesafe",
        "https://api.typesafe.ai/v1/systemone",
        key_variable="TYPESAFE_API_KEY",
        model="jev-latest",
        request_id_header="x-typesafe-request-id",
        base_url_variable="TYPESAFE_BASE_URL",
        default_base_url="https://api.typesafe.ai",
        model_variable="TYPESAFE_DEFAULT_MODEL",
        dialect=TypeSafe(),
    )


def _openrouter() -> Provider:
    from systemone._dialects.openrouter import OpenRouter

    return Provider(
        "openrouter",
        "https://openrouter.ai/api/v1/systemone",
        key_variable="OPENROUTER_API_KEY",
        model={"decision": "jev-latest", "extraction": "cloudflare/clairic"},
        request_id_header="x-generation-id",
        models_path="models?output_modalities=decisions",
        dialect=OpenRouter(),
    )


def _vercel() -> Provider:
    return Provider(
        "vercel",
        "https://ai-gateway.vercel.sh/typesafe/v1/systemone",
        key_variable="AI_GATEWAY_API_KEY",
        model="typesafe-ai/jev",
        request_id_header="x-vercel-id",
        dialect=Vercel(),
    )


def _databricks() -> Provider:
    return Provider(
        "databricks",
        _databricks_url,
        key_variable="DATABRICKS_TOKEN",
        model="system.ai.openjev-qwen35-4b",
        request_id_header="x-typesafe-request-id",
        dialect=Gateway(),
    )


def _cloudflare() -> Provider:
    from systemone._dialects.cloudflare import Cloudflare

    return HostedProvider(
        "cloudflare",
        _cloudflare_url,
        key_variable="CLOUDFLARE_API_TOKEN",
        model={"decision": "clef", "extraction": "clairic"},
        request_id_header="cf-ai-req-id",
        models_path=None,
        base_url_variable="CLOUDFLARE_BASE_URL",
        default_base_url="https://api.cloudflare.com/client/v4",
        dialect=Cloudflare(),
    )


def _openai() -> Provider:
    from systemone._dialects.openai import OpenAI

    return HostedProvider(
        "openai",
        "https://api.openai.com/v1/decisions",
        key_variable="OPENAI_API_KEY",
        model="gpt-6-luna",
        request_id_header="x-request-id",
        base_url_variable="OPENAI_BASE_URL",
        default_base_url="https://api.openai.com/v1",
        dialect=OpenAI(),
    )


def _gemini() -> Provider:
    from systemone._dialects.gemini import Gemini

    return HostedProvider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/decisions",
        key_variable="GEMINI_API_KEY",
        model="gemini-decision-1",
        models_path="models?pageSize=1000",
        base_url_variable="GOOGLE_GEMINI_BASE_URL",
        default_base_url="https://generativelanguage.googleapis.com",
        dialect=Gemini(),
    )


def _perplexity() -> Provider:
    from systemone._dialects.perplexity import Perplexity

    return HostedProvider(
        "perplexity",
        "https://api.perplexity.ai/v1/decisions",
        key_variable="PERPLEXITY_API_KEY",
        model="pplx-decider-latest",
        request_id_header="x-request-id",
        models_path=None,
        base_url_variable="PERPLEXITY_BASE_URL",
        default_base_url="https://api.perplexity.ai",
        dialect=Perplexity(),
    )


def _litellm() -> Provider:
    from systemone._dialects.litellm import LiteLLM

    return Provider("litellm", request_id_header="x-litellm-call-id", dialect=LiteLLM())


def _vllm() -> Provider:
    from systemone._dialects.vllm import VLLM

    return Provider("vllm", dialect=VLLM())


def _ollama() -> Provider:
    from systemone._dialects.ollama import Ollama

    return Provider("ollama", _ollama_url, dialect=Ollama())


def _sglang() -> Provider:
    from systemone._dialects.sglang import SGLang

    return Provider("sglang", dialect=SGLang())


def _llamacpp() -> Provider:
    from systemone._dialects.llamacpp import LlamaCpp

    # It serves one model, and ignores the name.
    return Provider("llamacpp", model="default", dialect=LlamaCpp())


def _open_systemone() -> Provider:
    return Provider("open-systemone", dialect=Dialect())


def _local() -> Provider:
    return LOCAL


_BUILDERS = {
    "bkper": _bkper,
    "typesafe": _typesafe,
    "openrouter": _openrouter,
    "vercel": _vercel,
    "databricks": _databricks,
    "cloudflare": _cloudflare,
    "openai": _openai,
    "gemini": _gemini,
    "perplexity": _perplexity,
    "litellm": _litellm,
    "vllm": _vllm,
    "ollama": _ollama,
    "sglang": _sglang,
    "llamacpp": _llamacpp,
    "open-systemone": _open_systemone,
    "local": _local,
}
PRESETS: dict[str, Callable[[], Provider]] = {name: functools.cache(build) for name, build in _BUILDERS.items()}
"""For each name, a function that returns the provider."""
