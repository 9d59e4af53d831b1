"""A real trained model, Sparrow, served on 127.0.0.1."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from loopback import free_port, is_listening
from support import ROOT

import systemone as so

pytestmark = [pytest.mark.models, pytest.mark.timeout(600)]
BANKING77 = ROOT.parent / "shared" / "corpus" / "banking77-test.csv"  # by PolyAI (Casanueva and others), CC BY 4.0
SMS = BANKING77.with_name("sms-spam.tsv")  # the SMS Spam Collection, by Almeida and Gómez Hidalgo (2011)
TEAM = {"team": so.Choice("Which team should handle this?", ["billing", "shipping", "technical support"])}


@pytest.fixture(scope="module")
def sparrow():
    port = free_port()
    command = [Path(sys.executable).with_name("sparrow-decider"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.1)
            with so.Client("open-systemone", base_url=f"http://127.0.0.1:{port}", model="sparrow") as client:
                yield client
        finally:
            server.terminate()


def test_a_report_agrees_with_its_table(sparrow):
    messages = pd.read_csv(ROOT / "examples" / "messages.csv")
    report = sparrow.evaluate(messages, TEAM, state="message", labels={"team": "label"})
    assert report["team"].accuracy == (report.table["team"] == messages["label"]).mean()
    assert report["team"].interval[0] > 1 / 3


@pytest.mark.skipif(not BANKING77.exists(), reason="Banking77's test set is not beside the checkout")
def test_thresholds_from_half_of_banking77_hold_on_the_other_half(sparrow):
    rows = pd.read_csv(BANKING77).sample(frac=1, random_state=0)
    rows["category"] = rows["category"].str.replace("_", " ")
    questions = {"intent": so.Choice("What does the customer want?", sorted(set(rows["category"])))}
    first, second = (
        sparrow.evaluate(half, questions, state="text", labels={"intent": "category"}, concurrency=4)
        for half in (rows[::2], rows[1::2])
    )
    for precision in (0.7, 0.8):
        accepted = second.table[first.thresholds(precision).accepts(second.table, "intent")]
        print(second["intent"].accuracy, precision, len(accepted), accepted["intent_correct"].mean())
        assert len(accepted) > 100 and accepted["intent_correct"].mean() >= precision


def test_the_check_stops_a_packed_run_on_a_model_that_cannot_read_packs(sparrow):
    messages = pd.read_csv(ROOT / "examples" / "messages.csv")
    with pytest.raises(so.PackingError, match="'team'"):
        sparrow.annotate(messages, TEAM, state="message", pack=so.Pack(8, check=32))
    assert not sparrow.partial["answered_by"].str.contains("pack").any()


class Signals(so.Questions):
    spam = so.Noul("Is this message spam?")
    prize = so.Noul("Does it say that the reader has won a prize?")
    number = so.Noul("Does it ask the reader to call or text a number?")
    advertisement = so.Noul("Is it an advertisement?")
    personal = so.Noul("Is it a personal message from a friend or a relative?")


@pytest.mark.skipif(not SMS.exists(), reason="the SMS Spam Collection is not beside the checkout")
def test_a_verdict_from_1000_labels_accepts_most_new_messages(sparrow):
    rows = pd.read_csv(SMS, sep="\t", names=["kind", "body"], quoting=csv.QUOTE_NONE, keep_default_na=False)
    rows = rows.drop_duplicates("body").sample(3000, random_state=0)
    table = sparrow.annotate(rows.assign(is_spam=rows["kind"] == "spam"), Signals, state="body", concurrency=4)
    results = []
    for seed in range(40):
        shuffled = table.sample(frac=1, random_state=seed)
        for count in (300, 1000):
            new = shuffled[1000:]
            verdict = so.Verdict.fit(shuffled[:count], Signals, label="is_spam", precision=0.95)
            best = verdict.to_dict()["summary"]["most_accepted"]["question"]
            alone = so.Verdict.fit(shuffled[:count], {best: getattr(Signals, best)}, label="is_spam", precision=0.95)
            decisions = verdict.decide(new)
            right = (decisions["value"] == new["is_spam"]).astype(float)
            results.append(
                {
                    "labels": count,
                    "accepted": decisions["accepted"].mean(),
                    "precision": right[decisions["accepted"]].mean(),
                    "accuracy": right.mean(),
                    "spam accepted": (decisions["accepted"] & decisions["value"]).mean(),
                    "alone": alone.decide(new)["accepted"].mean(),
                }
            )
    results = pd.DataFrame(results)
    by_labels = results.groupby("labels")
    short = (results["precision"] < 0.95).groupby(results["labels"]).sum()
    print(verdict, by_labels.mean(), by_labels.min(), short, table["is_spam"].mean(), sep="\n")
    assert by_labels.mean().loc[1000, "accepted"] >= 0.6 and short[1000] <= 4
