"""Takes what a failed reply says out of its envelope, and out of any gateway's around that."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from systemone._protocol.request import Request
from systemone._questions.base import TYPES
from systemone._questions.check import question_at

_MOST_WRAPPINGS = 3
_MOST_FAULTS_READ = 100  # of those that FastAPI lists
_LONGEST_CODE = 80  # characters at the start of a message that may be a code
MOST_CHARACTERS_SEARCHED = 2000  # of a server's message
_WAIT = re.compile(r"(?:retry|try again) in ((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b", re.IGNORECASE)
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


@dataclass(slots=True)
class ErrorDetail:
    """What a failed reply says, taken out of its provider's envelope.

    Attributes:
        status: The HTTP status.
        message: The server's own words.
        code: The server's code for the fault.
        param: The path of the request field at fault, such as `questions.team.criteria`. With `state`, a run takes the
            fault to be one row's.
        fields: The whole object in which the server described the fault, for a dialect to look into.
        other_codes: Whatever else names the fault, such as its type, or a gateway's own code for it.
        retry_after: The seconds that the body asks to wait.
    """

    status: int
    message: str = ""
    code: str | None = None
    param: str | None = None
    fields: dict[str, Any] = field(default_factory=dict, repr=False)
    other_codes: tuple[str, ...] = ()
    retry_after: float | None = None


def read_envelope(status: int, body: Any, request: Request | None) -> ErrorDetail:
    """Read the error envelopes that servers have in common. Of one that quotes another, the inner one is returned."""
    error = _outermost(status, body, request)
    codes: list[str] = []
    for _ in range(_MOST_WRAPPINGS):
        codes += _codes_in(error)
        inner = _quoted_in(error, request)
        if inner is None:
            break
        error = inner
    details = [entry for entry in _part(error.fields, "details", list) if isinstance(entry, dict)]
    for entry in details:
        for quota in _part(entry, "violations", list):
            if isinstance(quota, dict):
                codes.append(str(quota.get("quotaId")))
    error.other_codes = tuple(codes)
    error.retry_after = _asked_wait(error, details)
    if error.status == 403 and _part(error.fields, "metadata", dict).keys() & {"flagged_input", "patterns"}:
        error.param = "state"  # moderation objects to this one input, and not to the account
    if error.param is None and "Invalid model name" in error.message:
        error.param = "model"
    return error


def _part(fields: dict[str, Any], name: str, kind: type) -> Any:
    """Return a field if it is of this kind, or else an empty value of the kind."""
    value = fields.get(name)
    if isinstance(value, kind):
        return value
    return kind()


def _codes_in(error: ErrorDetail) -> list[str]:
    fields = error.fields
    metadata = _part(fields, "metadata", dict)
    message_prefix = error.message.partition(":")[0][:_LONGEST_CODE]
    found = [error.code, fields.get("type"), fields.get("error_type"), message_prefix]
    found += [metadata.get("error_type"), metadata.get("limit_source")]
    return [str(code) for code in found if code]


def _quoted_in(error: ErrorDetail, request: Request | None) -> ErrorDetail | None:
    """Return the vendor's error that a gateway has put, as JSON, in its message or its metadata."""
    metadata = _part(error.fields, "metadata", dict)
    text = _part(metadata, "raw", str) or error.message
    before, brace, after = text.partition("{")
    with contextlib.suppress(ValueError, RecursionError):
        quoted = json.JSONDecoder().raw_decode(brace + after)[0]
        if quoted.keys() & {"error", "errors", "detail", "message"}:
            inner = _outermost(error.status, quoted, request)
            # The vendor's own status is its code, or else the last one that the gateway names before the JSON.
            status = re.search(r"(?:HTTP |^)([45]\d\d)\b(?!.*HTTP)", f"{inner.code} {before}")
            if status:
                inner.status = int(status[1])
            return inner
    return None


