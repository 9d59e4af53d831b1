"""Line items equal the truth, whatever the layout, and a value from another row fails the call."""

import datetime as dt
import json
import random
import re
from decimal import Decimal
from typing import Literal

import httpx
import pytest
from bookkeeper import Bookkeeper, Document
from pydantic import BaseModel, create_model
from statements import Layout, Reader, Statement
from support import PNG, listing, reply, value

import systemone as so
from systemone.testing import FakeServer

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(12, 150))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_records_equal_the_truth_whole_or_in_windows(make_client, seed):
    luck = random.Random(seed)
    layout = Layout.drawn(luck)
    text, truth = layout.write(luck, luck.choice([3, 40, 120]))
    for size in (None, luck.choice([500, 900, 2500])):
        server = Reader(layout)
        windows = size and so.Windows(size, overlap=luck.randrange(90, size // 2))
        result = server.client(make_client).extract(text, Statement, windows=windows)
        assert result.value == truth, layout
        assert size is None or max(map(len, server.states)) <= size
        assert not result.response.violations
        for entry, spans in zip(truth.entries, result.response["entries"].spans, strict=True):
            assert text[spans["payee"].start : spans["payee"].end] == entry.payee


@pytest.mark.parametrize("seed", SEEDS)
def test_an_amount_from_another_row_fails_the_call(make_client, seed):
    luck = random.Random(seed)
    layout = Layout.drawn(luck)
    text, truth = layout.write(luck, luck.choice([5, 60]))
    amounts = [entry.debit or entry.credit for entry in truth.entries]
    # A mistake in each of several equal rows may be most of a short column, and then passes for a heading's value.
    index = luck.choice([index for index, amount in enumerate(amounts) if amounts.count(amount) == 1])
    other = luck.choice([amount for amount in amounts if amount != amounts[index]])
    server = Reader(layout, mistake=(Reader(layout).rows_in(text)[index][0], layout.money(other)))
    for windows in (None, so.Windows(700, overlap=100)):
        with pytest.raises(so.InvalidResponseError, match=r"stands in another row.*record-span") as caught:
            server.client(make_client).extract(text, Statement, windows=windows)
        assert caught.value.question == "entries"


@pytest.mark.parametrize("windows", [None, so.Windows(3000)])
def test_a_request_that_bkper_rejects_is_made_smaller(make_client, windows):
    luck = random.Random(1)
    layout = Layout.drawn(luck)
    text, truth = layout.write(luck, 60)
    client = Reader(layout, most_bytes=9000).client(make_client)
    assert client.extract(text, Statement, windows=windows).value == truth


def read(text, rows, field, answers, *, spans=None, validation="standard"):
    """Ask for one field of some rows. Each answer is a value, or a value with the place in the text of its span."""

    def handle(request):
        questions = json.loads(request.content)["questions"]
        if "lines" in questions:
            return httpx.Response(200, json=reply({"lines": listing(rows, spans=spans) | {"valid": True}}))
        given = {}
        for (name, question), answer in zip(questions.items(), answers, strict=True):
            found, written = answer if isinstance(answer, tuple) else (answer, None)
            span = written and [text.index(written), text.index(written) + len(written)]
            given[name] = value(question["type"], found, guess=found, span=span)
        return httpx.Response(200, json=reply(given))

    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle), validation=validation)
    return client.ask(text, {"lines": so.Records("Lines", {"field": field})})


MONEY = so.Number(decimals=2)


