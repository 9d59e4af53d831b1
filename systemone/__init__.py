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

from systemone._version import __version__
from systemone.assets import Asset, File, Image
from systemone.cache import Cache
from systemone.client import Client
from systemone.errors import (
    APIConnectionError,
    APITimeoutError,
    AuthenticationError,
    BillingError,
    ConfigError,
    ExtractionError,
    InputTooLargeError,
    InvalidRequestError,
    InvalidResponseError,
    NotFoundError,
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
from systemone.protocol.listing import ModelInfo
from systemone.protocol.reading import validate
from systemone.providers.provider import Provider
from systemone.questions import Answer
from systemone.questions.amounts import Duration, DurationAnswer, Number, NumberAnswer
from systemone.questions.base import Question
from systemone.questions.box import Box, BoxAnswer, BoxCoordinates
from systemone.questions.decisions import Choice, ChoiceAnswer, Noul, NoulAnswer, Score, ScoreAnswer
from systemone.questions.distributions import Distribution, Estimate, EstimateAnswer, Forecast, ForecastAnswer
from systemone.questions.extension import Extension, ExtensionAnswer
from systemone.questions.lists import List, ListAnswer
from systemone.questions.sets import Questions
from systemone.questions.values import Date, DateAnswer, DateTime, DateTimeAnswer, Text, TextAnswer, Time, TimeAnswer
from systemone.response import Reply, Response, Usage
from systemone.transport.retry import Retry
from systemone.violations import Span, Violation

if typing.TYPE_CHECKING:
    from systemone.async_client import AsyncClient
    from systemone.bulk.iterators import AsyncOutcomes, Outcomes
    from systemone.bulk.outcome import Outcome
    from systemone.extract.form import Extraction
    from systemone.thresholds import ThresholdFit, fit_threshold
else:
    # Imported on use, so that a program that only asks does not wait for them, or for asyncio.
    _ON_USE = {
        "AsyncClient": "async_client",
        "AsyncOutcomes": "bulk.iterators",
        "Outcomes": "bulk.iterators",
        "Outcome": "bulk.outcome",
        "Extraction": "extract.form",
        "ThresholdFit": "thresholds",
        "fit_threshold": "thresholds",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_USE:
            raise AttributeError(f"module 'systemone' has no attribute {name!r}")
        return getattr(importlib.import_module(f"systemone.{_ON_USE[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_ON_USE]


__all__ = [
    "APIConnectionError",
    "APITimeoutError",
    "Answer",
    "Asset",
    "AsyncClient",
    "AsyncOutcomes",
    "AuthenticationError",
    "BillingError",
    "Box",
    "BoxAnswer",
    "BoxCoordinates",
    "Cache",
    "Choice",
    "ChoiceAnswer",
    "Client",
    "ConfigError",
    "Date",
    "DateAnswer",
    "DateTime",
    "DateTimeAnswer",
    "Distribution",
    "Duration",
    "DurationAnswer",
    "Estimate",
    "EstimateAnswer",
    "Extension",
    "ExtensionAnswer",
    "Extraction",
    "ExtractionError",
    "File",
    "Forecast",
    "ForecastAnswer",
    "Image",
    "InputTooLargeError",
    "InvalidRequestError",
    "InvalidResponseError",
    "List",
    "ListAnswer",
    "ModelInfo",
    "NotFoundError",
    "Noul",
    "NoulAnswer",
    "Number",
    "NumberAnswer",
    "Outcome",
    "Outcomes",
    "PermissionDeniedError",
    "Provider",
    "Question",
    "Questions",
    "RateLimitError",
    "RefusedError",
    "Reply",
    "Response",
    "Retry",
    "Score",
    "ScoreAnswer",
    "ServerError",
    "Span",
    "SystemOneError",
    "Text",
    "TextAnswer",
    "ThresholdFit",
    "Time",
    "TimeAnswer",
    "TruncatedError",
    "UnexpectedStatusError",
    "UnsupportedParameterError",
    "UnsupportedQuestionTypeError",
    "Usage",
    "Violation",
    "__version__",
    "fit_threshold",
    "validate",
]
