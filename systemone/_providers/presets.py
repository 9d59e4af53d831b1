"""The providers that can be chosen by name. docs/vendors.md says what each was checked against."""

import contextlib
import functools
import importlib
import ipaddress
import os
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from systemone._providers.embedded import LOCAL
from systemone._providers.provider import Provider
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


class _Preset:
    """A provider whose dialect is imported on use, for a quicker start. `dialect` is its module and its class."""

    def __init__(self, dialect: str, name: str, url: str | Callable[[], str] | None = None, **settings: Any) -> None:
        self.name = name
        self._dialect = dialect
        self._settings: dict[str, Any] = {"url": url, **settings}
        self.provider: Callable[[], Provider] = functools.cache(self._build)

    def _build(self) -> Provider:
        module, _, kind = self._dialect.partition(".")
        dialect = getattr(importlib.import_module(f"systemone._dialects.{module}"), kind)()
        return Provider(self.name, dialect=dialect, **self._settings)


_PRESETS = (
    _Preset(
        "bkper.Bkper",
        "bkper",
        "https://ai.bkper.app/v1/systemone",
        key_variable="BKPER_TOKEN",
        model={"decision": "jev", "extraction": "clairic"},
    ),
    _Preset(
        "typesafe.TypeSafe",
        "typesafe",
        "https://api.typesafe.ai/v1/systemone",
        key_variable="TYPESAFE_API_KEY",
        model="jev-latest",
        request_id_header="x-typesafe-request-id",
    ),
    _Preset(
        "openrouter.OpenRouter",
        "openrouter",
        "https://openrouter.ai/api/v1/systemone",
        key_variable="OPENROUTER_API_KEY",
        model={"decision": "jev-latest", "extraction": "cloudflare/clairic"},
        request_id_header="x-generation-id",
        models_path="models?output_modalities=decisions",
    ),
    _Preset(
        "standard.Vercel",
        "vercel",
        "https://ai-gateway.vercel.sh/typesafe/v1/systemone",
        key_variable="AI_GATEWAY_API_KEY",
        model="typesafe-ai/jev",
        request_id_header="x-vercel-id",
    ),
    _Preset(
        "standard.Gateway",
        "databricks",
        _databricks_url,
        key_variable="DATABRICKS_TOKEN",
        model="system.ai.openjev-qwen35-4b",
        request_id_header="x-typesafe-request-id",
    ),
    _Preset(
        "cloudflare.Cloudflare",
        "cloudflare",
        _cloudflare_url,
        key_variable="CLOUDFLARE_API_TOKEN",
        model={"decision": "clef", "extraction": "clairic"},
        request_id_header="cf-ai-req-id",
        models_path=None,
    ),
    _Preset(
        "openai.OpenAI",
        "openai",
        "https://api.openai.com/v1/decisions",
        key_variable="OPENAI_API_KEY",
        model="gpt-6-luna",
        request_id_header="x-request-id",
    ),
    _Preset(
        "gemini.Gemini",
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/decisions",
        key_variable="GEMINI_API_KEY",
        model="gemini-decision-1",
        models_path="models?pageSize=1000",
    ),
    _Preset(
        "perplexity.Perplexity",
        "perplexity",
        "https://api.perplexity.ai/v1/decisions",
        key_variable="PERPLEXITY_API_KEY",
        model="pplx-decider-latest",
        request_id_header="x-request-id",
        models_path=None,
    ),
    _Preset(
        "litellm.LiteLLM",
        "litellm",
        request_id_header="x-litellm-call-id",
    ),
    _Preset(
        "vllm.VLLM",
        "vllm",
    ),
    _Preset(
        "ollama.Ollama",
        "ollama",
        _ollama_url,
    ),
    _Preset(
        "sglang.SGLang",
        "sglang",
    ),
    _Preset(
        "llamacpp.LlamaCpp",
        "llamacpp",
        model="default",  # it serves one model, and ignores the name
    ),
    _Preset("standard.Dialect", "open-systemone"),
)
PRESETS = {one.name: one.provider for one in _PRESETS} | {LOCAL.name: lambda: LOCAL}
"""For each name, a function that returns the provider."""
