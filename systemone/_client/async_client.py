"""`AsyncClient`: signatures and docstrings. The logic is in `base`."""

from __future__ import annotations

import datetime as dt
from collections.abc import AsyncIterable, Awaitable, Iterable, Mapping, Sequence
from typing import Literal, Self, cast

import httpx

from systemone._bulk.iterators import AsyncOutcomes
from systemone._bulk.tasks import Tasks
from systemone._bulk.workers import Workers
from systemone._client.base import BaseClient, CallOptions, Frame, M, Q, RunOptions
from systemone._content.encoding import Content
from systemone._extract.form import Extraction
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.listing import ModelInfo
from systemone._protocol.request import Assets, Model
from systemone._questions.sets import QuestionMapping, Questions
from systemone._response import Response
from systemone._runtime.tasks import TASKS
from systemone._transport.async_connections import AsyncConnections


class AsyncClient(
    BaseClient[AsyncConnections, str | Awaitable[str], httpx.AsyncBaseTransport | Literal["aiohttp"], httpx.AsyncClient]
):
    """Asks a System One model from asyncio. One client can be shared by tasks, and by successive event loops.

    Example:
        async with so.AsyncClient("typesafe") as client:
            ticket = (await client.ask(email, Ticket)).answers
    """

    __module__ = "systemone"
    _runtime = TASKS

    async def ask(
        self,
        state: Content,
        questions: type[Q] | QuestionMapping,
        *,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
    ) -> Response[Q]:
        """Ask questions about a state.

        Args:
            state: What the questions are about: a string, or JSON-like data that may hold models, dates and images.
            questions: A `Questions` subclass, or a mapping from name to question.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: Replaces the client's limit on the whole call, in seconds; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.

        Returns:
            The answers, each checked against its question.

        Raises:
            InvalidRequestError: The input was refused, here or by the server.
            InvalidResponseError: The reply does not fit the questions.
            TruncatedError: The model read only part of the state.
            SystemOneError: Any other failure, such as a timeout or a rejected key.

        Example:
            response = await client.ask("You have won!", {"spam": so.Noul("Is this spam?")})
            print(response["spam"].value)
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body)
        return await self._ask(state, questions, options)

    async def extract(
        self,
        state: Content,
        into: type[M],
        *,
        context: object = None,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
    ) -> Extraction[M]:
        """Fill a pydantic model, a dataclass or a `TypedDict` from a state, with a question for each field.

        Args:
            state: What to read: a string, or JSON-like data that may hold models, dates and images.
            into: The class to fill. `Annotated[..., builder]` on a field sets its question.
            context: What the model's validators get as `info.context`.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: Replaces the client's limit on the whole call, in seconds; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.

        Returns:
            The instance as `.value`, and the answers behind it as `.response`.

        Raises:
            ExtractionError: The state has no value for a required field, or a validator failed.
            InvalidRequestError: No question gives a field's type, or the input was refused.
            SystemOneError: Any other failure, such as a timeout or a rejected key.

        Example:
            result = await client.extract(text, Invoice)
            print(result.value.total)
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body)
        return await self._extract(state, into, context, options)

    def map(
        self,
        states: Iterable[Content] | AsyncIterable[Content],
        questions: type[Q] | QuestionMapping,
        *,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
    ) -> AsyncOutcomes[Q]:
        """Ask about many states. Each is a call of its own, and they are read only as they are needed.

        Args:
            states: The states, in a plain or an async iterable.
            questions: A `Questions` subclass, or a mapping from name to question.
            concurrency: The most rows in flight.
            rate: The most requests a second, retries included.
            progress: Whether to show a progress bar (extra `frames`).
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: The seconds for each row, apart from waiting for its turn; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.

        Returns:
            An `Outcome` for each state, in order. A fault of one row is that outcome's `error`.

        Raises:
            SystemOneError: While you iterate, a fault that every row would meet, such as a rejected key.

        Example:
            async for outcome in client.map(emails, Ticket):
                print(outcome.error or outcome.response.values)
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body)
        return AsyncOutcomes(self._run(states, questions, options, RunOptions(concurrency, rate, progress)))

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
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
    ) -> Frame:
        """Ask about each row of a pandas, Polars or PyArrow frame. It needs the extra `frames`.

        Args:
            frame: The rows. It is not changed.
            questions: A `Questions` subclass, or a mapping from name to question.
            state: The column that has the states, or several columns to send as one object.
            prefix: Put before each new column's name, to avoid a clash.
            concurrency: The most rows in flight.
            rate: The most requests a second, retries included.
            progress: Whether to show a progress bar.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: The seconds for each row, apart from waiting for its turn; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.

        Returns:
            A frame of the same kind and order, with columns of answers, and an `error` column for rows that failed.

        Raises:
            SystemOneError: A fault that every row would meet. Its `partial`, and the client's, is the frame so far.

        Example:
            table = await client.annotate(tickets, Ticket, state="body")
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body)
        run_options = RunOptions(concurrency, rate, progress)
        return cast(Frame, await self._annotate(frame, questions, state, prefix, options, run_options))

    async def models(self) -> list[ModelInfo]:
        """List the provider's models.

        Returns:
            Each model's name, and what else the provider says of it.

        Raises:
            ConfigError: The provider has no list.
            SystemOneError: The request failed.

        Example:
            print([model.name for model in await client.models()])
        """
        return await self._models()

    async def aclose(self) -> None:
        """Close the connections and the cache. Calls that were already sent still finish."""
        for connections in self._release():
            await connections.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _connect(self, url: str, transport: object, http_client: object) -> AsyncConnections:
        return AsyncConnections(url, transport, http_client)

    def _workers(self, items: object) -> Workers:
        return Tasks(items)
