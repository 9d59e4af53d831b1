"""What sync and async lanes share.

A lane is an httpx transport with one connection. One shared httpx pool takes time quadratic in its load, and loses a
slot for good when a request is cancelled at the wrong moment. A lane that fails is simply thrown away.
"""

import threading
from collections import deque
from typing import Any, Generic, TypeVar

import httpx

from systemone._clock import monotonic
from systemone._transport.network import proxy_for, tls_context

L = TypeVar("L")

KEEP_ALIVE = 15.0
TIMER_SLACK = 0.02  # how early an event loop's timer may fire
_LIMITS = httpx.Limits(max_connections=1, max_keepalive_connections=1, keepalive_expiry=KEEP_ALIVE)


def lane_options(url: str) -> dict[str, Any]:
    return {"verify": tls_context(url), "proxy": proxy_for(url), "limits": _LIMITS}


class IdleLanes(Generic[L]):
    """A stack, so that the warmest connection is used next and a surplus sinks and expires."""

    def __init__(self) -> None:
        self._lanes: deque[tuple[float, L]] = deque()
        self._lock = threading.Lock()
        self._closed = False

    def take(self) -> L | None:
        with self._lock:
            return self._lanes.pop()[1] if self._lanes else None

    def put(self, lane: L) -> list[L]:
        """Keep a lane, and return those that the caller must close."""
        now = monotonic()
        expired = []
        with self._lock:
            if self._closed:
                return [lane]
            self._lanes.append((now, lane))
            while self._lanes[0][0] < now - KEEP_ALIVE:
                expired.append(self._lanes.popleft()[1])
        return expired

    def take_all_before(self, moment: float) -> list[L]:
        """Return the lanes that have been idle since before a moment. Where one has died, those probably have too."""
        suspects = []
        with self._lock:
            while self._lanes and self._lanes[0][0] <= moment:
                suspects.append(self._lanes.popleft()[1])
        return suspects

    def drain(self) -> list[L]:
        """Return all the lanes, and keep none from now on."""
        with self._lock:
            self._closed = True
            lanes = self._lanes
            self._lanes = deque()
        return [lane for _, lane in lanes]
