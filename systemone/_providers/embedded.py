"""The `local` preset. Its code and heavy dependencies are imported only when it is named."""

from typing import Any

from systemone._dialects.standard import Dialect
from systemone._extras import needs_extra
from systemone._local import DEFAULT_MODELS, ModelUnavailable
from systemone._providers.provider import EmbeddedProvider
from systemone.errors import ConfigError


class _Local(Dialect):
    dates_decisions = False


def _transport() -> Any:
    with needs_extra("local"):
        from systemone._local.server import LocalTransport
    return LocalTransport()


def _warm_up(model: str) -> None:
    with needs_extra("local"):
        from systemone._local.loading import load
    try:
        load(model)
    except ModelUnavailable as error:
        raise ConfigError(str(error), param="model") from None


LOCAL = EmbeddedProvider(
    "local",
    "http://local.invalid/v1/systemone",
    model=DEFAULT_MODELS,
    dialect=_Local(),
    transport=_transport,
    warm_up=_warm_up,
    max_concurrency=1,  # one forward pass already uses every core
)
