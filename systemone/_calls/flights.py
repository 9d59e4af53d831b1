"""Lets one of several equal requests go first, so that the others find its reply in the cache."""

import contextlib
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import Future

from systemone._calls.asker import Context
from systemone._runtime.per_process import PerProcess


class Flights:
    def __init__(self) -> None:
        self._landings: PerProcess[dict[Hashable, Future[bool]]] = PerProcess(dict)

    @contextlib.asynccontextmanager
    async def turn(self, key: Hashable, context: Context) -> AsyncIterator[None]:
        """Enter at once if no equal request is in flight, or else when that one has ended."""
        landings = self._landings.get()
        own: Future[bool] = Future()  # its result is whether the request ran to its end
        own.set_running_or_notify_cancel()
        while (first := landings.setdefault(key, own)) is not own:
            await _wait_for(first, context)
            if not first.done() or first.result():
                break  # only if the first was cancelled does another take its place
        has_ended = True
        try:
            yield
        except BaseException as error:
            has_ended = isinstance(error, Exception)
            raise
        finally:
            if first is own:
                del landings[key]
                own.set_result(has_ended)


async def _wait_for(landing: Future[bool], context: Context) -> None:
    with context.deadline.suspended() if context.is_patient else contextlib.nullcontext():
        await context.runtime.wait(landing, max(context.deadline.left(), 0))
