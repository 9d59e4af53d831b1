"""A receipt that is read rightly passes, and an amount from a neighbouring row is refused."""

import json
import random
import re
from decimal import Decimal

import httpx
import pandas as pd
import pytest
from pydantic import BaseModel, Field
from support import PNG, choice, listing, reply, value

import systemone as so

GOODS = ["Coffee", "Tea", "Bread", "Milk", "Soup", "Cake", "Water", "Rice"]
CENTS = [90, 120, 175, 200, 240, 300, 350, 400, 480, 600, 700, 950, 1400, 1900]
PRICES = [Decimal(cents).scaleb(-2) for cents in CENTS]
RATES = {"A": Decimal(19), "B": Decimal(7)}
FIELDS = {name: so.Number(decimals=2) for name in ("each", "total", "rate")}


def drawn_receipt(luck):
    """Return each row's text with its values. A row writes its total or its unit price, and the other is worked out."""
    written = luck.choice(["each", "total"])
    mark = luck.choice(".,")
    rows = {}
    for name in luck.sample(GOODS, luck.randint(3, 8)):
        count, each, code = luck.choice([1, 1, 2, 2, 3, 4]), luck.choice(PRICES), luck.choice("AB")
        values = {"each": each, "total": count * each, "rate": RATES[code]}
        rows[f"{count} {name} {str(values[written]).replace('.', mark)} {code}"] = values
    return rows, written


def read(luck, rows, **options):
    is_photo, has_spans = luck.choice([(True, False), (False, False), (False, True)])
    text = "\n".join(["Corner Shop", *rows, "A = 19%  B = 7%"])

    def answer(question):
        if question["type"] == "list":
            spans = [[text.index(row), text.index(row) + len(row)] for row in rows] if has_spans else None
            return listing(list(rows), spans=spans, valid=True)
        row, field = re.match(r'In the row "(.*)", and in no other: (\w+)', question["instructions"]).groups()
        return value("number", float(rows[row][field]), guess=float(rows[row][field]))

    def handle(request):
        questions = json.loads(request.content)["questions"]
        return httpx.Response(200, json=reply({name: answer(question) for name, question in questions.items()}))

    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle), **options)
    return client.ask(so.Image(PNG) if is_photo else text, {"lines": so.Records("Lines", FIELDS)})


@pytest.mark.parametrize("receipts", [200, pytest.param(3000, marks=pytest.mark.soak)])
def test_hardly_any_right_receipt_is_refused(receipts):
    """So few prices make many coincidences."""
    refused = 0
    for seed in range(receipts):
        luck = random.Random(seed)
        rows, _ = drawn_receipt(luck)
        try:
            assert read(luck, rows)["lines"].value == list(rows.values())
        except so.InvalidResponseError:
            refused += 1
    assert refused <= 0.01 * receipts


def test_nearly_every_amount_from_a_neighbouring_row_is_caught():
    caught = 0
    for seed in range(200):
        luck = random.Random(seed)
        rows, written = drawn_receipt(luck)
        # As on a real receipt, most prices are no multiples of each other.
        prices = [Decimal(cents) / 100 for cents in luck.sample(range(101, 3000), len(rows))]
        texts = [re.sub(r"\d+[.,]\d\d", f"{price:.2f}", text) for text, price in zip(rows, prices, strict=True)]
        index = luck.randrange(1, len(rows))
        prices[index] = prices[index - 1]
        blank = dict.fromkeys(FIELDS, 0)
        try:
            read(luck, {text: blank | {written: price} for text, price in zip(texts, prices, strict=True)})
        except so.InvalidResponseError:
            caught += 1
    assert caught >= 0.95 * 200


def test_the_description_of_a_list_and_the_docstring_of_its_row_reach_each_field():
    class Line(BaseModel):
        """One movement. A refund counts as a credit."""

        amount: Decimal

    class Statement(BaseModel):
        lines: list[Line] = Field(description="Debits are negative")

    asked = []

    def handle(request):
        ((name, question),) = json.loads(request.content)["questions"].items()
        asked.append(question["instructions"])
        answer = listing(["Rent 5"], valid=True) if name == "lines" else value("number", -5, guess=-5)
        return httpx.Response(200, json=reply({name: answer}))

    so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle)).extract("Rent 5", Statement)
    assert len(asked) == 2
    assert all("Debits are negative" in text and "A refund counts as a credit" in text for text in asked)


def test_the_limit_on_requests_counts_the_rounds_of_each_rows_pick():
    rows = [f"Line {number};" for number in range(320)]
    requests = []

    def answer(question):
        if question["type"] == "list":
            return listing(rows, valid=True)
        first, *others = question["criteria"]
        return choice(first, {first: 1.0} | dict.fromkeys(others, 0.0))

    def handle(request):
        requests.append(request)
        questions = json.loads(request.content)["questions"]
        return httpx.Response(200, json=reply({name: answer(question) for name, question in questions.items()}))

    account = so.Pick("Which account?", [f"Account {number} of the chart, for its costs" for number in range(300)])
    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle), limits=so.Limits(context=8000))
    with pytest.raises(so.InputTooLargeError, match="one call may make 500"):
        client.ask("\n".join(rows), {"lines": so.Records("Lines", {"account": account})})
    assert len(requests) == 1


def test_an_answer_that_broke_a_rule_is_never_accepted():
    def handle(request):
        body = json.loads(request.content)
        rows = body["state"].splitlines()[1:]
        answers = {}
        for name, question in body["questions"].items():
            if question["type"] == "list":
                answers[name] = listing(rows, valid=True)
            else:
                amount = 12.5 if "Lamp" in question["instructions"] or "shifted" in body["state"] else 80.25
                answers[name] = value("number", amount, guess=amount)
        return httpx.Response(200, json=reply(answers))

    client = so.Client("bkper", api_key="k", transport=httpx.MockTransport(handle), validation="lenient")
    questions = {"lines": so.Records("Lines", {"amount": so.Number()})}
    texts = [f"{heading}\nLamp 12.50\nRug 80.25" for heading in [*range(100), "shifted"]]
    frame = pd.DataFrame({"text": texts, "truth": [[{"amount": 12.5}, {"amount": 80.25}]] * len(texts)})
    report = client.evaluate(frame, questions, state="text", labels={"lines": "truth"}, progress=False)
    thresholds = report.thresholds(0.9)
    for name in ("lines", None):
        assert list(thresholds.accepts(report.table, name)) == [True] * 100 + [False]
        shifted = client.ask(texts[-1], questions)
        assert not thresholds.accepts(shifted, name)
        assert not thresholds.accepts(so.Response.from_dict(shifted.to_dict()), name)
