"""`Client`: signatures and docstrings. The logic is in `base`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast, overload

import httpx
from typing_extensions import TypeForm

import systemone  # for the annotations of what is imported on use, for a quicker start
from systemone._client.base import BaseClient, Frame, Item, M, Q
from systemone._client.options import AnyQuestions, CallOptions, FrameOptions, HasColumns, Row, RunOptions, StateColumn
from systemone._content.encoding import Content
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.request import Assets, Day, Model
from systemone._questions.sets import QuestionMapping
from systemone._response.response import Response
from systemone._runs.includes import Include
from systemone._runtime.base import finish
from systemone._runtime.threads import THREADS
from systemone._transport.sync_connections import SyncConnections

if TYPE_CHECKING:
    from systemone._runs.workers import Workers


class Client(BaseClient[SyncConnections, str, httpx.BaseTransport, httpx.Client]):
    """Asks a System One model. One client can be shared by threads, and survives a fork.

    Example:
        with so.Client("typesafe") as client:
            ticket = client.ask(email, Ticket).answers
    """

    _runtime = THREADS

    def ask(
        self,
        state: Content,
        questions: type[Q] | QuestionMapping,
        *,
        model: Model | None = None,
        reference_date: Day | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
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
            windows: Reads a long text in overlapping parts, to find each answer anywhere in it.

        Returns:
            The answers, each checked against its question.

        Raises:
            InvalidRequestError: The input was refused, here or by the server.
            InvalidResponseError: The reply does not fit the questions.
            TruncatedError: The model read only part of the state.
            SystemOneError: Any other failure, such as a timeout or a rejected key.

        Example:
            response = client.ask("You have won!", {"spam": so.Noul("Is this spam?")})
            print(response["spam"].value)
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body, windows)
        return finish(self._ask(state, questions, options))

    def extract(
        self,
        state: Content,
        into: TypeForm[M],
        *,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Extraction[M]:
        """Fill a pydantic model, a dataclass or a `TypedDict` from a state, with a question for each field.

        Args:
            state: What to read: a string, or JSON-like data that may hold models, dates and images.
            into: The class to fill, or a union of them. `Annotated[bool, so.Noul(...)]` on a field sets its question.
            context: What the model's validators get as `info.context`.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: Replaces the client's limit on the whole call, in seconds; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.
            windows: Reads a long text in overlapping parts, to find each answer anywhere in it.

        Returns:
            The instance as `.value`, and the answers behind it as `.response`.

        Raises:
            ExtractionError: The state has no value for a required field, or a validator failed.
            InvalidRequestError: No question gives a field's type, or the input was refused.
            SystemOneError: Any other failure, such as a timeout or a rejected key.

        Example:
            result = client.extract(text, Invoice)
            print(result.value.total)
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body, windows)
        return finish(self._extract(state, into, context, options))

    @overload
    def map(  # type: ignore[overload-overlap]  # a TypedDict class looks like a function of the item
        self,
        states: Iterable[Item],
        questions: type[Q] | QuestionMapping | Callable[[Item], type[Q] | QuestionMapping],
        *,
        state: Callable[[Item], Content] | None = None,
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Item], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Outcomes[Q]: ...
    @overload
    def map(
        self,
        states: Iterable[Item],
        questions: TypeForm[M],
        *,
        state: Callable[[Item], Content] | None = None,
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Item], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Outcomes[Mapping[str, systemone.Answer], M]: ...
    @overload
    def map(
        self,
        states: Iterable[Item],
        questions: Callable[[Item], type[M]],
        *,
        state: Callable[[Item], Content] | None = None,
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Item], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Outcomes[Mapping[str, systemone.Answer], M]: ...
    def map(
        self,
        states: Iterable[Item],
        questions: Any,
        *,
        state: Callable[[Item], Content] | None = None,
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = False,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Item], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Outcomes[Any, Any]:
        """Ask about many items. Each is a call of its own, and they are read only as they are needed.

        `state`, `questions` and `reference_date` may each be a function of the item, which is called when its turn
        comes. A `SystemOneError` from one is that item's error, and any other exception stops the run.

        Args:
            states: The items, which are the states unless you pass `state`.
            questions: A `Questions` subclass, a mapping from name to question, or a pydantic model to fill.
            state: A function that gives an item's state.
            pack: How many items to put in one request, checked against some that are also asked alone.
            concurrency: The most items in flight; with `pack`, the most requests.
            rate: The most requests a second for this run, retries included.
            progress: Whether to show a progress bar (extra `frames`).
            context: What a pydantic model's validators get as `info.context`.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: The seconds for each row, apart from waiting for its turn; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.
            windows: Reads a long text in overlapping parts, to find each answer anywhere in it.

        Returns:
            An `Outcome` for each item, in order. A fault of one item is that outcome's `error`.

        Raises:
            SystemOneError: While you iterate, a fault that every item would meet, such as a rejected key.

        Example:
            for outcome in client.map(emails, Ticket):
                print(outcome.error or outcome.response.values)
        """
        from systemone._runs.iterators import Outcomes

        options = CallOptions(model, reference_date, assets, timeout, extra_body, windows)
        runner = self._runner(options, RunOptions(concurrency, rate, progress, context, pack))
        return Outcomes(runner.map(states, questions, state))

    def annotate(
        self,
        frame: Frame,
        questions: AnyQuestions | Callable[[Row], AnyQuestions],
        *,
        state: StateColumn,
        include: Sequence[Include] = (),
        prefix: str = "",
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = True,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Row], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> Frame:
        """Ask about each row of a pandas, Polars or PyArrow frame, or an Arrow batch. It needs the extra `frames`.

        `state`, `questions` and `reference_date` may each be a function of the row, a mapping of its cells. A
        `SystemOneError` from one is that row's error, and any other exception stops the run. Equal rows are asked once.

        Args:
            frame: The rows. It is not changed.
            questions: A `Questions` subclass, a mapping from name to question, or a pydantic model to fill.
            state: The column that has the states, several columns to send as one object, or a function of the row.
            include: Further columns: `"model"`, `"answered_by"`, `"usage"`, `"probabilities"`, `"span"`, `"p_null"`
                and `"notes"`.
            prefix: Put before each new column's name, to avoid a clash.
            pack: How many rows to put in one request, checked against some that are also asked alone.
            concurrency: The most rows in flight; with `pack`, the most requests.
            rate: The most requests a second for this run, retries included.
            progress: Whether to show a progress bar.
            context: What a pydantic model's validators get as `info.context`.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: The seconds for each row, apart from waiting for its turn; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.
            windows: Reads a long text in overlapping parts, to find each answer anywhere in it.

        Returns:
            A frame of the same kind and order, with columns of answers, and an `error` column for rows that failed.

        Raises:
            SystemOneError: A fault that every row would meet. Its `partial`, and the client's, is the frame so far.

        Example:
            table = client.annotate(tickets, Ticket, state="body")
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body, windows)
        runner = self._runner(options, RunOptions(concurrency, rate, progress, context, pack))
        return cast(Frame, finish(runner.annotate(frame, FrameOptions(questions, state, include, prefix))))

    def evaluate(
        self,
        frame: HasColumns,
        questions: AnyQuestions | Callable[[Row], AnyQuestions],
        *,
        state: StateColumn,
        labels: Mapping[str, Hashable],
        match: Mapping[str, Callable[[Any, Any], object]] | None = None,
        include: Sequence[Include] = (),
        prefix: str = "",
        pack: int | systemone.Pack | None = None,
        concurrency: int = 16,
        rate: float | None = None,
        progress: bool = True,
        context: object = None,
        model: Model | None = None,
        reference_date: Day | Callable[[Row], Day | None] | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, object] | None = None,
        windows: systemone.Windows | None = None,
    ) -> systemone.Report:
        """Measure questions against a frame's labelled rows. It asks as `annotate` does, and needs the extra `frames`.

        With a cache, it first finds out which model answers now, and asks again the rows that another one answered.

        Args:
            frame: The rows. It is not changed.
            questions: A `Questions` subclass, a mapping from name to question, or a pydantic model to fill.
            state: The column that has the states, several columns to send as one object, or a function of the row.
            labels: The column that has the right answers, for each question's name.
            match: For some of those names, a function of the answer's value and its label that says if it is right.
                A field of line items is named as in `"lines.item"`.
            include: Further columns: `"model"`, `"answered_by"`, `"usage"`, `"probabilities"`, `"span"`, `"p_null"`
                and `"notes"`.
            prefix: Put before each new column's name, to avoid a clash.
            pack: How many rows to put in one request, checked against some that are also asked alone.
            concurrency: The most rows in flight; with `pack`, the most requests.
            rate: The most requests a second for this run, retries included.
            progress: Whether to show a progress bar.
            context: What a pydantic model's validators get as `info.context`.
            model: Replaces the client's model.
            reference_date: The day from which words like "tomorrow" count, for extraction questions.
            assets: The images and files whose placeholders stand inside strings.
            timeout: The seconds for each row, apart from waiting for its turn; `None` for no limit.
            extra_body: Further top-level request fields, for a server that has its own.
            windows: Reads a long text in overlapping parts, to find each answer anywhere in it.

        Returns:
            Each question's accuracy and mistakes, from which you can compare runs and fit thresholds.

        Raises:
            InvalidRequestError: A label is ambiguous, or is no option. Nothing has been sent.
            SystemOneError: A fault that every row would meet. Its `partial`, and the client's, is the frame so far.

        Example:
            report = client.evaluate(labelled, Ticket, state="body", labels={"team": "true_team"})
        """
        options = CallOptions(model, reference_date, assets, timeout, extra_body, windows)
        runner = self._runner(options, RunOptions(concurrency, rate, progress, context, pack, is_measured=True))
        return finish(runner.evaluate(frame, FrameOptions(questions, state, include, prefix), labels, match))

    def models(self) -> list[systemone.ModelInfo]:
        """List the provider's models.

        Returns:
            Each model's name, and what else the provider says of it.

        Raises:
            ConfigError: The provider has no list.
            SystemOneError: The request failed.

        Example:
            print([model.name for model in client.models()])
        """
        return finish(self._models())

    def close(self) -> None:
        """Close the connections and the cache. Calls that were already sent still finish."""
        for connections in self._release():
            connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _connect(self, url: str, transport: object, http_client: object) -> SyncConnections:
        return SyncConnections(url, transport, http_client)

    def _workers(self, items: object) -> Workers:
        from systemone._runs.threads import Threads

        return Threads(items)
