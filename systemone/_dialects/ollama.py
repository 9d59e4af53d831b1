"""Ollama: images go in a list, as bare base64, and criteria as strings."""

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, as_text, refuse_date, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.limits import Limits
from systemone._protocol.request import Request

_MOST_QUESTIONS = 64  # in one request
_LETTERS = 26  # Ollama gives each option a letter


class Ollama(Dialect):
    _is_self_hosted = True

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Ollama")
        listed = list_assets(request)
        questions = {name: _with_text_criteria(wire) for name, wire in listed.questions.items()}
        return write_json(listed.request, dumps(questions), images=[image.base64() for image in listed.labels])

    def limits(self, model: str) -> Limits:
        own = super().limits(model)
        options = min(own.options or _LETTERS, _LETTERS)
        return Limits(questions=_MOST_QUESTIONS, options=options).over(own)


def _with_text_criteria(wire: JsonObject) -> JsonObject:
    criteria = wire.get("criteria")
    if isinstance(criteria, dict):
        return {**wire, "criteria": {key: None if text is None else as_text(text) for key, text in criteria.items()}}
    if isinstance(criteria, list):
        return {**wire, "criteria": [as_text(level) for level in criteria]}
    return wire
