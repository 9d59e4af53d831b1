"""What `Client` and `AsyncClient` share: their settings, and the logic behind their methods."""

from __future__ import annotations

import copy
import datetime as dt
import os
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypedDict

from typing_extensions import TypeVar

from systemone._calls.cache import Cache
from systemone._calls.call import error_for
from systemone._calls.exchange import Exchange
from systemone._calls.retry import Retry
from systemone._calls.settings import Settings, count, positive
from systemone._extras import import_extra
from systemone._json import loads
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.listing import ModelInfo, read_listing
from systemone._protocol.reading import Validation
from systemone._protocol.request import Assets, Model, Plan
from systemone._providers.address import resolve_address
from systemone._providers.provider import EmbeddedProvider, Provider
from systemone._questions import Answer
from systemone._questions.sets import Questions, compile_questions
from systemone._runtime.base import IO, Deadline
from systemone._transport.messages import HttpReply, HttpRequest, shown_url
from systemone._transport.network import proxy_for
from systemone._transport.secrets import echoed, redact
from systemone.errors import ConfigError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from pydantic import BaseModel

    from systemone._bulk.run import Run
    from systemone._bulk.workers import Workers

IOType = TypeVar("IOType", bound=IO)
TokenType = TypeVar("TokenType")
TransportType = TypeVar("TransportType")
HttpClientType = TypeVar("HttpClientType")

# A mapping of questions leaves this unsolved, which gives the default.
Q = TypeVar("Q", bound=Questions | Mapping[str, Answer], default=Mapping[str, Answer])
M = TypeVar("M", bound="BaseModel | DataclassInstance | Mapping[str, object]")
Frame = TypeVar("Frame")


class AskOptions(TypedDict, total=False):
    """The keyword arguments of `ask`, for the methods that pass them on."""

    model: Model | None
    reference_date: dt.date | str | None
    assets: Assets | None
    timeout: float | None
    extra_body: Mapping[str, Any] | None


