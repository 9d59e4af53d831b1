"""Typed, validated answers from System One models.

Example:
    import systemone as so

    class Ticket(so.Questions):
        refund = so.Noul("Is the customer asking for a refund?")
        order = so.Text("What is the order number?")

    with so.Client(provider="local") as client:
        ticket = client.ask("Please refund order A-55120.", Ticket).answers
"""

import importlib
import typing

from systemone._client.options import Row
from systemone._client.sync_client import Client
from systemone._content.assets import Asset, File, Image, PillowImage, Source
from systemone._content.encoding import Content
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload
from systemone._json import JsonObject
from systemone._not_given import NotGiven
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.limits import Limits
from systemone._protocol.reading import Validation, validate
from systemone._protocol.request import Assets, Day, Model, Request
from systemone._providers.provider import Provider
from systemone._questions.base import Family, Question
from systemone._questions.check import Check, Span, Violation
from systemone._questions.decisions import Choice, ChoiceAnswer, Noul, NoulAnswer, Score, ScoreAnswer
from systemone._questions.sets import QuestionMapping, Questions
from systemone._response.replies import Reply, Usage
from systemone._response.response import Response
from systemone._runs.includes import Include
from systemone._scheduling.retry import Retry
from systemone._version import __version__
from systemone.errors import (
    APIConnectionError,
    APITimeoutError,
    AuthenticationError,
    BillingError,
    BudgetError,
    ConfigError,
    ExtractionError,
    InputTooLargeError,
    InvalidRequestError,
    InvalidResponseError,
    NotFoundError,
    PackingError,
    PermissionDeniedError,
    RateLimitError,
    RefusedError,
    ServerError,
    SystemOneError,
    TruncatedError,
    UnexpectedStatusError,
    UnsupportedParameterError,
    UnsupportedQuestionTypeError,
)

if typing.TYPE_CHECKING:
    from systemone._budgets.budget import Budget
    from systemone._client.async_client import AsyncClient
    from systemone._definitions import dump_questions, load_questions
    from systemone._evaluation.comparison import Change, Comparison
    from systemone._evaluation.fitting import ThresholdFit, fit_threshold
    from systemone._evaluation.measures import QuestionReport
    from systemone._evaluation.report import Report
    from systemone._evaluation.thresholds import Thresholds
    from systemone._evaluation.verdict import Verdict
    from systemone._extract.form import Extraction
    from systemone._packing.pack import Pack
    from systemone._protocol.listing import ModelInfo
    from systemone._questions.amounts import Duration, DurationAnswer, Number, NumberAnswer
    from systemone._questions.answers import Answer
    from systemone._questions.box import Box, BoxAnswer, BoxCoordinates
    from systemone._questions.distributions import Estimate, EstimateAnswer, Forecast, ForecastAnswer
    from systemone._questions.extension import Extension, ExtensionAnswer
    from systemone._questions.lists import List, ListAnswer
    from systemone._questions.pick import Pick, PickAnswer
    from systemone._questions.records import Records, RecordsAnswer
    from systemone._questions.spread import Distribution
    from systemone._questions.taxonomy import Taxonomy, TaxonomyAnswer
    from systemone._questions.values import (
        Date,
        DateAnswer,
        DateTime,
        DateTimeAnswer,
        Text,
        TextAnswer,
        Time,
        TimeAnswer,
    )
    from systemone._runs.iterators import AsyncOutcomes, Outcomes
    from systemone._runs.outcome import Outcome
    from systemone._settings.cache import Cache
    from systemone._strategies.cutting import Windows
