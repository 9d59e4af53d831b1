"""A stored table gives the report that `evaluate` gives, or else an error."""

import datetime as dt
import enum
import io
import random
from decimal import Decimal
from typing import Literal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import BaseModel, Field, create_model, field_validator

import systemone as so
from systemone.testing import MISSING, FakeServer, Scripted

DAYS = [dt.date(2026, 3, 14), dt.date(2026, 4, 1)]
ZONE = dt.timezone(dt.timedelta(hours=2))


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


class Line(BaseModel):
    item: str
    day: dt.date | None
    amount: Decimal | None = Field(decimal_places=2)
    count: int | None


def lines(*amounts):
    return [
        {"item": "Lamp", "day": day, "amount": amount, "count": amount and 2}
        for day, amount in zip([*DAYS, None], amounts, strict=False)
    ]


ROWS = [lines(12.5), lines(12.5, None, 7.25), lines(3.0, 4.1), []]
ROW_FIELDS = {"item": so.Text(), "day": so.Date(), "amount": so.Number(decimals=2), "count": so.Number(integer=True)}
MOMENTS = [dt.datetime(2026, 3, 14, 9, 30), dt.datetime(2026, 3, 14, 9, 30, tzinfo=ZONE), None]

# Each field: its question, its annotation in a model, and the values that it may have.
FIELDS = {
    "spam": (so.Noul("Spam?"), bool, [True, False]),
    "paid": (None, bool | None, [True, False, None]),
    "team": (so.Choice("Team?", Team), Team, list(Team)),
    "desk": (None, Literal["1", "2"] | None, ["1", "2", None]),
    "level": (so.Score("How bad?", ["low", "mid", "high"]), None, [0, 1, 2]),
    "path": (
        so.Taxonomy("Where?", {"Pets": ["Dogs", "Cats"], "Home": ["Rugs"]}),
        None,
        [("Pets", "Dogs"), ("Home", "Rugs")],
    ),
    "tags": (None, set[Literal["red", "blue"]], [{"red"}, {"red", "blue"}, set()]),
    "name": (so.Text(), str, ["Ann", "Bob, Jr.", None]),
    "total": (so.Number(decimals=2), Decimal | None, [12.5, 1234.56, None]),
    "units": (so.Number(integer=True), int | None, [3, 4000, None]),
    "due": (so.Date(), dt.date | None, [*DAYS, None]),
    "hour": (so.Time(), dt.time | None, [dt.time(9, 30), dt.time(17), None]),
    "sent": (so.DateTime(), dt.datetime | None, MOMENTS),
    "worth": (so.Estimate(min=0, max=1000), None, [10.5, 200.0]),
    "codes": (so.List(), list[str], [["Ann"], ["Ann", "Bob, Jr."], []]),
    "dates": (so.List(items="date"), list[dt.date], [DAYS, DAYS[:1], []]),
    "sums": (so.List(items="number"), list[float], [[1.5, 20.0], [3.25], []]),
    "lines": (so.Records("Lines", ROW_FIELDS), list[Line], ROWS),
}


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)), **options)


def through_parquet(table, read):
    file = io.BytesIO()
    if isinstance(table, pd.DataFrame):
        table.to_parquet(file)
    elif isinstance(table, pl.DataFrame):
        table.write_parquet(file)
    else:
        pq.write_table(table, file)
    return read(io.BytesIO(file.getvalue()))


def stored_forms(table):
    yield table
    for read in (pd.read_parquet, pl.read_parquet, pq.read_table):
        yield through_parquet(table, read)
    as_pandas = through_parquet(table, pd.read_parquet)
    for frame in (as_pandas, table) if isinstance(table, pd.DataFrame) else (as_pandas,):
        yield through_csv(frame)
        yield through_csv(frame, dtype=str, keep_default_na=False)
    yield pl.read_csv(io.StringIO(as_pandas.to_csv(index=False)))


def figures(report):
    def of(question):
        parts = vars(question).copy()
        parts["fields"] = {name: of(field) for name, field in question.fields.items()}
        return {name: part for name, part in parts.items() if not name.startswith("_")}

    def without_distinct(data):
        if isinstance(data, dict):
            return {name: without_distinct(part) for name, part in data.items() if name != "distinct"}
        return list(map(without_distinct, data)) if isinstance(data, list) else data

    thresholds = without_distinct(report.thresholds(0.5).to_dict())
    return {name: of(question) for name, question in report.items()}, of(report.overall), thresholds


