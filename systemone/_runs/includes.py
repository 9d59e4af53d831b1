"""The `include=` option of `annotate`."""

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

from systemone.errors import invalid

Include: TypeAlias = Literal["model", "answered_by", "usage", "probabilities", "span", "p_null", "notes"]
"""The further columns that `annotate` can add."""


def checked_includes(include: object) -> tuple[str, ...]:
    names = (include,) if isinstance(include, str) else include
    if not isinstance(names, Collection) or not all(name in get_args(Include) for name in names):
        raise invalid("include", f"must be a list of any of {', '.join(get_args(Include))}.")
    return tuple(names)
