"""95% intervals for a share, and for the difference between two shares of the same rows."""

import math

from systemone._binomial import chance_of_at_most

_TAIL = 0.025  # the chance that a 95% interval leaves out on each side
_Z = 1.96  # the standard deviations beyond which a normal distribution has that tail
_HALVINGS = 40  # of the range in which a bound is sought, which finds it to about 12 decimal places


def share_interval(right: int, count: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) interval, which stays honest for few rows and near 0 or 1."""
    return _lowest_share(right, count), 1 - _lowest_share(count - right, count)


def _lowest_share(right: int, count: int) -> float:
    if right == 0:
        return 0.0
    low = 0.0
    high = right / count
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if chance_of_at_most(count - right, count, middle) < _TAIL:
            low = middle
        else:
            high = middle
    return low


def paired_interval(gained: int, lost: int, count: int) -> tuple[float, float]:
    """Return Bonett and Price's interval, widened by half a row so that it also covers when few rows differ."""
    # The method adds one row that was gained and one that was lost.
    up = (gained + 1) / (count + 2)
    down = (lost + 1) / (count + 2)
    difference = up - down
    variance = (up + down - difference**2) / (count + 2)
    half_a_row = 0.5 / count
    margin = _Z * math.sqrt(variance) + half_a_row
    return max(difference - margin, -1.0), min(difference + margin, 1.0)
