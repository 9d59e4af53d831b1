"""What `Client` and `AsyncClient` share: their settings, and the logic behind their methods."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

from typing_extensions import TypeForm, TypeVar

import systemone  # for the annotations of what is imported on use, for a quicker start
from systemone._cached_property import cached_property
from systemone._client.options import CallOptions, HasColumns, RunOptions
from systemone._client.patched import answered_by, refusing_with, without_server
from systemone._client.routes import Backup, Route, Stronger
from systemone._content.encoding import Content
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._patches import active_patch
from systemone._protocol.limits import Limits
from systemone._protocol.reading import Validation
from systemone._protocol.request import Model
from systemone._providers.address import resolve_address
from systemone._providers.provider import EmbeddedProvider, Provider, ScriptedProvider
from systemone._questions.sets import QuestionMapping, Questions, QuestionSet
from systemone._requests.endpoint import list_models
from systemone._requests.inquiry import Inquiry, Plan, Subject
from systemone._response.response import Response
from systemone._runtime.base import Runtime
from systemone._runtime.deadline import Deadline
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.retry import Retry
from systemone._scheduling.scheduler import Scheduler, usable_connections
from systemone._settings.settings import Options, Settings, checked_thresholds, count, positive
from systemone._transport.messages import Connections, shown_url
from systemone._transport.network import proxy_for
from systemone.errors import ConfigError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from pydantic import BaseModel

    from systemone._client.runs import Runner
    from systemone._extract.form import Extraction
    from systemone._runs.workers import Workers

ConnectionsType = TypeVar("ConnectionsType", bound=Connections)
TokenType = TypeVar("TokenType")
TransportType = TypeVar("TransportType")
HttpClientType = TypeVar("HttpClientType")

# A mapping of questions leaves this unsolved, which gives the default.
Q = TypeVar("Q", bound=Questions | Mapping[str, "systemone.Answer"], default=Mapping[str, "systemone.Answer"])
M = TypeVar("M", bound="BaseModel | DataclassInstance | Mapping[str, object] | None")
Frame = TypeVar("Frame", bound=HasColumns)
Item = TypeVar("Item")


class BaseClient(Generic[ConnectionsType, TokenType, TransportType, HttpClientType]):
    _runtime: ClassVar[Runtime]

    def _connect(self, url: str, transport: object, http_client: object) -> ConnectionsType:
        raise NotImplementedError

    def _workers(self, items: object) -> Workers:
        raise NotImplementedError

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
        rate: float | None = None,
        budget: systemone.Budget | None = None,
        validation: Validation = "standard",
        allow_truncation: bool = False,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, object] | None = None,
        cache: str | os.PathLike[str] | systemone.Cache | None = None,
        limits: Limits | None = None,
        transport: TransportType | None = None,
        http_client: HttpClientType | None = None,
    ) -> None:
        """Check the settings. No connection is made until the first call.

        Args:
            provider: A preset's name, or a `Provider`. If this, `url` and `base_url` are all left out, the variables
                `SYSTEMONE_PROVIDER`, `SYSTEMONE_URL`, `SYSTEMONE_API_KEY` and `SYSTEMONE_MODEL` apply.
            url: A full endpoint, used as given.
            base_url: An address to join the provider's own path to, such as `/v1/systemone`.
            api_key: A key, or a function that returns a token, which is called again after a 401.
            model: A name, or `{"decision": name, "extraction": name}`.
            timeout: The seconds that a whole call may take, with queueing and retries; `None` for no limit.
            retries: How often to try again after a passing fault.
            max_concurrency: The most requests in flight. Further calls queue.
            rate: The most requests a second. With or without it, the client slows down when the server throttles.
            budget: Counts what is spent, and refuses requests once its cap is reached.
            validation: `"standard"` raises on errors, `"strict"` on notes too, and `"lenient"` only where no typed
                answer can be built.
            allow_truncation: Whether to accept answers about a state that the model shortened.
            headers: Added to every request.
            extra_body: Further top-level fields for this client's requests. They do not go to a backup.
            cache: A file or a `redis://` URL in which to keep replies, so that a request is paid for once.
            limits: How much the model takes in one request, where the preset does not know or is out of date.
            transport: An httpx transport to send through, which is closed with this client.
            http_client: Your own httpx client, with its auth and hooks. It is never closed.

        Raises:
            ConfigError: A setting cannot work, or the provider's key is missing.
        """
        options: Options = {
            "model": model,
            "timeout": timeout,
            "retries": retries,
            "validation": validation,
            "allow_truncation": allow_truncation,
            "headers": headers,
            "extra_body": extra_body,
            "cache": cache,
            "limits": limits,
            "budget": budget,
        }
        max_concurrency = count(max_concurrency, "max_concurrency")
        try:
            address = resolve_address(provider, url, base_url)
            settings = Settings.resolve(address, http_client, api_key, rate, **options)
            self._open(settings, transport, max_concurrency)
        except ConfigError as error:
            patch = active_patch()
            if patch is None or isinstance(provider, ScriptedProvider):
                raise
            # A test needs no address, key or extra. Outside any patch, each call raises this error.
            address = without_server(patch.address_for(provider, url, base_url))
            settings = Settings.resolve(address, None, api_key, rate, **options)
            self._open(settings, refusing_with(error), max_concurrency)

    def _open(self, settings: Settings, sender: object, max_concurrency: int) -> None:
        address = settings.address
        http_client = settings.http_client
        embedded = address.provider if isinstance(address.provider, EmbeddedProvider) else None
        if sum(given is not None for given in (sender, http_client, embedded)) > 1:
            raise ConfigError("Use only one of transport=, http_client= and provider='local'.")
        if embedded is not None:
            sender = embedded.transport()
            max_concurrency = embedded.max_concurrency
        if http_client is None and (sender is None or isinstance(sender, str)):
            proxy_for(address.url)  # a bad proxy variable fails here, and not at the first call
        connections = self._connect(address.url, sender, http_client)
        adapts = not isinstance(address.provider, ScriptedProvider)
        scheduler = PerProcess(functools.partial(Scheduler, connections, usable_connections(max_concurrency), adapts))
        self._owned: tuple[ConnectionsType, ...] = (connections,)  # what closing this client closes
        self._partial: Callable[[], object] | None = None
        self._route = Route(settings, scheduler)

    @property
    def partial(self) -> Any:
        """The frame of the last `annotate` that was interrupted or stopped, with every row that had finished.

        A run that finished no row does not replace it. Each run's exception has its own, as `partial`.
        """
        return None if self._partial is None else self._partial()

    def with_options(
        self,
        *,
        tenant: str | NotGiven = NOT_GIVEN,
        api_key: str | Callable[[], TokenType] | NotGiven = NOT_GIVEN,
        model: Model | None = None,
        timeout: float | NotGiven | None = NOT_GIVEN,
        retries: int | Retry | None = None,
        validation: Validation | None = None,
        allow_truncation: bool | None = None,
        headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, object] | None = None,
        cache: str | os.PathLike[str] | systemone.Cache | NotGiven | None = NOT_GIVEN,
        rate: float | None = None,
        budget: systemone.Budget | None = None,
    ) -> Self:
        """Return a copy with other settings, on the same connections. What you leave out is unchanged.

        Args:
            tenant: Whom the copy works for. Tenants take turns in the queue, and have cache entries of their own.
            api_key: Another key or token function. Without `tenant`, it says whom the copy works for.
            model: A name, or `{"decision": name, "extraction": name}`.
            timeout: The seconds that a whole call may take; `None` for no limit.
            retries: How often to try again after a passing fault.
            validation: `"standard"`, `"strict"` or `"lenient"`.
            allow_truncation: Whether to accept answers about a state that the model shortened.
            headers: Added to those that the client has.
            extra_body: Merged over the client's.
            cache: A file or a `redis://` URL in which to keep replies; `None` for no cache.
            rate: The most requests a second, for all the copies with this tenant and rate. The client's own holds too.
            budget: A budget for the copy. The client's own still holds too.

        Returns:
            The copy. Closing it leaves the connections open.

        Raises:
            ConfigError: A setting cannot work. A key or tenant of `None` is refused, since the call would then be made
                with your own key.

        Example:
            tenant_client = client.with_options(tenant="acme", timeout=5)
        """
        settings = self._route.settings.for_copy(
            tenant=tenant,
            api_key=api_key,
            model=model,
            timeout=timeout,
            retries=retries,
            validation=validation,
            allow_truncation=allow_truncation,
            headers=headers,
            extra_body=extra_body,
            cache=cache,
            rate=rate,
            budget=budget,
        )
        # A key, a model or a header is for one provider. These hold for whoever answers.
        route = self._route.changed(settings, validation=validation, cache=None if cache is None else NOT_GIVEN)
        return self._copy(route, owned=())

    def with_fallback(self, backup: Self, *, after: float | None = None) -> Self:
        """Return a client that asks `backup` when this one's provider is down, throttling or out of credit.

        It moves on after a connection fault, a timeout, 402, 429 or 5xx, and warns once. A provider that keeps
        failing or throttling is skipped, and tried again now and then. Each client keeps its own key, model and
        cache. This one's budget covers both.

        Args:
            backup: The client to fall back on.
            after: The most seconds to give the first provider. By default it gets half of the deadline.

        Returns:
            The combined client. `response.reply_for(name)` says who answered. Closing it is closing each of the two.

        Raises:
            ConfigError: `backup` is not the same kind of client, or `after` is not above 0.

        Example:
            client = client.with_fallback(backup_client, after=5)
        """
        partner = Backup(self._route_of(backup), None if after is None else positive(after, "after"))
        return self._copy(self._route.joined_by(partner), self._owned + backup._owned)

    def with_escalation(self, strong: Self, *, below: float | Mapping[str, float] = 0.7) -> Self:
        """Return a client that asks `strong` again the questions whose answers were unsure.

        It goes by each answer's `sureness`. Estimates and forecasts have none, and are never asked again. If `strong`
        fails, the call fails.

        Args:
            strong: The client of the stronger model.
            below: An answer less sure than this is asked again. A mapping sets it by name, for those questions alone.

        Returns:
            The combined client. `response.reply_for(name)` says who answered. Closing it is closing each of the two.

        Raises:
            ConfigError: `strong` is not the same kind of client, or a threshold is not from 0 to 1.

        Example:
            client = client.with_escalation(strong_client, below=0.7)
        """
        partner = Stronger(self._route_of(strong), checked_thresholds(below))
        return self._copy(self._route.joined_by(partner), self._owned + strong._owned)

    def _route_of(self, other: Self) -> Route:
        if getattr(other, "_runtime", None) is not self._runtime:
            raise ConfigError(f"The other client must be a {type(self).__name__} too, not {type(other).__name__}.")
        return other._route

    def _copy(self, route: Route, owned: tuple[ConnectionsType, ...]) -> Self:
        other = copy.copy(self)
        other._route = route
        other._owned = owned
        return other

    @cached_property
    def _usual_plan(self) -> Plan:
        return self._route.plan()

    def _plan(self, options: CallOptions) -> Plan:
        has_usual_options = options.model is None and options.timeout is NOT_GIVEN and options.windows is None
        if has_usual_options and active_patch() is None:
            return self._usual_plan
        return self._route_for(options).plan(options.windows)

    def _route_for(self, options: CallOptions) -> Route:
        route = self._answering_route()
        return dataclasses.replace(route, settings=route.settings.changed(model=options.model, timeout=options.timeout))

    def _answering_route(self) -> Route:
        patch = active_patch()
        if patch is None:
            return self._route
        connections = self._connect(self._route.settings.address.url, patch.transport(), None)
        return answered_by(self._route, patch, connections)

    async def _ask(
        self, state: Content, questions: type[Q] | QuestionMapping | QuestionSet, options: CallOptions
    ) -> Response[Any]:
        plan = self._plan(options)
        deadline = Deadline(plan.timeout)
        subject = Subject.checked(state, questions, options.inputs())
        return await Inquiry(plan, subject).run(plan.context(self._runtime, plan.caller, deadline))

    async def _extract(self, state: Content, into: TypeForm[M], context: object, options: CallOptions) -> Extraction[M]:
        from systemone._extract.form import form_for

        form = form_for(into)
        return form.fill(await self._ask(state, form.questions, options), context)

    def _runner(self, call: CallOptions, options: RunOptions) -> Runner:
        from systemone._client.runs import Runner, RunningClient

        client = RunningClient(self._route_for(call), self._runtime, self._workers, self._keep_partial)
        return Runner(client, call, options)

    def _keep_partial(self, frame: Callable[[], object], has_answers: bool) -> bool:
        """Keep the frame of a run that stopped, unless it is empty and would replace one. Return whether it is kept."""
        if not has_answers and self._partial is not None:
            return False
        self._partial = frame
        return True

    def _release(self) -> tuple[ConnectionsType, ...]:
        """Close the caches, and return the connections that are this client's to close."""
        for route in self._route.all():
            if route.settings.cache is not None:
                route.settings.cache.close()
        return self._owned

    async def _models(self) -> list[systemone.ModelInfo]:
        route = self._answering_route()
        plan = route.plan()
        return await list_models(route.settings, plan.scheduler.get(), plan.context(self._runtime, plan.caller))

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = self._state_for_copy()  # not by way of `__getstate__`, which is for another process
        return other

    def __getstate__(self) -> dict[str, Any]:
        routes = list(self._route.all())
        if any(route.settings.http_client is not None for route in routes):
            raise ConfigError("A client with an http_client cannot be pickled. Make one in each process.")
        return self._state_for_copy() | {"_owned": tuple(route.scheduler.get().connections for route in routes)}

    def _state_for_copy(self) -> dict[str, Any]:
        state = vars(self) | {"_partial": None}
        state.pop("_usual_plan", None)
        return state

    def __repr__(self) -> str:
        address = self._route.settings.address
        where = f"provider={address.provider.name!r}, url={shown_url(address.url)!r}"
        return f"{type(self).__name__}({where}, model={self._route.settings.model!r})"
