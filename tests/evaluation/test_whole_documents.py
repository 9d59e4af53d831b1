"""Whole documents, line items and match functions."""

import json
import random
from decimal import Decimal
from typing import Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, Field, field_validator
from support import ROOT

import systemone as so
from systemone.testing import FakeServer, Scripted


class Line(BaseModel):
    item: str
    amount: Decimal = Field(decimal_places=2)


class Invoice(BaseModel):
    supplier: str
    lines: list[Line]


def evaluate(script, questions, rows, **options):
    labels = {name: name for name in rows if name != "s"}
    count = len(next(iter(rows.values())))
    frame = pd.DataFrame({"s": list(map(str, range(count)))} | rows)
    client = FakeServer(script).client()
    return client.evaluate(frame, questions, state="s", labels=labels, prefix="ai_", progress=False, **options)


def items(*rows):
    return [{"item": item, "amount": amount} for item, amount in rows]


def test_a_row_is_right_only_if_every_labelled_answer_is():
    questions = {"a": so.Noul(), "b": so.Noul()}
    rows = {"s": ["0", "1", "2", "3", "4", ""], "a": [1, 1, 0, 1, None, 1], "b": [1, 0, 0, None, None, 1]}
    report = evaluate({"a": True, "b": True}, questions, rows)
    assert report.overall.counts == {"correct": 2, "wrong": 2, "failed": 1} and report.overall.accuracy == 0.4
    assert sorted(report.overall.mistakes) == [1, 2]
    assert "whole rows: 40.0% right" in str(report) and "1 lack some labels" in report._repr_html_()
    assert "of 5 rows" in str(report.overall) and "most confident mistakes" in report.overall._repr_html_()


def test_line_items_are_judged_row_by_row_and_field_by_field():
    truth = items(("Lamp", 1), ("Rug", 2), ("Mat", 3), ("Pen", 4))
    answers = [truth, items(("Rug", 2), ("Mat", 30), ("Pen", 4), ("Ink", 5)), truth[::-1], truth[:1], []]
    labels = [truth, json.dumps(truth), truth, None, truth]
    report = evaluate({"supplier": "A", "lines": lambda state: answers[int(state)]}, Invoice, {"lines": labels})
    lines = report["lines"]
    assert lines.rows == {"correct": 10, "wrong": 1, "missed": 5, "invented": 2}
    assert (lines.fields["item"].accuracy, lines.fields["amount"].accuracy) == (1, 10 / 11)
    assert lines.fields["amount"].mistakes == [1] and lines.accuracy == 0.4
    assert "10 correct, 1 wrong, 5 missed, 2 invented" in str(report) and "amount 90.9%" in report._repr_html_()


