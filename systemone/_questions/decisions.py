"""Noul, choice and score: questions that judge the state."""

from __future__ import annotations

import builtins
import enum
import numbers
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, overload

from pydantic import BaseModel
from typing_extensions import TypeForm, TypeVar

from systemone._content.encoding import Content, Encoder
from systemone._frozen import FrozenDict, freeze
from systemone._json import JsonObject, dumps, exact
from systemone._questions.base import A_co, BaseAnswer, Question, Setting, Traits
from systemone._questions.check import Check
from systemone._questions.options import in_order, label_of, read_options
from systemone._wire import decisions as models
from systemone._wire.schema import check_request
from systemone.errors import invalid

T = TypeVar("T", default=Any)
E = TypeVar("E", bound=enum.Enum)
L = TypeVar("L")

# These are the two labels that an option which gives `None` can have.
NONE_OF_THESE = "none of these"
NOT_STATED = "not stated"

MOST_OPTIONS = 255
DEFAULT_THRESHOLD = 0.5  # A noul is true from this probability, unless it has a threshold of its own.

# Servers round probabilities to two places, and have picked an option 0.01 below the top one.
_ROUNDING = 0.02
_FAR = 0.1  # further than this, rounding is no longer a likely explanation
_NOISE = 1e-9  # This allows for the error of floating-point arithmetic.
_USUAL_PLACES = 2
_ROUNDING_OF_EACH = 0.005  # Rounding to two places moves one probability by at most this.
_HALF_A_LEVEL = 0.5


def built_by_hand(schema: builtins.type[BaseModel], wire_type: str, /, **fields: object) -> JsonObject:
    """Return the JSON of an answer that a user builds. It has no question, so only its types and ranges are checked."""
    if fields["type"] != wire_type:
        raise invalid("type", f"must be {wire_type!r}, or be left out.")
    wire: JsonObject = {name: Encoder().encode(field, name) for name, field in fields.items()}
    check_request(schema, wire)
    return wire


@dataclass(frozen=True, repr=False, init=False)
class NoulAnswer(BaseAnswer):
    """The answer to a `Noul`.

    Attributes:
        value: Whether `noul` reaches the question's threshold.
        noul: The probability of yes, from 0 to 1.

    Example:
        so.NoulAnswer(noul=0.9)
    """

    value: bool
    noul: float

    def __init__(self, *, noul: float, type: Literal["noul"] = "noul") -> None:
        wire = built_by_hand(models.NoulAnswer, "noul", type=type, noul=noul)
        self._fill(wire, wire["noul"] >= DEFAULT_THRESHOLD, float(wire["noul"]))

    @property
    def sureness(self) -> float:
        """The probability of the side that `value` is on."""
        if self.value:
            return self.noul
        return round(1 - self.noul, 12)  # Rounding removes the noise that subtracting floats leaves.


class Noul(Question[NoulAnswer]):
    """A yes-or-no question, which is answered with the probability of yes.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: What counts as `"true"`, as `"false"`, or both.
        threshold: The probability from which `value` is true. It is applied here, and is not sent.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Noul("Is the customer asking for a refund?", threshold=0.8)
    """

    type = "noul"
    family = "decision"
    value_type = bool
    schema = models.NoulQuestion
    traits = Traits(always_answers=True, p_yes=True)
    criteria = Setting[Mapping[str, Content] | None]()
    threshold: float

    def __init__(
        self, instructions: Content = None, criteria: Mapping[Any, Content] | None = None, *, threshold: float = 0.5
    ) -> None:
        is_number = not isinstance(threshold, bool) and isinstance(threshold, numbers.Real)
        if not is_number or not 0 <= float(threshold) <= 1:
            raise invalid("threshold", "must be a number from 0 to 1.")
        if isinstance(criteria, Mapping):
            criteria = {side: text for side, text in criteria.items() if text is not None}
            if not criteria:
                criteria = None
        self._define(instructions=instructions, criteria=criteria)
        self._keep(threshold=float(threshold))

    def definition(self) -> JsonObject:
        definition = self.to_dict()
        if self.threshold != DEFAULT_THRESHOLD:
            definition["threshold"] = self.threshold
        return definition

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> NoulAnswer:
        noul = check.parse(models.NoulAnswer, data).noul
        return NoulAnswer._of(raw, noul >= self.threshold, noul)


