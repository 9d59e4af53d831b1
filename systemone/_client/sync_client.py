"""`Client`: signatures and delegation."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import httpx

from systemone._calls.call import Call
from systemone._calls.tracing import traced
from systemone._client.base import AskOptions, BaseClient, Frame, M, Q
from systemone._content.encoding import Content
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.listing import ModelInfo
from systemone._protocol.request import Assets, Model, Plan
from systemone._questions.sets import QuestionMapping, Questions
from systemone._response import Response
from systemone._runtime.base import Deadline, finish
from systemone._runtime.threads import SyncIO

if TYPE_CHECKING:  # these are imported on use, for a quicker start
    from systemone._bulk.iterators import Outcomes
    from systemone._bulk.workers import Workers
    from systemone._extract.form import Extraction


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
        timeout: float | NotGiven | None = NOT_GIVEN,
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
        with traced() as trace:
            trace.call = Call(settings, Plan(questions, settings.model, reference_date, assets, extra_body), state)
            return finish(trace.call.run(self._io, Deadline(settings.timeout)))

    def extract(
        self, state: Content, into: type[M], *, context: object = None, **options: Unpack[AskOptions]
    ) -> Extraction[M]:
        """Fill an ordinary pydantic model from a state, with a question for each field.

        A null that a field cannot take, or a failure of the model's own validators, raises `ExtractionError`.

        Example:
            invoice = client.extract(text, Invoice).value

        Args:
            into: The model's class. `Annotated[..., builder]` on a field overrides its question.
            options: As for `ask`.
        """
        from systemone._extract.form import form_for

        form = form_for(into)
        return form.fill(self.ask(state, form.questions, **options), context)

    def map(
        self,
        states: Iterable[Content],
        questions: type[Q] | QuestionMapping,
        *,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        **options: Unpack[AskOptions],
    ) -> Outcomes[Q]:
        """Ask about many states, lazily, and give an `Outcome` for each in order.

        A fault of one row is that row's `error`. A fault that every row would meet stops the run, and is raised.

        Args:
            concurrency: The most rows in flight.
            rate: The most requests a second, retries included.
            progress: Whether to show a bar (extra `frames`).
            options: As for `ask`. `timeout` is for each row, and leaves out its wait for the rate.
        """
        from systemone._bulk.iterators import Outcomes

        return Outcomes(self._run(states, questions, concurrency=concurrency, rate=rate, progress=progress, **options))

    def annotate(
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
        """Return a new pandas, Polars or PyArrow frame, with typed columns of answers and an `error` column.

        If the run is interrupted or stopped, `client.partial` has the frame so far. Needs the extra `frames`.

        Args:
            state: The column that has the states, or several columns to send as one object.
            prefix: Put before each new column's name, to avoid a clash.
            options: As for `map`.
        """
        work = self._annotate(
            frame, questions, state, prefix, concurrency=concurrency, rate=rate, progress=progress, **options
        )
        return cast(Frame, finish(work))

    def _workers(self, states: object) -> Workers:
        from systemone._bulk.threads import Threads

        return Threads(states)

    def models(self) -> list[ModelInfo]:
        """List the provider's models."""
        return finish(self._models())

    def close(self) -> None:
        """Close the connections."""
        self._close_cache()
        if self._owns_io:
            self._io.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
