"""Each row's own inputs, and runs that finish."""

import asyncio
import datetime as dt
import enum
import json
import weakref
from decimal import Decimal

import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from loopback import until
from support import ONE, PNG, URL, echo
from tables import as_arrow, column
from virtual import Model

import systemone as so
from systemone.testing import FakeServer


def test_each_input_may_be_a_function_of_the_row(fake_client, make_frame):
    server = FakeServer({"account": lambda state: state, "due": None})
    frame = make_frame({"text": ["A", "B"], "other": ["x", "y"], "sent": [dt.date(2026, 1, 2), None]})
    table = fake_client(server).annotate(
        frame,
        lambda row: {"account": so.Choice("?", [row["other"], row["text"].lower()]), "due": so.Date()},
        state=lambda row: row["text"].lower(),
        reference_date=lambda row: row["sent"],
        include=["probabilities"],
        concurrency=1,
    )
    assert column(table, "account") == ["a", "b"]
    assert column(table, "account_probabilities")[1][0] == {"option": "b", "probability": 1}
    assert [request.get("reference_date") for request in server.requests] == ["2026-01-02", None]


def test_map_gives_its_functions_the_item(fake_client):
    items = [("a", ["a", "b"]), ("c", []), ("d", ["d"])]
    client = fake_client(FakeServer({"q": lambda state: state}))
    outcomes = list(client.map(items, lambda item: {"q": so.Choice("?", item[1])}, state=lambda item: item[0]))
    assert [outcome.state for outcome in outcomes] == items
    assert [type(outcome.error) for outcome in outcomes] == [type(None), so.InvalidRequestError, type(None)]
    assert outcomes[2].value["q"].value == "d"


def test_scans_are_loaded_as_needed_and_a_corrupt_one_fails_only_its_row(fake_client):
    alive, most = weakref.WeakSet(), []

    def scan(row):
        alive.add(image := so.Image(b"junk" if row["n"] == 7 else PNG + bytes(row["n"])))
        most.append(len(alive))
        return image

    table = fake_client(FakeServer({"q": True})).annotate(
        pl.DataFrame({"n": range(200)}), ONE, state=scan, concurrency=4
    )
    assert table.filter(pl.col("error").is_not_null())["n"].to_list() == [7]
    assert max(most) <= 12


def test_another_exception_stops_the_run_with_its_rows(fake_client):
    client = fake_client(FakeServer({"q": True}))
    with pytest.raises(ZeroDivisionError) as caught:
        client.annotate(pl.DataFrame({"n": [1, 2, 0, 4]}), ONE, state=lambda row: str(1 / row["n"]))
    assert caught.value.partial["q"].to_list() == [True, True, None, None]


def test_a_row_whose_questions_have_other_types_is_an_error():
    server = FakeServer({"q": 1})
    table = server.client().annotate(
        pl.DataFrame({"text": ["a", "b"]}), lambda row: {"q": so.Number(integer=row["text"] == "a")}, state="text"
    )
    assert (table["q"].to_list(), len(server.requests)) == ([1, None], 1)
    assert "same names and types" in table["error"][1]


class Tag(enum.Enum):
    LATE = "late"
    BROKEN = "broken"


class Seller(pydantic.BaseModel):
    name: str


class Invoice(pydantic.BaseModel):
    total: Decimal = pydantic.Field(decimal_places=2, gt=0)
    wait: dt.timedelta
    tags: set[Tag]
    seller: Seller | None

    @pydantic.field_validator("seller")
    @classmethod
    def shout(cls, seller, info):
        return seller and Seller(name=seller.name.upper() + info.context)


INVOICES = FakeServer(
    lambda state: {
        "total": int(state),
        "wait": 60,
        "tags": {Tag.LATE},
        "seller": {"name": "bo"} if state == "5" else None,
    }
)


def test_a_model_gives_a_column_for_each_field_after_its_validators(fake_client, make_frame):
    table = fake_client(INVOICES).annotate(make_frame({"text": ["5", "-1", "6"]}), Invoice, state="text", context="!")
    good, invalid, plain = as_arrow(table).to_pylist()
    expected = {"total": 5, "wait": dt.timedelta(minutes=1), "tags": ["late"], "seller.name": "BO!", "tags.late_p": 1}
    assert {name: good[name] for name in expected} == expected
    assert (invalid["total"], invalid["error"][:15], plain["seller.name"]) == (None, "ExtractionError", None)


