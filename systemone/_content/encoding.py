"""Turns the caller's data into plain JSON, refusing what JSON cannot carry faithfully."""

import dataclasses
import enum
import ipaddress
import math
import uuid
from collections import UserString
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from systemone._content.assets import MAX_SIZE, PLACEHOLDER, PLACEHOLDER_PREFIX, Asset, too_large
from systemone._datetime import dt
from systemone._json import JsonObject, dumps
from systemone.errors import InvalidRequestError, invalid

Content: TypeAlias = object
"""A string, or JSON-like data. What it may hold is open-ended, so it is checked when it is used."""

# A path is a chain of (parent, key) pairs, so that no text is built for data that is fine.
Path: TypeAlias = "str | tuple[Path, str | int]"

MAX_DEPTH = 100
_ITEM_SIZE = 16  # what an item of a list or dict counts towards the size limit, apart from its text
_TOO_MANY_DIGITS = 10**4300  # Python's json module stops here.
_NO_LISTS = (bytes, bytearray, memoryview, UserString)  # although they are sequences
_WRITTEN_AS_TEXT = (UserString, uuid.UUID, ipaddress.IPv4Address, ipaddress.IPv6Address)
_ADVICE = {
    "bytes": "Decode it, or wrap it in so.Image or so.File.",
    "set": "It has no order; pass sorted(...).",
    "frozenset": "It has no order; pass sorted(...).",
    "PosixPath": "Pass its text, as path.read_text(), or the file, as so.File(path) or so.Image(path).",
    "WindowsPath": "Pass its text, as path.read_text(), or the file, as so.File(path) or so.Image(path).",
    "DataFrame": "Use client.annotate for a request a row, or pass its records.",
}


class Encoder:
    """Converts values to JSON data, and notes the assets that they hold or mention."""

    def __init__(self) -> None:
        self.assets: dict[str, Asset] = {}
        self.mentions: dict[str, str] = {}  # each SDK placeholder that stands in a string, and its path
        self._open: list[int] = []
        self._size = 0

    def encode(self, value: Any, path: Path) -> Any:
        if type(value) is str:
            return self._text(value, path)
        if isinstance(value, enum.Enum):
            return self.encode(value.value, path)
        if isinstance(value, str):
            return self._text(str.__str__(value), path)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float | Decimal):
            return _number(value, path)
        if isinstance(value, Asset):
            if value.placeholder not in self.assets:
                self._count(len(value.data), path)
            self.assets[value.placeholder] = value
            return value.placeholder
        if isinstance(value, dict | list):
            return self._container(value, value, path)
        if type(value).__module__ == "numpy" and getattr(value, "size", 0) * _ITEM_SIZE > MAX_SIZE:
            raise too_large(_spell(path))
        plain = _simplify(value, path)
        if isinstance(plain, dict | list):
            return self._container(value, plain, path)
        return self.encode(plain, path)

    def _count(self, size: int, path: Path) -> None:
        self._size += size
        if self._size > MAX_SIZE:
            raise too_large(_spell(path))

    def _text(self, text: str, path: Path) -> str:
        self._count(len(text), path)
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError as error:
                raise _refusal(path, f"has half a surrogate pair at character {error.start}.") from None
        if PLACEHOLDER_PREFIX in text:
            self.mentions.update(dict.fromkeys(PLACEHOLDER.findall(text), _spell(path)))
        return text

    def _container(self, original: object, items: dict[Any, Any] | list[Any], path: Path) -> Any:
        if id(original) in self._open:
            raise _refusal(path, "contains itself.")
        if len(self._open) >= MAX_DEPTH:
            raise _refusal(path, f"is nested more than {MAX_DEPTH} levels deep.")
        self._count(_ITEM_SIZE * len(items), path)
        self._open.append(id(original))
        if isinstance(items, dict):
            encoded: Any = self._object(items, path)
        else:
            encoded = [self.encode(item, (path, index)) for index, item in enumerate(items)]
        self._open.pop()
        return encoded

    def _object(self, items: dict[Any, Any], path: Path) -> JsonObject:
        encoded: JsonObject = {}
        for key, value in items.items():
            name = self.encode(key, path)
            if isinstance(name, dict | list):
                raise _refusal(path, f"has a {type(key).__name__} as a key. Use strings.")
            if not isinstance(name, str):
                name = dumps(name)
            if name in encoded:
                raise _refusal(path, f"has two keys that both become {name!r}.")
            encoded[name] = self.encode(value, (path, name))
        return encoded


