"""A provider's description."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from systemone._dialects.standard import Dialect
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.request import Model


@dataclass(frozen=True)
class Provider:
    """A server that answers System One requests. Describe your own, and pass it as `provider=`.

    Example:
        so.Provider("acme", "https://ai.acme.example/v1/systemone", key_variable="ACME_KEY", model="decider")

    Attributes:
        name: What messages call it.
        url: The full endpoint, or a function that returns it. `{model}` in it stands for the request's model.
        key_variable: The environment variable that has its key, which is sent only to `url`'s own host.
        model: The default model, or one for each family of questions.
        request_id_header: The reply header that identifies a request.
        headers: Sent with every request.
        models_path: Where its model list is, relative to the endpoint; `None` if it has none.
        limits: How much its models take in one request.
        dialect: How its requests and replies differ from the standard.
    """

    name: str
    url: str | Callable[[], str] | None = field(default=None, repr=False)
    _: KW_ONLY
    key_variable: str | None = None
    model: Model | None = None
    request_id_header: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    models_path: str | None = "models"
    limits: Limits = NO_LIMITS
    dialect: Dialect = field(default_factory=Dialect, repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class HostedProvider(Provider):
    """A provider whose vendor has an SDK. It follows that SDK's variables, or a gateway's key would go astray."""

    base_url_variable: str
    default_base_url: str  # the start of `url` that the variable stands for
    model_variable: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EmbeddedProvider(Provider):
    """A provider that runs in this process."""

    transport: Callable[[], Any]
    warm_up: Callable[[str], object]  # readies a model, outside a call's deadline
    max_concurrency: int


class ScriptedProvider(Provider):
    """A stand-in for tests. Its faults are scripted, so they are no reason to hold requests back or to wait."""
