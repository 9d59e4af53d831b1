"""The clock for time limits and waits."""

import sys
import time
from collections.abc import Callable


def monotonic() -> float:
    return running_clock()()


def running_clock() -> Callable[[], float]:
    """Return `time.monotonic`, or the real one if freezegun has put its own there.

    A frozen clock would never reach a deadline, and it leaps by decades when it is set and when it is taken away.
    """
    if time.monotonic.__module__ == "freezegun.api":
        real: Callable[[], float] = sys.modules["freezegun.api"].real_monotonic
        return real
    return time.monotonic
