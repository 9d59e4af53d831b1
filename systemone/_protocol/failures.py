"""Turns what a failed reply says into a typed error, with advice."""

import dataclasses
import re
from typing import Any, TypeAlias

from systemone import errors
from systemone._json import MAX_REPLY_DEPTH, TooDeep
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.vendor_errors import recognise
from systemone._transport.messages import HttpReply, shown_url
from systemone._transport.secrets import redact

ErrorClass: TypeAlias = type[errors.SystemOneError]

# The most characters of a server's own text that an error's message quotes.
_MAX_MESSAGE = 240
_MAX_LABEL = 80
_MAX_LOCATION = 200

# Callers that know more put other advice in the place of these.
TOO_LARGE_ADVICE = "Shorten or split the state."
KEY_ADVICE = "Check the API key."

_TOO_MANY_OPTIONS = re.compile("too many (options|choices)", re.IGNORECASE)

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
    errors.InputTooLargeError: TOO_LARGE_ADVICE,
    errors.RefusedError: "Reword the question or the state.",
    errors.AuthenticationError: KEY_ADVICE,
    errors.PermissionDeniedError: "Check what the account may use.",
    errors.BillingError: "Check the account's balance or allowance.",
    errors.RateLimitError: "Send fewer requests, or try again later.",
    errors.APITimeoutError: "Try again.",
    errors.ServerError: "Try again later.",
}


def failure(
    detail: ErrorDetail, kind: ErrorClass | None, reply: HttpReply, body: Any, url: str, model: str | None
) -> errors.SystemOneError:
    """Return the error for a reply that has no answers. `kind` is its class, if the dialect knows one."""
    kind = kind or _classify(detail)
    said = " ".join(detail.message.split()).rstrip(".")
    if len(said) > _MAX_MESSAGE:
        said = said[:_MAX_MESSAGE] + "..."
    heading = _heading(detail, reply.status)
    advice = _advice(kind, reply, body, shown_url(url), model)
    if kind is errors.InvalidRequestError and _TOO_MANY_OPTIONS.search(said):
        advice = "Use so.Pick, which asks in groups, and tell the client this limit: limits=so.Limits(options=...)."
    if said:
        message = f"{heading}: {said}. {advice}"
    else:
        message = f"{heading}. {advice}"
    return kind(
        message, status=reply.status, code=detail.code, param=detail.param, body=body, retry_after=detail.retry_after
    )


def _heading(detail: ErrorDetail, status: int) -> str:
    """Return the status, with the code and the parameter where they add to it."""
    labels = []
    for label in (detail.code, detail.param):
        if label and label != str(status):
            labels.append(label[:_MAX_LABEL])
    if labels:
        return f"HTTP {status} ({', '.join(labels)})"
    return f"HTTP {status}"


def _classify(detail: ErrorDetail) -> ErrorClass:
    if 200 <= detail.status < 300 and re.fullmatch("[45][0-9][0-9]", detail.code or ""):
        # A gateway that has already sent 200 puts the real status in the code.
        detail = dataclasses.replace(detail, status=int(detail.code or 0))
    recognised = recognise(detail)
    if recognised is not None:
        return recognised
    if detail.status >= 500:
        return errors.ServerError
    if 200 <= detail.status < 300:
        return errors.InvalidResponseError
    return _BY_STATUS.get(detail.status, errors.UnexpectedStatusError)


def _advice(kind: ErrorClass, reply: HttpReply, body: Any, url: str, model: str | None) -> str:
    if 300 <= reply.status < 400:
        location = redact(reply.headers.get("location", "nowhere"), reply.secrets)
        target = shown_url(location)[:_MAX_LOCATION]
        return f"{url} redirects to {target}. Redirects are not followed; if you trust that address, set it as url=."
    if kind is errors.NotFoundError:
        if model:
            return f"Check the URL, {url}, and the model, {model!r}."
        return f"Check the URL, {url}."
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