@pytest.mark.parametrize("seed", range(20))
def test_one_missed_or_invented_line_item_leaves_the_others_right(seed):
    luck = random.Random(seed)
    truth = items(*((f"item {number}", number) for number in range(luck.randrange(2, 80))))
    missed = set(luck.sample(range(len(truth)), len(truth) // 5))
    wrong = set(luck.sample(range(len(truth)), luck.choice([1, len(truth)]))) - missed
    answer = [row | {"amount": -1} if at in wrong else row for at, row in enumerate(truth) if at not in missed]
    for label, given, lacking in ((truth, answer, "missed"), (answer, truth, "invented")):
        rows = evaluate({"supplier": "A", "lines": given}, Invoice, {"lines": [label]})["lines"].rows
        assert rows == {"missed": 0, "invented": 0, lacking: len(missed), "wrong": len(wrong)} | {
            "correct": len(answer) - len(wrong)
        }


def test_a_match_function_gets_the_value_and_the_label_as_it_stands():
    seen = []
    script = {"supplier": lambda state: ["Acme", "Acme", None, "Acme"][int(state)]}
    labels = [["Acme", "Acme Ltd"], ["acme"], ["Acme"], None]
    match = {"supplier": lambda value, label: seen.append((value, label)) or value in label}
    report = evaluate(script, {"supplier": so.Text()}, {"supplier": labels}, match=match)
    assert report.table["ai_supplier_correct"].tolist() == [True, False, False, False]
    assert seen == [("Acme", labels[0]), ("Acme", labels[1])]
    assert report["supplier"].counts.items() >= {"wrong": 1, "missed": 1, "invented": 1}.items()
    assert "acme" in report._repr_html_() and report.compare(report)["supplier"].difference == 0


def test_a_match_function_judges_a_line_items_field_a_score_or_a_box():
    script = {"supplier": "A", "lines": items(("Lamp", 1), ("Rug", 2))}
    rows = {"lines": [items(("A Rug", 2), ("Lamp, brass", 1))]}
    report = evaluate(script, Invoice, rows, match={"lines.item": lambda value, label: value in label})
    assert report["lines"].accuracy == 1 and report["lines"].rows["correct"] == 2
    questions = {"box": so.Box(), "level": so.Score("?", ["a", "b", "c"])}
    match = {"box": lambda box, left: box.left == left, "level": lambda mean, label: abs(mean - label) <= 1}
    script = {"box": so.BoxCoordinates(0, 1, 0.5, 1), "level": 0}
    assert evaluate(script, questions, {"box": [0.5, 0.5], "level": [1, 2]}, match=match).overall.mistakes == [1]


@pytest.mark.parametrize("match", [{"suplier": max}, {"lines.price": max}, {"supplier": "max"}, max])
def test_a_match_that_would_not_be_used_is_refused(match):
    with pytest.raises(so.InvalidRequestError, match="match"):
        evaluate({}, Invoice, {"supplier": ["A"], "lines": [None]}, match=match)


def test_a_match_function_that_raises_keeps_the_answers():
    with pytest.raises(TypeError) as caught:
        evaluate({"q": "A"}, {"q": so.Text()}, {"q": [3]}, match={"q": lambda value, label: value in label})
    assert "match['q']" in caught.value.__notes__[0] and caught.value.partial["ai_q"].tolist() == ["A"]


SIX = {name: so.Noul() for name in "abcdef"}
LEVELS = [0.999, 0.99, 0.95, 0.7]


def chances_in(state):
    return {name: LEVELS[int(digit)] for name, digit in zip(SIX, state, strict=True)}


@pytest.mark.parametrize("samples", [20, pytest.param(150, marks=[pytest.mark.soak, pytest.mark.timeout(300)])])
def test_accepted_documents_keep_the_precision(samples):
    """Answers are calibrated, so a document's true chance of being right is known."""
    luck, client = random.Random(0), FakeServer(chances_in).client()
    pool = ["".join(luck.choices("0123", [70, 18, 8, 4], k=6)) for _ in range(150)]
    table = client.annotate(pl.DataFrame({"s": pool}), SIX, state="s", progress=False)
    truth = pl.Series([pd.Series(chances_in(state)).prod() for state in pool])
    short = useful = 0
    for _ in range(samples):
        states = luck.choices(pool, k=400)
        rows = {name: [luck.random() < chances_in(state)[name] for state in states] for name in SIX}
        accepted = truth.filter(evaluate(chances_in, SIX, rows | {"s": states}).thresholds(0.95).accepts(table))
        useful += len(accepted) > 0
        short += len(accepted) > 0 and accepted.mean() < 0.95
    assert truth.mean() < 0.92 and short <= 0.05 * samples < useful / 10


class Bill(BaseModel):
    total: int
    tags: set[Literal["late", "paid"]]
    note: str

    @field_validator("total")
    @classmethod
    def is_plausible(cls, total):
        assert total < 100
        return total


def bill(state):
    total = {"unsure": Scripted(5, confidence=0.6), "huge": 500}.get(state.split()[0], 5)
    late = 0.55 if state.startswith("doubt") else 0.99
    return {"total": total, "tags.late": late, "tags.paid": 0.01, "note": Scripted("x", confidence=0.1)}


def bill_thresholds():
    states = [f"{kind} {number}" for kind in ("sure", "sure too", "unsure", "doubt", "huge") for number in range(60)]
    rows = {"s": states, "total": [6 if one[0] in "uh" else 5 for one in states]}
    rows["tags"] = [None if one.startswith("doubt") else "late" for one in states]
    return evaluate(bill, Bill, rows).thresholds(0.95)


@pytest.mark.parametrize("form", ["fitted", "stored", "sample"])
def test_a_document_is_accepted_whole_by_its_labelled_answers_and_never_if_it_failed(form, caplog):
    thresholds, client = bill_thresholds(), FakeServer(bill).client()
    sample = json.loads((ROOT / "tests" / "data" / "thresholds-0.4.0.json").read_text())
    if form != "fitted":
        data = sample if form == "sample" else json.loads(json.dumps(thresholds.to_dict(), sort_keys=True))
        thresholds = so.Thresholds.from_dict(data, Bill)
    states = ["sure", "unsure", "doubt", "huge", ""]
    table = client.annotate(pl.DataFrame({"s": states}), Bill, state="s")
    assert thresholds.accepts(table).to_list() == [True, False, False, False, False]
    assert [thresholds.accepts(client.extract(state, Bill)) for state in states[:3]] == [True, False, False]
    with pytest.raises(so.ExtractionError) as caught:
        client.extract("huge", Bill)
    assert not thresholds.accepts(caught.value.response) and not thresholds.accepts(caught.value.response, "total")
    assert not thresholds.accepts(client.ask("sure", {"total": so.Number("total", integer=True)}))
    assert caplog.records == [] and "whole documents from" in str(thresholds)
    assert not thresholds.accepts(client.extract("sure", Bill, model="another"))
    assert "another" in caplog.text


def test_thresholds_do_not_load_once_a_sets_options_have_changed():
    class Changed(Bill):
        tags: set[Literal["late"]]

    with pytest.raises(so.ConfigError, match=r"tags\.paid"):
        so.Thresholds.from_dict(bill_thresholds().to_dict(), Changed)


def test_rows_that_lack_a_label_do_not_vouch_for_whole_documents():
    questions = {"a": so.Noul(), "b": so.Noul()}
    script = {"a": True, "b": True}
    thresholds = evaluate(script, questions, {"a": [True] * 100, "b": [True] * 10 + [None] * 90}).thresholds()
    assert not thresholds.accepts(FakeServer(script).client().ask("s", questions))
    assert "10 rows are too few" in str(thresholds).splitlines()[-1]


def test_thresholds_from_0_3_0_say_that_they_have_no_fit_for_whole_documents():
    data = {"format": 1, "precision": 0.9, "guarantee": 0.95, "questions": {}}
    for _ in range(2):
        thresholds = so.Thresholds.from_dict(data, SIX)
        with pytest.raises(so.ConfigError, match=r"from 0\.3\.0"):
            thresholds.accepts(FakeServer(chances_in).client().ask("000000", SIX))
        data = thresholds.to_dict()


@pytest.mark.parametrize(
    ("question", "usual", "rare"), [(so.Choice("?", ["a", "b"]), "a", "b"), (so.Noul(), False, True)]
)
def test_documents_with_an_answer_that_falls_short_are_never_accepted(question, usual, rare):
    script, questions = {"q": lambda state: rare if int(state) < 8 else usual}, {"q": question}
    thresholds = evaluate(script, questions, {"q": [usual] * 600}).thresholds()
    thresholds, client = so.Thresholds.from_dict(thresholds.to_dict(), questions), FakeServer(script).client()
    assert [thresholds.accepts(client.ask(state, questions)) for state in "09"] == [False, True]


@pytest.mark.parametrize("result", [[False], 0.1, "no"])
def test_a_match_function_must_give_a_yes_or_a_no(result):
    with pytest.raises(so.InvalidRequestError, match="True or False"):
        evaluate({"q": "A"}, {"q": so.Text()}, {"q": ["B"]}, match={"q": lambda value, label: result})