def _asked_wait(error: ErrorDetail, details: list[dict[str, Any]]) -> float | None:
    """Return the wait that a body asks for: in a field as Databricks does, or in details or words as Google does."""
    # The fields are put into words, so that one pattern reads every form.
    phrases = [f"retry in {error.fields.get('retry_after')}s"]
    phrases += [f"retry in {entry.get('retryDelay')}" for entry in details]
    text = " ".join([*phrases, error.message])
    match = _WAIT.search(text[:MOST_CHARACTERS_SEARCHED])
    if match is None:
        return None
    parts = re.findall(r"([\d.]+)([a-z]+)", match[1].lower())  # "1m30s" has two
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)


def _outermost(status: int, body: Any, request: Request | None) -> ErrorDetail:
    if isinstance(body, list) and body:  # as Google may send it
        body = body[0]
    if isinstance(body, str):
        is_markup_or_json = body.lstrip().startswith(("<", "{", "["))
        if is_markup_or_json:
            return ErrorDetail(status)
        return ErrorDetail(status, body)
    if not isinstance(body, dict):
        return ErrorDetail(status)
    error = _first_given(body, "error", "errors", "detail") or body
    if isinstance(error, list):
        if isinstance(error[0], dict) and isinstance(error[0].get("loc"), list):
            return _from_fastapi(status, error, request)
        error = error[0]
    if not isinstance(error, dict):
        message = _text(body.get("message")) or _text(error) or ""
        return ErrorDetail(status, message, param=_leading_path(message, request))
    return _from_object(status, error, request)


def _first_given(fields: dict[str, Any], *names: str) -> Any:
    """Return the first of these fields that is not empty, or else whatever the last one holds."""
    for name in names[:-1]:
        if fields.get(name):
            return fields[name]
    return fields.get(names[-1])


def _from_object(status: int, error: dict[str, Any], request: Request | None) -> ErrorDetail:
    code = _text(_first_given(error, "code", "error_type", "type"))
    param = _text(error.get("param"))
    if param is None and isinstance(error.get("field"), str):
        param = _without_branch(error["field"].removeprefix("body."), request)[0]
    message = _text(error.get("message")) or ""
    vendors_code = _text(_part(error, "provider_specific_fields", dict).get("code"))
    if vendors_code:
        code = vendors_code
    if not param:
        param = _leading_path(message, request)
    return ErrorDetail(status, message, code, param, error)


def _leading_path(message: str, request: Request | None) -> str | None:
    """Return the question's path that a line of a message starts with, for servers that have no `param`."""
    for line in message.splitlines()[:2]:
        path = line.partition(": ")[0]
        if request is not None and question_at(path, "questions", request.questions):
            return path
    return None


def _from_fastapi(status: int, faults: list[Any], request: Request | None) -> ErrorDetail:
    """Pick the fault that matters. FastAPI lists one for each type that a question might have been."""
    details = []
    for fault in faults[:_MOST_FAULTS_READ]:
        if isinstance(fault, dict) and isinstance(fault.get("loc"), list):
            path = ".".join(map(str, fault["loc"])).removeprefix("body.")
            param, is_relevant = _without_branch(path, request)
            # Its `input` echoes the request, so it is not quoted.
            details.append(ErrorDetail(status, _text(fault.get("msg")) or "", _text(fault.get("type")), param))
            if is_relevant:
                return details[-1]
    return details[0]


def _without_branch(path: str, request: Request | None) -> tuple[str, bool]:
    """Drop the member of a union from a question's path. Also return whether the path is about its real type."""
    questions = request.asked.questions if request else {}
    name = question_at(path, "questions", questions)
    if name is None:
        return path, True
    within_question = path.removeprefix(f"questions.{name}").removeprefix(".")
    branch, dot, rest = within_question.partition(".")
    kind = branch.removesuffix("Question").lower()
    if kind not in TYPES:
        return path, True
    return f"questions.{name}{dot}{rest}", kind == questions[name].type


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None
