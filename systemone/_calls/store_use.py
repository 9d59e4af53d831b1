"""How long a call waits for a store."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from systemone._calls.asker import Context
from systemone._clock import monotonic
from systemone._stores.base import StoreDown, Wait

T = TypeVar("T")

_PAUSE = 0.1  # seconds between tries of a store that is down


async def use_store(context: Context, operation: Callable[[Wait], Awaitable[T]], seconds: float) -> T:
    """Give a store so long for an operation. Nobody waits for any one row, so a row also waits for a restart."""
    give_up_at = monotonic() + seconds
    while True:
        try:
            return await operation(Wait(context.runtime, seconds))
        except StoreDown:
            run = context.caller.run
            if run is None or run.has_stopped or give_up_at - monotonic() < 2 * _PAUSE:
                raise
        await context.sleep(_PAUSE)
        seconds = give_up_at - monotonic()
