"""`match=`: a user's own say in what counts as right."""

import inspect
import re
from collections.abc import Callable, Mapping, Sized
from typing import Any, TypeAlias

from systemone._questions.base import brief
from systemone.errors import invalid

Match: TypeAlias = Callable[[Any, Any], object]
"""Takes an answer's value and its label, and says whether the answer is right."""


class Unread:
    """A label, or a value, that only a `match` function may interpret. It is hashable whatever it holds."""

    def __init__(self, content: object) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unread) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return repr(self.content)


def checked_matches(matches: object) -> dict[str, Match]:
    if matches is None:
        return {}
    if not isinstance(matches, Mapping) or not all(map(callable, matches.values())):
        raise invalid("match", "must map a question's name to a function of the answer's value and its label.")
    if any(map(inspect.iscoroutinefunction, matches.values())):
        raise invalid("match", "takes plain functions, and not async ones.")
    return dict(matches)


def is_match(name: str, match: Match, value: object, label: object) -> bool:
    try:
        return _as_yes_or_no(match(value, label))
    except Exception as error:
        error.add_note(f"It came from match[{name!r}], for the value {brief(value)} and the label {brief(label)}.")
        raise


def _as_yes_or_no(result: object) -> bool:
    """A list of comparisons or a low similarity would be true, and so make every answer right."""
    if result is None or isinstance(result, re.Match):
        return result is not None
    if isinstance(result, Sized) or result not in (True, False):
        raise invalid("match", f"a function must return True or False, and not a {type(result).__name__}.")
    return bool(result)
