"""Probability bars, an estimate's interval and a forecast's band."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from systemone._datetime import dt
from systemone._display.text import ACCENT, escaped, muted, shown
from systemone._questions.spread import Distribution

# Sizes are in pixels.
_WIDTH = 280
_BAR_WIDTH = 120
_BAND_HEIGHT = 64
_INSET = 5  # at each end of an interval's axis, so that the estimate's dot is not cut off
_MOST_BARS = 10
_MOST_STEPS = 140
_LONGEST_LABEL = 60  # characters


def bars(probabilities: Sequence[tuple[str, float]]) -> str:
    rows = ""
    for label, probability in probabilities[:_MOST_BARS]:
        text = escaped(label, _LONGEST_LABEL)
        rows += f"<span>{_bar(probability)}</span><span>{probability:.2f}</span><bdi>{text}</bdi>"
    more = ""
    if len(probabilities) > _MOST_BARS:
        more = muted(f"… {len(probabilities) - _MOST_BARS} more")
    return f'<div style="display:grid;grid-template-columns:auto auto 1fr;gap:0 8px">{rows}</div>{more}'


def _bar(probability: float) -> str:
    filled = f'<rect width="{probability * _BAR_WIDTH:.1f}" height="10" rx="2" fill="{ACCENT}"/>'
    return svg(_BAR_WIDTH, 10, f'<rect width="{_BAR_WIDTH}" height="10" rx="2" fill="#8883"/>{filled}')


def interval(estimate: Distribution[Any], low: Any, high: Any, log: bool) -> str:
    """Draw the 80% interval and the estimate between the question's bounds."""
    length = _WIDTH - 2 * _INSET
    p10 = _INSET + _share(estimate.p10, low, high, log) * length
    value = _INSET + _share(estimate.value, low, high, log) * length
    p90 = _INSET + _share(estimate.p90, low, high, log) * length
    shapes = (
        f'<rect x="{_INSET}" y="7" width="{length}" height="2" fill="#8888"/>'
        f'<rect x="{p10:.1f}" y="2" width="{max(p90 - p10, 0):.1f}" height="12" rx="2" fill="{ACCENT}66"/>'
        f'<circle cx="{value:.1f}" cy="8" r="4" fill="{ACCENT}"/>'
    )
    caption = f"80%: {shown(estimate.p10)} to {shown(estimate.p90)}"
    return svg(_WIDTH, 16, shapes) + _spread(muted(shown(low)), muted(shown(high))) + caption


def band(steps: Sequence[Distribution[Any]]) -> str:
    """Draw the 80% band and the estimates over the steps, scaled to their own range."""
    points = []
    for step in steps:
        points += [step.p10, step.value, step.p90]
    low = min(points)
    high = max(points)
    # A line needs two points, so a single step is drawn twice. Of too many steps, evenly spaced ones are drawn.
    count = max(2, min(len(steps), _MOST_STEPS))
    drawn = [steps[index * (len(steps) - 1) // (count - 1)] for index in range(count)]

    def line(name: str) -> list[str]:
        heights = (2 + (1 - _share(getattr(step, name), low, high)) * (_BAND_HEIGHT - 4) for step in drawn)
        return [f"{index * _WIDTH / (count - 1):.1f},{height:.1f}" for index, height in enumerate(heights)]

    shapes = (
        f'<polygon points="{" ".join(line("p90") + line("p10")[::-1])}" fill="{ACCENT}44"/>'
        f'<polyline points="{" ".join(line("value"))}" fill="none" stroke="{ACCENT}" stroke-width="2"/>'
    )
    caption = f"80% band, within {shown(low)} to {shown(high)}"
    return svg(_WIDTH, _BAND_HEIGHT, shapes) + _spread(muted("step 1"), muted(f"step {len(steps)}")) + caption


def _share(point: Any, low: Any, high: Any, log: bool = False) -> float:
    """Return how far a point is from `low` to `high`, from 0 to 1."""
    points = (min(max(point, low), high), low, high)
    if isinstance(low, dt.date):
        points = (points[0].toordinal(), low.toordinal(), high.toordinal())
    elif log:
        points = (math.log(points[0]), math.log(low), math.log(high))
    at, start, end = map(Fraction, points)  # an integer may be too large for a float
    if end <= start:
        return 0.5
    return float((at - start) / (end - start))


def _spread(left: str, right: str) -> str:
    return f'<div style="display:flex;justify-content:space-between;width:{_WIDTH}px;font-size:85%">{left}{right}</div>'


def svg(width: int, height: int, shapes: str) -> str:
    size = f"width:{width}px;height:{height}px;max-width:none;vertical-align:middle"
    return f'<svg viewBox="0 0 {width} {height}" style="{size}" aria-hidden="true">{shapes}</svg>'
