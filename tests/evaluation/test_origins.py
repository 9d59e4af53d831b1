"""An answer's origin goes wherever the answer goes, and thresholds accept no other origin."""

import dataclasses
import io
import json
import random
from typing import Literal

import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import BaseModel, TypeAdapter, field_validator
from support import ROOT, URL, choice, listing, reply, score, value

import systemone as so
from systemone.testing import FakeServer, Scripted

KINDS = {
    "noul": lambda text: so.Noul(text),
    "choice": lambda text: so.Choice(text, ["a", "b"]).with_none_option("none of these"),
    "score": lambda text: so.Score(text, ["low", "high"]),
    "number": lambda text: so.Number(text),
    "list": lambda text: so.List(text, items="number"),
}
LABELS = {
    "noul": ("yes", "no"),
    "choice": ("a", "none of these"),
    "score": ("high", "low"),
    "number": ("1", None),
    "list": ("1", None),
}
STATES = [f"{side} {sure}" for side in ("has", "lacks") for sure in (0.99, 0.8, 0.65)]


def answer(kind, state):
    has, sure = state.startswith("has"), float(state.split()[1])
    chosen = "a" if has else "none of these"
    return {
        "noul": {"type": "noul", "noul": sure if has else round(1 - sure, 6)},
        "choice": choice(chosen, {one: float(one == chosen) for one in ("a", "b", "none of these")}),
        "score": score(float(has), [1.0 - has, float(has)]),
        "number": value("number", 1 if has else None) | {"p_null": 0.0 if has else sure},
        "list": listing([1] if has else []),
    }[kind] | ({} if kind == "noul" else {"confidence": sure})


@dataclasses.dataclass(frozen=True)
class Setup:
    """Each field but the kinds is a part of the origin."""

    kinds: tuple
    wording: str = "Is it?"
    provider: str = "one"
    model: str = "m"
    names_model: bool = True
    behind: str | None = None
    pack: int | None = None
    is_truncated: bool = False
    window: int | None = None
    below: float | None = None

    @property
    def questions(self):
        return type("Asked", (so.Questions,), {kind: KINDS[kind](self.wording) for kind in self.kinds})

    def respond(self, request):
        body = json.loads(request.content)
        answers = {}
        for name, question in body["questions"].items():
            state = body["state"] if isinstance(body["state"], str) else body["state"][name.partition(".")[0]]
            answers[name] = answer(question["type"], state)
        data = reply(answers, model=body["model"], truncated=self.is_truncated)
        if not self.names_model:
            del data["model"]
        return httpx.Response(200, json=data, headers={"x-litellm-model-name": self.behind} if self.behind else {})

    def client(self, cache=None):
        def one(model):
            options = {"allow_truncation": True, "transport": httpx.MockTransport(self.respond), "cache": cache}
            return so.Client(so.Provider(self.provider, URL), model=model, **options)

        return one(self.model) if self.below is None else one(self.model).with_escalation(one("big"), below=self.below)

    @property
    def options(self):
        windows = self.window and so.Windows(self.window)
        return {"pack": self.pack and so.Pack(self.pack, check=0), "windows": windows}

    def thresholds(self):
        """The answers that are 0.65 sure are wrong, and the others right."""
        frame = {"s": STATES * 60}
        for kind in self.kinds:
            frame[f"true_{kind}"] = [LABELS[kind][one.startswith("has") == one.endswith("0.65")] for one in frame["s"]]
        labels = {kind: f"true_{kind}" for kind in self.kinds}
        options = {"state": "s", "labels": labels, "progress": False, **self.options}
        fitted = self.client().evaluate(pl.DataFrame(frame), self.questions, **options).thresholds(0.9)
        return so.Thresholds.from_dict(json.loads(json.dumps(fitted.to_dict())), self.questions)

    def every_form(self, luck, cache):
        """Return the answers about STATES, each time in another form: a list of responses, or a table."""
        client, questions = self.client(cache), self.questions
        responses = [outcome.response for outcome in client.map(STATES, questions, **self.options)]
        records, served = (
            [json.loads(json.dumps(one.to_dict())) for one in responses],
            TypeAdapter(so.Response[questions]),
        )
        make = luck.choice([pd.DataFrame, pl.DataFrame, pa.table])
        table = client.annotate(make({"s": ["", *STATES]}), questions, state="s", progress=False, **self.options)
        arrow, file = pa.table(table).slice(1), io.BytesIO()
        pq.write_table(arrow, file)
        csv = arrow.to_pandas().to_csv()
        return [
            responses,
            [so.Response.from_dict(record) for record in records],
            [served.validate_json(served.dump_json(one)) for one in responses],
            table.slice(1) if make is pa.table else table[1:],
            luck.choice([pd.read_parquet, pl.read_parquet, pq.read_table])(io.BytesIO(file.getvalue())),
            pd.read_csv(io.StringIO(csv), **luck.choice([{}, {"dtype": str, "keep_default_na": False}])),
            pl.read_csv(io.StringIO(csv)),
        ]


