"""The standard way to write a request and read a reply, with the hooks that other dialects override."""

from dataclasses import dataclass, field
from typing import Any

from systemone._json import JsonObject, dumps
from systemone._protocol.failures import ErrorClass, ErrorDetail, read_envelope
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone.errors import UnsupportedParameterError, invalid


@dataclass(slots=True)
class Payload:
    """A request as its provider takes it."""

    body: bytes
    model: str
    text: str | None  # the state as sent, if that is text
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


class Dialect:
    """Open System One: JSON, with assets inline."""

    dates_decisions = True  # whether decision models heed `reference_date`

    def encode(self, request: Request) -> Payload:
        assets = {key: {**asset.describe(), "data_base64": asset.base64()} for key, asset in request.assets.items()}
        return write_json(request, assets=assets)

    def decode(self, body: Any, request: Request) -> Any:
        """Return the standard reply inside a provider's wrapper."""
        return body

    def read_error(self, status: int, body: Any, request: Request | None) -> ErrorDetail:
        return read_envelope(status, body, request)

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return None

    def limits(self, model: str) -> Limits:
        return NO_LIMITS

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        """Return a copy of the answer with the provider's known quirks undone, each noted on `check`."""
        return answer


def write_json(request: Request, questions: str | None = None, under: str = "questions", **fields: Any) -> Payload:
    """Write a request, with other `questions` (as JSON) if given. Empty `fields` are left out, as servers require."""
    fields = {name: value for name, value in {"reference_date": request.reference_date, **fields}.items() if value}
    for name in request.extra_body.keys() & {under, *fields}:
        raise invalid(f"extra_body.{name}", "is set by the SDK for this provider.")
    rest = dumps({"model": request.model, "state": request.state, **fields, **request.extra_body})
    # The questions are spliced in, so that a set is encoded only once.
    body = f'{rest[:-1]},"{under}":{questions or request.questions.json}}}'.encode()
    return Payload(body, request.model, request.state if isinstance(request.state, str) else None)


def unsupported(param: str, reason: str, question: str | None = None) -> UnsupportedParameterError:
    """Return the error for something that a provider cannot be sent, or would ignore without saying so."""
    return UnsupportedParameterError(f"{param}: {reason}", code="unsupported_parameter", param=param, question=question)


def refuse_date(request: Request, server: str) -> None:
    """Refuse a `reference_date` that a server would drop."""
    if request.reference_date is not None:
        raise unsupported("reference_date", f"{server} would ignore it. Put the date in the state instead.")
