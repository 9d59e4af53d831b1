"""llama.cpp: it ignores `assets` and `reference_date` without a word, and takes images as a list of data URLs."""

from systemone._dialects.images import data_url, list_images
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._json import dumps
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.request import Request
from systemone.errors import InputTooLargeError


class LlamaCpp(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "llama.cpp")
        request, questions, images = list_images(request)
        return write_json(request, dumps(questions) if images else None, images=[data_url(image) for image in images])

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return InputTooLargeError if error.fields.get("type") == "exceed_context_size_error" else None