def verdicts(thresholds, answers, name):
    if isinstance(answers, list):
        return [thresholds.accepts(one, name) for one in answers]
    return pa.array(thresholds.accepts(answers, name)).to_pylist()


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.soak] * (n >= 12)) for n in range(60)])
def test_every_form_of_an_answer_gets_one_verdict_and_no_other_origin_is_accepted(tmp_path, seed):
    luck = random.Random(seed)
    way = luck.choice(["plain", "packed", "windows"])
    kinds = {"plain": list(KINDS), "packed": ["noul", "choice", "score"], "windows": ["noul", "number", "list"]}[way]
    setup = Setup(
        tuple(luck.sample(kinds, 2)),
        names_model=luck.random() < 0.5,
        behind=luck.choice([None, "vendor/real"]),
        pack=3 if way == "packed" else None,
        is_truncated=way == "plain" and luck.random() < 0.3,
        window=1000 if way == "windows" else None,
        below=luck.choice([None, 0.9]),
    )
    changes = [{}, {"wording": "Is it not?"}, {"provider": "two"}, {"model": "other"}, {"behind": "vendor/moved"}]
    changes += [{"below": 0.85}, {"below": None if setup.below else 0.9}]
    changes += {
        "plain": [{"is_truncated": not setup.is_truncated}],
        "packed": [{"pack": 2}, {"pack": None}],
        "windows": [{"window": 500}, {"window": None}],
    }[way]
    thresholds = setup.thresholds()
    for number, change in enumerate(changes):
        expected = [not change and not state.endswith("0.65") for state in STATES]
        for form in dataclasses.replace(setup, **change).every_form(luck, tmp_path / str(number)):
            for kind in setup.kinds:
                assert verdicts(thresholds, form, kind) == expected, (change, kind, type(form))


def fitted(client, questions, rows, precision=0.9, **labels):
    options = {"state": "s", "labels": labels, "prefix": "ai_", "progress": False}
    return client.evaluate(pd.DataFrame(rows), questions, **options).thresholds(precision)


def numbered(count, text="row"):
    return [f"{text} {number}" for number in range(count)]


def test_records_and_served_json_from_0_3_0_are_judged_on_what_they_have():
    class Ticket(so.Questions):
        spam = so.Noul("Spam?")

    thresholds = fitted(FakeServer({"spam": 0.9}).client(), Ticket, {"s": numbered(50), "y": True}, spam="y")
    old = json.loads((ROOT / "tests" / "data" / "responses-0.3.0.json").read_text())
    records = [so.Response.from_dict(record) for record in old["records"]]
    assert [thresholds.accepts(one, "spam") for one in records] == [True, False, False, False]
    assert [thresholds.accepts(so.Response.from_dict(one.to_dict()), "spam") for one in records[:2]] == [True, False]
    served = [TypeAdapter(so.Response[Ticket]).validate_python(one) for one in old["served"]]
    assert [thresholds.accepts(one, Ticket.spam) for one in served] == [True, False]


def test_a_table_without_its_origins_is_refused_with_the_way_to_get_them():
    client, questions = FakeServer({"q": 0.9}).client(), {"q": so.Noul()}
    thresholds = fitted(client, questions, {"s": numbered(50), "y": True}, q="y")
    table = client.annotate(pd.DataFrame({"s": ["a"]}), questions, state="s")
    with pytest.raises(so.InvalidRequestError, match="run annotate again"):
        thresholds.accepts(table.drop(columns="origins"), "q")
    for damaged in ("{", "[]", '{"from":[],"answers":{"q":[0]}}', 7):
        with pytest.raises(so.InvalidRequestError, match="row 0"):
            thresholds.accepts(table.assign(origins=damaged), "q")


def test_only_the_answer_whose_request_was_truncated_is_refused():
    def respond(request):
        (name,) = json.loads(request.content)["questions"]
        return httpx.Response(200, json=reply({name: answer("noul", "has 0.9")}, truncated=name in cut))

    options = {"limits": so.Limits(questions=1), "allow_truncation": True, "transport": httpx.MockTransport(respond)}
    client, questions, cut = so.Client(url=URL, model="m", **options), {"a": so.Noul(), "b": so.Noul()}, []
    thresholds = fitted(client, questions, {"s": numbered(50), "y": True}, a="y", b="y")
    cut.append("b")
    table = client.annotate(pl.DataFrame({"s": ["s"]}), questions, state="s")
    assert [thresholds.accepts(table, name).item() for name in "ab"] == [True, False]


