"""A noul or a choice as Clairic's boolean or enum, for a document that no decision model can read."""

from collections.abc import Mapping
from typing import Any

from systemone._frozen import FrozenDict, freeze
from systemone._json import JsonObject, dumps
from systemone._questions.base import Question, Traits
from systemone._questions.check import Check
from systemone._questions.decisions import NOT_STATED, Choice, ChoiceAnswer, Noul, OptionQuestion
from systemone._questions.options import label_of
from systemone._wire import models
from systemone._wire.base import WireModel

_BOOLEAN, _ENUM = "cloudflare:boolean", "cloudflare:enum"


class _ReadAnswer(WireModel):
    value: bool | str | None
    confidence: models.Probability


class ReadOption(Question[ChoiceAnswer[Any]]):
    """Its answer has the model's own confidence, and no probabilities, since the model gives none."""

    family = "extraction"
    traits = Traits(confidence=True)
    _options: Mapping[Any, object]  # by what the model writes
    _none: str
    _threshold: float

    def __init__(self, name: str, question: Noul | Choice[Any]) -> None:
        wire: JsonObject = {"type": _BOOLEAN, "instructions": instructions_with_criteria(name, question.wire)}
        options: dict[Any, object] = {True: True, False: False}
        none = None
        if isinstance(question, Choice):
            options = {label: option for label, option in question.options.items() if option is not None}
            none = next((label for label in question.options if label not in options), None)
            wire |= {"type": _ENUM, "enum": list(options)}
        wire["nullable"] = none is not None
        own = {"_options": options, "_none": none or NOT_STATED, "_threshold": getattr(question, "threshold", 0.5)}
        shared = {name: getattr(question, name) for name in ("assets", "mentions", "identity", "value_type")}
        self._keep(type=wire["type"], wire=freeze(wire), **own, **shared)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ChoiceAnswer[Any]:
        answer = check.parse(_ReadAnswer, data)
        if answer.value is None:
            return ChoiceAnswer(raw, None, self._none, answer.confidence, FrozenDict())
        if answer.value not in self._options:
            raise check.fatal("choice-offered", ".value", "is not one of the options")
        if answer.value is True and answer.confidence < self._threshold > 0.5:  # a yes that is not sure enough
            return ChoiceAnswer(raw, False, "False", 0.0, FrozenDict())
        return ChoiceAnswer(raw, self._options[answer.value], label_of(answer.value), answer.confidence, FrozenDict())


def instructions_with_criteria(name: str, wire: JsonObject) -> str:
    """Clairic has no place for criteria but its instructions."""

    def text(content: object) -> str:
        return content if isinstance(content, str) else dumps(content)

    criteria = wire.get("criteria", {})
    described = [f"{option}: {text(meaning)}" for option, meaning in criteria.items() if meaning is not None]
    return "\n".join([text(wire.get("instructions", name)), *described])


def as_answered(name: str, question: Question[Any], wire: JsonObject) -> Question[Any]:
    """Return the question that a field's answer came from, which a PDF or windows may have changed."""
    if isinstance(question, Noul | Choice) and wire.get("type") in (_BOOLEAN, _ENUM):
        return ReadOption(name, question)
    if isinstance(question, OptionQuestion) and isinstance(offered := wire.get("probabilities"), dict):
        if NOT_STATED in offered:
            return question.with_none_option(NOT_STATED)
        return question
    return question
