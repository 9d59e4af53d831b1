"""Estimate and forecast: distributions over what the state suggests but does not settle."""

from __future__ import annotations

import datetime as dt
import itertools
import types
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, Literal, Required, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from systemone._content.encoding import Content
from systemone._frozen import FrozenList
from systemone._json import JsonObject
from systemone._questions.axis import Axis, as_setting
from systemone._questions.base import A_co, BaseAnswer, Question
from systemone._questions.check import Check
from systemone._wire import models

T = TypeVar("T", default=Any)
_Number: TypeAlias = float | Decimal
_Date: TypeAlias = dt.date | str

QUANTILES = 99


class _RangeSettings(TypedDict, total=False):
    unit: str | None
    step: _Number | Literal["month", "year"] | None
    scale: Literal["linear", "log"] | None


class _EstimateSettings(_RangeSettings, total=False):
    quantiles: bool


class _ForecastSettings(_RangeSettings, total=False):
    horizon: Required[int]
    interval: Literal["step", "minute", "hour", "day", "week", "month", "quarter", "year"] | None


@dataclass(frozen=True)
class Distribution(Generic[T]):
    """A point estimate with its spread.

    `p10` to `p90` is the 80% interval. `p_below` and `p_above` are the chances that the truth is outside the bounds.
    """

    value: T
    median: T
    p10: T
    p90: T
    mean: T | None
    p_below: float | None
    p_above: float | None


class _RangeQuestion(Question[A_co]):
    family = "extraction"
    min: Any
    max: Any
    step: float | str | None
    unit: str | None
    scale: str | None
    _axis: Axis

    def _define_range(self, low: Any, high: Any, step: Any, **settings: Any) -> type:
        """Define the question, and return the type of its points."""
        self._define(min=as_setting(low, "min"), max=as_setting(high, "max"), step=as_setting(step, "step"), **settings)
        axis = Axis.checked(self.min, self.max, self.step, self._spec.scale)
        self._keep(_axis=axis, min=axis.low, max=axis.high)
        return dt.date if axis.dated else float

    def _distribution(self, given: models.Distribution, where: str, check: Check) -> tuple[Any, ...]:
        """Return the fields of a `Distribution`."""
        value, median, p10, p90 = (
            self._axis.read_within(getattr(given, name), f"{where}.{name}", check, on_grid=True)
            for name in ("value", "median", "p10", "p90")
        )
        if not p10 <= median <= p90:
            check.error("quantile-order", where, "p10, median and p90 are out of order")
        mean = None if given.mean is None else self._axis.read(given.mean, f"{where}.mean", check)
        return value, median, p10, p90, mean, given.p_below, given.p_above


@dataclass(frozen=True, repr=False)
class EstimateAnswer(BaseAnswer, Distribution[T], Generic[T]):
    """A `Distribution`. `quantiles` has percentiles 1 to 99 if they were asked for."""

    quantiles: list[T] | None


class Estimate(_RangeQuestion[EstimateAnswer[T]], Generic[T]):
    """Estimate a number or a date between `min` and `max`, on a grid of `step` from `min` if that is given.

    Example:
        so.Estimate("Days until it is paid", min=0, max=120, step=1)
    """

    type = "estimate"
    _schema = models.EstimateQuestion
    quantiles: bool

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
        min: Any,
        max: Any,
        step: Any = None,
        unit: Any = None,
        scale: Any = None,
        quantiles: bool = False,
        **unknown: Any,
    ) -> None:
        kind = self._define_range(
            min, max, step, instructions=instructions, unit=unit, scale=scale, quantiles=quantiles or None, **unknown
        )
        self._keep(value_type=kind, quantiles=self._spec.quantiles)

    def _read(self, data: JsonObject, raw: JsonObject, check: Check) -> EstimateAnswer[T]:
        given = data.get("quantiles")
        usable = self.quantiles and isinstance(given, list) and len(given) == QUANTILES
        if self.quantiles and not usable:
            check.error("quantiles-missing", ".quantiles", f"{QUANTILES} were asked for")
        elif not self.quantiles and given is not None:
            check.note("quantiles-unasked", ".quantiles", "were not asked for")
        answer = check.parse(models.EstimateAnswer, data if usable else {**data, "quantiles": None})
        fields: Any = (*self._distribution(answer, "", check), raw, self._quantiles(answer.quantiles, check))
        return EstimateAnswer(*fields)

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


@dataclass(frozen=True, repr=False)
class ForecastAnswer(BaseAnswer, Generic[T]):
    """`steps` has a `Distribution` for each step ahead, the nearest first, and `value` their point estimates."""

    value: list[T]
    steps: list[Distribution[T]]


class Forecast(_RangeQuestion[ForecastAnswer[T]], Generic[T]):
    """Estimate each of the next `horizon` steps of a series in the state.

    Example:
        so.Forecast("Daily visitors", min=0, max=5000, horizon=7, interval="day")
    """

    type = "forecast"
    _schema = models.ForecastQuestion
    horizon: int
    interval: str | None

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
        min: Any,
        max: Any,
        step: Any = None,
        unit: Any = None,
        scale: Any = None,
        interval: Any = None,
        **settings: Any,
    ) -> None:
        kind = self._define_range(
            min, max, step, instructions=instructions, unit=unit, scale=scale, interval=interval, **settings
        )
        self._keep(value_type=types.GenericAlias(list, kind))

    def _read(self, data: JsonObject, raw: JsonObject, check: Check) -> ForecastAnswer[T]:
        given = data.get("steps")
        if isinstance(given, list) and len(given) != self.horizon:
            check.error("horizon", ".steps", f"there are {len(given)}, but the horizon is {self.horizon}")
        steps: list[Distribution[T]] = []
        for index, step in enumerate(check.parse(models.ForecastAnswer, data).steps):
            steps.append(Distribution(*self._distribution(step, f".steps[{index}]", check)))
            if data["steps"][index].get("quantiles") is not None:
                check.note("quantiles-unasked", f".steps[{index}].quantiles", "a forecast has no quantiles")
        return ForecastAnswer(raw, FrozenList(step.value for step in steps), FrozenList(steps))
