"""`Client` and `AsyncClient`: signatures and delegation."""

from __future__ import annotations

import datetime as dt
from collections.abc import Awaitable, Mapping
from typing import Any, Literal, Self

import httpx
from typing_extensions import TypeVar

from systemone.base_client import BaseClient
from systemone.call import Call
from systemone.content import Content
from systemone.protocol.listing import ModelInfo
from systemone.protocol.request import Assets, Model, Plan
from systemone.questions import Answer
from systemone.questions.sets import QuestionMapping, Questions
from systemone.response import Response
from systemone.transport.async_io import AsyncIO
from systemone.transport.io import Deadline, finish
from systemone.transport.sync_io import SyncIO

# A mapping of questions leaves this unsolved, which gives the default.
Q = TypeVar("Q", bound=Questions | Mapping[str, Answer], default=Mapping[str, Answer])


class Client(BaseClient[SyncIO, str, httpx.BaseTransport, httpx.Client]):
    """Asks a System One model. One client can be shared by threads, and survives a fork.

    Example:
        with so.Client(provider="bkper") as client:
            ticket = client.ask(email, Ticket).answers
    """

    _io_class = SyncIO

    def ask(
        self,
        state: Content,
        questions: type[Q] | QuestionMapping,
        *,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> Response[Q]:
        """Ask questions about a state, and return the checked answers.

        Args:
            state: A string, or JSON-like data that may hold models, dataclasses, dates and assets.
            questions: A `Questions` subclass, or a mapping from name to builder or wire dict.
            model: Replaces the client's for this call.
            reference_date: The day from which words like "tomorrow" count.
            assets: The assets whose placeholders stand inside strings, or a mapping from your own placeholders.
            timeout: Replaces the client's for this call.
            extra_body: Further top-level request fields, for a server that has its own.
        """
        settings = self._settings_for(model, timeout)
        plan = Plan(questions, settings.model, reference_date, assets, extra_body)
        return finish(Call(settings, plan, state).run(self._io, Deadline(settings.timeout)))

    def models(self) -> list[ModelInfo]:
        """List the provider's models."""
        return finish(self._models())

    def close(self) -> None:
        """Close the connections."""
        if self._owns_io:
            self._io.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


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
        timeout: float | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> Response[Q]:
        """Ask questions about a state. See `Client.ask`."""
        settings = self._settings_for(model, timeout)
        deadline = Deadline(settings.timeout)
        admission = await self._io.admission()
        ticket = admission.enter(deadline)
        try:
            await ticket
            plan = Plan(questions, settings.model, reference_date, assets, extra_body)
            return await Call(settings, plan, state).run(self._io, deadline)
        finally:
            admission.leave(ticket)

    async def models(self) -> list[ModelInfo]:
        """List the provider's models."""
        return await self._models()

    async def aclose(self) -> None:
        """Close the connections."""
        if self._owns_io:
            await self._io.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
