"""What `map` returns."""

from typing import Generic, Self

from systemone._response.response import A_co
from systemone._runs.outcome import Outcome, V_co
from systemone._runs.run import Run
from systemone._runtime.base import finish


class _Iterator(Generic[A_co, V_co]):
    """What the sync and async iterators of `map` share."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def unread(self) -> list[Outcome[A_co, V_co]]:
        """The rows that are finished but were not handed out. Look here after a run has stopped."""
        return self._run.unread

    def __del__(self) -> None:
        # Leaving a `for` loop drops its iterator. Ctrl-C may have come before that had its run.
        if hasattr(self, "_run"):
            self._run.close()


class Outcomes(_Iterator[A_co, V_co]):
    """An iterator over the outcomes of `Client.map`, in the input's order."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Outcome[A_co, V_co]:
        outcome = finish(self._run.next())
        if outcome is None:
            raise StopIteration
        return outcome

    def close(self) -> None:
        """End the run. Requests in flight finish in the background."""
        self._run.close()


class AsyncOutcomes(_Iterator[A_co, V_co]):
    """An async iterator over the outcomes of `AsyncClient.map`, in the input's order."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Outcome[A_co, V_co]:
        outcome = await self._run.next()
        if outcome is None:
            raise StopAsyncIteration
        return outcome

    async def aclose(self) -> None:
        """End the run. Requests in flight are cancelled."""
        await self._run.aclose()