@pytest.mark.parametrize(
    ("rows", "field", "answers", "severity"),
    [
        (["Lamp 1,234.50", "Rug 234.50"], MONEY, [234.5, 234.5], "error"),
        (["12/03 Lamp 45.10", "13/03 Rug 12.00"], MONEY, [12, 12], "error"),
        (["Lamp 12", "Rug 25"], so.Number(), [25, 25], "error"),
        (["Lamp (12.50)", "Rug 80,25 CR"], MONEY, [-12.5, 80.25], None),
        (["Lamp,2,125.50", "Rug,2,80.25", "Mat,3,125.50"], MONEY, [125.5, 80.25, 125.5], None),
        (["Lamp 12.50", "Rug 1 x 80.25"], so.Number(integer=True), [1, 1], None),
        (["Two nights 90.00", "2 Mar Rug 80.25"], so.Number(integer=True), [2, 1], None),
        (["Lamp 2 x 12.50", "Rug 80.25"], MONEY, [25, 80.25], None),
        (["Lamp 12.50", "Rug 5.00", "Fee for 4421 3.00"], so.Number(integer=True), [4421] * 3, None),
        (["Deposit,100,1100.25", "Rent,-1000.25,100.00"], MONEY, [100, -1000.25], None),
        (["Design 2 80.00", "Stamp 1 2.00", "Bag 1.00"], MONEY, [2, 1, 1], None),
        (["2 h Design 180.00", "1 h Call 90.00"], MONEY, [90, 90], None),
        (["Design 180.00", "Call 90.00", "Visit 45.00"], MONEY, [90, 90, 90], None),
        (["3 Coffee 10.00", "1 Tea 3.33"], MONEY, [3.33, 3.33], None),
        (["2 Coffee 3.50", "1 Cake 7.00"], MONEY, [7, 7], None),
        (["Coffee 3.50 2.00", "Cake 7.00"], MONEY, [7, 7], "error"),
        (["Rent 900.00", "Car 4,421.00", "Rug 45.00"], MONEY, [4421, 4421, 45], "error"),
        (["Food 01/01 250.00", "Rent 1,250.00"], MONEY, [1250, 1250], "error"),
        (["Rent for May 50", "Bob 50"], MONEY, [50, 50], None),
        (["Rent for May 1 250,00", "Rent 1 250,00"], MONEY, [1250, 1250], None),
        (["Fee .50", "Bar 0.50"], MONEY, [0.5, 0.5], None),
        (["MILK", "Milk chocolate"], so.Text(), ["Milk", "Milk chocolate"], None),
        (["Latte", "Mocha", "Coffee beans"], so.Text(), ["Coffee"] * 3, None),
        (["Coffee", "EUR fee"], so.Text(), ["EUR", "EUR"], None),
        (['Rent,"1,250.00"', "Food,250.00"], MONEY, [250, 250], "error"),
        (["Loyer 1\u202f250,00", "Courses 250,00"], MONEY, [250, 250], "error"),
        (["12/03 Lamp 4500", "13/03 Rug 12"], so.Number(), [12, 12], "error"),
        (["Ann Lamp", "Rug"], so.Text(), ["Ann", "Ann"], "note"),
        (["Lamp", "Bob Rug"], so.Text(), ["Bob", "Bob"], "error"),
        (["Lamp", "Fee for 4421"], so.Text(), ["4421", "4421"], None),
        (["Ann Lamp", "Ann Rug"], so.Text(), [("Ann", "Ann"), ("Ann", "Ann")], None),
        (["1 May Lamp", "Rug"], so.Date(), [("2026-05-01", "1 May")] * 2, None),
        (["Lamp", "1 May Rug"], so.Date(), [("2026-05-01", "1 May")] * 2, "error"),
        (["Lamp 2.50", "Rug 12.50"], MONEY, [2.5, (2.5, "2.50")], "error"),
    ],
)
def test_a_value_is_misplaced_if_it_stands_in_another_row_and_not_in_its_own(rows, field, answers, severity):
    text = "\n".join(["Card 4421, at a rate of 90.00", *rows, "All amounts in EUR"])
    response = read(text, rows, field, answers, validation="lenient")
    assert [one.severity for one in response.violations] == ([severity] if severity else [])
    for validation in ("standard", "strict"):
        if severity == "error" or (severity and validation == "strict"):
            with pytest.raises(so.InvalidResponseError, match="record-span"):
                read(text, rows, field, answers, validation=validation)
        else:
            assert read(text, rows, field, answers, validation=validation).values == response.values


def test_an_amount_from_another_row_of_a_scan_is_an_error():
    with pytest.raises(so.InvalidResponseError, match="another row"):
        read(so.Image(PNG), ["Lamp 12.50", "Rug 80.25"], MONEY, [12.5, 12.5])


