"""An httpx transport that serves the wire protocol from this process."""

import asyncio
import datetime as dt
import json
import math

import httpx

from systemone._clock import monotonic
from systemone._local import DEFAULT_MODELS
from systemone._local.answering import MAX_PROMPT_TOKENS, WINDOW, Json, LocalReader, PromptTooLong, as_text
from systemone._local.loading import load
from systemone._local.networks import DebertaClassifier

_TYPES = {"decision": ("noul", "choice", "score"), "extraction": ("text", "number", "date")}
_FIELDS = ("model", "state", "questions", "reference_date")


class _Refusal(Exception):
    """Its arguments are the error's code, param and message."""


class LocalTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            listing = [
                {"id": name, "question_types": _TYPES[family], "context_window": WINDOW}
                for family, name in DEFAULT_MODELS.items()
            ]
            return httpx.Response(200, json={"data": listing})
        seconds = request.extensions.get("timeout", {}).get("read") or math.inf
        give_up_at = monotonic() + seconds
        try:
            return httpx.Response(200, json=_answer(json.loads(request.read()), give_up_at))
        except _Refusal as refusal:
            code, param, message = refusal.args
            error = {"code": code, "param": param, "message": message, "type": "invalid_request_error"}
            return httpx.Response(400, json={"error": error})

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await asyncio.to_thread(self.handle_request, request)


def _answer(request: Json, give_up_at: float) -> Json:
    model = load(request["model"])
    decides = isinstance(model.network, DebertaClassifier)
    _check_support(request, _TYPES["decision" if decides else "extraction"])
    text = as_text(request["state"])
    if "reference_date" in request:
        reference = dt.date.fromisoformat(request["reference_date"])
    else:
        reference = dt.date.today()
    reader = LocalReader(model, text, reference, give_up_at)
    answers = {}
    for name, question in request["questions"].items():
        prompt = as_text(question.get("instructions") or f"What is the {name.replace('_', ' ')}?")
        answer = getattr(reader, question["type"] if decides else "value")
        try:
            answers[name] = {"type": question["type"], **answer(question, prompt)}
        except PromptTooLong:
            message = f"A question and one of its criteria may have {MAX_PROMPT_TOKENS} tokens together."
            raise _Refusal("context_length_exceeded", f"questions.{name}", message) from None
    usage = {"input_tokens": reader.tokens, "output_tokens": 0}
    reply = {"model": request["model"], "answers": answers, "usage": usage, "truncated": reader.truncated}
    if isinstance(request["state"], str):
        return reply
    return {**reply, "state_text": text}


def _check_support(request: Json, types: tuple[str, ...]) -> None:
    for name, question in request["questions"].items():
        if question["type"] not in types:
            message = f"This local model answers only {', '.join(types)}."
            raise _Refusal("unsupported_question_type", f"questions.{name}.type", message)
        if question.get("null_threshold") == 1:
            message = "The local model may find no value. Use a threshold below 1."
            raise _Refusal("unsupported_parameter", f"questions.{name}.null_threshold", message)
    for field in request:
        if field not in _FIELDS:
            raise _Refusal("unsupported_parameter", field, f"The local models do not read {field}.")
