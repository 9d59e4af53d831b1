"""A request on a client that has a cache: it is looked up, and otherwise sent, and its reply stored."""

import json
import re
from dataclasses import dataclass

from systemone._cache.flights import Flight
from systemone._cache.reuse import is_out_of_date, is_sound
from systemone._cache.scoped import SPARE_SHARE, ScopedCache
from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._clock import monotonic
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._requests.endpoint import Answered, Endpoint, EndpointCall, result_of
from systemone._requests.translation import MODEL_BEHIND
from systemone._response.replies import Reply, Result
from systemone._stores.base import CacheSlot, Entry, new_entry
from systemone._transport.messages import HttpReply
from systemone._transport.secrets import blank, echoed
from systemone.errors import APITimeoutError, SystemOneError

# A request waits for at most so many equal ones that come to nothing. Otherwise all would fail one after another.
_MOST_FOLLOWED = 2
# The first member of a stored reply, as `_with_model_behind` writes it. The group is a JSON string.
_KEPT_MODEL_BEHIND = re.compile(rb'\{"%s":("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*"),' % MODEL_BEHIND.encode())


@dataclass(slots=True, eq=False, repr=False)
class Cached:
    """An asker that answers from the cache, and sends only the requests that it misses."""

    endpoint: Endpoint
    only_from: set[str] | None  # the models whose cached replies may be used, as `CurrentModels` has them; or any

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _CachedCall(self.endpoint.prepare(questions, state), self.only_from)


class _CachedCall:
    """One request on a client that has a cache.

    It looks in three places, in order: the store without waiting, an equal request under way, and the store.

    Only if none of them has a usable reply is the request sent.
    """

    requests = 1

    def __init__(self, call: EndpointCall, only_from: set[str] | None) -> None:
        self._call = call
        self._location: tuple[ScopedCache, CacheSlot] | None = None
        self._only_from = only_from
        self._at_hand: Result | None = None

    def at_hand(self, caller: Caller) -> Result | None:
        if self._location is not None:  # it has looked already
            return self._at_hand
        settings = self._call.settings
        scoped_cache = ScopedCache.of(settings, caller)
        if scoped_cache is None:
            return None
        translation = self._call.translation
        slot = scoped_cache.slot_for(translation.url, translation.payload.body)
        self._location = (scoped_cache, slot)
        self._at_hand = self._recall(scoped_cache.peek(slot))
        return self._at_hand

    async def run(self, context: Context) -> Result:
        result = self.at_hand(context.caller)  # this also sets `_location`, if the caller may use the cache
        if self._location is None:
            return await self._call.run(context)
        self._call.note_target(context)
        if result is None:
            scoped_cache, slot = self._location
            result = await self._share_or_fetch(scoped_cache, slot, context)
        context.journal.replies += [reply for reply in result.replies if reply.cached]
        return result

    async def _share_or_fetch(self, scoped_cache: ScopedCache, slot: CacheSlot, context: Context) -> Result:
        """Use the reply to an equal request that is under way, or else fetch one that others can use in turn."""
        share = SPARE_SHARE if context.caller.run is None else 1  # a row's clock stands still while it follows
        give_up_at = monotonic() + share * context.deadline.left()
        own = Flight((scoped_cache.store.name, slot.key), context)
        leader = own
        try:
            for _ in range(_MOST_FOLLOWED):
                leader = own.begin()
                if leader is own:
                    break
                has_landed = await leader.follow(context, give_up_at)
                if not has_landed:
                    break
                shared = self._recall(scoped_cache.if_fresh(leader.entry))
                if shared is not None:
                    return shared
            return await self._fetch(scoped_cache, slot, own, context)
        except APITimeoutError:
            # The time that it spent following may be just what it lacked, and then the leader has the answer by now.
            shared = self._recall(scoped_cache.if_fresh(leader.entry))
            if shared is not None:
                return shared
            raise
        finally:
            own.has_landed = True
            own.land()

    async def _fetch(self, scoped_cache: ScopedCache, slot: CacheSlot, flight: Flight, context: Context) -> Result:
        """Read the reply from the store, or else get and store it. Either way, leave it on the flight for followers."""
        (stored,) = await scoped_cache.find([slot], context)
        recalled = self._recall(stored)
        if recalled is not None:
            flight.entry = stored
            return recalled
        flight.exchange = await self._call.exchange(context)
        answered: Answered = await flight.exchange.run()
        flight.exchange = None
        if self._only_from is not None:
            self._only_from.add(answered.result.replies[0]._answerer)
        flight.entry = self._entry_for(answered)
        if flight.entry is not None:
            await scoped_cache.keep({slot: flight.entry}, context)
        return answered.result

    def _entry_for(self, answered: Answered) -> Entry | None:
        """Return what to store of a reply, if it may be used again."""
        reply = answered.reply
        secrets = echoed(reply.secrets, reply.body)
        if not is_sound(answered.reading):
            return None
        # A secret that is in the state too can be neither stored nor blanked.
        if echoed(secrets, self._call.translation.payload.body):
            return None
        body = blank(secrets, reply.body)
        body = _with_model_behind(body, answered.result.replies[0]._behind)
        return new_entry(reply.request_id, body)

    def _recall(self, entry: Entry | None) -> Result | None:
        """Return what a stored reply says, if it passes the same checks as a new one."""
        if entry is None:
            return None
        translation = self._call.translation
        body, behind = _without_model_behind(entry.body)
        try:
            reading, error = translation.read(HttpReply(200, {}, body), cached=True)
        except SystemOneError:
            return None
        if error is not None or not is_sound(reading):
            return None
        if is_out_of_date(reading, translation.request, entry.stored_at):
            return None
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
            _behind=behind,
        )
        if self._only_from is not None and record._answerer not in self._only_from:
            return None
        return result_of(reading, record)


def _with_model_behind(body: bytes, model: str) -> bytes:
    """Add the `MODEL_BEHIND` header to the reply's JSON object, since a cache keeps no headers."""
    if not model or not body.startswith(b"{"):
        return body
    return b'{"%s":%s,%s' % (MODEL_BEHIND.encode(), json.dumps(model).encode(), body[1:])


def _without_model_behind(body: bytes) -> tuple[bytes, str]:
    match = _KEPT_MODEL_BEHIND.match(body)
    if match is None:
        return body, ""
    return b"{" + body[match.end() :], json.loads(match[1])
