"""What passes between the protocol and a transport."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(slots=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)


@dataclass(slots=True)
class HttpReply:
    status: int
    headers: Mapping[str, str] = field(repr=False)  # looked up in lower case
    body: bytes = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)  # the credentials that were sent, in case of an echo


def merged(headers: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """Add headers, replacing those of the same name. Spelling is kept, since mocks match it exactly."""
    replaced = set(map(str.lower, others))
    return {name: value for name, value in headers.items() if name.lower() not in replaced} | dict(others)


def shown_url(url: str) -> str:
    """Return a URL without its query and fragment, which may hold a key."""
    return url.partition("?")[0].partition("#")[0]
