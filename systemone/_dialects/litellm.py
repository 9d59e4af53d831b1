"""LiteLLM's proxy: it translates for the vendor behind it, and wraps that vendor's errors in its own."""

import contextlib
import json
from typing import Any

from systemone._dialects.gateway import Gateway
from systemone._dialects.gemini import Gemini
from systemone._dialects.media import list_assets
from systemone._dialects.openai import OpenAI
from systemone._dialects.openrouter import OpenRouter
from systemone._dialects.standard import Payload, refuse_date, write_json
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.request import Request
from systemone.errors import (
    AuthenticationError,
    BillingError,
    InputTooLargeError,
    RefusedError,
    UnsupportedParameterError,
)

_VENDORS = (OpenRouter(), OpenAI(), Gemini())  # the first asks the others
_OWN_ERRORS: dict[str, ErrorClass] = {
    "litellm.ContextWindowExceededError": InputTooLargeError,
    "litellm.ContentPolicyViolationError": RefusedError,
    "litellm.UnsupportedParamsError": UnsupportedParameterError,
}
_OWN_CODES: dict[str, ErrorClass] = {
    "budget_exceeded": BillingError,
    "no_db_connection": AuthenticationError,  # a proxy without a database says this of any key but its master key
}


class LiteLLM(Gateway):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "LiteLLM")
        listed = list_assets(request, ("image", "audio", "video"))
        media = {
            "images": listed.data_urls("image"),
            "audio": listed.data_urls("audio"),
            "videos": listed.data_urls("video"),
        }
        return write_json(listed.request, listed.questions_json, "questions", **media)

    def read_error(self, status: int, body: Any, request: Request | None) -> ErrorDetail:
        outer = super().read_error(status, body, request)
        if outer.fields.get("type") in _OWN_CODES:
            outer.code = outer.fields["type"]
        if outer.message.startswith(tuple(_OWN_ERRORS)):
            return outer
        error = outer
        with contextlib.suppress(ValueError, RecursionError):
            upstream, _ = json.JSONDecoder().raw_decode(outer.message, outer.message.index("{"))
            error = super().read_error(status, upstream, request)
        specific = outer.fields.get("provider_specific_fields")
        if isinstance(specific, dict) and isinstance(specific.get("code"), str | int):
            error.code = str(specific["code"])
        return error

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        kinds = [_OWN_CODES.get(error.code or ""), _OWN_ERRORS.get(error.message.partition(":")[0])]
        kinds += [vendor.classify(error) for vendor in _VENDORS]
        return next(filter(None, kinds), None)
