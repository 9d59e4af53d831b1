"""The store for several machines: Redis or Valkey.

One thread in each process talks to the server, and sends all that is waiting as one pipeline. So neither client ever
blocks on it, and a caller can stop waiting at its deadline.
"""

import functools
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from systemone._runtime.per_process import PerProcess
from systemone._stores.base import (
    DEAD_HOLD_SECONDS,
    HOLD_SECONDS,
    Address,
    Amount,
    Entry,
    Hold,
    Room,
    Spent,
    StoreError,
    Wait,
)
from systemone._transport.secrets import redact, secrets_in

_PREFIX = "systemone:1:"
_SOCKET_TIMEOUT = 2.0
_IDLE_SECONDS = 30.0
_HOLD_MS = int(HOLD_SECONDS * 1000)

_GET_OR_LEASE = """
local entry = redis.call('HMGET', KEYS[1], 'request_id', 'body', 'stored_at')
if entry[2] and tonumber(entry[3]) > tonumber(ARGV[1]) then return entry end
if (redis.call('GET', KEYS[2]) or ARGV[2]) ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[3])
return 1"""
_GET = """
local entries = {}
for index, key in ipairs(KEYS) do entries[index] = redis.call('HMGET', key, 'request_id', 'body', 'stored_at') end
return entries"""
_PUT = """
for n = 1, #KEYS / 2 do
  local key = KEYS[2 * n - 1]
  local owner, request_id, body, stored_at = unpack(ARGV, 4 * n - 3, 4 * n)
  redis.call('DEL', key, KEYS[2 * n])
  redis.call('HSET', key, 'owner', owner, 'request_id', request_id, 'body', body, 'stored_at', stored_at)
  if ARGV[#ARGV] ~= '' then redis.call('PEXPIRE', key, ARGV[#ARGV]) end
end"""
_CLEAR = """
for _, key in ipairs(KEYS) do
  if ARGV[1] == '' or redis.call('HGET', key, 'owner') == ARGV[1] then redis.call('UNLINK', key) end
end"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_NOW = "local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)"
# As `room_under`. A hold is its estimate, its margin and its token, scored by when it ends.
_RESERVE = f"""{_NOW}
local counted, live, room = redis.call('HMGET', KEYS[1], 'tokens', 'nanos'), {{0, 0, 0, 0}}, 0
for _, hold in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], now, '+inf')) do
  for index, part in ipairs({{hold:match('(%d+) (%d+) (%d+) (%d+)')}}) do live[index] = live[index] + part end
end
for unit = 1, 2 do
  local count, cap = tonumber(counted[unit] or 0), tonumber(ARGV[2 + unit])
  if count - live[unit] >= cap then return 1 + unit end
  if count + live[2 + unit] >= cap then room = 1 end
end
if room > 0 then return room end
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now - {DEAD_HOLD_SECONDS * 1000})
redis.call('ZADD', KEYS[2], now + ARGV[2], ARGV[1])
redis.call('HINCRBY', KEYS[1], 'tokens', ARGV[5])
redis.call('HINCRBY', KEYS[1], 'nanos', ARGV[6])
return 0"""
_SETTLE = """
if redis.call('ZREM', KEYS[2], ARGV[1]) == 1 then
  for index, field in ipairs({'tokens', 'nanos', 'unpriced'}) do
    redis.call('HINCRBY', KEYS[1], field, ARGV[1 + index])
  end
end"""
_RENEW = f"{_NOW} redis.call('ZADD', KEYS[2], 'XX', now + ARGV[2], ARGV[1])"


@dataclass(slots=True)
class _Command:
    words: tuple[object, ...]
    wake: Callable[[], None]
    is_done: bool = False
    result: Any = None


class _Pipe:
    """A process's connection, and its thread, which ends when it has been idle for a while."""

    def __init__(self, url: str) -> None:
        timeouts = {"socket_timeout": _SOCKET_TIMEOUT, "socket_connect_timeout": _SOCKET_TIMEOUT}
        self._client = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **timeouts)
        self._commands: queue.SimpleQueue[_Command] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_running = False

    def send(self, command: _Command) -> None:
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._run, name="systemone-redis", daemon=True).start()
                self._is_running = True
            self._commands.put(command)

    def _run(self) -> None:
        while True:
            try:
                batch = [self._commands.get(timeout=_IDLE_SECONDS)]
            except queue.Empty:
                with self._lock:
                    if self._commands.empty():
                        self._is_running = False
                        return
                continue
            batch += [self._commands.get() for _ in range(self._commands.qsize())]
            for command, result in zip(batch, self._results(batch), strict=True):
                command.result, command.is_done = result, True
                command.wake()

    def _results(self, batch: list[_Command]) -> list[Any]:
        try:
            pipeline: Any = self._client.pipeline(transaction=False)
            for command in batch:
                pipeline.execute_command(*command.words)
            return list(pipeline.execute(raise_on_error=False))
        except Exception as error:
            return [error] * len(batch)


