"""Cloudflare Workers AI: Clef for decisions, and Clairic, which has a request format of its own, for extraction."""

import dataclasses
import re
from typing import Any

from systemone._dialects.clairic import repair_clairic, standard_reply
from systemone._dialects.clef import WINDOW, clef_limits
from systemone._dialects.images import data_url, list_images
from systemone._dialects.standard import Dialect, Payload, unsupported, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.limits import Limits
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone.errors import BillingError, InputTooLargeError, invalid

_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.\-]{0,63}")


class Cloudflare(Dialect):
    dates_decisions = False

    def url(self, url: str, request: Request) -> str:
        return super().url(url, _with_short_model(request))

    def encode(self, request: Request) -> Payload:
        request, questions, images = list_images(_with_short_model(request))
        urls = [data_url(image) for image in images]
        if request.model.startswith("clairic"):
            return _for_clairic(request, questions, urls)
        return write_json(request, dumps(questions) if urls else None, images=urls)

    def decode(self, body: Any, request: Request) -> Any:
        if isinstance(body, dict) and "answers" not in body:
            body = None if body.get("success") is False else body.get("result")
        usage = body.get("usage") if isinstance(body, dict) else None
        # Its stated window, beside the count at which it has been seen to cut.
        if request.model.endswith("clef-omni") and isinstance(usage, dict) and usage.get("input_tokens") == WINDOW:
            return {**body, "truncated": True}
        return standard_reply(body)

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        if error.code == "3036":  # the daily allowance
            return BillingError
        if error.code == "5021" or (error.code == "3030" and re.search(r"requires [\d,]+ tokens", error.message)):
            return InputTooLargeError
        return None

    def limits(self, model: str) -> Limits:
        return clef_limits(model)

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        return repair_clairic(question, answer, check)


def _with_short_model(request: Request) -> Request:
    return dataclasses.replace(request, model=request.model.removeprefix("@cf/cloudflare/"))


def _for_clairic(request: Request, questions: JsonObject, images: list[str]) -> Payload:
    extra_body = dict(request.extra_body)
    own_options = extra_body.pop("options", {})
    if not isinstance(own_options, dict):
        raise invalid("extra_body.options", "must be a mapping.")
    options = {**own_options, "return_state_text": True}
    if any(question.get("quantiles") for question in questions.values()):
        options["include_quantiles"] = True
    fields = {name: _field(name, question) for name, question in questions.items()}
    request = dataclasses.replace(request, state=_as_text(request.state), extra_body=extra_body)
    return write_json(request, dumps(fields), "fields", images=images, options=options)


def _field(name: str, question: JsonObject) -> JsonObject:
    if not _FIELD_NAME.fullmatch(name):
        reason = (
            "Clairic's names have up to 64 ASCII letters, digits, '_', '.' and '-', and start with a letter or '_'."
        )
        raise unsupported(f"questions.{name}", reason, name)
    field = {setting: value for setting, value in question.items() if setting != "quantiles"}
    if field["type"] in ("text", "number"):
        field.pop("null_threshold", None)  # Clairic rejects it there, so it is applied to the answer
    return {**field, "instructions": _as_text(field["instructions"])} if "instructions" in field else field


def _as_text(content: Any) -> str:
    return content if isinstance(content, str) else dumps(content)
