"""annotate, on each kind of frame."""

import asyncio
import contextlib
import datetime as dt
import json
import os
import pickle
import pickletools
import signal
import sqlite3
from decimal import Decimal

import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import BOX, Team
from support import ONE, URL, YES, choice, echo, estimate, listing, reply, score, spread, value
from tables import as_arrow

import systemone as so
from systemone.testing import FakeServer

DAY = dt.date(2026, 3, 1)
CASES = {
    "spam": (so.Noul(), YES, True),
    "team": (so.Choice("?", Team), choice("billing", {"billing": 1, "shipping": 0}), "billing"),
    "level": (so.Score("?", ["a", "b"]), score(1, [0, 1]), 1.0),
    "stamp": (so.Box(), BOX, BOX["box"]),
    "name": (so.Text(), value("text", None), None),
    "count": (so.Number(integer=True), value("number", 2**60 + 1), 2**60 + 1),
    "paid": (so.Number(decimals=2), value("number", 1.1), Decimal("1.10")),
    "day": (so.Date(), value("date", "2026-03-01"), DAY),
    "hour": (so.Time(), value("time", "14:30"), dt.time(14, 30)),
    "at": (so.DateTime(), value("datetime", "2026-03-01T14:30"), dt.datetime(2026, 3, 1, 14, 30)),
    "wait": (so.Duration(), value("duration", 1.5), 1.5),
    "days": (so.List(items="date"), listing(["2026-03-01"]), [DAY]),
    "due": (so.Estimate(min=DAY, max="2027-01-01"), estimate(*["2026-03-01"] * 3), DAY),
    "sales": (so.Forecast(min=0, max=9, horizon=1), {"type": "forecast", "steps": [spread(1, 2, 3)]}, [2.0]),
    "mood": (so.Extension("a:b"), {"type": "a:b"}, '{"type": "a:b"}'),
}
QUESTIONS = {name: case[0] for name, case in CASES.items()}


def test_every_type_gets_real_columns_even_when_empty_or_failed(client, httpx_mock, make_frame):
    httpx_mock.add_response(json=reply({name: case[1] for name, case in CASES.items()}))
    frame = make_frame({"body": ["text", None]})
    table, failed, empty = (client.annotate(part, QUESTIONS, state="body") for part in (frame, frame[1:], frame[:0]))
    assert type(table) is type(frame)
    assert as_arrow(frame).column_names == ["body"]
    good, bad = as_arrow(table).to_pylist()
    expected = {name: case[2] for name, case in CASES.items()}
    if make_frame is pd.DataFrame:
        midnight = dt.datetime(2026, 3, 1)
        expected |= {"paid": 1.1, "day": midnight, "days": [midnight], "due": midnight}
    assert {name: good[name] for name in CASES} == expected
    assert (good["spam_p"], good["team_confidence"], good["due_p90"], good["error"]) == (0.9, 0.7, good["due"], None)
    assert not {"spam_confidence", "due_confidence", "sales_confidence", "mood_confidence"} & good.keys()
    assert bad.pop("error").startswith("InvalidRequestError: state")
    assert set(bad.values()) == {None}
    if make_frame is pd.DataFrame:
        assert list(failed.dtypes) == list(empty.dtypes) == list(table.dtypes)
    else:
        types = as_arrow(table).schema.types
        assert as_arrow(failed).schema.types == as_arrow(empty).schema.types == types
        assert {pa.bool_(), pa.int64(), pa.decimal128(18, 2), pa.date32()} <= set(types)


def test_pandas_keeps_its_index_and_has_nullable_types(client, httpx_mock):
    def respond(request):
        number = int(json.loads(request.content)["state"])
        return httpx.Response(200, json=reply({"n": value("number", number or None), "q": YES}))

    httpx_mock.add_callback(respond, is_reusable=True)
    frame = pd.DataFrame({0: ["3", "0", "1", "9" * 30]}, index=pd.Index([2, 2, 0, 1], name="id"))
    table = client.annotate(frame, {"n": so.Number(integer=True), **ONE}, state=0)
    assert table.index.equals(frame.index)
    assert table["n"].tolist() == [3, pd.NA, 1, pd.NA]
    assert (table["n"].dtype, table["q"].dtype) == ("Int64", "boolean")
    assert table["error"].isna().tolist() == [True, True, True, False]


def test_several_columns_are_one_state_with_nulls(client, httpx_mock, make_frame):
    httpx_mock.add_callback(echo, is_reusable=True)
    frame = make_frame({"subject": ["Hi", None, None], "total": [None, 1.5, None], "private": ["x", "y", "z"]})
    table = as_arrow(client.annotate(frame, ONE, state=["subject", "total"], concurrency=1))
    states = [json.loads(request.content)["state"] for request in httpx_mock.get_requests()]
    assert states == [{"subject": "Hi", "total": None}, {"subject": None, "total": 1.5}]
    assert table["q"].to_pylist() == [True, True, None]


def test_an_offset_is_neither_lost_nor_invented(make_frame):
    moments = ["2026-03-01T14:30+02:00", "2026-03-01T14:30", "9999-12-31T23:30-02:00"]
    client = FakeServer({"at": lambda state: state}).client()
    table = as_arrow(client.annotate(make_frame({"body": moments}), {"at": so.DateTime()}, state="body"))
    assert table["at"].to_pylist() == [dt.datetime(2026, 3, 1, 14, 30)] * 2 + [dt.datetime(9999, 12, 31, 23, 30)]
    assert table["at_utc"].to_pylist() == [dt.datetime(2026, 3, 1, 12, 30, tzinfo=dt.UTC), None, None]
    assert "does not fit" in table["error"][2].as_py()


