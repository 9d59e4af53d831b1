"""`evaluate`, its report, and comparisons."""

import datetime as dt
import enum
import json
import logging
import pickle
import random
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel

import systemone as so
from systemone.testing import FakeServer, Scripted

TEAM = {"team": so.Choice("Which team?", ["billing", "shipping"])}
TREE = so.Taxonomy("?", [("Pets", "Dogs"), ("Pets", "Other"), ("Home", "Other")])
Level = enum.Enum("Level", {"VERY_LOW": "very low", "HIGH": "high"})


def evaluate(client, states, labels, questions=TEAM, **options):
    frame = pd.DataFrame({"body": states, "label": pd.Series(labels, dtype=object)})
    named = {next(iter(questions)): "label"}
    return client.evaluate(frame, questions, state="body", labels=named, progress=False, **options)


def by_first_word(**options):
    return FakeServer({"team": lambda state: state.split()[0]}, **options)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_report_counts_each_kind_of_row(fake_client, make):
    bodies = ["billing 1", "billing 2", "shipping 3", "shipping 4", "", "billing 1"]
    frame = make({"body": bodies, "label": ["billing", "shipping", "shipping", None, "billing", "shipping"]})
    client = fake_client(by_first_word(cost=0.5, usage={"input_tokens": 10}))
    report = client.evaluate(frame, TEAM, state="body", labels={"team": "label"})
    team = report["team"]
    assert (team.accuracy, team.counts) == (0.4, {"correct": 2, "wrong": 2, "failed": 1})
    assert team.interval == pytest.approx((0.0527, 0.8534), abs=1e-4)
    assert team.precision == {"billing": 1 / 3, "shipping": 1}
    assert team.recall == {"billing": 0.5, "shipping": 1 / 3}
    assert (team.confusions, team.mistakes) == ({("shipping", "billing"): 2}, [1, 5])
    assert pa.table(report.table)["team_correct"].to_pylist() == [True, False, True, None, False, False]
    assert (report.usage.input_tokens, report.usage.cost) == (40, 2)
    assert 0 < report.latency["median"] <= report.latency["max"]
    assert "team: 40.0% right (95% interval 5.3% to 85.3%) of 5 rows" in str(report)
    assert pickle.loads(pickle.dumps(report))["team"].counts == team.counts


def test_an_empty_label_means_that_the_state_has_no_value():
    server = FakeServer({"paid": lambda state: None if "none" in state else Decimal("1.50")})
    states, labels = ["a", "b", "c", "none 1", "none 2"], ["1.5", "2", " ", "2", None]
    counts = evaluate(server.client(), states, labels, {"paid": so.Number(decimals=2)})["paid"].counts
    assert counts == {"correct": 1, "wrong": 1, "invented": 1, "missed": 1, "correct_null": 1, "failed": 0}


def test_a_models_fields_are_judged_as_it_was_filled():
    class Order(BaseModel):
        team: Literal["billing", "shipping"] = "billing"
        paid: bool | None
        tags: set[Literal["late", "broken"]]
        wait: dt.timedelta

    server = FakeServer({"team": None, "paid": False, "tags": {"late", "broken"}, "wait": 90})
    frame = pd.DataFrame([{"s": "x", "team": "Billing", "paid": "No", "tags": "broken, late", "wait": "90"}])
    labels = {name: name for name in Order.model_fields}
    report = server.client().evaluate(frame, Order, state="s", labels=labels, prefix="ai_")
    assert {name: report[name].accuracy for name in report} == dict.fromkeys(labels, 1)


def test_questions_that_differ_by_row_are_judged_by_their_own_options():
    frame = pd.DataFrame({"s": ["a", "b"], "label": ["A", "other"]})
    client = FakeServer({"q": lambda state: state}).client()
    report = client.evaluate(
        frame, lambda row: {"q": so.Choice("?", [row["s"], "other"])}, state="s", labels={"q": "label"}
    )
    assert report.table["q_correct"].tolist() == [True, False]
    assert "differs by row" in report.thresholds().reasons["q"]


