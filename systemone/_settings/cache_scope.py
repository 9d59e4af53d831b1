"""What keeps one caller's cache entries apart from another's."""

import re
from collections.abc import Iterable

from systemone._json import dumps
from systemone._transport.secrets import is_secret_name

# These say nothing about which answer comes back, and some differ on every request.
_INCIDENTAL = re.compile(
    r"accept|accept-encoding|connection|user-agent|baggage|b3|x-b3-.*|x-datadog-.*|newrelic|idempotency-key"
    r"|.*trace(parent|state|-?id|-context)?|.*(request|correlation|span)[-_]?id",
    re.IGNORECASE,
)


def scope_of(
    headers: Iterable[tuple[str, str]], query: Iterable[tuple[str, str]], keys: Iterable[str], tenant: str | None
) -> str:
    """Return what, beside a request's address and body, could change its answer or who may see it."""
    # The prefixes keep a header, a query parameter, a key and a tenant from being taken for one another.
    parts = [[name.lower(), value] for name, value in headers if _matters(name)]
    parts += [["?" + name, value] for name, value in query if _matters(name)]
    parts += [["", credential] for credential in keys]
    if tenant is not None:
        parts.append(["@tenant", tenant])
    if not parts:
        return ""
    return dumps(sorted(parts))


def _matters(name: str) -> bool:
    return not is_secret_name(name) and _INCIDENTAL.fullmatch(name) is None