def refuse_endless(data: object, path: str) -> None:
    """Refuse data that shares its parts so often, as YAML's aliases can, that walking it would take too long."""
    sizes: dict[int, int] = {}

    def size_of(part: object, depth: int) -> int:
        if not isinstance(part, Mapping | list | tuple):
            return 1
        if depth > MAX_DEPTH:
            raise invalid(path, f"contains itself, or is nested more than {MAX_DEPTH} levels deep.")
        if id(part) not in sizes:
            items = part.values() if isinstance(part, Mapping) else part
            sizes[id(part)] = 1 + sum(size_of(item, depth + 1) for item in items)
        return sizes[id(part)]

    if size_of(data, 0) * _ITEM_SIZE > MAX_SIZE:
        raise too_large(path)


def _number(value: int | float | Decimal, path: Path) -> int | float | str:
    if isinstance(value, int):
        if abs(value) >= _TOO_MANY_DIGITS:
            raise _refusal(path, "has more than 4,300 digits. Send it as a string.")
        return int(value)
    is_finite = value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
    if not is_finite:
        raise _refusal(path, f"is {value}, which JSON cannot carry. Use None or a string.")
    # As a JSON number, a Decimal would be read as a float and could lose digits.
    return str(value) if isinstance(value, Decimal) else float(value)


def _simplify(value: Any, path: Path) -> Any:
    """Take one step from a rich value towards JSON."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):
        return value._asdict() if hasattr(value, "_asdict") else list(value)
    if isinstance(value, Sequence) and not isinstance(value, _NO_LISTS):
        if len(value) * _ITEM_SIZE > MAX_SIZE:
            raise too_large(_spell(path))
        return list(value)
    if isinstance(value, BaseModel):
        return _dump_model(value, path)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dt.date | dt.time) and value == value:  # pandas' NaT is a datetime, unequal to itself
        return value.isoformat()
    if isinstance(value, dt.timedelta):
        return to_jsonable_python(value)
    if isinstance(value, _WRITTEN_AS_TEXT) or type(value).__module__ == "pydantic.networks":
        return str(value)
    if type(value).__module__ == "numpy" and hasattr(value, "ndim"):
        return _from_numpy(value, path)
    kind = type(value).__name__
    raise _refusal(path, f"{kind} cannot be sent as JSON. {_ADVICE.get(kind, 'Convert it to plain data first.')}")


def _dump_model(model: BaseModel, path: Path) -> Any:
    try:
        return model.model_dump()  # not in JSON mode, which would turn NaN into null
    except ValueError as error:
        raise _refusal(path, f"cannot be serialised: {error}") from None


def _from_numpy(value: Any, path: Path) -> Any:
    if value.ndim:
        return list(value)
    kind = value.dtype.kind
    # numpy's kinds are "m" for a timedelta, "M" for a datetime and "f" for a float. NaT is unequal to itself.
    if kind in "mM" and value != value:
        raise _refusal(path, "is NaT, which JSON cannot carry. Use None.")
    if kind == "m":
        return value.astype("timedelta64[us]").item()
    if kind == "M":
        return str(value)  # item() gives a bare integer at nanosecond precision
    if kind == "f":
        return float(str(value))  # item() would add noise to a float32
    return value.item()


def _spell(path: Path) -> str:
    if isinstance(path, str):
        return path
    parent, key = path
    if isinstance(key, int):
        return f"{_spell(parent)}[{key}]"
    return f"{_spell(parent)}.{key}"


def _refusal(path: Path, problem: str) -> InvalidRequestError:
    return invalid(_spell(path), problem)
