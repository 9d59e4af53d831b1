"""What passes between the protocol and a transport. Neither message has a repr, since both may hold a key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from systemone.errors import APITimeoutError


@dataclass(slots=True, eq=False, repr=False)
class HttpRequest:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    server: str  # what messages call the other side
    model: str = ""
    secrets: tuple[str, ...] = ()  # the credentials in it, in case of an echo
    was_sent: bool = False  # whether its body has begun to go out; until then it cannot be billed


@dataclass(slots=True, eq=False, repr=False)
class HttpReply:
    status: int
    headers: Mapping[str, str]  # looked up in lower case
    body: bytes
    secrets: tuple[str, ...] = ()  # the credentials that were sent, in case of an echo
    request_id: str | None = None


class TimeLimit(Protocol):
    """How long one attempt may take. It may be given up before its time is out, if it seems to have stalled."""

    def left(self) -> float:
        """Return the most seconds that are left, which are 0 or less once the attempt is over."""

    def remaining(self) -> float:
        """Return the most seconds that are left, or raise `TimeoutError` if there are none."""

    def check(self) -> float:
        """Return the seconds after which to check again, or 0 or less if the caller must end the attempt now."""

    def fixed_limit(self) -> float:
        """Return the seconds to allow a wait that cannot be ended early, or raise `TimeoutError` if there are none."""

    def skip_to_its_end(self) -> None:
        """Count the time that a server which never replies would take, without waiting for it."""

    def timed_out(self, request: HttpRequest) -> APITimeoutError:
        """Return the error of an attempt that has run out of time."""


class Connections(Protocol):
    """A client's way to its server."""

    closed: bool

    async def send(self, request: HttpRequest, limit: TimeLimit) -> HttpReply:
        """Make one attempt. Every fault is a `SystemOneError`."""


def merged(headers: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """Add headers, replacing those of the same name. Spelling is kept, since mocks match it exactly."""
    replaced = set(map(str.lower, others))
    if replaced.isdisjoint(map(str.lower, headers)):
        return {**headers, **others}
    return {name: value for name, value in headers.items() if name.lower() not in replaced} | dict(others)


def shown_url(url: str) -> str:
    """Return a URL without its query and fragment, which may hold a key."""
    return url.partition("?")[0].partition("#")[0]
