"""The default of an option for which `None` has a meaning of its own."""

import enum
from typing import Final


class NotGiven(enum.Enum):
    """The type of an option that was left out, and so stays as it is."""

    NOT_GIVEN = "NOT_GIVEN"

    def __repr__(self) -> str:
        return "NOT_GIVEN"


NOT_GIVEN: Final = NotGiven.NOT_GIVEN