def label_for(value):
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, tuple):
        return " > ".join(value)
    if isinstance(value, list | set):
        return repr(list(value))
    return None if value is None else str(value)


def drawn_run(luck):
    """Return a client, its questions, and the columns of a labelled frame."""
    is_model = luck.random() < 0.5
    names = luck.sample([name for name, field in FIELDS.items() if field[is_model] is not None], luck.randint(1, 5))
    questions = {name: FIELDS[name][0] for name in names}
    if is_model:
        questions = create_model("Form", **{name: (FIELDS[name][1], ...) for name in names})
    states = [luck.choice([f"row {index}"] * 18 + ["row 0", ""]) for index in range(60)]
    scripts, columns = {}, {"state": states}
    for state in dict.fromkeys(states):
        scripts[state] = {name: Scripted(luck.choice(FIELDS[name][2]), luck.choice([0.7, 0.9, 1])) for name in names}
    for name in names:
        right = [scripts[state][name].value for state in states]
        truth = [luck.choice([value] * 8 + [None, *FIELDS[name][2]]) for value in right]
        columns[f"true {name}"] = [
            label_for(value) if state else None for state, value in zip(states, truth, strict=True)
        ]
    for state in luck.sample(list(scripts), 4):
        scripts[state] = dict.fromkeys([*names, "tags.red", "tags.blue"], MISSING)
    server = FakeServer(scripts.get)
    client = server.client(retries=0)
    if luck.random() < 0.3:
        client = client.with_fallback(FakeServer(lambda _: scripts[states[-1] or states[-2]], model="spare").client())
    return client, questions, columns


@pytest.mark.parametrize("seed", [*range(14), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(14, 200))])
def test_a_stored_table_gives_what_evaluate_gives(seed):
    luck = random.Random(seed)
    client, questions, columns = drawn_run(luck)
    frame = luck.choice([pd.DataFrame, pl.DataFrame, pa.table])(columns)
    options = {"labels": {name.removeprefix("true "): name for name in columns if name != "state"}}
    options["prefix"] = luck.choice(["", "ai_"])
    live = client.evaluate(frame, questions, state="state", progress=False, **options)
    expected = figures(live)
    for table in stored_forms(live.table):
        report = so.Report.from_table(table, questions, **options)
        assert figures(report) == expected
        assert all(change.difference == 0 for change in report.compare(live).values())
        assert not report.latency and "rows, answered by" in repr(report) and report._repr_html_()


def annotated(script, questions, rows=3, **options):
    frame = pd.DataFrame({"state": [f"row {index}" for index in range(rows)]})
    return FakeServer(script).client().annotate(frame, questions, state="state", progress=False, **options)


def test_a_union_is_scored_as_evaluate_scores_it():
    class Bill(BaseModel):
        total: Decimal | None
        kind: Literal["a", "b"] | None

    class Note(BaseModel):
        text: str

    answers = [Bill(total=5, kind="a"), Note(text="Hi"), Bill(total=None, kind=None), Bill(total=7, kind="b")]
    truth = {"member": ["Bill", "Note", "Bill", "Note"], "Bill.total": [5, None, None, None]}
    truth |= {"Bill.kind": ["a", None, None, None], "Note.text": [None, "Hi", None, "Yo"]}
    frame = pd.DataFrame({"state": list("0123")} | {f"true {name}": cells for name, cells in truth.items()})
    labels = {name: f"true {name}" for name in truth}
    client = FakeServer(lambda state: answers[int(state)]).client()
    live = client.evaluate(frame, Bill | Note, state="state", labels=labels, progress=False)
    assert live["Bill.kind"].counts == {"correct": 2, "wrong": 1, "failed": 0}
    assert figures(so.Report.from_table(through_csv(live.table), Bill | Note, labels=labels)) == figures(live)


def test_a_match_function_gets_the_values_that_evaluate_gives_it():
    class Form(BaseModel):
        team: Team
        total: Decimal = Field(decimal_places=2)
        due: dt.date
        sent: dt.datetime
        tags: set[Team]

        @field_validator("total")
        @classmethod
        def negated(cls, total):
            return -total

    script = {"team": Team.BILLING, "total": 12.1, "due": DAYS[0], "sent": MOMENTS[1], "tags": {Team.SHIPPING}}
    table = through_csv(annotated(script, Form, rows=1)).assign(label="x")
    seen = []
    match = dict.fromkeys(script, lambda value, label: seen.append(value) is None)
    so.Report.from_table(table, Form, labels=dict.fromkeys(script, "label"), match=match)
    assert seen == list((script | {"total": Decimal("-12.10")}).values())
    assert seen[3].utcoffset() == dt.timedelta(hours=2)


