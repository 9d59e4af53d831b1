"""The question types. Each module has a family's builders, answers and rules."""

from typing import TypeAlias

from systemone.questions.amounts import DurationAnswer, NumberAnswer
from systemone.questions.box import BoxAnswer
from systemone.questions.decisions import ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone.questions.distributions import EstimateAnswer, ForecastAnswer
from systemone.questions.extension import ExtensionAnswer
from systemone.questions.lists import ListAnswer
from systemone.questions.values import DateAnswer, DateTimeAnswer, TextAnswer, TimeAnswer

Answer: TypeAlias = (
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
    | ExtensionAnswer
)
"""An answer of any type."""
