"""Each difference in the guide to moving, tried against typesafe-sdk itself. Both clients get the same replies."""

import dataclasses
import datetime as dt
import enum
import io
import json
import math
import pathlib

import httpx
import httpx2
import PIL.Image
import pydantic
import pytest
import typesafe_sdk as ts
from samples import BOX
from support import PNG, YES, choice, error_body, reply, score

import systemone as so

NOUL = {"q": {"type": "noul", "instructions": "Is it so?"}}
TEAM = {"q": {"type": "choice", "instructions": "Which?", "criteria": {"a": None, "b": None}}}
LEVEL = {"q": {"type": "score", "instructions": "How?", "criteria": ["low", "high"]}}
GOOD = reply({"q": YES})


@dataclasses.dataclass
class Trial:
    result: object  # a response, or an error
    requests: list

    @property
    def body(self):
        return json.loads(self.requests[0].content)

    @property
    def failed(self):
        return isinstance(self.result, Exception)


def attempt(sdk, state, questions, replies, options, call):
    http, requests = httpx2 if sdk is ts else httpx, []

    def respond(request):
        request.read()
        requests.append(request)
        answer = replies[min(len(requests), len(replies)) - 1]
        if isinstance(answer, str):
            raise getattr(http, answer)("scripted")
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        return http.Response(status, json=body, headers=headers)

    options = {"api_key": "the-key", **options}
    if "http_client" in options:
        options["http_client"] = http.Client(transport=http.MockTransport(respond), **options["http_client"])
    else:
        options["transport"] = http.MockTransport(respond)
    try:
        if sdk is ts:
            client = ts.TypeSafeClient(retry=ts.RetryPolicy(backoff_initial=0), compression=False, **options)
            return Trial(client.system_one(state, questions, **call), requests)
        client = so.Client("typesafe", retries=so.Retry(initial_delay=0), **options)
        return Trial(client.ask(state, questions, **call), requests)
    except Exception as error:
        return Trial(error, requests)


def both(state="s", questions=NOUL, replies=(GOOD,), call=None, **options):
    """Return what typesafe-sdk does, and what this SDK does."""
    return [attempt(sdk, state, questions, replies, options, call or {}) for sdk in (ts, so)]


def test_an_ordinary_call_is_the_same(monkeypatch):
    monkeypatch.setenv("TYPESAFE_BASE_URL", "http://127.0.0.1:9/gateway/")
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "jev-1.13")
    monkeypatch.setenv("TYPESAFE_API_KEY", "from-the-environment")
    theirs, ours = both({"a": [1, "b"]}, api_key=None, headers={"X-Team": "a"}, call={"extra_body": {"seed": 1}})
    assert theirs.body == ours.body and str(theirs.requests[0].url) == str(ours.requests[0].url)
    for name in ("authorization", "x-team"):
        assert theirs.requests[0].headers[name] == ours.requests[0].headers[name]
    assert "x-typesafe-sdk" in theirs.requests[0].headers and "x-typesafe-sdk" not in ours.requests[0].headers


@pytest.mark.parametrize(
    ("questions", "answer", "fields"),
    [
        (NOUL, YES, ["noul"]),
        (TEAM, choice("a", {"a": 0.9, "b": 0.1}), ["choice", "confidence", "probabilities"]),
        (LEVEL, score(0.5, [0.5, 0.5], legend={"0": "low", "1": "high"}), ["score", "probabilities", "legend"]),
        ({"q": {"type": "box", "instructions": "Where?"}}, BOX, ["confidence"]),
    ],
)
def test_answers_have_the_same_fields(questions, answer, fields):
    replies = [(200, reply({"q": answer}), {"x-typesafe-request-id": "r-1"})]
    theirs, ours = (trial.result for trial in both(questions=questions, replies=replies))
    for name in ["type", *fields]:
        assert getattr(theirs.answers["q"], name) == getattr(ours["q"], name)
    assert theirs.answers["q"].model_dump(mode="json") == ours["q"].raw
    assert (theirs.model, theirs.request_id) == (ours.model, ours.request_id)
    assert theirs.usage.model_dump() == ours.usage.to_dict()


@pytest.mark.parametrize(
    ("options", "their_seconds", "our_seconds"),
    [({}, 10, 60), ({"timeout": None}, 10, 1e6), ({"http_client": {"timeout": 2}}, 2, 60)],
)
def test_timeouts(options, their_seconds, our_seconds):
    theirs, ours = (trial.requests[0].extensions["timeout"]["write"] for trial in both(**options))
    assert (theirs, ours) == (their_seconds, pytest.approx(our_seconds, rel=0.5))


