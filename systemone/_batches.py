"""Cuts work into batches that fit a request."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def in_batches(items: Iterable[T], sizes_of: Callable[[T], Sequence[int]], most: Sequence[float]) -> Iterator[list[T]]:
    """Give the items in order, in as few batches as will hold them.

    An item has several sizes, such as its questions and its bytes, and `most` has the limit on the sum of each.
    An item that is too large by itself gets a batch of its own.
    """
    batch: list[T] = []
    totals: Sequence[int] = [0] * len(most)
    for item in items:
        sizes = sizes_of(item)
        totals = list(map(operator.add, totals, sizes))
        if batch and any(map(operator.gt, totals, most)):
            yield batch
            batch = []
            totals = sizes
        batch.append(item)
    if batch:
        yield batch
