"""A verdict learns one yes or no from several answers, and keeps its guarantee."""

import copy
import functools
import io
import json
import math
import random
import subprocess
import sys
from typing import Literal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel
from support import ROOT

import systemone as so
from systemone.testing import FakeServer, Scripted

SAMPLE = ROOT / "tests" / "data" / "verdict-0.4.0.json"


class Signals(so.Questions):
    first = so.Noul("First?")
    second = so.Noul("Second?")
    twin = so.Noul("Nearly the first?")
    constant = so.Noul("Always?")
    useless = so.Noul("Anything?")
    level = so.Score("How much?", ["low", "middle", "high"])
    kind = so.Choice("Which?", ["None", "007", "plain"])
    name = so.Text("Who?")


def logistic(number):
    return 1 / (1 + math.exp(-number))


def hidden(state):
    luck = random.Random(state)
    return [luck.gauss(0, 1.5) for _ in range(5)]


def answers(state):
    first, second, third, fourth, noise = hidden(state)
    kind = Scripted("007" if fourth > 0 else "None", confidence=0.8)
    nouls = {"first": first, "second": second, "twin": first + noise / 10, "constant": 9, "useless": noise}
    return {name: round(logistic(one), 3) for name, one in nouls.items()} | {
        "level": round(2 * logistic(third), 2),
        "kind": kind,
        "name": None,
    }


def by_all(state):
    first, second, third, fourth, _ = hidden(state)
    return logistic(1.5 * (first - second + third) + math.copysign(1, fourth))


WORLDS = {
    "all signals": by_all,
    "one signal": lambda state: logistic(4 * hidden(state)[0]),
    "a rare yes": lambda state: logistic(1.5 * (hidden(state)[0] + hidden(state)[1]) - 6),
    "not linear": lambda state: 0.5 if hidden(state)[0] > 2.5 else logistic(4 * hidden(state)[0]),
    "noise": lambda state: 0.5,
}
CLIENT = FakeServer(answers).client()


@functools.cache
def population():
    frame = pl.DataFrame({"s": list(map(str, range(1200)))})
    table = CLIENT.annotate(frame, Signals, state="s", progress=False)
    return table.with_columns(**{world: pl.Series(list(map(chance, frame["s"]))) for world, chance in WORLDS.items()})


def labelled(world, count, seed=0):
    luck = random.Random(seed)
    table = population()[luck.choices(range(len(population())), k=count)]
    return table.with_columns(label=pl.Series([luck.random() < chance for chance in table[world]]))


@functools.cache
def fitted(world="all signals", precision=0.95):
    return so.Verdict.fit(labelled(world, 900), Signals, label="label", precision=precision)


@pytest.mark.parametrize("samples", [3, pytest.param(60, marks=[pytest.mark.soak, pytest.mark.timeout(300)])])
@pytest.mark.parametrize("world", WORLDS)
def test_accepted_decisions_keep_the_precision_on_each_side(world, samples):
    short, shares = 0, []
    for seed in range(samples):
        verdict = so.Verdict.fit(labelled(world, 750, seed), Signals, label="label", precision=0.9)
        decisions = verdict.decide(population()).with_columns(chance=population()[world]).filter("accepted")
        yeses, noes = decisions.filter("value")["chance"], 1 - decisions.filter(~pl.col("value"))["chance"]
        short += any(len(side) and side.mean() < 0.9 for side in (yeses, noes))
        shares.append(len(decisions) / len(population()))
    assert short <= 0.05 * samples
    assert max(shares) == 0 if world == "noise" else sum(shares) / samples > 0.3


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ("all signals", "more often right than any single question, and accepts more"),
        ("one signal", "gains nothing over the best single question."),
        ("noise", "It accepts no rows."),
    ],
)
def test_the_printout_says_what_is_gained(world, words):
    printed = str(fitted(world))
    assert words in printed and "600 held-out rows" in printed and "commonest label" in printed
    assert "kind = 007" in printed and "  constant" not in printed
    assert str(so.Verdict.from_dict(fitted(world).to_dict(), Signals)) == printed


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_response_and_its_row_get_the_same_decision(make):
    states = [f"new {number}" for number in range(40)]
    original = fitted(precision=0.9)
    verdict = so.Verdict.from_dict(json.loads(json.dumps(original.to_dict(), sort_keys=True)), Signals)
    responses = [CLIENT.ask(state, Signals) for state in states]
    expected = [original.decide(response) for response in responses]
    assert {(one.value, one.accepted) for one in expected} == {(a, b) for a in (True, False) for b in (True, False)}
    assert [verdict.decide(so.Response.from_dict(one.to_dict())) for one in responses] == expected
    table = CLIENT.annotate(make({"s": [*states, ""]}), Signals, state="s", prefix="ai_")
    for form in (table, pd.read_csv(io.StringIO(pa.table(table).to_pandas().to_csv()))):
        decisions = verdict.decide(form, prefix="ai_")
        assert type(decisions) is type(form) and pa.table(decisions).column_names == [
            "value",
            "probability",
            "accepted",
        ]
        assert [tuple(row.values()) for row in pa.table(decisions).to_pylist()] == [*expected, (None, None, False)]


