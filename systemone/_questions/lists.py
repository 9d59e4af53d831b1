"""List: every match in the state."""

from __future__ import annotations

import itertools
import types
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, Literal, overload

from typing_extensions import TypeVar

from systemone._content.encoding import Content
from systemone._datetime import dt
from systemone._frozen import FrozenList
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question, Setting, Traits
from systemone._questions.check import Check, Span
from systemone._questions.scalars import number_type, read_moment, read_number
from systemone._wire import models
from systemone.errors import invalid

T = TypeVar("T", default=Any)

_DATE_LENGTH = len("YYYY-MM-DD")


@dataclass(frozen=True, repr=False, init=False)
class ListAnswer(BaseAnswer, Generic[T]):
    """The answer to a `List`.

    Attributes:
        value: The matches in reading order; empty if there are none.
        spans: Where each was read, or `None` for one that has no place in the text. It is `None` if no spans came.
        confidence: How sure the model is of the whole list, from 0 to 1.
    """

    value: list[T]
    spans: list[Span | None] | None
    confidence: float


class List(Question[ListAnswer[T]], Generic[T]):
    """Collect every text, number or date that matches.

    Args:
        instructions: What to collect. If you leave it out, the model goes by the question's name.
        items: `"text"`, `"number"` or `"date"`.
        decimals: The places of numbers, from 0 to 6. They are then `Decimal`, and otherwise `float`.

    Raises:
        InvalidRequestError: A setting is not valid.

    Example:
        so.List("Each kind of damage", items="text")
    """

    type = "list"
    family = "extraction"
    schema = models.ListQuestion
    traits = Traits(confidence=True, spans=True)
    items = Setting[Literal["text", "number", "date"]]()
    decimals = Setting[int | None]()

    @overload
    def __init__(self: List[str], instructions: Content = None, *, items: Literal["text"] = "text") -> None: ...
    @overload
    def __init__(self: List[dt.date], instructions: Content = None, *, items: Literal["date"]) -> None: ...
    @overload
    def __init__(
        self: List[Decimal], instructions: Content = None, *, items: Literal["number"], decimals: int
    ) -> None: ...
    @overload
    def __init__(
        self: List[float], instructions: Content = None, *, items: Literal["number"], decimals: None = None
    ) -> None: ...
    def __init__(self, instructions: Content = None, *, items: str = "text", decimals: int | None = None) -> None:
        self._define(instructions=instructions, items=items, decimals=decimals)
        if decimals is not None and items != "number":
            raise invalid("decimals", "applies only to items='number'.")
        item_type = {"text": str, "date": dt.date, "number": number_type(False, decimals)}[items]
        self._keep(value_type=types.GenericAlias(list, item_type))

    def spans_of(self, answer: ListAnswer[T]) -> list[Span]:
        return [span for span in answer.spans or () if span is not None]

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ListAnswer[T]:
        answer = check.parse(models.ListAnswer, data)
        items = [self._item(item, f".value[{index}]", check) for index, item in enumerate(data["value"])]
        return ListAnswer._of(raw, FrozenList(items), self._spans(answer.spans, items, check), answer.confidence)

    def _item(self, item: Any, where: str, check: Check) -> Any:
        if self.items == "number" and not isinstance(item, str):
            return read_number(item, False, self.decimals, where, check)
        if self.items == "text" and isinstance(item, str):
            return item
        if self.items == "date" and isinstance(item, str):
            # Python would also read other ISO forms, such as 20240131.
            has_date_form = len(item) == _DATE_LENGTH and item[4] == item[7] == "-"
            if has_date_form:
                return read_moment(dt.date, item, where, check)
        raise check.fatal("list-items", where, f"is not of type {self.items}")

    def _spans(self, offsets: list[Any] | None, items: list[Any], check: Check) -> list[Span | None] | None:
        if offsets is None:
            if self.items == "text":
                check.error("list-spans", ".spans", "text items need spans")
            return None
        if len(offsets) != len(items):
            check.error("list-spans", ".spans", f"there are {len(offsets)} for {len(items)} items")
            return None
        spans = [check.span(pair, f".spans[{index}]", covers=items[index]) for index, pair in enumerate(offsets)]
        starts = [span.start for span in spans if span is not None]
        if any(earlier > later for earlier, later in itertools.pairwise(starts)):
            check.note("list-order", ".spans", "the items are not in reading order")
        return FrozenList(spans)
