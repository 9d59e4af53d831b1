"""One caller's way into a cache, for single requests and for packed rows alike."""

import functools
import time
from collections.abc import Mapping, Sequence

from systemone._calls.asker import Context
from systemone._calls.caller import Caller
from systemone._calls.store_use import use_store
from systemone._patches import Patch
from systemone._settings.cache import Cache, cache_key
from systemone._settings.cache_location import LONGEST_WAIT, unusable
from systemone._settings.settings import Settings
from systemone._stores.base import CacheSlot, Entry, StoreError, Wait

SPARE_SHARE = 0.1  # of a call's time, which is all that it waits for a cache before it asks the model itself

_LONGEST_FOR_A_CALL = 1.0  # seconds; its caller may have a timeout that the client does not know
_SHORTEST_WRITE = 0.02  # seconds, so that an answer which came just in time is still kept


class ScopedCache:
    """A cache as one caller uses it: only the entries of that caller's key or tenant.

    A cache that cannot be used costs no answer: a lookup then finds nothing, and a write is noted as a fault.
    """

    __slots__ = ("_location", "_max_age", "_old_scope", "_owner", "_scope", "store")

    def __init__(self, cache: Cache, patch: Patch | None, scope: str, old_scope: str | None, owner: str) -> None:
        self._location = cache._location
        self._max_age = cache.max_age
        self.store = self._location.store(patch)
        self._scope = scope
        self._old_scope = old_scope
        self._owner = owner

    @classmethod
    def of(cls, settings: Settings, caller: Caller) -> "ScopedCache | None":
        """Return `None` if there is no cache, or nothing says whose entries these would be."""
        if settings.cache is None:
            return None
        scope = settings.cache_scope(caller)
        if scope is None:
            return None
        # An entry that was written in format 1 may be under another key, which then has to be looked up too.
        old_scope = settings.cache_scope(caller, in_format_1=True)
        if old_scope == scope:
            old_scope = None
        return cls(settings.cache, settings.patch, scope, old_scope, settings.owner(caller))

    def slot_for(self, url: str, body: bytes) -> CacheSlot:
        old_key = None
        if self._old_scope is not None:
            old_key = cache_key(self._old_scope, url, body)
        return CacheSlot(cache_key(self._scope, url, body), self._owner, old_key)

    def peek(self, slot: CacheSlot) -> Entry | None:
        """Return a reply if that takes no waiting. While a cache is being filled it is not worth the look."""
        if not self._location.was_last_a_hit:
            return None
        return self.if_fresh(self.store.peek(slot))

    async def find(self, slots: Sequence[CacheSlot], context: Context) -> list[Entry | None]:
        try:
            with context.waiting_its_turn():
                seconds = _seconds_to_wait(context, SPARE_SHARE * context.deadline.left())
                entries = await use_store(context, functools.partial(self.store.get, slots), seconds)
        except StoreError:
            return [None] * len(slots)
        fresh = [self.if_fresh(entry) for entry in entries]
        self._location.was_last_a_hit = any(fresh)
        return fresh

    async def keep(self, entries: Mapping[CacheSlot, Entry], context: Context) -> None:
        seconds = _seconds_to_wait(context, max(SPARE_SHARE * context.deadline.left(), _SHORTEST_WRITE))
        fault = None
        try:
            with context.waiting_its_turn():
                await use_store(context, functools.partial(self.store.put, entries, self._max_age), seconds)
        except StoreError as error:
            fault = unusable(self.store, error)
            context.journal.cache_fault = fault
        self._location.note_write(fault)

    async def remove(self, owner: str, context: Context) -> bool:
        """Remove the entries that have this owner. Return whether that could be done."""
        try:
            await self.store.clear([owner], Wait(context.runtime, LONGEST_WAIT))
        except StoreError:
            return False
        return True

    def if_fresh(self, entry: Entry | None) -> Entry | None:
        if entry is None or self._max_age is None:
            return entry
        if entry.stored_at <= time.time() - self._max_age:
            return None
        return entry


def _seconds_to_wait(context: Context, seconds_for_a_call: float) -> float:
    """A row's clock stands still meanwhile, so a row can wait for a store that is slow."""
    if context.caller.run is not None:
        return min(context.deadline.seconds, LONGEST_WAIT)
    return min(seconds_for_a_call, _LONGEST_FOR_A_CALL)
