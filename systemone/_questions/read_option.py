"""A noul or a choice as Clairic's boolean or enum, for a document that no decision model can read."""

from collections.abc import Mapping
from typing import Any

from systemone._frozen import FrozenDict, freeze
from systemone._json import JsonObject, dumps
from systemone._questions.base import Question, Traits
from systemone._questions.check import Check
from systemone._questions.decisions import DEFAULT_THRESHOLD, NOT_STATED, Choice, ChoiceAnswer, Noul, OptionQuestion
from systemone._questions.options import label_of
from systemone._wire import models
from systemone._wire.base import WireModel

_BOOLEAN = "cloudflare:boolean"
_ENUM = "cloudflare:enum"


class _ReadAnswer(WireModel):
    value: bool | str | None
    confidence: models.Probability


class ReadOption(Question[ChoiceAnswer[Any]]):
    """Its answer has the model's own confidence, and no probabilities, since the model gives none."""

    family = "extraction"
    traits = Traits(confidence=True)
    _options: Mapping[Any, object]  # by what the model writes
    _none: str  # the label of the option that gives `None`
    _threshold: float

    def __init__(self, name: str, question: Noul | Choice[Any]) -> None:
        wire: JsonObject = {"type": _BOOLEAN, "instructions": instructions_with_criteria(name, question.wire)}
        options: dict[Any, object] = {True: True, False: False}
        none_label = None
        if isinstance(question, Choice):
            options = {}
            for label, option in question.options.items():
                if option is not None:
                    options[label] = option
                elif none_label is None:
                    none_label = label
            wire |= {"type": _ENUM, "enum": list(options)}
        wire["nullable"] = none_label is not None
        self._keep(
            type=wire["type"],
            wire=freeze(wire),
            _options=options,
            _none=none_label or NOT_STATED,
            _threshold=getattr(question, "threshold", DEFAULT_THRESHOLD),
            assets=question.assets,
            mentions=question.mentions,
            identity=question.identity,
            value_type=question.value_type,
        )

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ChoiceAnswer[Any]:
        answer = check.parse(_ReadAnswer, data)
        if answer.value is None:
            return ChoiceAnswer._of(raw, None, self._none, answer.confidence, FrozenDict())
        if answer.value not in self._options:
            raise check.fatal("choice-offered", ".value", "is not one of the options")
        # Under a threshold above the default, a yes that is not sure enough counts as a no.
        is_strict = self._threshold > DEFAULT_THRESHOLD
        if answer.value is True and is_strict and answer.confidence < self._threshold:
            return ChoiceAnswer._of(raw, False, "False", 0.0, FrozenDict())
        return ChoiceAnswer._of(
            raw, self._options[answer.value], label_of(answer.value), answer.confidence, FrozenDict()
        )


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
    if isinstance(question, OptionQuestion):
        offered = wire.get("probabilities")
        if isinstance(offered, dict) and NOT_STATED in offered:
            return question.with_none_option(NOT_STATED)
    return question
