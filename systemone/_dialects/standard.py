"""The standard way to write a request and read a reply, with the hooks that other dialects override."""

from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

import systemone  # for the annotations of what is imported on use
from systemone._content.image_limits import ImageLimits
from systemone._dialects.media import data_url, list_assets
from systemone._dialects.models import ANY_IMAGE, Billing, facts_of
from systemone._dialects.writing import Payload, as_text, refuse_date, unsupported, write_json, write_object
from systemone._json import JsonObject
from systemone._protocol.envelopes import ErrorDetail, read_envelope
from systemone._protocol.limits import Limits
from systemone._protocol.request import Model, Request, State
from systemone._questions.base import Family, Question
from systemone._questions.check import Check
from systemone._questions.sets import QuestionSet
from systemone.errors import SystemOneError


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
    _is_self_hosted = False  # whether the server is known to be one that users run themselves
    _reports_costs = False

    # The helpers that the built-in dialects are written with.
    write_json = staticmethod(write_json)
    write_object = staticmethod(write_object)
    as_text = staticmethod(as_text)
    list_assets = staticmethod(list_assets)
    data_url = staticmethod(data_url)
    unsupported = staticmethod(unsupported)
    refuse_date = staticmethod(refuse_date)

    def auth(self, key: str, url: str) -> dict[str, str]:
        """Return the headers that carry a key to this address."""
        return {"Authorization": f"Bearer {key}"}

    def endpoint(self, base_url: str) -> str:
        """Return the endpoint under a `base_url=`, which may already end in `path` or in its version."""
        parts = urlsplit(base_url)
        version = self.path.rpartition("/")[0]
        base = parts.path.rstrip("/").removesuffix(self.path).removesuffix(version)
        return urlunsplit(parts._replace(path=base + self.path))

    def url(self, url: str, request: Request) -> str:
        """Return where a request goes, given the client's endpoint. Here, `{model}` in it is filled in."""
        if "{model}" in url:
            return url.replace("{model}", quote(request.model, safe=""))
        return url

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

    def read_models(self, body: Any) -> "list[systemone.ModelInfo] | None":
        """Return the models in the server's list, or `None` if the reply is no such list."""
        from systemone._protocol.listing import read_listing  # imported on use, for a quicker start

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

    def _billing(self, model: str) -> Billing | None:
        """Return how the model is billed here, if that is known. A server of one's own counts in its own way."""
        return None if self._is_self_hosted else facts_of(model).billing

    def _image_limits(self, model: str) -> ImageLimits:
        """Return what the model takes here. The known limits are those of hosted services."""
        return ANY_IMAGE if self._is_self_hosted else facts_of(model).images

    def _takes_name(self, name: str, request: Request) -> bool:
        return self.accepts_name(name, request.model)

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
