"""What is sent, and what is refused before sending."""

import base64
import dataclasses
import datetime as dt
import enum
import io
import math
import re
import subprocess
import sys
import uuid
from decimal import Decimal

import cloudpickle
import numpy as np
import PIL.Image
import pydantic
import pytest
from support import JPEG, OK, ONE, PNG, YES, reply, sent

import systemone as so


class Colour(enum.StrEnum):
    RED = "red"


class Twins(enum.Enum):
    A = 1
    B = "A"


class Order(pydantic.BaseModel):
    total: Decimal
    weight: float = 1.5


@dataclasses.dataclass
class Parcel:
    day: dt.date


CYCLE = []
CYCLE.append({"self": CYCLE})
DEEP = []
for _ in range(2000):
    DEEP = [DEEP]


@pytest.mark.parametrize(
    ("state", "wire"),
    [
        ("", ""),
        ({}, {}),
        ([], []),
        (Colour.RED, "red"),
        (np.str_("é"), "é"),
        (Order(total=Decimal("0.10")), {"total": "0.10", "weight": 1.5}),
        ((Parcel(dt.date(2026, 1, 2)), None, 10**30), [{"day": "2026-01-02"}, None, 10**30]),
        ({7: uuid.UUID(int=1), Colour.RED: Twins.A}, {"7": "00000000-0000-0000-0000-000000000001", "red": 1}),
        ([np.int64(3), np.float32(0.1), np.bool_(True), np.arange(2)], [3, 0.1, True, [0, 1]]),
        ([np.datetime64("2026-01-02T03:04", "ns"), dt.timedelta(hours=1)], ["2026-01-02T03:04:00.000000000", "PT1H"]),
    ],
)
def test_state_is_sent_faithfully(client, httpx_mock, state, wire):
    httpx_mock.add_response(json=OK)
    client.ask(state, ONE)
    assert sent(httpx_mock) == {"model": "m", "state": wire, "questions": {"q": ONE["q"].to_dict()}}


@pytest.mark.parametrize(
    ("state", "path"),
    [
        (None, "state"),
        (5, "state"),
        (Decimal(5), "state"),
        (b"bytes", "state"),
        ("half \ud83d", "state"),
        ({"rows": [{"t": math.inf}]}, "state.rows[0].t"),
        ({"rows": [np.float32("nan")]}, "state.rows[0]"),
        ([Order(total=1, weight=math.nan)], "state[0].weight"),
        ([Decimal("NaN")], "state[0]"),
        ([np.datetime64("NaT", "s")], "state[0]"),
        ({"a": ["\udc00"]}, "state.a[0]"),
        ({"a": {7: 1, "7": 2}}, "state.a"),
        ({"a": {(1, 2): 1}}, "state.a"),
        ({"tags": {"x"}}, "state.tags"),
        ({"key": pydantic.SecretStr("x")}, "state.key"),
        ([10**5000], "state[0]"),
        (CYCLE, "state[0].self"),
        (DEEP, "state" + "[0]" * 100),
        (f"See {so.Image(PNG)}", "state"),
    ],
    ids=lambda item: type(item).__name__,
)
def test_state_that_cannot_be_sent_is_refused_with_its_path(client, httpx_mock, state, path):
    with pytest.raises(so.InvalidRequestError, match=re.escape(path)) as caught:
        client.ask(state, ONE)
    assert caught.value.param == path
    assert not httpx_mock.get_requests()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: so.Choice("?", [str(n) for n in range(256)]), "criteria: .*255"),
        (lambda: so.Choice("?", []), "criteria: .*at least one"),
        (lambda: so.Choice("?"), "criteria: must be"),
        (lambda: so.Choice("?", "abc"), "criteria: .*not str"),
        (lambda: so.Choice("?", {"a", "b"}), "criteria: a set"),
        (lambda: so.Choice("?", ["a", "a"]), "two options"),
        (lambda: so.Choice("?", Twins), "two options"),
        (lambda: so.Choice("?", ["a", None]), r"criteria\[1\]"),
        (lambda: so.Score("?", ["x"] * 11), "criteria: .*10"),
        (lambda: so.Score("?", ["x", None]), r"criteria\[1\]"),
        (lambda: so.Score("?", "abc"), "criteria: .*not str"),
        (lambda: so.Score("?", {"0": "x"}), "not a mapping"),
        (lambda: so.Noul(5), "instructions"),
        (lambda: so.Noul("?", {"yes": "x"}), "criteria.yes"),
        (lambda: so.Noul("?", threshold=1.5), "threshold"),
        (lambda: so.Text(null_threshold=0), "null_threshold"),
        (lambda: so.Number(integer=True, decimals=1), "decimals"),
        (lambda: so.Number(decimals=7), "decimals: .*6"),
        (lambda: so.Duration(unit="eons"), "unit"),
        (lambda: so.List(items="time"), "items"),
        (lambda: so.List(items="text", decimals=2), "decimals"),
        (lambda: so.Estimate(min=1, max=1), "greater than min"),
        (lambda: so.Estimate(min=0, max=math.inf), "max"),
        (lambda: so.Estimate(min=0, max=dt.date(2026, 1, 1)), "both"),
        (lambda: so.Estimate(min="2026-02-30", max="2027-01-01"), "min: is not a real date"),
        (lambda: so.Estimate(min=dt.datetime(2026, 1, 1), max=dt.datetime(2027, 1, 1)), "not a datetime"),
        (lambda: so.Estimate(min=0, max=1, scale="log"), "log"),
        (lambda: so.Estimate(min=0, max=1, step="month"), "step"),
        (lambda: so.Estimate(min=0, max=1, step=0), "step"),
        (lambda: so.Forecast(min=0, max=1, horizon=0), "horizon"),
        (lambda: so.Extension("Acme:x"), "type"),
        (lambda: so.Image(b"GIF89a"), "PNG, JPEG or WebP"),
        (lambda: so.Image("no/such.png"), "no/such.png"),
        (lambda: so.File(b"a,b"), "media_type"),
        (lambda: so.File(b"a,b", "text/csv; charset=utf-8"), "media_type"),
    ],
)
def test_bad_settings_are_refused_when_built(build, message):
    with pytest.raises(so.InvalidRequestError, match=message):
        build()


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({"questions": {}}, "questions"),
        ({"questions": so.Questions}, "questions"),
        ({"questions": [so.Noul()]}, "questions"),
        ({"questions": {1: so.Noul()}}, "questions"),
        ({"questions": {"q": "Is it?"}}, "questions.q"),
        ({"questions": type("T", (so.Questions,), {"q": (so.Noul(),), "r": so.Noul()})}, "questions.q"),
        ({"questions": type("T", (so.Questions,), {"q": so.Noul, "r": so.Noul()})}, "questions.q"),
        ({"questions": {"q": {"type": "boolean"}}}, "questions.q.type"),
        ({"questions": {"q": {"type": "list"}}}, "questions.q.items"),
        ({"questions": {"q": {"type": "text", "null_treshold": 0.1}}}, "questions.q.null_treshold"),
        ({"questions": {"q": so.Noul(f"Like {so.Image(PNG)}?")}}, "questions.q.instructions"),
        ({"reference_date": "2026-02-30"}, "reference_date"),
        ({"extra_body": {"questions": {}}}, "extra_body.questions"),
        ({"assets": [PNG]}, "assets"),
        ({"assets": {"unused": so.Image(PNG)}}, "assets.unused"),
    ],
)
def test_bad_arguments_are_refused_with_their_path(client, arguments, path):
    with pytest.raises(so.InvalidRequestError) as caught:
        client.ask("text", **{"questions": ONE, **arguments})
    assert caught.value.param == path


