"""OpenRouter: a gateway whose errors have their meaning in `metadata`."""

from typing import Any

from systemone._dialects.clef import clef_limits
from systemone._dialects.gateway import Gateway
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.limits import Limits
from systemone.errors import InputTooLargeError, RateLimitError


class OpenRouter(Gateway):
    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        metadata = _metadata(error)
        if metadata.get("limit_source") == "openrouter_in_flight_budget":  # a 402 that clears when other requests end
            return RateLimitError
        if metadata.get("error_type") == "context_length_exceeded":
            return InputTooLargeError
        return super().classify(error)

    def limits(self, model: str) -> Limits:
        return clef_limits(model)


def _metadata(error: ErrorDetail) -> dict[str, Any]:
    metadata = error.fields.get("metadata")
    return metadata if isinstance(metadata, dict) else {}