def test_equal_rows_with_one_span_each_get_their_own():
    response = read("Lamp 5\nLamp 5", ["Lamp 5"] * 2, so.Text(), [("Lamp", "Lamp")] * 2, spans=[[0, 6]] * 2)
    assert [row["field"].start for row in response["lines"].spans] == [0, 7]


@pytest.mark.parametrize("spans", [None, [[0, 6]] * 1000])
def test_a_row_that_is_listed_more_often_than_it_is_written_is_an_error(spans):
    with pytest.raises(so.InvalidResponseError, match="more often than it is written"):
        read("Lamp 5\nLamp 50", ["Lamp 5"] * 1000, so.Text(), [], spans=spans)


def read_under_headings(luck, headings, detail, share_with_details, size=1500, is_too_large=lambda body: False):
    """Return the records and their truth. The server gives each row the last heading that it is shown before it."""
    lines, truth = ["Bank"], []
    for heading in headings:
        lines.append(heading)
        for _ in range(100):
            truth.append({"heading": heading})
            lines.append(f"Item {len(truth)}.50")
            if luck.random() < share_with_details:
                lines.append(detail.format("".join(luck.sample("ABCDEFGH", 5))))

    def handle(request):
        body = json.loads(request.content)
        if is_too_large(body):
            return httpx.Response(413)
        state, answers = body["state"], {}
        for name, question in body["questions"].items():
            if "List each heading" in question["instructions"]:
                answers[name] = listing([heading for heading in headings if heading in state.splitlines()]) | {
                    "valid": True
                }
            elif question["type"] == "list":
                answers[name] = listing(re.findall(r"Item \S+", state)) | {"valid": True}
            else:
                before = state[: state.index(question["instructions"].split('"')[1])]
                answers[name] = value("text", max(headings, key=lambda heading: before.rfind(f"\n{heading}\n")))
        return httpx.Response(200, json=reply(answers))

    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle))
    records = so.Records("Lines", {"heading": so.Text()})
    return client.ask("\n".join(lines), {"lines": records}, windows=so.Windows(size))[records].value, truth


@pytest.mark.parametrize("share_with_details", [1, 0.5])
@pytest.mark.parametrize(
    ("headings", "detail"),
    [(["3 de marzo", "4 de marzo", "5 de marzo"], "17 Calle {}"), (["ANN LEE", "BOB JONES", "CY YOUNG"], "{}")],
)
def test_a_heading_is_not_lost_among_the_rows_other_lines(headings, detail, share_with_details):
    found, truth = read_under_headings(random.Random(0), headings, detail, share_with_details)
    assert found == truth


@pytest.mark.parametrize("seed", range(12))
def test_the_model_is_asked_for_the_headings_when_they_look_like_the_many_lines_between_rows(seed):
    luck = random.Random(seed)
    headings = luck.choice([["ANA LIMA", "RUI REIS", "EVA DIAS"], ["ANA", "RUI", "EVA"], ["Deposits", "Other debits"]])
    detail = luck.choice(["{} GB", "{}", "Shop {}"])
    found, truth = read_under_headings(luck, headings, detail, luck.uniform(0.2, 1), luck.choice([500, 1500]))
    assert found == truth


def test_a_heading_is_not_taken_for_a_part_of_another_word():
    found, truth = read_under_headings(random.Random(0), ["ROME", "NICE", "OSLO"], "{}VENICE", 0.5)
    assert found == truth


def test_a_request_that_is_made_smaller_never_loses_a_heading():
    arguments = (["ANA", "RUI", "EVA"], "{}", 0.1, 1500)
    found, truth = read_under_headings(random.Random(0), *arguments, lambda body: len(body["questions"]) > 4)
    assert found == truth

    def has_a_long_state(body):
        return next(iter(body["questions"])).endswith("_heading") and len(body["state"]) > 400

    found, truth = read_under_headings(random.Random(0), *arguments, has_a_long_state)
    assert found == truth
    long_headings = [name * 60 for name in ("ANA", "RUI", "EVA", "LUZ")]
    with pytest.raises(so.InvalidRequestError, match="Start with smaller windows"):
        read_under_headings(random.Random(0), long_headings, "{}", 0.1, 2500, has_a_long_state)


