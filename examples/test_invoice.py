"""How to test code that uses the SDK: pytest examples/test_invoice.py"""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pytest
from invoice import decide, fit

import systemone as so
from systemone.testing import FakeServer, Scripted

TEXT = "Invoice 2026-114 from Nordlicht GmbH. Lamps 1,000.00, VAT 190.00, total EUR 1,190.00. Due 2026-04-01."
ANSWERS = {
    "number": "2026-114",
    "vendor": {"name": "Nordlicht GmbH", "tax_id": None},
    "due": dt.date(2026, 4, 1),
    "currency": "EUR",
    "lines": [1000, 190],
    "total": Decimal("1190.00"),
    "paid": False,
}


@pytest.fixture(scope="module")
def thresholds():
    labels = {"number": "2026-114", "vendor.name": "Nordlicht GmbH", "due": "2026-04-01", "currency": "EUR"}
    labelled = pd.DataFrame({"text": [TEXT] * 60, "total": "1,190.00", "paid": "no"} | labels)
    return fit(FakeServer(answers=ANSWERS).client(), labelled)


@pytest.mark.parametrize(
    ("changes", "decision"),
    [
        ({}, "pay 1190.00 EUR to Nordlicht GmbH by 2026-04-01"),
        ({"paid": True}, "file 2026-114"),
        ({"number": None}, "review: number"),
        ({"lines": [1000]}, "review: the amounts"),
        ({"currency": None}, "review: currency"),
        ({"total": Scripted(1190, confidence=0.6)}, "review: the model is not sure enough"),
        ({"paid": 0.4}, "review: the model is not sure enough"),
    ],
)
def test_what_is_done_with_an_invoice(thresholds, changes, decision):
    server = FakeServer(answers=ANSWERS | changes)
    assert decide(server.client(), thresholds, TEXT) == decision
    assert server.requests[0]["state"] == TEXT


def test_a_spent_allowance_is_not_taken_for_a_bad_invoice(thresholds):
    server = FakeServer(answers=ANSWERS)
    server.fail(429, code="usage_limit_exceeded")
    with pytest.raises(so.BillingError):
        decide(server.client(), thresholds, TEXT)
