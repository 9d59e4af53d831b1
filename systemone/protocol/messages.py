"""What passes between the protocol and a transport."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(slots=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: bytes = field(repr=False)


@dataclass(slots=True)
class HttpReply:
    status: int
    headers: Mapping[str, str] = field(repr=False)  # looked up in lower case
    body: bytes = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)  # the credentials that were sent, in case of an echo


def shown_url(url: str) -> str:
    """Return a URL without its query and fragment, which may hold a key."""
    return url.partition("?")[0].partition("#")[0]
