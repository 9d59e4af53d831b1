"""OpenRouter: a gateway with a route of its own for extraction."""

import dataclasses
import math
from typing import Any

from systemone._content.assets import Asset
from systemone._content.image_limits import ImageLimits
from systemone._dialects import clairic
from systemone._dialects.media import data_url, kind_of, list_assets, refuse_other_kinds
from systemone._dialects.models import facts_of
from systemone._dialects.standard import Gateway
from systemone._dialects.typesafe import is_jev
from systemone._dialects.writing import Payload, as_text, unsupported, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.request import Request, merged_body
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone._questions.values import ValueQuestion
from systemone.errors import ServerError, SystemOneError

_QUANTILES = {"provider": {"options": {"cloudflare": {"include_quantiles": True}}}}
_GAVE_UP = 499  # elsewhere it says that the client left, and here it is a passing fault of the gateway


class OpenRouter(Gateway):
    _reports_costs = True

    def url(self, url: str, request: Request) -> str:
        if clairic.is_extraction(request):
            url = url.replace("/v1/systemone", "/alpha/extractions")
        return super().url(url, request)

    def encode(self, request: Request) -> Payload:
        _refuse_unread_files(request)
        if clairic.is_extraction(request):
            return _for_extraction(request)
        if not request.assets or is_jev(request.model) or _has_only_images_as_items(request):
            return super().encode(request)
        return _with_assets_as_items(request)

    def _image_limits(self, model: str) -> ImageLimits:
        return super()._image_limits(model)._replace(takes_webp=False)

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

    Each missing one is replaced by the least sure figure that fits the value. Without `p_null`, that is an error.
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
            if name == "confidence":
                check.note("repaired", ".confidence", "is missing, and counts as 0")
            else:
                check.error("schema", f".{name}", "is missing")
            answer = {**answer, name: stand_in}
    return answer


def _refuse_unread_files(request: Request) -> None:
    """What a model that is not known here reads is left to OpenRouter, which refuses the rest."""
    family = facts_of(request.model).family
    for placeholder, asset in request.assets.items():
        kind = kind_of(asset)
        is_read_by_omni = kind in ("audio", "video") and "clef-omni" in request.model
        if kind == "image" or family in ("", "gemini") or is_read_by_omni:
            continue
        raise unsupported(
            f"assets.{placeholder}",
            f"{request.model} does not read {asset.media_type} on OpenRouter. Send its text or its pages as images. "
            "Or use google/gemini-decision-1 for decisions, or the provider cloudflare to extract from a PDF.",
        )


def _for_extraction(request: Request) -> Payload:
    refuse_other_kinds(request, ("image", "document"))
    fields = {}
    for name, question in request.questions.items():
        fields[name] = clairic.field_for(question)
        if "instructions" in question:
            fields[name]["instructions"] = _text_for_extraction(question["instructions"], request)
        if question["type"] == "forecast":
            fields[name].setdefault("interval", "step")  # required here; a step is one row of the series
    extra_body = request.extra_body
    if any(question.get("quantiles") for question in request.questions.values()):
        extra_body = merged_body(extra_body, _QUANTILES)
    assets = {placeholder: _inline(asset) for placeholder, asset in request.assets.items()}
    request = dataclasses.replace(request, state=_text_for_extraction(request.state, request), extra_body=extra_body)
    return write_json(request, dumps(fields), "fields", assets=assets)


def _text_for_extraction(content: object, request: Request) -> str:
    """Among several images, OpenRouter takes a placeholder only inside a longer text."""
    text = as_text(content)
    if len(request.assets) > 1 and text in request.assets:
        return f"Image: {text}"
    return text


def _inline(asset: Asset) -> JsonObject:
    return {"type": kind_of(asset), "format": asset.media_type.partition("/")[2], "data_base64": asset.base64()}


def _has_only_images_as_items(request: Request) -> bool:
    """Return whether each asset is an image, whose placeholder stands only as a whole, top-level item of the state."""
    if not isinstance(request.state, list) or not all(asset.is_image for asset in request.assets.values()):
        return False
    others = [item for item in request.state if not isinstance(item, str) or item not in request.assets]
    elsewhere = dumps(others) + request.asked.json
    return not any(dumps(placeholder)[1:-1] in elsewhere for placeholder in request.assets)


def _with_assets_as_items(request: Request) -> Payload:
    """Models other than Jev see an image or a file only as a whole, top-level item of the state."""
    listed = list_assets(request, ("image", "document", "audio", "video", "file"))
    state = [listed.request.state]
    for asset, label in listed.labels.items():
        state += [f"{label}:", _item_for(asset)]
    images = {image.placeholder: _inline(image) for image in listed.of_kind("image")}
    return write_json(dataclasses.replace(request, state=state), listed.questions_json, assets=images)


def _item_for(asset: Asset) -> object:
    kind = kind_of(asset)
    if kind == "image":
        return asset.placeholder
    if kind == "audio":
        subtype = asset.media_type.partition("/")[2].removeprefix("x-")
        audio_format = "wav" if subtype in ("wave", "vnd.wave") else subtype
        return {"type": "input_audio", "input_audio": {"data": asset.base64(), "format": audio_format}}
    if kind == "video":
        return {"type": "video_url", "video_url": {"url": data_url(asset)}}
    return {"type": "file", "file": {"file_data": data_url(asset)}}
