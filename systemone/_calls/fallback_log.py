"""Logs an outage once at its start and once at its end, however many calls fall back in between."""

import logging
import math

from systemone._clock import monotonic

logger = logging.getLogger("systemone")

_SECONDS_BETWEEN_WARNINGS = 60.0  # a provider that throttles sends calls to the backup and back many times a second


class FallbackLog:
    """Logs the start and the end of falling back, for one client and its copies."""

    def __init__(self) -> None:
        self._warned_at = -math.inf
        self._is_open = False  # whether a warning still lacks its closing line
        self._calls = 0

    def note_fallback(self, provider: str, backup: str, reason: str) -> None:
        now = monotonic()
        if not self._is_open and now - self._warned_at >= _SECONDS_BETWEEN_WARNINGS:
            self._is_open = True
            self._warned_at = now
            self._calls = 0
            logger.warning("Falling back from %s to %s, after %s.", provider, backup, reason)
        self._calls += 1

    def note_answer(self, provider: str, call_started_at: float) -> None:
        """A call that was already under way when the outage began says nothing of its end."""
        if self._is_open and call_started_at > self._warned_at:
            self._is_open = False
            logger.info("%s is answering again. Calls that fell back meanwhile: %d.", provider, self._calls)
