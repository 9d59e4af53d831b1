"""The standard way to write a request and read a reply, with the hooks that other dialects override."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

from systemone._dialects.models import facts_of
from systemone._json import JsonObject, dumps
from systemone._protocol.envelopes import ErrorDetail, read_envelope
from systemone._protocol.limits import Limits
from systemone._protocol.listing import ModelInfo, read_listing
from systemone._protocol.request import Model, Request, State
from systemone._questions.base import Family, Question
from systemone._questions.check import Check
from systemone._questions.sets import QuestionSet
from systemone.errors import SystemOneError, UnsupportedParameterError, invalid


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


class Dialect:
    """How to talk to a server. This class speaks the standard; override what your server does differently.

    A dialect only translates. Retries, the cache and the checks on every answer work the same for all of them.

    Attributes:
        path: What is joined to `base_url=`.
        dates_decisions: Whether the server's decision models heed `reference_date`. If not, they are never sent one.

    Example:
        class Acme(so.Dialect):
            def auth(self, key, url):
                return {"X-Acme-Key": key}

            def decode(self, body, request):
                return body["data"]

        client = so.Client(so.Provider("acme", "https://ai.acme.example/decide", dialect=Acme()), model="decider")
    """

    path = "/v1/systemone"
    dates_decisions = True
    _may_be_self_hosted = True
    _reports_costs = False

    def auth(self, key: str, url: str) -> dict[str, str]:
        """Return the headers that carry a key to this address."""
        return {"Authorization": f"Bearer {key}"}

    def endpoint(self, base_url: str) -> str:
        """Return the endpoint under a `base_url=`, which may already end in `path` or in its version."""
        parts = urlsplit(base_url)
        base = parts.path.rstrip("/").removesuffix(self.path).removesuffix(self.path.rpartition("/")[0])
        return urlunsplit(parts._replace(path=base + self.path))

    def url(self, url: str, request: Request) -> str:
        """Return where a request goes, given the client's endpoint. Here, `{model}` in it is filled in."""
        return url.replace("{model}", quote(request.model, safe="")) if "{model}" in url else url

    def encode(self, request: Request) -> Payload:
        """Write a request.

        Raises:
            UnsupportedParameterError: The server cannot take some part of it, or would ignore that part.
        """
        assets = {key: {**asset.describe(), "data_base64": asset.base64()} for key, asset in request.assets.items()}
        return write_json(request, assets=assets)

    def decode(self, body: Any, request: Request) -> Any:
        """Return a successful reply's JSON in the standard form: `model`, `answers` by name, and `usage`.

        A result without `answers`, or a `KeyError` or the like on the way, sends the reply to `read_error`.
        """
        return body

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        """Return a copy of an answer with the server's known quirks undone, and tell `check.note` of each."""
        return answer

    def read_error(self, status: int, body: Any, request: Request | None) -> ErrorDetail:
        """Return what a failed reply says. `request` is `None` if it was the list of models that failed."""
        return read_envelope(status, body, request)

    def classify(self, error: ErrorDetail) -> type[SystemOneError] | None:
        """Return the class of an error that this server has its own code for, or `None` to go by the known ones."""
        return None

    def read_models(self, body: Any) -> list[ModelInfo] | None:
        """Return the models in the server's list, or `None` if the reply is no such list."""
        return read_listing(body)

    def limits(self, model: str) -> Limits:
        """Return how much a model takes in one request. Here, the well-known models have theirs."""
        return facts_of(model).limits

    def carries(self, question_type: str, model: str) -> bool:
        """Return whether a type of question can be written for this server.

        Others are refused before sending, but for records, which are then read from the standard types.
        """
        return question_type != "records"

    def accepts_name(self, name: str, model: str) -> bool:
        """Return whether the server takes a question's name. If not, the question goes under a plain one."""
        names = facts_of(model).names
        return names is None or names.fullmatch(name) is not None

    def family_of(self, extension: str) -> Family:
        """Return which kind of model answers an extension, given its `owner:type`."""
        return "decision"

    def _holds(self, records: Question[Any], model: str) -> bool:
        """Return whether the server's own records can hold these fields. If not, they are read row by row."""
        return self.carries("records", model)

    def _extracts_options(self, model: Model | None, state: State, questions: QuestionSet) -> bool:
        """Return whether the extraction model alone can read this, and has booleans and options of its own."""
        return False


class Gateway(Dialect):
    """It speaks the standard to whichever vendor is behind it."""

    dates_decisions = False


class Vercel(Gateway):
    _reports_costs = True


def write_json(request: Request, questions: str | None = None, under: str = "questions", **fields: object) -> Payload:
    """Write a request, with other `questions` (as JSON) if given. Empty `fields` are left out, as servers require."""
    fields = {name: value for name, value in {"reference_date": request.reference_date, **fields}.items() if value}
    others = ""
    if fields or request.extra_body:
        refuse_overrides(request, [under, *fields])
        others = dumps({**fields, **request.extra_body})[1:-1] + ","
    # It is put together from parts, so that a set of questions is encoded only once.
    start = f'"model":{dumps(request.model)},"state":{dumps(request.state)}'
    body = f'{{{start},{others}"{under}":{questions or request.asked.json}}}'.encode()
    return Payload(body, request.state if isinstance(request.state, str) else None)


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
