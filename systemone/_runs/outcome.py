"""One row's result."""

from dataclasses import dataclass
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from systemone._display.text import titled
from systemone._response.replies import Reply
from systemone._response.response import A_co, Response
from systemone.errors import SystemOneError

V_co = TypeVar("V_co", covariant=True, default=A_co)


@dataclass(frozen=True, slots=True, repr=False)
class Outcome(Generic[A_co, V_co]):
    """What became of one item of `map`'s input.

    Attributes:
        index: The item's position in the input.
        state: The item, as it was in the input.

    Example:
        for outcome in client.map(emails, Ticket):
            print(outcome.index, outcome.error or outcome.value)
    """

    index: int
    state: Any
    _result: Response[A_co] | SystemOneError
    _value: V_co | None

    @property
    def error(self) -> SystemOneError | None:
        """The row's fault, or `None`."""
        if isinstance(self._result, SystemOneError):
            return self._result
        return None

    @property
    def response(self) -> Response[A_co]:
        """The row's answers. Raises `error` if the row failed."""
        if isinstance(self._result, SystemOneError):
            raise self._result
        return self._result

    @property
    def value(self) -> V_co:
        """The filled model if you gave one, and otherwise `response.answers`. Raises `error` if the row failed."""
        if isinstance(self._result, SystemOneError):
            raise self._result
        return cast(V_co, self._value)

    @property
    def replies(self) -> tuple[Reply, ...]:
        """The replies that the row got, whether or not it failed."""
        return self._result.replies

    def _repr_html_(self) -> str:
        if self.error is not None:
            return titled(f"Item {self.index}: {type(self.error).__name__}: {self.error}", "")
        return titled(f"Item {self.index}", self.response._repr_html_())

    def __repr__(self) -> str:
        return f"<Outcome {self.index}: {self._result!r}>"
