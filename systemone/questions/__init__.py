"""The question types. Each module has a family's builders, answers and rules."""

from typing import Any, TypeAlias

from systemone.questions.amounts import DurationAnswer, NumberAnswer
from systemone.questions.box import BoxAnswer
from systemone.questions.decisions import ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone.questions.distributions import EstimateAnswer, ForecastAnswer
from systemone.questions.extension import ExtensionAnswer
from systemone.questions.lists import ListAnswer
from systemone.questions.values import DateAnswer, DateTimeAnswer, TextAnswer, TimeAnswer

Answer: TypeAlias = (
    NoulAnswer
    | ChoiceAnswer[Any]
    | ScoreAnswer
    | BoxAnswer
    | TextAnswer
    | NumberAnswer[Any]
    | DateAnswer
    | TimeAnswer
    | DateTimeAnswer
    | DurationAnswer[Any]
    | ListAnswer[Any]
    | EstimateAnswer[Any]
    | ForecastAnswer[Any]
    | ExtensionAnswer[Any]
)
"""An answer of any type."""
