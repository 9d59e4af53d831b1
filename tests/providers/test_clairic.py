"""Clairic's generated answers, on each provider that serves them."""

import pytest
from support import listing, reply, sent, value

import systemone as so

STATE = "Ann paid 12.50 for a lamp"
DONE = {"valid": True, "complete": True}


@pytest.fixture(params=["cloudflare", "bkper"])
def ask(request, make_client, httpx_mock, monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "acct")

    def ask_one(question, answer, truncated=False, **options):
        httpx_mock.add_response(json=reply({"q": answer}, truncated=truncated))
        return make_client(request.param, api_key="k", **{"validation": "strict", **options}).ask(
            STATE, {"q": question}
        )

    return ask_one


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        (so.Text(), value("text", "Ann", span=[0, 3]), ("Ann", "Ann", so.Span(0, 3, "Ann"))),
        (so.Number(), value("number", 12.5, span=[9, 14]), (12.5, 12.5, so.Span(9, 14, "12.50"))),
        (so.Text(), value("text", None, span=None, p_null=0.2), (None, None, None)),
        (so.Text(null_threshold=0.3), value("text", "Ann", span=None, p_null=0.4), (None, "Ann", None)),
        (so.Number(null_threshold=0.9), value("number", 3, span=None, p_null=0.8), (3, 3, None)),
    ],
    ids=["text", "number", "null with a low p_null", "above the threshold", "below the threshold"],
)
def test_a_generated_value_is_its_own_guess(ask, question, answer, expected):
    read = ask(question, answer | DONE)["q"]
    assert (read.value, read.guess, read.span) == expected


def test_a_generated_list_may_have_no_spans(ask):
    assert ask(so.List(), listing(["lamp"], **DONE))["q"].value == ["lamp"]


@pytest.mark.parametrize("options", [{}, {"allow_truncation": True, "validation": "lenient"}], ids=["strict", "lax"])
@pytest.mark.parametrize("flags", [{"valid": False}, {"complete": False}, {}], ids=["invalid", "cut off", "unflagged"])
def test_an_unfinished_answer_is_an_error_of_that_answer(ask, flags, options):
    with pytest.raises(so.InvalidResponseError, match="unfinished") as caught:
        ask(so.List(), listing(["Ann"], spans=[[0, 3]], **DONE | flags), truncated=True, **options)
    assert caught.value.question == "q"


def test_without_the_flags_truncation_is_about_the_state(ask):
    with pytest.raises(so.TruncatedError):
        ask(so.Text(), value("text", "Ann", guess="Ann"), truncated=True)


def test_cloudflare_gets_a_null_threshold_only_where_it_takes_one(httpx_mock):
    questions = {"t": so.Text(null_threshold=0.3), "n": so.Number(null_threshold=0.3), "d": so.Date(null_threshold=0.3)}
    httpx_mock.add_response(json=reply({name: value(question.type, None) for name, question in questions.items()}))
    so.Client("cloudflare", url="http://127.0.0.1:9/{model}", api_key="k").ask(STATE, questions)
    assert [field.get("null_threshold") for field in sent(httpx_mock)["fields"].values()] == [None, None, 0.3]
