"""What the second round shows the model of a document that is too long to show whole.

An excerpt has some rows, the document's opening, and the lines before the rows that may hold for them. A heading or a
date may stand any number of rows earlier. So lines are sorted into kinds by their form, and the latest line of each
kind is kept, however far back it is. Where the lines between the rows are too many for that, form alone cannot tell
which matter. The model is then asked which are headings, and those go first.
"""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from systemone._questions.check import Span
from systemone._strategies.line_items.numerals import DATE, MONTH

SHARE_FOR_ROWS = 1 / 3  # of an excerpt
_SHARE_FOR_THE_OPENING = 0.4  # of what the rows leave
_SHARE_FOR_WHAT_FOLLOWS = 0.1  # of the same, since a row may go on below what was listed of it
_MOST_PLACES = 3  # that are told apart, of a line among its neighbours or of a word in its line
_GAP = "\n[...]\n"
_LINE = re.compile(r"[^\n]{1,200}(?=\s|$)\n?|[^\n]{1,200}\n?|\n")  # a very long line counts as several
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)")
_CHANGING = re.compile(rf"\d+|{MONTH}|\b(?:mon|tues?|wednes|wed|thurs|thu|fri|satur|sat|sun)(?:day)?\b", re.IGNORECASE)


class Excerpt:
    """Pieces of a document, in their order."""

    def __init__(self, document: str, pieces: Sequence[range], may_lack_a_heading: bool = False) -> None:
        self.may_lack_a_heading = may_lack_a_heading  # since an earlier line that may be one found no room
        self._pieces = pieces
        self._piece_starts = [piece.start for piece in pieces]
        self._starts = list(itertools.accumulate((len(piece) + len(_GAP) for piece in pieces), initial=0))
        self.text = _GAP.join(document[piece.start : piece.stop] for piece in pieces)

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


class _Line(NamedTuple):
    """A whole row with the rest of its lines, or a line that is no row."""

    place: range
    is_row: bool


class Excerpts:
    def __init__(self, document: str, rows: Sequence[Span], headings: Collection[str] | None) -> None:
        """`headings` are as the model listed them, or `None` if it has not been asked."""
        self._knows_headings = headings is not None
        self._document = document
        self._lines = list(_lines_of(document, sorted(rows, key=lambda row: row.start)))
        self._starts = [line.place.start for line in self._lines]
        self._by_look: dict[Hashable, list[int]] = defaultdict(list)
        self._by_words: dict[Hashable, list[int]] = defaultdict(list)  # of the lines that are no rows
        self._by_wording: dict[Hashable, list[int]] = defaultdict(list)  # of the same
        texts = [document[line.place.start : line.place.stop] for line in self._lines]
        self._headings = self._lines_with(headings or (), texts)
        written = (index for index, text in enumerate(texts) if text.strip())
        for is_row, together in itertools.groupby(written, key=lambda index: self._lines[index].is_row):
            indexes = list(together)
            for place, index in enumerate(indexes):
                text = texts[index]
                if is_row:
                    self._by_look[_look_of(text)].append(index)
                    continue
                # A heading stands where most rows have one line fewer between them, such as only an address.
                among = min(place, _MOST_PLACES), min(len(indexes), _MOST_PLACES)
                self._by_look[_look_of(text), among].append(index)
                self._by_words[_look_of_words(text)].append(index)
                self._by_wording[self._wording_at(index)].append(index)

    def _lines_with(self, headings: Collection[str], texts: Sequence[str]) -> set[int]:
        """Return the lines that are no rows, and have a heading in them. A model may have changed its spacing."""
        wanted = {" ".join(line.split()) for heading in headings for line in heading.splitlines()} - {""}
        if not wanted:
            return set()
        lines = {index: " ".join(text.split()) for index, text in enumerate(texts) if self._is_no_row(index)}
        found = {index for index, line in lines.items() if line in wanted}
        parts_of_lines = wanted.difference(lines.values())
        if parts_of_lines:
            pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, parts_of_lines))})(?![A-Za-z0-9])")
            found.update(index for index, line in lines.items() if pattern.search(line))
        return found

    def around(self, rows: Sequence[Span], size: int) -> Excerpt:
        """Return an excerpt of at most `size` characters, unless the rows alone have more."""
        first = bisect.bisect_right(self._starts, min(row.start for row in rows)) - 1
        last = bisect.bisect_right(self._starts, max(row.end for row in rows) - 1) - 1
        chosen = _Selection(self._lines, range(first, last + 1), size)
        spare = chosen.room
        opening = itertools.takewhile(self._is_no_row, range(first))
        chosen.add_while_they_fit(
            (self._latest_like(index, first) for index in opening), spare * _SHARE_FOR_THE_OPENING
        )
        latest_wordings = _latest_of_each(self._by_wording, first)
        headings = [index for index in latest_wordings if index in self._headings]
        chosen.add_those_that_fit(headings, chosen.room)
        still_holding = set(latest_wordings)  # "Page 3" has taken the place of "Page 2", wherever each stands
        for kinds in (self._by_look, self._by_words):
            latest = _latest_of_each(kinds, first)
            wanted = [index for index in latest if index in still_holding or self._lines[index].is_row]
            chosen.add_those_that_fit(wanted, chosen.room)
        following = itertools.takewhile(self._is_no_row, range(last + 1, len(self._lines)))
        chosen.add_while_they_fit(following, spare * _SHARE_FOR_WHAT_FOLLOWS)
        chosen.add_those_that_fit(latest_wordings, chosen.room * 2 / 3)
        chosen.add_while_they_fit(iter(range(first - 1, -1, -1)), chosen.room)
        may_be_headings = headings if self._knows_headings else latest_wordings
        return Excerpt(self._document, chosen.pieces(), may_lack_a_heading=not chosen.has_all(may_be_headings))

    def _latest_like(self, index: int, before: int) -> int:
        """The opening may end with the first heading, which must not pass for that of rows under a later one."""
        alike = self._by_wording.get(self._wording_at(index), [index])
        return alike[bisect.bisect_left(alike, before) - 1]

    def _wording_at(self, index: int) -> Hashable:
        """A line takes the place of an earlier one of its wording, but only a heading takes that of a heading."""
        place = self._lines[index].place
        return _wording_of(self._document[place.start : place.stop]), index in self._headings

    def _is_no_row(self, index: int) -> bool:
        return not self._lines[index].is_row


