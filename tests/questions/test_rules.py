"""Each answer rule, in each validation mode."""

import json
import math
from decimal import Decimal

import pydantic
import pytest
from support import OK, ONE, URL, YES, choice, estimate, listing, reply, score, spread, value

import systemone as so

AB = so.Choice("?", ["a", "b"])
THREE = so.Score("?", ["x", "y", "z"])
GRID = so.Estimate(min=0, max=100, step=5)
QUANTILES = so.Estimate(min=0, max=100, quantiles=True)
MONTHS = so.Estimate(min="2026-01-31", max="2027-12-31", step="month")
YEARS = so.Estimate(min="2024-02-29", max="2030-12-31", step="year")
FORECAST = so.Forecast(min=0, max=9, horizon=1)
UPSIDE_DOWN = {"top": 0.6, "bottom": 0.5, "left": 0, "right": 1}


class Labelled(pydantic.BaseModel):
    label: str


def options(*weights):
    labels = [f"o{index}" for index in range(len(weights))]
    return so.Choice("?", labels), choice("o0", dict(zip(labels, weights, strict=True)))


UNTYPEABLE = [
    ("schema", so.Noul(), {"type": "noul", "noul": 1.4}),
    ("schema", so.Noul(), {"type": "noul", "noul": True}),
    ("schema", so.Noul(), {"type": "noul", "noul": "0.4"}),
    ("schema", so.Noul(), None),
    ("schema", AB, {"type": "choice", "choice": "a", "probabilities": {"a": 1, "b": 0}}),
    ("schema", so.Box(), {"type": "box", "box": {**UPSIDE_DOWN, "top": 0}}),
    ("schema", so.Number(), value("number", True)),
    ("schema", so.Number(), value("number", "3")),
    ("schema", so.Date(), value("date", "2026-02-30")),
    ("schema", so.Date(), value("date", "20260203")),
    ("schema", so.Time(), value("time", "2:30 pm")),
    ("schema", so.DateTime(), value("datetime", "2026-02-30T10:00")),
    ("schema", so.Text(), value("text", "t", guess="t", span=[0, 1.5])),
    ("schema", so.Text(), value("text", "t", guess="t", span=[0, 1, 2])),
    ("schema", so.List(items="date"), listing(["2026-13-01"])),
    ("schema", so.Extension("a:b", answer=Labelled), {"type": "a:b"}),
    ("answer-type", so.Noul(), value("text", "x")),
    ("choice-offered", AB, choice("c", {"a": 0.5, "b": 0.5})),
    ("number-format", so.Number(integer=True), value("number", 2.5)),
    ("list-items", so.List(items="number"), listing(["3"])),
    ("list-items", so.List(items="text"), listing([3], spans=[None])),
    ("list-items", so.List(items="date"), listing(["soon"])),
    ("bounds", GRID, estimate(0, 5, 10, mean="2026-01-01")),
    ("bounds", MONTHS, estimate(1, 2, 3)),
]
ERRORS = [
    ("probability-keys", AB, choice("a", {})),
    ("probability-keys", AB, choice("a", {"a": 0.5, "B": 0.5})),
    ("probability-keys", THREE, score(1, [0, 1, 0]) | {"probabilities": {"1": 0, "2": 1, "3": 0}}),
    ("probability-sum", *options(0.6, 0.43)),
    ("probability-sum", *options(0.6, 0.5, *[0] * 38)),
    ("probability-sum", *options(*[0.0241] * 40)),
    ("score-range", THREE, score(2.5, [0, 0, 1])),
    ("box-edges", so.Box(), {"type": "box", "box": UPSIDE_DOWN, "confidence": 1}),
    ("null-rule", so.Text(), value("text", "x", p_null=0.51)),
    ("null-rule", so.Text(), value("text", None, p_null=0.5)),
    ("null-rule", so.Text(null_threshold=0.05), value("text", "x")),
    ("span-range", so.Text(), value("text", "t", guess="t", span=[3, 5])),
    ("span-range", so.Number(), value("number", 1, guess=1, span=[2, 1])),
    ("span-range", so.Number(), value("number", 1, span=[0, 1])),
    ("span-text", so.Text(), value("text", "t", guess="t", span=[1, 2])),
    ("span-text", so.List(items="text"), listing(["t"], spans=[[1, 2]])),
    ("value-guess", so.Text(), value("text", "a", guess="b")),
    ("number-format", so.Number(decimals=2), value("number", 1.005)),
    ("number-format", so.Number(decimals=2), value("number", 1000000000.005)),
    ("number-format", so.List(items="number", decimals=1), listing([0.25])),
    ("duration-unit", so.Duration(), value("duration", 1, unit="hours")),
    ("list-spans", so.List(items="text"), listing(["t"])),
    ("list-spans", so.List(items="number"), listing([1, 2], spans=[None])),
    ("bounds", GRID, estimate(0, 5, 105)),
    ("bounds", QUANTILES, estimate(0, 5, 10, quantiles=list(range(3, 102)))),
    ("quantile-order", GRID, estimate(10, 5, 20)),
    ("quantile-order", QUANTILES, estimate(0, 5, 10, quantiles=list(range(99, 0, -1)))),
    ("grid", GRID, estimate(0, 5, 11)),
    ("grid", MONTHS, estimate("2026-01-31", "2026-02-28", "2026-03-28")),
    ("grid", YEARS, estimate("2024-02-29", "2025-02-28", "2025-03-29")),
    ("grid", so.Estimate(min="2026-01-01", max="2026-02-01", step=7), estimate(*["2026-01-01"] * 2, "2026-01-09")),
    ("quantiles-missing", QUANTILES, estimate(0, 5, 10)),
    ("quantiles-missing", QUANTILES, estimate(0, 5, 10, quantiles=[5] * 98)),
    ("horizon", FORECAST, {"type": "forecast", "steps": [spread(1, 2, 3)] * 2}),
]
NOTES = [
    ("choice-top", AB, choice("b", {"a": 0.54, "b": 0.46})),
    ("score-mean", THREE, score(2, [0.2, 0.2, 0.6])),
    ("legend", THREE, score(1, [0, 1, 0], legend=["x", "y", "z"])),
    ("legend", THREE, score(1, [0, 1, 0], legend=None)),
    ("value-guess", so.Number(), value("number", 1, guess=2)),
    ("number-format", so.Number(integer=True), value("number", None, guess=2.5)),
    ("list-order", so.List(items="text"), listing(["x", "e"], spans=[[2, 3], [1, 2]])),
    ("quantiles-unasked", GRID, estimate(0, 5, 10, quantiles=[5] * 99)),
    ("quantiles-unasked", FORECAST, {"type": "forecast", "steps": [spread(1, 2, 3, quantiles=[2] * 99)]}),
]
VALID = [
    options(0.62, 0.27, 0.10),
    options(*[0.09] * 11),
    options(*[0.3333] * 3),
    options(*[0.03] * 16, *[0.02] * 24),
    options(0.45, 0.46, 0.09),
    (so.Text(), value("text", "x", p_null=0.5, unknown_field=1)),
    (so.Time(), value("time", "14:30", guess="14:30:00")),
    (so.List(items="text"), listing(["seen in an image", "t"], spans=[None, [0, 1]])),
    (so.Estimate(min=0, max=10**6, step=0.01), estimate(0.07, 111848.18, 999999.99)),
    (so.Estimate(min=0, max=Decimal("0.3"), step=Decimal("0.1")), estimate(0.1, 0.2, 0.1 * 3)),
    (GRID, estimate(0, 5, 100, mean=107.3)),
    (GRID, estimate(5, 5, 5)),
    (so.Estimate(min=3, max=103, step=5), estimate(3, 8, 103)),
    (so.Estimate(min=0.5, max=9, scale="log"), estimate(0.5, 1, 9)),
    (so.Estimate(min=0, max=100, step=5, quantiles=True), estimate(0, 5, 10, quantiles=[2.5] * 99)),
    (so.Estimate(min="2026-01-01", max="2026-02-01", step=7), estimate("2026-01-01", "2026-01-08", "2026-01-29")),
    (so.Box(), {"type": "box", "box": dict.fromkeys(UPSIDE_DOWN, 0.5), "confidence": 1}),
    (so.List(items="text"), listing(["t", "te"], spans=[[0, 1], [0, 2]])),
    (MONTHS, estimate("2026-01-31", "2026-02-28", "2026-03-31")),
    (YEARS, estimate("2024-02-29", "2025-02-28", "2028-02-29")),
]


