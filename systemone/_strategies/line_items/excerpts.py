"""What the model is shown of a document that is too long to show whole: a part, with the opening and its headings."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from systemone._questions.check import Span
from systemone._strategies.line_items.headings import GAP, Headings, last_before, whole_lines
from systemone._strategies.line_items.numerals import DATE
from systemone.errors import InvalidRequestError, invalid

# These are shares of an excerpt.
_LEAST_SHARE_FOR_A_WINDOW = 1 / 4
_SHARE_FOR_A_WINDOWS_OPENING = 1 / 5  # while the first row is not known, so that the opening's end is not
_SHARE_FOR_THE_OPENING = 1 / 4
_SHARE_FOR_WHAT_FOLLOWS = 1 / 16  # since a row may go on below what was listed of it
_LONGEST_OPENING_OF_A_WINDOW = 2000  # characters
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)")


class Excerpt:
    """Pieces of a document, in their order."""

    def __init__(self, document: str, places: Iterable[range]) -> None:
        self._pieces = pieces = _joined(places)
        self._piece_starts = [piece.start for piece in pieces]
        self._starts = list(itertools.accumulate((len(piece) + len(GAP) for piece in pieces), initial=0))
        self.text = GAP.join(document[piece.start : piece.stop] for piece in pieces)

    def has(self, span: Span) -> bool:
        index = bisect.bisect_right(self._piece_starts, span.start) - 1
        return index >= 0 and span.end <= self._pieces[index].stop

    def in_document(self, span: Span) -> Span | None:
        """Return where a span of the excerpt is in the document, or `None` if it runs over a gap."""
        index = min(bisect.bisect_right(self._starts, span.start), len(self._pieces)) - 1
        piece = self._pieces[index]
        shift = piece.start - self._starts[index]
        if span.end + shift > piece.stop:
            return None
        return Span(span.start + shift, span.end + shift, span.text)

    def position_of(self, position: int) -> int:
        """Return where a position of the document, which the excerpt has, is in the excerpt."""
        index = bisect.bisect_right(self._piece_starts, position) - 1
        return self._starts[index] + position - self._piece_starts[index]


def _joined(places: Iterable[range]) -> list[range]:
    """Put places in order, and join those between which a gap would save nothing."""
    pieces: list[range] = []
    for place in sorted(filter(None, places), key=lambda place: place.start):
        if pieces and place.start <= pieces[-1].stop + len(GAP):
            earlier = pieces.pop()
            place = range(earlier.start, max(earlier.stop, place.stop))
        pieces.append(place)
    return pieces


class WindowExcerpts:
    """The excerpts in which rows are listed. Each has at most `size` characters."""

    def __init__(self, document: str, headings: Headings, size: int) -> None:
        self._document = document
        self._headings = headings
        for_headings = headings.most_needed()
        least = max(int(size * _LEAST_SHARE_FOR_A_WINDOW), 1)
        spare = size - for_headings - len(GAP) - least
        if spare < 0:
            raise headings_do_not_fit(size, "Use larger windows")
        longest_opening = min(int(size * _SHARE_FOR_A_WINDOWS_OPENING), _LONGEST_OPENING_OF_A_WINDOW, spare)
        self._opening = range(_end_of_a_line(document, range(longest_opening)))
        self.window_size = size - for_headings - len(GAP) - len(self._opening)

    def of(self, window: range) -> Excerpt:
        return Excerpt(self._document, [self._opening, window, *self._headings.around(window)])

    def without_other_rows(self, window: range, rows: Iterable[Span]) -> Excerpt:
        """Return a window's excerpt without the parts outside the window that have one of these rows."""
        starts = [row.start for row in rows]
        others = [self._opening, *self._headings.around(window)]
        kept = [place for place in others if not any(start in place for start in starts)]
        return Excerpt(self._document, [window, *kept])


