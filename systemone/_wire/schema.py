"""Checks data against the generated wire models, and words pydantic's findings as paths and messages."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from systemone.errors import invalid

M = TypeVar("M", bound=BaseModel)

_MOST_ERRORS = 1000  # a caller's own model reports every bad item, and wording each takes a kilobyte


def check_request(model: type[M], data: dict[str, Any]) -> M:
    """Parse part of a request. Unknown fields are refused, since they are most likely misspelt."""
    try:
        parsed: M = model.__pydantic_validator__.validate_python(data, extra="forbid")
    except ValidationError as error:
        path, message = next(iter(problems(error, data).items()))
    else:
        return parsed
    raise invalid(path.removeprefix("."), message + ".")


def problems(error: ValidationError, data: Any) -> dict[str, str]:
    """Return one message for each faulty path, such as `.span[1]`. No message quotes the data."""
    if error.error_count() > _MOST_ERRORS:
        return {"": f"has {error.error_count():,} faults"}
    found: dict[str, list[str]] = {}
    for detail in error.errors(include_url=False, include_input=False):
        path = _path(detail["loc"], data, missing=detail["type"] == "missing")
        message = "Input should be an object" if detail["type"] == "model_type" else detail["msg"]
        found.setdefault(path, []).append(message.replace(" after validation", ""))
    return {path: _either(messages) for path, messages in found.items()}


def _either(messages: list[str]) -> str:
    first, *others = dict.fromkeys(messages)
    return " or ".join([first, *(other.removeprefix("Input should be ") for other in others)])


def _path(location: tuple[int | str, ...], data: Any, *, missing: bool) -> str:
    # pydantic's locations also name union members. Following the data leaves those out.
    path = ""
    for part in location:
        if isinstance(data, list) and isinstance(part, int):
            path, data = f"{path}[{part}]", data[part]
        elif isinstance(data, dict) and part in data:
            path, data = f"{path}.{part}", data[part]
    return f"{path}.{location[-1]}" if missing else path
