"""95% intervals for a share, and for the difference between two shares of the same rows."""

import math

from systemone._binomial import chance_of_at_most

_TAIL, _Z = 0.025, 1.96
_HALVINGS = 40


def share_interval(right: int, count: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval, which stays honest for few rows and near 0 or 1."""
    return _lowest_share(right, count), 1 - _lowest_share(count - right, count)


def _lowest_share(right: int, count: int) -> float:
    if right == 0:
        return 0.0
    low, high = 0.0, right / count
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if chance_of_at_most(count - right, count, middle) < _TAIL:
            low = middle
        else:
            high = middle
    return low


def paired_interval(gained: int, lost: int, count: int) -> tuple[float, float]:
    """Return Bonett and Price's interval, widened by half a row so that it also covers when few rows differ."""
    up, down = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    margin = _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2)) + 0.5 / count
    return max(up - down - margin, -1.0), min(up - down + margin, 1.0)
