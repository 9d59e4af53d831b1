"""Estimate and forecast: distributions over what the state suggests but does not settle."""

from __future__ import annotations

import itertools
import types
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, Literal, Required, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from systemone._content.encoding import Content
from systemone._datetime import dt
from systemone._frozen import FrozenList
from systemone._json import JsonObject
from systemone._questions.axis import Axis, as_setting
from systemone._questions.base import A_co, BaseAnswer, Question, Setting, Traits
from systemone._questions.check import Check
from systemone._questions.spread import Distribution
from systemone._wire import models

T = TypeVar("T", default=Any)
_Number: TypeAlias = float | Decimal
_Date: TypeAlias = dt.date | str
_Step: TypeAlias = _Number | Literal["month", "year"]
_Scale: TypeAlias = Literal["linear", "log"]
_Interval: TypeAlias = Literal["step", "minute", "hour", "day", "week", "month", "quarter", "year"]

QUANTILES = 99  # They are the percentiles 1 to 99.


class _RangeSettings(TypedDict, total=False):
    unit: str | None
    step: _Step | None
    scale: _Scale | None


class _EstimateSettings(_RangeSettings, total=False):
    quantiles: bool


class _ForecastSettings(_RangeSettings, total=False):
    horizon: Required[int]
    interval: _Interval | None


class _RangeQuestion(Question[A_co]):
    family = "extraction"
    step = Setting[float | str | None]()
    unit = Setting[str | None]()
    scale = Setting("linear")
    _axis: Axis

    @property
    def min(self) -> Any:
        """The lower bound, as a number or a date."""
        return self._axis.low

    @property
    def max(self) -> Any:
        """The upper bound, as a number or a date."""
        return self._axis.high

    def _define_range(self, low: object, high: object, step: object, **settings: object) -> type:
        """Define the question, and return the type of its points."""
        self._define(min=as_setting(low, "min"), max=as_setting(high, "max"), step=as_setting(step, "step"), **settings)
        self._keep(_axis=Axis.checked(self.wire["min"], self.wire["max"], self.step, self.scale))
        return dt.date if self._axis.dated else float

    def _distribution(self, given: models.Distribution, where: str, check: Check) -> tuple[Any, ...]:
        """Return the fields of a `Distribution`."""
        axis = self._axis
        value = axis.read_within(given.value, f"{where}.value", check, on_grid=True)
        median = axis.read_within(given.median, f"{where}.median", check, on_grid=True)
        p10 = axis.read_within(given.p10, f"{where}.p10", check, on_grid=True)
        p90 = axis.read_within(given.p90, f"{where}.p90", check, on_grid=True)
        if not p10 <= median <= p90:
            check.error("quantile-order", where, "p10, median and p90 are out of order")
        mean = None
        if given.mean is not None:
            mean = axis.read(given.mean, f"{where}.mean", check)
        return value, median, p10, p90, mean, given.p_below, given.p_above


@dataclass(frozen=True, repr=False, init=False)
class EstimateAnswer(BaseAnswer, Distribution[T], Generic[T]):
    """The answer to an `Estimate`.

    Attributes:
        value: The point estimate.
        median: The truth is as likely to be below this as above.
        p10: The low end of the 80% interval.
        p90: Its high end.
        mean: The mean, if the model gave one.
        p_below: The chance that the truth is below the question's `min`, if the model gave it.
        p_above: The chance that it is above `max`.
        quantiles: Percentiles 1 to 99, if they were asked for.
    """

    quantiles: list[T] | None


