"""LiteLLM's proxy: it translates for the vendor behind it, and wraps that vendor's errors in its own."""

from typing import Any

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Gateway
from systemone._dialects.typesafe import is_jev, with_images_header
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._protocol.request import Request


class LiteLLM(Gateway):
    _reports_costs = True

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "LiteLLM")
        if is_jev(request.model):
            return with_images_header(super().encode(request), request)
        listed = list_assets(request, ("image", "audio", "video"))
        media = {
            "images": listed.data_urls("image"),
            "audio": listed.data_urls("audio"),
            "videos": listed.data_urls("video"),
        }
        return write_json(listed.request, listed.questions_json, "questions", **media)

    def decode(self, body: Any, request: Request) -> Any:
        refusals = {name: {"type": "refusal"} for name in request.questions}  # it leaves a refused answer out
        return {**body, "answers": refusals | body["answers"]}
