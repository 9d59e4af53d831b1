"""How long to wait before trying again."""

import contextlib
import email.utils
import math
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

from systemone._datetime import dt
from systemone.errors import ConfigError

_MOST_DOUBLINGS = 60  # so that the power cannot overflow
_LEAST_SHARE = 0.75  # of a wait, which is left after jitter
# A wait that the server asked for is never shortened. Jitter adds up to a tenth of it, and at most a second.
_ASKED_JITTER_DIVISOR = 10
_MOST_ASKED_JITTER = 1

_jitter = random.SystemRandom()  # differs between forked workers, and leaves the application's seed alone


@dataclass(frozen=True)
class Retry:
    """How to try again after a transient failure. A wait that the server asks for comes first.

    Attributes:
        count: The usual retries of one request. One that is throttled, or a row, may get more, unless this is 0.
        initial_delay: The seconds before the first. Each wait is twice the last, less up to a quarter in jitter.
        max_delay: The longest wait, in seconds.
        attempt_timeout: The seconds that each attempt may take, within the call's `timeout`. By default, the client
            gives up an attempt that takes far longer than the model's other answers. With `math.inf`, it never does.

    Example:
        so.Client("typesafe", retries=so.Retry(4, max_delay=2))
    """

    count: int = 2
    initial_delay: float = 0.5
    max_delay: float = 8.0
    attempt_timeout: float | None = None

    def __post_init__(self) -> None:
        if type(self.count) is not int or self.count < 0:
            raise ConfigError("retries must be a whole number from 0, or an so.Retry.")
        for delay in (self.initial_delay, self.max_delay):
            if not isinstance(delay, int | float) or not 0 <= delay < math.inf:
                raise ConfigError("A Retry's delays must be seconds, from 0.")
        seconds = self.attempt_timeout
        is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
        if seconds is not None and not (is_number and seconds > 0):
            raise ConfigError("A Retry's attempt_timeout must be seconds above 0, or None.")

    def delay(self, retried: int, asked: float | None) -> float:
        """Return the seconds to wait after so many retries, given the wait that the server asked for, if any."""
        if asked is not None:
            most_jitter = min(asked / _ASKED_JITTER_DIVISOR, _MOST_ASKED_JITTER)
            return asked + _jitter.uniform(0, most_jitter)
        doubled = self.initial_delay * 2.0 ** min(retried, _MOST_DOUBLINGS)
        return min(doubled, self.max_delay) * _jitter.uniform(_LEAST_SHARE, 1)


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a reply asks to wait, if it says anything sensible."""
    waits: list[float] = []
    for name in ("retry-after", "llm_provider-retry-after"):  # LiteLLM passes its vendor's on under the second
        after = headers.get(name, "")
        milliseconds = _number(headers.get(f"{name}-ms", ""))
        waits += [milliseconds / 1000, _number(after), _seconds_until(after)]
    for wait in waits:
        if 0 <= wait < math.inf:  # a header that is missing or unreadable gives NaN, which fails this
            return wait
    return None


def _number(text: str) -> float:
    with contextlib.suppress(ValueError):
        return float(text)
    return math.nan


def _seconds_until(date: str) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        moment = email.utils.parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp() - time.time()
    return math.nan


def without_waits(retries: int | Retry) -> Retry:
    """For a scripted server, unless its user has chosen the waits."""
    if isinstance(retries, Retry):
        return retries
    return Retry(retries, initial_delay=0)
