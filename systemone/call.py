"""One call, from state to `Response`, for both clients."""

import contextlib
import functools
from typing import Any

from systemone._json import loads
from systemone.cache import cache_key
from systemone.config import Settings
from systemone.errors import SystemOneError, TruncatedError
from systemone.protocol.failures import failure
from systemone.protocol.messages import HttpReply, HttpRequest, merged
from systemone.protocol.reading import read, rejection
from systemone.protocol.request import Plan, Request
from systemone.protocol.secrets import blank, echoed, redact
from systemone.providers.provider import EmbeddedProvider
from systemone.response import Reading, Reply, Response
from systemone.transport.exchange import Exchange
from systemone.transport.io import IO, Deadline
from systemone.transport.pace import Pace


class _Part:
    """The request to one model."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings = settings
        self._questions = request.questions
        self._dialect = settings.address.provider.dialect
        self._payload = payload = self._dialect.encode(request)
        self._url = settings.address.endpoint(payload.model)
        self._rewritten = payload.text is not None and payload.text is not request.state
        self.model = request.model
        self.attempts = 0
        self.reading: Reading | None = None
        if settings.cache is not None:
            self._key = cache_key(self._url, payload.body)
            self._recall(settings.cache.get(self._key))

    def _recall(self, stored: tuple[str | None, bytes] | None) -> None:
        """Use a stored reply, if it passes the same checks as a new one."""
        if stored is not None:
            with contextlib.suppress(SystemOneError):
                self._accept(HttpReply(200, {}, stored[1]), stored[0], cached=True)
                if self._is_sound():
                    return
            self.reading = None

    def _is_sound(self) -> bool:
        if self.reading is None or self.reading.reply.truncated:
            return False
        return all(violation.severity == "note" for violation in self.reading.violations)

    async def send(self, io: IO, deadline: Deadline, pace: Pace | None) -> None:
        headers = merged(self._settings.headers, self._payload.headers)
        request = HttpRequest("POST", self._url, headers, self._payload.body)
        exchange = Exchange(self._settings, request, self._accept, pace)
        try:
            reply, request_id = await exchange.run(io, deadline)
        finally:
            self.attempts = exchange.attempts
        cache = self._settings.cache
        if cache is not None and self._is_sound():
            secrets = echoed(reply.secrets, reply.body)
            if not echoed(secrets, self._payload.body):
                await io.blocking(functools.partial(cache.put, self._key, request_id, blank(secrets, reply.body)))

    def _accept(self, reply: HttpReply, request_id: str | None, cached: bool = False) -> tuple[HttpReply, str | None]:
        body = loads(reply.body) if 200 <= reply.status < 300 else None
        if secrets := echoed(reply.secrets, reply.body):
            # One that is also in the state is the caller's own data, and blanking it would spoil the answers.
            body = redact(body, set(secrets) - set(echoed(secrets, self._payload.body)))
        data = self._dialect.unwrap(body)
        if not isinstance(data, dict) or "answers" not in data:
            raise failure(reply, self._url, self._payload.model, self._questions.questions)
        if self._rewritten and data.get("state_text") is None:
            data = {**data, "state_text": self._payload.text}  # spans count into what was sent
        text, repair = self._payload.text, self._dialect.repair
        self.reading = read(data, self._questions, text, repair, body=body, request_id=request_id, cached=cached)
        error = rejection(self.reading, data, self._questions, self._settings.validation)
        if error is not None:
            error.body = body
            raise error
        return reply, request_id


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