@dataclass(frozen=True, repr=False, init=False)
class ChoiceAnswer(BaseAnswer, Generic[T]):
    """The answer to a `Choice`.

    Attributes:
        value: The chosen option, as you gave it: an Enum member, a Literal's value or a string.
        choice: Its label on the wire.
        confidence: How sure the model is, from 0 to 1. Each vendor has its own formula.
        probabilities: Each option's probability.

    Example:
        so.ChoiceAnswer(choice="billing", confidence=0.8, probabilities={"billing": 0.9, "shipping": 0.1})
    """

    value: T
    choice: str
    confidence: float
    probabilities: Mapping[T, float]
    _wire_type = "choice"

    def __init__(
        self, *, choice: T, confidence: float, probabilities: Mapping[T, float], type: Literal["choice"] = "choice"
    ) -> None:
        if not isinstance(choice, str | enum.Enum):
            raise invalid("choice", "must be a string or an Enum member.")
        if not isinstance(probabilities, Mapping):
            raise invalid("probabilities", "must be a mapping from option to probability.")
        labelled = {label_of(option): probability for option, probability in probabilities.items()}
        fields = {"type": type, "choice": label_of(choice), "confidence": confidence, "probabilities": labelled}
        wire = built_by_hand(models.ChoiceAnswer, "choice", **fields)
        wire["type"] = self._wire_type
        by_option = {option: float(wire["probabilities"][label_of(option)]) for option in probabilities}
        self._fill(wire, choice, wire["choice"], float(wire["confidence"]), FrozenDict(by_option))

    @property
    def ranked(self) -> list[tuple[T, float]]:
        """The options with their probabilities, the most likely first."""
        return sorted(self.probabilities.items(), key=lambda item: -item[1])


def by_label(answer: ChoiceAnswer[Any]) -> dict[str, float]:
    """Return an answer's probabilities under the options' labels."""
    # The option that gives `None` is "none of these" only if the reply has that label, and no other option does.
    none_label = NOT_STATED
    is_another_option = NONE_OF_THESE in answer.probabilities
    if not is_another_option and NONE_OF_THESE in answer._raw.get("probabilities", ()):
        none_label = NONE_OF_THESE
    labelled = {}
    for option, probability in answer.probabilities.items():
        label = none_label if option is None else label_of(option)
        labelled[label] = probability
    return labelled


class OptionQuestion(Question[A_co], Generic[A_co, T]):
    """What `Choice` and `Pick` share: options that come back as they were given."""

    family = "decision"
    criteria = Setting[Mapping[str, Content]]()
    options: Mapping[str, T]
    """The options by label."""

    def _define_options(self, instructions: Content, criteria: object, **settings: object) -> None:
        options, descriptions = read_options(criteria)
        self._define(instructions=instructions, criteria=descriptions, **settings)
        kinds = {builtins.type(option) for option in options.values()}
        value_type = kinds.pop() if len(kinds) == 1 else object
        self._keep(options=FrozenDict(options), value_type=value_type)

    @property
    def always_answers(self) -> bool:
        return None not in self.options.values()

    @property
    def plain_type(self) -> builtins.type[str]:
        return str

    @property
    def only_answer(self) -> JsonObject | None:
        if len(self.options) > 1:
            return None
        [label] = self.options
        return {"type": self.type, "choice": label, "confidence": 1.0, "probabilities": {label: 1.0}}

    def plain_value(self, answer: ChoiceAnswer[T]) -> object:
        return answer.choice

    def labelled_probabilities(self, answer: ChoiceAnswer[T]) -> list[tuple[str, float]]:
        return sorted(by_label(answer).items(), key=lambda item: -item[1])

    def with_none_option(self, label: str) -> Self:
        """Return a copy with a further option that gives `None`, so that no other has to be picked wrongly."""
        if label in self.options or not self.always_answers:
            return self
        criteria = {**self.criteria, label: None}
        return self.amended({"criteria": criteria}, options=FrozenDict({**self.options, label: None}))