def named(violations):
    return {(violation.rule, violation.severity) for violation in violations}


FIVE = so.Score("?", list("vwxyz"))
IN_ORDER, REVERSED = dict(zip("01234", "vwxyz", strict=True)), dict(zip("43210", "vwxyz", strict=True))
SKEWED = [0.42, 0, 0.1, 0.18, 0.3]  # its likeliest level is 0, its median 2, and its mean 1.94
BIMODAL = [0.48, 0.03, 0, 0, 0.49]  # its median is 1, and its mean 1.99


@pytest.mark.parametrize(
    ("question", "answer", "severities"),
    [
        (AB, choice("a", {"a": 0.49, "b": 0.51}), []),
        (AB, choice("a", {"a": 0.45, "b": 0.55}), ["note"]),
        (AB, choice("a", {"a": 0.44, "b": 0.56}), ["error"]),
        (*options(0.52, 0.5), []),
        (*options(0.53, 0.5), ["error"]),
        (*options(0.55, 0.5, *[0] * 20), ["error"]),  # zeros were not rounded up
        (*options(0.5, 0.45, *[0] * 20), []),
        (FIVE, score(2.01, SKEWED, legend=IN_ORDER), []),
        (FIVE, score(2.02, SKEWED, legend=IN_ORDER), ["note"]),
        (FIVE, score(2.6, SKEWED, legend=IN_ORDER), ["error"]),
        (FIVE, score(0, SKEWED, legend=IN_ORDER), ["note"]),
        (FIVE, score(4, SKEWED, legend=IN_ORDER), ["error"]),
        (FIVE, score(1, SKEWED, legend=IN_ORDER), ["error"]),
        (FIVE, score(1, BIMODAL, legend=IN_ORDER), ["note"]),
        (FIVE, score(0.1, BIMODAL, legend=IN_ORDER), ["error"]),
        (FIVE, score(1.94, SKEWED, legend=REVERSED), ["error"]),
    ],
)
def test_the_rules_draw_their_lines_where_the_docs_say(ask, question, answer, severities):
    response = ask(question, answer, validation="lenient")
    assert [violation.severity for violation in response.violations] == severities
    assert response["q"].confidence == answer["confidence"]


