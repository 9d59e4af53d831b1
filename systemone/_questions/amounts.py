"""Number and duration: value types whose Python type follows their settings."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, Literal, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from systemone._content.encoding import Content
from systemone._datetime import dt
from systemone._json import JsonObject, exact
from systemone._questions.base import Setting
from systemone._questions.check import Check
from systemone._questions.scalars import in_format, number_type, read_number
from systemone._questions.values import V_co, ValueAnswer, ValueQuestion
from systemone._wire import models
from systemone.errors import invalid

T = TypeVar("T", default=Any)


class _NumberSettings(TypedDict, total=False):
    unit: str | None
    null_threshold: float | None


class _DurationSettings(TypedDict, total=False):
    unit: models.DurationUnit | None
    null_threshold: float | None


class _AmountQuestion(ValueQuestion[V_co]):
    unit = Setting[str | None]()
    integer = Setting(False)
    decimals = Setting[int | None]()

    def _define_amount(
        self, instructions: Content, unit: str | None, integer: bool, decimals: int | None, null_threshold: float | None
    ) -> None:
        if integer and decimals:
            raise invalid("decimals", "must be 0, or left out, with integer=True.")
        self._define(
            instructions=instructions,
            unit=unit,
            integer=integer or None,
            decimals=decimals,
            null_threshold=null_threshold,
        )
        self._keep(value_type=number_type(integer, decimals))

    def _value(self, value: Any, where: str, check: Check) -> Any:
        return read_number(value, self.integer, self.decimals, where, check)

    def _guess(self, guess: Any, check: Check) -> Any:
        typed = in_format(guess, self.integer, self.decimals)
        if typed is not None:
            return typed
        # The format is promised for the value alone, which an unrounded guess does not put in doubt.
        check.note("number-format", ".guess", "has more decimal places than were asked for")
        if self.integer:
            return None
        return exact(guess)


class NumberAnswer(ValueAnswer[T], Generic[T]):
    """The answer to a `Number`.

    Attributes:
        value: The number, as an `int`, a `Decimal` or a `float`; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
    """


class Number(_AmountQuestion[NumberAnswer[T]], Generic[T]):
    """Read or work out a number. It is a `float`, unless you ask for an integer or for decimals.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        unit: A label for the model, such as `"USD"`. Nothing is converted.
        integer: Whether it must be whole. The value is then an `int`.
        decimals: Its places, from 0 to 6. The value is then a `Decimal`.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Number("How much was paid?", unit="USD", decimals=2)
    """

    type = "number"
    schema = models.NumberQuestion
    _answer_schema = models.NumberAnswer
    _answer_class = NumberAnswer

    @overload
    def __init__(
        self: Number[int],
        instructions: Content = None,
        *,
        integer: Literal[True],
        decimals: Literal[0] | None = None,
        **settings: Unpack[_NumberSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Number[Decimal],
        instructions: Content = None,
        *,
        integer: Literal[False] = False,
        decimals: int,
        **settings: Unpack[_NumberSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Number[float],
        instructions: Content = None,
        *,
        integer: Literal[False] = False,
        decimals: None = None,
        **settings: Unpack[_NumberSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Number[int | float | Decimal],
        instructions: Content = None,
        *,
        integer: bool = False,
        decimals: int | None = None,
        **settings: Unpack[_NumberSettings],
    ) -> None: ...
    def __init__(
        self,
        instructions: Content = None,
        *,
        unit: str | None = None,
        integer: bool = False,
        decimals: int | None = None,
        null_threshold: float | None = None,
    ) -> None:
        self._define_amount(instructions, unit, integer, decimals, null_threshold)


@dataclass(frozen=True, repr=False, init=False)
class DurationAnswer(ValueAnswer[T], Generic[T]):
    """The answer to a `Duration`.

    Attributes:
        value: The length of time, as a number of `unit`; `None` if the state has none.
        guess: The best candidate, even when `value` is `None`. Never act on it in place of a null.
        span: Where `guess` was read; `None` if it was worked out, or read from an image.
        p_null: The probability that the state has no value.
        confidence: How sure the model is of `guess`, from 0 to 1.
        unit: What the value counts, such as `"days"`.
    """

    unit: models.DurationUnit

    @property
    def timedelta(self) -> dt.timedelta | None:
        """The value as a `timedelta`. Months and years have no fixed length, so they raise `ValueError`."""
        if self.unit in ("months", "years"):
            raise ValueError(f"{self.unit.title()} have no fixed length. Use .value, or ask for unit='days'.")
        amount: Any = self.value
        if amount is None:
            return None
        return dt.timedelta(**{self.unit: float(amount)})


class Duration(_AmountQuestion[DurationAnswer[T]], Generic[T]):
    """Read or work out a length of time. It is a `float`, unless you ask for an integer or for decimals.

    Args:
        instructions: What to find. If you leave it out, the model goes by the question's name.
        unit: `"seconds"` (the default), `"minutes"`, `"hours"`, `"days"`, `"weeks"`, `"months"` or `"years"`.
        integer: Whether it must be whole. The value is then an `int`.
        decimals: Its places, from 0 to 6. The value is then a `Decimal`.
        null_threshold: The value is `None` if the chance that the state has none is above this. By default 0.5.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Duration("How late was the parcel?", unit="days", integer=True)
    """

    type = "duration"
    unit = Setting[str | None]("seconds")
    schema = models.DurationQuestion
    _answer_schema = models.DurationAnswer
    _answer_class = DurationAnswer

    @overload
    def __init__(
        self: Duration[int],
        instructions: Content = None,
        *,
        integer: Literal[True],
        decimals: Literal[0] | None = None,
        **settings: Unpack[_DurationSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Duration[Decimal],
        instructions: Content = None,
        *,
        integer: Literal[False] = False,
        decimals: int,
        **settings: Unpack[_DurationSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Duration[float],
        instructions: Content = None,
        *,
        integer: Literal[False] = False,
        decimals: None = None,
        **settings: Unpack[_DurationSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Duration[int | float | Decimal],
        instructions: Content = None,
        *,
        integer: bool = False,
        decimals: int | None = None,
        **settings: Unpack[_DurationSettings],
    ) -> None: ...
    def __init__(
        self,
        instructions: Content = None,
        *,
        unit: models.DurationUnit | None = None,
        integer: bool = False,
        decimals: int | None = None,
        null_threshold: float | None = None,
    ) -> None:
        self._define_amount(instructions, unit, integer, decimals, null_threshold)

    def _extra_fields(self, data: JsonObject, check: Check) -> tuple[Any, ...]:
        unit = data.get("unit") or self.unit
        if unit != self.unit:
            check.error("duration-unit", ".unit", f"is {unit}, but {self.unit} were asked for")
        return (unit,)