def test_rows_are_refused_if_their_headings_do_not_all_fit_beside_them():
    headings = [f"PROJECT {letter * 30}" for letter in "ABCDEFGHIJKL"]
    with pytest.raises(so.InvalidRequestError, match=r"headings do not all fit .* 500 characters. Use larger"):
        read_under_headings(random.Random(0), headings, "{}", 0, size=500)


@pytest.mark.parametrize("count", [255, 300])
def test_a_row_may_have_more_options_than_a_choice_holds(make_client, count):
    accounts = Literal[tuple(f"a{number}" for number in range(count))]
    line = create_model("Line", account=(accounts, ...))
    ledger = create_model("Ledger", main=(accounts | None, ...), lines=(list[line], ...))
    truth = ledger(main="a7", lines=[line(account="a254"), line(account="a3")])
    document = Document("a7", {"main": "a7"}, {"One": {"account": "a254"}, "Two": {"account": "a3"}})

    class InGroups(Bookkeeper):
        def _answer(self, question, text):
            answer = super()._answer(question, text)
            if question["type"] == "choice" and answer["choice"] not in question["criteria"]:
                first = next(iter(question["criteria"]))
                answer |= {"choice": first, "probabilities": {one: float(one == first) for one in question["criteria"]}}
            return answer

    client = make_client("bkper", api_key="k", transport=httpx.MockTransport(InGroups("bkper", document)))
    result = client.extract(document.text, ledger)
    assert result.value == truth == so.Extraction.from_dict(result.response.to_dict(), ledger).value
    assert so.Response.from_dict(result.response.to_dict())["lines"].value[0] == {"account": "a254"}
    assert FakeServer(truth).client().extract("text", ledger).value == truth


def test_a_union_may_have_more_members_than_a_choice_holds():
    members = [create_model(f"Kind{number}", total=(int, ...)) for number in range(300)]
    union = members[0]
    for member in members[1:]:
        union |= member
    assert FakeServer(members[280](total=3)).client().extract("3", union).value == members[280](total=3)


def test_unions_that_are_nested_too_deep_are_refused():
    inner = dt.date
    for level in range(40):
        first, second = (create_model(f"{name}{level}", inner=(inner, ...)) for name in "AB")
        inner = first | second
    with pytest.raises(so.InvalidRequestError, match="fields in all the members of its unions"):
        FakeServer({}).client().extract("text", first)


@pytest.mark.parametrize(
    ("model", "tokens", "is_cut"), [("clef", 2210, True), ("clef", 9100, False), ("jev", 2210, False)]
)
def test_clef_has_cut_a_state_with_far_more_words_than_it_reports_tokens(model, tokens, is_cut):
    body = reply({"q": {"type": "noul", "noul": 0.9}}, model=model, usage={"input_tokens": tokens, "output_tokens": 1})
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=body))
    client = so.Client("bkper", api_key="k", model=model, transport=transport, allow_truncation=True)
    for state in ("word " * 9000, "2026-03-01,Coffee,4.50\n" * 1500, "字" * 30_000):
        assert bool(client.ask(state, {"q": so.Noul()}).truncated) is is_cut


def test_a_server_that_says_that_it_read_all_is_believed_over_a_count_of_words():
    server = FakeServer({"q": True}, usage={"input_tokens": 2210}, truncated=False)
    assert server.client(model="clef").ask("word " * 9000, {"q": so.Noul()}).truncated is False


@pytest.mark.parametrize("total", [12.5, None])
def test_an_openrouter_extraction_without_p_null_is_an_answer_only_under_lenient(total):
    class Bill(BaseModel):
        total: Decimal | None

    body = reply({"total": {"type": "number", "value": total, "confidence": 0.9}})
    client = so.Client(
        "openrouter", api_key="k", transport=httpx.MockTransport(lambda _: httpx.Response(200, json=body))
    )
    with pytest.raises(so.InvalidResponseError, match="p_null: is missing"):
        client.extract("12.50", Bill)
    assert client.with_options(validation="lenient").extract("12.50", Bill).value.total == total
