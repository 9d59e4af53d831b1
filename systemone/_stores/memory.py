"""The ledger of a budget that has no store."""

import threading

from systemone._runtime.per_process import PerProcess
from systemone._stores.base import Amount, Hold, Room, Spent, Wait, room_under

_NOTHING = Spent(Amount(), 0)


class MemoryLedger:
    def __init__(self) -> None:
        self._lock = PerProcess(threading.RLock)
        self._accounts: dict[str, Spent] = {}
        self._holds: dict[str, Hold] = {}

    async def reserve(self, hold: Hold, cap: Amount, wait: Wait) -> Room:
        with self._lock.get():
            live = [(other.estimate, other.margin) for other in self._holds.values() if other.account == hold.account]
            room = room_under(cap, self._accounts.get(hold.account, _NOTHING).amount, live)
            if room is Room.RESERVED:
                self._holds[hold.token] = hold
                self._add(hold.account, *hold.estimate, 0)
            return room

    async def settle(self, hold: Hold, used: Spent, wait: Wait) -> None:
        with self._lock.get():
            if self._holds.pop(hold.token, None):
                self._add(hold.account, *used.beyond(hold))

    async def renew_hold(self, hold: Hold, wait: Wait) -> None:
        """Its holds end with the process anyway."""

    async def spent(self, account: str, wait: Wait) -> Spent:
        return self._accounts.get(account, _NOTHING)

    def _add(self, account: str, tokens: int, nanos: int, unpriced: int) -> None:
        old = self._accounts.get(account, _NOTHING)
        total = Amount(old.amount.tokens + tokens, old.amount.nanos + nanos)
        self._accounts[account] = Spent(total, old.unpriced + unpriced)