class Choice(OptionQuestion[ChoiceAnswer[T], T], Generic[T]):
    """Choose one of up to 255 options. For more, see `Pick`.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: The options: an Enum, a Literal, a list, or a mapping from option to description.

    Raises:
        InvalidRequestError: There are no options or too many, two have one label, or they are in a set.

    Example:
        so.Choice("Which team should handle this?", {"billing": "Charges and refunds", "shipping": None})
    """

    type = "choice"
    schema = models.ChoiceQuestion
    traits = Traits(confidence=True, probabilities=True)

    @overload
    def __init__(
        self: Choice[E], instructions: Content, criteria: builtins.type[E] | Mapping[E, Content] | Sequence[E]
    ) -> None: ...
    @overload
    def __init__(self: Choice[E], *, criteria: builtins.type[E] | Mapping[E, Content] | Sequence[E]) -> None: ...
    @overload
    def __init__(self: Choice[str], instructions: Content, criteria: Mapping[str, Content] | Sequence[str]) -> None: ...
    @overload
    def __init__(self: Choice[str], *, criteria: Mapping[str, Content] | Sequence[str]) -> None: ...
    @overload
    def __init__(self: Choice[L], instructions: Content, criteria: TypeForm[L]) -> None: ...
    @overload
    def __init__(self: Choice[L], *, criteria: TypeForm[L]) -> None: ...
    def __init__(self, instructions: Content = None, criteria: Any = None) -> None:
        self._define_options(instructions, criteria)

    def _check(self, wire: JsonObject) -> None:
        if len(wire["criteria"]) > MOST_OPTIONS:
            problem = f"has {len(wire['criteria']):,} options, and a choice takes at most {MOST_OPTIONS}"
            raise invalid("criteria", f"{problem}. Use so.Pick instead.")
        super()._check(wire)

    @property
    def probability_labels(self) -> list[str]:
        return list(self.options)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ChoiceAnswer[T]:
        answer = check.parse(models.ChoiceAnswer, data)
        given = answer.probabilities
        check_choice(answer.choice, given, self.options, check)
        by_option = FrozenDict({option: given[label] for label, option in self.options.items() if label in given})
        return ChoiceAnswer._of(raw, self.options[answer.choice], answer.choice, answer.confidence, by_option)


def yes_or_no(instructions: Content = None) -> Choice[bool]:
    """Return a choice for a boolean, which unlike a noul can also be offered "not stated"."""
    return Choice(instructions, Literal[True, False]).amended({"criteria": {"True": "Yes", "False": "No"}})


@dataclass(frozen=True, repr=False, init=False)
class ScoreAnswer(BaseAnswer):
    """The answer to a `Score`.

    Attributes:
        value: The mean level, where the lowest is 0.
        confidence: How sure the model is, from 0 to 1. Each vendor has its own formula.
        probabilities: Each level's probability.
        legend: Each level's description, from the question.

    Example:
        so.ScoreAnswer(score=0.8, confidence=0.6, probabilities={0: 0.2, 1: 0.8}, legend={0: "low", 1: "high"})
    """

    value: float
    confidence: float
    probabilities: Mapping[int, float]
    legend: Mapping[int, Any]

    def __init__(
        self,
        *,
        score: float,
        confidence: float,
        probabilities: Mapping[int, float],
        legend: Mapping[int, Any],
        type: Literal["score"] = "score",
    ) -> None:
        fields = {"score": score, "confidence": confidence, "probabilities": probabilities, "legend": legend}
        wire = built_by_hand(models.ScoreAnswer, "score", type=type, **fields)
        by_level = {name: _by_level(wire[name], name) for name in ("probabilities", "legend")}
        self._fill(wire, float(wire["score"]), float(wire["confidence"]), *by_level.values())

    @property
    def score(self) -> float:
        """The same as `value`."""
        return self.value

    @property
    def level(self) -> int:
        """The most likely level."""
        # Lenient validation admits a reply without probabilities.
        return max(self.probabilities, key=self.probabilities.__getitem__, default=round(self.value))


