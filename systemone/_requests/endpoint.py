"""The innermost asker: one request to one model."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from systemone._calls.asker import Context
from systemone._calls.caller import Caller
from systemone._clock import monotonic
from systemone._frozen import FrozenDict
from systemone._json import loads
from systemone._protocol.reading import Reading
from systemone._protocol.request import State, merged_body
from systemone._providers.provider import EmbeddedProvider
from systemone._questions.sets import QuestionSet
from systemone._requests.exchange import Exchange
from systemone._requests.translation import MODEL_BEHIND, Translation, error_for
from systemone._response.replies import Finding, Reply, Result
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone._scheduling.ticket import Workload
from systemone._settings.settings import Settings
from systemone._transport.messages import HttpReply, HttpRequest, merged
from systemone._transport.secrets import echoed, redact, without_secrets

if TYPE_CHECKING:
    from systemone._protocol.listing import ModelInfo


class Answered(NamedTuple):
    """A reply that was accepted, at each stage of reading it."""

    reply: HttpReply
    reading: Reading
    result: Result


@dataclass(slots=True, eq=False, repr=False)
class Endpoint:
    """The asker that makes one request to one model."""

    settings: Settings
    scheduler: PerProcess[Scheduler]
    model: str

    def prepare(self, questions: QuestionSet, state: State) -> "EndpointCall":
        request = state.request(self.model, questions)
        if self.settings.extra_body:
            request.extra_body = merged_body(self.settings.extra_body, request.extra_body)
        translation = Translation(self.settings, request)
        return EndpointCall(self.settings, self.scheduler.get(), translation)


@dataclass(slots=True, eq=False, repr=False)
class EndpointCall:
    """One request, encoded and ready to be sent."""

    settings: Settings
    scheduler: Scheduler
    translation: Translation
    requests = 1

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        self.note_target(context)
        exchange = await self.exchange(context)
        answered = await exchange.run()
        return answered.result

    def note_target(self, context: Context) -> None:
        context.journal.targets.append((self.settings.address, self.translation.request.model))

    async def exchange(self, context: Context) -> Exchange[Answered]:
        settings = self.settings
        translation = self.translation
        provider = settings.address.provider
        model = translation.request.model
        url = translation.url
        if isinstance(provider, EmbeddedProvider):
            with context.deadline.suspended():
                await context.runtime.blocking(functools.partial(provider.warm_up, model))
        headers = merged(settings.headers, translation.payload.headers)
        request = HttpRequest("POST", url, headers, translation.payload.body, settings.address.describe(url), model)
        reservation = None
        budgets = context.caller.budgets + settings.budgets
        if budgets:
            from systemone._budgets.estimates import size_of  # these were loaded when the budget was given
            from systemone._budgets.reservation import Reservation

            size = size_of(translation.request, request.body, provider.dialect._billing(model))
            reservation = Reservation(budgets, settings.address, model, size, settings.estimates.get(), settings.patch)
        return Exchange(settings, self.scheduler, request, self._workload(), context, self._accept, reservation)

    def _workload(self) -> Workload:
        provider = self.settings.address.provider
        if isinstance(provider, EmbeddedProvider):
            return Workload.IN_PROCESS
        if provider.dialect._is_self_hosted:
            return Workload.SELF_HOSTED
        for question in self.translation.request.asked.questions.values():
            if question.family == "extraction":
                return Workload.EXTRACTION
        return Workload.DECISION

    def _accept(self, reply: HttpReply, exchange: Exchange[Answered]) -> Answered:
        reading, error = self.translation.read(reply, cached=False)
        record = Reply(
            reading.model,
            reading.usage,
            reply.request_id,
            reading.truncated,
            reading.state_text,
            reading.body,
            provider=self.settings.address.provider.name,
            attempts=exchange.attempts,
            elapsed=monotonic() - exchange.started_at,
            headers=FrozenDict(without_secrets(reply.headers, reply.secrets)),
            _asked_for=self.translation.request.model,
            _behind=reply.headers.get(MODEL_BEHIND, ""),
        )
        exchange.paid_for = record
        exchange.context.journal.replies.append(record)
        if error is not None:
            raise error
        return Answered(reply, reading, result_of(reading, record))


def result_of(reading: Reading, reply: Reply) -> Result:
    origin = reply._origin
    findings = {
        name: Finding(answer, reading.wire[name], reply, reading.text, reply.truncated, origin)
        for name, answer in reading.answers.items()
    }
    return Result(findings, [reply], reading.violations)


async def list_models(settings: Settings, scheduler: Scheduler, context: Context) -> "list[ModelInfo]":
    url = settings.address.models_url()
    dialect = settings.address.provider.dialect

    def accept(reply: HttpReply, exchange: "Exchange[list[ModelInfo]]") -> "list[ModelInfo]":
        body = redact(loads(reply.body), echoed(reply.secrets, reply.body))
        models = dialect.read_models(body)
        if models is None or not 200 <= reply.status < 300:
            raise error_for(reply, dialect, url, None, {})
        return models

    request = HttpRequest("GET", url, dict(settings.headers), b"", settings.address.describe(url))
    return await Exchange(settings, scheduler, request, Workload.DECISION, context, accept).run()
