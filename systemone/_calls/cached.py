"""Requests on a client that has a cache: each is looked up, bought once, and stored."""

import functools
import os
import time
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass

from systemone._calls.asker import Call, Context
from systemone._calls.cache import LONGEST_WAIT, Cache, cache_key
from systemone._calls.caller import Caller
from systemone._calls.endpoint import Answered, Endpoint, EndpointCall, result_of
from systemone._calls.exchange import Exchange
from systemone._calls.reuse import is_out_of_date, is_sound
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Reply, Result
from systemone._scheduling.faults import fault_of
from systemone._scheduling.queue import too_late
from systemone._stores.base import Address, Entry, StoreError, Wait, new_entry
from systemone._stores.keeper import keeper
from systemone._transport.messages import HttpReply
from systemone._transport.secrets import blank, echoed
from systemone.errors import SystemOneError

_MOST_FOLLOWED = 2  # equal requests that came to nothing; or in an outage, all would fail one after another
_LONGEST_BACKOFF_FOLLOWED = 2.0
_LONGEST_LOOKUP, _SHORTEST_WRITE = 2.0, 0.02
_FIRST_POLL, _LONGEST_POLL = 0.005, 0.1


@dataclass(slots=True, eq=False, repr=False)
class Cached:
    endpoint: Endpoint
    cache: Cache

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _CachedCall(self.endpoint.prepare(questions, state), self.cache)