def test_scores_and_estimates_say_how_far_off_they_are():
    server = FakeServer({"urgency": 2, "year": 2000})
    urgency = evaluate(server.client(), ["a", "b"], ["Today", 0], {"urgency": so.Score("?", ["no", "soon", "today"])})
    assert (urgency["urgency"].accuracy, urgency["urgency"].mean_absolute_error) == (0.5, 1)
    questions = {"year": so.Estimate("?", min=1900, max=2100)}
    year = evaluate(server.client(), ["a", "b", "c"], [2000, "1910", None], questions)["year"]
    assert (year.mean_absolute_error, year.within_interval) == (45, 0.5)


DAY, AMOUNT = dt.date(2026, 3, 14), so.Number(decimals=2)
WRITTEN = [
    (so.Noul(), True, ["yes", " TRUE ", "Y", 1, 1.0, True]),
    (so.Noul(), False, ["no", "False", 0]),
    (so.Choice("?", Level), Level.VERY_LOW, ["Very  Low\xa0", "VERY_LOW", Level.VERY_LOW]),
    (so.Choice("?", ["1", "2"]), "2", [2, 2.0, "2"]),
    (so.Choice("?", ["IT", "it"]), "it", ["it"]),
    (TREE, ("Pets", "Dogs"), ["pets > dogs", "Pets/Dogs", "dogs", ["Pets", "Dogs"]]),
    (AMOUNT, Decimal("1234.50"), ["$1,234.50", "1.234,50 €", "1 234,5", "USD 1234.5", "1'234.50", 1234.5]),
    (AMOUNT, Decimal("-12"), ["(12.00)", "-$12", "$-12", "12-", "\u221212"]),
    (AMOUNT, Decimal("1234"), ["1,234", "1.234e3"]),
    (so.Number(), 0.3, [0.1 + 0.2, ".3", "0,300"]),
    (so.Date(), DAY, ["2026-03-14", "14/03/2026", "3/14/2026", "14th March 2026", "Mar 14, 2026", pd.Timestamp(DAY)]),
    (so.Time(), dt.time(14, 30), ["14:30", "2:30 PM", "14:30:00"]),
    (so.DateTime(), dt.datetime(2026, 3, 14, 0, 30), ["2026-03-14 00:30", "14 March 2026, 12:30 am"]),
    (so.Duration(unit="days"), 3, ["3", "3 days", dt.timedelta(days=3)]),
    (so.Text(), "1234", [1234.0, " 1234"]),
    (so.List(), ["a", "b"], ["B; a", '["a", "b"]', ["b", "a"], "['a', 'b']", "['a' 'b']"]),
    (so.List(), ["a | b", "1234"], ["a | b; 1234"]),
    (AMOUNT, Decimal("3.90"), ["RM 3.90", "3,90 zł", "Rs. 3.90", Fraction(39, 10)]),
    (AMOUNT, Decimal("-7.25"), ["$(7.25)", "($7.25)", "(7.25) USD"]),
    (so.Score("?", ["1 star", "2 stars", "3 stars", "4 stars"]), 2, [3, "3", "3.0", "3 stars"]),
    (so.Score("?", ["5 - poor", "4 - fair", "3 - good"]), 2, [3]),
    (so.Score("?", ["within 24 hours", "this week", "never"]), 1, [1, "1.0"]),
]


@pytest.mark.parametrize(("question", "answer", "labels"), WRITTEN)
def test_labels_are_read_as_people_write_them(question, answer, labels):
    report = evaluate(FakeServer({"q": answer}).client(), ["a | b 1234"] * len(labels), labels, {"q": question})
    assert report.table["q_correct"].tolist() == [True] * len(labels)


