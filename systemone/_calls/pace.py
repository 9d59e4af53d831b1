"""Finds the rate that a server allows one key, from its 429s.

Requests go unpaced until the server throttles. The rate then starts below what was just answered, and climbs with each
answer: quickly while the limit is unknown, and slowly near it. Each further 429 cuts it, once for all the requests
that were already on their way. A minute without a cut ends the pacing.
"""

import math
import time
from collections import deque

from systemone._calls.gates import Attempt, Gate, Rate
from systemone.errors import RateLimitError, ServerError

_CUT = 0.75
# Requests a second, added for each answer.
_SEARCHING_STEP = 0.7
_PROBING_STEP = 0.1
_CAREFUL_STEP = 0.04  # where each 429 costs a pause
_COSTLY_PAUSE = 0.25
FORGET_AFTER = 60.0

# How many of the last 20 requests must have been throttled for a cut.
_TO_START = 3  # one or two may be a passing fault
_WHILE_PACED = 1
_AMID_NOISE = 8  # once 429s have come at a rate that the server is known to allow


class Pace(Gate):
    def __init__(self) -> None:
        self.used_at = time.monotonic()
        self._spacing: Rate | None = None
        self._paused_until = -math.inf
        self._answer_times: deque[float] = deque(maxlen=1000)
        self._throttled: deque[bool] = deque(maxlen=20)
        self._needed_for_cut = _TO_START
        self._cut_at = -math.inf
        self._answers_since_cut = 0
        self._sent_since_cut = 0
        self._known_allowed = 0.0  # the best rate that was kept up from one cut to the next
        self._throttled_rate = 0.0  # the rate that was last cut
        self._step = _SEARCHING_STEP

    def delay(self, attempt: Attempt, now: float) -> float:
        self.used_at = now
        if now < self._paused_until:
            pause = self._paused_until - now
            if not attempt.context.is_patient and pause >= attempt.context.deadline.left():
                message = f"The server asked for a pause of {pause:.3g} s more, past this call's deadline. Try later."
                raise RateLimitError(message, retry_after=pause)
            return pause
        if self._spacing is not None and now - self._cut_at > FORGET_AFTER:
            self._spacing, self._needed_for_cut = None, _TO_START
        return 0.0 if self._spacing is None else self._spacing.delay(attempt, now)

    def before(self, attempt: Attempt, now: float) -> None:
        if self._spacing is not None:
            self._spacing.before(attempt, now)
            self._sent_since_cut += 1

    def after(self, attempt: Attempt, now: float) -> None:
        error = attempt.error
        if attempt.is_answered:
            self._note_answer(attempt, now)
        elif isinstance(error, RateLimitError) or (isinstance(error, ServerError) and error.retry_after is not None):
            # If others got through meanwhile, this one only lost the race.
            attempt.is_excused = bool(self._answer_times) and self._answer_times[-1] > attempt.since
            if error.retry_after:
                self._pause(attempt, error.retry_after, now)
            if isinstance(error, RateLimitError):
                self._note_throttling(attempt, (error.retry_after or 0) >= _COSTLY_PAUSE, now)

    def _pause(self, attempt: Attempt, asked: float, now: float) -> None:
        """Hold back every request, if this one is going to sit the wait out too."""
        context, pause = attempt.context, attempt.retries.delay(0, asked)
        if context.is_patient:
            attempt.is_held = asked <= context.deadline.seconds
        else:
            attempt.is_held = attempt.retries.count > 0 and pause < context.deadline.left()
        if attempt.is_held:
            self._paused_until = max(self._paused_until, now + pause)

    def _note_answer(self, attempt: Attempt, now: float) -> None:
        self._answer_times.append(now)
        if self._spacing is None:
            self._throttled.append(False)
        elif attempt.sent_at > self._cut_at:
            self._throttled.append(False)
            self._answers_since_cut += 1
            if attempt.has_waited:  # otherwise the pace is not what holds the caller back
                has_lifted = self._spacing.rate > 1.5 * self._throttled_rate
                self._spacing.rate += _SEARCHING_STEP if has_lifted else self._step
        elif not self._throttled_rate:
            self._spacing.rate += _CUT  # a 429 outruns the answers, so the first cut had not counted this one

    def _note_throttling(self, attempt: Attempt, is_costly: bool, now: float) -> None:
        if attempt.sent_at <= self._cut_at or not attempt.retries.initial_delay:
            return
        self._throttled.append(True)
        if self._spacing is not None and not is_costly and self._spacing.rate < 0.9 * self._known_allowed:
            self._needed_for_cut, self._step = _AMID_NOISE, _SEARCHING_STEP
        if sum(self._throttled) >= self._needed_for_cut:
            self._cut(attempt, is_costly, now)

    def _cut(self, attempt: Attempt, is_costly: bool, now: float) -> None:
        first_retry_rate = 1 / attempt.retries.initial_delay
        if self._spacing is None or self._needed_for_cut == _AMID_NOISE:
            answered = sum(1 for moment in self._answer_times if moment > now - 1)
            rate, self._throttled_rate, self._known_allowed = max(_CUT * answered, first_retry_rate), 0.0, 0.0
        else:
            self._throttled_rate = self._spacing.rate
            allowed = self._sent_since_cut - 1 - (now - attempt.sent_at) * self._spacing.rate
            self._known_allowed = max(self._known_allowed, allowed / max(now - self._cut_at, 0.01))
            # A server that answers nothing is down, and slowing further would only delay finding that out.
            slowest = 1 / max(attempt.retries.max_delay, attempt.retries.initial_delay)
            if not self._answers_since_cut:
                slowest = min(first_retry_rate, self._spacing.rate)
            rate = max(_CUT * self._spacing.rate, slowest)
        self._spacing = Rate(rate, last_turn=now)
        self._step = _CAREFUL_STEP if is_costly else _PROBING_STEP
        self._needed_for_cut = _WHILE_PACED
        self._cut_at = now
        self._sent_since_cut = self._answers_since_cut = 0
        self._throttled.clear()
