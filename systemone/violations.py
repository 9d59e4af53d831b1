"""Broken answer rules, and the collector that the rules report to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from systemone.schema import problems

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Violation:
    """A rule that a reply broke. After an `"error"` the value cannot be trusted; after a `"note"` it can."""

    rule: str
    path: str
    message: str
    severity: Literal["error", "note"]

    def __str__(self) -> str:
        return f"{self.path}: {self.message} [{self.rule}]"


@dataclass(frozen=True, slots=True)
class Span:
    """Where a value was read: `text` is `[start:end]` of the reply's `state_text`, or else of the state."""

    start: int
    end: int
    text: str


class Unreadable(Exception):
    """No typed answer can be built. The reason is already among the violations."""


class Check:
    """Collects the violations of one reply. Messages never quote the state, or text taken from it."""

    __slots__ = ("path", "text", "violations")

    def __init__(self, text: str | None) -> None:
        self.text = text  # what spans count into
        self.path = ""  # of the answer being read; `where` below continues it
        self.violations: list[Violation] = []

    def error(self, rule: str, where: str, message: str) -> None:
        self.violations.append(Violation(rule, self.path + where, message, "error"))

    def note(self, rule: str, where: str, message: str) -> None:
        self.violations.append(Violation(rule, self.path + where, message, "note"))

    def fatal(self, rule: str, where: str, message: str) -> Unreadable:
        """Record an error that leaves no typed answer, and return the exception to raise."""
        self.error(rule, where, message)
        return Unreadable()

    def parse(self, model: type[M], data: Any) -> M:
        try:
            parsed: M = model.__pydantic_validator__.validate_python(data)
        except ValidationError as error:
            for where, message in problems(error, data).items():
                self.error("schema", where, message)
            raise Unreadable from None
        return parsed

    def span(self, offsets: Sequence[float] | None, where: str, covers: object = None) -> Span | None:
        """Resolve a span. If `covers` is a string, the span must cover exactly that."""
        if offsets is None:
            return None
        start, end = int(offsets[0]), int(offsets[1])
        if self.text is None:
            self.error("span-range", where, "a span into structured state needs state_text")
            return None
        if not start <= end <= len(self.text):
            self.error("span-range", where, f"[{start}, {end}] is not a range in {len(self.text)} characters")
            return None
        text = self.text[start:end]
        if isinstance(covers, str) and text != covers:
            self.error("span-text", where, f"[{start}, {end}] covers other text than the answer's")
        return Span(start, end, text)