@pytest.mark.parametrize(
    ("question", "label", "reason"),
    [
        (so.Noul(), "maybe", "neither yes nor no"),
        (TEAM["team"], "sales", "not one of"),
        (so.Choice("?", ["IT", "it"]), "It", "could be any of"),
        (TREE, "other", "could be any of"),
        (so.Date(), "03/04/2026", "day or the month first"),
        (so.Date(), "31/02/2026", "not a real date"),
        (so.Number(), "1,234", "decimals or thousands"),
        (AMOUNT, "1.234", "decimals or thousands"),
        (AMOUNT, "12,34,5", "not a number"),
        (so.List(), "Smith, Ann", "one item or several"),
        (so.List(), "Lamp | brass", "one item or several"),
        *[(so.Number(), text, "decimals or thousands") for text in ("Rp 50.000", "1.234 €")],
        *[(so.List(items="number"), text, "one item or several") for text in ("10,20", "100,200,300")],
        (so.Score("?", ["very bad (1)", "bad", "fair", "good", "very good (5)"]), "3", "is not one of"),
        *[(AMOUNT, text, "not a number") for text in ("$ 400 mil", "1,5 Mio", "12.00 CR", "ca. 400", "-(3)", 1j)],
        *[(AMOUNT, text, "not a number") for text in ("400 k€", "1,5 M€", "2 bn$", "MM$ 3", "10²", "1½", "50¢")],
        (so.Date(), "03/04/2026.", "day or the month first"),
        (so.Text(), ["Acme", "Acme Ltd"], "is a list"),
        (so.Text(), "['Acme', 'Acme Ltd']", "is a list"),
        (so.Score("?", ["1-2 days", "3-5 days", "longer"]), 1, "not one of"),
    ],
)
def test_a_doubtful_label_is_refused_by_its_row_before_anything_is_sent(question, label, reason):
    server = FakeServer()
    with pytest.raises(so.InvalidRequestError, match=f"row 1 .*{reason}"):
        evaluate(server.client(), ["a", "b"], [None, label], {"q": question})
    assert server.requests == []


@pytest.mark.parametrize(
    ("labels", "reason"),
    [({"taem": "l"}, "'taem' is not one of"), ({"team": "x"}, "frame's columns"), ({}, "must map")],
)
def test_labels_must_name_a_question_and_a_column(labels, reason):
    with pytest.raises(so.InvalidRequestError, match=reason):
        FakeServer().client().evaluate(pd.DataFrame({"s": ["a"], "l": ["billing"]}), TEAM, state="s", labels=labels)


def test_a_cache_is_used_only_for_the_model_that_answers_today(fake_client, store):
    server, states = by_first_word(model="jev-1.13"), [f"billing {number}" for number in range(30)]
    client = fake_client(server, cache=store)
    assert [evaluate(client, states, ["billing"] * 30)["team"].accuracy for _ in range(2)] == [1, 1]
    assert len(server.requests) == 31
    server.model, server.answers = "jev-1.14", {"team": "shipping"}
    report = evaluate(client, states, ["billing"] * 30)
    assert (report["team"].accuracy, len(server.requests)) == (0, 61)
    assert set(report.table["answered_by"]) == {"custom/jev-1.14"}


def test_a_stronger_clients_cache_is_held_to_todays_model_too(tmp_path):
    strong = by_first_word(model="big-1")
    client = by_first_word(confidence=0.6).client().with_escalation(strong.client(cache=tmp_path / "cache"))
    evaluate(client, ["billing 1", "billing 2"], ["billing"] * 2)
    strong.model = "big-2"
    assert set(evaluate(client, ["billing 1", "billing 2"], ["billing"] * 2).table["team_answered_by"]) == {
        "custom/big-2"
    }


def test_two_clients_on_one_address_do_not_vouch_for_each_others_models(tmp_path):
    first, strong = by_first_word(confidence=0.6, model="v1"), by_first_word(model="v2")
    one, other = (server.client(cache=tmp_path / "cache", headers={"x-to": server.model}) for server in (first, strong))
    client, states = one.with_escalation(other), ["billing 1", "billing 2"]
    evaluate(client, states, ["billing"] * 2)
    first.model, strong.model = "v2", "v3"
    assert set(evaluate(client, states, ["billing"] * 2).table["team_answered_by"]) == {"custom/v3"}


def test_a_question_may_have_the_name_of_a_scores_level_column():
    questions = {"risk": so.Score("?", ["low", "high"]), "risk_level": so.Choice("?", ["a", "b"])}
    table = (
        FakeServer({"risk": 1, "risk_level": "b"}).client().annotate(pd.DataFrame({"s": ["x"]}), questions, state="s")
    )
    assert table["risk_level"].tolist() == ["b"]


