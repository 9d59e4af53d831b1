"""Each type gives native values."""

import dataclasses
import datetime as dt
import decimal
import json
import pickle
from decimal import Decimal

import pytest
from samples import BOX, CASES, Team
from support import choice, estimate, reply, score, sent, value

import systemone as so


@pytest.mark.parametrize(("question", "wire", "expected"), CASES)
def test_every_type_gives_a_native_immutable_value(ask, question, wire, expected):
    response = ask(question, wire, validation="strict")
    answer = response[question]
    assert repr(answer.value) == repr(expected)
    assert isinstance(answer, so.Answer)
    assert answer.raw == wire
    assert all(hasattr(answer, name) for name in wire) or isinstance(answer, so.ExtensionAnswer)
    assert pickle.loads(pickle.dumps(response))[question] == answer
    assert json.loads(json.dumps(response.to_dict()))["answers"] == {"q": wire}
    with pytest.raises(TypeError, match=r"\.value"):
        bool(answer)
    with pytest.raises(dataclasses.FrozenInstanceError):
        answer.value = None


def test_choice_is_keyed_by_option_and_ranked(ask, httpx_mock):
    answer = ask(so.Choice("Who?", Team), choice("shipping", {"shipping": 0.6, "billing": 0.4}))["q"]
    assert answer.choice == "shipping"
    assert answer.ranked == [(Team.SHIPPING, 0.6), (Team.BILLING, 0.4)]
    assert list(sent(httpx_mock)["questions"]["q"]["criteria"].items()) == [("billing", None), ("shipping", None)]
    with pytest.raises(TypeError):
        answer.probabilities[Team.BILLING] = 1


def test_score_has_its_likeliest_level_and_the_questions_legend(ask):
    answer = ask(so.Score("?", ["low", "mid", "high"]), score(1.05, [0.45, 0.05, 0.5]))["q"]
    assert (answer.score, answer.level) == (1.05, 2)
    assert answer.probabilities == {0: 0.45, 1: 0.05, 2: 0.5}
    assert answer.legend == {0: "low", 1: "mid", 2: "high"}


def test_box_in_pixels(ask):
    assert ask(so.Box(), BOX)["q"].pixels(200, 100) == (50, 10, 200, 50)


def test_spans_count_code_points_and_belong_to_the_guess(ask):
    answer = ask(so.Text(), value("text", None, guess="Zoë", span=[2, 5.0]), state="😀 Zoë")["q"]
    assert (answer.value, answer.guess, answer.span) == (None, "Zoë", so.Span(2, 5, "Zoë"))


def test_spans_resolve_against_state_text(ask):
    response = ask(so.Number(), value("number", 5, guess=5, span=[3, 5]), state={"a": "$5"}, state_text="a: $5")
    assert response["q"].span.text == "$5"
    assert response.replies[0].state_text == "a: $5"


def test_long_decimals_keep_their_digits_whatever_the_decimal_context(client, httpx_mock):
    body = json.dumps(reply({"q": value("number", "N")})).replace('"N"', "12345678901234567890.12")
    httpx_mock.add_response(text=body)
    with decimal.localcontext(prec=3):
        assert client.ask("", {"q": so.Number(decimals=2)})["q"].value == Decimal("12345678901234567890.12")


def test_duration_as_timedelta(ask):
    assert ask(so.Duration(), value("duration", 90))["q"].timedelta == dt.timedelta(seconds=90)
    assert ask(so.Duration(unit="weeks"), value("duration", None))["q"].timedelta is None
    with pytest.raises(ValueError, match="no fixed length"):
        _ = ask(so.Duration(unit="months"), value("duration", 2))["q"].timedelta


def test_estimate_has_its_spread(ask):
    wire = estimate(10, 50, 90, mean=50.5, p_below=0.01, quantiles=list(range(1, 100)))
    answer = ask(so.Estimate(min=0, max=100, step=1, quantiles=True), wire)["q"]
    assert (answer.p10, answer.median, answer.p90, answer.mean) == (10, 50, 90, 50.5)
    assert (answer.p_below, answer.p_above, answer.quantiles[98]) == (0.01, None, 99)
