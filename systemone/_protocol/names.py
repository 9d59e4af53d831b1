"""Stand-ins for the names that a vendor forbids."""

import itertools
import re
from collections.abc import Callable, Collection

_LONGEST_STEM = 54  # with a number after it, within the 64 characters that the strictest vendor allows


def plain_names(names: Collection[str], is_accepted: Callable[[str], bool]) -> dict[str, str]:
    """Return a distinct name of ASCII letters, digits and `_` for each that is not accepted."""
    aliases = {}
    numbers = itertools.count(2)
    taken = set(names)
    for name in itertools.filterfalse(is_accepted, names):
        stem = alias = re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", name)[:_LONGEST_STEM]
        while alias in taken:
            alias = f"{stem}_{next(numbers)}"
        taken.add(alias)
        aliases[name] = alias
    return aliases