TEXT = {"code": so.Text("Which code?")}


@pytest.mark.parametrize(
    ("answer", "change", "questions", "said"),
    [
        ("007", through_csv, TEXT, "dtype=str"),
        ("NA", through_csv, TEXT, "keep_default_na"),
        ("a", lambda table: table, {"code": so.Text("Which number?")}, "another wording"),
        ("a", lambda table: table.drop(columns="code"), TEXT, "no column 'code'"),
        ("a", lambda table: through_csv(table, sep=";"), TEXT, "Its columns are .'state,code"),
        ("a", lambda table: table.reindex(range(4)), TEXT, "row 3 .* neither answers nor an error"),
        ("a", lambda table: table.add_prefix("ai_").assign(origins=None), TEXT, "Pass prefix='ai_'"),
    ],
)
def test_what_a_table_does_not_hold_exactly_is_refused(answer, change, questions, said):
    table = change(annotated({"code": answer}, TEXT)).assign(truth=answer)
    with pytest.raises(so.InvalidRequestError, match=said):
        so.Report.from_table(table, questions, labels={"code": "truth"})


def test_an_answer_is_never_its_own_label():
    table = annotated({"code": "a", "team": "billing"}, TEXT | {"team": FIELDS["team"][0]})
    with pytest.raises(so.InvalidRequestError, match="column of their own"):
        so.Report.from_table(table, TEXT, labels={"code": "code"})
    table.loc[0, "team"] = "shipping"
    assert so.Report.from_table(table, {"team": FIELDS["team"][0]}, labels={"team": "team"})["team"].mistakes == [0]


def test_usage_is_summed_if_the_table_has_it():
    table = annotated({"code": "a"}, TEXT, include=["usage"]).assign(truth="a")
    assert so.Report.from_table(table, TEXT, labels={"code": "truth"}).usage.input_tokens == table.input_tokens.sum()
    assert so.Report.from_table(table.drop(columns="output_tokens"), TEXT, labels={"code": "truth"}).usage == so.Usage()


@pytest.mark.parametrize("name", ["codes", "dates", "sums", "lines"])
def test_annotates_own_cells_are_labels_after_any_file(name):
    question, _, values = FIELDS[name]
    client = FakeServer({name: lambda state: values[int(state[-1])]}).client()
    table = client.annotate(
        pd.DataFrame({"s": ["row 0", "row 1", "row 2"]}), {name: question}, state="s", progress=False
    )
    for stored in stored_forms(table):
        report = client.evaluate(
            stored, {name: question}, state="s", labels={name: name}, prefix="new_", progress=False
        )
        assert report[name].accuracy == 1


def test_a_models_decision_that_was_corrected_in_place_is_refused():
    form = create_model("Form", team=(Team, ...))
    table = annotated({"team": Team.BILLING}, form).assign(team="shipping", truth="shipping")
    with pytest.raises(so.InvalidRequestError, match="another answer in 'team' than in its origins"):
        so.Report.from_table(table, form, labels={"team": "truth"})


def test_a_function_that_no_longer_gives_a_rows_questions_is_refused():
    table = annotated({"code": "a"}, lambda row: TEXT).assign(truth="a")
    assert so.Report.from_table(table, lambda row: TEXT, labels={"code": "truth"})["code"].accuracy == 1
    with pytest.raises(so.InvalidRequestError, match="gives no questions for row 0"):
        so.Report.from_table(table, lambda row: {"code": so.Choice("?", [])}, labels={"code": "truth"})


def test_tables_of_different_rows_are_not_compared():
    table = annotated({"code": "a"}, TEXT).assign(truth="a")
    one, other = (so.Report.from_table(table.assign(code_notes=text), TEXT, labels={"code": "truth"}) for text in "xy")
    with pytest.raises(so.InvalidRequestError, match="different rows"):
        one.compare(other)


def test_a_sheets_empty_line_is_left_out():
    table = annotated({"code": "a"}, TEXT).assign(truth="a").reindex(range(4))
    report = so.Report.from_table(table, TEXT, labels={"code": "truth"})["code"]
    assert (report.accuracy, report.left_out) == (1, 1)
