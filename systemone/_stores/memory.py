"""The ledger of a budget that has no store."""

import threading
from dataclasses import dataclass, field

from systemone._runtime.per_process import PerProcess
from systemone._stores.base import Amount, Hold, Room, Spent, Wait, room_under


@dataclass
class _Account:
    counted: Amount = field(default_factory=Amount)
    unpriced: int = 0
    # The sums over the requests in flight.
    estimates: Amount = field(default_factory=Amount)
    margins: Amount = field(default_factory=Amount)
    hold_tokens: set[str] = field(default_factory=set)


class MemoryLedger:
    """Its holds need no time limit, since they end with their process."""

    def __init__(self) -> None:
        self._lock = PerProcess(threading.RLock)
        self._accounts: dict[str, _Account] = {}

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        with self._lock.get():
            account = self._accounts.get(hold.account)
            if account is None:
                account = self._accounts.setdefault(hold.account, _Account())
            room = room_under(cap, account.counted, account.estimates, account.margins)
            if room is Room.RESERVED:
                account.hold_tokens.add(hold.token)
                account.counted = _plus(account.counted, hold.estimate)
                account.estimates = _plus(account.estimates, hold.estimate)
                account.margins = _plus(account.margins, hold.margin)
            return room

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        with self._lock.get():
            account = self._accounts.get(hold.account)
            if account is None or hold.token not in account.hold_tokens:
                return
            account.hold_tokens.remove(hold.token)
            account.counted = _plus(_minus(account.counted, hold.estimate), used.amount)
            account.unpriced += used.unpriced
            account.estimates = _minus(account.estimates, hold.estimate)
            account.margins = _minus(account.margins, hold.margin)

    async def spent(self, account: str, wait: Wait) -> Spent:
        found = self._accounts.get(account) or _Account()
        return Spent(found.counted, found.unpriced)


def _plus(one: Amount, other: Amount) -> Amount:
    return Amount(one.tokens + other.tokens, one.nanos + other.nanos)


def _minus(one: Amount, other: Amount) -> Amount:
    return Amount(one.tokens - other.tokens, one.nanos - other.nanos)
