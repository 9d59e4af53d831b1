"""The questions for a table's rows and for a document's headings. Each is a list of texts that have their places."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from systemone._dialects.writing import as_text
from systemone._frozen import FrozenList
from systemone._json import JsonObject
from systemone._questions.check import Check, Span
from systemone._questions.lists import List, ListAnswer
from systemone._questions.records import Records
from systemone.errors import InvalidResponseError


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


class HeadingList(List[str]):
    """The question for the headings. It is one for all the tables, since a heading that starts one ends another."""

    def __init__(self, tables: Mapping[str, Records]) -> None:
        lists = "; ".join(as_text(records.instructions or name) for name, records in tables.items())
        super().__init__(
            "List each heading that holds for the rows below it or above it, just as it is written: a section's title, "
            "an account, a card, a date, the columns' names or a legend. Include the headings of every section, "
            f"whatever its rows are. List no row, and no line that belongs to one row alone.\nRows to be read: {lists}"
        )

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ListAnswer[str]:
        """A heading without a span gets that of a line that it fills, so that two windows' lists can be merged."""
        answer = super().read(data, raw, check)
        given = answer.spans or [None] * len(answer.value)
        spans = [span or _line_of(text, check.text or "") for text, span in zip(answer.value, given, strict=True)]
        return ListAnswer._of(raw, answer.value, FrozenList(spans), answer.confidence)


def _line_of(heading: str, document: str) -> Span | None:
    match = re.search(rf"(?m)^[^\S\n]*({_pattern_for(heading)})[^\S\n]*$", document)
    return Span(*match.span(1), match[1]) if match and match[1] else None


def places_of_headings(headings: ListAnswer[str], document: str, table: str) -> list[range]:
    """A heading that has no span may be on any line that has its words."""
    places = []
    for text, span in zip(headings.value, headings.spans or (), strict=True):
        if span is not None:
            places.append(range(span.start, span.end))
            continue
        for line in filter(str.strip, text.splitlines()):
            matches = re.finditer(_pattern_for(line), document, re.IGNORECASE)
            found = [range(*match.span()) for match in matches if _is_whole(document, *match.span())]
            if not found:
                message = (
                    f"answers.{table}: the model listed a heading that is not in the text, so the rows cannot be read "
                    "in windows. Check this document by hand."
                )
                raise InvalidResponseError(message, question=table)
            places += found
    return places


def _places(rows: Sequence[str], given: Sequence[Span | None], check: Check) -> list[Span | None]:
    document = check.text or ""
    places: list[Span | None] = []
    taken: set[int] = set()
    position = 0  # rows are listed in reading order, so the next is likeliest to follow the last
    for index, (row, span) in enumerate(zip(rows, given, strict=True)):
        if span is None or span.start in taken:
            span = None
            stands_somewhere = False
            for occurrence in occurrences(row, document, position):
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
    _draw_together(rows, given, places, document)
    return _equal_rows_in_order(rows, places)


def _draw_together(rows: Sequence[str], given: Sequence[Span | None], places: list[Span | None], document: str) -> None:
    """Move a row that has no span to its equal just before the next row, if it stands further from the row before.

    The first place that was found for it may be in an earlier section.
    """
    taken = {span.start for span in places if span is not None}
    for index in reversed(range(len(rows) - 1)):
        place = places[index]
        following = places[index + 1]
        if given[index] is not None or place is None or following is None:
            continue
        if following.start - place.end < len(rows[index]):
            continue  # there is no room for an equal row between them
        later = [
            span for span in _matches(rows[index], document, place.end, following.start) if span.start not in taken
        ]
        if not later:
            continue
        previous = places[index - 1] if index else None
        is_nearer = previous is not None and following.start - later[-1].end < place.start - previous.end
        if is_nearer or (previous is None and are_neighbours(later[-1], following, document)):
            taken.remove(place.start)
            taken.add(later[-1].start)
            places[index] = later[-1]


def are_neighbours(earlier: Span, later: Span, document: str) -> bool:
    return earlier.end <= later.start and document.count("\n", earlier.end, later.start) <= 1


def occurrences(row: str, document: str, position: int) -> Iterator[Span]:
    """Give those from a position on, and then those before it. A model may have joined a wrapped row's lines."""
    if not row.strip():
        return
    following = document[position : position + 2 * len(row)]
    start = position + len(following) - len(following.lstrip())
    if document.startswith(row, start) and _is_whole(document, start, start + len(row)):
        yield Span(start, start + len(row), row)  # the usual case, which needs no pattern
        position_of_the_rest = start + len(row)
    else:
        position_of_the_rest = position
    yield from _matches(row, document, position_of_the_rest, len(document))
    yield from _matches(row, document, 0, position)


def _matches(row: str, document: str, start: int, end: int) -> Iterator[Span]:
    for match in re.compile(_pattern_for(row)).finditer(document, start, end):
        if _is_whole(document, *match.span()):
            yield Span(*match.span(), match[0])


def _pattern_for(text: str) -> str:
    return r"\s+".join(map(re.escape, text.split()))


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
