"""vLLM: images go as a list of data URLs."""

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.request import Request
from systemone.errors import InputTooLargeError

_TOO_LONG = ("maximum context length", "maximum model length")


class VLLM(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "vLLM")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=listed.data_urls("image"))

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        if error.status == 400 and any(words in error.message for words in _TOO_LONG):
            return InputTooLargeError
        return None
