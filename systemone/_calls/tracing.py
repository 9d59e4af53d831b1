"""One OpenTelemetry span for each call. It has counts and names, and never a state, an answer or a message."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import ModuleType

from systemone._calls.asker import Journal
from systemone._response.replies import total_usage
from systemone._version import __version__

_UNTRACED = nullcontext()


def traced(journal: Journal) -> AbstractContextManager[None]:
    # A program that has not imported OpenTelemetry has not set it up, so importing it here would only cost time.
    api = sys.modules.get("opentelemetry.trace")
    if api is None or not hasattr(api, "get_tracer"):
        return _UNTRACED
    return _span(api, journal)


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
                span.set_attributes(_attributes(journal))
                for name, details in journal.switches:
                    span.set_attribute(f"systemone.{name}", True)
                    span.add_event(f"systemone.{name}", details)


def _attributes(journal: Journal) -> dict[str, object]:
    usage = total_usage(journal.replies)
    attributes = {
        "gen_ai.operation.name": "ask",
        "server.address": _listed(host for _, host, _ in journal.targets),
        "gen_ai.provider.name": _listed(provider for provider, _, _ in journal.targets),
        "gen_ai.request.model": _listed(model for _, _, model in journal.targets),
        "gen_ai.response.model": _listed(reply.model for reply in journal.replies),
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "systemone.attempts": journal.attempts,
        "systemone.cached": bool(journal.replies) and not journal.attempts,
    }
    return {name: value for name, value in attributes.items() if value is not None}


def _listed(names: Iterable[str | None]) -> str | None:
    """Join the distinct names. They are sorted, since requests that go out together end in any order."""
    return ", ".join(sorted({name for name in names if name})) or None
