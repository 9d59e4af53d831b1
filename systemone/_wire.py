# Generated from openapi/systemone.yaml by scripts/generate_wire.py. Do not edit.

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypeAliasType

from systemone._wire_base import WireModel

Content = TypeAliasType(
    "Content", Annotated[str | dict[str, Any] | list[Any], Field(description="Plain text, or a JSON object or array.")]
)


OptionalContent = TypeAliasType("OptionalContent", Content | None)


Probability = TypeAliasType("Probability", Annotated[float, Field(ge=0.0, le=1.0)])


Count = TypeAliasType(
    "Count",
    Annotated[float, Field(description="A whole number from zero, whether written 7 or 7.0.", ge=0.0, multiple_of=1.0)],
)


Numeric = TypeAliasType(
    "Numeric",
    Annotated[
        int | float, Field(description="Any number. Integers are listed apart so that readers keep all their digits.")
    ],
)


DateText = TypeAliasType("DateText", Annotated[str, Field(pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}$")])


TimeText = TypeAliasType(
    "TimeText",
    Annotated[
        str,
        Field(
            description="A clock time on the 24-hour clock. Seconds are optional, and there is no zone.",
            pattern="^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$",
        ),
    ],
)


DateTimeText = TypeAliasType(
    "DateTimeText",
    Annotated[
        str,
        Field(
            description="ISO 8601. It has an offset only if the state had one.",
            pattern="^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\\.[0-9]+)?)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?$",
        ),
    ],
)


Point = TypeAliasType(
    "Point",
    Annotated[
        Numeric | DateText, Field(description="A position on an estimate's axis, which is numeric or a calendar.")
    ],
)


Span = TypeAliasType(
    "Span",
    Annotated[
        list[Count],
        Field(
            description="Start and exclusive end, in code points, of `state_text` if the reply has it, else of `state`.",
            max_length=2,
            min_length=2,
        ),
    ],
)


OptionalSpan = TypeAliasType("OptionalSpan", Span | None)


Decimals = TypeAliasType(
    "Decimals", Annotated[int, Field(description="The most digits allowed after the point.", ge=0, le=6)]
)


DurationUnit = TypeAliasType("DurationUnit", Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"])


ExtensionType = TypeAliasType(
    "ExtensionType",
    Annotated[
        str, Field(description="`owner:type`, in lower case.", pattern="^[a-z0-9][a-z0-9-]*:[a-z0-9][a-z0-9_-]*$")
    ],
)


class AssetBytes(WireModel):
    data_base64: Annotated[str | None, Field(description="The bytes inline.")] = None
    part: Annotated[
        str | None, Field(description="The multipart part that has the bytes. It wins over `data_base64`.")
    ] = None


class ImageAsset(AssetBytes):
    type: Literal["image"] | None = None
    format: Literal["png", "jpg", "jpeg", "webp"] | None = None


class FileAsset(AssetBytes):
    type: Literal["file"]
    media_type: Annotated[
        str,
        Field(
            description="Lower case, with no parameters.",
            pattern="^[a-z0-9][a-z0-9!#$&^_.+-]*/[a-z0-9][a-z0-9!#$&^_.+-]*$",
        ),
    ]


class CoreQuestion(WireModel):
    instructions: OptionalContent | None = None


class NoulCriteria(WireModel):
    true: OptionalContent | None = None
    false: OptionalContent | None = None


class NoulQuestion(CoreQuestion):
    type: Literal["noul"]
    criteria: NoulCriteria | None = None


class ChoiceQuestion(CoreQuestion):
    type: Literal["choice"]
    criteria: Annotated[
        dict[str, OptionalContent],
        Field(description="Each option's label, with a description or null.", max_length=255, min_length=1),
    ]


class ScoreQuestion(CoreQuestion):
    type: Literal["score"]
    criteria: Annotated[
        list[Content],
        Field(description="The levels from low to high. The first is level 0.", max_length=10, min_length=1),
    ]


class BoxQuestion(CoreQuestion):
    type: Literal["box"]


class ValueQuestion(CoreQuestion):
    null_threshold: Annotated[
        float, Field(description="A `p_null` above this makes the value null.", gt=0.0, le=1.0)
    ] = 0.5


class AmountQuestion(ValueQuestion):
    integer: Annotated[bool, Field(description="Allows whole numbers only.")] = False
    decimals: Decimals | None = None


class TextQuestion(ValueQuestion):
    type: Literal["text"]


class NumberQuestion(AmountQuestion):
    type: Literal["number"]
    unit: Annotated[str | None, Field(description="A label for the model. Nothing is converted.")] = None


class DateQuestion(ValueQuestion):
    type: Literal["date"]


class TimeQuestion(ValueQuestion):
    type: Literal["time"]


class DateTimeQuestion(ValueQuestion):
    type: Literal["datetime"]


class DurationQuestion(AmountQuestion):
    type: Literal["duration"]
    unit: Annotated[DurationUnit | None, Field(description="Seconds if left out.")] = None


class ListQuestion(CoreQuestion):
    type: Literal["list"]
    items: Literal["text", "number", "date"]
    decimals: Decimals | None = None


Step = TypeAliasType(
    "Step",
    Annotated[
        float,
        Field(
            description="The spacing of allowed values, counted from `min`. Between dates a number means days.", gt=0.0
        ),
    ],
)


class RangeQuestion(CoreQuestion):
    unit: Annotated[str | None, Field(description="A label for the model. Nothing is converted.")] = None
    min: Point
    max: Point
    step: Annotated[
        Step | Literal["month", "year"] | None,
        Field(description="The spacing of allowed values, counted from `min`. Between dates a number means days."),
    ] = None
    scale: Literal["linear", "log"] = "linear"


class EstimateQuestion(RangeQuestion):
    type: Literal["estimate"]
    quantiles: Annotated[bool, Field(description="Also asks for percentiles 1 to 99.")] = False


class ForecastQuestion(RangeQuestion):
    type: Literal["forecast"]
    horizon: Annotated[int, Field(description="How many steps ahead.", ge=1)]
    interval: Annotated[
        Literal["step", "minute", "hour", "day", "week", "month", "quarter", "year"] | None,
        Field(description="The length of a step; `step` is one row of the series."),
    ] = None


class ExtensionQuestion(WireModel):
    type: ExtensionType


class Usage(WireModel):
    input_tokens: Count
    output_tokens: Count


class ResponseContext(WireModel):
    model: Annotated[str, Field(description="The model behind the requested name.")]
    usage: Usage
    truncated: Annotated[bool | None, Field(description="Whether the state was cut to fit. Absent means unknown.")] = (
        None
    )
    state_text: Annotated[str | None, Field(description="What the model read. Spans count into it.")] = None


class NoulAnswer(WireModel):
    type: Literal["noul"]
    noul: Annotated[Probability, Field(description="How likely yes is.")]


class Weighted(WireModel):
    confidence: Annotated[Probability, Field(description="Each server has its own formula.")]
    probabilities: Annotated[
        dict[str, Probability],
        Field(description="One for each option or level. They add up to 1, apart from rounding."),
    ]


class ChoiceAnswer(Weighted):
    type: Literal["choice"]
    choice: Annotated[str, Field(description="The label that was picked.")]


class ScoreAnswer(Weighted):
    type: Literal["score"]
    score: Annotated[float, Field(description="The mean level.")]
    legend: Annotated[dict[str, Content], Field(description='The question\'s levels under "0", "1" and so on.')]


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
    p_null: Annotated[Probability, Field(description="How likely it is that the state has no value.")]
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
    value: Annotated[list[str | Numeric], Field(description="The matches in reading order; empty if there are none.")]
    spans: Annotated[list[OptionalSpan] | None, Field(description="One for each item. Text items must have them.")] = (
        None
    )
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
    quantiles: Annotated[
        list[Point] | None,
        Field(description="Percentiles 1 to 99, if they were asked for.", max_length=99, min_length=99),
    ] = None


class ForecastAnswer(WireModel):
    type: Literal["forecast"]
    steps: Annotated[
        list[Distribution], Field(description="One distribution for each step, the nearest first.", min_length=1)
    ]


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
    model: Annotated[str, Field(description="A model's name or alias.")]
    state: Content
    reference_date: Annotated[DateText | None, Field(description='The day from which words like "tomorrow" count.')] = (
        None
    )
    assets: Annotated[
        dict[str, ImageAsset | FileAsset] | None,
        Field(
            description="Media by placeholder. A placeholder in the state, instructions or criteria stands for its asset.",
            min_length=1,
        ),
    ] = None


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
    questions: Annotated[dict[str, Question], Field(min_length=1)]


class Response(ResponseContext):
    answers: Annotated[dict[str, Answer], Field(min_length=1)]
