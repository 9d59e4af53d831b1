"""Perplexity: the standard shape at a path of its own, with images as parts of the state."""

import dataclasses
import re

from systemone._dialects.media import data_url, list_assets
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.request import Request
from systemone.errors import InputTooLargeError

_TOO_LONG = re.compile(r"context (length|window)|(input|prompt|state).*(too long|exceeds).*tokens", re.IGNORECASE)


class Perplexity(Dialect):
    path = "/v1/decisions"

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Perplexity")
        listed = list_assets(request)
        request = listed.request
        if listed.labels:
            images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in listed.labels]
            request = dataclasses.replace(request, state=[request.state, *images])
        return write_json(request, listed.questions_json)

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return InputTooLargeError if error.status == 400 and _TOO_LONG.search(error.message[:1000]) else None

    def limits(self, model: str) -> Limits:
        return Limits(questions=128) if model.startswith("pplx-decider") else NO_LIMITS