class _CachedCall:
    """Of a run's equal requests only one queues, and so does one of those of all the calls.

    Between runs and between processes, a lease in the store decides who buys. It is held only while the request is
    being sent, since one that has to wait may be held back for good.
    """

    requests = 1

    def __init__(self, call: EndpointCall, cache: Cache) -> None:
        self._call, self._cache, self._store = call, cache, cache._store
        self._address: Address | None = None
        self._old_key: bytes | None = None
        self._newer_than = cache._newer_than()
        self._recalled: Result | None = None
        self._lease: str | None = None
        self._has_failed_lookup = False
        self._leads: Hashable = None
        self._will_follow = _MOST_FOLLOWED
        self._is_worth_following = True
        self._models_now: set[str | None] | None = None

    def is_ready(self, caller: Caller) -> bool:
        settings, translation = self._call.settings, self._call.translation
        if self._address is None and (scope := settings.cache_scope(caller)) is not None:
            self._address = Address(cache_key(scope, translation.url, translation.payload.body), settings.owner(caller))
            if (old_scope := settings.cache_scope(caller, in_format_1=True)) not in (scope, None):
                self._old_key = cache_key(old_scope or "", translation.url, translation.payload.body)
            self._models_now = caller.models_now(settings.address.url, translation.request.model)
            self._peek()
        return self._recalled is not None

    async def run(self, context: Context) -> Result:
        self.is_ready(context.caller)
        if self._address is None:
            return await self._call.run(context)
        self._call.note_target(context)
        in_queue = (self._store.name, self._address.key, context.caller.run)
        while self._recalled is None:
            landing = self._call.scheduler.flights.begin(in_queue)
            if landing is not None and self._will_follow:
                await self._follow(landing, context)
                continue
            self._leads = in_queue if landing is None else None
            try:
                if (bought := await self._buy(await self._call.exchange(context), context)) is not None:
                    return bought
            except SystemOneError as error:
                self._is_worth_following = fault_of(error).meaning.is_retried
                raise
            finally:
                self._stop_leading()
        context.journal.replies += self._recalled.replies
        return self._recalled

    def _stop_leading(self) -> None:
        if self._leads is not None:
            self._call.scheduler.flights.end(self._leads, self._is_worth_following)
            self._leads = None

    async def _follow(self, landing: Future[bool], context: Context) -> None:
        with context.waiting_its_turn():
            await context.runtime.wait(landing, context.longest_wait())
        self._will_follow = self._will_follow - 1 if landing.done() and landing.result() else 0
        if not self._peek() and context.deadline.left() < context.deadline.seconds / 10:
            raise too_late(context.deadline)

    async def _buy(self, exchange: Exchange[Answered], context: Context) -> Result | None:
        """Return what was bought, or `None` if somebody else has bought it."""
        poll, wait_until = _FIRST_POLL, time.monotonic() + context.deadline.left() / 2
        while True:
            try:
                is_free = await self._look_up_or_lease(context)
                if self._recalled is not None:
                    return None
                is_free = is_free or not self._will_follow or time.monotonic() > wait_until
                if is_free and await exchange.take_turn_if_free() and (answered := await exchange.attempt()):
                    await self._keep(answered, context)
                    return answered.result
            finally:
                exchange.withdraw()
                await self._release(context)
            if is_free:
                if exchange.backoff > _LONGEST_BACKOFF_FOLLOWED:
                    self._stop_leading()
                await exchange.wait_for_turn()
                wait_until = time.monotonic() + context.deadline.left() / 2
            else:
                with context.waiting_its_turn():
                    await context.sleep(poll)
                poll = min(2 * poll, _LONGEST_POLL)

    async def _look_up_or_lease(self, context: Context) -> bool:
        """Return whether nobody else is buying it."""
        assert self._address is not None
        token = os.urandom(8).hex()
        while not self._has_failed_lookup:
            ask = functools.partial(self._store.get_or_lease, self._address, self._newer_than, token)
            try:
                found = await ask(Wait(context.runtime, min(context.deadline.left() / 4, _LONGEST_LOOKUP)))
            except StoreError:
                self._has_failed_lookup = True
                break
            if found is True:
                self._lease = token
                keeper.get().keep(token, ask)
            if isinstance(found, bool) or self._recall(found):
                return found is True
        return not self._peek()

    async def _release(self, context: Context) -> None:
        if self._lease is not None and self._address is not None:
            token, self._lease = self._lease, None
            release = functools.partial(self._store.release, self._address, token)
            await keeper.get().end(token, release, Wait(context.runtime, 0))

    def _peek(self) -> bool:
        assert self._address is not None
        entry = self._store.peek(self._address, self._newer_than, self._old_key)
        return entry is not None and self._recall(entry)

    def _recall(self, entry: Entry) -> bool:
        """Use a stored reply, if it passes the same checks as a new one."""
        self._newer_than, translation = entry.stored_at, self._call.translation
        try:
            reading, error = translation.read(HttpReply(200, {}, entry.body), cached=True)
        except SystemOneError:
            return False
        if error is not None or not is_sound(reading) or is_out_of_date(reading, translation.request, entry.stored_at):
            return False
        if self._models_now is not None and reading.model not in self._models_now:
            return False
        record = Reply(
            reading.model,
            reading.usage.unspent(),
            entry.request_id,
            reading.truncated,
            reading.state_text,
            reading.body,
            cached=True,
            provider=self._call.settings.address.provider.name,
            _asked_for=translation.request.model,
        )
        self._recalled = result_of(reading, record)
        return True

    async def _keep(self, answered: Answered, context: Context) -> None:
        assert self._address is not None
        reply, self._is_worth_following = answered.reply, False
        if self._models_now is not None:
            self._models_now.add(answered.reading.model)
        secrets = echoed(reply.secrets, reply.body)
        # A secret that is in the state too can be neither stored nor blanked.
        if not is_sound(answered.reading) or echoed(secrets, self._call.translation.payload.body):
            return
        entry = new_entry(reply.request_id, blank(secrets, reply.body))
        wait = Wait(context.runtime, min(max(context.deadline.left() / 2, _SHORTEST_WRITE), LONGEST_WAIT))
        try:
            await self._store.put({self._address: entry}, self._cache.max_age, wait)
        except StoreError as error:
            context.journal.cache_fault = self._cache._unusable(error)
            self._cache._note_write(context.journal.cache_fault)
            return
        self._cache._note_write(None)
        await keeper.get().end(self._lease or "", None, wait)
        self._lease, self._is_worth_following = None, True
