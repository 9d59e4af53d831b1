"""Reads a list that was saved as text: as JSON, or as Python, pandas or NumPy prints it. Nothing is run."""

import ast
import contextlib
import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from systemone._datetime import dt

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_END_OF_A_VALUE = re.compile(rf"""({_QUOTED}|[\w.]+|[}})\]])(\s+(?=[-\w.'"{{\[]))?""")
_MAY_BE_ROUNDED = re.compile(r"\.\d{8}")  # NumPy prints no more places than these
_MISSING = ("nan", "NaT", "NA")
_MAKERS: dict[str, Callable[..., object]] = {
    "Decimal": Decimal,
    "Timestamp": dt.datetime.fromisoformat,
    "datetime64": dt.datetime.fromisoformat,
    "date": dt.date,
    "time": dt.time,
    "datetime": dt.datetime,
    "timedelta": dt.timedelta,
    "float64": float,
    "int64": int,
    "str_": str,
}


def as_items(text: str) -> list[object] | None:
    """Return `None` for text that is no saved list. Raise `ValueError` for one that is damaged."""
    text = text.strip()
    if not text.startswith(("[", "{'", "('")):
        return None
    for parse in (json.loads, _printed_value):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError):
            items = parse(text)
            if isinstance(items, list):
                return items
    raise ValueError("is not a JSON list, or is one that NumPy printed with digits or items left out")


def _printed_value(text: str) -> object:
    unquoted = re.sub(_QUOTED, "", text)
    is_from_numpy = "," not in unquoted or text.startswith(("[{", "[datetime."))
    if is_from_numpy:  # it puts only spaces between items
        if not text.startswith("[{") and _MAY_BE_ROUNDED.search(unquoted):
            raise ValueError
        text = _END_OF_A_VALUE.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    return _value_of(ast.parse(text, mode="eval").body)


def _value_of(node: ast.expr | None) -> Any:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [_value_of(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return {_value_of(key): _value_of(value) for key, value in zip(node.keys, node.values, strict=True)}
    if _name_of(node) in _MISSING:
        return None
    if isinstance(node, ast.Call) and _name_of(node.func) in _MAKERS:
        keywords = {str(keyword.arg): _value_of(keyword.value) for keyword in node.keywords}
        return _MAKERS[_name_of(node.func)](*map(_value_of, node.args), **keywords)
    value = ... if node is None else ast.literal_eval(node)
    if value is ...:  # NumPy leaves out the middle of a long array
        raise ValueError
    return value


def _name_of(node: ast.expr | None) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
