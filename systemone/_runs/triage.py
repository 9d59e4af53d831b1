"""Tells a fault of one row from a fault that every row would meet."""

import enum
from collections.abc import Collection

from systemone import errors
from systemone._response.replies import Reply
from systemone._scheduling.faults import fault_of

_STREAK = 20  # rows that fail one after another before a run suspects that all will
_BLIND_STREAK = 100  # where there is no other row to try
_DISTANCES = (0.1, 0.4, 0.7, 1.0)  # through the rows that are left

_ABOUT_THE_STATE = (errors.InputTooLargeError, errors.RefusedError, errors.TruncatedError, errors.ExtractionError)
_SAME_FOR_ALL_ROWS = ("model", "questions", "reference_date", "extra_body")


def is_shared(error: errors.SystemOneError, timeout: float, any_answered: bool, per_row: Collection[str]) -> bool:
    """Return whether this one error shows that no row can succeed. `per_row` names the inputs that differ by row."""
    if isinstance(error, errors.BudgetError):
        return True
    # A backup that no row can reach is no reason to stop, as long as the first provider answers other rows.
    return all(_is_shared(fault, timeout, any_answered, per_row) for fault in error.errors or [error])


def _is_shared(error: errors.SystemOneError, timeout: float, any_answered: bool, per_row: Collection[str]) -> bool:
    field = (error.param or "").partition(".")[0].partition("[")[0]  # "questions" for "questions.tags[0]"
    if isinstance(error, _ABOUT_THE_STATE) or field in ("state", "assets"):
        return False
    if isinstance(error, errors.UnsupportedQuestionTypeError):
        return "questions" not in per_row
    if isinstance(error, errors.InvalidRequestError):
        if field in per_row:
            return False
        is_unsupported = isinstance(error, errors.UnsupportedParameterError) or error.code == "unsupported_model"
        return is_unsupported or field in _SAME_FOR_ALL_ROWS
    if isinstance(error, errors.PermissionDeniedError):
        return isinstance(error.body, dict) and not any_answered  # a firewall's page may be about what one row says
    if isinstance(error, errors.APIConnectionError):
        return not error.connected and not any_answered
    return fault_of(error).meaning.stops_a_run or (error.retry_after or 0) > timeout


class Next(enum.Enum):
    """What a run should start next."""

    THE_NEXT_ROW = enum.auto()
    A_DISTANT_ROW = enum.auto()
    A_KNOWN_GOOD_ROW = enum.auto()
    NOTHING_YET = enum.auto()
    NOTHING_EVER = enum.auto()


class FailureStreak:
    """Counts the rows that fail one after another, and decides whether to probe or to stop the run.

    It does not judge outages: a row has waited out a short one before it fails. But many failures one after another may
    just be bad rows that stand together. So before a run stops, it sends probes: a few rows from further on, and
    then once more a row that was answered. Any answer clears the suspicion.
    """

    def __init__(self) -> None:
        self.length = 0
        self.last_error: errors.SystemOneError | None = None
        self._limit = _STREAK
        self._is_only_rejections = True
        self._distant_rows_tried = 0
        self._has_asked_again = False

    @property
    def is_suspicious(self) -> bool:
        return self.length >= self._limit

    def note(self, error: errors.SystemOneError | None, replies: Collection[Reply]) -> None:
        """Hear of a finished row."""
        if error is None or isinstance(error, errors.ExtractionError):
            # The cache cannot show that a server is up, but it does show that the questions are acceptable.
            if self._is_only_rejections or not all(reply.cached for reply in replies):
                self._clear(_STREAK)
        elif error.attempts and not isinstance(error, _ABOUT_THE_STATE) and error.param != "state":
            self.length += 1
            self.last_error = error
            self._is_only_rejections &= isinstance(error, errors.InvalidRequestError | errors.UnexpectedStatusError)

    def note_known_good_row_answered(self) -> None:
        self._clear(2 * self._limit)  # that request was paid for twice, so ask for the next one later

    def _clear(self, limit: int) -> None:
        self.length = 0
        self._limit = limit
        self._distant_rows_tried = 0
        self._is_only_rejections = True
        self._has_asked_again = False

    def probe(self, *, rows_ahead: bool | None, has_known_good_row: bool) -> tuple[Next, float]:
        """Say what to start for rows that are waiting, and cannot tell an outage from a fault of their own."""
        if has_known_good_row:
            return Next.A_KNOWN_GOOD_ROW, 0
        if rows_ahead is False or self._distant_rows_tried == len(_DISTANCES):
            return Next.NOTHING_YET, 0
        self._distant_rows_tried += 1
        if rows_ahead is None:
            return Next.THE_NEXT_ROW, 0
        return Next.A_DISTANT_ROW, _DISTANCES[self._distant_rows_tried - 1]

    def next(self, *, is_idle: bool, rows_ahead: bool | None, has_known_good_row: bool) -> tuple[Next, float]:
        """Say what to start, and for a distant row, how far through the rest it is.

        `rows_ahead` is whether the input has more rows, or `None` if it has but cannot skip to them.
        """
        if not self.is_suspicious:
            return Next.THE_NEXT_ROW, 0
        if rows_ahead and self._distant_rows_tried < len(_DISTANCES):
            self._distant_rows_tried += 1
            return Next.A_DISTANT_ROW, _DISTANCES[self._distant_rows_tried - 1]
        if rows_ahead is None and not has_known_good_row and self.length < _BLIND_STREAK:
            return Next.THE_NEXT_ROW, 0
        if not is_idle:
            return Next.NOTHING_YET, 0
        if has_known_good_row and not self._has_asked_again:
            self._has_asked_again = True
            return Next.A_KNOWN_GOOD_ROW, 0
        return Next.NOTHING_EVER, 0
