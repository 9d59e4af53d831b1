"""Failed replies become typed errors."""

import pickle

import httpx
import pytest
from support import ONE, URL, YES, error_body, reply

import systemone as so

FASTAPI = {"detail": [{"type": "missing", "loc": ["body", "questions", "q"], "msg": "Needed", "input": "PRIVATE"}]}
IN_FLIGHT = {"error": {"code": 402, "message": "Wait", "metadata": {"limit_source": "openrouter_in_flight_budget"}}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "said"),
    [
        (400, error_body("invalid_request"), so.InvalidRequestError, "It failed"),
        (400, error_body("unsupported_question_type"), so.UnsupportedQuestionTypeError, "models()"),
        (400, error_body("unsupported_parameter", "assets"), so.UnsupportedParameterError, "assets"),
        (400, error_body("context_length_exceeded"), so.InputTooLargeError, "Shorten"),
        (400, {"detail": {"error_type": "max_tokens_exceeded"}}, so.InputTooLargeError, "Shorten"),
        (400, {"message": "Wrong", "error_type": "invalid_request"}, so.InvalidRequestError, "Wrong"),
        (400, {"error": {"message": "Wrong", "param": {"x": "PRIVATE"}}}, so.InvalidRequestError, "Wrong"),
        (400, {"detail": "word " * 5000}, so.InvalidRequestError, "word"),
        (401, error_body("unauthorized"), so.AuthenticationError, "key"),
        (402, error_body("billing_overdue"), so.BillingError, "balance"),
        (402, IN_FLIGHT, so.RateLimitError, "Wait"),
        (403, error_body("entitlement_unavailable"), so.PermissionDeniedError, "account"),
        (403, {"detail": {"error_type": "authentication_error"}}, so.AuthenticationError, "key"),
        (404, {"error": "no such model"}, so.NotFoundError, f"{URL}, and the model, 'm'"),
        (408, None, so.APITimeoutError, "408"),
        (413, None, so.InputTooLargeError, "Shorten"),
        (418, [], so.UnexpectedStatusError, "418"),
        (422, error_body("refused"), so.RefusedError, "Reword"),
        (422, FASTAPI, so.InvalidRequestError, "Needed"),
        (429, error_body("usage_limit_exceeded"), so.BillingError, "allowance"),
        (429, {"errors": [{"code": 3036, "message": "Spent"}]}, so.BillingError, "Spent"),
        (429, {"errors": [{"code": 3040, "message": "Busy"}]}, so.RateLimitError, "Busy"),
        (429, error_body("provider_rate_limited"), so.RateLimitError, "fewer"),
        (499, error_body("request_aborted"), so.UnexpectedStatusError, "499"),
        (501, None, so.ServerError, "decision model"),
        (502, error_body("provider_error"), so.ServerError, "later"),
        (503, error_body("provider_overloaded"), so.ServerError, "later"),
        (200, {"error": {"code": 502, "message": "Upstream"}}, so.ServerError, "Upstream"),
        (200, reply({"q": {"type": "refusal"}}), so.RefusedError, "'q'"),
    ],
)
def test_status_and_code_choose_the_class(client, httpx_mock, status, body, kind, said):
    httpx_mock.add_response(status_code=status, json=body, headers={"x-request-id": "r1"})
    with pytest.raises(so.SystemOneError) as caught:
        client.ask("", ONE)
    error = pickle.loads(pickle.dumps(caught.value))
    assert type(error) is kind
    assert (error.status, error.request_id, error.attempts, error.body or None) == (status, "r1", 1, body or None)
    assert said in str(error)
    assert len(str(error)) < 400
    assert "PRIVATE" not in str(error) + repr(error)


@pytest.mark.parametrize(("param", "question"), [("questions.a.b.type", "a.b"), ("questions.a", "a"), (None, None)])
def test_the_question_is_found_though_names_have_dots(client, httpx_mock, param, question):
    httpx_mock.add_response(status_code=422, json=error_body("refused", param))
    with pytest.raises(so.RefusedError) as caught:
        client.ask("", {"a": so.Noul(), "a.b": so.Noul()})
    assert (caught.value.code, caught.value.param, caught.value.question) == ("refused", param, question)


@pytest.mark.parametrize(
    ("fault", "kind"), [(httpx.ReadError("reset"), so.APIConnectionError), (httpx.ReadTimeout(""), so.APITimeoutError)]
)
def test_httpx_exceptions_do_not_escape(client, httpx_mock, fault, kind):
    httpx_mock.add_exception(fault)
    with pytest.raises(kind, match=URL) as caught:
        client.ask("", ONE)
    assert caught.value.status is caught.value.__cause__ is caught.value.__context__ is None


def test_a_firewall_page_is_short_and_does_not_blame_the_key(client, httpx_mock):
    httpx_mock.add_response(status_code=403, html="<html>" + "blocked " * 9000)
    with pytest.raises(so.PermissionDeniedError, match="firewall") as caught:
        client.ask("", ONE)
    assert len(str(caught.value)) < 200
    assert "key" not in str(caught.value)


def test_a_redirect_is_named_and_not_followed(client, httpx_mock):
    httpx_mock.add_response(status_code=307, headers={"location": "http://127.0.0.1:10/new?token=abc"})
    with pytest.raises(so.UnexpectedStatusError, match=r"redirects to http://127.0.0.1:10/new\. "):
        client.ask("", ONE)


def test_a_refusal_of_one_question_fails_the_call_even_when_lenient(client, httpx_mock):
    httpx_mock.add_response(json=reply({"a": YES, "b": {"type": "refusal"}}))
    with pytest.raises(so.RefusedError) as caught:
        client.with_options(validation="lenient").ask("", {"a": so.Noul(), "b": so.Noul()})
    assert caught.value.question == "b"
    assert caught.value.replies[0].usage.input_tokens == 10
