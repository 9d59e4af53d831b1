"""Runs several calls at the same time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from systemone._calls.asker import Call, Context
from systemone._response.replies import Result
from systemone.errors import InputTooLargeError

T_co = TypeVar("T_co", covariant=True)

MOST_REQUESTS = 500  # that one call may be split into
_MOST_AT_ONCE = 64  # of one round; on the sync client each has a thread


class Runnable(Protocol[T_co]):
    """A `Call`, or something like one with another result."""

    @property
    def is_ready(self) -> bool: ...

    async def run(self, context: Context) -> T_co: ...


def refuse_many_requests(count: int, param: str, advice: str) -> None:
    if count > MOST_REQUESTS:
        message = f"{param}: would need about {count:,} requests, and one call may make {MOST_REQUESTS}. {advice}."
        raise InputTooLargeError(message, param=param)


async def run_all(calls: Sequence[Runnable[T_co]], context: Context) -> list[T_co]:
    """Return the results in order. After a failure no more calls start, and those that did end before it is raised."""
    results: dict[int, T_co] = {}
    failures: dict[int, BaseException] = {}
    waiting = []
    for index, call in enumerate(calls):
        if call.is_ready:
            results[index] = await call.run(context)
        else:
            waiting.append(index)
    first_wave, later = waiting[:_MOST_AT_ONCE], iter(waiting[_MOST_AT_ONCE:])

    async def work(index: int | None) -> None:
        while index is not None:
            try:
                results[index] = await calls[index].run(context)
            except BaseException as failure:
                failures[index] = failure
                if not isinstance(failure, Exception):  # Ctrl-C or a cancellation waits for nothing
                    raise
            index = None if failures else next(later, None)

    if len(first_wave) == 1:
        await work(first_wave[0])
    elif first_wave:
        try:
            await context.runtime.together([functools.partial(work, index) for index in first_wave])
        except BaseException:
            context.journal.is_abandoned = True  # threads cannot be cancelled, and would go on sending
            raise
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(calls))]


@dataclass(slots=True)
class Merged:
    """Calls about different questions, as one."""

    calls: Sequence[Call]

    @property
    def is_ready(self) -> bool:
        return all(call.is_ready for call in self.calls)

    @property
    def requests(self) -> int:
        return sum(call.requests for call in self.calls)

    async def run(self, context: Context) -> Result:
        return Result.merged(await run_all(self.calls, context))