else:
    # Imported on use, so that a program waits only for what it uses.
    _ON_USE = {
        "Extension": "_questions.extension",
        "ExtensionAnswer": "_questions.extension",
        "ModelInfo": "_protocol.listing",
        "Budget": "_budgets.budget",
        "Cache": "_settings.cache",
        "Pack": "_packing.pack",
        "Answer": "_questions.answers",
        "Duration": "_questions.amounts",
        "DurationAnswer": "_questions.amounts",
        "Number": "_questions.amounts",
        "NumberAnswer": "_questions.amounts",
        "Box": "_questions.box",
        "BoxAnswer": "_questions.box",
        "BoxCoordinates": "_questions.box",
        "Estimate": "_questions.distributions",
        "EstimateAnswer": "_questions.distributions",
        "Forecast": "_questions.distributions",
        "ForecastAnswer": "_questions.distributions",
        "List": "_questions.lists",
        "ListAnswer": "_questions.lists",
        "Pick": "_questions.pick",
        "PickAnswer": "_questions.pick",
        "Records": "_questions.records",
        "RecordsAnswer": "_questions.records",
        "Distribution": "_questions.spread",
        "Taxonomy": "_questions.taxonomy",
        "TaxonomyAnswer": "_questions.taxonomy",
        "Date": "_questions.values",
        "DateAnswer": "_questions.values",
        "DateTime": "_questions.values",
        "DateTimeAnswer": "_questions.values",
        "Text": "_questions.values",
        "TextAnswer": "_questions.values",
        "Time": "_questions.values",
        "TimeAnswer": "_questions.values",
        "Windows": "_strategies.cutting",
        "AsyncClient": "_client.async_client",
        "AsyncOutcomes": "_runs.iterators",
        "Outcomes": "_runs.iterators",
        "Outcome": "_runs.outcome",
        "Extraction": "_extract.form",
        "dump_questions": "_definitions",
        "load_questions": "_definitions",
        "Change": "_evaluation.comparison",
        "Comparison": "_evaluation.comparison",
        "QuestionReport": "_evaluation.measures",
        "Report": "_evaluation.report",
        "Thresholds": "_evaluation.thresholds",
        "ThresholdFit": "_evaluation.fitting",
        "Verdict": "_evaluation.verdict",
        "fit_threshold": "_evaluation.fitting",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_USE:
            raise AttributeError(f"module 'systemone' has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(f"systemone.{_ON_USE[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ON_USE})


__all__ = [
    "APIConnectionError",
    "APITimeoutError",
    "Answer",
    "Asset",
    "Assets",
    "AsyncClient",
    "AsyncOutcomes",
    "AuthenticationError",
    "BillingError",
    "Box",
    "BoxAnswer",
    "BoxCoordinates",
    "Budget",
    "BudgetError",
    "Cache",
    "Change",
    "Check",
    "Choice",
    "ChoiceAnswer",
    "Client",
    "Comparison",
    "ConfigError",
    "Content",
    "Date",
    "DateAnswer",
    "DateTime",
    "DateTimeAnswer",
    "Day",
    "Dialect",
    "Distribution",
    "Duration",
    "DurationAnswer",
    "ErrorDetail",
    "Estimate",
    "EstimateAnswer",
    "Extension",
    "ExtensionAnswer",
    "Extraction",
    "ExtractionError",
    "Family",
    "File",
    "Forecast",
    "ForecastAnswer",
    "Image",
    "Include",
    "InputTooLargeError",
    "InvalidRequestError",
    "InvalidResponseError",
    "JsonObject",
    "Limits",
    "List",
    "ListAnswer",
    "Model",
    "ModelInfo",
    "NotFoundError",
    "NotGiven",
    "Noul",
    "NoulAnswer",
    "Number",
    "NumberAnswer",
    "Outcome",
    "Outcomes",
    "Pack",
    "PackingError",
    "Payload",
    "PermissionDeniedError",
    "Pick",
    "PickAnswer",
    "PillowImage",
    "Provider",
    "Question",
    "QuestionMapping",
    "QuestionReport",
    "Questions",
    "RateLimitError",
    "Records",
    "RecordsAnswer",
    "RefusedError",
    "Reply",
    "Report",
    "Request",
    "Response",
    "Retry",
    "Row",
    "Score",
    "ScoreAnswer",
    "ServerError",
    "Source",
    "Span",
    "SystemOneError",
    "Taxonomy",
    "TaxonomyAnswer",
    "Text",
    "TextAnswer",
    "ThresholdFit",
    "Thresholds",
    "Time",
    "TimeAnswer",
    "TruncatedError",
    "UnexpectedStatusError",
    "UnsupportedParameterError",
    "UnsupportedQuestionTypeError",
    "Usage",
    "Validation",
    "Verdict",
    "Violation",
    "Windows",
    "__version__",
    "dump_questions",
    "fit_threshold",
    "load_questions",
    "validate",
]
