"""JSON in and out, without losing digits."""

import codecs
import json
import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

import pydantic_core

JsonObject: TypeAlias = dict[str, Any]

MAX_REPLY_DEPTH = 128  # a request's own 100 levels may be echoed, and Python's stack ends soon after

# Below this, a float holds every digit of the six decimal places that a question can ask for.
_SAFE_MAGNITUDE = 1e8
_FLOAT_DIGITS = 17  # the most that a float is printed with


class _LongFloat(float):
    """A float that remembers the literal it was rounded from."""

    literal: str


def _digits_in(literal: str) -> int:
    """Count a number's significant digits."""
    mantissa = literal.lower().partition("e")[0]
    return len(mantissa.replace(".", "").strip("-0"))


def parse_float(literal: str) -> float:
    number = float(literal)
    is_long = False
    if len(literal) > _FLOAT_DIGITS + 1 and number != 0:  # one more character, for the decimal point
        is_long = _digits_in(literal) > _FLOAT_DIGITS
    if abs(number) < _SAFE_MAGNITUDE and not is_long:
        return number
    long = _LongFloat(number)
    long.literal = literal
    return long


def written_out(data: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Give the path and the literal of each number that would lose digits as a plain float."""
    if isinstance(data, dict | list):
        children = data.items() if isinstance(data, dict) else enumerate(data)
        for key, item in children:
            yield from written_out(item, (*path, key))
    elif isinstance(data, _LongFloat) and Decimal(data.literal) != Decimal(float.__repr__(data)):
        yield path, data.literal


def exact(number: float) -> Decimal:
    """Return a JSON number as it was written."""
    if isinstance(number, int):
        return Decimal(number)
    return Decimal(getattr(number, "literal", None) or str(number))


_decode = json.JSONDecoder(parse_float=parse_float).decode
dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class TooDeep(str):
    """The text of a body that is nested too deeply to be handled as JSON."""


def loads(body: bytes) -> Any:
    """Parse a body, or return its text if it is not JSON that can be used."""
    try:
        text = body.removeprefix(codecs.BOM_UTF8).decode()
        data = _decode(text)
    except ValueError:
        return body.decode(errors="replace")
    except RecursionError:
        return TooDeep(body.decode(errors="replace"))
    # Counting brackets is quick, and spares most bodies the walk.
    if text.count("[") + text.count("{") > MAX_REPLY_DEPTH and is_too_deep(data):
        return TooDeep(body.decode(errors="replace"))
    return data


def loads_without_amounts(body: bytes) -> Any:
    """`loads` in a third of the time, for a body in which no long number needs all its digits."""
    try:
        data = pydantic_core.from_json(body)
    except ValueError:
        return loads(body)
    if body.count(b"[") + body.count(b"{") > MAX_REPLY_DEPTH and is_too_deep(data):
        return loads(body)
    return data


def is_cut_off(body: bytes) -> bool:
    """Return whether a body is empty, or is JSON up to the point where it ends."""
    try:
        pydantic_core.from_json(body)
    except ValueError as error:
        return str(error).startswith("EOF while parsing")
    return False


def is_too_deep(data: object) -> bool:
    level = [data]
    for _ in range(MAX_REPLY_DEPTH):
        below: list[object] = []
        for item in level:
            if isinstance(item, dict):
                below.extend(item.values())
            elif isinstance(item, list):
                below.extend(item)
        level = [item for item in below if isinstance(item, dict | list)]
        if not level:
            return False
    return True


def map_strings(data: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of JSON data with every string changed, keys included."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, dict):
        return {change(key): map_strings(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [map_strings(item, change) for item in data]
    return data


def finite(data: Any) -> Any:
    """Return a copy of parsed JSON in plain types, with null for NaN and the infinities, which strict JSON lacks."""
    if isinstance(data, dict):
        return {key: finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return [finite(item) for item in data]
    if isinstance(data, float):
        return float(data) if math.isfinite(data) else None
    return data
