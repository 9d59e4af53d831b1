# Generated from openapi/systemone.yaml by scripts/generate_wire.py. Do not edit.

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypeAliasType

from systemone._wire.base import Array, Object, WireModel
from systemone._wire.decisions import ChoiceAnswer as ChoiceAnswer
from systemone._wire.decisions import ChoiceQuestion as ChoiceQuestion
from systemone._wire.decisions import Content as Content
from systemone._wire.decisions import CoreQuestion as CoreQuestion
from systemone._wire.decisions import Count as Count
from systemone._wire.decisions import NoulAnswer as NoulAnswer
from systemone._wire.decisions import NoulCriteria as NoulCriteria
from systemone._wire.decisions import NoulQuestion as NoulQuestion
from systemone._wire.decisions import OptionalContent as OptionalContent
from systemone._wire.decisions import Probability as Probability
from systemone._wire.decisions import ResponseContext as ResponseContext
from systemone._wire.decisions import ScoreAnswer as ScoreAnswer
from systemone._wire.decisions import ScoreQuestion as ScoreQuestion
from systemone._wire.decisions import Usage as Usage
from systemone._wire.decisions import Weighted as Weighted

Numeric = TypeAliasType("Numeric", int | float)
"""
Any number. Integers are listed apart so that readers keep all their digits.
"""


