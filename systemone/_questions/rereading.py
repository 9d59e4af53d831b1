"""The one way back from stored or served JSON to an answer: through the same rules as a reply."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question, brief
from systemone._questions.check import Check, Span, Unreadable


class Misfit(ValueError):
    """The JSON is not an answer to the question."""


class _Recheck(Check):
    """Takes a span's text from what was kept of it, since the state is not kept."""

    def __init__(self, text: str | None, spans: Iterable[Span]) -> None:
        super().__init__(text)
        self._spans = {(span.start, span.end): span for span in spans}

    def span(self, offsets: Sequence[float] | None, where: str, covers: object = None) -> Span | None:
        if offsets is None:
            return None
        start, end = int(offsets[0]), int(offsets[1])
        span = self._spans.get((start, end))
        if span is None:
            if self.text is not None:
                return super().span(offsets, where, covers)
            text = covers if isinstance(covers, str) else ""
            return Span(start, end, text)
        if len(span.text) != end - start:
            self.error("span-range", where, f"[{start}, {end}] does not have the length of its text")
        if isinstance(covers, str) and span.text != covers:
            self.error("span-text", where, f"[{start}, {end}] covers other text than the answer's")
        return span


def reread(
    question: Question[Any], wire: JsonObject, path: str, text: str | None, spans: Iterable[Span], waived: Iterable[str]
) -> Any:
    """Return the answer, or raise `Misfit` if it breaks a rule that is not `waived`."""
    if wire.get("type") != question.type:
        raise Misfit(f"{path} is answered as {brief(wire.get('type'))}, not as a {question.type}")
    check = _Recheck(text, spans)
    check.path = path
    for rule in waived:
        check.waive(rule)
    # Clairic's generated answers are exempt from these two rules.
    check.waive("list-spans")
    if wire.get("value") is None:
        check.waive("null-rule")
    try:
        answer = question.read(wire, wire, check)
    except Unreadable:
        answer = None
    errors = [violation for violation in check.violations if violation.severity == "error"]
    if errors:
        raise Misfit(str(errors[0]))
    if answer is None:
        raise Misfit(f"{path} cannot be read")
    return answer


def every_span(fields: BaseAnswer | JsonObject) -> list[Span]:
    """Unlike `Question.spans_of`, this includes the span of a guess."""
    if not isinstance(fields, dict):
        fields = vars(fields)
    spans: list[Span | None] = [fields.get("span")]
    for entry in fields.get("spans") or ():
        if isinstance(entry, Mapping):  # A record has a span for each of its fields.
            spans.extend(entry.values())
        else:
            spans.append(entry)
    return [span for span in spans if span is not None]
