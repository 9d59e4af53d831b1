"""State that must not cross a fork or a pickle: connections, locks and threads."""

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# What a child inherited. Closing it, even by garbage collection, could disturb the parent's connections.
_inherited: list[object] = []


class PerProcess(Generic[T]):
    """A value that each process builds for itself, on first use."""

    __slots__ = ("_build", "_values")

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._values: dict[int, T] = {}

    def get(self) -> T:
        process = os.getpid()  # asked each time, since uWSGI forks without running Python's hooks
        if process not in self._values:
            for other in list(self._values):
                if other != process:
                    _inherited.append(self._values.pop(other, None))
            self._values.setdefault(process, self._build())  # atomic, so racing threads agree on one
        return self._values[process]

    def __reduce__(self) -> tuple[Any, ...]:
        return PerProcess, (self._build,)
