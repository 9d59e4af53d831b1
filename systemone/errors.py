"""The exceptions that the SDK raises.

SystemOneError
├── ConfigError
├── InvalidRequestError
│   ├── UnsupportedQuestionTypeError, UnsupportedParameterError
│   ├── InputTooLargeError
│   └── RefusedError
├── AuthenticationError, PermissionDeniedError, NotFoundError
├── BillingError, BudgetError
├── RateLimitError
├── ServerError, UnexpectedStatusError
├── APIConnectionError
│   └── APITimeoutError
├── InvalidResponseError
├── TruncatedError
├── ExtractionError
└── PackingError
"""

from __future__ import annotations

from typing import Any

import systemone  # for annotations, which then resolve at run time without an import cycle
from systemone._printable import printable


class SystemOneError(Exception):
    """The base of every SDK error. An attribute that does not apply is `None`.

    Attributes:
        status: The HTTP status.
        code: The server's error code, as text.
        param: The path of the request field at fault.
        question: The name of the question at fault.
        request_id: The provider's id for the request.
        body: The reply's JSON or text. It may echo the state, so `str` and `repr` leave it out.
        provider: The name of the provider that was asked.
        errors: Each provider's error, in order, if a client and its fallbacks all failed.
        attempts: How many times the request was tried.
        retry_after: The seconds that the server asked to wait.
        replies: The replies that the failed call did receive, and paid for.
        partial: The frame so far, if this stopped an `annotate`.
    """

    status: int | None = None
    code: str | None = None
    param: str | None = None
    question: str | None = None
    request_id: str | None = None
    body: Any = None
    provider: str | None = None
    errors: tuple[SystemOneError, ...] = ()
    attempts: int | None = None
    retry_after: float | None = None
    replies: tuple[systemone.Reply, ...] = ()
    partial: Any = None

    def __init__(self, message: str = "", **attributes: Any) -> None:
        # The message is the only argument kept in `args`, which makes the default repr and pickling right.
        super().__init__(printable(str(message)))
        for name, value in attributes.items():
            setattr(self, name, value)


class ConfigError(SystemOneError):
    """The client's settings, environment or installation cannot work."""


class InvalidRequestError(SystemOneError):
    """The request was refused, by the SDK before sending or by the server. See `param` and `question`."""


class UnsupportedQuestionTypeError(InvalidRequestError):
    """The model does not answer this type of question."""


class UnsupportedParameterError(InvalidRequestError):
    """The model or provider cannot honour a setting or field."""


class InputTooLargeError(InvalidRequestError):
    """The request is more than the model or server takes."""


class RefusedError(InvalidRequestError):
    """The model declined the request, or the question named by `question`."""


class AuthenticationError(SystemOneError):
    """The key was rejected, or the token function failed. A missing key is a `ConfigError`."""


class PermissionDeniedError(SystemOneError):
    """The account, or something in front of the server, does not allow the request."""


class NotFoundError(SystemOneError):
    """There is no such endpoint or model."""


class BillingError(SystemOneError):
    """Payment is due or the allowance is spent. Waiting does not help, so it is not retried."""


class BudgetError(SystemOneError):
    """Your own `Budget` is spent, or cannot be kept count of. The request was not sent.

    Attributes:
        budget: The budget that refused. It is left out of a pickle, since its store's URL may have a password.
        code: `"budget_spent"`; `"budget_unavailable"` if its store cannot be used; or `"budget_unpriced"` if it has a
            cap on cost, and a reply had neither a cost nor a price.
    """

    budget: systemone.Budget | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"budget": None}


class RateLimitError(SystemOneError):
    """The server is throttling. `retry_after` has the wait it asked for, if any."""


class ServerError(SystemOneError):
    """The server failed, with a 5xx status."""


class UnexpectedStatusError(SystemOneError):
    """The status has no meaning in this API; a redirect, for one."""


class APIConnectionError(SystemOneError):
    """No complete reply arrived.

    Attributes:
        connected: False if no connection could be made, in which case the server never saw the request.
    """

    connected: bool = True


class APITimeoutError(APIConnectionError):
    """The call's deadline passed."""


class InvalidResponseError(SystemOneError):
    """The reply cannot be trusted. `violations` says why, and `usage` what it cost."""

    violations: tuple[systemone.Violation, ...] = ()
    usage: systemone.Usage | None = None


class TruncatedError(SystemOneError):
    """The model read only part of the state. `response` has its answers about that part."""

    response: systemone.Response[Any]


class ExtractionError(SystemOneError):
    """The answers do not make a valid model. `fields` names the ones at fault; `response` has the evidence."""

    fields: tuple[str, ...] = ()
    response: systemone.Response[Any]


class PackingError(SystemOneError):
    """Packing changes the answers to `question`: in `changed` of the `checked` rows that were asked both ways.

    Without a `question`, packing costs over twice the tokens.
    """

    changed: int = 0
    checked: int = 0


def invalid(path: str, problem: str) -> InvalidRequestError:
    """Return the error for input that is refused before sending."""
    return InvalidRequestError(f"{path}: {problem}", param=path)
