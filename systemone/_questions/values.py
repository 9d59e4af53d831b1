"""Text, date, time and datetime: questions about one value, which the state may not have."""

from __future__ import annotations

import builtins
import datetime as dt
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from systemone._content.encoding import Content
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question
from systemone._questions.check import Check, Span
from systemone._questions.scalars import read_moment
from systemone._wire import models

T = TypeVar("T")
V_co = TypeVar("V_co", bound="ValueAnswer[Any]", covariant=True)


@dataclass(frozen=True, repr=False)
class ValueAnswer(BaseAnswer, Generic[T]):
    """One value from the state.

    Attributes:
        value: `None` when the state does not determine one.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was computed, or read from an image.
        p_null: The probability that the state has no value.
        confidence: The model's confidence in `guess`.
    """

    value: T | None
    guess: T | None
    span: Span | None
    p_null: float
    confidence: float


class ValueQuestion(Question[V_co]):
    """The base of the six value types. `value` is `None` when `p_null` is above `null_threshold`, by default 0.5."""

    family = "extraction"
    null_threshold: float | None
    _answer_schema: ClassVar[builtins.type[models.ValueAnswer]]
    _answer_class: ClassVar[Any]

    def __init__(self, instructions: Content = None, *, null_threshold: float | None = None) -> None:
        self._define(instructions=instructions, null_threshold=null_threshold)

    def _value(self, value: Any, where: str, check: Check) -> Any:
        return value if self.value_type is str else read_moment(self.value_type, value, where, check)

    def _guess(self, guess: Any, check: Check) -> Any:
        return self._value(guess, ".guess", check)

    def _extra_fields(self, data: JsonObject, check: Check) -> tuple[Any, ...]:
        return ()

    def _read(self, data: JsonObject, raw: JsonObject, check: Check) -> V_co:
        parsed = check.parse(self._answer_schema, data)
        # Taken from the JSON, where a long number still has all its digits.
        value, given_guess, threshold = data["value"], data.get("guess"), self._spec.null_threshold
        if (value is None) != (parsed.p_null > threshold):
            state = "null" if value is None else "not null"
            check.error("null-rule", ".value", f"is {state}, with p_null {parsed.p_null} and threshold {threshold}")
        value = None if value is None else self._value(value, ".value", check)
        guess = None if given_guess is None else self._guess(given_guess, check)
        if value is not None and guess is not None and value != guess:
            (check.error if self.value_type is str else check.note)("value-guess", ".value", "differs from guess")
        if parsed.span is not None and given_guess is None:
            check.error("span-range", ".span", "a span needs a guess")
        span = check.span(parsed.span, ".span", covers=guess)
        extra = self._extra_fields(data, check)
        answer: V_co = self._answer_class(raw, value, guess, span, parsed.p_null, parsed.confidence, *extra)
        return answer


class TextAnswer(ValueAnswer[str]):
    """Text copied from the state, or `None`."""


class Text(ValueQuestion[TextAnswer]):
    """Copy text from the state, such as a name or an id.

    Example:
        so.Text("What is the order number?", null_threshold=0.3)
    """

    type = "text"
    value_type = str
    _schema, _answer_schema, _answer_class = models.TextQuestion, models.TextAnswer, TextAnswer


class DateAnswer(ValueAnswer[dt.date]):
    """A date, or `None`."""


class Date(ValueQuestion[DateAnswer]):
    """Read or work out a date. The call's `reference_date` anchors words like "tomorrow"."""

    type = "date"
    value_type = dt.date
    _schema, _answer_schema, _answer_class = models.DateQuestion, models.DateAnswer, DateAnswer


class TimeAnswer(ValueAnswer[dt.time]):
    """A time of day without a zone, or `None`."""


class Time(ValueQuestion[TimeAnswer]):
    """Read or work out a time of day."""

    type = "time"
    value_type = dt.time
    _schema, _answer_schema, _answer_class = models.TimeQuestion, models.TimeAnswer, TimeAnswer


class DateTimeAnswer(ValueAnswer[dt.datetime]):
    """A datetime, or `None`. It is aware only if the reply has an offset."""


class DateTime(ValueQuestion[DateTimeAnswer]):
    """Read or work out a date with its time."""

    type = "datetime"
    value_type = dt.datetime
    _schema, _answer_schema, _answer_class = models.DateTimeQuestion, models.DateTimeAnswer, DateTimeAnswer
