"""OpenTelemetry's span and metrics for each call. They have counts and names, and never a state, answer or message."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache
from types import ModuleType
from typing import Any

from systemone._calls.asker import Journal, Try
from systemone._clock import monotonic
from systemone._providers.address import Address
from systemone._response.replies import Reply, total_usage
from systemone._version import __version__

_UNOBSERVED = nullcontext()
_SECONDS = [0.01 * 2**step for step in range(14)]  # the buckets that the conventions advise
_TOKENS = [4**step for step in range(14)]


def observed(journal: Journal) -> AbstractContextManager[object]:
    # A program that has not imported OpenTelemetry has not set it up, so importing it here would only cost time.
    if "opentelemetry" not in sys.modules:
        return _UNOBSERVED
    stack = ExitStack()
    trace = sys.modules.get("opentelemetry.trace")
    metrics = sys.modules.get("opentelemetry.metrics")
    if trace is not None and hasattr(trace, "get_tracer"):
        stack.enter_context(_span(trace, journal))
    if metrics is not None and hasattr(metrics, "get_meter_provider"):
        stack.enter_context(_measured(_meters_of(metrics.get_meter_provider()), journal))
    return stack


@contextmanager
def _span(api: ModuleType, journal: Journal) -> Iterator[None]:
    tracer = api.get_tracer("systemone", __version__)
    quiet = {"record_exception": False, "set_status_on_exception": False}  # a message can quote the state
    with tracer.start_as_current_span("systemone.ask", kind=api.SpanKind.CLIENT, **quiet) as span:
        try:
            yield
        except BaseException as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(api.StatusCode.ERROR)
            raise
        finally:
            if span.is_recording():
                usage = total_usage(journal.replies)
                counts = {
                    "gen_ai.usage.input_tokens": usage.input_tokens,
                    "gen_ai.usage.output_tokens": usage.output_tokens,
                    "systemone.attempts": journal.attempts,
                    "systemone.cached": bool(journal.replies) and not journal.attempts,
                }
                span.set_attributes(_known(counts) | _names_in(journal))
                for name, details in journal.switches:
                    span.set_attribute(f"systemone.{name}", True)
                    span.add_event(f"systemone.{name}", details)


class _Meters:
    def __init__(self, provider: Any) -> None:
        meter = provider.get_meter("systemone", __version__)

        def histogram(name: str, unit: str, description: str, buckets: Iterable[float]) -> Any:
            try:
                return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)
            except TypeError:  # opentelemetry-api takes advice on buckets only from 1.30
                return meter.create_histogram(name, unit, description)

        self.duration = histogram("gen_ai.client.operation.duration", "s", "How long a call took", _SECONDS)
        self.tokens = histogram("gen_ai.client.token.usage", "{token}", "The tokens of a request", _TOKENS)
        self.queued = histogram("systemone.client.queue.duration", "s", "How long a try waited for its turn", _SECONDS)
        self.cost = meter.create_counter("systemone.client.cost", "1", "The cost of replies, as reported or priced")
        self.cache_hits = meter.create_counter("systemone.client.cache.hits", "{reply}", "Replies from the cache")
        self.throttled = meter.create_counter("systemone.client.throttled", "{request}", "Tries that were throttled")
        self.fallbacks = meter.create_counter("systemone.client.fallbacks", "{fallback}", "Moves to the next provider")


_meters_of = lru_cache(maxsize=4)(_Meters)


@contextmanager
def _measured(meters: _Meters, journal: Journal) -> Iterator[None]:
    started = monotonic()
    failure = {}
    journal.tries = []
    try:
        yield
    except BaseException as error:
        failure["error.type"] = type(error).__name__
        raise
    finally:
        if journal.attempts or failure:  # an answer from the cache would only hide how long the provider takes
            meters.duration.record(monotonic() - started, _names_of_the_last_asked(journal) | failure)
        for one in journal.tries:
            _record_try(meters, one)
        for reply in journal.replies:
            if reply.cached:
                meters.cache_hits.add(1, _names(_targets_of(reply, journal), [reply.model]))
        for name, details in journal.switches:
            if name == "fallback":
                meters.fallbacks.add(1, details)


def _record_try(meters: _Meters, one: Try) -> None:
    answering = [one.reply.model] if one.reply else []
    names = _names([(one.address, one.model)], answering)
    meters.queued.record(one.seconds_queued, names)
    if one.was_throttled:
        meters.throttled.add(1, names)
    if one.cost is not None:
        meters.cost.add(one.cost, names)
    if one.reply is not None:
        usage = one.reply.usage
        for kind, count in _known({"input": usage.input_tokens, "output": usage.output_tokens}).items():
            meters.tokens.record(count, names | {"gen_ai.token.type": kind})


def _names_of_the_last_asked(journal: Journal) -> dict[str, object]:
    """A metric is grouped by its names, so each must be a real model's, even if the call went to several."""
    last = journal.targets[-1:]
    answering = [reply.model for reply in journal.replies if _targets_of(reply, journal) == last]
    return _names(last, answering[-1:])


def _targets_of(reply: Reply, journal: Journal) -> list[tuple[Address, str]]:
    """Return the one address and model that a reply came from, if the call asked that."""
    for address, model in reversed(journal.targets):
        if address.provider.name == reply.provider and model == reply._asked_for:
            return [(address, model)]
    return []


def _names_in(journal: Journal) -> dict[str, object]:
    return _names(journal.targets, [reply.model for reply in journal.replies])


def _names(targets: list[tuple[Address, str]], answering: Iterable[str | None]) -> dict[str, object]:
    ports = {address.port for address, _ in targets}
    names = {
        "gen_ai.operation.name": "ask",
        "server.address": _listed(address.host for address, _ in targets),
        "server.port": ports.pop() if len(ports) == 1 else None,
        "gen_ai.provider.name": _listed(_conventional_name(address) for address, _ in targets),
        "gen_ai.request.model": _listed(model for _, model in targets),
        "gen_ai.response.model": _listed(answering),
    }
    return _known(names)


def _conventional_name(address: Address) -> str:
    if address.provider.name == "openai" and ".azure" in address.host:
        return "azure.ai.openai"
    if address.provider.name == "gemini":
        return "gcp.gemini"
    return address.provider.name


def _known(values: dict[str, Any]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _listed(names: Iterable[str | None]) -> str | None:
    """Join the distinct names. They are sorted, since requests that go out together end in any order."""
    return ", ".join(sorted({name for name in names if name})) or None