def test_their_timeout_is_for_each_attempt():
    assert [request.extensions["timeout"]["read"] for request in both(replies=["ReadTimeout"])[0].requests] == [10] * 3
    assert (ts.RetryPolicy().timeout, ts.RetryPolicy().backoff_max, so.Retry().max_delay) == (30, 5, 8)


@pytest.mark.parametrize(
    "case",
    [
        {"replies": [reply({})]},
        {"replies": [reply({"q": {"type": "noul", "noul": 1.5}})]},
        {"replies": [reply({"q": {"type": "novel"}})]},
        {"replies": [reply({"q": YES, "unasked": YES})]},
        {"replies": [reply({"q": YES}, truncated=True)]},
        {"replies": [reply({"q": choice("c", {"a": 0.5, "b": 0.5})})], "questions": TEAM},
        {"state": {"a": math.nan}},
        {"state": {"a": {1}}},
        {"state": {"a": b"bytes"}},
        {"state": {"a": pathlib.Path("a")}},
        {"state": {"a": iter([1])}},
        {"state": 5},
        {"state": f"See {so.Image(PNG)}"},
        {"questions": {"q": {**NOUL["q"], "novel": 1}}},
        {"questions": {"q": {"type": "novel"}}},
        {"questions": {"q": {**LEVEL["q"], "criteria": list("abcdefghijk")}}},
        {"questions": {"q": {**TEAM["q"], "criteria": dict.fromkeys(map(str, range(256)))}}},
        {"questions": {"q": ts.Noul(instructions="Is it so?")}},
        {"state": [ts.Image(data=PNG)]},
        {"call": {"extra_body": {"model": "other"}}},
        {"headers": {"Authorization": "Bearer other"}},
        {"headers": {"Content-Type": "application/json"}},
        {"timeout": httpx2.Timeout(5)},
    ],
)
def test_what_they_let_through_is_refused(case):
    theirs, ours = both(**case)
    assert not theirs.failed and isinstance(ours.result, so.SystemOneError)


def test_an_image_that_is_not_mentioned_is_refused():
    assert not attempt(ts, "s", NOUL, [GOOD], {}, {"assets": {"a-photo": ts.Image(data=PNG)}}).failed
    assert attempt(so, "s", NOUL, [GOOD], {}, {"assets": {"a-photo": so.Image(PNG)}}).failed


def test_an_image_is_fitted():
    file = io.BytesIO()
    PIL.Image.new("RGB", (2000, 2000)).save(file, "PNG")
    data = file.getvalue()
    assert data in attempt(ts, [ts.Image(data=data)], NOUL, [GOOD], {}, {}).requests[0].content
    assert data not in attempt(so, [so.Image(data)], NOUL, [GOOD], {}, {}).requests[0].content


@pytest.mark.parametrize(
    ("answer", "their_tries", "our_tries"),
    [
        ((429, {}, {}), 3, 6),
        ((500, {}, {}), 3, 3),
        ((501, {}, {}), 3, 1),
        ((500, {}, {"x-should-retry": "false"}), 3, 1),
        ((429, error_body("usage_limit_exceeded"), {}), 3, 1),
    ],
)
def test_retries(answer, their_tries, our_tries):
    assert [len(trial.requests) for trial in both(replies=[answer] * 5 + [GOOD])] == [their_tries, our_tries]


@pytest.mark.parametrize(
    ("answer", "their_error", "our_error"),
    [
        (400, ts.TypeSafeBadRequestError, so.InvalidRequestError),
        (422, ts.TypeSafeUnprocessableEntityError, so.InvalidRequestError),
        (401, ts.TypeSafeAuthenticationError, so.AuthenticationError),
        (402, ts.TypeSafeAPIError, so.BillingError),
        (403, ts.TypeSafePermissionDeniedError, so.PermissionDeniedError),
        (404, ts.TypeSafeNotFoundError, so.NotFoundError),
        (408, ts.TypeSafeAPIError, so.APITimeoutError),
        (429, ts.TypeSafeRateLimitError, so.RateLimitError),
        (500, ts.TypeSafeInternalServerError, so.ServerError),
        (200, ts.TypeSafeAPIResponseValidationError, so.InvalidResponseError),
    ],
)
def test_errors_for_replies(answer, their_error, our_error):
    headers = {"x-typesafe-request-id": "r-1", "retry-after": "3600"}
    theirs, ours = (trial.result for trial in both(replies=[(answer, {"detail": "No."}, headers)]))
    assert (type(theirs), type(ours)) == (their_error, our_error)
    assert (theirs.status, theirs.body, theirs.request_id) == (ours.status, ours.body, ours.request_id)
    assert answer != 429 or theirs.retry_after_ms == 1000 * ours.retry_after


