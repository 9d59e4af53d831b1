"""One call, from state to `Response`, for both clients."""

import functools
from typing import Any

from systemone._json import loads
from systemone.config import Settings
from systemone.errors import SystemOneError, TruncatedError
from systemone.protocol.failures import failure
from systemone.protocol.messages import HttpReply, HttpRequest, merged
from systemone.protocol.reading import read, rejection
from systemone.protocol.request import Plan, Request
from systemone.protocol.secrets import echoed, redact
from systemone.providers.provider import EmbeddedProvider
from systemone.response import Reading, Response
from systemone.transport.exchange import Exchange
from systemone.transport.io import IO, Deadline


class _Part:
    """The request to one model."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings = settings
        self._questions = request.questions
        self._dialect = settings.address.provider.dialect
        self._payload = payload = self._dialect.encode(request)
        self._url = settings.address.endpoint(payload.model)
        self._rewritten = payload.text is not None and payload.text is not request.state
        self.reading: Reading | None = None

    async def send(self, io: IO, deadline: Deadline) -> None:
        request = HttpRequest(
            "POST", self._url, merged(self._settings.headers, self._payload.headers), self._payload.body
        )
        await Exchange(self._settings, request, self._accept).run(io, deadline)

    def _accept(self, reply: HttpReply, request_id: str | None) -> None:
        body = loads(reply.body) if 200 <= reply.status < 300 else None
        if secrets := echoed(reply.secrets, reply.body):
            # One that is also in the state is the caller's own data, and blanking it would spoil the answers.
            body = redact(body, set(secrets) - set(echoed(secrets, self._payload.body)))
        data = self._dialect.unwrap(body)
        if not isinstance(data, dict) or "answers" not in data:
            raise failure(reply, self._url, self._payload.model, self._questions.questions)
        if self._rewritten and data.get("state_text") is None:
            data = {**data, "state_text": self._payload.text}  # spans count into what was sent
        self.reading = read(
            data, self._questions, self._payload.text, self._dialect.repair, body=body, request_id=request_id
        )
        error = rejection(self.reading, data, self._questions, self._settings.validation)
        if error is not None:
            error.body = body
            raise error


class Call:
    """Building one checks and encodes the state. Nothing is sent until it is run."""

    def __init__(self, settings: Settings, plan: Plan, state: object) -> None:
        self._settings = settings
        self._plan = plan
        self._parts = [_Part(settings, request) for request in plan.requests(state)]

    async def run(self, io: IO, deadline: Deadline) -> Response[Any]:
        provider = self._settings.address.provider
        if isinstance(provider, EmbeddedProvider):
            with deadline.suspended():
                for model, _ in self._plan.routes:
                    await io.blocking(functools.partial(provider.warm_up, model))
        try:
            if len(self._parts) == 1:
                await self._parts[0].send(io, deadline)
            else:
                await io.each([functools.partial(part.send, io, deadline) for part in self._parts])
        except SystemOneError as error:
            error.replies = tuple(part.reading.reply for part in self._parts if part.reading is not None)
            raise
        return self._response()

    def _response(self) -> Response[Any]:
        response: Response[Any] = Response(
            self._plan.questions, [part.reading for part in self._parts if part.reading], self._plan.declared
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
