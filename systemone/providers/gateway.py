"""A gateway speaks the standard, and passes on the errors of whichever vendor is behind it."""

from systemone.protocol.failures import ErrorClass, ErrorDetail
from systemone.providers.cloudflare import Cloudflare
from systemone.providers.dialect import Dialect
from systemone.providers.llamacpp import LlamaCpp
from systemone.providers.ollama import Ollama
from systemone.providers.typesafe import TypeSafe

_VENDORS = (TypeSafe(), Cloudflare(), LlamaCpp(), Ollama())


class Gateway(Dialect):
    dates_decisions = False

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        for vendor in _VENDORS:
            if kind := vendor.classify(error):
                return kind
        return None
