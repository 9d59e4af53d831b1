"""State that must not cross a fork or a pickle: connections, locks and threads."""

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# What a child inherited. Closing it, even by garbage collection, could disturb the parent's connections.
_inherited: list[object] = []
_process = os.getpid()  # kept here, since asking the system each time adds up


def _note_fork() -> None:
    global _process
    _process = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


class PerProcess(Generic[T]):
    """A value that each process builds for itself, on first use."""

    __slots__ = ("_build", "_values")

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if _process not in self._values:
            for other in list(self._values):
                if other != _process:
                    _inherited.append(self._values.pop(other, None))
            self._values.setdefault(_process, self._build())  # atomic, so racing threads agree on one
        return self._values[_process]

    def __reduce__(self) -> tuple[Any, ...]:
        return PerProcess, (self._build,)
