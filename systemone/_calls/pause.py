"""The pause that a throttling server asks for."""

import math

from systemone._calls.gates import Attempt, Gate
from systemone.errors import RateLimitError, ServerError


class SharedPause(Gate):
    """Holds back every request of a run while the server throttles one."""

    def __init__(self) -> None:
        self._until = self._answered_at = -math.inf

    def delay(self, attempt: Attempt, now: float) -> float:
        return max(self._until - now, 0.0)

    def after(self, attempt: Attempt, now: float) -> None:
        error, longest = attempt.error, attempt.context.deadline.seconds
        if attempt.is_answered:
            self._answered_at = now
        elif isinstance(error, RateLimitError) or (isinstance(error, ServerError) and error.retry_after is not None):
            attempt.is_excused = self._answered_at > attempt.since  # it only lost the race with others
            attempt.is_held = (error.retry_after or 0) <= longest
            self._until = max(self._until, now + min(attempt.retries.delay(0, error.retry_after), longest))
