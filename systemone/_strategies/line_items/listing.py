"""The first round: a table's rows as a list of texts, each with its own place in the document."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from systemone._dialects.writing import as_text
from systemone._frozen import FrozenList
from systemone._json import JsonObject
from systemone._questions.check import Check, Span
from systemone._questions.lists import List, ListAnswer
from systemone._questions.records import Records


class RowList(List[str]):
    """The question for the rows. Where a row comes without a span, or with that of another, its text is looked for."""

    def __init__(self, name: str, records: Records) -> None:
        wanted = f"List each row once, whole and just as it is written, with its {', '.join(records.fields)}."
        super().__init__(f"{as_text(records.instructions or name)}\n{wanted}")
        self._keep(assets=records.assets, mentions=records.mentions)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ListAnswer[str]:
        answer = super().read(data, raw, check)
        given = answer.spans or [None] * len(answer.value)
        return ListAnswer._of(raw, answer.value, FrozenList(_places(answer.value, given, check)), answer.confidence)


def heading_list(name: str, records: Records) -> List[str]:
    wanted = (
        "List each heading that holds for the rows below it, such as a date, an account or a section's title, just as "
        "it is written. List no row, and no line that belongs to one row alone."
    )
    return List(f"{as_text(records.instructions or name)}\n{wanted}")


def _places(rows: Sequence[str], given: Sequence[Span | None], check: Check) -> list[Span | None]:
    document = check.text or ""
    places: list[Span | None] = []
    taken: set[int] = set()
    position = 0  # rows are listed in reading order, so the next is likeliest to follow the last
    for index, (row, span) in enumerate(zip(rows, given, strict=True)):
        if span is None or span.start in taken:
            span = None
            stands_somewhere = False
            for occurrence in _occurrences(row, document, position):
                stands_somewhere = True
                if occurrence.start not in taken:
                    span = occurrence
                    break
            if span is None and stands_somewhere:
                check.error("record-span", f".value[{index}]", "this row is listed more often than it is written")
        if span is not None:
            taken.add(span.start)
            position = span.end
        places.append(span)
    return _equal_rows_in_order(rows, places)


def _occurrences(row: str, document: str, position: int) -> Iterator[Span]:
    """Give those from a position on, and then those before it. A model may have joined a wrapped row's lines."""
    words = row.split()
    if not words:
        return
    following = document[position : position + 2 * len(row)]
    start = position + len(following) - len(following.lstrip())
    if document.startswith(row, start) and _is_whole(document, start, start + len(row)):
        yield Span(start, start + len(row), row)  # the usual case, which needs no pattern
    pattern = re.compile(r"\s+".join(map(re.escape, words)))
    for matches in (pattern.finditer(document, position), pattern.finditer(document, 0, position)):
        for match in matches:
            if _is_whole(document, *match.span()):
                yield Span(*match.span(), match[0])


def _is_whole(document: str, start: int, end: int) -> bool:
    """Return whether a piece cuts no word or number in two."""
    edges = (document[max(start - 1, 0) : start + 1], document[end - 1 : end + 1])
    return not any(len(edge) == 2 and edge.isascii() and edge.isalnum() for edge in edges)


def _equal_rows_in_order(rows: Sequence[str], places: Sequence[Span | None]) -> list[Span | None]:
    """The second round tells equal rows apart by their order."""
    last_first = defaultdict(list)
    placed = [(span.start, row, span) for row, span in zip(rows, places, strict=True) if span is not None]
    for _, row, span in sorted(placed, key=lambda entry: -entry[0]):
        last_first[row].append(span)
    return [span and last_first[row].pop() for row, span in zip(rows, places, strict=True)]