DateText = TypeAliasType("DateText", Annotated[str, Field(pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}$")])


TimeText = TypeAliasType("TimeText", Annotated[str, Field(pattern="^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$")])
"""
A clock time on the 24-hour clock. Seconds are optional, and there is no zone.
"""


DateTimeText = TypeAliasType(
    "DateTimeText",
    Annotated[
        str,
        Field(
            pattern="^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\\.[0-9]+)?)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?$"
        ),
    ],
)
"""
ISO 8601. It has an offset only if the state had one.
"""


Point = TypeAliasType("Point", Numeric | DateText)
"""
A position on an estimate's axis, which is numeric or a calendar.
"""


Span = TypeAliasType("Span", Annotated[Array[Count], Field(max_length=2, min_length=2)])
"""
Start and exclusive end, in code points, of `state_text` if the reply has it, else of `state`.
"""


OptionalSpan = TypeAliasType("OptionalSpan", Span | None)


Decimals = TypeAliasType("Decimals", Annotated[int, Field(ge=0, le=6)])
"""
The most digits allowed after the point.
"""


DurationUnit = TypeAliasType("DurationUnit", Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"])


ExtensionType = TypeAliasType(
    "ExtensionType", Annotated[str, Field(pattern="^[a-z0-9][a-z0-9-]*:[a-z0-9][a-z0-9_-]*$")]
)
"""
`owner:type`, in lower case.
"""


class AssetBytes(WireModel):
    data_base64: str | None = None
    """
    The bytes inline.
    """
    part: str | None = None
    """
    The multipart part that has the bytes. It wins over `data_base64`.
    """


class ImageAsset(AssetBytes):
    type: Literal["image"] | None = None
    format: Literal["png", "jpg", "jpeg", "webp"] | None = None


class FileAsset(AssetBytes):
    type: Literal["file"]
    media_type: Annotated[str, Field(pattern="^[a-z0-9][a-z0-9!#$&^_.+-]*/[a-z0-9][a-z0-9!#$&^_.+-]*$")]
    """
    Lower case, with no parameters.
    """


class BoxQuestion(CoreQuestion):
    type: Literal["box"]


class ValueQuestion(CoreQuestion):
    null_threshold: Annotated[float, Field(gt=0.0, le=1.0)] = 0.5
    """
    A `p_null` above this makes the value null.
    """


class AmountQuestion(ValueQuestion):
    integer: bool = False
    """
    Allows whole numbers only.
    """
    decimals: Decimals | None = None


class TextQuestion(ValueQuestion):
    type: Literal["text"]


class NumberQuestion(AmountQuestion):
    type: Literal["number"]
    unit: str | None = None
    """
    A label for the model. Nothing is converted.
    """


class DateQuestion(ValueQuestion):
    type: Literal["date"]


class TimeQuestion(ValueQuestion):
    type: Literal["time"]


class DateTimeQuestion(ValueQuestion):
    type: Literal["datetime"]


class DurationQuestion(AmountQuestion):
    type: Literal["duration"]
    unit: DurationUnit | None = None
    """
    Seconds if left out.
    """


class ListQuestion(CoreQuestion):
    type: Literal["list"]
    items: Literal["text", "number", "date"]
    decimals: Decimals | None = None


Step = TypeAliasType("Step", Annotated[float, Field(gt=0.0)])
"""
The spacing of allowed values, counted from `min`. Between dates a number means days.
"""


class RangeQuestion(CoreQuestion):
    unit: str | None = None
    """
    A label for the model. Nothing is converted.
    """
    min: Point
    max: Point
    step: Step | Literal["month", "year"] | None = None
    """
    The spacing of allowed values, counted from `min`. Between dates a number means days.
    """
    scale: Literal["linear", "log"] = "linear"


class EstimateQuestion(RangeQuestion):
    type: Literal["estimate"]
    quantiles: bool = False
    """
    Also asks for percentiles 1 to 99.
    """


class ForecastQuestion(RangeQuestion):
    type: Literal["forecast"]
    horizon: Annotated[int, Field(ge=1)]
    """
    How many steps ahead.
    """
    interval: Literal["step", "minute", "hour", "day", "week", "month", "quarter", "year"] | None = None
    """
    The length of a step; `step` is one row of the series.
    """


class ExtensionQuestion(WireModel):
    type: ExtensionType


class BoxCoordinates(WireModel):
    top: Annotated[float, Field(ge=0.0, le=1.0)]
    bottom: Annotated[float, Field(ge=0.0, le=1.0)]
    left: Annotated[float, Field(ge=0.0, le=1.0)]
    right: Annotated[float, Field(ge=0.0, le=1.0)]


class BoxAnswer(WireModel):
    type: Literal["box"]
    box: BoxCoordinates
    confidence: Probability | None


class ValueAnswer(WireModel):
    p_null: Probability
    """
    How likely it is that the state has no value.
    """
    confidence: Probability
    span: OptionalSpan | None = None


class AmountAnswer(ValueAnswer):
    value: Numeric | None
    guess: Numeric | None = None


class TextAnswer(ValueAnswer):
    type: Literal["text"]
    value: str | None
    guess: str | None = None


class NumberAnswer(AmountAnswer):
    type: Literal["number"]


class DateAnswer(ValueAnswer):
    type: Literal["date"]
    value: DateText | None
    guess: DateText | None = None


class TimeAnswer(ValueAnswer):
    type: Literal["time"]
    value: TimeText | None
    guess: TimeText | None = None


class DateTimeAnswer(ValueAnswer):
    type: Literal["datetime"]
    value: DateTimeText | None
    guess: DateTimeText | None = None


class DurationAnswer(AmountAnswer):
    type: Literal["duration"]
    unit: DurationUnit | None = None


class ListAnswer(WireModel):
    type: Literal["list"]
    value: Array[str | Numeric]
    """
    The matches in reading order; empty if there are none.
    """
    spans: Array[OptionalSpan] | None = None
    """
    One for each item. Text items must have them.
    """
    confidence: Probability


class Distribution(WireModel):
    value: Point
    median: Point
    p10: Point
    p90: Point
    mean: Point | None = None
    p_below: Probability | None = None
    p_above: Probability | None = None


class EstimateAnswer(Distribution):
    type: Literal["estimate"]
    quantiles: Annotated[Array[Point] | None, Field(max_length=99, min_length=99)] = None
    """
    Percentiles 1 to 99, if they were asked for.
    """


class ForecastAnswer(WireModel):
    type: Literal["forecast"]
    steps: Annotated[Array[Distribution], Field(min_length=1)]
    """
    One distribution for each step, the nearest first.
    """


class ExtensionAnswer(WireModel):
    type: ExtensionType


class ErrorDetail(WireModel):
    type: str
    code: str | None
    param: str | None
    message: str


class ErrorResponse(WireModel):
    error: ErrorDetail


class RequestContext(WireModel):
    model: str
    """
    A model's name or alias.
    """
    state: Content
    reference_date: DateText | None = None
    """
    The day from which words like "tomorrow" count.
    """
    assets: Annotated[Object[ImageAsset | FileAsset] | None, Field(min_length=1)] = None
    """
    Media by placeholder. A placeholder in the state, instructions or criteria stands for its asset.
    """


Question = TypeAliasType(
    "Question",
    NoulQuestion
    | ChoiceQuestion
    | ScoreQuestion
    | BoxQuestion
    | TextQuestion
    | NumberQuestion
    | DateQuestion
    | TimeQuestion
    | DateTimeQuestion
    | DurationQuestion
    | ListQuestion
    | EstimateQuestion
    | ForecastQuestion
    | ExtensionQuestion,
)


Answer = TypeAliasType(
    "Answer",
    NoulAnswer
    | ChoiceAnswer
    | ScoreAnswer
    | BoxAnswer
    | TextAnswer
    | NumberAnswer
    | DateAnswer
    | TimeAnswer
    | DateTimeAnswer
    | DurationAnswer
    | ListAnswer
    | EstimateAnswer
    | ForecastAnswer
    | ExtensionAnswer,
)


class Request(RequestContext):
    questions: Annotated[Object[Question], Field(min_length=1)]


class Response(ResponseContext):
    answers: Annotated[Object[Answer], Field(min_length=1)]
