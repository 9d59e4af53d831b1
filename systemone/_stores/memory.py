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
    hold_tokens: dict[str, None] = field(default_factory=dict)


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
                counted = _plus(account.counted, hold.estimate)
                estimates = _plus(account.estimates, hold.estimate)
                margins = _plus(account.margins, hold.margin)
                # No function is called between the changes, so Ctrl-C cannot come between them.
                account.hold_tokens[hold.token] = None
                account.counted, account.estimates, account.margins = counted, estimates, margins
            return room

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        with self._lock.get():
            account = self._accounts.get(hold.account)
            if account is None or hold.token not in account.hold_tokens:
                return
            counted = _plus(_minus(account.counted, hold.estimate), used.amount)
            estimates = _minus(account.estimates, hold.estimate)
            margins = _minus(account.margins, hold.margin)
            del account.hold_tokens[hold.token]
            account.counted, account.estimates, account.margins = counted, estimates, margins
            account.unpriced += used.unpriced

    async def spent(self, account: str, wait: Wait) -> Spent:
        found = self._accounts.get(account) or _Account()
        return Spent(found.counted, found.unpriced)


def _plus(one: Amount, other: Amount) -> Amount:
    return Amount(one.tokens + other.tokens, one.nanos + other.nanos)


def _minus(one: Amount, other: Amount) -> Amount:
    return Amount(one.tokens - other.tokens, one.nanos - other.nanos)
