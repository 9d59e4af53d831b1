"""Finds the rows that came without a span, and may have been placed on their equal in another section."""

import bisect
import functools
from collections.abc import Callable, Collection, Sequence
from typing import cast

from systemone._questions.check import Span
from systemone._questions.lists import ListAnswer
from systemone._response.replies import Finding
from systemone._strategies.line_items.headings import whole_lines
from systemone._strategies.line_items.listing import are_neighbours, occurrences


def has_spans(listing: Finding) -> bool:
    """Return whether the server said where each row is."""
    given = listing.wire.get("spans")
    return bool(given) and None not in (given or ())


def starts_given(listing: Finding) -> set[int]:
    """Return the start of each row whose span came from the server."""
    return {offsets[0] for offsets in listing.wire.get("spans") or () if offsets is not None}


def rows_in_doubt(listing: Finding, given: Collection[int]) -> set[Span]:
    """Return the places that are only a guess. `given` has the starts of those that the server gave.

    A row's place is sure if the server gave it, if no unlisted row equals it, or if it adjoins a row that is sure.
    Rows are listed in reading order, so an equal row beyond a sure row is no rival.
    """
    document = listing.text or ""
    spans = sorted(filter(None, cast("ListAnswer[str]", listing.answer).spans or ()), key=lambda span: span.start)

    def is_listed(span: Span) -> bool:
        count = bisect.bisect_right(spans, span.start, key=lambda row: row.start)
        return count > 0 and span.start < spans[count - 1].end

    equals_by_text: dict[str, list[Span]] = {}

    def equals_of(row: Span) -> list[Span]:
        if row.start in given or document.count(row.text) <= 1:
            return []
        if row.text not in equals_by_text:
            equals_by_text[row.text] = unlisted_equals(row, document, is_listed)
        return equals_by_text[row.text]

    sure_starts = []
    unsure_groups = []
    for group in _adjoining(spans, document):
        if all(map(equals_of, group)):
            unsure_groups.append(group)
        else:
            sure_starts.append(group[0].start)
    sure_rows_before = functools.partial(bisect.bisect, sure_starts)

    def has_a_rival(row: Span) -> bool:
        return any(sure_rows_before(equal.start) == sure_rows_before(row.start) for equal in equals_of(row))

    return {row for group in unsure_groups if all(map(has_a_rival, group)) for row in group}


def _adjoining(rows: Sequence[Span], document: str) -> list[list[Span]]:
    """Group the rows that have no line between them."""
    groups: list[list[Span]] = []
    for row in rows:
        if not groups or not are_neighbours(groups[-1][-1], row, document):
            groups.append([])
        groups[-1].append(row)
    return groups


def unlisted_equals(row: Span, document: str, is_listed: Callable[[Span], bool]) -> list[Span]:
    """Return the rows of other sections that equal a row. A part of a longer line is none, unless the row is too."""
    fills_its_lines = _fills_its_lines(row, document)
    others = (span for span in occurrences(row.text, document, 0) if not is_listed(span))
    return [span for span in others if _fills_its_lines(span, document) or not fills_its_lines]


def _fills_its_lines(span: Span, document: str) -> bool:
    lines = whole_lines(range(span.start, span.end), document)
    return document[lines.start : lines.stop].strip() == span.text.strip()