def _by_level(by_key: JsonObject, path: str) -> Any:
    if not all(key.isdecimal() for key in by_key):
        raise invalid(path, "must have the levels 0, 1, 2 and so on as its keys.")
    return freeze({int(key): item for key, item in by_key.items()})


class Score(Question[ScoreAnswer]):
    """Rate the state on a scale of up to 10 levels.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: A description of each level, from low to high.

    Raises:
        InvalidRequestError: There are no levels or too many, or they have no order.

    Example:
        so.Score("How urgent is it?", ["can wait", "this week", "today"])
    """

    type = "score"
    family = "decision"
    value_type = float
    schema = models.ScoreQuestion
    traits = Traits(always_answers=True, confidence=True, probabilities=True)
    criteria = Setting[Sequence[Content]]()
    _levels: dict[str, Any]
    _legend: Mapping[int, Any]

    def __init__(self, instructions: Content = None, criteria: Sequence[Content] | None = None) -> None:
        given: object = criteria
        if isinstance(given, Mapping):
            raise invalid("criteria", "must be a list of levels from low to high, not a mapping.")
        levels = in_order(given, "a list of levels from low to high")
        for index, level in enumerate(levels):
            if isinstance(level, bool | int | float):
                raise invalid(f"criteria[{index}]", f"a level is text, not {level}. Put it in quotes.")
        self._define(instructions=instructions, criteria=levels)
        legend = freeze(dict(enumerate(self.criteria)))
        self._keep(_legend=legend, _levels={str(level): text for level, text in legend.items()})

    @property
    def probability_labels(self) -> list[str]:
        return list(self._levels)

    @property
    def only_answer(self) -> JsonObject | None:
        if len(self._levels) > 1:
            return None
        return {"type": "score", "score": 0.0, "confidence": 1.0, "probabilities": {"0": 1.0}, "legend": self._levels}

    def labelled_probabilities(self, answer: ScoreAnswer) -> list[tuple[str, float]]:
        labels = [level if isinstance(level, str) else dumps(level) for level in self.criteria]
        return [(f"{level}: {labels[level]}", probability) for level, probability in answer.probabilities.items()]

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ScoreAnswer:
        levels = self._levels
        legend = data.get("legend")
        if legend != levels:
            _check_legend(legend, levels, check)
            data = {**data, "legend": levels}
        answer = check.parse(models.ScoreAnswer, data)
        given = answer.probabilities
        highest = len(levels) - 1
        complete = _check_probabilities(given, levels, check)
        by_level = {}
        # One stray key puts the others in doubt, since they may count from 1.
        if given.keys() <= levels.keys():
            by_level = {level: given[key] for level, key in enumerate(levels) if key in given}
        if not -_NOISE <= answer.score <= highest + _NOISE:
            check.error("score-range", ".score", f"{answer.score} is not between 0 and {highest}")
        elif complete:
            _check_mean(answer.score, list(by_level.values()), check)
        return ScoreAnswer._of(raw, answer.score, answer.confidence, FrozenDict(by_level), self._legend)


