"""Each column behaves as its library's users expect."""

import ast
import datetime as dt
import io
import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tables import as_arrow, column

import systemone as so
from systemone.testing import FakeServer, Scripted

AMOUNTS = [19.99, 0.1, 1234567.89, 0.29, 57.7]
DAY = dt.date(2026, 3, 1)


def annotated(frame, question, answer, **options):
    return FakeServer({"x": answer}).client().annotate(frame, {"x": question}, state="text", progress=False, **options)


def amounts(make_frame, numbers=AMOUNTS, decimals=2):
    return annotated(make_frame({"text": list(map(str, numbers))}), so.Number(decimals=decimals), Decimal)


def test_pandas_amounts_compare_add_and_average():
    table = amounts(pd.DataFrame)
    assert (table["x"].dtype, (table["x"] == AMOUNTS).all()) == ("Float64", True)
    assert (table["x"] + table["x"]).tolist() == [2 * amount for amount in AMOUNTS]
    assert amounts(pd.DataFrame, [1, 2], decimals=0)["x"].mean() == 1.5
    assert len(table.merge(pd.DataFrame({"x": AMOUNTS}), on="x")) == len(table.groupby("x")) == 5


def test_polars_and_arrow_amounts_stay_decimal_and_can_be_multiplied():
    in_polars, in_arrow = amounts(pl.DataFrame)["x"], amounts(pa.table)["x"]
    assert in_polars.sum() == pc.sum(in_arrow).as_py() == Decimal("1234645.97")
    assert (in_polars * 3)[0] == pc.multiply(in_arrow, 3)[0].as_py() == Decimal("59.97")
    assert pc.multiply(in_arrow, in_arrow)[1].as_py() == (in_polars * in_polars)[1] == Decimal("0.01")


def test_an_amount_that_its_column_cannot_hold_is_that_rows_error(make_frame):
    table = amounts(make_frame, [1, 2**53 + 1, 10**30 + 1])
    assert [error is None for error in column(table, "error")] == [True, make_frame is not pd.DataFrame, False]


def test_a_pandas_date_is_a_timestamp():
    table = annotated(pd.DataFrame({"text": ["a"]}), so.Date(), DAY)
    assert (table["x"] == pd.Timestamp(DAY)).all() and table["x"].dt.month.tolist() == [3]
    assert len(table.merge(pd.DataFrame({"x": pd.to_datetime(["2026-03-01"])}), on="x")) == 1


EVERY_KIND = {
    "noul": (so.Noul(), True),
    "choice": (so.Choice("?", ["a", "b"]), "a"),
    "count": (so.Number(integer=True), 3),
    "amount": (so.Number(decimals=2), 1.1),
    "day": (so.Date(), DAY),
    "hour": (so.Time(), dt.time(14, 30)),
    "at": (so.DateTime(), dt.datetime(2026, 3, 1, 14, 30, tzinfo=dt.UTC)),
    "numbers": (so.List(items="number"), [1234567.891234 + index for index in range(2000)]),
    "days": (so.List(items="date"), [DAY]),
    "box": (so.Box(), so.BoxCoordinates(0, 1, 0, 1)),
    "lines": (so.Records("?", {"n": so.Number(decimals=2)}), [{"n": 1.1}]),
}


def test_a_pandas_table_survives_csv_json_and_parquet():
    server = FakeServer({name: answer for name, (_, answer) in EVERY_KIND.items()})
    questions = {name: question for name, (question, _) in EVERY_KIND.items()}
    frame = pd.DataFrame({"text": ["a", None]})
    table = server.client().annotate(frame, questions, state="text", include=["span", "probabilities", "usage"])
    from_csv = pd.read_csv(io.StringIO(table.to_csv()))
    assert ast.literal_eval(from_csv["numbers"][0]) == EVERY_KIND["numbers"][1]
    assert from_csv.loc[0, ["amount", "day", "hour"]].tolist() == [1.1, "2026-03-01", "14:30:00"]
    good, failed = json.loads(table.to_json(orient="records", date_format="iso"))
    assert (good["day"][:10], good["hour"], good["lines"], failed["day"]) == (
        "2026-03-01",
        "14:30:00",
        [{"n": 1.1}],
        None,
    )
    assert as_arrow(pd.read_parquet(io.BytesIO(table.to_parquet()))).to_pylist() == as_arrow(table).to_pylist()


def test_evidence_and_cost_are_included_on_request(make_frame):
    server = FakeServer({"team": Scripted("b", 0.5), "who": "Ann", "all": ["Ann"]}, truncated=True)
    questions = {"team": so.Choice("?", ["a", "b"]), "who": so.Text(), "all": so.List()}
    include = ["model", "answered_by", "usage", "probabilities", "span", "p_null"]
    client = server.client(allow_truncation=True)
    table = client.annotate(make_frame({"text": ["by Ann"] * 2}), questions, state="text", include=include)
    first, repeat = as_arrow(table).to_pylist()
    span = {"start": 3, "end": 6, "text": "Ann"}
    expected = {
        "team_probabilities": {"a": 0.25, "b": 0.75},
        "team_answered_by": "custom/fake (truncated)",
        "who_span": span,
        "who_p_null": 0,
        "all_span": [span],
        "model": "fake",
        "input_tokens": 2,
        "output_tokens": 3,
        "cost": None,
        "truncated": True,
    }
    assert {name: first[name] for name in expected} == expected
    assert repeat == first | {"input_tokens": 0, "output_tokens": 0, "cost": 0}


def test_a_failed_rows_usage_is_counted():
    table = annotated(pl.DataFrame({"text": ["a"]}), so.Noul(), {"type": "noul", "noul": 7}, include=["usage"])
    assert (table["input_tokens"][0], table["error"][0][:20]) == (1, "InvalidResponseError")


def test_an_unknown_include_is_refused():
    with pytest.raises(so.InvalidRequestError, match=r"include.*usage"):
        annotated(pl.DataFrame({"text": ["a"]}), so.Noul(), True, include=["cost"])
