"""The tail of the binomial distribution, on which thresholds, intervals and the check of packing rest."""

import math


def chance_of_at_most(wrong: int, count: int, precision: float) -> float:
    """Return the chance of so few wrong among `count`, if each is right with the chance `precision`.

    It is exact in the tail. From the mean on, where it is about a half or more, it is 1.
    """
    if wrong >= count * (1 - precision):
        return 1.0
    ways = math.lgamma(count + 1) - math.lgamma(wrong + 1) - math.lgamma(count - wrong + 1)
    total = term = math.exp(ways + wrong * math.log1p(-precision) + (count - wrong) * math.log(precision))
    while wrong and term > total * 1e-12:  # the terms of the tail fall away
        term *= wrong / (count - wrong + 1) * precision / (1 - precision)
        total, wrong = total + term, wrong - 1
    return total