class RowExcerpts:
    """The excerpts in which the fields of rows are read."""

    def __init__(self, document: str, headings: Headings, rows: Iterable[Span]) -> None:
        """`rows` are those of all the tables, since a day's first row may be in another."""
        self._document = document
        in_order = sorted(rows, key=lambda row: row.start)
        self._rows = [whole_lines(range(row.start, row.end), document) for row in in_order]
        self._headings = headings.knowing(self._rows)
        self._for_headings = self._headings.most_needed()
        self._rows_by_start: dict[Hashable, list[range]] = defaultdict(list)
        for row in self._rows:
            self._rows_by_start[_start_of(document[row.start : row.stop])].append(row)

    def room_for_rows(self, size: int) -> int:
        return (size - self._for_headings) // 2

    def around(self, rows: Sequence[Span], size: int) -> Excerpt | None:
        """Return `None` if the rows and their headings take more than `size` characters."""
        own = range(min(row.start for row in rows), max(row.end for row in rows))
        body = whole_lines(own, self._document)
        places = [body, *self._headings.around(body)]
        if _length_of(places) > size:
            places[0] = own
        if _length_of(places) > size:
            return None

        def add(place: range) -> None:
            if _length_of([*places, place]) <= size:
                places.append(place)

        def room() -> int:
            return max(size - _length_of(places) - len(GAP), 0)

        opening = range(min(self._rows[0].start, int(size * _SHARE_FOR_THE_OPENING), room()))
        add(range(_end_of_a_line(self._document, opening)))
        for row in self._latest_row_of_each_start(body.start):
            add(row)
        add(self._what_follows(body, min(int(size * _SHARE_FOR_WHAT_FOLLOWS), room())))
        add(self._what_precedes(body, room()))
        return Excerpt(self._document, places)

    def _latest_row_of_each_start(self, before: int) -> list[range]:
        """Return those rows, the nearest first. One of them has the date that holds, in whatever form it is written."""
        latest = [row for rows in self._rows_by_start.values() for row in last_before(rows, before)]
        return sorted(latest, key=lambda row: -row.start)

    def _what_follows(self, body: range, most: int) -> range:
        following = bisect.bisect_left(self._rows, body.stop, key=lambda row: row.start)
        next_row = self._rows[following].start if following < len(self._rows) else len(self._document)
        return range(body.stop, _end_of_a_line(self._document, range(body.stop, min(next_row, body.stop + most))))

    def _what_precedes(self, body: range, most: int) -> range:
        """It starts with a whole line, and not within a row."""
        start = max(body.start - most, 0)
        if start:
            start = self._document.find("\n", start - 1, body.start) + 1 or body.start
        earlier = bisect.bisect_left(self._rows, start, key=lambda row: row.start)
        if earlier and start in self._rows[earlier - 1]:
            start = self._rows[earlier - 1].stop
        return range(start, body.start)


def headings_do_not_fit(size: int, advice: str) -> InvalidRequestError:
    """Any heading may hold for a row, so a row that is read without one could be wrong."""
    problem = f"has rows whose headings do not all fit beside them in {size:,} characters."
    return invalid("state", f"{problem} {advice}, or split the document at its main headings.")


def _length_of(places: Iterable[range]) -> int:
    pieces = _joined(places)
    return sum(map(len, pieces)) + len(GAP) * (len(pieces) - 1)


def _end_of_a_line(document: str, place: range) -> int:
    """Return where the last whole line of a place ends, or else its last whole word."""
    if place.stop >= len(document):
        return len(document)
    for mark in "\n ":
        end = document.rfind(mark, place.start, place.stop + 1)
        if end >= 0:
            return end
    return place.start


def _start_of(row: str) -> Hashable:
    """Return what tells a day's first row from its others."""
    start = DATE.sub("\0", row)
    has_date = "\0" in start
    start = re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", start[:40])
    start = re.sub(r"\s+", " ", re.sub(r"\d+", "0", start))
    return has_date, _YEAR.search(row) is not None, start[:3]
