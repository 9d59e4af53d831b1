"""Keeps credentials out of what a server says back."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from systemone._json import map_strings

# A shorter one, such as a local server's "x" or "EMPTY", also occurs by chance inside words and answers.
DISTINCTIVE_LENGTH = 8
_SECRET_NAME = re.compile(r"auth(?!ors?\b)|key|token|secret|cookie|password|signature|^sig$|^code$", re.IGNORECASE)


def secrets_in(headers: Mapping[str, str], url: str = "") -> tuple[str, ...]:
    """Return the credentials among a request's headers and query, each without a scheme such as `Bearer`."""
    fields = [*headers.items(), *parse_qsl(urlsplit(url).query)]
    return tuple(value.split()[-1] for name, value in fields if value.strip() and _SECRET_NAME.search(name))


def redact(data: Any, secrets: Iterable[str]) -> Any:
    """Return text or JSON data with the secrets blanked."""
    patterns = [
        re.escape(secret) if len(secret) >= DISTINCTIVE_LENGTH else rf"\b{re.escape(secret)}\b"
        for secret in sorted(secrets, key=len, reverse=True)
    ]
    if not patterns:
        return data
    pattern = re.compile("|".join(patterns))
    try:
        return map_strings(data, lambda text: pattern.sub("[redacted]", text))
    except RecursionError:
        return None


def echoed(secrets: Iterable[str], body: bytes) -> list[str]:
    """Return the distinctive secrets that a body repeats."""
    return [s for s in secrets if len(s) >= DISTINCTIVE_LENGTH and any(form in body for form in _forms(s))]


def blank(secrets: Iterable[str], body: bytes) -> bytes:
    """`redact` for a body that is kept as bytes."""
    for secret in secrets:
        for form in _forms(secret):
            body = body.replace(form, b"[redacted]")
    return body


def _forms(secret: str) -> tuple[bytes, bytes]:
    plain = secret.encode()
    return plain, plain.replace(b"/", rb"\/")  # some JSON writers escape a slash
