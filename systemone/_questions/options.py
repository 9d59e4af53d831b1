"""Reads a choice's options from the forms that callers write them in."""

import enum
import types
from collections.abc import Collection, Mapping, Set
from typing import Any, Literal, Union, get_args, get_origin

from systemone.errors import invalid


def label_of(option: object) -> str:
    """Return an option's name on the wire."""
    if isinstance(option, enum.Enum):
        if isinstance(option.value, str):
            return option.value
        return option.name
    return str(option)


def options_of_type(annotation: Any) -> list[Any] | None:
    """Return the members of an Enum or the values of a Literal; `None` for anything else."""
    if isinstance(annotation, enum.EnumMeta):
        return list(annotation)
    annotation = getattr(annotation, "__value__", annotation)  # a `type` statement's alias
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if get_origin(annotation) in (Union, types.UnionType):
        options = []
        for member in get_args(annotation):
            group = options_of_type(member)
            if group is None:
                return None
            options.extend(group)
        return options
    return None


def read_options(criteria: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options and their descriptions, both by label."""
    options: dict[str, Any] = {}
    descriptions: dict[str, Any] = {}
    for option in options_of_type(criteria) or _listed(criteria):
        label = label_of(option)
        if label in options:
            raise invalid("criteria", f"two options have the label {label!r}.")
        options[label] = option
        descriptions[label] = criteria[option] if isinstance(criteria, Mapping) else None
    return options, descriptions


def in_order(criteria: Any, expected: str) -> list[Any]:
    """Return a collection's items, unless their order would be accidental."""
    is_dict_keys = isinstance(criteria, type({}.keys()))  # They count as a set, but they have an order.
    if isinstance(criteria, Set) and not is_dict_keys:
        raise invalid("criteria", "a set has no order, and order can change the answer. Pass a list.")
    refuse_labelled_series(criteria, "criteria")
    is_table = hasattr(criteria, "columns")  # it would give its columns' names
    if is_table or isinstance(criteria, str | bytes) or not isinstance(criteria, Collection):
        raise invalid("criteria", f"must be {expected}, not {type(criteria).__name__}.")
    return list(criteria)


def refuse_labelled_series(given: Any, path: str, *, may_be_groups: bool = False) -> None:
    """A pandas Series gives only its values, so what its index says would be lost."""
    index = getattr(given, "index", None)
    is_series = hasattr(index, "nlevels") and not hasattr(given, "columns")
    if index is None or not is_series:
        return
    has_labels = index.dtype.kind not in "iu"  # These are NumPy's codes for signed and unsigned integers.
    has_group_keys = may_be_groups and index.name is not None
    if has_labels or has_group_keys:
        advice = "Pass .to_dict() if its index has labels of yours, or .tolist() for its values alone."
        raise invalid(path, f"is a Series with an index of its own. {advice}")


def _listed(criteria: Any) -> list[Any]:
    options = in_order(criteria, "an Enum, a Literal, a list of options or a mapping to their descriptions")
    if not options:
        raise invalid("criteria", "must have at least one option.")
    for index, option in enumerate(options):
        if isinstance(option, bool | int | float):
            raise invalid(f"criteria[{index}]", f"an option is a string, not {option}. Put it in quotes.")
        if not isinstance(option, str | enum.Enum):
            raise invalid(f"criteria[{index}]", f"an option is a string or Enum member, not {type(option).__name__}.")
    return [option if isinstance(option, enum.Enum) else str(option) for option in options]
