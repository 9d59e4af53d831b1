"""The store for several machines: Redis or Valkey. docs/stores.md has the keys, which later releases must read."""

import functools
import logging
import math
import re
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from systemone._runtime.per_process import PerProcess
from systemone._stores.base import (
    DEAD_HOLD_SECONDS,
    Amount,
    CacheSlot,
    Entry,
    Hold,
    Room,
    Spent,
    StoreDown,
    StoreError,
    StoreTimeout,
    Wait,
)
from systemone._stores.redis_pipe import Command, Pipe, may_be_restarting
from systemone._transport.secrets import redact, secrets_in

logger = logging.getLogger("systemone")
_watching = PerProcess(threading.Lock)

_PREFIX = "systemone:1:"
_KEYS_TO_A_SCAN = 1000
_LONGEST_AGE = 1e12  # seconds; Redis refuses an expiry that overflows
_LONGEST_COMPLAINT = 200  # characters
_MOST_ACCOUNTS_WATCHED = 10_000

# Whatever must be atomic is one Lua script.
_GET = """
local entries = {}
for index, key in ipairs(KEYS) do entries[index] = redis.call('HMGET', key, 'request_id', 'body', 'stored_at') end
return entries"""
# Redis checks its `maxmemory` only at a script's first write, and only if that write can grow. So HSET comes first.
_PUT = """
for n, key in ipairs(KEYS) do
  local owner, request_id, body, stored_at = unpack(ARGV, 4 * n - 3, 4 * n)
  redis.call('HSET', key, 'owner', owner, 'request_id', request_id, 'body', body, 'stored_at', stored_at)
  if ARGV[#ARGV] == '' then redis.call('PERSIST', key) else redis.call('PEXPIRE', key, ARGV[#ARGV]) end
end"""
_CLEAR = """
for _, key in ipairs(KEYS) do
  local owner = redis.call('HGET', key, 'owner') or ''
  for _, wanted in ipairs(ARGV) do
    if owner:find(wanted, 1, true) then redis.call('UNLINK', key) end
  end
end"""
# This script decides as `room_under` does. It returns a `Room`, and how many reservations the account has had.
# A hold is a member of a sorted set: its estimate, its margin and its token, scored by when it ends.
# ARGV has the hold, its milliseconds, the cap's tokens and nanos, and the estimate's tokens and nanos.
# Its first write cannot grow, so a budget goes on working on a server that a cache has filled.
_RESERVE = f"""
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local counted, live, room = redis.call('HMGET', KEYS[1], 'tokens', 'nanos', 'reservations'), {{0, 0, 0, 0}}, 0
local reservations = tonumber(counted[3] or 0)
if redis.call('ZSCORE', KEYS[2], ARGV[1]) then return {{0, reservations}} end
for _, hold in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], now, '+inf')) do
  for index, part in ipairs({{hold:match('(%d+) (%d+) (%d+) (%d+)')}}) do live[index] = live[index] + part end
end
for unit = 1, 2 do
  local count, cap = tonumber(counted[unit] or 0), tonumber(ARGV[2 + unit])
  if count - live[unit] >= cap then return {{1 + unit, reservations}} end
  if count + live[2 + unit] >= cap then room = 1 end
end
if room > 0 then return {{room, reservations}} end
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now - {DEAD_HOLD_SECONDS * 1000})
redis.call('ZADD', KEYS[2], now + ARGV[2], ARGV[1])
redis.call('HINCRBY', KEYS[1], 'tokens', ARGV[5])
redis.call('HINCRBY', KEYS[1], 'nanos', ARGV[6])
return {{0, redis.call('HINCRBY', KEYS[1], 'reservations', 1)}}"""
_SETTLE = """
if redis.call('ZREM', KEYS[2], ARGV[1]) == 1 then
  for index, field in ipairs({'tokens', 'nanos', 'unpriced'}) do
    redis.call('HINCRBY', KEYS[1], field, ARGV[1 + index])
  end
end"""