def test_thresholds_do_not_load_once_a_line_items_flag_may_be_not_stated():
    def invoice(kind):
        line = type("Line", (BaseModel,), {"__annotations__": {"taxed": kind}})
        return type("Invoice", (BaseModel,), {"__annotations__": {"lines": list[line]}})

    client = FakeServer({"lines": []}).client()
    stored = fitted(client, invoice(bool), {"s": numbered(50), "y": None}, lines="y").to_dict()
    assert so.Thresholds.from_dict(stored, invoice(bool))
    with pytest.raises(so.ConfigError, match="has changed"):
        so.Thresholds.from_dict(stored, invoice(bool | None))


def test_a_stored_question_that_was_edited_is_refused():
    questions = {"q": so.Noul()}
    stored = fitted(FakeServer({"q": 0.9}).client(), questions, {"s": numbered(50), "y": True}, q="y").to_dict()
    stored["questions"]["q"]["question"]["threshold"] = "high"
    with pytest.raises(so.ConfigError, match="edited"):
        so.Thresholds.from_dict(stored, questions)


def test_answers_that_fail_a_validator_count_in_the_fit():
    class Bill(BaseModel):
        total: int

        @field_validator("total")
        @classmethod
        def positive(cls, total):
            assert total > 0
            return total

    client = FakeServer({"total": lambda state: 5 if int(state.split()[1]) % 3 else -5}).client()
    thresholds = fitted(client, Bill, {"s": numbered(300), "y": 5}, total="y")
    with pytest.raises(so.ExtractionError) as caught:
        client.extract("row 0", Bill)
    record = json.loads(json.dumps(caught.value.response.to_dict()))
    for response in (caught.value.response, so.Response.from_dict(record)):
        assert not thresholds.accepts(response, "total") and not thresholds.accepts(response)
    assert json.loads(TypeAdapter(so.Response).dump_json(caught.value.response))["failed"] is True


def test_an_option_that_falls_short_is_never_accepted():
    questions, client = {"q": so.Choice("?", ["fine", "fraud"])}, FakeServer({"q": lambda s: s.split()[0]}).client()
    thresholds = fitted(
        client, questions, {"s": numbered(490, "fine") + numbered(10, "fraud"), "y": "fine"}, 0.95, q="y"
    )
    thresholds = so.Thresholds.from_dict(thresholds.to_dict(), questions)
    assert [thresholds.accepts(client.ask(state, questions), "q") for state in ("fine", "fraud")] == [True, False]
    assert "'fraud' fall short" in thresholds.reasons["q"] and "accepts 98% of 500" in str(thresholds)


@pytest.mark.soak
def test_the_guarantee_holds_with_an_option_that_is_refused():
    chance = {("a", 0.99): 0.97, ("a", 0.7): 0.8, ("b", 0.99): 0.91, ("c", 0.99): 0.3}
    weights, questions = dict(zip(chance, (50, 30, 17, 3), strict=True)), {"q": so.Choice("?", ["a", "b", "c", "d"])}
    client = FakeServer({"q": lambda state: Scripted(state[0], float(state[2:]))}).client()
    responses = {kind: client.ask("{} {}".format(*kind), questions) for kind in chance}
    short = refused = 0
    for luck in map(random.Random, range(200)):
        kinds = luck.choices(list(chance), list(weights.values()), k=1000)
        labels = [kind[0] if luck.random() < chance[kind] else "d" for kind in kinds]
        thresholds = fitted(client, questions, {"s": ["{} {}".format(*kind) for kind in kinds], "y": labels}, q="y")
        accepted = [kind for kind in chance if thresholds.accepts(responses[kind], "q")]
        short += sum(weights[kind] * (chance[kind] - 0.9) for kind in accepted) < 0
        refused += bool(accepted) and ("c", 0.99) not in accepted
    assert short <= 10 and refused >= 100


def test_a_table_has_the_level_that_a_score_is_vouched_for():
    server, questions = FakeServer({"q": score(0.8, [0.6, 0, 0.4])}), {"q": so.Score("?", ["low", "mid", "high"])}
    server.answers["q"]["legend"] = {"0": "low", "1": "mid", "2": "high"}
    assert server.client().annotate(pl.DataFrame({"s": ["s"]}), questions, state="s")["q", "q_level"].row(0) == (0.8, 0)


class Invoice(BaseModel):
    total: int


class Letter(BaseModel):
    tone: Literal["kind", "rude"]


