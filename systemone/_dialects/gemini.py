"""Google's Gemini Decisions API."""

import dataclasses
import re
from typing import Any

from systemone._content.assets import Asset
from systemone._dialects.models import GEMINI
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, as_text, refuse_date, write_object
from systemone._json import JsonObject
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.listing import ModelInfo
from systemone._protocol.request import Request

_QUESTION_IN_MESSAGE = re.compile(r"\.questions\[([\w-]+)\](?:\.(?:noul|choice|score))?(\.\w+)?")
# Python's names for these types are not the ones that Gemini lists.
_MEDIA_TYPES = {
    "audio/x-wav": "audio/wav",
    "audio/x-aiff": "audio/aiff",
    "audio/mp4": "audio/m4a",
    "video/quicktime": "video/mov",
    "video/x-msvideo": "video/avi",
    "video/x-ms-wmv": "video/wmv",
}


class Gemini(Dialect):
    path = "/v1beta/decisions"

    def auth(self, key: str, url: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def carries(self, question_type: str, model: str) -> bool:
        return question_type in ("noul", "choice", "score")

    def accepts_name(self, name: str, model: str) -> bool:
        return super().accepts_name(name, GEMINI.family)

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Gemini")
        questions = {name: _question(wire) for name, wire in request.questions.items()}
        return write_object(request, {"model": request.model, "input": _input(request), "questions": questions})

    def decode(self, body: Any, request: Request) -> Any:
        if _block_reason(body):
            return None
        usage = dict(body.get("usage") or {})
        if "total_input_tokens" in usage:
            usage["input_tokens"] = usage.pop("total_input_tokens")
            usage["output_tokens"] = usage.pop("total_output_tokens", 0)  # Google's JSON may leave a zero out
        return {"model": request.model, **body, "usage": usage}

    def read_error(self, status: int, body: Any, request: Request | None) -> ErrorDetail:
        if reason := _block_reason(body):
            return ErrorDetail(status, f"The input was blocked: {reason}", "content_blocked")
        error = super().read_error(status, body, request)
        if match := _QUESTION_IN_MESSAGE.search(error.message):
            error.param = f"questions.{match[1]}{match[2] or ''}"
        return error

    def read_models(self, body: Any) -> list[ModelInfo] | None:
        models = super().read_models(body)
        if models is None:
            return None
        return [dataclasses.replace(model, name=model.name.removeprefix("models/")) for model in models]


def _block_reason(body: Any) -> object:
    feedback = body.get("prompt_feedback") if isinstance(body, dict) else None
    if isinstance(feedback, dict):
        return feedback.get("block_reason")
    return None


def _input(request: Request) -> object:
    state = as_text(request.state)
    if not request.assets:
        return state
    parts = []
    for placeholder, asset in request.assets.items():
        # Parts are joined with nothing between them.
        parts += [{"type": "text", "text": f"\n{placeholder}\n"}, _media_part(asset)]
    return [*parts, {"type": "text", "text": f"\n{state}"}]


def _media_part(asset: Asset) -> JsonObject:
    kind = asset.media_type.partition("/")[0]
    if kind not in ("image", "audio", "video"):
        kind = "document"
    return {"type": kind, "data": asset.base64(), "mime_type": _MEDIA_TYPES.get(asset.media_type, asset.media_type)}


def _question(wire: JsonObject) -> JsonObject:
    question: JsonObject = {"type": wire["type"], "instructions": as_text(wire["instructions"])}
    criteria = wire.get("criteria")
    if criteria is None:
        return question
    if wire["type"] == "noul":
        question["criteria"] = {f"{side}_description": as_text(text) for side, text in criteria.items()}
    elif wire["type"] == "choice":
        question["criteria"] = {option: "" if text is None else as_text(text) for option, text in criteria.items()}
    else:
        question["criteria"] = [as_text(level) for level in criteria]
    return question
