"""A run's input, in order. A sequence can also give a row from further on."""

from collections.abc import Sequence

from systemone._runs.workers import NoItem, Workers


class RunInput:
    """Reads a run's input in order, and can take a row from further on for a probe."""

    def __init__(self, items: object, workers: Workers, *, are_indices: bool) -> None:
        """With `are_indices`, each item is the index of a table's row. Otherwise its index is its position."""
        self._are_indices = are_indices
        self._sequence: Sequence[object] | None = items if isinstance(items, list | tuple | range) else None
        self._workers = workers
        self._position = 0
        self.has_ended = False
        self._taken_early: set[int] = set()

    @property
    def rows_ahead(self) -> bool | None:
        """Whether there are more rows; `None` if there may be, but they can only be read in order."""
        if self.has_ended:
            return False
        if self._sequence is not None:
            return len(self._sequence) - self._position > len(self._taken_early)
        return None

    def pull(self) -> tuple[int, object] | NoItem:
        """Return the next index and item. Of one that was taken early, only the index is of use."""
        if self.has_ended:
            return NoItem.HAS_ENDED
        item: object = NoItem.HAS_ENDED
        if self._sequence is None:
            item = self._workers.pull()
        elif self._position < len(self._sequence):
            item = self._sequence[self._position]
        if isinstance(item, NoItem):
            self.has_ended = item is NoItem.HAS_ENDED
            return item
        self._taken_early.discard(self._position)
        self._position += 1
        return self._indexed(self._position - 1, item)

    def take_early(self, distance: float) -> tuple[int, object]:
        """Return a row that is about so far, from 0 to 1, through those that are left. There must be `rows_ahead`."""
        assert self._sequence is not None
        left = len(self._sequence) - self._position
        offset = round(distance * (left - 1))
        while self._position + offset in self._taken_early:
            offset = (offset - 1) % left  # the row before it, or the last row after the first
        self._taken_early.add(self._position + offset)
        return self._indexed(self._position + offset, self._sequence[self._position + offset])

    def _indexed(self, position: int, item: object) -> tuple[int, object]:
        if self._are_indices:
            assert isinstance(item, int)
            return item, item
        return position, item
