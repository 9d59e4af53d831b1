"""Tells a fault of one row from a fault that every row would meet."""

from typing import Any

from systemone import errors
from systemone.bulk.outcome import Outcome

STREAK_LIMIT = 20

_ALWAYS_SHARED = (
    errors.ConfigError,
    errors.AuthenticationError,
    errors.BillingError,
    errors.NotFoundError,
    errors.UnexpectedStatusError,
    errors.UnsupportedQuestionTypeError,
)
_ABOUT_THE_STATE = (errors.InputTooLargeError, errors.RefusedError, errors.TruncatedError)
_OUTAGES = (errors.APIConnectionError, errors.ServerError, errors.RateLimitError)


def is_shared(error: errors.SystemOneError, timeout: float) -> bool:
    """Return whether this one error shows that no row can succeed."""
    if isinstance(error, _ABOUT_THE_STATE) or error.status == 499:
        return False
    if isinstance(error, errors.PermissionDeniedError):
        return isinstance(error.body, dict)  # a firewall's page may be about what this row says
    if isinstance(error, errors.InvalidRequestError) and not isinstance(error, _ALWAYS_SHARED):
        field = (error.param or "").partition(".")[0]
        if isinstance(error, errors.UnsupportedParameterError):
            return not field.startswith(("assets", "state"))
        return field in ("model", "questions", "reference_date", "extra_body") or error.code == "unsupported_model"
    return (
        isinstance(error, _ALWAYS_SHARED)
        or error.status == 501
        or (isinstance(error, errors.APIConnectionError) and error._unreachable)
        or (error.retry_after or 0) > timeout
    )


class Streak:
    """Notices a shared fault that no single error gives away, from many rows failing one after another."""

    def __init__(self) -> None:
        self._length = 0
        self._questions_work = False

    def is_too_long_after(self, outcome: Outcome[Any]) -> bool:
        error = outcome.error
        if error is None:
            self._questions_work = True
            if not all(reply.cached for reply in outcome.response.replies):
                self._length = 0
        elif isinstance(error, _OUTAGES) or (
            error.status is not None and not isinstance(error, _ABOUT_THE_STATE) and not self._questions_work
        ):
            self._length += 1
        return self._length >= STREAK_LIMIT