class BaseClient(Generic[IOType, TokenType, TransportType, HttpClientType]):
    _io_class: ClassVar[Any]

    def __init__(
        self,
        provider: str | Provider | None = None,
        *,
        url: str | None = None,
        base_url: str | None = None,
        api_key: str | Callable[[], TokenType] | None = None,
        model: Model | None = None,
        timeout: float | None = 60.0,
        retries: int | Retry = 2,
        max_concurrency: int = 256,
        validation: Validation = "standard",
        allow_truncation: bool = False,
        headers: Mapping[str, str] | None = None,
        cache: str | os.PathLike[str] | Cache | None = None,
        transport: TransportType | None = None,
        http_client: HttpClientType | None = None,
    ) -> None:
        """Check the settings. No connection is made until the first call.

        Args:
            provider: A preset's name, or a `Provider`. If this, `url` and `base_url` are all left out, the variables
                `SYSTEMONE_PROVIDER`, `SYSTEMONE_URL`, `SYSTEMONE_API_KEY` and `SYSTEMONE_MODEL` apply.
            url: A full endpoint, used as given.
            base_url: An address to join `/v1/systemone` to.
            api_key: A key, or a function that returns a token, which is called again after a 401.
            model: A name, or `{"decision": name, "extraction": name}`.
            timeout: The seconds that a whole call may take, with queueing and retries; `None` for no limit.
            retries: How often to try again after a passing fault.
            max_concurrency: The most requests in flight. Further calls queue.
            validation: `"standard"` raises on errors, `"strict"` on notes too, and `"lenient"` only where no typed
                answer can be built.
            allow_truncation: Whether to accept answers about a state that the model shortened.
            headers: Added to every request.
            cache: A file in which to keep replies, so that the same request is paid for once.
            transport: An httpx transport to send through, which is closed with this client.
            http_client: Your own httpx client, with its auth and hooks. It is never closed.
        """
        address = resolve_address(provider, url, base_url)
        max_concurrency = count(max_concurrency, "max_concurrency")
        embedded = address.provider if isinstance(address.provider, EmbeddedProvider) else None
        if sum(sender is not None for sender in (transport, http_client, embedded)) > 1:
            raise ConfigError("Use only one of transport=, http_client= and provider='local'.")
        if embedded is not None:
            transport, max_concurrency = embedded.transport(), embedded.max_concurrency
        if http_client is None and (transport is None or isinstance(transport, str)):
            proxy_for(address.url)  # a bad proxy variable fails here, and not at the first call
        self._io: IOType = self._io_class(address.url, max_concurrency, transport, http_client)
        self._owns_io = True
        self._partial: Any = None
        self._settings = Settings.resolve(
            address,
            http_client,
            api_key,
            model=model,
            timeout=timeout,
            retries=retries,
            validation=validation,
            allow_truncation=allow_truncation,
            headers=headers,
            cache=cache,
        )

    @property
    def partial(self) -> Any:
        """The frame of the last `annotate` that was interrupted or stopped, with every row that had finished.

        A run that finished no row does not replace it. Each run's exception has its own, as `partial`.
        """
        return self._partial

    def with_options(
        self,
        *,
        api_key: str | Callable[[], TokenType] | NotGiven = NOT_GIVEN,
        model: Model | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        retries: int | Retry | None = None,
        validation: Validation | None = None,
        allow_truncation: bool | None = None,
        headers: Mapping[str, str] | None = None,
        cache: str | os.PathLike[str] | Cache | NotGiven | None = NOT_GIVEN,
    ) -> Self:
        """Return a client with other settings, on the same address and connections. Closing it leaves those open."""
        other = copy.copy(self)
        other._owns_io = False
        other._partial = None
        other._settings = self._settings.for_copy(
            api_key=api_key,
            model=model,
            timeout=timeout,
            retries=retries,
            validation=validation,
            allow_truncation=allow_truncation,
            headers=headers,
            cache=cache,
        )
        return other

    def _settings_for(self, model: Model | None, timeout: float | NotGiven | None) -> Settings:
        if model is None and timeout is NOT_GIVEN:
            return self._settings
        return self._settings.changed(model=model, timeout=timeout)

    def _workers(self, states: object) -> Workers:
        raise NotImplementedError

    def _run(
        self,
        states: object,
        questions: object,
        *,
        concurrency: int,
        rate: float | None,
        progress: bool,
        model: Model | None = None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        extra_body: Mapping[str, Any] | None = None,
    ) -> Run:
        from systemone._bulk.progress import Progress
        from systemone._bulk.run import Run

        settings = self._settings_for(model, timeout)
        plan = Plan(questions, settings.model, reference_date, assets, extra_body)
        concurrency, rate = count(concurrency, "concurrency"), None if rate is None else positive(rate, "rate")
        workers = self._workers(states)
        bar = Progress(len(states) if isinstance(states, Sized) else None) if progress else None
        return Run(settings, plan, self._io, workers, concurrency, rate, bar)

    async def _annotate(
        self, frame: Any, questions: object, state: str | Sequence[str], prefix: str, **options: Any
    ) -> Any:
        table = import_extra("systemone._bulk.frames", "frames").Table(
            frame, state, compile_questions(questions), prefix
        )
        run = self._run(table, questions, **options)
        run.on_finish = table.record
        try:
            while await run.next() is not None:
                pass
            return table.result()
        except BaseException as error:
            run.close()
            partial = vars(error)["partial"] = table.result()
            if table.has_answers or self._partial is None:
                self._partial = partial
                error.add_note("The rows that had finished are in client.partial.")
            raise

    def _close_cache(self) -> None:
        if self._settings.cache is not None:
            self._settings.cache.close()

    async def _models(self) -> list[ModelInfo]:
        settings = self._settings
        url = settings.address.models_url()
        request = HttpRequest("GET", url, dict(settings.headers), b"")

        def accept(reply: HttpReply, request_id: str | None) -> list[ModelInfo]:
            models = read_listing(redact(loads(reply.body), echoed(reply.secrets, reply.body)))
            if models is None or not 200 <= reply.status < 300:
                raise error_for(reply, settings.address.provider.dialect, url, None)
            return models

        exchange = Exchange(settings, request, accept)
        return await exchange.run(self._io, Deadline(settings.timeout))

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __getstate__(self) -> dict[str, Any]:
        if self._settings.http_client is not None:
            raise ConfigError("A client with an http_client cannot be pickled. Make one in each process.")
        return {**vars(self), "_owns_io": True, "_partial": None}

    def __repr__(self) -> str:
        address = self._settings.address
        where = f"provider={address.provider.name!r}, url={shown_url(address.url)!r}"
        return f"{type(self).__name__}({where}, model={self._settings.model!r})"