def test_map_fills_a_model(fake_client):
    *invalid, good = fake_client(INVOICES).map(["-1"] * 30 + ["5"], Invoice, context="")
    assert (good.value.seller, good.response["total"].value) == (Seller(name="BO"), 5)
    assert {outcome.error.fields for outcome in invalid} == {("total",)}


def test_a_blank_cell_is_a_row_error_and_is_not_sent(make_frame):
    server = FakeServer({"q": True})
    frame = make_frame({"a": ["", "  ", "x"], "b": [None, "\n", "y"]})
    for state in ("a", ["a", "b"]):
        assert column(server.client().annotate(frame, ONE, state=state), "q") == [None, None, True]
    assert len(server.requests) == 2


def test_nan_in_a_side_column_is_null(make_frame):
    server = FakeServer({"q": True})
    server.client().annotate(make_frame({"a": ["x"], "b": [float("nan")]}), ONE, state=["a", "b"])
    assert server.requests[0]["state"] == {"a": "x", "b": None}


@pytest.mark.parametrize(
    ("state", "sent"), [(("mail", "body"), "x"), ([("mail", "body"), ("n", "")], {"mail.body": "x", "n": 1})]
)
def test_a_multiindex_column_works(state, sent):
    server = FakeServer({"q": True})
    table = server.client().annotate(pd.DataFrame({("mail", "body"): ["x"], ("n", ""): [1]}), ONE, state=state)
    assert (server.requests[0]["state"], table["q"].tolist(), table["mail", "body"].tolist()) == (sent, [True], ["x"])


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("ms")])
@pytest.mark.parametrize(
    "convert", [pa.table, pl.from_arrow, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_a_date_past_9999_is_only_its_rows_error(convert, kind):
    days = pa.array([20_000, 4_000_000], pa.int32()).cast(pa.date32()).cast(kind)
    table = FakeServer({"q": True}).client().annotate(convert(pa.table({"day": days})), ONE, state=["day"])
    assert str(table["q"][0]) == "True"
    assert "9999" in str(table["error"][1])


def test_equal_rows_are_paid_for_once(fake_client, make_frame):
    server = FakeServer({"q": lambda state: state == "a"})
    table = fake_client(server).annotate(make_frame({"text": ["a", "b"] * 100}), ONE, state="text")
    assert (column(table, "q"), len(server.requests)) == ([True, False] * 100, 2)


def test_equal_requests_in_flight_together_are_paid_for_once_with_a_cache(connect, server, tmp_path):
    async def slowly(exchange):
        await asyncio.sleep(0.05)
        exchange.respond()

    server.handler = slowly
    outcomes = list(connect(url=server.url, model="m", cache=tmp_path / "cache").map(list("ab" * 8), ONE))
    assert ([outcome.response.model for outcome in outcomes], sorted(server.states)) == (list("ab" * 8), ["a", "b"])


def test_if_the_first_of_equal_requests_is_cancelled_one_other_takes_its_place(clock, tmp_path):
    model = Model(clock, latency=1)
    client = model.client(cache=tmp_path / "cache")

    async def work():
        first, *others = [asyncio.create_task(client.ask("s", ONE)) for _ in range(9)]
        await asyncio.sleep(0.5)
        first.cancel()
        return await asyncio.gather(*others)

    assert (len(clock.run(work())), len(model.sent)) == (8, 2)


def test_a_row_that_hangs_holds_up_no_other(connect, server):
    async def handler(exchange):
        await until(lambda: exchange.state != "0" or len(server.states) == 300)
        exchange.respond()

    server.handler = handler
    frame = pl.DataFrame({"text": list(map(str, range(300)))})
    assert connect(url=server.url, model="m").annotate(frame, ONE, state="text")["q"].sum() == 300


def bad_rows(make_client, bad, status, body=None, **options):
    def respond(request):
        sent.append(int(json.loads(request.content)["state"]))
        return httpx.Response(status, json=body) if sent[-1] in bad else echo(request)

    sent = []
    return make_client(url=URL, model="m", retries=0, transport=httpx.MockTransport(respond), **options), sent


@pytest.mark.parametrize("status", [400, 406, 500])
@pytest.mark.parametrize("bad", [range(25), range(60, 85), range(125, 150), range(3, 140)], ids=str)
def test_bad_rows_never_block_a_data_set_or_its_rerun(make_client, tmp_path, bad, status):
    client, sent = bad_rows(make_client, bad, status, cache=tmp_path / "cache")
    frame = pl.DataFrame({"text": list(map(str, range(150)))})
    first, again = (client.annotate(frame, ONE, state="text", concurrency=4) for _ in range(2))
    assert first.equals(again)
    assert first["q"].is_null().arg_true().to_list() == list(bad)
    assert len(sent) <= 150 + len(bad) + 8


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize("bad", [range(30), range(40, 200)], ids=str)
def test_map_gets_past_bad_rows_in_order(make_client, source, bad):
    client, _ = bad_rows(make_client, bad, 500)
    outcomes = client.map(source(list(map(str, range(220)))), ONE, concurrency=4)
    assert [(outcome.index, outcome.error is not None) for outcome in outcomes] == [(n, n in bad) for n in range(220)]


@pytest.mark.parametrize("source", [list, iter])
def test_an_outage_stops_a_run_promptly_even_among_cached_rows(make_client, tmp_path, source):
    down = set()
    client, sent = bad_rows(make_client, down, 503, cache=tmp_path / "cache")
    list(client.map(map(str, range(0, 1000, 2)), ONE))
    down.update(range(1000))
    with pytest.raises(so.ServerError, match="one after another"):
        list(client.map(source(list(map(str, range(1000)))), ONE, concurrency=4))
    assert len(sent) - 500 <= 32


def test_a_moderation_403_on_the_first_row_is_that_rows_error(make_client):
    client, _ = bad_rows(make_client, [0], 403, {"error": {"code": 403, "metadata": {"flagged_input": "..."}}})
    assert [outcome.error is None for outcome in client.map(["0", "1"], ONE, concurrency=1)] == [False, True]


def test_a_second_ctrl_c_loses_no_row(monkeypatch):
    def interrupt(*arguments, **options):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def state(row):
        if row["text"] == "c":
            monkeypatch.setattr(pa, "table", interrupt)
            raise KeyboardInterrupt
        return row["text"]

    client = FakeServer({"q": True}).client()
    with pytest.raises(KeyboardInterrupt) as caught:
        client.annotate(pl.DataFrame({"text": list("abc")}), ONE, state=state, concurrency=1)
    assert isinstance(caught.value.__context__, KeyboardInterrupt)
    assert client.partial["q"].to_list() == [True, True, None]


def test_a_paused_run_does_not_hold_up_an_equal_call(clock, tmp_path):
    client = Model(clock).client(cache=tmp_path / "cache", rate=1, timeout=5)

    async def work():
        outcomes = client.map(list("abcdef"), ONE)
        await anext(outcomes)
        response = await client.ask("f", ONE)
        await outcomes.aclose()
        return response

    assert clock.run(work())["q"].value


def test_equal_rows_are_paid_for_once_however_long_they_queue(clock, tmp_path):
    model = Model(clock)
    client = model.client(cache=tmp_path / "cache", rate=1, timeout=1)

    async def work():
        return [outcome.value async for outcome in client.map(list("abcdzzzz"), ONE)]

    assert (len(clock.run(work())), len(model.sent)) == (8, 5)


def test_a_source_that_is_cancelled_ends_the_run(clock):
    async def feed():
        yield "a"
        raise asyncio.CancelledError

    async def work():
        async with asyncio.timeout(100):
            return [outcome async for outcome in Model(clock).client().map(feed(), ONE)]

    with pytest.raises(asyncio.CancelledError):
        clock.run(work())


@pytest.mark.parametrize("builder", [so.Choice, so.Pick, so.Taxonomy, so.Score])
def test_a_frame_is_not_taken_for_its_column_names(builder):
    with pytest.raises(so.InvalidRequestError, match="DataFrame"):
        builder("?", pd.DataFrame({"code": ["1"], "name": ["Meals"]}))


def test_a_runs_usage_has_the_row_that_was_asked_again_to_see_whether_the_model_is_up(make_client):
    client, sent = bad_rows(make_client, range(40, 100), 500)
    outcomes = list(client.map(map(str, range(150)), ONE, concurrency=4))
    billed = [number for number in sent if not 40 <= number < 100]
    assert len(billed) > len(set(billed))
    assert sum(len(outcome.replies) for outcome in outcomes) == len(billed)
