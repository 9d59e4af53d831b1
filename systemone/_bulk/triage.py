"""Tells a fault of one row from a fault that every row would meet."""

from typing import Any

from systemone import errors
from systemone._bulk.outcome import Outcome

_STREAK = 20
_LONG_STREAK = 100  # once the questions are known to work, a rejection is more likely about its row

_ALWAYS_SHARED = (
    errors.ConfigError,
    errors.AuthenticationError,
    errors.BillingError,
    errors.BudgetError,
    errors.NotFoundError,
    errors.UnexpectedStatusError,
    errors.UnsupportedQuestionTypeError,
)
_ABOUT_THE_STATE = (errors.InputTooLargeError, errors.RefusedError, errors.TruncatedError)
_OUTAGES = (errors.APIConnectionError, errors.ServerError, errors.RateLimitError)


def is_shared(error: errors.SystemOneError, timeout: float, any_answered: bool) -> bool:
    """Return whether this one error shows that no row can succeed."""
    if isinstance(error, _ABOUT_THE_STATE) or error.status == 499:
        return False
    if isinstance(error, errors.PermissionDeniedError):
        # A firewall or a gateway's moderation may object to what this one row says.
        return isinstance(error.body, dict) and not any_answered
    if isinstance(error, errors.InvalidRequestError) and not isinstance(error, _ALWAYS_SHARED):
        field = (error.param or "").partition(".")[0]
        if isinstance(error, errors.UnsupportedParameterError):
            return not field.startswith(("assets", "state"))
        return field in ("model", "questions", "reference_date", "extra_body") or error.code == "unsupported_model"
    return (
        isinstance(error, _ALWAYS_SHARED)
        or error.status == 501
        or (isinstance(error, errors.APIConnectionError) and not error.connected)
        or (error.retry_after or 0) > timeout
    )


class Streak:
    """Notices a shared fault that no single error gives away, from many rows failing one after another."""

    def __init__(self) -> None:
        self.length = 0
        self._questions_work = False

    def is_too_long_after(self, outcome: Outcome[Any]) -> bool:
        error = outcome.error
        if error is None:
            self._questions_work |= not all(reply.cached for reply in outcome.response.replies)
            self.length = 0  # on a cache hit too, or the rows that always fail would run together and block a resume
            return False
        is_outage = isinstance(error, _OUTAGES)
        if not is_outage and (error.status is None or isinstance(error, _ABOUT_THE_STATE)):
            return False
        self.length += 1
        return self.length >= (_LONG_STREAK if self._questions_work and not is_outage else _STREAK)
