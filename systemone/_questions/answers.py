"""The union of all answers. It imports every type of question, so a plain call needs it only for annotations."""

from typing import TypeAlias

from systemone._questions.amounts import DurationAnswer, NumberAnswer
from systemone._questions.box import BoxAnswer
from systemone._questions.decisions import ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone._questions.distributions import EstimateAnswer, ForecastAnswer
from systemone._questions.extension import ExtensionAnswer
from systemone._questions.lists import ListAnswer
from systemone._questions.pick import PickAnswer
from systemone._questions.records import RecordsAnswer
from systemone._questions.taxonomy import TaxonomyAnswer
from systemone._questions.values import DateAnswer, DateTimeAnswer, TextAnswer, TimeAnswer

Answer: TypeAlias = (
    NoulAnswer
    | ChoiceAnswer
    | PickAnswer
    | TaxonomyAnswer
    | ScoreAnswer
    | BoxAnswer
    | TextAnswer
    | NumberAnswer
    | DateAnswer
    | TimeAnswer
    | DateTimeAnswer
    | DurationAnswer
    | ListAnswer
    | RecordsAnswer
    | EstimateAnswer
    | ForecastAnswer
    | ExtensionAnswer
)
"""An answer of any type."""
