"""Lists the rows of one window of a long text, which the model is shown with the opening and the headings."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, cast

from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._frozen import FrozenList
from systemone._questions.check import Span, span_in
from systemone._questions.lists import ListAnswer
from systemone._response.replies import Finding, Result
from systemone._strategies.line_items.doubt import has_spans, rows_in_doubt
from systemone._strategies.line_items.excerpts import Excerpt, WindowExcerpts
from systemone._strategies.line_items.listing import occurrences
from systemone.errors import InvalidResponseError


class _Row(NamedTuple):
    text: str
    span: Span | None  # in the excerpt


class WindowOfRows:
    """Its result is as if the window alone had been shown. Rows of the opening belong to another window."""

    def __init__(self, document: str, place: range, excerpts: WindowExcerpts, prepare: Callable[[str], Call]) -> None:
        self._text = document[place.start : place.stop]
        self._place = place
        self._excerpts = excerpts
        self._prepare = prepare
        self._excerpt = excerpts.of(place)
        self._call = prepare(self._excerpt.text)
        self.requests = self._call.requests

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        excerpt = self._excerpt
        result = await self._call.run(context)
        rivals = [row for finding in result.findings.values() for row in self._rivals(finding, excerpt)]
        if rivals:
            excerpt = self._excerpts.without_other_rows(self._place, rivals)
            result = Result.merged([result, await self._prepare(excerpt.text).run(context)])
            for name, finding in result.findings.items():
                if self._rivals(finding, excerpt):
                    raise _doubt_about(name)
        findings = {name: self._within_the_window(finding, excerpt) for name, finding in result.findings.items()}
        for name, finding in findings.items():
            if not has_spans(result.findings[name]) and rows_in_doubt(finding, given=()):
                raise _doubt_about(name)
        return Result(findings, result.replies, result.violations)

    def _window_in(self, excerpt: Excerpt) -> range:
        start = excerpt.position_of(self._place.start)
        return range(start, start + len(self._place))

    def _rivals(self, finding: Finding, excerpt: Excerpt) -> list[Span]:
        """Return the document's rows outside the window that a row without a span may be, as well as one inside."""
        if has_spans(finding):
            return []
        window = self._window_in(excerpt)
        outside_text = " ".join(f"{excerpt.text[: window.start]} {excerpt.text[window.stop :]}".split())
        rivals: list[Span] = []
        for text, count in Counter(cast("ListAnswer[str]", finding.answer).value).items():
            if " ".join(text.split()) not in outside_text:
                continue
            written = list(occurrences(text, excerpt.text, 0))
            outside = [span for span in written if span.end <= window.start or span.start >= window.stop]
            if count < len(written) and len(outside) < len(written):
                rivals += filter(None, map(excerpt.in_document, outside))
        return rivals

    def _within_the_window(self, finding: Finding, excerpt: Excerpt) -> Finding:
        window = self._window_in(excerpt)
        texts = []
        spans: list[Span | None] = []
        for row in _rows_in(finding, excerpt):
            if row.span is None:
                texts.append(row.text)
                spans.append(None)
                continue
            # A row may run over the window's edge, into a line that is shown too.
            start = max(row.span.start, window.start) - window.start
            end = min(row.span.end, window.stop) - window.start
            part = self._text[start:end] if start < end else ""
            if part.strip():
                texts.append(row.text if part == row.span.text else part)
                spans.append(Span(start, end, part))
        listed = cast("ListAnswer[str]", finding.answer)
        wire = {**finding.wire, "value": texts, "spans": [span and [span.start, span.end] for span in spans]}
        answer = ListAnswer._of(wire, FrozenList(texts), FrozenList(spans), listed.confidence)
        return dataclasses.replace(finding, answer=answer, wire=wire, text=self._text)


def _doubt_about(name: str) -> InvalidResponseError:
    message = f"answers.{name}: the model did not say which of two equal rows it listed. Check this document by hand."
    return InvalidResponseError(message, question=name)


def _rows_in(finding: Finding, excerpt: Excerpt) -> list[_Row]:
    listed = cast("ListAnswer[str]", finding.answer)
    rows = []
    for text, span in zip(listed.value, listed.spans or (), strict=True):
        if span is not None and finding.text != excerpt.text:
            span = span_in(excerpt.text, span)
        rows.append(_Row(text, span))
    return rows
