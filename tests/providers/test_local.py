"""The local provider, on its real models."""

import datetime as dt
import subprocess
import sys
import time
from decimal import Decimal

import long_contract
import pytest
from support import PNG, ROOT

import systemone as so

pytestmark = pytest.mark.models

DECISIONS = {
    "refund": so.Noul("Is the customer asking for a refund?"),
    "team": so.Choice("Which team should handle this?", ["billing", "shipping"]),
    "urgency": so.Score("How urgent is it?", ["can wait", "today"]),
}


@pytest.fixture
def local(make_client):
    return make_client("local", validation="strict")


def test_decisions_follow_the_text(local):
    angry = local.ask("My card was charged twice. Refund me today!", DECISIONS)
    calm = local.ask("Where is my parcel? No rush at all.", DECISIONS)
    assert (angry["refund"].value, angry["team"].value, angry["urgency"].level) == (True, "billing", 1)
    assert (calm["refund"].value, calm["team"].value, calm["urgency"].level) == (False, "shipping", 0)
    assert angry.truncated is False


@pytest.mark.parametrize("wrap", [str, lambda text: {"body": text}])
def test_extraction_has_true_spans_and_nulls(local, wrap):
    questions = {
        "name": so.Text("Who placed the order?"),
        "paid": so.Number("How much was paid?", decimals=2),
        "day": so.Date("When did it arrive?"),
        "courier": so.Text("Which courier company delivered it?"),
    }
    state = wrap("😀 Zoë Müller placed the order and paid $1,249.50. It arrived on March 3.")
    response = local.ask(state, questions, reference_date="2024-03-10")
    assert response.values == {
        "name": "Zoë Müller",
        "paid": Decimal("1249.50"),
        "day": dt.date(2024, 3, 3),
        "courier": None,
    }
    assert "1,249.50" in response["paid"].span.text


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("twenty five", 25),
        ("1.5 million", 1.5e6),
        ("-4.5", -4.5),
        ("0.125", 0.125),
        ("1.234,56", None),
        ("3 or 4", None),
    ],
)
def test_numbers_are_read_rightly_or_not_at_all(phrase, expected):
    response = so.Client("local").ask(f"The total is {phrase}.", {"q": so.Number("What is the total?")})
    assert response["q"].guess == expected


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("2026-03-04", "2026-03-04"),
        ("25/02/2026", "2026-02-25"),
        ("yesterday", "2026-03-09"),
        ("01/02/2026", "None"),
        ("two (2) years", "None"),
    ],
)
def test_dates_are_read_rightly_or_not_at_all(phrase, expected):
    question = {"q": so.Date("When did it arrive?")}
    assert (
        str(so.Client("local").ask(f"It arrived {phrase}.", question, reference_date="2026-03-10")["q"].value)
        == expected
    )


def test_an_empty_state_has_no_value(local):
    assert local.ask("", {"q": so.Text("Who?")})["q"].value is None


def test_a_long_state_is_reported_as_truncated():
    with pytest.raises(so.TruncatedError):
        so.Client("local").ask("Nothing to see. " * 400, {"q": so.Text("Who wrote it?")})


def test_other_types_and_settings_get_the_standard_errors(local):
    with pytest.raises(so.UnsupportedQuestionTypeError) as caught:
        local.ask("text", {"when": so.Time()})
    assert caught.value.question == "when"
    with pytest.raises(so.UnsupportedParameterError, match="assets"):
        local.ask([so.Image(PNG)], DECISIONS)
    with pytest.raises(so.InputTooLargeError):
        local.ask("text", {"q": so.Noul("word " * 600)})


MODEL_FILES = ["*.json", "*.txt", "model.safetensors"]


def test_a_folder_works_and_a_wrong_one_is_explained(local, tmp_path):
    import huggingface_hub

    local.ask("warm", {"q": so.Text()})
    folder = huggingface_hub.snapshot_download(local.models()[1].name, allow_patterns=MODEL_FILES)
    assert local.ask("Ann wrote it.", {"q": so.Text("Who wrote it?")}, model=folder)["q"].value == "Ann"
    with pytest.raises(so.ConfigError, match=r"config\.json"):
        local.ask("text", DECISIONS, model=str(tmp_path))


def test_a_slow_download_does_not_count_against_the_deadline(monkeypatch):
    import huggingface_hub

    client = so.Client("local")
    folder = huggingface_hub.snapshot_download(client.models()[1].name, allow_patterns=MODEL_FILES)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *args, **kwargs: time.sleep(4) or folder)
    assert (
        client.ask("Ann wrote it.", {"q": so.Text("Who wrote it?")}, model="slow/model", timeout=4)["q"].value == "Ann"
    )


def test_the_readme_shows_the_quickstarts_real_output(tmp_path):
    def run(*arguments):
        command = [sys.executable, ROOT / "examples" / "quickstart.py", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert run() in (ROOT / "README.md").read_text()
    (tmp_path / "message.txt").write_text("Where is my parcel? No rush at all.")
    assert "Team.SHIPPING" in run(tmp_path / "message.txt")


def test_the_example_finds_a_clause_several_contexts_in():
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "long_contract.py"], text=True)
    start = long_contract.contract().index("Portugal")
    assert f"Governing law: Portugal, at Span(start={start}," in output
    assert start > 9000


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("The invoice is due in 30 days.", {"2026-04-09"}),
        ("The invoice was due three days ago.", {"2026-03-07"}),
        ("The invoice is due within 30 days of delivery.", {"None"}),
        ("The invoice is due 30 days after 3 March 2026.", {"None", "2026-04-02"}),
        ("The invoice is due next month.", {"None"}),
    ],
)
def test_a_length_of_time_is_a_date_only_if_it_counts_from_today(text, allowed):
    response = so.Client("local").ask(text, {"q": so.Date("When is the invoice due?")}, reference_date="2026-03-10")
    assert str(response["q"].guess) in allowed
