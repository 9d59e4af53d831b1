"""The fake server."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NoReturn, Self, TypeAlias
from urllib.parse import quote, urljoin

import httpx
from pydantic import BaseModel

from systemone._client.async_client import AsyncClient
from systemone._client.sync_client import Client
from systemone._dialects.standard import Dialect
from systemone._json import JsonObject
from systemone._protocol.reading import validate
from systemone._providers.address import Address, resolve_address
from systemone._providers.provider import Provider, ScriptedProvider
from systemone._questions.base import TYPES, brief, builder_of
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.retry import Retry, without_waits
from systemone._transport.faults import NoReply
from systemone.errors import ConfigError
from systemone.testing._answers import Impossible, Writer
from systemone.testing._patch import answering_for_all
from systemone.testing._script import MISSING, Default, Lookup, Scripted, ScriptError, entries_for

Script: TypeAlias = Mapping[str, Any] | BaseModel


class _EveryType(Dialect):
    def accepts_name(self, name: str, model: str) -> bool:
        return True

    def carries(self, question_type: str, model: str) -> bool:
        return True


_URL = "http://fake.invalid"
_MODEL = "fake"
_TYPES = [name for name in TYPES if not builder_of(name).traits.in_rounds]
_CHARACTERS_A_TOKEN = 4
_lock = PerProcess(threading.Lock)  # so that `requests` and `headers` stay in step
_FAULTS: dict[str, type[httpx.TransportError]] = {"timeout": NoReply, "connection": httpx.ReadError}


class FakeServer:
    """Answers from a script. A question without an answer, or a value that it could not give, raises `ScriptError`.

    Example:
        server = FakeServer(answers={"team": Team.BILLING, "refund": lambda state: "refund" in state})
        assert route(server.client(), "Please refund me.") == "billing"

    Attributes:
        answers: A value, or a function of the state, for each question's name; or one function that returns them all.
        default: Answers each question that has no script. It gets the question's name, its JSON as it was sent, and
            the state, and returns what a script would hold.
        confidence: Of every answer that is not a `Scripted`.
        truncated: What replies say about having read only part of the state.
        model: The model that replies name. By default it is the one that was asked for.
        usage: The `input_tokens` and `output_tokens` of each reply. By default they follow the request's size.
        cost: The cost that each reply reports, if any.
        requests: The JSON body of each request so far, failed ones included.
        headers: The headers of each of those requests, by lower-case name.
        name: What replies and logs call the provider. By default it is the preset's name, or else `"custom"`.
    """

    def __init__(
        self,
        answers: Script | Callable[[Any], Script] | None = None,
        *,
        default: Default | None = None,
        confidence: float = 1.0,
        truncated: bool = False,
        model: str | None = None,
        usage: Mapping[str, object] | None = None,
        cost: float | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name
        self.answers = {} if answers is None else answers
        if default is not None and not callable(default):
            raise ScriptError("default= must be a function of a question's name, its JSON and the state.")
        self.default = default
        self.confidence = confidence
        self.truncated = truncated
        self.model = model
        self.usage = usage
        self.cost = cost
        self.requests: list[JsonObject] = []
        self.headers: list[dict[str, str]] = []
        self._failures: Iterator[JsonObject | type[httpx.TransportError]] = iter(())

    def client(self, **options: Any) -> Client:
        """Return a real `Client` on this server, which does not wait between retries.

        Args:
            **options: Any of `Client`'s, such as `cache` or `budget`. A `provider` gives its name, its
                default models and its limits.
        """
        return Client(**self._options(options))

    def async_client(self, **options: Any) -> AsyncClient:
        """Return a real `AsyncClient` on this server, which does not wait between retries.

        Args:
            **options: Any of `AsyncClient`'s, such as `cache` or `budget`. A `provider` gives its name, its
                default models and its limits.
        """
        return AsyncClient(**self._options(options))

    @contextlib.contextmanager
    def patch(self) -> Iterator[Self]:
        """Answer for every client in this process, sync or async, whatever its provider. None needs a key.

        Meanwhile every cache and stored budget is an empty one, so the real ones are neither read nor changed.

        Example:
            with FakeServer({"spam": True}).patch():
                assert my_app.is_spam("You have won!")
        """
        with answering_for_all(self._address_for, self._transport):
            yield self

    def fail(
        self,
        status: int | Literal["timeout", "connection"],
        *,
        code: str | None = None,
        times: int | None = 1,
        param: str | None = None,
        message: str = "A scripted failure",
        retry_after: float | None = None,
    ) -> None:
        """Fail the next requests. Retries are requests too. Call it again to queue further failures.

        Args:
            status: The HTTP status; or `"connection"` for a lost reply; or `"timeout"` for one that never comes, which
                uses up the call's time as it would on a real socket, but without a wait.
            code: The error's code, such as `"usage_limit_exceeded"`.
            times: How many requests to fail, or `None` for all from now on.
            param: The path of the field at fault.
            message: The error's message.
            retry_after: The seconds that the reply asks to wait.

        Example:
            server.fail(503, times=None)
        """
        failure: JsonObject | type[httpx.TransportError]
        if isinstance(status, int):
            kind = "invalid_request_error" if status < 500 else "server_error"
            body = {"error": {"type": kind, "code": code, "param": param, "message": message}}
            headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
            failure = {"status_code": status, "json": body, "headers": headers}
        elif status in _FAULTS:
            failure = _FAULTS[status]
        else:
            raise ScriptError(f"fail takes an HTTP status, 'timeout' or 'connection', not {brief(status)}.")
        repeats = itertools.repeat(failure) if times is None else itertools.repeat(failure, times)
        self._failures = itertools.chain(self._failures, repeats)

    def _options(self, options: JsonObject) -> JsonObject:
        if options.get("transport") or options.get("http_client"):
            raise ConfigError("A FakeServer's client sends to it alone, so it takes no transport= or http_client=.")
        where = [options.pop(name, None) for name in ("provider", "url", "base_url")]
        if any(where):
            address = self._address_for(*where)
        else:
            address = self._address_for(None, _URL, None)
        retries = without_waits(options.get("retries", Retry.count))
        return {**options, "provider": address.provider, "retries": retries, "transport": self._transport()}

    def _address_for(self, provider: str | Provider | None, url: str | None, base_url: str | None) -> Address:
        try:
            real = resolve_address(provider, url, base_url)
        except ConfigError:  # a test need not set the variables that say where the provider is
            if isinstance(provider, Provider):
                real = Address(provider, _URL, None, False)
            else:
                real = resolve_address(provider, _URL, None)
        name = self.name or real.provider.name
        # The server has a path of its own, so that scripted answers never pass for real ones in a cache.
        url = urljoin(real.url, f"/fake/{quote(name, safe='')}/v1/systemone")
        dialect = _EveryType()
        dialect._reports_costs = real.provider.dialect._reports_costs
        dialect._is_self_hosted = real.provider.dialect._is_self_hosted
        scripted = ScriptedProvider(
            name,
            url,
            model=real.provider.model or _MODEL,
            headers=real.provider.headers,
            limits=real.provider.limits,
            dialect=dialect,
        )
        return Address(scripted, url, None, real.from_environment)

    def _transport(self) -> httpx.MockTransport:
        return httpx.MockTransport(self._handle)

    def _handle(self, request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content) if request.method == "POST" else None
        with _lock.get():
            if body is not None:
                self.requests.append(body)
                self.headers.append(dict(request.headers))
            failure = next(self._failures, None)
        if isinstance(failure, dict):
            return httpx.Response(**failure)
        if failure is not None:
            raise failure("A scripted failure")
        if body is None:
            return httpx.Response(200, json={"data": [{"id": _MODEL, "question_types": _TYPES}]})
        reply = self._reply(json.loads(request.content))  # its own copy, which a script's function may change
        return httpx.Response(200, content=json.dumps(reply, default=_refuse))

    def _answers_to(self, request: JsonObject, text: str) -> JsonObject:
        """Return the wire answer to each question. Spans count into `text`, which is the state as text."""
        for placeholder in request.get("assets", ()):  # a value that an image shows has no place in the text
            text = text.replace(placeholder, "\0" * len(placeholder))
        answers = {}
        for prefix, (row, questions) in _rows_in(request["state"], request["questions"]).items():
            script = self.answers(row) if callable(self.answers) else self.answers
            if not isinstance(script, Mapping | BaseModel):
                raise ScriptError(f"answers= must give a mapping from question name to value, not {brief(script)}.")
            lookup = Lookup(entries_for(script, questions), self.confidence, row, questions, self.default)
            for name, question in questions.items():
                scripted = lookup.find(name)
                if scripted.value is not MISSING:
                    answers[prefix + name] = _answer(name, question, text, scripted)
        return answers

    def _reply(self, request: JsonObject) -> JsonObject:
        state = request["state"]
        text = state if isinstance(state, str) else json.dumps(state, ensure_ascii=False)
        answers = self._answers_to(request, text)
        usage: JsonObject = {
            "input_tokens": _length_of(state, text) // _CHARACTERS_A_TOKEN + 1,
            "output_tokens": len(answers),
        }
        usage |= self.usage or {}
        if self.cost is not None:
            usage["cost"] = self.cost
        reply = {
            "model": self.model or request["model"],
            "answers": answers,
            "usage": usage,
            "truncated": self.truncated,
        }
        if isinstance(state, str):
            return reply
        return {**reply, "state_text": text}


def _rows_in(state: object, questions: JsonObject) -> dict[str, tuple[object, JsonObject]]:
    """Take a pack apart, so that a script is about one row whether or not rows are packed."""
    rows: dict[str, tuple[object, JsonObject]] = {}
    for name, question in questions.items():
        item, _, own_name = name.partition(".")
        is_named_for_a_row = item.startswith("item_") and own_name != ""
        if not is_named_for_a_row or not isinstance(state, dict) or item not in state:
            return {"": (state, questions)}  # it is not a pack
        _, row_questions = rows.setdefault(f"{item}.", (state[item], {}))
        row_questions[own_name] = question
    return rows


def _refuse(value: object) -> NoReturn:
    raise ScriptError(f"A scripted mapping is sent as JSON, which has no {type(value).__name__}.")


def _answer(name: str, question: JsonObject, text: str, scripted: Scripted) -> JsonObject:
    value = scripted.value
    if isinstance(value, Mapping) and value.get("type") in (question["type"], "refusal"):
        return dict(value)  # a wire answer goes as it is, so that a broken one can be tested
    try:
        if not 0 <= scripted.confidence <= 1:
            raise Impossible("a confidence is from 0 to 1")
        answer = Writer(question, text, scripted.confidence).write(value)
        for violation in validate({"state": text, "questions": {name: question}}, {"answers": {name: answer}}):
            if violation.severity == "error":
                raise Impossible(str(violation))
    except Impossible as problem:
        kind = question["type"]
        raise ScriptError(f"The {kind} question {name!r} could not give {brief(value)}: {problem}.") from None
    return answer


def _length_of(state: object, text: str) -> int:
    """A pack counts as its rows do. With its keys, very short rows would seem to cost more packed than alone."""
    if isinstance(state, dict) and list(state) == [f"item_{place}" for place in range(1, len(state) + 1)]:
        rows = (row if isinstance(row, str) else json.dumps(row, ensure_ascii=False) for row in state.values())
        return sum(map(len, rows))
    return len(text)
