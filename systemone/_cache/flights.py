"""Joins the equal requests of one process, so that the first one's reply serves the others too.

Waiting must never cost a call its answer. So a request follows another only while that one is getting somewhere, and a
call waits for a small share of its time at most.
"""

import math
from collections.abc import Hashable
from typing import Any

from systemone._calls.asker import Context
from systemone._clock import monotonic
from systemone._requests.exchange import Exchange
from systemone._runtime.base import Wakeup
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.gates import ScheduledRun
from systemone._stores.base import Entry

_LONGEST_BACKOFF_FOLLOWED = 2.0  # seconds; a longer wait binds only the request that was told it
_SIMILAR_TIMEOUT = 0.95  # a backup gets what is left of a call's time, which is never twice the same
_SECONDS_BETWEEN_LOOKS = 0.1  # at whether the leader is still worth following
_LONGEST_ABSENCE = 1.0  # seconds; a run's caller who has been away for longer may have left it for good

_flights: PerProcess[dict[Hashable, "Flight"]] = PerProcess(dict)


class Flight:
    """A request under way, whose reply the equal requests of this process wait for.

    Of several equal requests, one is the leader, and the others follow it: they wait for its reply. A flight that
    `begin` has made the leader must `land`, with or without a reply, to wake its followers.
    """

    __slots__ = ("_followers", "_key", "_run", "_timeout", "entry", "exchange", "has_landed")

    def __init__(self, request: Hashable, context: Context) -> None:
        self.exchange: Exchange[Any] | None = None  # once it is being sent
        self.entry: Entry | None = None  # the reply, if it is one that may be used again
        # Threads and each event loop are apart, since a thread that waited for a loop might be the one that runs it.
        self._key = (request, context.runtime.domain())
        self._run: ScheduledRun | None = context.caller.run
        self._timeout = context.deadline.seconds
        self._followers: list[Wakeup] = []
        self.has_landed = False

    def begin(self) -> "Flight":
        """Return the flight of an equal request that is under way, or else this one."""
        flights = _flights.get()
        leader = flights.setdefault(self._key, self)
        has_less_time = leader._timeout < _SIMILAR_TIMEOUT * self._timeout  # it could time out where this would not
        if has_less_time or leader.has_landed:
            flights[self._key] = self
            return self
        return leader

    def land(self) -> None:
        """Set `has_landed` first. Ctrl-C can come as a method is entered, and nobody must go on following."""
        flights = _flights.get()
        if flights.get(self._key) is self:
            del flights[self._key]
        for wakeup in self._followers:
            wakeup.set()

    async def follow(self, context: Context, give_up_at: float) -> bool:
        """Wait for it to land. Return false if it is better not to wait any longer."""
        is_in_the_same_run = self._run is not None and self._run is context.caller.run
        if is_in_the_same_run:  # the follower's own request would be no quicker than the leader's
            give_up_at = math.inf
        while True:
            wakeup = context.runtime.wakeup()
            self._followers.append(wakeup)  # before the look below, or another thread could land it in between
            if self.has_landed:
                return True
            now = monotonic()
            if now >= give_up_at or not self._is_worth_following(context.caller.run, now):
                return False
            with context.waiting_its_turn():
                await wakeup.wait(min(give_up_at - now, _SECONDS_BETWEEN_LOOKS))

    def _is_worth_following(self, followers_run: ScheduledRun | None, now: float) -> bool:
        exchange = self.exchange
        if exchange is None or exchange.has_turn:  # it is being looked up, or is being sent
            return True
        if exchange.backoff > _LONGEST_BACKOFF_FOLLOWED:
            return False
        if self._run is None or self._run is followers_run:
            return True
        if followers_run is None:  # a call would go ahead of that row in the queue
            return False
        return now - self._run.caller_left_at < _LONGEST_ABSENCE
