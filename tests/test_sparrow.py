"""A real trained model, Sparrow, served on 127.0.0.1."""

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
