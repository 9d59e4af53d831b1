"""Lets one of several equal requests go first, so that the others find its reply in the cache."""

import contextlib
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import Future
from dataclasses import dataclass

from systemone._calls.asker import Context
from systemone._runtime.deadline import FOREVER
from systemone._runtime.per_process import PerProcess

_GLANCE = 0.1


@dataclass(slots=True)
class _Flight:
    context: Context
    landing: Future[bool]  # whether the request ran to its end


class Flights:
    def __init__(self) -> None:
        self._flights: PerProcess[dict[Hashable, _Flight]] = PerProcess(dict)

    @contextlib.asynccontextmanager
    async def turn(self, key: Hashable, context: Context) -> AsyncIterator[None]:
        """Enter at once if no equal request is in flight, or else when that one has ended."""
        flights, own = self._flights.get(), _Flight(context, Future())
        own.landing.set_running_or_notify_cancel()
        while (first := flights.setdefault(key, own)) is not own:
            with context.waiting_its_turn():
                await _follow(first, context)
            if not first.landing.done() or first.landing.result():
                break  # only if the first was cancelled does another take its place
        has_ended = True
        try:
            yield
        except BaseException as error:
            has_ended = isinstance(error, Exception)
            raise
        finally:
            if first is own:
                del flights[key]
                own.landing.set_result(has_ended)


async def _follow(first: _Flight, context: Context) -> None:
    """Wait for a flight to land. Another run's may be held back for good, so it is followed only once it has left."""
    is_another_runs = first.context.is_patient and first.context.gates != context.gates
    while not first.landing.done():
        seconds = FOREVER if context.is_patient else context.deadline.left()
        if seconds <= 0:
            return
        await context.runtime.wait(first.landing, min(seconds, _GLANCE) if is_another_runs else seconds)
        if is_another_runs and not first.context.journal.in_flight:
            return
