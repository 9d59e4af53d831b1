"""Single flight: one of several equal requests goes first, so that the others find its reply in the cache."""

from collections.abc import Hashable
from concurrent.futures import Future


class Flights:
    def __init__(self) -> None:
        self._landings: dict[Hashable, Future[bool]] = {}

    def begin(self, key: Hashable) -> Future[bool] | None:
        """Return `None` to the first, which must call `end`. Each other gets what the first will pass to that."""
        own: Future[bool] = Future()
        own.set_running_or_notify_cancel()
        first = self._landings.setdefault(key, own)
        return None if first is own else first

    def end(self, key: Hashable, is_worth_following: bool) -> None:
        self._landings.pop(key).set_result(is_worth_following)