def test_a_table_that_mixes_versions_says_so_once(tmp_path, caplog):
    server, frame = by_first_word(model="jev-1.13"), pd.DataFrame({"s": ["billing 1", "billing 2", "billing 3"]})
    client = server.client(cache=tmp_path / "cache")
    client.annotate(frame[:1], TEAM, state="s")
    server.model = "jev-1.14"
    assert client.annotate(frame, TEAM, state="s")["answered_by"].str[-2:].tolist() == ["13", "14", "14"]
    assert [(one.levelno, "jev-1.13 and jev-1.14" in one.message) for one in caplog.records] == [
        (logging.WARNING, True)
    ]


def test_an_escalation_is_no_mix_of_versions(caplog):
    client = by_first_word(confidence=0.6).client(model="small").with_escalation(by_first_word().client(model="big"))
    assert client.annotate(pd.DataFrame({"s": ["billing"]}), TEAM, state="s")["answered_by"][0] == "custom/big"
    assert caplog.records == []


def report_with(rights):
    """Few distinct states stand for many rows, so that a simulation takes few requests."""
    frame = pl.DataFrame({"row": range(len(rights)), "label": "billing"})
    states = ["billing" if right else "shipping" for right in rights]
    client = by_first_word().client()
    return client.evaluate(frame, TEAM, state=lambda row: states[row["row"]], labels={"team": "label"}, progress=False)


def test_a_comparison_is_paired_and_says_when_it_may_be_chance():
    earlier = report_with([True] * 228 + [False] * 72)
    slight = report_with([False] + [True] * 229 + [False] * 70).compare(earlier)["team"]
    assert (slight.gained, slight.lost, slight.difference) == ([228, 229], [0], 1 / 300)
    assert slight.may_be_chance and "may be chance" in str(slight)
    clear = report_with([True] * 238 + [False] * 62)  # the two accuracies' own intervals overlap widely
    assert "It is better" in str(clear.compare(earlier)) and "It is worse" in str(earlier.compare(clear))


@pytest.mark.parametrize(
    ("states", "labels"),
    [
        (["billing 1"], ["billing"]),
        (["billing 2", "billing 1"], ["billing"] * 2),
        (["billing 1", "billing 2"], ["billing", None]),
    ],
)
def test_reports_on_different_rows_are_not_compared(states, labels):
    client = by_first_word().client()
    with pytest.raises(so.InvalidRequestError, match="different"):
        evaluate(client, states, labels).compare(evaluate(client, ["billing 1", "billing 2"], ["billing"] * 2))


@pytest.mark.soak
@pytest.mark.parametrize(
    ("rows", "before", "gain", "loss"), [(20, 0.9, 0.5, 0), (60, 0.5, 0.3, 0.3), (200, 0.97, 0.2, 0.03)]
)
def test_the_intervals_cover_at_their_stated_rate(rows, before, gain, loss):
    draw, covered, trials = random.Random(rows), [0, 0], 400
    for _ in range(trials):
        then = [draw.random() < before for _ in range(rows)]
        earlier = report_with(then)
        change = report_with([draw.random() < (1 - loss if right else gain) for right in then]).compare(earlier)["team"]
        covered[0] += earlier["team"].interval[0] <= before <= earlier["team"].interval[1]
        covered[1] += change.interval[0] <= (1 - before) * gain - before * loss <= change.interval[1]
    assert min(covered) >= 0.94 * trials


def test_the_display_has_the_most_confident_mistakes_as_text():
    server = FakeServer({"team": lambda state: Scripted("billing", 0.99 if "<" in state else 0.6)})
    html = evaluate(server.client(), ["plain", "<script>x</script>"], ["shipping"] * 2)._repr_html_()
    assert "<script>" not in html and html.index("&lt;script&gt;") < html.index("plain")
    assert "Precision against coverage" in html and "Accuracy against confidence" in html


