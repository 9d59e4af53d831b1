"""The state with its spans highlighted. Of a long one, only the parts around spans are shown."""

import itertools
from collections.abc import Iterator, Sequence

from systemone._display.text import escaped, muted
from systemone._questions.check import Span

_MOST_SPANS = 30
# Lengths are in characters.
_WHOLE_UP_TO = 1200  # a text that is no longer than this is not shortened
_MARGIN = 60  # of the text on each side of a span
_LONGEST_MARK = 200
_MARK = "background:#f2b70555;color:inherit;border-radius:2px;padding:0"


def highlighted(text: str, spans: Sequence[tuple[str, Span]]) -> str:
    """Return the text as HTML. Each span is followed by the name of its question."""
    kept = spans[:_MOST_SPANS]
    edges = {0, len(text)}
    for _, span in kept:
        edges.update((span.start, span.end))
    body = "".join(_piece(text, start, end, kept) for start, end in itertools.pairwise(sorted(edges)))
    more = ""
    if len(spans) > len(kept):
        more = muted(f"\n… {len(spans) - len(kept):,} more spans")
    style = "white-space:pre-wrap;border-left:3px solid #8886;padding:2px 10px;margin:8px 0;max-height:20em"
    return f'<div dir="auto" style="{style};overflow:auto">{body}{more}</div>'


def _piece(text: str, start: int, end: int, spans: Sequence[tuple[str, Span]]) -> str:
    """Return a stretch that no span begins or ends inside, which lets spans overlap."""
    covering = [(name, span) for name, span in spans if span.start <= start and end <= span.end]
    if len(text) <= _WHOLE_UP_TO:
        keep = _WHOLE_UP_TO
    elif covering:
        keep = _LONGEST_MARK // 2
    elif spans:
        keep = _MARGIN
    else:
        keep = _WHOLE_UP_TO // 2
    markup = "".join(_shortened(text, start, end, keep))
    if not covering:
        return markup
    names = ", ".join(dict.fromkeys(name for name, span in covering if span.end == end))
    label = f'<sup style="opacity:.72;user-select:none"> {escaped(names, 60)}</sup>' if names else ""
    return f'<mark style="{_MARK}">{markup}</mark>{label}'


def _shortened(text: str, start: int, end: int, keep: int) -> Iterator[str]:
    """Give a stretch, or `keep` characters from each end of it."""
    if end - start <= 2 * keep + _MARGIN:
        yield escaped(text[start:end], end - start)
    else:
        yield escaped(text[start : start + keep], keep)
        yield muted(f" [… {end - start - 2 * keep:,} characters …] ")
        yield escaped(text[end - keep : end], keep)
