"""OpenRouter: a gateway with a route of its own for extraction."""

import dataclasses
import math
from typing import Any

from systemone._content.assets import Asset
from systemone._dialects import clairic
from systemone._dialects.media import kind_of, list_assets, refuse_other_kinds
from systemone._dialects.standard import Gateway
from systemone._dialects.typesafe import is_jev
from systemone._dialects.writing import Payload, as_text, unsupported, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone._questions.values import ValueQuestion
from systemone.errors import ServerError, SystemOneError

_GAVE_UP = 499  # elsewhere it says that the client left, and here it is a passing fault of the gateway


class OpenRouter(Gateway):
    _reports_costs = True

    def url(self, url: str, request: Request) -> str:
        if _is_extraction(request):
            url = url.replace("/v1/systemone", "/alpha/extractions")
        return super().url(url, request)

    def encode(self, request: Request) -> Payload:
        if _is_extraction(request):
            return _for_extraction(request)
        for placeholder, asset in request.assets.items():
            if kind_of(asset) == "document":
                advice = "Send its text or its pages as images, or use cloudflare."
                raise unsupported(
                    f"assets.{placeholder}", f"no model here gives booleans or options from a PDF. {advice}"
                )
        refuse_other_kinds(request, ["image"])
        if not request.assets or is_jev(request.model) or _images_are_items(request):
            return super().encode(request)
        return _with_images_as_items(request)

    def decode(self, body: Any, request: Request) -> Any:
        return clairic.standard_reply(body)

    def classify(self, error: ErrorDetail) -> type[SystemOneError] | None:
        return ServerError if error.status == _GAVE_UP else None

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        # OpenRouter's schema has neither of the flags that mark a generated answer, so it is known by its shape.
        is_value = question.type in ("text", "number") and "guess" not in answer
        is_list = question.type == "list" and (answer.get("value") is None or answer.get("spans") is None)
        if is_value or is_list:
            answer = clairic.read_generated(question, answer, check)
        else:
            answer = clairic.repair_clairic(question, answer, check)
        return _with_probabilities(question, answer, check)


def _with_probabilities(question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
    """Fill in the probabilities that OpenRouter's schema lets an extraction leave out.

    Each missing one is reported as an error, and replaced by the least sure figure that fits the value.
    """
    least_sure: JsonObject = {}
    if isinstance(question, ValueQuestion):
        threshold = question.null_threshold
        if answer.get("value") is None:
            least_sure["p_null"] = math.nextafter(threshold, 1)
        else:
            least_sure["p_null"] = threshold
    if isinstance(question, ValueQuestion) or question.type == "list":
        least_sure["confidence"] = 0
    for name, stand_in in least_sure.items():
        if answer.get(name) is None:
            check.error("schema", f".{name}", "is missing")
            answer = {**answer, name: stand_in}
    return answer


def _is_extraction(request: Request) -> bool:
    return "decision" not in request.asked.by_family


def _for_extraction(request: Request) -> Payload:
    refuse_other_kinds(request, ("image", "document"))
    fields = {}
    for name, question in request.questions.items():
        if question.get("quantiles"):
            raise unsupported(f"questions.{name}.quantiles", "OpenRouter cannot ask for them.", name)
        fields[name] = clairic.field_for(question)
        if question["type"] == "forecast":
            fields[name].setdefault("interval", "step")  # required here; a step is one row of the series
    assets = {placeholder: _inline(asset) for placeholder, asset in request.assets.items()}
    return write_json(
        dataclasses.replace(request, state=as_text(request.state)), dumps(fields), "fields", assets=assets
    )


def _inline(asset: Asset) -> JsonObject:
    return {"type": kind_of(asset), "format": asset.media_type.partition("/")[2], "data_base64": asset.base64()}


def _images_are_items(request: Request) -> bool:
    """Return whether each placeholder stands only as a whole, top-level item of the state."""
    if not isinstance(request.state, list):
        return False
    others = [item for item in request.state if not isinstance(item, str) or item not in request.assets]
    elsewhere = dumps(others) + request.asked.json
    return not any(dumps(placeholder)[1:-1] in elsewhere for placeholder in request.assets)


def _with_images_as_items(request: Request) -> Payload:
    """Models other than Jev see an image only where its placeholder is a whole, top-level item of the state."""
    listed = list_assets(request)
    state = [listed.request.state]
    for image, label in listed.labels.items():
        state += [f"{label}:", image.placeholder]
    assets = {image.placeholder: _inline(image) for image in listed.labels}
    return write_json(dataclasses.replace(request, state=state), listed.questions_json, assets=assets)
