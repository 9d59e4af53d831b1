"""What dialects write their requests with."""

from collections.abc import Collection
from dataclasses import dataclass, field

from systemone._json import JsonObject, dumps
from systemone._protocol.request import Request
from systemone.errors import UnsupportedParameterError, invalid


@dataclass(slots=True)
class Payload:
    """A request as its provider takes it.

    Attributes:
        body: The bytes to send. Equal requests must give equal bytes, since the cache knows a request by them.
        text: The state as it was sent, if that is text. Spans count into it.
        headers: Those that go with this body.

    Example:
        so.Payload(json.dumps({"text": request.state}).encode(), text=request.state)
    """

    body: bytes
    text: str | None = None
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


def write_json(request: Request, questions: str | None = None, under: str = "questions", **fields: object) -> Payload:
    """Write a request, with other `questions` (as JSON) if given. Empty `fields` are left out, as servers require."""
    fields = {"reference_date": request.reference_date, **fields}
    fields = {name: value for name, value in fields.items() if value}
    others = ""
    if fields or request.extra_body:
        refuse_overrides(request, [under, *fields])
        others = dumps({**fields, **request.extra_body})[1:-1] + ","  # the members, without their braces
    # It is put together from parts, so that a set of questions is encoded only once.
    start = f'"model":{dumps(request.model)},"state":{dumps(request.state)}'
    if not questions:
        questions = request.asked.json
    body = f'{{{start},{others}"{under}":{questions}}}'.encode()
    if isinstance(request.state, str):
        return Payload(body, request.state)
    return Payload(body)


def write_object(request: Request, fields: JsonObject, text: str | None = None) -> Payload:
    """Write a request whose fields are all the dialect's own."""
    refuse_overrides(request, fields)
    return Payload(dumps({**fields, **request.extra_body}).encode(), text)


def as_text(content: object) -> str:
    """Return content for a server that takes only strings."""
    return content if isinstance(content, str) else dumps(content)


def refuse_overrides(request: Request, own_fields: Collection[str]) -> None:
    for name in request.extra_body:
        if name in own_fields:
            raise invalid(f"extra_body.{name}", "is set by the SDK for this provider.")


def unsupported(param: str, reason: str, question: str | None = None) -> UnsupportedParameterError:
    """Return the error for something that a provider cannot be sent, or would ignore without saying so."""
    return UnsupportedParameterError(f"{param}: {reason}", code="unsupported_parameter", param=param, question=question)


def refuse_date(request: Request, server: str) -> None:
    """Refuse a `reference_date` that a server would drop."""
    if request.reference_date is not None:
        raise unsupported("reference_date", f"{server} would ignore it. Put the date in the state instead.")
