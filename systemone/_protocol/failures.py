"""Turns a failed reply, in any provider's envelope, into a typed error."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from systemone import errors
from systemone._json import MAX_REPLY_DEPTH, TooDeep
from systemone._protocol.request import Request
from systemone._questions.base import TYPES
from systemone._transport.messages import HttpReply, shown_url
from systemone._transport.secrets import redact

ErrorClass: TypeAlias = type[errors.SystemOneError]

_MAX_MESSAGE = 240

# How servers that have no code for it say that they do not know a type.
_UNKNOWN_TYPE = re.compile(
    r"(unknown|unsupported) question type|Input tag '[^']*' found using 'type'"
    r"|\btype\"?:? (must be|expected) one of|/type' must be",
    re.IGNORECASE,
)
_TOO_MANY_OPTIONS = re.compile("too many (options|choices)", re.IGNORECASE)

_BY_CODE: dict[str, ErrorClass] = {
    "unsupported_question_type": errors.UnsupportedQuestionTypeError,
    "unsupported_parameter": errors.UnsupportedParameterError,
    "refused": errors.RefusedError,
    "context_length_exceeded": errors.InputTooLargeError,
    "authentication_error": errors.AuthenticationError,
    "usage_limit_exceeded": errors.BillingError,
    "insufficient_quota": errors.BillingError,
}
_BY_STATUS: dict[int, ErrorClass] = {
    400: errors.InvalidRequestError,
    401: errors.AuthenticationError,
    402: errors.BillingError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    408: errors.APITimeoutError,
    413: errors.InputTooLargeError,
    422: errors.InvalidRequestError,
    429: errors.RateLimitError,
}
_ADVICE: dict[ErrorClass, str] = {
    errors.InvalidRequestError: "Correct the request.",
    errors.UnsupportedQuestionTypeError: "Use a model that answers this type; client.models() lists them.",
    errors.UnsupportedParameterError: "Leave it out, or use a model that supports it.",
    errors.InputTooLargeError: "Shorten or split the state.",
    errors.RefusedError: "Reword the question or the state.",
    errors.AuthenticationError: "Check the API key.",
    errors.PermissionDeniedError: "Check what the account may use.",
    errors.BillingError: "Check the account's balance or allowance.",
    errors.RateLimitError: "Send fewer requests, or try again later.",
    errors.APITimeoutError: "Try again.",
    errors.ServerError: "Try again later.",
}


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
    """

    status: int
    message: str = ""
    code: str | None = None
    param: str | None = None
    fields: dict[str, Any] = field(default_factory=dict, repr=False)


def failure(
    detail: ErrorDetail, kind: ErrorClass | None, reply: HttpReply, body: Any, url: str, model: str | None
) -> errors.SystemOneError:
    """Return the error for a reply that has no answers. `kind` is its class, if the dialect knows one."""
    kind = kind or _classify(detail.status, detail.code)
    if kind is errors.InvalidRequestError and _is_about_a_type(detail):
        kind = errors.UnsupportedQuestionTypeError
    said = " ".join(detail.message.split()).rstrip(".")
    said = said if len(said) <= _MAX_MESSAGE else said[:_MAX_MESSAGE] + "..."
    labels = [label[:80] for label in (detail.code, detail.param) if label and label != str(reply.status)]
    heading = f"HTTP {reply.status}" + (f" ({', '.join(labels)})" if labels else "")
    advice = _advice(kind, reply, body, shown_url(url), model)
    if kind is errors.InvalidRequestError and _TOO_MANY_OPTIONS.search(said):
        advice = "Use so.Pick, which asks in groups, and tell the client this limit: limits=so.Limits(options=...)."
    message = f"{heading}: {said}. {advice}" if said else f"{heading}. {advice}"
    return kind(message, status=reply.status, code=detail.code, param=detail.param, body=body)


def _is_about_a_type(detail: ErrorDetail) -> bool:
    if detail.code == "literal_error" and (detail.param or "").endswith(".type"):  # FastAPI's
        return True
    return _UNKNOWN_TYPE.search(detail.message[:2000]) is not None


def _classify(status: int, code: str | None) -> ErrorClass:
    if code in _BY_CODE and status < 500:
        return _BY_CODE[code]
    if 200 <= status < 300:
        # A gateway that has already sent 200 puts the real status in the code.
        inner = code is not None and re.fullmatch("[45][0-9][0-9]", code)
        return _classify(int(inner[0]), None) if inner else errors.InvalidResponseError
    return _BY_STATUS.get(status, errors.ServerError if status >= 500 else errors.UnexpectedStatusError)


def _advice(kind: ErrorClass, reply: HttpReply, body: Any, url: str, model: str | None) -> str:
    if 300 <= reply.status < 400:
        target = shown_url(redact(reply.headers.get("location", "nowhere"), reply.secrets))[:200]
        return f"{url} redirects to {target}. Redirects are not followed; if you trust that address, set it as url=."
    if kind is errors.NotFoundError:
        return f"Check the URL, {url}" + (f", and the model, {model!r}." if model else ".")
    if reply.status == 499:
        return "The request was cancelled on its way. Try again."
    if reply.status == 501:
        return f"Check that {model!r} is a decision model."
    if kind is errors.PermissionDeniedError and not isinstance(body, dict):
        return f"A firewall or proxy in front of {url} seems to have blocked the request."
    if isinstance(body, TooDeep) and kind is errors.InvalidResponseError:
        return f"The reply from {url} is nested more than {MAX_REPLY_DEPTH} levels deep. Check the URL."
    if kind is errors.InvalidResponseError:
        return f"{url} did not send a System One reply. Check the URL."
    return _ADVICE.get(kind, f"Check that {url} is a System One endpoint.")


def read_envelope(status: int, body: Any, request: Request | None) -> ErrorDetail:
    """Read the error envelopes that servers have in common."""
    if isinstance(body, str):
        is_prose = not body.lstrip().startswith(("<", "{", "["))
        return ErrorDetail(status, body if is_prose else "")
    if not isinstance(body, dict):
        return ErrorDetail(status)
    error = body.get("error") or body.get("errors") or body.get("detail") or body
    if isinstance(error, list):
        if isinstance(error[0], dict) and isinstance(error[0].get("loc"), list):
            return _from_fastapi(status, error, request)
        error = error[0]
    if not isinstance(error, dict):
        message = _text(body.get("message")) or _text(error) or ""
        return ErrorDetail(status, message, param=_leading_path(message, request))
    code = _text(error.get("code") or error.get("error_type") or error.get("type"))
    param = _text(error.get("param"))
    if param is None and isinstance(error.get("field"), str):
        param = _without_branch(error["field"].removeprefix("body."), request)[0]
    message = _text(error.get("message")) or ""
    return ErrorDetail(status, message, code, param or _leading_path(message, request), error)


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
    for fault in faults[:100]:
        if isinstance(fault, dict) and isinstance(fault.get("loc"), list):
            param, is_relevant = _without_branch(".".join(map(str, fault["loc"])).removeprefix("body."), request)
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
    branch, dot, rest = path.removeprefix(f"questions.{name}").removeprefix(".").partition(".")
    kind = branch.removesuffix("Question").lower()
    if kind not in TYPES:
        return path, True
    return f"questions.{name}{dot}{rest}", kind == questions[name].type


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None


def question_at(path: str | None, root: str, names: Collection[str]) -> str | None:
    """Return the question that a path under `root` is about. Names may contain dots, so the path cannot be split."""
    matches = [name for name in names if f"{path}.".startswith(f"{root}.{name}.")]
    return max(matches, key=len, default=None)
