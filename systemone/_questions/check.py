"""Broken answer rules, and the collector that the rules report to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from systemone._printable import printable
from systemone._wire.schema import problems

M = TypeVar("M", bound=BaseModel)

# These keep the memory that a reply can take in proportion to its size.
_MOST_VIOLATIONS = 1000  # of each severity
_SPAN_REPEATS = 10  # how many times over the spans may cover the text
_SPAN_ALLOWANCE = 1_000_000  # how many characters they may cover beyond that


@dataclass(frozen=True, slots=True)
class Violation:
    """A rule that a reply broke.

    Attributes:
        rule: The rule's name, such as `probability-sum`.
        path: Where in the reply, such as `answers.team.probabilities`.
        message: What is wrong.
        severity: After an `"error"` the value cannot be trusted; after a `"note"` it can.

    Example:
        for violation in response.violations:
            print(violation)
    """

    rule: str
    path: str
    message: str
    severity: Literal["error", "note"]

    def __str__(self) -> str:
        return f"{self.path}: {self.message} [{self.rule}]"


@dataclass(frozen=True, slots=True)
class Span:
    """Where a value was read. It counts characters of the state, or of the reply's `state_text` if that has one.

    Attributes:
        start: The index of its first character.
        end: The index after its last.
        text: The characters themselves.

    Example:
        assert email[span.start : span.end] == span.text
    """

    start: int
    end: int
    text: str


def nearest_occurrence(piece: str, text: str, near: int, within: range) -> int | None:
    """Return where a piece starts in a range of a text, as close to a position as it does; or `None` if nowhere."""
    before = text.rfind(piece, within.start, min(near + len(piece), within.stop))
    after = text.find(piece, near, within.stop)
    found = [at for at in (before, after) if at >= 0]
    return min(found, key=lambda at: abs(at - near), default=None)


def span_in(text: str, span: Span) -> Span | None:
    """Move a span from a server's own copy of a text to the same characters in the text itself."""
    start = nearest_occurrence(span.text, text, min(span.start, len(text)), range(len(text)))
    if start is None:
        return None
    return Span(start, start + len(span.text), span.text)


def question_at(path: str | None, root: str, names: Collection[str]) -> str | None:
    """Return the question that a path under `root` is about. Names may contain dots, so the path cannot be split.

    A path goes on with a dot within a question, or with `#` for a question that was asked on its behalf.
    """
    matches = [name for name in names if f"{path}.".startswith((f"{root}.{name}.", f"{root}.{name}#"))]
    return max(matches, key=len, default=None)


class Unreadable(Exception):
    """No typed answer can be built. The reason is already among the violations."""


class Check:
    """Collects the violations of one reply. Messages never quote the state, or text taken from it."""

    __slots__ = ("_counts", "_covered", "_waived", "path", "text", "violations")

    def __init__(self, text: str | None) -> None:
        self.text = text  # what spans count into
        self.path = ""  # of the answer being read; `where` below continues it
        self.violations: list[Violation] = []
        self._counts = {"error": 0, "note": 0}
        self._covered = 0
        self._waived: set[tuple[str, str]] = set()

    def error(self, rule: str, where: str, message: str) -> None:
        """Record that the value cannot be trusted. `where` is a path within the answer, such as `.span`."""
        self._record(rule, where, message, "error")

    def note(self, rule: str, where: str, message: str) -> None:
        """Record something odd that leaves the value sound."""
        self._record(rule, where, message, "note")

    def waive(self, rule: str) -> None:
        """Exempt the answer being read from a rule that its provider's contract does not have."""
        self._waived.add((self.path, rule))

    def _record(self, rule: str, where: str, message: str, severity: Literal["error", "note"]) -> None:
        if (self.path, rule) in self._waived:
            return
        if self._counts[severity] >= _MOST_VIOLATIONS:
            return
        self._counts[severity] += 1
        self.violations.append(Violation(rule, printable(self.path + where), message, severity))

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
        self._covered += end - start
        if self._covered > _SPAN_REPEATS * len(self.text) + _SPAN_ALLOWANCE:
            raise self.fatal("span-range", where, "the spans cover the text more than ten times over")
        text = self.text[start:end]
        if isinstance(covers, str) and text != covers:
            self.error("span-text", where, f"[{start}, {end}] covers other text than the answer's")
        return Span(start, end, text)
