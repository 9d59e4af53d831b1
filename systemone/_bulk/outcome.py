"""One row's result."""

from dataclasses import dataclass
from typing import Any, Generic

from systemone._response import A_co, Response
from systemone.errors import SystemOneError


@dataclass(frozen=True, slots=True, repr=False)
class Outcome(Generic[A_co]):
    """What became of one item of `map`'s input.

    Attributes:
        index: The item's position in the input.
        state: The item.

    Example:
        for outcome in client.map(emails, Ticket):
            print(outcome.index, outcome.error or outcome.response.values)
    """

    __module__ = "systemone"

    index: int
    state: Any
    _result: Response[A_co] | SystemOneError

    @property
    def error(self) -> SystemOneError | None:
        """The row's fault, or `None`."""
        return self._result if isinstance(self._result, SystemOneError) else None

    @property
    def response(self) -> Response[A_co]:
        """The row's answers. Raises `error` if the row failed."""
        if isinstance(self._result, SystemOneError):
            raise self._result
        return self._result

    def __repr__(self) -> str:
        return f"<Outcome {self.index}: {self._result!r}>"
