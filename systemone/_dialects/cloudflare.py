"""Cloudflare Workers AI: Clef and Jev for decisions, and Clairic, which has fields of its own, for extraction."""

import dataclasses
from typing import Any

from systemone._dialects import clairic
from systemone._dialects.media import kind_of, list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.typesafe import is_jev
from systemone._dialects.writing import Payload, refuse_date, unsupported, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.names import plain_names
from systemone._protocol.request import Model, Request, State
from systemone._questions.base import Family, Question
from systemone._questions.check import Check
from systemone._questions.read_option import instructions_with_criteria
from systemone._questions.sets import QuestionSet

_OWN_MODELS = "@cf/cloudflare/"
_OWN_TYPES = "cloudflare:"
_PROPERTY_TYPES = {"noul": "boolean", "choice": "enum"}
_OWN_PROPERTIES = ("text", "number", *_PROPERTY_TYPES)


class Cloudflare(Dialect):
    dates_decisions = False
    _may_be_self_hosted = False

    def url(self, url: str, request: Request) -> str:
        if is_jev(request.model):  # a partner's model is named in the body alone
            url = url.replace(f"/{_OWN_MODELS}{{model}}", "")
        return super().url(url, _with_short_model(request))

    def carries(self, question_type: str, model: str) -> bool:
        return clairic.is_clairic(model) or super().carries(question_type, model)

    def _holds(self, records: Question[Any], model: str) -> bool:
        fields = records.wire["fields"].values()
        fits = all(field["type"] in _OWN_PROPERTIES and "null_threshold" not in field for field in fields)
        return fits and clairic.is_clairic(model)

    def _extracts_options(self, model: Model | None, state: State, questions: QuestionSet) -> bool:
        if model is None or isinstance(model, str):
            return clairic.is_clairic(model or "")
        has_pdf = any(kind_of(asset) == "document" for asset in state.assets_for(questions).values())
        return has_pdf and clairic.is_clairic(model.get("extraction", ""))

    def family_of(self, extension: str) -> Family:
        return "extraction" if extension.startswith(_OWN_TYPES) else "decision"

    def encode(self, request: Request) -> Payload:
        request = _with_short_model(request)
        if clairic.is_clairic(request.model):
            return clairic.write_request(request, ("image", "document"), _field)
        if is_jev(request.model):
            return _for_jev(request)
        return _for_clef(request)

    def decode(self, body: Any, request: Request) -> Any:
        while "answers" not in body:  # a partner's model is wrapped twice
            if body.get("success") is False:
                return None
            body = body["result"]
        if clairic.is_clairic(request.model):
            body = _with_asked_types(body, request)
        return clairic.standard_reply(body)

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        return clairic.repair_clairic(question, answer, check)


def _with_short_model(request: Request) -> Request:
    return dataclasses.replace(request, model=request.model.removeprefix(_OWN_MODELS))


def _for_clef(request: Request) -> Payload:
    kinds: tuple[str, ...] = ("image",)
    if "clef-omni" in request.model:
        kinds = ("image", "audio", "video")
    listed = list_assets(request, kinds)
    return write_json(
        listed.request,
        listed.questions_json,
        images=listed.data_urls("image"),
        audio=listed.data_urls("audio"),
        videos=listed.data_urls("video"),
    )


def _for_jev(request: Request) -> Payload:
    refuse_date(request, "Jev")
    if request.assets:
        raise unsupported("assets", "Jev on Cloudflare is not known to read them. Use clef, or the provider typesafe.")
    model = request.model if "/" in request.model else f"typesafe/{request.model}"
    inner = {"state": request.state, "questions": request.questions, **request.extra_body}
    return Payload(dumps({"model": model, "input": inner}).encode())


def _field(question: JsonObject) -> JsonObject:
    field = clairic.field_for(question)
    field["type"] = _own_type(field["type"])
    if question["type"] == "records":
        columns = field.pop("fields")
        aliases = plain_names(columns, clairic.accepts_name)
        properties = {aliases.get(column, column): _property(column, wire) for column, wire in columns.items()}
        field["items"] = {"type": "object", "properties": properties}
    return field


def _own_type(question_type: str) -> str:
    if question_type == "records":
        return "list"
    return question_type.removeprefix(_OWN_TYPES)


def _property(name: str, question: JsonObject) -> JsonObject:
    """Return a field of `Records` as a property of an object."""
    field = clairic.field_for(question)
    field["type"] = _PROPERTY_TYPES.get(field["type"], field["type"])
    criteria = field.pop("criteria", {})
    if field["type"] == "enum":
        field["enum"] = list(criteria)
    if any(text is not None for text in criteria.values()) or not clairic.accepts_name(name):
        field["instructions"] = instructions_with_criteria(name, question)
    return field


def _with_asked_types(reply: JsonObject, request: Request) -> JsonObject:
    """Give the answers to records and extensions the type, and the field names, that they were asked under."""
    answers = dict(reply["answers"])
    for name, question in request.questions.items():
        answer = answers.get(name)
        if isinstance(answer, dict) and answer.get("type") == _own_type(question["type"]):
            answers[name] = {**answer, "type": question["type"]}
            if question["type"] == "records":
                answers[name] = _with_asked_columns(answers[name], question)
    return {**reply, "answers": answers}


def _with_asked_columns(answer: JsonObject, question: JsonObject) -> JsonObject:
    aliases = plain_names(question["fields"], clairic.accepts_name)
    if not aliases:
        return answer
    names = {alias: column for column, alias in aliases.items()}
    for part in ("value", "property_spans"):
        if isinstance(answer.get(part), list):
            rows = []
            for row in answer[part]:
                rows.append({names.get(key, key): cell for key, cell in row.items()})
            answer[part] = rows
    return answer