@pytest.mark.parametrize(
    ("frame", "questions", "state", "message"),
    [
        (pd.DataFrame({"body": ["a"], "q_p": [1]}), ONE, "body", "'q_p'.*prefix="),
        (pd.DataFrame({"body": ["a"], "error": [1]}), ONE, "body", "'error'.*prefix="),
        (pd.DataFrame({"body": ["a"]}), {"error": so.Noul()}, "body", "Rename"),
        (pd.DataFrame({"body": ["a"]}), ONE, "bdoy", "'body'"),
        (pd.DataFrame([["a", "b"]], columns=["body", "body"]), ONE, "body", "distinct"),
        (pl.LazyFrame({"body": ["a"]}), ONE, "body", "in memory"),
        (["a"], ONE, "body", "list"),
    ],
)
def test_what_cannot_work_is_refused_before_sending(client, frame, questions, state, message):
    with pytest.raises(so.InvalidRequestError, match=message):
        client.annotate(frame, questions, state=state)


def test_a_prefix_avoids_a_clash_and_progress_is_on(client, httpx_mock, capsys):
    httpx_mock.add_callback(echo)
    table = client.annotate(pd.DataFrame({"q": ["a"], "error": [1]}), ONE, state="q", prefix="ai_")
    assert list(table.columns) == ["q", "error", "ai_q", "ai_q_p", "ai_answered_by", "ai_origins", "ai_error"]
    assert "1/1" in capsys.readouterr().err


def test_an_interrupt_loses_no_finished_row(connect, server):
    async def handler(exchange):
        if exchange.state == "d":  # by now b and c have finished, behind a, which has not
            os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(60 if exchange.state in "ad" else 0)
        exchange.respond()

    server.handler = handler
    client = connect(url=server.url, model="m")
    with pytest.raises(KeyboardInterrupt):
        client.annotate(pd.DataFrame({"body": list("abcde")}), ONE, state="body", concurrency=2)
    partial = getattr(client, "client", client).partial
    assert partial["q"].tolist() == [pd.NA, True, True, pd.NA, pd.NA]
    assert partial["error"].notna().tolist() == [True, False, False, True, True]
    assert sorted(server.states) == list("abcd")


def test_a_stopped_run_says_where_its_rows_are(httpx_mock):
    httpx_mock.add_callback(echo)
    httpx_mock.add_response(status_code=402)
    client = so.Client(url=URL, model="m")
    with pytest.raises(so.BillingError, match=r"client\.partial"):
        client.annotate(pl.DataFrame({"body": list("abc")}), ONE, state="body", concurrency=1)
    assert client.partial["q"].to_list() == [True, None, None]


def test_finished_rows_are_kept_through_reruns_and_each_copy_has_its_own(httpx_mock):
    httpx_mock.add_callback(echo)
    httpx_mock.add_response(status_code=402, is_reusable=True)
    client, kept = so.Client(url=URL, model="m"), []
    for _ in range(2):
        with pytest.raises(so.BillingError) as caught:
            client.annotate(pl.DataFrame({"b": ["x", "y"]}), ONE, state="b", concurrency=1)
        kept.append(caught.value.partial["q"].to_list())
    assert kept == [[True, None], [None, None]]
    tenant = client.with_options(api_key="another")
    assert tenant.partial is None
    with pytest.raises(so.BillingError):
        tenant.annotate(pl.DataFrame({"b": ["z"]}), ONE, state="b")
    assert tenant.partial["b"].to_list() == ["z"]
    assert client.partial["q"].to_list() == [True, None]


def test_a_cache_that_cannot_be_written_loses_no_answer(tmp_path):
    client = FakeServer({"q": True}).client(cache=tmp_path / "cache")
    with contextlib.closing(sqlite3.connect(tmp_path / "cache")) as file:
        file.execute("CREATE TRIGGER full BEFORE INSERT ON replies BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    with pytest.raises(so.ConfigError, match="full"):
        client.annotate(pl.DataFrame({"b": ["x", "y"]}), ONE, state="b", concurrency=1)
    assert client.partial["q"].to_list() == [True, None]


def test_a_float32_is_sent_without_noise_and_an_index_can_name_the_columns():
    server, frame = FakeServer({"q": True}), pd.DataFrame({"a": [19.99], "b": [None]}, dtype="float32")
    server.client().annotate(frame, ONE, state=frame.columns)
    assert server.requests[0]["state"] == {"a": 19.99, "b": None}


@pytest.mark.parametrize("name", CASES)
def test_a_question_pickles_without_a_set_so_that_dask_can_hash_it(ask, name):
    question, answer, _ = CASES[name]
    pickled = pickle.dumps(question)
    assert "EMPTY_SET" not in {opcode.name for opcode, _, _ in pickletools.genops(pickled)}
    assert ask(pickle.loads(pickled), answer)[question].raw == answer


@pytest.mark.parametrize("rows", [0, 3])
def test_an_arrow_batch_comes_back_as_one(fake_client, rows):
    batch = pa.record_batch({"t": pa.array(list("abc")[:rows], pa.string())})
    annotated = fake_client(FakeServer({"q": True})).annotate(batch, {"q": so.Noul()}, state="t")
    assert type(annotated) is pa.RecordBatch and annotated["q"].to_pylist() == [True] * rows
