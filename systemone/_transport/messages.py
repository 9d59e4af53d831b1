"""What passes between the protocol and a transport. Neither message has a repr, since both may hold a key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from systemone._runtime.deadline import Deadline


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


class Connections(Protocol):
    """A client's way to its server."""

    closed: bool

    async def send(self, request: HttpRequest, deadline: Deadline) -> HttpReply:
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
