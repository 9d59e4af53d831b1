"""The innermost asker: one request to one model, unless the cache has its reply."""

import dataclasses
import functools
import time
from dataclasses import dataclass

from systemone._calls.asker import Context
from systemone._calls.cache import LONGEST_LOCK_WAIT, Cache, cache_key
from systemone._calls.exchange import Exchange
from systemone._calls.gates import Attempt
from systemone._calls.reuse import is_out_of_date, is_sound
from systemone._calls.settings import Settings
from systemone._calls.traffic import Traffic
from systemone._calls.translation import Translation, error_for
from systemone._frozen import FrozenDict
from systemone._json import loads
from systemone._protocol.listing import ModelInfo
from systemone._protocol.reading import Reading
from systemone._protocol.request import State
from systemone._providers.provider import EmbeddedProvider
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Finding, Reply, Result
from systemone._transport.messages import HttpReply, HttpRequest, merged
from systemone._transport.secrets import blank, echoed, redact, without_secrets
from systemone.errors import ConfigError, SystemOneError


@dataclass(slots=True)
class Endpoint:
    settings: Settings
    traffic: Traffic
    model: str

    def prepare(self, questions: QuestionSet, state: State) -> "_EndpointCall":
        return _EndpointCall(self, Translation(self.settings, state.request(self.model, questions)))


class _EndpointCall:
    requests = 1

    def __init__(self, endpoint: Endpoint, translation: Translation) -> None:
        self._endpoint = endpoint
        self._settings = settings = endpoint.settings
        self._translation = translation
        self._recalled: Result | None = None
        self._cache_fault: ConfigError | None = None
        if settings.cache is not None:
            self._key = cache_key(settings.cache_scope, translation.url, translation.payload.body)
            self._recall(settings.cache, wait=0)

    @property
    def is_ready(self) -> bool:
        return self._recalled is not None

    async def run(self, context: Context) -> Result:
        address, cache = self._settings.address, self._settings.cache
        context.journal.targets.append((address.provider.name, address.host, self._endpoint.model))
        if cache is None:
            return (await self._send(context))[2]
        if self._recalled is None:
            async with self._endpoint.traffic.flights.turn((cache.path, self._key), context):
                # An equal request may have been answered meanwhile, and a locked file may have come free.
                self._recall(cache, wait=0)
                if self._cache_fault is not None:
                    await context.runtime.blocking(functools.partial(self._recall, cache, _lock_wait(context)))
                if self._recalled is None:
                    reply, reading, result = await self._send(context)
                    await self._keep(cache, reply, reading, context)
                    return result
        context.journal.replies += self._recalled.replies
        return self._recalled

    async def _send(self, context: Context) -> tuple[HttpReply, Reading, Result]:
        settings, payload = self._settings, self._translation.payload
        provider = settings.address.provider
        if isinstance(provider, EmbeddedProvider):
            with context.deadline.suspended():
                await context.runtime.blocking(functools.partial(provider.warm_up, self._endpoint.model))
        url, headers = self._translation.url, merged(settings.headers, payload.headers)
        request = HttpRequest("POST", url, headers, payload.body, settings.address.describe(url), self._endpoint.model)
        exchange = Exchange(settings, self._endpoint.traffic, request, self._accept)
        try:
            return await exchange.run(context)
        finally:
            context.journal.attempts.append(exchange.attempts)

    def _accept(self, reply: HttpReply, attempt: Attempt) -> tuple[HttpReply, Reading, Result]:
        reading, error = self._translation.read(reply, cached=False)
        attempt.usage = reading.usage
        record = Reply(
            reading.model,
            reading.usage,
            reply.request_id,
            reading.truncated,
            reading.state_text,
            reading.body,
            provider=self._settings.address.provider.name,
            attempts=attempt.number,
            elapsed=time.monotonic() - attempt.started_at,
            headers=FrozenDict(without_secrets(reply.headers, reply.secrets)),
        )
        attempt.context.journal.replies.append(record)
        if error is not None:
            raise error
        return reply, reading, _result(reading, record)

    def _recall(self, cache: Cache, wait: float) -> None:
        """Use a stored reply, if it passes the same checks as a new one."""
        self._cache_fault = None
        try:
            entry = cache.get(self._key, wait)
        except ConfigError as fault:
            self._cache_fault = fault
            return
        if entry is None:
            return
        try:
            reading, error = self._translation.read(HttpReply(200, {}, entry.body), cached=True)
        except SystemOneError:
            return
        if (
            error is None
            and is_sound(reading)
            and not is_out_of_date(reading, self._translation.request, entry.stored_at)
        ):
            record = Reply(
                reading.model,
                reading.usage.unspent(),
                entry.request_id,
                reading.truncated,
                reading.state_text,
                reading.body,
                cached=True,
                provider=self._settings.address.provider.name,
            )
            self._recalled = _result(reading, record)

    async def _keep(self, cache: Cache, reply: HttpReply, reading: Reading, context: Context) -> None:
        secrets = echoed(reply.secrets, reply.body)
        # A secret that is in the state too can be neither stored nor blanked.
        if is_sound(reading) and not echoed(secrets, self._translation.payload.body):
            body = blank(secrets, reply.body)
            try:
                await context.runtime.blocking(
                    functools.partial(cache.put, self._key, reply.request_id, body, _lock_wait(context))
                )
            except ConfigError as fault:
                self._cache_fault = fault
        if self._cache_fault is not None:
            context.journal.cache_fault = self._cache_fault
            cache.warn(self._cache_fault)


def _result(reading: Reading, reply: Reply) -> Result:
    findings = {
        name: Finding(answer, reading.wire[name], reply, reading.text, reply.truncated)
        for name, answer in reading.answers.items()
    }
    return Result(findings, [reply], reading.violations)


def _lock_wait(context: Context) -> float:
    return min(context.deadline.left() / 2, LONGEST_LOCK_WAIT)


async def list_models(settings: Settings, traffic: Traffic, context: Context) -> list[ModelInfo]:
    url, dialect = settings.address.models_url(), settings.address.provider.dialect

    def accept(reply: HttpReply, attempt: Attempt) -> list[ModelInfo]:
        models = dialect.read_models(redact(loads(reply.body), echoed(reply.secrets, reply.body)))
        if models is None or not 200 <= reply.status < 300:
            raise error_for(reply, dialect, url, None, {})
        return models

    request = HttpRequest("GET", url, dict(settings.headers), b"", settings.address.describe(url))
    return await Exchange(dataclasses.replace(settings, gates=()), traffic, request, accept).run(context)
