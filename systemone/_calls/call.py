"""One call, from state to `Response`, for both clients."""

import contextlib
import dataclasses
import functools
import time
from typing import Any

from systemone._calls.cache import LONGEST_LOCK_WAIT, Cache, Entry, cache_key
from systemone._calls.exchange import Exchange
from systemone._calls.pace import Pace
from systemone._calls.reuse import is_out_of_date, is_sound
from systemone._calls.settings import Settings
from systemone._dialects.standard import Dialect, unsupported
from systemone._json import loads
from systemone._protocol.failures import failure
from systemone._protocol.reading import read, rejection
from systemone._protocol.request import Plan, Request
from systemone._providers.provider import EmbeddedProvider
from systemone._response import Reading, Reply, Response
from systemone._runtime.base import IO, Deadline
from systemone._transport.messages import HttpReply, HttpRequest, merged
from systemone._transport.secrets import BLANK, blank, echoed, redact
from systemone.errors import ConfigError, InvalidResponseError, SystemOneError, TruncatedError


def error_for(reply: HttpReply, dialect: Dialect, url: str, request: Request | None) -> SystemOneError:
    body = redact(loads(reply.body), reply.secrets)
    detail = dialect.read_error(reply.status, body, request)
    kind = dialect.classify(detail) if reply.status < 500 else None
    return failure(detail, kind, reply, body, url, request)


def _with_heeded_date(request: Request, dialect: Dialect) -> Request:
    if request.reference_date is None or dialect.dates_decisions or "extraction" in request.questions.by_family:
        return request
    if request.date_is_for_decisions:
        raise unsupported("reference_date", "decision models ignore it, or reject it. Put the date in the state.")
    return dataclasses.replace(request, reference_date=None)


class _Part:
    """The request to one model."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings = settings
        self._questions = request.questions
        self._dialect = settings.address.provider.dialect
        self._request = request = _with_heeded_date(request, self._dialect)
        self._payload = payload = self._dialect.encode(request)
        self._url = settings.address.endpoint(payload.model)
        self._rewritten = payload.text is not None and payload.text is not request.state
        self.model = request.model
        self.attempts = 0
        self.reading: Reading | None = None
        self.cache_fault: ConfigError | None = None
        if settings.cache is not None:
            self._key = cache_key(settings.cache_scope, self._url, payload.body)
            self._recall(settings.cache, 0)

    def _recall(self, cache: Cache, wait: float) -> None:
        """Use a stored reply, if it passes the same checks as a new one."""
        stored: Entry | None = None
        try:
            stored, self.cache_fault = cache.get(self._key, wait), None
        except ConfigError as fault:
            self.cache_fault = fault
        if stored is not None:
            with contextlib.suppress(SystemOneError):
                self._accept(HttpReply(200, {}, stored.body), stored.request_id, cached=True)
                assert self.reading is not None
                if is_sound(self.reading) and not is_out_of_date(self.reading, self._request, stored.stored_at):
                    return
            self.reading = None

    async def send(self, io: IO, deadline: Deadline, pace: Pace | None) -> None:
        cache = self._settings.cache
        if cache is not None and self.cache_fault is not None:
            await io.blocking(functools.partial(self._recall, cache, _lock_wait(deadline)))
            if self.reading is not None:
                return
        headers = merged(self._settings.headers, self._payload.headers)
        request = HttpRequest("POST", self._url, headers, self._payload.body)
        exchange = Exchange(self._settings, request, self._accept, pace)
        try:
            reply, request_id = await exchange.run(io, deadline)
        finally:
            self.attempts = exchange.attempts
        if cache is None or self.reading is None or not is_sound(self.reading):
            return
        secrets = echoed(reply.secrets, reply.body)
        if not echoed(secrets, self._payload.body):
            body = blank(secrets, reply.body)
            try:
                await io.blocking(functools.partial(cache.put, self._key, request_id, body, _lock_wait(deadline)))
            except ConfigError as fault:
                self.cache_fault = fault
        if self.cache_fault is not None:
            cache.warn(self.cache_fault)

    def _accept(self, reply: HttpReply, request_id: str | None, cached: bool = False) -> tuple[HttpReply, str | None]:
        body = loads(reply.body) if 200 <= reply.status < 300 else None
        if secrets := echoed(reply.secrets, reply.body):
            # One that is also in the state is the caller's own data, and blanking it would spoil the answers.
            secrets = list(set(secrets) - set(echoed(secrets, self._payload.body)))
            body = redact(body, secrets)
        data = self._dialect.decode(body, self._request)
        if not isinstance(data, dict) or "answers" not in data:
            raise error_for(reply, self._dialect, self._url, self._request)
        if self._rewritten and data.get("state_text") is None:
            data = {**data, "state_text": self._payload.text}  # spans count into what was sent
        if self._filled_the_window(data):
            data = {**data, "truncated": True}
        text, repair = self._payload.text, self._dialect.repair
        self.reading = read(data, self._questions, text, repair, body=body, request_id=request_id, cached=cached)
        error = rejection(self.reading, data, self._questions, self._settings.validation)
        if error is None and (secrets or (cached and BLANK.encode() not in self._payload.body)):
            error = _blanked_answer(self.reading)
        if error is not None:
            error.body = body
            raise error
        return reply, request_id

    def _filled_the_window(self, data: dict[str, Any]) -> bool:
        tokens = data["usage"].get("input_tokens") if isinstance(data.get("usage"), dict) else None
        windows = (self._dialect.limits(str(model)).context for model in (self.model, data.get("model")))
        return tokens is not None and tokens in windows


def _blanked_answer(reading: Reading) -> SystemOneError | None:
    for name, answer in reading.answers.items():
        if BLANK in str(answer.value):
            message = f"The answer to {name!r} repeats a credential of the request. Report it to the provider."
            return InvalidResponseError(message, question=name, usage=reading.reply.usage)
    return None


def _lock_wait(deadline: Deadline) -> float:
    return min((deadline.at - time.monotonic()) / 2, LONGEST_LOCK_WAIT)


class Call:
    """Building one checks and encodes the state, and looks in the cache. Nothing is sent until it is run."""

    def __init__(self, settings: Settings, plan: Plan, state: object) -> None:
        self._settings = settings
        self._plan = plan
        self.provider = settings.address.provider
        self.parts = [_Part(settings, request) for request in plan.requests(state)]
        self.unanswered = [part for part in self.parts if part.reading is None]

    @property
    def replies(self) -> tuple[Reply, ...]:
        """Those that have come so far."""
        return tuple(part.reading.reply for part in self.parts if part.reading is not None)

    async def run(self, io: IO, deadline: Deadline, pace: Pace | None = None) -> Response[Any]:
        if isinstance(self.provider, EmbeddedProvider):
            with deadline.suspended():
                for part in self.unanswered:
                    await io.blocking(functools.partial(self.provider.warm_up, part.model))
        try:
            if len(self.unanswered) == 1:
                await self.unanswered[0].send(io, deadline, pace)
            else:
                await io.each([functools.partial(part.send, io, deadline, pace) for part in self.unanswered])
        except SystemOneError as error:
            error.replies = self.replies
            raise
        return self.response()

    def response(self) -> Response[Any]:
        response: Response[Any] = Response(
            self._plan.questions, [part.reading for part in self.parts if part.reading], self._plan.declared
        )
        if response.truncated and not self._settings.allow_truncation:
            raise TruncatedError(
                "The state was too long, and the model read only part of it. Shorten or split it, "
                "or pass allow_truncation=True. This error's .response has the answers about that part.",
                response=response,
                request_id=response.request_id,
                replies=response.replies,
            )
        return response
