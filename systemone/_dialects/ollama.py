"""Ollama: images go in a list, as bare base64."""

from systemone._dialects.images import list_images
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._json import dumps
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.request import Request
from systemone.errors import InputTooLargeError


class Ollama(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Ollama")
        request, questions, images = list_images(request)
        return write_json(request, dumps(questions) if images else None, images=[image.base64() for image in images])

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return InputTooLargeError if error.status == 400 and "input is never truncated" in error.message else None
