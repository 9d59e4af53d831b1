"""Read an invoice into a pydantic model, and book it only if it is accepted whole.

    python examples/invoice.py fit labelled.csv thresholds.json
    python examples/invoice.py read invoice.txt thresholds.json

labelled.csv has a random sample of your invoices, with a column `text` and a column for each name in LABELLED.

It uses the provider that SYSTEMONE_PROVIDER names, which must answer extraction questions. test_invoice.py tests it
with no provider at all.
"""

import datetime as dt
import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

import systemone as so

Money = Annotated[Decimal, Field(decimal_places=2)]


class Vendor(BaseModel):
    name: str
    tax_id: str | None = Field(description="VAT or tax number")


class Invoice(BaseModel):
    number: str = Field(description="The invoice number")
    vendor: Vendor = Field(description="The company that issued the invoice")
    due: dt.date | None = Field(description="When payment is due")
    currency: Literal["EUR", "GBP", "USD"] | None
    lines: list[Money] = Field(description="The amount of each line item, and of any tax")
    total: Money = Field(description="The total to pay")
    paid: Annotated[bool, so.Noul("Has it already been paid?", threshold=0.9)]

    @model_validator(mode="after")
    def lines_add_up(self) -> Self:
        if sum(self.lines) != self.total:
            raise ValueError("the lines do not add up to the total")
        return self


LABELLED = ["number", "vendor.name", "due", "currency", "total", "paid"]  # all that a booking depends on


def fit(client: so.Client, labelled: Any) -> so.Thresholds:
    """Find how sure the model must be of an invoice, for 95% of the booked ones to be right in all those fields."""
    labels = {name: name for name in LABELLED}
    report = client.evaluate(labelled, Invoice, state="text", labels=labels, prefix="read_")
    return report.thresholds(precision=0.95)


def decide(client: so.Client, thresholds: so.Thresholds, text: str) -> str:
    """Say what to do with an invoice. Whatever is in doubt goes to a person."""
    try:
        extraction = client.extract(text, Invoice)
    except so.ExtractionError as error:
        return f"review: {', '.join(error.fields) or 'the amounts'}"
    if not thresholds.accepts(extraction):
        return "review: the model is not sure enough"
    invoice = extraction.value
    if invoice.paid:
        return f"file {invoice.number}"
    if invoice.currency is None:
        return "review: currency"
    return f"pay {invoice.total} {invoice.currency} to {invoice.vendor.name} by {invoice.due or 'return'}"


def main(command: str, source: Path, stored: Path) -> None:
    with so.Client() as client:
        if command == "fit":
            import pandas as pd

            thresholds = fit(client, pd.read_csv(source, dtype=str, keep_default_na=False))
            stored.write_text(json.dumps(thresholds.to_dict(), indent=2))
            print(thresholds)
        else:
            thresholds = so.Thresholds.from_dict(json.loads(stored.read_text()), Invoice)
            print(decide(client, thresholds, source.read_text(encoding="utf-8-sig")))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("fit", "read"):
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