@pytest.mark.parametrize(("fault", "builtin"), [("ConnectError", ConnectionError), ("ReadTimeout", TimeoutError)])
def test_our_errors_are_not_pythons(fault, builtin):
    theirs, ours = (trial.result for trial in both(replies=[fault]))
    assert isinstance(theirs, builtin) and isinstance(ours, so.APIConnectionError) and not isinstance(ours, builtin)


def test_a_bad_question_and_a_missing_key_raise_other_errors():
    with pytest.raises(pydantic.ValidationError):
        ts.Score(criteria=[])
    with pytest.raises(so.InvalidRequestError):
        so.Score(criteria=[])
    assert [type(trial.result) for trial in both(api_key=None)] == [ts.TypeSafeError, so.ConfigError]


def test_objects_behave_differently():
    theirs, ours = (trial.result for trial in both(replies=[reply({"q": {"type": "noul", "noul": 0}})]))
    assert theirs.answers["q"] and ours.request_id is None and not hasattr(ours["q"], "model_dump")
    with pytest.raises(TypeError):
        bool(ours["q"])
    with pytest.raises(ts.TypeSafeError):
        theirs.request_id  # noqa: B018
    theirs.answers["q"] = ts.Noul(instructions="a").instructions = None
    with pytest.raises(TypeError):
        ours.answers["q"] = None
    with pytest.raises(AttributeError):
        so.Noul("a").instructions = None


def test_a_question_without_instructions_is_asked_by_its_name():
    theirs, ours = both(questions={"team": {"type": "choice", "criteria": TEAM["q"]["criteria"]}})
    assert [trial.body["questions"]["team"].get("instructions") for trial in (theirs, ours)] == [None, "team"]


def test_a_question_with_one_answer_is_not_sent():
    assert [len(trial.requests) for trial in both(questions={"q": {**TEAM["q"], "criteria": {"a": None}}})] == [1, 0]


def test_an_enum_comes_back_as_its_members():
    team = enum.Enum("Team", {"A": "a", "B": "b"})
    questions = {"q": {**TEAM["q"], "criteria": dict.fromkeys(team)}}
    theirs, ours = both(questions=questions, replies=[reply({"q": choice("a", {"a": 1, "b": 0})})])
    assert list(theirs.result.answers["q"].probabilities) == ["a", "b"]
    assert list(ours.result["q"].probabilities) == list(team)


def test_a_state_is_written_a_little_differently():
    class Order(pydantic.BaseModel):
        order_id: int = pydantic.Field(alias="orderId")

    theirs, ours = both([Order(orderId=1), dt.datetime(2026, 1, 2, tzinfo=dt.UTC)])
    assert theirs.body["state"] == [{"orderId": 1}, "2026-01-02T00:00:00Z"]
    assert ours.body["state"] == [{"order_id": 1}, "2026-01-02T00:00:00+00:00"]


def test_a_key_from_the_environment_is_withheld_from_an_address_that_is_passed(monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "from-the-environment")
    trials = both(api_key=None, base_url="http://127.0.0.1:9/v1")
    assert ["authorization" in trial.requests[0].headers for trial in trials] == [True, False]
    assert [trial.requests[0].url.path for trial in trials] == ["/v1/v1/systemone", "/v1/systemone"]


def test_an_http_client_keeps_its_auth_follows_no_redirect_and_stays_open():
    trials = both(http_client={"auth": ("user", "password")})
    assert [trial.requests[0].headers["authorization"].split()[0] for trial in trials] == ["Bearer", "Basic"]
    trials = both(replies=[(307, {}, {"location": "/other"}), GOOD], http_client={"follow_redirects": True})
    assert [trial.failed for trial in trials] == [False, True]
    with httpx.Client() as ours:
        theirs = httpx2.Client()
        ts.TypeSafeClient(api_key="k", http_client=theirs).close()
        so.Client("typesafe", api_key="k", http_client=ours).close()
        assert theirs.is_closed and not ours.is_closed


def test_this_machine_is_reached_without_a_proxy(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    options = {"api_key": "k", "base_url": f"http://127.0.0.1:{server.port}"}
    with so.Client("typesafe", **options) as ours:
        assert ours.ask("s", NOUL)["q"].value
    with ts.TypeSafeClient(retry=ts.RetryPolicy(max_retries=0), **options) as theirs, pytest.raises(ConnectionError):
        theirs.system_one("s", NOUL)
