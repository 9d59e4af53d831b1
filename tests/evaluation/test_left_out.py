"""A fit has just the rows that could be accepted, and an empty label drops no row that it says something about."""

import random
from typing import Literal

import pandas as pd
import pyarrow as pa
import pytest
from pydantic import BaseModel

import systemone as so
from systemone.testing import FakeServer, Scripted


class Mail(BaseModel):
    team: Literal["billing", "shipping"]
    order: str


def fitted_on(rows, precision):
    """Each row has the confidence of its team, whether that is right, and whether it lacks a required field."""

    def script(state):
        confidence, _, fails = rows[int(state)]
        return {"team": Scripted("billing", confidence), "order": None if fails else "A1"}

    truth = ["billing" if is_right else "shipping" for _, is_right, _ in rows]
    frame = pd.DataFrame({"s": list(map(str, range(len(rows)))), "truth": truth})
    report = FakeServer(script).client().evaluate(frame, Mail, state="s", labels={"team": "truth"}, progress=False)
    return report.thresholds(precision)


def test_rows_that_failed_do_not_vouch_for_the_rest():
    rows = [(0.9, True, True)] * 1000 + [(0.9, index % 100 < 93, False) for index in range(1000)]
    thresholds = fitted_on(rows, 0.95)
    assert "not 0.95" in thresholds.reasons["team"]
    assert "left out 1,000 rows" in repr(so.Thresholds.from_dict(thresholds.to_dict(), Mail))


@pytest.mark.soak
@pytest.mark.parametrize("right_when_failing", [1, 0.5])
def test_the_guarantee_holds_whether_the_rows_that_fail_are_easier_or_harder(right_when_failing):
    chances = {0.6: 0.7, 0.8: 0.88, 0.95: 0.91, 1.0: 0.99}
    fell_short = found = 0
    for seed in range(60):
        luck = random.Random(seed)
        rows = []
        for confidence in luck.choices(list(chances), k=700):
            fails = luck.random() < 0.4
            rows.append((confidence, luck.random() < (right_when_failing if fails else chances[confidence]), fails))
        threshold = fitted_on(rows, 0.93).to_dict()["questions"]["team"]["fits"][0]["threshold"]
        if threshold is not None:
            accepted = [chance for confidence, chance in chances.items() if confidence >= threshold]
            found += 1
            fell_short += sum(accepted) / len(accepted) < 0.93
    assert fell_short <= 0.05 * 60 and found >= 20


@pytest.mark.parametrize("match", [None, {"team": lambda value, label: value == label}])
def test_an_empty_label_on_an_optional_choice_means_none(match):
    class Optional(BaseModel):
        team: Literal["billing", "shipping"] | None

    frame = pd.DataFrame({"s": list("abcd"), "truth": ["billing", "billing", None, None]})
    client = FakeServer({"team": lambda state: None if state == "d" else "billing"}).client()
    report = client.evaluate(frame, Optional, state="s", labels={"team": "truth"}, match=match, progress=False)
    assert (report["team"].accuracy, report["team"].mistakes, report["team"].left_out) == (0.75, [2], 0)


SPAM = {"spam": so.Noul("Spam?")}


def spam_report():
    frame = pd.DataFrame({"s": list(map(str, range(102))), "truth": [True] * 100 + [None] * 2})
    return (
        FakeServer({"spam": True}).client().evaluate(frame, SPAM, state="s", labels={"spam": "truth"}, progress=False)
    )


def test_every_printout_says_how_many_rows_were_left_out():
    report = spam_report()
    printouts = [report, report["spam"], report.overall, report._repr_html_(), report.thresholds()]
    assert all("left out 2 rows" in str(printout) for printout in printouts)


def test_the_origins_of_another_run_are_an_error():
    thresholds = spam_report().thresholds()
    client = FakeServer({"spam": True, "other": True}).client()
    first = client.annotate(pd.DataFrame({"s": ["a"]}), {"other": so.Noul()}, state="s", progress=False)
    both = client.annotate(first, SPAM, state="s", prefix="ai_", progress=False)
    for name in ("spam", None):
        assert list(thresholds.accepts(both, name, prefix="ai_")) == [True]
        with pytest.raises(so.InvalidRequestError, match="Pass prefix='ai_'"):
            thresholds.accepts(both, name)
        with pytest.raises(so.InvalidRequestError, match=r"a run that asked \['other'\]"):
            thresholds.accepts(first, name)


def test_a_record_batch_is_judged():
    batch = FakeServer({"spam": True}).client().annotate(pa.record_batch({"s": ["a"]}), SPAM, state="s", progress=False)
    assert spam_report().thresholds().accepts(batch, "spam").to_pylist() == [True]


def test_a_verdict_names_a_count_of_rows_that_gives_a_rare_yes_its_threshold():
    def fitted(rows):
        frame = pd.DataFrame({"s": list(map(str, range(rows))), "truth": [index % 20 == 0 for index in range(rows)]})
        client = FakeServer({"spam": lambda state: int(state) % 20 == 0}).client()
        return repr(so.Verdict.fit(client.annotate(frame, SPAM, state="s", progress=False), SPAM, label="truth"))

    advised = int(fitted(600).partition("label about ")[2].split()[0].replace(",", ""))
    assert advised < 5000 and "too few" not in fitted(advised)
