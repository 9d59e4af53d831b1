"""Read an invoice into a pydantic model: python examples/invoice.py invoice.txt

It uses the provider that SYSTEMONE_PROVIDER names, which must answer extraction questions. test_invoice.py tests it
with no provider at all.
"""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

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


def decide(client: so.Client, text: str) -> str:
    """Say what to do with an invoice. Whatever is in doubt goes to a person."""
    try:
        extraction = client.extract(text, Invoice)
    except so.ExtractionError as error:
        return f"review: {', '.join(error.fields) or 'the amounts'}"
    invoice = extraction.value
    if invoice.paid:
        return f"file {invoice.number}"
    if invoice.currency is None or extraction.response.answer("total", so.NumberAnswer).confidence < 0.9:
        return "review: total"
    return f"pay {invoice.total} {invoice.currency} to {invoice.vendor.name} by {invoice.due or 'return'}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with so.Client() as client:
        print(decide(client, Path(sys.argv[1]).read_text(encoding="utf-8-sig")))
