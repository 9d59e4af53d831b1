import subprocess
import sys

import httpx
import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import OK, ONE, URL

import systemone as so
from systemone.testing import FakeServer

MIXED = {"private_a": so.Noul("private question"), "private_b": so.Text()}
ANSWERS = {"private_a": True, "private_b": "private"}


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # the real setter works once in a process
    yield exporter.get_finished_spans
    assert not any("private" in span.to_json() for span in exporter.get_finished_spans())


def test_a_call_is_one_span_across_retries_and_models(fake_client, spans):
    server = FakeServer(ANSWERS)
    server.fail(503, times=2)
    response = fake_client(server, model={"decision": "d", "extraction": "e"}).ask("private state", MIXED)
    (span,) = spans()
    assert (span.name, span.kind, span.status.is_ok) == ("systemone.ask", trace.SpanKind.CLIENT, True)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "ask",
        "server.address": "fake.invalid",
        "server.port": 80,
        "gen_ai.provider.name": "custom",
        "gen_ai.request.model": "d, e",
        "gen_ai.response.model": "d, e",
        "gen_ai.usage.input_tokens": response.usage.input_tokens,
        "gen_ai.usage.output_tokens": 2,
        "systemone.attempts": 4,
        "systemone.cached": False,
    }


@pytest.mark.parametrize(
    ("state", "kind", "attempts"), [("private", so.ServerError, 3), ({"private": b""}, so.InvalidRequestError, 0)]
)
def test_a_failure_gives_its_type_and_not_its_message(fake_client, spans, state, kind, attempts):
    server = FakeServer()
    server.fail(500, times=None, message="private echo")
    with pytest.raises(kind, match="private"):
        fake_client(server).ask(state, MIXED)
    (span,) = spans()
    assert (span.attributes["error.type"], span.attributes["systemone.attempts"]) == (kind.__name__, attempts)
    assert not span.status.is_ok


def test_each_row_of_a_run_is_a_child_of_the_callers_span(fake_client, spans, tmp_path):
    with trace.get_tracer("test").start_as_current_span("job") as job:
        client = fake_client(FakeServer(ANSWERS), cache=tmp_path / "cache")
        for _ in range(2):
            list(client.map(["a", "b"], MIXED))
        client.close()
    rows = [span for span in spans() if span.name == "systemone.ask"]
    assert [span.attributes["systemone.cached"] for span in rows] == [False, False, True, True]
    assert {span.parent.span_id for span in rows} == {job.get_span_context().span_id}


def test_a_span_shows_a_fallback_and_an_escalation(spans):
    down, unsure = FakeServer(), FakeServer({"q": 0.6})
    down.fail(503, times=None)
    down.client().with_fallback(unsure.client()).with_escalation(FakeServer({"q": True}).client()).ask("s", ONE)
    (span,) = spans()
    assert [(event.name, event.attributes.get("reason")) for event in span.events] == [
        ("systemone.fallback", "ServerError"),
        ("systemone.escalation", None),
    ]
    assert (span.attributes["systemone.fallback"], span.attributes["systemone.attempts"]) == (True, 5)


def test_a_refused_row_has_a_span_too(fake_client, spans):
    list(fake_client(FakeServer()).map([None], MIXED))
    assert [span.attributes["error.type"] for span in spans()] == ["InvalidRequestError"]


def test_http_instrumentation_nests_under_the_span(make_client, spans):
    def handle(request):
        trace.get_tracer("test").start_span("POST").end()
        return httpx.Response(200, json=OK)

    make_client(url=URL, model="m", transport=httpx.MockTransport(handle)).ask("text", ONE)
    post, call = spans()
    assert post.parent.span_id == call.context.span_id


def test_a_program_without_opentelemetry_does_not_import_it():
    program = (
        "import sys, systemone as so, systemone.testing as testing;"
        "testing.FakeServer({'q': True}).client().ask('text', {'q': so.Noul()});"
        "print('opentelemetry' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_a_provider_has_its_conventional_name(spans):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=OK))
    so.Client("gemini", api_key="k", transport=transport).ask("s", ONE)
    assert [spans()[0].attributes[name] for name in ("gen_ai.provider.name", "server.port")] == ["gcp.gemini", 443]


def test_metrics_have_durations_tokens_costs_throttling_queues_and_fallbacks(fake_client, monkeypatch):
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    busy, backup = FakeServer(), FakeServer({"q": True}, usage={"input_tokens": 70}, cost=0.25)
    busy.fail(429, times=None)
    fake_client(busy, rate=50).with_fallback(fake_client(backup, model="spare")).ask("private", ONE)
    data = reader.get_metrics_data()
    points = {metric.name: metric.data.data_points for metric in data.resource_metrics[0].scope_metrics[0].metrics}
    tokens = {point.attributes["gen_ai.token.type"]: point.sum for point in points["gen_ai.client.token.usage"]}
    counters = [points[f"systemone.client.{name}"][0].value for name in ("cost", "throttled", "fallbacks")]
    assert (tokens, counters) == ({"input": 70, "output": 1}, [0.25, 3, 1])
    assert points["systemone.client.cost"][0].attributes["gen_ai.response.model"] == "spare"
    [duration], queued = points["gen_ai.client.operation.duration"], points["systemone.client.queue.duration"]
    assert duration.count == 1 and duration.sum >= sum(point.sum for point in queued) > 0
    assert sum(point.count for point in queued) == 4 and "private" not in data.to_json()


@pytest.fixture
def points(monkeypatch):
    """Returns the data points so far, by their metric's name."""
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)

    def read():
        found = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        return {metric.name: metric.data.data_points for metric in found}

    return read


def test_metrics_have_exact_names_priced_costs_and_cache_hits(points, tmp_path):
    server = FakeServer({"a": True, "b": None}, usage={"input_tokens": 1000})
    models = {"decision": "jev", "extraction": "clairic"}
    client = server.client(model=models, budget=so.Budget(price=100), cache=tmp_path / "cache")
    for _ in range(3):
        client.ask("s", {"a": so.Noul(), "b": so.Text()})
    found = points()
    for name in ("gen_ai.request.model", "gen_ai.response.model"):
        assert {point.attributes[name] for metric in found.values() for point in metric} == {"jev", "clairic"}
    assert [point.value for point in found["systemone.client.cost"]] == [0.1, 0.1]
    assert [point.value for point in found["systemone.client.cache.hits"]] == [2, 2]
    assert [point.count for point in found["gen_ai.client.operation.duration"]] == [1]


def test_a_meter_from_before_advice_on_buckets_is_used_without_it(points, monkeypatch):
    meter = type(metrics.get_meter_provider().get_meter("any"))
    create = meter.create_histogram
    monkeypatch.setattr(meter, "create_histogram", lambda self, name, unit="", description="": create(self, name, unit))
    FakeServer({"q": True}).client().ask("s", ONE)
    assert points()["gen_ai.client.operation.duration"][0].count == 1
