"""vLLM: images go as a list of data URLs."""

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._protocol.limits import Limits
from systemone._protocol.request import Request

_MOST_QUESTIONS = 64  # in one request


class VLLM(Dialect):
    _is_self_hosted = True

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "vLLM")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=listed.data_urls("image"))

    def limits(self, model: str) -> Limits:
        return Limits(questions=_MOST_QUESTIONS).over(super().limits(model))