class RedisStore:
    """Whatever must be atomic is one Lua script. docs/stores.md has the keys, which later releases must read."""

    def __init__(self, url: str) -> None:
        url = url.replace("valkey", "redis", 1) if url.startswith("valkey") else url
        parts = urlsplit(url)
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._secrets = [*filter(None, [unquote(parts.password or "")]), *secrets_in({}, url)]
        if "@" in parts.path + parts.query + parts.fragment:  # so part of the password has been taken for the host
            raise ValueError
        self._pipe = PerProcess(functools.partial(_Pipe, url))
        self._pipe.get()  # it does not connect yet, but does read the URL

    async def open(self, wait: Wait) -> None:
        """It connects when it is first used."""

    def peek(self, address: Address, newer_than: float, old_key: bytes | None) -> Entry | None:
        return None

    async def get_or_lease(self, address: Address, newer_than: float, token: str, wait: Wait) -> Entry | bool:
        result = await self._ask(wait, "EVAL", _GET_OR_LEASE, 2, *_keys_of(address), newer_than, token, _HOLD_MS)
        if isinstance(result, int):
            return bool(result)
        return _entry(result)

    async def get(self, addresses: Sequence[Address], newer_than: float, wait: Wait) -> list[Entry | None]:
        keys = [_keys_of(address)[0] for address in addresses]
        entries = [_entry(row) if row[1] else None for row in await self._ask(wait, "EVAL", _GET, len(keys), *keys)]
        return [entry if entry and entry.stored_at > newer_than else None for entry in entries]

    async def put(self, entries: Mapping[Address, Entry], max_age: float | None, wait: Wait) -> None:
        lasts = "" if max_age is None else int(min(max_age, 1e12) * 1000) + 1
        keys = [key for address in entries for key in _keys_of(address)]
        fields: list[object] = []
        for address, entry in entries.items():
            fields += address.owner, entry.request_id or "", entry.body, entry.stored_at
        await self._ask(wait, "EVAL", _PUT, len(keys), *keys, *fields, lasts)

    async def release(self, address: Address, token: str, wait: Wait) -> None:
        await self._ask(wait, "EVAL", _RELEASE, 1, _keys_of(address)[1], token)

    async def clear(self, owner: str | None, wait: Wait) -> None:
        cursor = None
        while cursor != 0:
            cursor, keys = await self._ask(wait, "SCAN", cursor or 0, "MATCH", f"{_PREFIX}reply:*", "COUNT", 1000)
            await self._ask(wait, "EVAL", _CLEAR, len(keys), *keys, owner or "")

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        return Room(await self._about(hold, wait, _RESERVE, _HOLD_MS, *cap, *hold.estimate))

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        await self._about(hold, wait, _SETTLE, *used.beyond(hold))

    async def renew_hold(self, hold: Hold, wait: Wait) -> None:
        await self._about(hold, wait, _RENEW, _HOLD_MS)

    async def spent(self, account: str, wait: Wait) -> Spent:
        counts = await self._ask(wait, "HMGET", f"{_PREFIX}account:{account}", "tokens", "nanos", "unpriced")
        tokens, nanos, unpriced = (int(count or 0) for count in counts)
        return Spent(Amount(tokens, nanos), unpriced)

    def close(self) -> None:
        """The connection is shared by all that name this server."""

    async def _about(self, hold: Hold, wait: Wait, script: str, *arguments: object) -> Any:
        keys = f"{_PREFIX}account:{hold.account}", f"{_PREFIX}holds:{hold.account}"
        member = " ".join(map(str, (*hold.estimate, *hold.margin, hold.token)))
        return await self._ask(wait, "EVAL", script, 2, *keys, member, *arguments)

    async def _ask(self, wait: Wait, *words: object) -> Any:
        if wait.seconds <= 0:
            self._pipe.get().send(_Command(words, lambda: None))
            raise StoreError("there was no time left to wait for it")
        signal = wait.runtime.signal()
        command = _Command(words, signal.set_from_any_thread)
        self._pipe.get().send(command)
        await signal.wait(wait.seconds)
        if not command.is_done:
            raise StoreError("it did not answer in time")
        if isinstance(command.result, Exception):
            # A failed command is quoted in its error, and may have a reply in it.
            said = str(command.result).rpartition("caused error: ")[2][:200].rstrip(".")
            raise StoreError(f"{type(command.result).__name__}: {redact(said, self._secrets)}")
        return command.result


def _entry(fields: list[bytes]) -> Entry:
    return Entry(fields[0].decode() or None, fields[1], float(fields[2]))


def _keys_of(address: Address) -> tuple[str, str]:
    return f"{_PREFIX}reply:{address.key.hex()}", f"{_PREFIX}lease:{address.key.hex()}"
