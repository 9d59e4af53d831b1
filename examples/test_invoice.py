"""How to test code that uses the SDK: pytest examples/test_invoice.py"""

import datetime as dt
from decimal import Decimal

import pytest
from invoice import decide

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


@pytest.mark.parametrize(
    ("changes", "decision"),
    [
        ({}, "pay 1190.00 EUR to Nordlicht GmbH by 2026-04-01"),
        ({"paid": True}, "file 2026-114"),
        ({"number": None}, "review: number"),
        ({"lines": [1000]}, "review: the amounts"),
        ({"currency": None}, "review: total"),
        ({"total": Scripted(1190, confidence=0.6)}, "review: total"),
    ],
)
def test_what_is_done_with_an_invoice(changes, decision):
    server = FakeServer(answers=ANSWERS | changes)
    assert decide(server.client(), TEXT) == decision
    assert server.requests[0]["state"] == TEXT


def test_a_spent_allowance_is_not_taken_for_a_bad_invoice():
    server = FakeServer(answers=ANSWERS)
    server.fail(429, code="usage_limit_exceeded")
    with pytest.raises(so.BillingError):
        decide(server.client(), TEXT)