class RedisStore:
    def __init__(self, url: str) -> None:
        if url.startswith("valkey"):
            url = url.replace("valkey", "redis", 1)
        parts = urlsplit(url)
        place = parts.netloc.rpartition("@")[2] + parts.path
        if "@" in parts.query + parts.fragment or not _is_plain(parts.scheme, place):
            raise ValueError  # part of a password may have been taken for the place, which messages show
        self.name = f"{parts.scheme}://{place}"
        password = unquote(parts.password or "")
        self._secrets = [password] if password else []
        self._secrets.extend(secrets_in({}, url))
        self._reservations: dict[str, int] = {}  # by account: how many it has had, which can only grow
        self._has_answered = False  # until it has, a wrong address is likelier than a restart
        self._pipe = PerProcess(functools.partial(Pipe, url))
        self._pipe.get()  # it does not connect yet, but does read the URL

    async def open(self, wait: Wait) -> None:
        """It connects when it is first used."""

    def peek(self, slot: CacheSlot) -> Entry | None:
        return None

    async def get(self, slots: Sequence[CacheSlot], wait: Wait) -> list[Entry | None]:
        rows = await self._ask(wait, "EVAL", _GET, len(slots), *map(_key_of, slots))
        return [_entry(*row) for row in rows]

    async def put(self, entries: Mapping[CacheSlot, Entry], max_age: float | None, wait: Wait) -> None:
        fields: list[object] = []
        for slot, entry in entries.items():
            fields += (slot.owner, entry.request_id or "", entry.body, entry.stored_at)
        lifetime: int | str = ""  # the script takes the empty text for no expiry
        if max_age is not None:
            lifetime = _milliseconds(min(max_age, _LONGEST_AGE))
        await self._ask(wait, "EVAL", _PUT, len(entries), *map(_key_of, entries), *fields, lifetime)

    async def clear(self, owners: Collection[str] | None, wait: Wait) -> None:
        wanted = [""] if owners is None else owners  # every owner has the empty text in it
        cursor = 0
        while True:
            cursor, keys = await self._ask(wait, "SCAN", cursor, "MATCH", f"{_PREFIX}reply:*", "COUNT", _KEYS_TO_A_SCAN)
            await self._ask(wait, "EVAL", _CLEAR, len(keys), *keys, *wanted)
            if int(cursor) == 0:
                return

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        known = self._reservations.get(hold.account, 0)
        room, reservations = await self._about(hold, wait, _RESERVE, _milliseconds(hold.seconds), *cap, *hold.estimate)
        earlier = reservations
        if room == Room.RESERVED:
            earlier -= 1  # the server's count includes this reservation
        self._watch_count(hold.account, reservations, has_gone_back=earlier < known, known=known)
        return Room(room)

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        await self._about(hold, wait, _SETTLE, *used.beyond(hold))

    async def spent(self, account: str, wait: Wait) -> Spent:
        counts = await self._ask(wait, "HMGET", f"{_PREFIX}account:{account}", "tokens", "nanos", "unpriced")
        tokens, nanos, unpriced = (int(count or 0) for count in counts)
        return Spent(Amount(tokens, nanos), unpriced)

    def close(self) -> None:
        """The connection is shared by all that name this server."""

    def _watch_count(self, account: str, reservations: int, *, has_gone_back: bool, known: int) -> None:
        """Warn if the server has lost what it was told. `known` is what was known before this request was sent."""
        with _watching.get():
            latest = self._reservations.get(account, 0)
            is_news = has_gone_back and latest >= known  # or else another request has just noticed
            if len(self._reservations) > _MOST_ACCOUNTS_WATCHED:
                self._reservations.clear()
            if is_news:
                self._reservations[account] = reservations
            else:
                self._reservations[account] = max(latest, reservations)
        if is_news:
            logger.warning(
                "The count of budget %r in %s has gone back, so its cap may be passed. Lower the cap by what was lost. "
                "The server was restarted without persistence, failed over, or lost the key.",
                account.partition(":")[2],
                self.name,
            )

    async def _about(self, hold: Hold, wait: Wait, script: str, *arguments: object) -> Any:
        """Run a script about a hold. KEYS are the account and its holds, and ARGV is the hold and the arguments."""
        keys = (f"{_PREFIX}account:{hold.account}", f"{_PREFIX}holds:{hold.account}")
        member = " ".join(map(str, (*hold.estimate, *hold.margin, hold.token)))
        return await self._ask(wait, "EVAL", script, len(keys), *keys, member, *arguments)

    async def _ask(self, wait: Wait, *words: object) -> Any:
        if wait.seconds <= 0:
            self._pipe.get().send(Command(words, None))
            raise StoreTimeout("there was no time left to wait for it")
        wakeup = wait.runtime.wakeup()
        command = Command(words, wakeup)
        self._pipe.get().send(command)
        await wakeup.wait(wait.seconds)
        if not command.is_done:
            raise StoreTimeout("it did not answer in time")
        if isinstance(command.result, Exception):
            said = redact(str(command.result), self._secrets)[:_LONGEST_COMPLAINT].rstrip(".")
            kind = StoreDown if self._has_answered and may_be_restarting(command.result) else StoreError
            raise kind(f"{type(command.result).__name__}: {said}")
        self._has_answered = True
        return command.result


def _is_plain(scheme: str, place: str) -> bool:
    """Return whether it is just a socket's path, or a host with its port and the number of its database."""
    pattern = r"[^@=]+" if scheme == "unix" else r"[\w.:\[\]%-]*/?\d*/?"
    return re.fullmatch(pattern, place) is not None


def _entry(request_id: bytes | None, body: bytes | None, stored_at: bytes | None) -> Entry | None:
    if body is None or stored_at is None:
        return None
    return Entry(request_id.decode() if request_id else None, body, float(stored_at))


def _key_of(slot: CacheSlot) -> str:
    return f"{_PREFIX}reply:{slot.key.hex()}"


def _milliseconds(seconds: float) -> int:
    return max(math.ceil(seconds * 1000), 1)
