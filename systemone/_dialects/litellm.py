"""LiteLLM's proxy: it translates for the vendor behind it, and wraps that vendor's errors in its own."""

from typing import Any

from systemone._dialects import clairic
from systemone._dialects.media import list_assets
from systemone._dialects.standard import Gateway
from systemone._dialects.typesafe import is_jev, with_images_header
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._json import JsonObject
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check


class LiteLLM(Gateway):
    _reports_costs = True

    def url(self, url: str, request: Request) -> str:
        if clairic.is_extraction(request):
            url = url.replace("/systemone", "/extraction")
        return super().url(url, request)

    def _takes_name(self, name: str, request: Request) -> bool:
        if clairic.is_extraction(request):  # whatever the model's alias is
            return clairic.accepts_name(name)
        return super()._takes_name(name, request)

    def encode(self, request: Request) -> Payload:
        if clairic.is_extraction(request):
            return clairic.write_request(request, ("image",), clairic.field_for)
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
        body = clairic.standard_reply(body)
        return {**body, "answers": refusals | body["answers"]}

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        return clairic.repair_clairic(question, answer, check)
