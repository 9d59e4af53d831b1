"""A gateway speaks the standard, and passes on the errors of whichever vendor is behind it."""

from systemone._dialects.clef import clef_limits
from systemone._dialects.cloudflare import Cloudflare
from systemone._dialects.llamacpp import LlamaCpp
from systemone._dialects.ollama import Ollama
from systemone._dialects.standard import Dialect
from systemone._dialects.typesafe import TypeSafe, jev_limits
from systemone._dialects.vllm import VLLM
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.limits import Limits

_VENDORS = (TypeSafe(), Cloudflare(), LlamaCpp(), Ollama(), VLLM())


class Gateway(Dialect):
    dates_decisions = False

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        for vendor in _VENDORS:
            if kind := vendor.classify(error):
                return kind
        return None

    def limits(self, model: str) -> Limits:
        return clef_limits(model).over(jev_limits(model))