def test_decisions_keep_a_pandas_index():
    table = population().to_pandas()[::-7]
    decisions = fitted().decide(table)
    assert len(table[decisions["accepted"]]) + len(table[~decisions["accepted"]]) == len(table)
    assert decisions.index.equals(table.index) and len(fitted().decide(table[:0])) == 0


def test_another_model_wording_or_set_of_questions_is_not_accepted(caplog):
    class Reworded(Signals):
        second = so.Noul("Second, really?")

    state = population().filter(fitted().decide(population())["accepted"])["s"][0]
    assert fitted().decide(CLIENT.ask(state, Signals)).accepted
    for response in (CLIENT.ask(state, Signals, model="another"), CLIENT.ask(state, Reworded)):
        assert not fitted().decide(response).accepted
    assert len(caplog.records) == 2
    assert fitted().decide(CLIENT.ask(state, {"first": Signals.first})) == (None, None, False)
    with pytest.raises(so.ConfigError, match="'second' has changed"):
        so.Verdict.from_dict(fitted().to_dict(), Reworded)
    with pytest.raises(so.InvalidRequestError, match="change to the question 'second'"):
        so.Verdict.fit(labelled("noise", 200), Reworded, label="label")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table[:88], "too few labelled rows: 88 rows.* needs 89"),
        (lambda table: table[:0], "too few"),
        (lambda table: table.with_columns(label=True), "is yes in every row"),
        (lambda table: table.with_columns(label=pl.lit("spam")), "'spam', in row 0.*neither yes nor no"),
        (lambda table: table.drop("label"), "'label' is not one of"),
        (lambda table: table.drop("origins"), "no column 'origins'"),
        (lambda table: table.drop("twin_p"), "no column 'twin_p'"),
    ],
)
def test_a_table_that_cannot_be_learnt_from_is_refused(change, words):
    with pytest.raises(so.InvalidRequestError, match=words):
        so.Verdict.fit(change(labelled("noise", 200)), Signals, label="label")


def test_rows_without_a_label_or_answers_are_left_out_and_a_single_yes_is_enough():
    table = labelled("noise", 200).to_pandas()
    table["label"] = ["yes", *["no"] * 179, *[None] * 20]
    table.loc[1:29, "origins"] = None
    verdict = so.Verdict.fit(table, {"constant": Signals.constant}, label="label", precision=0.9)
    assert (
        "learnt on 50 rows, and measured on 101 held-out rows, which have 1 distinct set of answers; 29 failed"
        in str(verdict)
    )
    assert verdict.decide(CLIENT.ask("new", Signals))[::2] == (False, True)
    with pytest.raises(so.InvalidRequestError, match="no noul, score or choice"):
        so.Verdict.fit(table, {"name": Signals.name}, label="label")


def test_a_models_fields_are_signals_too():
    class Message(BaseModel):
        tags: set[Literal["prize", "link"]]
        urgent: bool | None

    def script(state):
        return {"tags.prize": 0.9 if int(state) % 2 else 0.1, "tags.link": 0.5, "urgent": None}

    client, frame = FakeServer(script).client(), pl.DataFrame({"s": list(map(str, range(300))), "y": [0, 1] * 150})
    verdict = so.Verdict.fit(client.annotate(frame, Message, state="s", progress=False), Message, label="y")
    assert [verdict.decide(client.extract(state, Message))[::2] for state in "01"] == [(False, True), (True, True)]


def leaves_of(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield (*path, key)
            yield from leaves_of(data[key], (*path, key))


@pytest.mark.parametrize("seed", range(5))
def test_damaged_data_is_refused_or_still_decides(seed):
    luck, whole, response, refused = random.Random(seed), fitted().to_dict(), CLIENT.ask("new", Signals), 0
    for *path, key in luck.sample(list(leaves_of(whole)), 60):
        data = copy.deepcopy(whole)
        functools.reduce(lambda part, step: part[step], path, data)[key] = luck.choice(
            [None, "x", -1, 0, math.nan, math.inf, 1e308, [], {}, True]
        )
        try:
            verdict = so.Verdict.from_dict(data, Signals)
        except so.ConfigError:
            refused += 1
            continue
        probability = verdict.decide(response).probability
        assert 0 <= probability <= 1 and str(verdict)
    assert refused > 30


@pytest.mark.parametrize("key", ["weight", "mean", "spread", "question"])
def test_a_signal_that_lacks_a_part_is_refused(key):
    data = fitted().to_dict()
    del data["signals"][0][key]
    with pytest.raises(so.ConfigError, match="is not what Verdict"):
        so.Verdict.from_dict(data, Signals)


def test_the_stored_sample_decides_as_it_did():
    decision = so.Verdict.from_dict(json.loads(SAMPLE.read_text()), Signals).decide(CLIENT.ask("new 1", Signals))
    assert decision == (True, pytest.approx(0.538161373), False)


def test_deciding_needs_only_the_core():
    program = f"""
import json, sys
sys.modules.update(dict.fromkeys(["sklearn", "numpy", "narwhals", "pyarrow", "pandas"]))
import systemone as so
data = json.load(open({str(SAMPLE)!r}))
questions = {{name: one["question"] for name, one in data["questions"].items()}}
response = so.Response.from_dict({CLIENT.ask("new 1", Signals).to_dict()!r})
print(so.Verdict.from_dict(data, questions).decide(response).value)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "True\n"
    )