class _Selection:
    """The lines of an excerpt, and the room that is left in it."""

    def __init__(self, lines: Sequence[_Line], body: range, size: int) -> None:
        self._lines = lines
        self._chosen = set(body)
        self.room: float = size - sum(len(lines[index].place) for index in body)

    def add_while_they_fit(self, indexes: Iterator[int], most: float) -> None:
        floor = max(self.room - most, 0)
        for index in indexes:
            if not self._add(index, floor):
                return

    def add_those_that_fit(self, indexes: Sequence[int], most: float) -> None:
        floor = max(self.room - most, 0)
        for index in indexes:
            self._add(index, floor)

    def has_all(self, indexes: Sequence[int]) -> bool:
        return self._chosen.issuperset(indexes)

    def _add(self, index: int, floor: float) -> bool:
        if index in self._chosen:
            return True
        neighbours = (index - 1 in self._chosen) + (index + 1 in self._chosen)
        cost = len(self._lines[index].place) + len(_GAP) * (1 - neighbours)
        if self.room - cost < floor:
            return False
        self._chosen.add(index)
        self.room -= cost
        return True

    def pieces(self) -> list[range]:
        pieces: list[range] = []
        for index in sorted(self._chosen):
            place = self._lines[index].place
            if pieces and pieces[-1].stop == place.start:
                place = range(pieces.pop().start, place.stop)
            pieces.append(place)
        return pieces


def _lines_of(document: str, rows: Sequence[Span]) -> Iterator[_Line]:
    """Give lines that cover the document. A row's line has any date before the row, which a model may not list."""
    position = 0
    for row, following in itertools.zip_longest(rows, rows[1:]):
        if row.end <= position:
            continue
        gap = [range(*match.span()) for match in _LINE.finditer(document, position, max(row.start, position))]
        start = max(row.start, position)
        if gap and document[start - 1] != "\n":
            start = gap.pop().start
        yield from (_Line(place, False) for place in gap)
        rest = _LINE.match(document, row.end, max(following.start, row.end) if following else len(document))
        is_rest_of_its_line = rest is not None and rest[0].endswith("\n") and document[row.end - 1] != "\n"
        position = rest.end() if rest and is_rest_of_its_line else row.end
        yield _Line(range(start, position), True)
    yield from (_Line(range(*match.span()), False) for match in _LINE.finditer(document, position))


def _wording_of(line: str) -> str:
    return _CHANGING.sub("0", line.strip())


def _look_of(line: str) -> Hashable:
    """Return what tells a heading from a page's footer, or a day's first row from its others."""
    start = DATE.sub("\0", line)
    has_date = "\0" in start
    start = re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", start[:40])
    start = re.sub(r"\s+", " ", re.sub(r"\d+", "0", start))
    return has_date, _YEAR.search(line) is not None, start[:3]


def _look_of_words(line: str) -> Hashable:
    """Return what tells a name in capitals from a town, or a date in any language from a street."""
    words = line.split()
    first = [(word[0].isdigit(), word.isupper(), word.islower()) for word in words[:_MOST_PLACES]]
    return line[0].isspace(), *first


def _latest_of_each(kinds: dict[Hashable, list[int]], before: int) -> list[int]:
    """Return the last line of each kind before a line, the nearest first."""
    latest = []
    for indexes in kinds.values():
        if count := bisect.bisect_left(indexes, before):
            latest.append(indexes[count - 1])
    return sorted(latest, reverse=True)