def check_choice(choice: str, probabilities: dict[str, float], options: Mapping[str, object], check: Check) -> None:
    complete = _check_probabilities(probabilities, options, check)
    if choice not in options:
        raise check.fatal("choice-offered", ".choice", "is not one of the options")
    if not complete:
        return
    shortfall = max(probabilities.values()) - probabilities[choice]
    if shortfall > _FAR + _NOISE:
        check.error("choice-top", ".choice", f"is {shortfall:.2f} less likely than another option")
    elif shortfall > _ROUNDING + _NOISE:
        check.note("choice-top", ".choice", "is not the most likely option")


def _check_legend(legend: object, levels: JsonObject, check: Check) -> None:
    if not isinstance(legend, dict) or legend.keys() != levels.keys():
        check.note("legend", ".legend", "is missing, or not keyed by level")
    if _is_reordered(legend, list(levels.values())):
        check.error("legend", ".legend", "has the question's levels in another order")


def _is_reordered(legend: object, levels: list[Any]) -> bool:
    """Return whether a legend, however it is keyed, has just these levels but in another order."""
    if isinstance(legend, dict):
        # Shorter keys come first, so that "10" follows "9".
        keys = sorted(legend, key=lambda key: (len(str(key)), str(key)))
        legend = [legend[key] for key in keys]
    if not isinstance(legend, list):
        return False
    if legend == levels or len(legend) != len(levels):
        return False
    return all(legend.count(level) == levels.count(level) for level in levels)


def _check_mean(score: float, weights: list[float], check: Check) -> None:
    mean = sum(map(operator.mul, range(len(weights)), weights))
    # Each probability's rounding counts as many times as its level, and the levels add up to n * (n - 1) / 2.
    rounding = _ROUNDING + _ROUNDING_OF_EACH * len(weights) * (len(weights) - 1) / 2
    excess = abs(score - mean) - rounding - _NOISE
    if excess <= 0:
        return
    message = f"{score} is not the weighted mean, {mean:.3f}"
    if excess > _HALF_A_LEVEL and not _is_median_or_likeliest(score, weights):
        check.error("score-mean", ".score", message)
    else:
        check.note("score-mean", ".score", message)


def _is_median_or_likeliest(score: float, weights: list[float]) -> bool:
    """Some models give one of these levels in place of the mean."""
    level = round(score)
    if abs(score - level) > _NOISE:
        return False
    half = sum(weights) / 2 + _ROUNDING
    is_median = sum(weights[:level]) <= half and sum(weights[level + 1 :]) <= half
    if is_median:
        return True
    return weights[level] >= max(weights) - _ROUNDING - _NOISE


def _check_probabilities(given: dict[str, float], expected: Mapping[str, object], check: Check) -> bool:
    """Check the keys and the sum, and return whether both are right."""
    if given.keys() != expected.keys():
        missing = len(expected.keys() - given.keys())
        unknown = len(given.keys() - expected.keys())
        check.error("probability-keys", ".probabilities", f"{missing} keys are missing and {unknown} were not offered")
        return False
    total = sum(given.values())
    miss = abs(total - 1) - _NOISE
    is_beyond_rounding = miss > _ROUNDING and miss > _rounding_error(given.values(), total)
    if total == 0 or is_beyond_rounding:
        check.error("probability-sum", ".probabilities", f"add up to {total:.4g}, not 1")
        return False
    if miss > _FAR:
        check.note("probability-sum", ".probabilities", f"add up to {total:.4g}, which only coarse rounding explains")
    return True


def _rounding_error(probabilities: Collection[float], total: float) -> float:
    """Return the most that rounding each probability can have moved their sum."""
    places = _USUAL_PLACES
    for probability in probabilities:
        written_places = -int(exact(probability).as_tuple().exponent)
        if written_places > places:
            places = written_places
    # A zero was not rounded up, so it cannot explain a sum above 1.
    count = sum(1 for probability in probabilities if probability or total < 1)
    return count * 0.5 * 10.0**-places