class Estimate(_RangeQuestion[EstimateAnswer[T]], Generic[T]):
    """Estimate a number or a date that the state suggests but does not settle.

    Args:
        instructions: What to estimate. If you leave it out, the model goes by the question's name.
        min: The lowest value, a number or a date.
        max: The highest, of the same kind.
        step: The spacing of allowed values from `min`. Between dates it is days, `"month"` or `"year"`.
        unit: A label for the model. Nothing is converted.
        scale: `"linear"`, the default, or `"log"` for values that span orders of magnitude.
        quantiles: Whether to also get percentiles 1 to 99.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Estimate("Days until it is paid", min=0, max=120, step=1)
    """

    type = "estimate"
    schema = models.EstimateQuestion
    traits = Traits(always_answers=True, interval=True)
    quantiles = Setting(False)

    @overload
    def __init__(
        self: Estimate[float],
        instructions: Content = None,
        *,
        min: _Number,
        max: _Number,
        **settings: Unpack[_EstimateSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Estimate[dt.date],
        instructions: Content = None,
        *,
        min: _Date,
        max: _Date,
        **settings: Unpack[_EstimateSettings],
    ) -> None: ...
    def __init__(
        self,
        instructions: Content = None,
        *,
        min: _Number | _Date,
        max: _Number | _Date,
        step: _Step | None = None,
        unit: str | None = None,
        scale: _Scale | None = None,
        quantiles: bool = False,
    ) -> None:
        kind = self._define_range(
            min, max, step, instructions=instructions, unit=unit, scale=scale, quantiles=quantiles or None
        )
        self._keep(value_type=kind)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> EstimateAnswer[T]:
        given = data.get("quantiles")
        is_usable = False
        if self.quantiles:
            is_usable = isinstance(given, list) and len(given) == QUANTILES
            if not is_usable:
                check.error("quantiles-missing", ".quantiles", f"{QUANTILES} were asked for")
        elif given is not None:
            check.note("quantiles-unasked", ".quantiles", "were not asked for")
        if not is_usable:
            data = {**data, "quantiles": None}
        answer = check.parse(models.EstimateAnswer, data)
        distribution = self._distribution(answer, "", check)
        quantiles = self._quantiles(answer.quantiles, check)
        return EstimateAnswer._of(raw, *distribution, quantiles)

    def _quantiles(self, given: list[Any] | None, check: Check) -> list[T] | None:
        if given is None:
            return None
        points = [
            self._axis.read_within(point, f".quantiles[{index}]", check, on_grid=False)
            for index, point in enumerate(given)
        ]
        if any(a > b for a, b in itertools.pairwise(points)):
            check.error("quantile-order", ".quantiles", "are out of order")
        return FrozenList(points)


@dataclass(frozen=True, repr=False, init=False)
class ForecastAnswer(BaseAnswer, Generic[T]):
    """The answer to a `Forecast`.

    Attributes:
        value: The point estimate of each step, the nearest first.
        steps: Each step's estimate with its spread.
    """

    value: list[T]
    steps: list[Distribution[T]]


class Forecast(_RangeQuestion[ForecastAnswer[T]], Generic[T]):
    """Estimate the next steps of a series in the state.

    Args:
        instructions: What to forecast. If you leave it out, the model goes by the question's name.
        min: The lowest value, a number or a date.
        max: The highest, of the same kind.
        step: The spacing of allowed values from `min`. Between dates it is days, `"month"` or `"year"`.
        unit: A label for the model. Nothing is converted.
        scale: `"linear"`, the default, or `"log"` for values that span orders of magnitude.
        horizon: How many steps ahead.
        interval: How long a step is, from `"minute"` to `"year"`, or `"step"` for one row of the series.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.Forecast("Daily visitors", min=0, max=5000, horizon=7, interval="day")
    """

    type = "forecast"
    schema = models.ForecastQuestion
    traits = Traits(always_answers=True, steps=True)
    horizon = Setting[int]()
    interval = Setting[str | None]()

    @overload
    def __init__(
        self: Forecast[float],
        instructions: Content = None,
        *,
        min: _Number,
        max: _Number,
        **settings: Unpack[_ForecastSettings],
    ) -> None: ...
    @overload
    def __init__(
        self: Forecast[dt.date],
        instructions: Content = None,
        *,
        min: _Date,
        max: _Date,
        **settings: Unpack[_ForecastSettings],
    ) -> None: ...
    def __init__(
        self,
        instructions: Content = None,
        *,
        min: _Number | _Date,
        max: _Number | _Date,
        horizon: int,
        interval: _Interval | None = None,
        step: _Step | None = None,
        unit: str | None = None,
        scale: _Scale | None = None,
    ) -> None:
        kind = self._define_range(
            min, max, step, instructions=instructions, unit=unit, scale=scale, interval=interval, horizon=horizon
        )
        self._keep(value_type=types.GenericAlias(list, kind))

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ForecastAnswer[T]:
        given = data.get("steps")
        if isinstance(given, list) and len(given) != self.horizon:
            check.error("horizon", ".steps", f"there are {len(given)}, but the horizon is {self.horizon}")
        steps: list[Distribution[T]] = []
        for index, step in enumerate(check.parse(models.ForecastAnswer, data).steps):
            steps.append(Distribution(*self._distribution(step, f".steps[{index}]", check)))
            if data["steps"][index].get("quantiles") is not None:
                check.note("quantiles-unasked", f".steps[{index}].quantiles", "a forecast has no quantiles")
        return ForecastAnswer._of(raw, FrozenList(step.value for step in steps), FrozenList(steps))
