"""Reads a provider's list of models."""

from dataclasses import dataclass, field
from typing import Any

from systemone._json import JsonObject

_CONTEXT_FIELDS = ("context_window", "context_length", "max_model_len", "max_input_tokens", "inputTokenLimit")


@dataclass(frozen=True)
class ModelInfo:
    """A model on offer. What the provider does not say is `None`.

    Attributes:
        name: What to pass as `model=`.
        description: The provider's words about it.
        question_types: The types that it answers, such as `"noul"`.
        context_window: How many tokens it reads.
        raw: Its entry in the provider's list.

    Example:
        names = [model.name for model in client.models()]
    """

    name: str
    description: str | None = None
    question_types: tuple[str, ...] | None = None
    context_window: int | None = None
    raw: JsonObject = field(default_factory=dict, repr=False)


def read_listing(body: Any) -> list[ModelInfo] | None:
    """Return the models in a reply, or `None` if it is no list of models."""
    if not isinstance(body, dict):
        return None
    entries = body.get("data", body.get("models"))
    if entries is None and body.get("object") == "list":
        entries = []  # Ollama's null, when nothing has been pulled
    if not isinstance(entries, list) or not all(map(_name, entries)):
        return None
    models = [_model(entry) for entry in entries]
    # A list that gives question types also has language models, which have none and cannot be asked.
    askable = [model for model in models if model.question_types]
    return askable or models


def _name(entry: Any) -> Any:
    if isinstance(entry, dict):
        return _field(entry, "id", str) or _field(entry, "name", str)
    return None


def _field(entry: JsonObject, name: str, kind: type) -> Any:
    return entry[name] if isinstance(entry.get(name), kind) else None


def _model(entry: JsonObject) -> ModelInfo:
    types = _field(entry, "question_types", list)
    if types is not None:
        types = tuple(types)
    return ModelInfo(_name(entry), _field(entry, "description", str), types, _context_window(entry), entry)


def _context_window(entry: JsonObject) -> int | None:
    sizes = [_field(entry, name, int) for name in _CONTEXT_FIELDS]
    meta = _field(entry, "meta", dict) or {}
    sizes.append(_field(meta, "n_ctx", int))
    return next(filter(None, sizes), None)
