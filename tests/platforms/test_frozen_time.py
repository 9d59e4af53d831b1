"""freezegun replaces the clocks and the date classes, also in modules that are first imported meanwhile."""

import subprocess
import sys

import pytest

PROGRAM = """
import contextlib, datetime, sys
import freezegun, pandas, pyarrow, pydantic  # compiled packages crash if they are first imported while time is frozen
import systemone as so

class Invoice(pydantic.BaseModel):
    due: datetime.date
    sent: datetime.datetime
    reminders: list[datetime.date]

url, moment, *when = sys.argv[1:]
real = so.Client(url=url, model="m", rate=200)
day = datetime.date(2026, 3, 1)
invoice = Invoice(due=day, sent=datetime.datetime(2026, 3, 1, 9), reminders=[day])

for frozen in when:
    with freezegun.freeze_time(moment) if frozen == "frozen" else contextlib.nullcontext():
        from systemone.testing import FakeServer

        for _ in range(3):
            assert real.ask("x", {"q": so.Noul("Is it so?")}).model == "x"
        fake = FakeServer(dict(invoice) | {"when": day}).client()
        assert fake.extract("x", Invoice).value == invoice
        estimate = so.Estimate("When?", min=datetime.date(2026, 1, 1), max="2027-01-01")
        response = fake.ask("x", {"due": so.Date("When?"), "when": estimate})
        assert so.Response.from_dict(response.to_dict()).answers["due"].value == day
        served = pydantic.TypeAdapter(so.DateAnswer).dump_python(response.answers["due"], mode="json")
        assert served["value"] == "2026-03-01"
        table = fake.annotate(pyarrow.table({"text": ["x"]}), Invoice, state="text", progress=False)
        assert table["due"].to_pylist() == [day]
"""


@pytest.mark.parametrize(("moment", "when"), [("2020-01-01", "frozen real frozen"), ("2040-01-01", "real frozen real")])
def test_calls_work_while_time_is_frozen_and_afterwards(server, moment, when):
    command = [sys.executable, "-c", PROGRAM, server.url, moment, *when.split()]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert not ended.returncode, ended.stderr