def test_a_unions_none_is_accepted_and_another_members_field_is_quietly_refused(caplog):
    members = {"Invoice": "Invoice", "Letter": "Letter", "other": None}
    script = {"member": lambda state: members[state.split()[0]], "Invoice.total": 5, "Letter.tone": "kind"}
    client, kinds = FakeServer(script).client(), Invoice | Letter | None
    states = [state for member in members for state in numbered(40, member)]
    rows = {"s": states, "kind": [state.split()[0].replace("other", "none of these") for state in states]}
    rows["total"] = [5 if state.startswith("Invoice") else None for state in states]
    thresholds = fitted(client, kinds, rows, **{"member": "kind", "Invoice.total": "total"})
    table = client.annotate(pl.DataFrame({"s": list(members)}), kinds, state="s")
    assert thresholds.accepts(table, "member").to_list() == [True, True, True]
    assert thresholds.accepts(table, "Invoice.total").to_list() == [True, False, False]
    assert not thresholds.accepts(client.extract("Letter", kinds), "Invoice.total")
    assert caplog.records == []


@pytest.mark.parametrize(("noes", "yeses", "more"), [(59, 58, 14), (59, 59, 13), (170, 30, 42)])
def test_a_side_that_cannot_pass_takes_no_share_of_the_risk_and_says_what_it_needs(noes, yeses, more):
    client, questions = FakeServer({"q": lambda state: state.startswith("yes")}).client(), {"q": so.Noul()}
    rows = {"s": numbered(noes, "no") + numbered(yeses, "yes"), "y": [False] * noes + [True] * yeses}
    thresholds = fitted(client, questions, rows, 0.95, q="y")
    assert [thresholds.accepts(client.ask(state, questions), "q") for state in ("no", "yes")] == [True, False]
    assert thresholds.reasons["q"].startswith("For a yes") and f"at least {more} more" in thresholds.reasons["q"]
    rows = {"s": rows["s"] + numbered(13, "no more") + numbered(more, "yes more"), "y": rows["y"] + [False] * 13}
    rows["y"] += [True] * more
    assert fitted(client, questions, rows, 0.95, q="y").reasons == {}


@pytest.mark.parametrize("seed", range(10))
def test_the_precision_that_rows_are_said_to_support_gives_a_threshold(seed):
    luck, questions = random.Random(seed), {"q": so.Noul()}
    states = numbered(luck.randint(70, 200), "no") + numbered(luck.randint(25, 58), "yes")
    frame = pd.DataFrame({"s": states, "y": [state.startswith("yes") != (luck.random() < 0.06) for state in states]})
    client = FakeServer({"q": lambda state: state.startswith("yes")}).client()
    report = client.evaluate(frame, questions, state="s", labels={"q": "y"}, progress=False)
    supported = float(report.thresholds(0.95).reasons["q"].partition("support a precision of ")[2].partition(",")[0])
    assert report.thresholds(supported).accepts(client.ask("no", questions), "q")


def test_printed_thresholds_have_their_digits_and_their_distinct_rows():
    thresholds = fitted(FakeServer({"q": 0.9996}).client(), {"q": so.Noul()}, {"s": ["same"] * 59, "y": True}, q="y")
    assert "from 0.9996, which accepts 100% of 59 rows (1 distinct)" in str(thresholds)


def test_a_side_that_no_labelled_row_had_is_among_the_reasons():
    thresholds = fitted(FakeServer({"q": False}).client(), {"q": so.Noul()}, {"s": numbered(50), "y": False}, q="y")
    assert thresholds.reasons == {"q": "For a yes: no labelled row got that answer."}


def test_a_members_decision_is_wrong_in_a_row_of_another_member():
    client = FakeServer({"member": "Letter", "Letter.tone": "kind"}).client()
    frame = pd.DataFrame({"s": numbered(3), "is": ["Letter", "Letter", "Invoice"], "tone": ["kind", None, None]})
    report = client.evaluate(frame, Invoice | Letter, state="s", labels={"member": "is", "Letter.tone": "tone"})
    assert report["Letter.tone"].counts == {"correct": 1, "wrong": 1, "failed": 0}


@pytest.mark.parametrize(
    ("answered_by", "setup", "is_accepted"),
    [
        ("one/unknown", {"names_model": False}, True),
        ("one/unknown", {}, False),
        ("one/m", {"names_model": False}, False),
        ("acme/eu/m", {"provider": "acme/eu"}, True),
        ("acme/eu/m", {"provider": "acme", "model": "eu/m"}, True),
        ("acme/eu/m", {"provider": "acme"}, False),
    ],
)
def test_thresholds_of_format_1_accept_whom_they_did(answered_by, setup, is_accepted):
    stored = Setup(("noul",)).thresholds().to_dict() | {"format": 1}
    for fit in stored["questions"]["noul"]["fits"]:
        fit["answered_by"] = answered_by
        del fit["origin"]
    setup = Setup(("noul",), **setup)
    response = setup.client().ask("has 0.99", setup.questions)
    assert so.Thresholds.from_dict(stored, setup.questions).accepts(response, "noul") is is_accepted
