"""`Thresholds`: their guarantee, their stored form, and what they refuse."""

import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import ROOT, choice, value

import systemone as so
from systemone.testing import FakeServer

QUESTIONS = {"spam": so.Noul("Spam?"), "team": so.Choice("Team?", ["a", "b"]), "paid": so.Number("Paid?")}


def answers(state):
    """A state is its side, and how sure every answer is."""
    side, sure = state.split()
    p_null = 0.0 if side == "yes" else float(sure)
    return {
        "spam": float(sure) if side == "yes" else round(1 - float(sure), 6),
        "team": choice("a", {"a": 1, "b": 0}) | {"confidence": float(sure)},
        "paid": value("number", 1 if side == "yes" else None) | {"p_null": p_null, "confidence": float(sure)},
    }


def labelled(rows):
    """Each row is a side, a sureness, and whether its answers are right."""
    has = [(side == "yes") == right for side, _, right in rows]
    return {
        "body": [f"{side} {sure}" for side, sure, _ in rows],
        "is_spam": has,
        "true_team": ["a" if right else "b" for _, _, right in rows],
        "amount": [1 if one else None for one in has],
    }


def fit(client, rows, precision=0.9):
    labels = {"spam": "is_spam", "team": "true_team", "paid": "amount"}
    report = client.evaluate(pl.DataFrame(labelled(rows)), QUESTIONS, state="body", labels=labels, progress=False)
    return report.thresholds(precision)


ROWS = [("yes", 0.99, True)] * 100 + [("yes", 0.8, False)] * 30 + [("no", 0.8, True)] * 900 + [("no", 0.6, False)] * 300


@pytest.fixture
def server():
    return FakeServer(answers, model="jev-1.13")


@pytest.fixture
def thresholds(server):
    stored = json.dumps(fit(server.client(), ROWS).to_dict(), sort_keys=True)
    return so.Thresholds.from_dict(json.loads(stored), QUESTIONS)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("name", ["spam", "paid"])
def test_each_side_has_its_own_threshold_in_a_response_and_in_a_table(server, thresholds, name, make):
    states, expected = ["yes 0.99", "yes 0.8", "no 0.8", "no 0.6"], [True, False, True, False]
    assert [thresholds.accepts(server.client().ask(state, QUESTIONS), name) for state in states] == expected
    table = server.client().annotate(make({"s": [*states, ""]}), QUESTIONS, state="s", prefix="ai_")
    assert pa.array(thresholds.accepts(table, name, prefix="ai_")).to_pylist() == [*expected, False]


@pytest.mark.parametrize("change", ["model", "wording"])
def test_an_answer_that_they_were_not_fitted_for_goes_to_a_person(server, thresholds, change, caplog):
    questions = QUESTIONS | ({"spam": so.Noul("Junk?")} if change == "wording" else {})
    server.model = "jev-1.14" if change == "model" else server.model
    response = server.client().ask("yes 0.99", questions)
    assert not thresholds.accepts(response, "spam")
    assert not thresholds.accepts(so.Response.from_dict(response.to_dict(), QUESTIONS), "spam")
    table = server.client().annotate(pl.DataFrame({"s": ["yes 0.99"]}), questions, state="s")
    assert thresholds.accepts(table, "spam").to_list() == [False]
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    "changed",
    [{"spam": so.Noul("Junk?")}, {"spam": so.Noul("Spam?", threshold=0.7)}, {"team": so.Choice("Team?", ["b", "a"])}],
)
def test_they_do_not_load_for_a_changed_question(thresholds, changed):
    with pytest.raises(so.ConfigError, match=f"'{next(iter(changed))}' has changed"):
        so.Thresholds.from_dict(thresholds.to_dict(), QUESTIONS | changed)


@pytest.mark.parametrize("data", [None, {}, {"format": 2}])
def test_damaged_thresholds_are_refused(data):
    with pytest.raises(so.ConfigError, match="not what Thresholds"):
        so.Thresholds.from_dict(data, QUESTIONS)


def test_format_1_still_loads(server):
    stored = json.loads((ROOT / "tests" / "data" / "thresholds-0.3.0.json").read_text())
    old = so.Thresholds.from_dict(stored, QUESTIONS)
    for thresholds in (old, so.Thresholds.from_dict(old.to_dict(), QUESTIONS)):
        table = server.client().annotate(pl.DataFrame({"s": ["yes 0.99", "yes 0.6"]}), QUESTIONS, state="s")
        assert thresholds.accepts(table, "team").to_list() == [True, False]
        assert not thresholds.accepts(server.client().ask("yes 0.99", QUESTIONS | {"spam": so.Noul()}), "spam")
        assert not thresholds.accepts(FakeServer(answers, model="new").client().ask("yes 0.99", QUESTIONS), "team")


def test_too_few_rows_give_a_reason_and_accept_nothing(server):
    few = fit(server.client(), ROWS[:10])
    assert "10 rows are too few" in few.reasons["team"] and "too few" in str(few)
    assert not few.accepts(server.client().ask("yes 0.99", QUESTIONS), "team")


@pytest.mark.soak
def test_the_guarantee_holds_for_each_type(server):
    # Yes is rare and overconfident, so fitting both sides together would fall short on it.
    chance = {("yes", sure): sure**3 for sure in (0.99, 0.97, 0.95, 0.9)} | {
        ("no", sure): sure for sure in (0.99, 0.9, 0.6)
    }
    weights = {kind: 1 if kind[0] == "yes" else 3 for kind in chance}
    client, trials = server.client(), 100
    responses = {kind: client.ask("{} {}".format(*kind), QUESTIONS) for kind in chance}
    short, found = dict.fromkeys(QUESTIONS, 0), dict.fromkeys(QUESTIONS, 0)
    for draw in map(random.Random, range(trials)):
        kinds = draw.choices(list(chance), list(weights.values()), k=1500)
        fitted = fit(client, [(*kind, draw.random() < chance[kind]) for kind in kinds])
        for name in QUESTIONS:
            accepted = [kind for kind in chance if fitted.accepts(responses[kind], name)]
            groups = [accepted] if name == "team" else [[k for k in accepted if k[0] == side] for side in ("yes", "no")]
            short[name] += any(sum(weights[kind] * (chance[kind] - 0.9) for kind in group) < 0 for group in groups)
            found[name] += all(groups)
    assert max(short.values()) <= 0.05 * trials and min(found.values()) >= 0.5 * trials


def test_each_annotation_of_a_table_is_held_to_its_own_wording(server, thresholds):
    client, frame = server.client(), pl.DataFrame({"s": ["yes 0.99"]})
    reworded = client.annotate(frame, lambda row: {"spam": so.Noul("Junk?")}, state="s", prefix="a_")
    both = client.annotate(reworded, QUESTIONS, state="s", prefix="b_")
    assert [thresholds.accepts(both, "spam", prefix=prefix).item() for prefix in ("a_", "b_")] == [False, True]


def test_an_answer_from_part_of_the_state_is_not_accepted():
    server = FakeServer(answers)
    client = server.client(allow_truncation=True)
    thresholds = fit(client, [("yes", 0.9, True)] * 100)
    for server.truncated in (False, True):
        table = client.annotate(pd.DataFrame({"body": ["yes 0.9"]}), QUESTIONS, state="body")
        assert thresholds.accepts(table, "team").tolist() == [not server.truncated]
        assert thresholds.accepts(client.ask("yes 0.9", QUESTIONS), "team") is not server.truncated