def test_an_audit_record_stands_alone():
    questions = {"spam": so.Noul("Spam?", threshold=0.9), "kind": TREE, "paid": AMOUNT, **TEAM}
    server = FakeServer({"spam": 0.8, "kind": ("Pets", "Dogs"), "paid": Decimal("1.50"), "team": "billing"})
    started = dt.datetime.now(dt.UTC)
    response = server.client().ask("text", questions)
    record = json.loads(json.dumps(response.to_dict()))
    assert started <= dt.datetime.fromisoformat(record["time"]) <= dt.datetime.now(dt.UTC)
    again = so.Response.from_dict(record)
    assert again.values == response.values and again["spam"].value is False
    assert again.to_dict() == record
    del record["questions"], record["time"]
    assert so.Response.from_dict(record, questions).to_dict()["time"] is None
    with pytest.raises(so.InvalidResponseError, match="has no questions"):
        so.Response.from_dict(record)


def test_levels_that_are_numerals_are_not_shifted():
    client, stars = FakeServer({"q": lambda state: state}).client(), list("12345")
    assert evaluate(client, stars, stars, {"q": so.Score("Stars?", stars)})["q"].counts["correct"] == 5


def test_a_default_is_no_invented_value():
    class Bill(BaseModel):
        tip: int = 0

    frame = pd.DataFrame({"s": "x", "label": [None, "0", "3"]})
    counts = FakeServer({"tip": None}).client().evaluate(frame, Bill, state="s", labels={"tip": "label"})["tip"].counts
    assert [verdict for verdict, count in counts.items() if count] == ["correct", "missed", "correct_null"]


def test_a_refusal_names_all_the_bad_labels_that_fit():
    with pytest.raises(so.InvalidRequestError, match=r"'x0', in row 1 .*'x9', in row 10 .* 3 more") as caught:
        evaluate(FakeServer().client(), ["s"] * 14, ["billing", *(f"x{number}" for number in range(13))])
    assert caught.value.param == "labels.team"


def test_a_sheets_blank_rows_are_left_out():
    report = evaluate(FakeServer({"q": "a"}).client(), ["a", "", None], ["a", "", None], {"q": so.Text()})
    assert (report["q"].accuracy, report["q"].counts["failed"]) == (1, 0)


def test_rows_that_failed_in_one_run_are_no_verdict_on_the_wording():
    server, states = by_first_word(), [f"billing {number}" for number in range(40)]
    earlier = evaluate(server.client(), states, ["billing"] * 40)
    server.fail(500, times=8)
    change = evaluate(server.client(retries=0), states, ["billing"] * 40, concurrency=1).compare(earlier)["team"]
    assert (change.difference, change.lost, change.failed) == (0, [], list(range(8)))
    assert "worse" not in str(change) and "8 rows that failed" in str(change)


def test_a_report_shows_the_commonest_labels_score_and_each_options_count():
    labels = ["billing"] * 88 + ["shipping"] * 12
    report = evaluate(by_first_word().client(), ["billing"] * 86 + ["shipping"] * 2 + ["billing"] * 12, labels)
    assert "86.0% right" in str(report) and "always answering 'billing' would be 88.0% right" in str(report)
    assert "of 100 rows (2 distinct)" in str(report)
    assert "      88        98        88%     98%  'billing'" in str(report) and "labelled" in report._repr_html_()


def test_options_that_are_not_listed_are_not_said_to_have_done_better():
    options = list("abcdefghij")
    server = FakeServer({"q": lambda state: options[options.index(state) - 1]})
    assert "2 more options, which did no worse" in str(
        evaluate(server.client(), options, options, {"q": so.Choice("?", options)})
    )


def test_the_chart_of_precision_starts_near_its_lowest_point():
    assert ">90%<" in report_with([True] * 96 + [False] * 4)._repr_html_()


def test_a_wrong_line_item_is_shown():
    rows = so.Records("Lines", {"item": so.Text(), "amount": so.Number()})
    server = FakeServer({"q": [{"item": "Lamp", "amount": 3}]})
    assert (
        "lamp, 4" in evaluate(server.client(), ["Lamp 3"], [[{"item": "Lamp", "amount": 4}]], {"q": rows})._repr_html_()
    )
