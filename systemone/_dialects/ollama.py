"""Ollama: images go in a list, as bare base64."""

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.limits import Limits
from systemone._protocol.request import Request
from systemone.errors import InputTooLargeError


class Ollama(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Ollama")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=[image.base64() for image in listed.labels])

    def limits(self, model: str) -> Limits:
        return Limits(options=26)  # each option is a letter

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return InputTooLargeError if error.status == 400 and "input is never truncated" in error.message else None