@pytest.mark.parametrize(("rule", "question", "answer"), UNTYPEABLE)
def test_an_answer_that_cannot_be_typed_raises_even_when_lenient(ask, rule, question, answer):
    with pytest.raises(so.InvalidResponseError, match=r"answers\.q") as caught:
        ask(question, answer, validation="lenient")
    assert named(caught.value.violations) == {(rule, "error")}


@pytest.mark.parametrize(("rule", "question", "answer"), ERRORS)
def test_an_error_raises_unless_lenient(ask, rule, question, answer):
    with pytest.raises(so.InvalidResponseError, match=rule):
        ask(question, answer)
    assert named(ask(question, answer, validation="lenient").violations) == {(rule, "error")}


@pytest.mark.parametrize(("rule", "question", "answer"), NOTES)
def test_a_note_raises_only_when_strict(ask, rule, question, answer):
    assert named(ask(question, answer).violations) == {(rule, "note")}
    with pytest.raises(so.InvalidResponseError, match=rule):
        ask(question, answer, validation="strict")


@pytest.mark.parametrize(("question", "answer"), VALID)
def test_what_real_servers_send_is_accepted_untouched(ask, question, answer):
    got = ask(question, answer, validation="strict")["q"]
    assert getattr(got, "probabilities", None) == answer.get("probabilities")


@pytest.mark.parametrize(("given", "sent"), [("7", 7), ("7.0", 7), ("0.25", 0.25), ("1E+3", 1000)])
def test_a_decimal_bound_is_sent_as_the_same_number(given, sent):
    assert repr(so.Estimate(min=0, max=Decimal(given)).to_dict()["max"]) == repr(sent)


@pytest.mark.parametrize("given", ["NaN", "Infinity", "0.12345678901234567890123"])
def test_a_decimal_bound_that_would_change_is_refused(given):
    with pytest.raises(so.InvalidRequestError, match="exactly"):
        so.Estimate(min=0, max=Decimal(given))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("0.30000000000000004", "0.3"),
        ("0.10000000000000001", "0.1"),
        ("99999999999999.9", "99999999999999.9"),
        ("1.234567890123456789", "1.234567890123456789"),
        ("0.1234567890123456789e-99999999999999999999", "0"),
    ],
)
def test_a_decimal_field_loses_a_floats_noise_and_no_other_digit(client, httpx_mock, written, read):
    httpx_mock.add_response(text=json.dumps(reply({"q": value("number", "N")})).replace('"N"', written))
    priced = pydantic.create_model("Priced", q=Decimal)
    result = client.extract("text", priced)
    stored = json.loads(json.dumps(result.response.to_dict()))
    assert result.value.q == so.Extraction.from_dict(stored, priced).value.q == Decimal(read)


