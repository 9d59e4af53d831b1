"""Cuts a long text into windows that overlap."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from systemone.errors import ConfigError

SHORTEST_WINDOW = 200  # characters; if so few are too many, it is not the text that is too long

# The best places to cut come first. A line's end is before a sentence's, which may be inside a table's cell.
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
        overlap = size // 20 if overlap is None else overlap
        if type(overlap) is not int or not 0 <= overlap <= size // 2:
            raise ConfigError("A window's overlap must be a whole number of characters, from 0 to half of its size.")
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "overlap", overlap)


def cut(text: str, whole: range, windows: Windows) -> Iterator[range]:
    """Give the windows that cover a range of the text, in order."""
    start, size = whole.start, windows.size
    while whole.stop - start > size:
        end = _last_break(text, start + size - size // 4, start + size, _LINE_ENDS + _WITHIN_A_LINE) or start + size
        yield range(start, end)
        latest = end - windows.overlap
        near, far = (max(latest - reach, start + 1) for reach in (min(windows.overlap, size // 8), size // 8))
        start = (
            _last_break(text, near, latest, _LINE_ENDS)
            or _last_break(text, far if windows.overlap else near, latest, _LINE_ENDS[-1:])
            or _last_break(text, near, latest, _WITHIN_A_LINE)
            or latest
        )
    yield range(start, whole.stop)


def _last_break(text: str, earliest: int, latest: int, patterns: list[re.Pattern[str]]) -> int | None:
    """Return the best place to cut between two."""
    for pattern in patterns:
        ends = [match.end() for match in pattern.finditer(text, earliest, latest)]
        if ends:
            return ends[-1]
    return None