def test_only_what_was_set_is_sent(client, httpx_mock):
    questions = {
        "spam": so.Noul(criteria={True: "Junk", False: None}, threshold=0.9),
        "total": so.Number(integer=False),
        "due": {"type": "estimate", "min": "2026-01-01", "max": dt.date(2026, 2, 1), "instructions": None},
        "mood": {"type": "acme:mood", "labels": ("a", None)},
    }
    httpx_mock.add_response(status_code=400)
    with pytest.raises(so.InvalidRequestError):
        client.ask("s", questions, model="other", reference_date=dt.datetime(2026, 3, 4, 5), extra_body={"seed": 1})
    assert sent(httpx_mock) == {
        "model": "other",
        "state": "s",
        "reference_date": "2026-03-04",
        "seed": 1,
        "questions": {
            "spam": {"type": "noul", "instructions": "spam", "criteria": {"true": "Junk"}},
            "total": {"type": "number"},
            "due": {"type": "estimate", "min": "2026-01-01", "max": "2026-02-01"},
            "mood": {"type": "acme:mood", "labels": ["a", None]},
        },
    }


def test_a_builder_is_immutable_and_keeps_no_tie_to_its_arguments():
    levels = ["low", "high"]
    question = so.Score(instructions="?", criteria=levels)
    levels.append("later")
    question.to_dict()["criteria"].clear()
    assert question.to_dict()["criteria"] == question.criteria == ["low", "high"]
    with pytest.raises(AttributeError, match="immutable"):
        question.instructions = "other"


def test_assets_go_anywhere_and_equal_requests_are_equal_bytes(client, httpx_mock, tmp_path):
    (tmp_path / "rows.csv").write_bytes(b"a,b")
    httpx_mock.add_response(json=reply({"q": YES}), is_reusable=True)
    for _ in range(2):
        photo, table, scan = so.Image(PNG), so.File(tmp_path / "rows.csv"), so.File(JPEG)
        client.ask({"photo": photo, "note": f"See {table}"}, {"q": so.Noul(["Same?", scan])}, assets=[table])
    first, second = httpx_mock.get_requests()
    assert first.content == second.content
    assert sent(httpx_mock)["state"] == {"photo": str(photo), "note": f"See {table}"}
    assert sent(httpx_mock)["assets"] == {
        str(photo): {"type": "image", "format": "png", "data_base64": base64.b64encode(PNG).decode()},
        str(scan): {"type": "image", "format": "jpeg", "data_base64": base64.b64encode(JPEG).decode()},
        str(table): {"type": "file", "media_type": "text/csv", "data_base64": "YSxi"},
    }


def test_own_placeholder_and_pillow_image(client, httpx_mock):
    httpx_mock.add_response(json=OK)
    client.ask("Look at <scan>", ONE, assets={"<scan>": so.Image(PIL.Image.new("CMYK", (3, 2)))})
    data = base64.b64decode(sent(httpx_mock)["assets"]["<scan>"]["data_base64"])
    assert PIL.Image.open(io.BytesIO(data)).size == (3, 2)


def test_a_class_keeps_its_order_when_a_worker_rebuilds_it():
    class Local(so.Questions):
        z = so.Noul()
        a = so.Noul()

    program = "import pickle, sys, systemone.testing as t; "
    program += "print(*t.FakeServer({'a': 1, 'z': 1}).client().ask('s', pickle.load(sys.stdin.buffer)))"
    assert subprocess.check_output([sys.executable, "-c", program], input=cloudpickle.dumps(Local)).split() == [
        b"z",
        b"a",
    ]
