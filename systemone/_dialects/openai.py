"""OpenAI's Decisions API, also as Azure serves it."""

import re
from typing import Any
from urllib.parse import urlsplit

from systemone._dialects.media import data_url, refuse_other_kinds
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, as_text, refuse_date, write_object
from systemone._json import JsonObject
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.request import Request

_AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_QUESTION_PARAM = re.compile(r"questions\[(\d{1,9})\](?:\.(\w+))?")
_SETTINGS = {"choices": "criteria", "levels": "criteria"}


class OpenAI(Dialect):
    path = "/v1/decisions"

    def auth(self, key: str, url: str) -> dict[str, str]:
        is_entra_token = key.startswith("eyJ") and key.count(".") == 2  # the form of a JSON Web Token
        if _is_azure(url) and not is_entra_token:
            return {"api-key": key}
        return super().auth(key, url)

    def endpoint(self, base_url: str) -> str:
        parts = urlsplit(base_url)
        if _is_azure(base_url) and not parts.path.strip("/"):
            base_url = parts._replace(path="/openai").geturl()
        return super().endpoint(base_url)

    def carries(self, question_type: str, model: str) -> bool:
        return question_type in ("noul", "choice", "score")

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "OpenAI")
        questions = [_question(name, wire) for name, wire in request.questions.items()]
        return write_object(request, {"model": request.model, "input": _input(request), "questions": questions})

    def decode(self, body: Any, request: Request) -> Any:
        names = list(request.questions)
        pairs = []
        for index, answer in enumerate(body["answers"]):
            name = answer.get("name") or names[index]  # an answer without a name goes by its position
            pairs.append((name, answer))
        answers = {name: _answer(answer, request.questions.get(name)) for name, answer in _by_key(pairs).items()}
        return {**body, "answers": answers}

    def read_error(self, status: int, body: Any, request: Request | None) -> ErrorDetail:
        error = super().read_error(status, body, request)
        if error.param is not None and request is not None:
            error.param = _standard_param(error.param, list(request.questions))
        return error


def _is_azure(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith(_AZURE_DOMAINS)


def _input(request: Request) -> object:
    state = as_text(request.state)
    if not request.assets:
        return state
    refuse_other_kinds(request, ["image"])
    parts = []
    for placeholder, image in request.assets.items():
        parts.append({"type": "input_text", "text": placeholder})
        parts.append({"type": "input_image", "image_url": data_url(image)})
    return [{"role": "user", "content": [*parts, {"type": "input_text", "text": state}]}]


def _question(name: str, wire: JsonObject) -> JsonObject:
    question: JsonObject = {"type": wire["type"], "name": name, "instructions": as_text(wire["instructions"])}
    criteria = wire.get("criteria", {})
    if wire["type"] == "choice":
        question["choices"] = [_described({"value": option}, text) for option, text in criteria.items()]
    elif wire["type"] == "score":
        question["levels"] = [_described({"label": str(level)}, text) for level, text in enumerate(criteria)]
    else:
        question["type"] = "predicate"
        for side, word in (("true", "Yes"), ("false", "No")):  # a predicate has no criteria of its own
            if side in criteria:
                question["instructions"] += f"\n{word}: {as_text(criteria[side])}"
    return question


def _described(entry: JsonObject, description: object) -> JsonObject:
    if description is None:
        return entry
    return {**entry, "description": as_text(description)}


def _answer(given: JsonObject, question: JsonObject | None) -> JsonObject:
    answer = {key: value for key, value in given.items() if key != "name"}
    if answer.get("type") == "predicate":
        answer |= {"type": "noul", "noul": answer.pop("probability", None)}
    if isinstance(answer.get("probabilities"), list):
        answer["probabilities"] = _by_key(
            [(str(entry["value"]), entry["probability"]) for entry in given["probabilities"]]
        )
    if question is not None and question["type"] == "score":
        answer["legend"] = {str(level): text for level, text in enumerate(question["criteria"])}
    return answer


def _by_key(pairs: list[tuple[str, Any]]) -> JsonObject:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise ValueError("The reply has two entries for one key.")
    return mapping


def _standard_param(param: str, names: list[str]) -> str:
    if param.startswith("input"):
        return "state"
    match = _QUESTION_PARAM.match(param)
    if match is None or int(match[1]) >= len(names):
        return param
    path = f"questions.{names[int(match[1])]}"
    if match[2]:
        return f"{path}.{_SETTINGS.get(match[2], match[2])}"
    return path
