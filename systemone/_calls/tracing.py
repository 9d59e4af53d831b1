"""One OpenTelemetry span for each call. It has counts and names, and never a state, an answer or a message."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from systemone._calls.call import Call
from systemone._response import total_usage
from systemone._version import __version__


@dataclass(slots=True)
class Trace:
    call: Call | None  # none until the input has passed its checks


def traced(call: Call | None = None) -> AbstractContextManager[Trace]:
    # A program that has not imported OpenTelemetry has not set it up, so importing it here would only cost time.
    api = sys.modules.get("opentelemetry.trace")
    return _span(api, Trace(call)) if hasattr(api, "get_tracer") else nullcontext(Trace(call))


def trace_refusal(error: Exception) -> None:
    """Record a row that was refused before it became a call."""
    with suppress(type(error)), traced():
        raise error


@contextmanager
def _span(api: Any, trace: Trace) -> Iterator[Trace]:
    tracer = api.get_tracer("systemone", __version__)
    quiet = {"record_exception": False, "set_status_on_exception": False}  # a message can quote the state
    with tracer.start_as_current_span("systemone.ask", kind=api.SpanKind.CLIENT, **quiet) as span:
        try:
            yield trace
        except BaseException as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(api.StatusCode.ERROR)
            raise
        finally:
            if span.is_recording():
                span.set_attributes(_attributes(trace.call) if trace.call else {"systemone.attempts": 0})


def _attributes(call: Call) -> dict[str, Any]:
    replies = call.replies
    usage = total_usage(replies)
    attributes = {
        "gen_ai.provider.name": call.provider.name,
        "gen_ai.request.model": ", ".join(part.model for part in call.parts),
        "gen_ai.response.model": ", ".join(reply.model for reply in replies if reply.model) or None,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "systemone.attempts": sum(part.attempts for part in call.parts),
        "systemone.cached": not call.unanswered,
    }
    return {name: value for name, value in attributes.items() if value is not None}