def test_a_duration_may_have_a_fraction(ask):
    assert ask(so.Duration(unit="hours"), value("duration", 1.5, unit="hours"))["q"].value == 1.5


def test_lenient_invents_nothing(ask):
    assert ask(AB, choice("a", {}), validation="lenient")["q"].probabilities == {}
    assert ask(so.Number(decimals=2), value("number", 1.005), validation="lenient")["q"].value == Decimal("1.005")
    hours = ask(so.Duration(), value("duration", 1, unit="hours"), validation="lenient")["q"]
    assert hours.timedelta.total_seconds() == 3600


@pytest.mark.parametrize("literal", ["NaN", "Infinity", "1e999"])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (so.Noul(), {"type": "noul", "noul": "N"}),
        (so.Number(), value("number", "N")),
        (so.Extension("a:b"), {"type": "a:b", "scores": ["N"]}),
    ],
)
def test_numbers_must_be_finite(client, httpx_mock, question, answer, literal):
    httpx_mock.add_response(text=json.dumps(reply({"q": answer})).replace('"N"', literal))
    with pytest.raises(so.InvalidResponseError, match="schema"):
        client.ask("", {"q": question})


def test_nan_in_an_unknown_field_is_tolerated_and_to_dict_stays_json(client, httpx_mock):
    httpx_mock.add_response(text=json.dumps(reply({"q": {**YES, "x": math.nan}})))
    assert client.ask("", ONE).to_dict()["answers"]["q"]["x"] is None


def test_a_span_into_structured_state_needs_state_text(ask):
    with pytest.raises(so.InvalidResponseError, match="state_text"):
        ask(so.Text(), value("text", "a", guess="a", span=[0, 1]), state=["a"])


def test_a_missing_answer_is_named_and_the_error_keeps_the_cost(client, httpx_mock):
    httpx_mock.add_response(json=reply({}), headers={"x-request-id": "r1"})
    with pytest.raises(so.InvalidResponseError, match="unsafe") as caught:
        client.ask("", {"unsafe": so.Noul()})
    error = caught.value
    assert named(error.violations) == {("answer-names", "error")}
    assert (error.usage.input_tokens, error.request_id, error.status, error.attempts) == (10, "r1", 200, 1)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [(None, (None, None)), ({"input_tokens": None, "output_tokens": 2}, (None, 2)), ("lots", (None, None))],
)
def test_unreported_usage_is_none(ask, usage, counts):
    response = ask(so.Noul(), YES, usage=usage)
    assert (response.usage.input_tokens, response.usage.output_tokens) == counts
    assert named(response.violations) == {("usage", "note")}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (OK, set()),
        ({"answers": {"q": YES}}, {("model", "note"), ("usage", "note")}),
        (reply({"q": YES, "more": YES}), {("answer-names", "error")}),
        ({**OK, "truncated": "no"}, {("schema", "error")}),
        ({**OK, "answers": []}, {("schema", "error")}),
        ([], {("schema", "error")}),
    ],
)
def test_validate_needs_no_client(response, expected):
    request = {"model": "m", "state": "s", "questions": {"q": {"type": "noul", "vendor_setting": 1}}}
    assert named(so.validate(request, response)) == expected


def test_validate_names_the_path():
    request = {"state": "abc", "questions": {"a.b": {"type": "list", "items": "text"}}}
    [violation] = so.validate(request, reply({"a.b": listing(["a", "c"], spans=[[0, 1], [1, 2]])}))
    assert violation.path == "answers.a.b.spans[1]"


@pytest.mark.parametrize("body", ["<html>Sign in</html>", "{}", "[" * 100_000, '{"answers": oops}'], ids=len)
def test_a_200_that_is_no_reply_points_to_the_url_and_is_not_retried(make_client, httpx_mock, body):
    httpx_mock.add_response(text=body)
    with pytest.raises(so.InvalidResponseError, match="Check the URL") as caught:
        make_client(url=URL, model="m").ask("", ONE)
    assert URL in str(caught.value)
    assert caught.value.attempts == 1
