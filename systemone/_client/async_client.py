"""`AsyncClient`: signatures and delegation."""

from __future__ import annotations

import datetime as dt
from collections.abc import AsyncIterable, Awaitable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, Unpack, cast

import httpx

from systemone._bulk.iterators import AsyncOutcomes
from systemone._bulk.tasks import Tasks
from systemone._calls.call import Call
from systemone._calls.tracing import traced
from systemone._client.base import AskOptions, BaseClient, Frame, M, Q
from systemone._content.encoding import Content
from systemone._extract.form import Extraction, form_for
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.listing import ModelInfo
from systemone._protocol.request import Assets, Model, Plan
from systemone._questions.sets import QuestionMapping, Questions
from systemone._response import Response
from systemone._runtime.base import Deadline
from systemone._runtime.tasks import AsyncIO


class AsyncClient(
    BaseClient[AsyncIO, str | Awaitable[str], httpx.AsyncBaseTransport | Literal["aiohttp"], httpx.AsyncClient]
):
    """`Client` for asyncio. One client can be shared by tasks and by successive event loops.

    Example:
        async with so.AsyncClient(provider="bkper") as client:
            ticket = (await client.ask(email, Ticket)).answers
    """

    _io_class = AsyncIO

    async def ask(
        self,
        state: Content,
        questions: type[Q] | QuestionMapping,
        *,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, Any] | None = None,
    ) -> Response[Q]:
        """Ask questions about a state. See `Client.ask`."""
        settings = self._settings_for(model, timeout)
        deadline = Deadline(settings.timeout)
        admission = await self._io.admission()
        ticket = admission.enter(deadline)
        try:
            with traced() as trace:
                await ticket
                trace.call = Call(settings, Plan(questions, settings.model, reference_date, assets, extra_body), state)
                return await trace.call.run(self._io, deadline)
        finally:
            admission.leave(ticket)

    async def extract(
        self, state: Content, into: type[M], *, context: object = None, **options: Unpack[AskOptions]
    ) -> Extraction[M]:
        """Fill an ordinary pydantic model from a state. See `Client.extract`."""
        form = form_for(into)
        return form.fill(await self.ask(state, form.questions, **options), context)

    def map(
        self,
        states: Iterable[Content] | AsyncIterable[Content],
        questions: type[Q] | QuestionMapping,
        *,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        **options: Unpack[AskOptions],
    ) -> AsyncOutcomes[Q]:
        """Ask about many states, for `async for`. See `Client.map`."""
        return AsyncOutcomes(
            self._run(states, questions, concurrency=concurrency, rate=rate, progress=progress, **options)
        )

    async def annotate(
        self,
        frame: Frame,
        questions: type[Questions] | QuestionMapping,
        *,
        state: str | Sequence[str],
        prefix: str = "",
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = True,
        **options: Unpack[AskOptions],
    ) -> Frame:
        """Return a new frame with columns of answers. See `Client.annotate`."""
        work = self._annotate(
            frame, questions, state, prefix, concurrency=concurrency, rate=rate, progress=progress, **options
        )
        return cast(Frame, await work)

    def _workers(self, states: object) -> Tasks:
        return Tasks(states)

    async def models(self) -> list[ModelInfo]:
        """List the provider's models."""
        return await self._models()

    async def aclose(self) -> None:
        """Close the connections."""
        self._close_cache()
        if self._owns_io:
            await self._io.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
