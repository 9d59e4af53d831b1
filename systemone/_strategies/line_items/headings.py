"""The headings of a long document, and which of them a part of the document needs beside it.

A heading may hold for rows any distance below it, or above it. So a part needs every heading, except where a nearer one
takes its place. Headings that take each other's place are of one kind, as "Card 4421" and "Card 9876" are.
"""

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from systemone._strategies.line_items.numerals import DATE, MONTH

GAP = "\n[...]\n"  # stands for what an excerpt leaves out
_LONGEST_LINE = 200  # characters. Of a longer line, only the heading's own words are shown
# A model that lists more wordings with a date and an amount has probably listed each day's first row.
_MOST_HEADINGS_LIKE_ROWS = 8
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_WEEKDAY = re.compile(r"\b(?:mon|tues?|wednes|wed|thurs|thu|fri|satur|sat|sun)(?:day)?\b", re.IGNORECASE)
_MONTH = re.compile(MONTH, re.IGNORECASE)
_STARTS_WITH_A_DATE = re.compile(rf"[\s|\"]*(?:{DATE.pattern})", re.IGNORECASE)
_AMOUNT = re.compile(r"(?<![\d.])\d+[.,]\d\d(?![.,]?\d)|\d[.,]\d{3}[.,]\d\d")


class Headings:
    def __init__(self, document: str, listed: Sequence[range], rows: Sequence[range] | None = None) -> None:
        """`listed` has the places of the headings that the model listed. `rows` are in order, if they are known."""
        self._document = document
        self._listed = listed
        lines = [range(*match.span()) for match in _LINE.finditer(document)]
        lines = [line for line in lines if len(line) <= _LONGEST_LINE]
        places = {line for place in listed for line in _lines_of(place, document)}
        self._like_rows = self._many_like_rows(places)
        # Of the rows that have a date, the latest is enough.
        places -= {place for place in self._like_rows if rows is None or _is_in_a_row(place, rows)}
        # A model may list a heading that is repeated only once.
        wordings = {_wording_of(self._text_at(place)) for place in places}
        places.update(line for line in lines if _wording_of(self._text_at(line)) in wordings)
        self._kinds = self._by_kind(sorted(places, key=lambda place: place.start))
        # A row without a date has that of an earlier row.
        self._dated = [line for line in lines if line not in places and _STARTS_WITH_A_DATE.match(self._text_at(line))]

    def knowing(self, rows: Sequence[range]) -> "Headings":
        """Return the headings with those that only looked like rows."""
        if not self._like_rows:
            return self
        return Headings(self._document, self._listed, rows)

    def around(self, part: range) -> list[range]:
        """Return the nearest heading of each kind before a part and after it, and the latest line with a date."""
        needed = last_before(self._dated, part.start)
        for places in self._kinds:
            needed += last_before(places, part.start)
            following = bisect.bisect_right(places, part.stop, key=lambda place: place.stop)
            needed += places[following : following + 1]
        return needed

    def most_needed(self) -> int:
        """Return the most characters that `around` can add to any part."""
        longest = [len(place) for places in self._kinds for place in sorted(places, key=len)[-2:]]
        if self._dated:
            longest.append(max(map(len, self._dated)))
        return sum(longest) + len(GAP) * len(longest)

    def _text_at(self, place: range) -> str:
        return self._document[place.start : place.stop]

    def _many_like_rows(self, places: set[range]) -> set[range]:
        """Return the places that have a date and an amount, unless they are few enough to show."""
        dated = (place for place in places if _STARTS_WITH_A_DATE.match(self._text_at(place)))
        like_rows = {place for place in dated if _AMOUNT.search(self._text_at(place))}
        if len({_wording_of(self._text_at(place)) for place in like_rows}) <= _MOST_HEADINGS_LIKE_ROWS:
            return set()
        return like_rows

    def _by_kind(self, places: Sequence[range]) -> list[list[range]]:
        """Headings that stand together, as the lines of a legend do, do not take each other's place."""
        kinds: dict[Hashable, list[range]] = defaultdict(list)
        in_this_block: Counter[str] = Counter()
        end_of_the_last = 0
        for place in places:
            if _LETTER_OR_DIGIT.search(self._document, end_of_the_last, place.start):
                in_this_block.clear()
            wording = _wording_of(self._text_at(place))
            kinds[wording, in_this_block[wording]].append(place)
            in_this_block[wording] += 1
            end_of_the_last = place.stop
        return list(kinds.values())


def _is_in_a_row(place: range, rows: Sequence[range]) -> bool:
    return any(place.start in row for row in last_before(rows, place.stop))


def _wording_of(heading: str) -> str:
    """Return a heading without its particular digits, month and weekday.

    A bare number may be a day, a year or a page, and each entry of a legend holds beside the others. So those stay.
    """
    heading = " ".join(heading.split())
    is_bare_number = heading.strip(" -.()[]").isdigit()
    is_legend = "%" in heading or "=" in heading
    if is_bare_number or is_legend:
        return heading
    return re.sub(r"\d", "0", _WEEKDAY.sub("<weekday>", _MONTH.sub("<month>", heading)))


def _lines_of(place: range, document: str) -> Iterator[range]:
    """Give the lines that a heading is on, without the spaces around them."""
    for match in _LINE.finditer(document, place.start, place.stop):
        line = whole_lines(range(*match.span()), document)
        found = _LINE.search(document, line.start, line.stop)
        assert found is not None
        yield range(*(found if len(found[0]) <= _LONGEST_LINE else match).span())


def whole_lines(place: range, document: str) -> range:
    """Widen a place to the start and the end of its lines, where those are near."""
    start = place.start
    earliest = max(start - _LONGEST_LINE, 0)
    line_break = document.rfind("\n", earliest, start)
    if line_break >= 0 or earliest == 0:
        start = line_break + 1
    stop = place.stop
    latest = min(stop + _LONGEST_LINE, len(document))
    line_break = document.find("\n", stop - 1, latest)
    if line_break >= 0:
        stop = max(line_break, stop)
    elif latest == len(document):
        stop = latest
    return range(start, stop)


def last_before(places: Sequence[range], position: int) -> list[range]:
    """Return the last place that starts before a position, in a list that is empty if there is none."""
    count = bisect.bisect_left(places, position, key=lambda place: place.start)
    return list(places[max(count - 1, 0) : count])
