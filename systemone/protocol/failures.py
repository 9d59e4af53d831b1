"""Turns a failed reply, in any provider's envelope, into a typed error."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from systemone import errors
from systemone._json import loads
from systemone.protocol.messages import HttpReply, shown_url
from systemone.protocol.secrets import redact

_MAX_MESSAGE = 240

_BY_CODE: dict[str, type[errors.SystemOneError]] = {
    "unsupported_question_type": errors.UnsupportedQuestionTypeError,
    "unsupported_parameter": errors.UnsupportedParameterError,
    "refused": errors.RefusedError,
    "context_length_exceeded": errors.InputTooLargeError,
    "max_tokens_exceeded": errors.InputTooLargeError,
    "authentication_error": errors.AuthenticationError,
    "usage_limit_exceeded": errors.BillingError,
    "insufficient_quota": errors.BillingError,
    "3036": errors.BillingError,  # Cloudflare's daily allowance
    "openrouter_in_flight_budget": errors.RateLimitError,  # a 402 that clears when other requests end
}
_BY_STATUS: dict[int, type[errors.SystemOneError]] = {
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
_ADVICE: dict[type[errors.SystemOneError], str] = {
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
class _Detail:
    message: str | None = None
    code: str | None = None
    param: str | None = None


def failure(reply: HttpReply, url: str, model: str | None, names: Collection[str]) -> errors.SystemOneError:
    """Return the error for a reply that has no answers. `names` are the questions that were sent."""
    body = redact(loads(reply.body), reply.secrets)
    detail = _detail(body)
    kind = _classify(reply.status, detail.code)
    said = " ".join((detail.message or "").split()).rstrip(".")
    said = said if len(said) <= _MAX_MESSAGE else said[:_MAX_MESSAGE] + "..."
    labels = [label[:80] for label in (detail.code, detail.param) if label and label != str(reply.status)]
    heading = f"HTTP {reply.status}" + (f" ({', '.join(labels)})" if labels else "")
    message = f"{heading}{': ' if said else ''}{said}. {_advice(kind, reply, body, shown_url(url), model)}"
    return kind(
        message.encode(errors="replace").decode(),
        status=reply.status,
        code=detail.code,
        param=detail.param,
        question=_question(detail.param, names),
        body=body,
    )


def _classify(status: int, code: str | None) -> type[errors.SystemOneError]:
    if code in _BY_CODE and status < 500:
        return _BY_CODE[code]
    if 200 <= status < 300:
        # A gateway that has already sent 200 puts the real status in the code.
        inner = code is not None and re.fullmatch("[45][0-9][0-9]", code)
        return _classify(int(inner[0]), None) if inner else errors.InvalidResponseError
    return _BY_STATUS.get(status, errors.ServerError if status >= 500 else errors.UnexpectedStatusError)


def _advice(kind: type[errors.SystemOneError], reply: HttpReply, body: Any, url: str, model: str | None) -> str:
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
    if kind is errors.InvalidResponseError:
        return f"{url} did not send a System One reply. Check the URL."
    return _ADVICE.get(kind, f"Check that {url} is a System One endpoint.")


def _detail(body: Any) -> _Detail:
    if isinstance(body, str):
        return _Detail(None if body.lstrip().startswith(("<", "{", "[")) else body)
    if not isinstance(body, dict):
        return _Detail()
    error = body.get("error") or body.get("errors") or body.get("detail") or body
    if isinstance(error, list):
        error = error[0]
    if not isinstance(error, dict):
        return _Detail(_text(body.get("message")) or _text(error))
    if isinstance(error.get("loc"), list):  # FastAPI; its `input` echoes the request, so it is not quoted
        return _Detail(_text(error.get("msg")), _text(error.get("type")), _field(".".join(map(str, error["loc"]))))
    metadata = error.get("metadata")
    limit = _text(metadata.get("limit_source")) if isinstance(metadata, dict) else None
    code = limit if limit in _BY_CODE else _text(error.get("code") or error.get("error_type") or error.get("type"))
    return _Detail(_text(error.get("message")), code, _text(error.get("param")) or _field(_text(error.get("field"))))


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None


def _field(path: str | None) -> str | None:
    return path.removeprefix("body.") if path else None


def _question(param: str | None, names: Collection[str]) -> str | None:
    # Names may contain dots, so the path cannot be split.
    matches = [name for name in names if f"{param}.".startswith(f"questions.{name}.")]
    return max(matches, key=len, default=None)
