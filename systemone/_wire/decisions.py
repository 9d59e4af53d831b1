# Generated from openapi/systemone.yaml by scripts/generate_wire.py. Do not edit.

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypeAliasType

from systemone._wire.base import Array, Object, WireModel

Content = TypeAliasType("Content", str | Object[Any] | Array[Any])
"""
Plain text, or a JSON object or array.
"""


OptionalContent = TypeAliasType("OptionalContent", Content | None)


Probability = TypeAliasType("Probability", Annotated[float, Field(ge=0.0, le=1.0)])


Count = TypeAliasType("Count", Annotated[float, Field(ge=0.0, multiple_of=1.0)])
"""
A whole number from zero, whether written 7 or 7.0.
"""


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
    criteria: Annotated[Object[OptionalContent], Field(max_length=255, min_length=1)]
    """
    Each option's label, with a description or null.
    """


class ScoreQuestion(CoreQuestion):
    type: Literal["score"]
    criteria: Annotated[Array[Content], Field(max_length=10, min_length=1)]
    """
    The levels from low to high. The first is level 0.
    """


class Usage(WireModel):
    input_tokens: Count
    output_tokens: Count


class ResponseContext(WireModel):
    model: str
    """
    The model behind the requested name.
    """
    usage: Usage
    truncated: bool | None = None
    """
    Whether the state was cut to fit. Absent means unknown.
    """
    state_text: str | None = None
    """
    What the model read. Spans count into it.
    """


class NoulAnswer(WireModel):
    type: Literal["noul"]
    noul: Probability
    """
    How likely yes is.
    """


class Weighted(WireModel):
    confidence: Probability
    """
    Each server has its own formula.
    """
    probabilities: Object[Probability]
    """
    One for each option or level. They add up to 1, apart from rounding.
    """


class ChoiceAnswer(Weighted):
    type: Literal["choice"]
    choice: str
    """
    The label that was picked.
    """


class ScoreAnswer(Weighted):
    type: Literal["score"]
    score: float
    """
    The mean level.
    """
    legend: Object[Content]
    """
    The question's levels under "0", "1" and so on.
    """
