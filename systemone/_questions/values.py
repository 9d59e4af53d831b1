"""Text, date, time and datetime: questions about one value, which the state may not have."""

import builtins
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from systemone._content.encoding import Content
from systemone._datetime import dt
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question, Setting, Traits
from systemone._questions.check import Check, Span
from systemone._questions.scalars import read_moment
from systemone._wire import models

T = TypeVar("T")
V_co = TypeVar("V_co", bound="ValueAnswer[Any]", covariant=True)


@dataclass(frozen=True, repr=False, init=False)
class ValueAnswer(BaseAnswer, Generic[T]):
    """The base of the answers that are one value from the state."""

    value: T | None
    guess: T | None
    span: Span | None
    p_null: float
    confidence: float

    @property
    def sureness(self) -> float:
        """The probability that the state has a value, times the `confidence` in this one. For a null it is `p_null`."""
        if self.value is None:
            return self.p_null
        return round(self.confidence * (1 - self.p_null), 12)


class ValueQuestion(Question[V_co]):
    """The base of the six value types. `value` is `None` when `p_null` is above `null_threshold`, by default 0.5."""

    family = "extraction"
    traits = Traits(confidence=True, p_null=True, span=True)
    null_threshold = Setting(0.5)
    _answer_schema: ClassVar[builtins.type[models.ValueAnswer]]
    _answer_class: ClassVar[Any]

    def __init__(self, instructions: Content = None, *, null_threshold: float | None = None) -> None:
        self._define(instructions=instructions, null_threshold=null_threshold)

    def spans_of(self, answer: ValueAnswer[object]) -> list[Span]:
        if answer.value is None or answer.span is None:
            return []
        return [answer.span]

    def _value(self, value: Any, where: str, check: Check) -> Any:
        if self.value_type is str:
            return value
        return read_moment(self.value_type, value, where, check)

    def _guess(self, guess: Any, check: Check) -> Any:
        return self._value(guess, ".guess", check)

    def _extra_fields(self, data: JsonObject, check: Check) -> tuple[Any, ...]:
        return ()

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> V_co:
        parsed = check.parse(self._answer_schema, data)
        # Taken from the JSON, where a long number still has all its digits.
        value = data["value"]
        given_guess = data.get("guess")
        threshold = self.null_threshold
        is_null = value is None
        should_be_null = parsed.p_null > threshold
        if is_null != should_be_null:
            state = "null" if is_null else "not null"
            check.error("null-rule", ".value", f"is {state}, with p_null {parsed.p_null} and threshold {threshold}")
        if not is_null:
            value = self._value(value, ".value", check)
        guess = None
        if given_guess is not None:
            guess = self._guess(given_guess, check)
        if value is not None and guess is not None and value != guess:
            report = check.error if self.value_type is str else check.note
            report("value-guess", ".value", "differs from guess")
        if parsed.span is not None and given_guess is None:
            check.error("span-range", ".span", "a span needs a guess")
        span = check.span(parsed.span, ".span", covers=guess)
        extra = self._extra_fields(data, check)
        answer: V_co = self._answer_class._of(raw, value, guess, span, parsed.p_null, parsed.confidence, *extra)
        return answer


class TextAnswer(ValueAnswer[str]):
    """The answer to a `Text`.

    Attributes:
        value: The text, copied from the state; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
    """


class Text(ValueQuestion[TextAnswer]):
    """Copy text from the state, such as a name or an id.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Text("What is the order number?", null_threshold=0.3)
    """

    type = "text"
    value_type = str
    schema = models.TextQuestion
    _answer_schema = models.TextAnswer
    _answer_class = TextAnswer


class DateAnswer(ValueAnswer[dt.date]):
    """The answer to a `Date`.

    Attributes:
        value: The date; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
    """


class Date(ValueQuestion[DateAnswer]):
    """Read or work out a date. The call's `reference_date` says from when words like "tomorrow" count.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Date("When is the invoice due?")
    """

    type = "date"
    value_type = dt.date
    schema = models.DateQuestion
    _answer_schema = models.DateAnswer
    _answer_class = DateAnswer


class TimeAnswer(ValueAnswer[dt.time]):
    """The answer to a `Time`.

    Attributes:
        value: The time of day, without a zone; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
    """


class Time(ValueQuestion[TimeAnswer]):
    """Read or work out a time of day.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Time("When does the shop open?")
    """

    type = "time"
    value_type = dt.time
    schema = models.TimeQuestion
    _answer_schema = models.TimeAnswer
    _answer_class = TimeAnswer


class DateTimeAnswer(ValueAnswer[dt.datetime]):
    """The answer to a `DateTime`.

    Attributes:
        value: The moment, with a zone only if the state gives one; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
    """


class DateTime(ValueQuestion[DateTimeAnswer]):
    """Read or work out a date with its time.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.DateTime("When does the flight leave?")
    """

    type = "datetime"
    value_type = dt.datetime
    schema = models.DateTimeQuestion
    _answer_schema = models.DateTimeAnswer
    _answer_class = DateTimeAnswer
