"""Ollama: images go in a list, as bare base64."""

from systemone._json import dumps
from systemone.errors import InputTooLargeError
from systemone.protocol.failures import ErrorClass, ErrorDetail
from systemone.protocol.request import Request
from systemone.providers.dialect import Dialect, Payload, refuse_date, write_json
from systemone.providers.images import list_images


class Ollama(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Ollama")
        request, questions, images = list_images(request)
        return write_json(request, dumps(questions) if images else None, images=[image.base64() for image in images])

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return InputTooLargeError if error.status == 400 and "input is never truncated" in error.message else None
