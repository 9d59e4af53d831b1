"""A report in a notebook. Like the other displays, it takes its text's colour from the page."""

import itertools
import statistics
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from systemone._display.charts import svg
from systemone._display.text import ACCENT, escaped, muted, shown, table
from systemone._evaluation.cases import Case, readable

# A plot's area, and the margins to its left and above it, in pixels.
_WIDTH = 200
_HEIGHT = 110
_LEFT = 34
_TOP = 8
_LOWEST_PRECISIONS = (0.98, 0.9, 0.8, 0.5, 0.0)  # at which the axis may start, each with a round figure halfway up
_MOST_POINTS = 100  # on the curve of precision
_BINS = 10  # of confidence, each of which is one dot
_MOST_MISTAKES = 5
_MOST_QUESTIONS = 30
_LONGEST_HEADLINE = 600


class OptionLine(NamedTuple):
    option: Hashable
    labelled: int
    answered: int
    precision: str
    recall: str


class Shown(NamedTuple):
    """What is shown of one question's report."""

    headline: str
    details: Sequence[str]
    weakest_options: Sequence[OptionLine]
    further_options: str | None
    cases: Sequence[Case]
    mistakes: Sequence[Case]  # the most confident first


def report_html(headlines: Sequence[str], questions: Mapping[str, Shown]) -> str:
    parts = [question_html(name, one) for name, one in itertools.islice(questions.items(), _MOST_QUESTIONS)]
    if len(questions) > _MOST_QUESTIONS:
        parts.append(muted(f"… {len(questions) - _MOST_QUESTIONS} more questions"))
    head = "".join(f"<div>{muted(escaped(line, _LONGEST_HEADLINE))}</div>" for line in headlines)
    return f'<div style="font:13px/1.5 sans-serif;max-width:720px">{head}{"".join(parts)}</div>'


def question_html(name: str, report: Shown) -> str:
    parts = [f"<b><bdi>{escaped(name)}</bdi></b> {escaped(report.headline)}"]
    parts += [muted(escaped(line)) for line in report.details]
    ranked = [(case.sureness, case.is_right) for case in report.cases if case.sureness is not None]
    ranked.sort(reverse=True)
    figures = []
    if ranked:
        figures += [_precision_by_coverage(ranked), _accuracy_by_confidence(ranked)]
    if options := report.weakest_options:
        figures.append(table([line._asdict() for line in options]) + muted(report.further_options or ""))
    boxes = "".join(f"<div>{figure}</div>" for figure in figures)
    parts.append(f'<div style="display:flex;flex-wrap:wrap;gap:8px 20px;margin:8px 0">{boxes}</div>')
    if report.mistakes:
        parts += [muted("The most confident mistakes"), _mistakes(report.mistakes[:_MOST_MISTAKES])]
    style = "font:13px/1.5 sans-serif;border-top:1px solid #8884;margin-top:8px;padding-top:6px;overflow-wrap:anywhere"
    return f'<div style="{style}">{"".join(f"<div>{part}</div>" for part in parts)}</div>'


def _mistakes(cases: Sequence[Case]) -> str:
    cells = [muted(heading) for heading in ("row", "sure", "answer", "label", "state")]
    for case in cases:
        sure = "" if case.sureness is None else f"{case.sureness:.2f}"
        answer = shown(None if case.given is None else case.given.value)
        texts = [str(case.position), sure, answer, shown(readable(case.label)), escaped(case.excerpt)]
        cells += [f"<bdi>{text}</bdi>" for text in texts]
    columns = "max-content max-content fit-content(25%) fit-content(25%) 1fr"
    return f'<div style="display:grid;grid-template-columns:{columns};gap:0 14px">{"".join(cells)}</div>'


def _precision_by_coverage(ranked: Sequence[tuple[float, bool]]) -> str:
    points: list[tuple[float, float]] = []
    accepted = 0
    right = 0
    last_drawn = 0.0
    for _, tied in itertools.groupby(ranked, key=lambda row: row[0]):  # no threshold can part them
        flags = [is_right for _, is_right in tied]
        accepted += len(flags)
        right += sum(flags)
        coverage = accepted / len(ranked)
        if coverage == 1 or coverage - last_drawn >= 1 / _MOST_POINTS:
            points.append((coverage, right / accepted))
            last_drawn = coverage
    # What matters is a few points below 100%, which a whole axis would flatten.
    worst = min(precision for _, precision in points)
    lowest = next(lowest for lowest in _LOWEST_PRECISIONS if lowest <= worst)
    _, first_precision = points[0]
    points.insert(0, (0, first_precision))  # so that the curve starts at the axis
    places = [_place(coverage, precision, lowest) for coverage, precision in points]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
    curve = f'<polyline points="{line}" fill="none" stroke="{ACCENT}" stroke-width="2"/>'
    return _plot("Precision against coverage", curve, lowest)


def _accuracy_by_confidence(ranked: Sequence[tuple[float, bool]]) -> str:
    shapes = '<path d="M{},{} L{},{}" stroke="#8888" stroke-dasharray="3"/>'.format(*_place(0, 0), *_place(1, 1))
    for _, group in itertools.groupby(ranked, key=lambda row: min(int(row[0] * _BINS), _BINS - 1)):
        sureness, flags = zip(*group, strict=True)
        x, y = _place(statistics.fmean(sureness), statistics.fmean(flags))
        radius = 2 + 5 * (len(flags) / len(ranked)) ** 0.5
        shapes += f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{ACCENT}"/>'
    return _plot("Accuracy against confidence", shapes)


def _place(x: float, y: float, lowest: float = 0) -> tuple[float, float]:
    height = (y - lowest) / (1 - lowest)
    return _LEFT + x * _WIDTH, _TOP + (1 - height) * _HEIGHT


def _plot(title: str, shapes: str, lowest: float = 0) -> str:
    grid = labels = ""
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        x, y = _place(share, share)
        grid += f"M{_LEFT},{y} h{_WIDTH} M{x},{_TOP} v{_HEIGHT} "
        labels += f'<text x="{_LEFT - 4}" y="{y + 3}" text-anchor="end">{lowest + share * (1 - lowest):.0%}</text>'
        labels += f'<text x="{x}" y="{_TOP + _HEIGHT + 13}" text-anchor="{anchor}">{share:.0%}</text>'
    axes = f'<path d="{grid}" stroke="#8884"/><g fill="currentColor" opacity=".72" font-size="10">{labels}</g>'
    return f"<div>{muted(title)}</div>{svg(_LEFT + _WIDTH + 8, _TOP + _HEIGHT + 16, axes + shapes)}"
