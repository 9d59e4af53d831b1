"""Cuts a long text into windows that overlap."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from systemone.errors import ConfigError

SHORTEST_WINDOW = 200  # characters; if the model refuses so few, something other than the text is too long
_OVERLAP_DIVISOR = 20  # the default overlap is a twentieth of a window
_END_REACH_DIVISOR = 4  # a window may end up to a quarter early, to end at a break
_START_REACH_DIVISOR = 8  # a window may start up to an eighth early, to start at a break

# The best places to cut come first. A line's end is better than a sentence's end, which may be inside a table's cell.
_STOP = r"[.!?][\"')\]\u201d\u2019]*"
_LINE_ENDS = [re.compile(pattern) for pattern in (r"\n[^\S\n]*\n\s*", rf"{_STOP}[^\S\n]*\n", r"\n")]
_WITHIN_A_LINE = [re.compile(pattern) for pattern in (rf"{_STOP}\s+|[\u3002\uff01\uff1f]", r"\s+")]


@dataclass(frozen=True, init=False)
class Windows:
    """Reads a text that is too long for the model in overlapping parts, to find something anywhere in it.

    Attributes:
        size: The most characters in a window. One that the model still finds too long is halved.
        overlap: The characters that each window shares with the next, at least. A passage up to this long is whole in
            some window. It may be up to half of `size`, and is a twentieth by default.

    Example:
        client.ask(contract, Terms, windows=so.Windows(20_000, overlap=1_000))
    """

    size: int
    overlap: int

    def __init__(self, size: int, overlap: int | None = None) -> None:
        if type(size) is not int or size < 1:
            raise ConfigError("A window's size must be a whole number of characters, 1 or more.")
        if overlap is None:
            overlap = size // _OVERLAP_DIVISOR
        if type(overlap) is not int or not 0 <= overlap <= size // 2:
            raise ConfigError("A window's overlap must be a whole number of characters, from 0 to half of its size.")
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "overlap", overlap)


def cut(text: str, whole: range, windows: Windows) -> Iterator[range]:
    """Give the windows that cover a range of the text, in order."""
    start = whole.start
    while whole.stop - start > windows.size:
        end = _window_end(text, start, windows.size)
        yield range(start, end)
        start = _next_start(text, start, end, windows)
    yield range(start, whole.stop)


def _window_end(text: str, start: int, size: int) -> int:
    latest = start + size
    earliest = latest - size // _END_REACH_DIVISOR
    return _last_break(text, earliest, latest, _LINE_ENDS + _WITHIN_A_LINE) or latest


def _next_start(text: str, start: int, end: int, windows: Windows) -> int:
    """Return where the window after this one starts: at a break if there is one, and with at least the overlap."""
    latest = end - windows.overlap
    reach = windows.size // _START_REACH_DIVISOR
    near = max(latest - min(windows.overlap, reach), start + 1)
    far = near
    if windows.overlap:
        far = max(latest - reach, start + 1)
    # The start of a line is better than a place within one, even if it is further back.
    for earliest, patterns in ((near, _LINE_ENDS), (far, _LINE_ENDS[-1:]), (near, _WITHIN_A_LINE)):
        place = _last_break(text, earliest, latest, patterns)
        if place:
            return place
    return latest


def _last_break(text: str, earliest: int, latest: int, patterns: list[re.Pattern[str]]) -> int | None:
    """Return the end of the last match between two offsets, of the first pattern that has a match there."""
    for pattern in patterns:
        ends = [match.end() for match in pattern.finditer(text, earliest, latest)]
        if ends:
            return ends[-1]
    return None
