"""Runs several calls at the same time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._response.replies import Result
from systemone.errors import InputTooLargeError

T_co = TypeVar("T_co", covariant=True)

MOST_REQUESTS = 500  # that one call may be split into
_MOST_AT_ONCE = 64  # of one round


class Runnable(Protocol[T_co]):
    """A `Call`, or something like one with another result."""

    def at_hand(self, caller: Caller) -> T_co | None: ...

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
        if call.at_hand(context.caller) is not None:
            results[index] = await call.run(context)
        else:
            waiting.append(index)

    async def work(index: int) -> None:
        if failures and index not in waiting[:_MOST_AT_ONCE]:
            return
        try:
            results[index] = await calls[index].run(context)
        except BaseException as failure:
            failures[index] = failure
            if not isinstance(failure, Exception):  # Ctrl-C or a cancellation waits for nothing
                raise

    if len(waiting) == 1:
        await work(waiting[0])
    elif waiting:
        try:
            jobs = [functools.partial(work, index) for index in waiting]
            threads = context.scheduler.spare_threads(context.caller.tenant.identity, context.caller.run is not None)
            await context.runtime.together(jobs, _MOST_AT_ONCE, threads, context.waiting_its_turn)
        except BaseException:
            context.deadline.cancel()
            raise
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(calls))]


@dataclass(slots=True, eq=False, repr=False)
class Merged:
    """Calls about different questions, as one."""

    calls: Sequence[Call]

    def at_hand(self, caller: Caller) -> Result | None:
        results = []
        for call in self.calls:
            result = call.at_hand(caller)
            if result is None:
                return None
            results.append(result)
        return Result.merged(results)

    @property
    def requests(self) -> int:
        return sum(call.requests for call in self.calls)

    async def run(self, context: Context) -> Result:
        return Result.merged(await run_all(self.calls, context))
