"""Requests on a client that has a cache: each is looked up, bought once, and stored."""

import functools
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass

from systemone._calls.asker import Call, Context
from systemone._calls.cache import LONGEST_LOCK_WAIT, Cache, cache_key
from systemone._calls.caller import Caller
from systemone._calls.endpoint import Answered, Endpoint, EndpointCall, result_of
from systemone._calls.reuse import is_out_of_date, is_sound
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Reply, Result
from systemone._scheduling.faults import RETRIED, fault_of
from systemone._scheduling.queue import too_late
from systemone._transport.messages import HttpReply
from systemone._transport.secrets import blank, echoed
from systemone.errors import ConfigError, SystemOneError

_MOST_FOLLOWED = 2  # equal requests that came to nothing; or in an outage, all would fail one after another
_LONGEST_BACKOFF_FOLLOWED = 2.0


@dataclass(slots=True)
class Cached:
    endpoint: Endpoint
    cache: Cache

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _CachedCall(self.endpoint.prepare(questions, state), self.cache)


class _CachedCall:
    requests = 1

    def __init__(self, call: EndpointCall, cache: Cache) -> None:
        self._call, self._cache = call, cache
        self._flights = call.scheduler.flights
        self._key = b""
        self._recalled: Result | None = None
        self._fault: ConfigError | None = None
        self._will_follow = _MOST_FOLLOWED
        self._is_worth_following = True
        self._leads: Hashable = None

    def is_ready(self, caller: Caller) -> bool:
        if not self._key and (scope := self._call.settings.cache_scope(caller)) is not None:
            self._key = cache_key(scope, self._call.translation.url, self._call.translation.payload.body)
            self._recall(wait=0)
        return self._recalled is not None

    async def run(self, context: Context) -> Result:
        if not self.is_ready(context.caller) and not self._key:
            return await self._call.run(context)
        self._call.note_target(context)
        if self._fault is not None:  # the file was locked
            await context.runtime.blocking(functools.partial(self._recall, _lock_wait(context)))
        # Of a run's equal requests only one queues, and so does one of those of all the calls.
        in_queue = (self._cache.path, self._key, context.caller.run)
        while self._recalled is None:
            landing = self._flights.begin(in_queue)
            if landing is not None and self._will_follow:
                await self._follow(landing, context)
                continue
            self._leads = in_queue if landing is None else None
            try:
                if (bought := await self._buy(context)) is not None:
                    return bought
            finally:
                self._stop_leading()
        context.journal.replies += self._recalled.replies
        return self._recalled

    def _stop_leading(self) -> None:
        if self._leads is not None:
            self._flights.end(self._leads, self._is_worth_following)
            self._leads = None

    async def _buy(self, context: Context) -> Result | None:
        """Another run's equal request may be held back for good, so it is followed only while it is being sent."""
        exchange = await self._call.exchange(context)
        being_sent: Hashable = (self._cache.path, self._key)
        while self._recalled is None:
            if exchange.backoff > _LONGEST_BACKOFF_FOLLOWED:
                self._stop_leading()
            await exchange.wait_for_turn()
            landing = self._flights.begin(being_sent)
            if landing is not None and self._will_follow:
                exchange.withdraw()
                await self._follow(landing, context)
                continue
            try:
                self._recall(wait=0)
                if self._recalled is not None:
                    exchange.withdraw()
                elif (answered := await exchange.attempt()) is not None:
                    await self._keep(answered, context)
                    return answered.result
            except SystemOneError as error:
                self._is_worth_following = fault_of(error) in RETRIED
                raise
            finally:
                if landing is None:
                    self._flights.end(being_sent, self._is_worth_following)
        return None

    async def _follow(self, landing: Future[bool], context: Context) -> None:
        with context.waiting_its_turn():
            await context.runtime.wait(landing, context.longest_wait())
        self._will_follow = self._will_follow - 1 if landing.done() and landing.result() else 0
        self._recall(wait=0)
        if self._recalled is None and context.deadline.left() < context.deadline.seconds / 10:
            raise too_late(context.deadline)

    def _recall(self, wait: float) -> None:
        """Use a stored reply, if it passes the same checks as a new one."""
        self._fault, translation = None, self._call.translation
        try:
            entry = self._cache.get(self._key, wait)
        except ConfigError as fault:
            self._fault = fault
            return
        if entry is None:
            return
        try:
            reading, error = translation.read(HttpReply(200, {}, entry.body), cached=True)
        except SystemOneError:
            return
        if error is None and is_sound(reading) and not is_out_of_date(reading, translation.request, entry.stored_at):
            record = Reply(
                reading.model,
                reading.usage.unspent(),
                entry.request_id,
                reading.truncated,
                reading.state_text,
                reading.body,
                cached=True,
                provider=self._call.settings.address.provider.name,
            )
            self._recalled = result_of(reading, record)

    async def _keep(self, answered: Answered, context: Context) -> None:
        reply, self._is_worth_following = answered.reply, False
        secrets = echoed(reply.secrets, reply.body)
        # A secret that is in the state too can be neither stored nor blanked.
        if is_sound(answered.reading) and not echoed(secrets, self._call.translation.payload.body):
            body = blank(secrets, reply.body)
            try:
                await context.runtime.blocking(
                    functools.partial(self._cache.put, self._key, reply.request_id, body, _lock_wait(context))
                )
                self._is_worth_following = True
            except ConfigError as fault:
                self._fault = fault
        if self._fault is not None:
            context.journal.cache_fault = self._fault
            self._cache.warn(self._fault)


def _lock_wait(context: Context) -> float:
    return min(context.deadline.left() / 2, LONGEST_LOCK_WAIT)
