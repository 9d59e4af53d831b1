"""Keeps credentials out of what a server says back."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from systemone._json import map_strings

BLANK = "[redacted]"

# A shorter one, such as a local server's "x" or "EMPTY", also occurs by chance inside words and answers.
_DISTINCTIVE_LENGTH = 8
_BACKSLASH, _PERCENT = b"\\%"  # as numbers, which are found several times faster
_SECRET_NAME = re.compile(r"auth(?!ors?\b)|key|token|secret|cookie|password|signature|^sig$|^code$", re.IGNORECASE)
# Words that look like a credential's name, but route, count or label a request.
_HARMLESS_WORDS = re.compile(
    r"(partition|idempotency|routing|shard|sort|row|cache|surrogate|affinity|project|tenant|model)[-_]?key"
    r"|keyword|keyboard|keycloak|hockey|monkey|turkey|tokenizer|tokens"
    r"|portkey(?!-config)",  # that gateway's config may hold the vendor's key
    re.IGNORECASE,
)


@functools.lru_cache(maxsize=512)
def is_secret_name(name: str) -> bool:
    """Return whether a header or a query parameter of this name holds a credential."""
    return _SECRET_NAME.search(_HARMLESS_WORDS.sub("", name)) is not None


def secrets_in(headers: Mapping[str, str], url: str = "") -> tuple[str, ...]:
    """Return the credentials among a request's headers and query, each without a scheme such as `Bearer`."""
    fields = [*headers.items(), *parse_qsl(urlsplit(url).query)]
    return tuple(value.split()[-1] for name, value in fields if value.strip() and is_secret_name(name))


def without_secrets(headers: Mapping[str, str], secrets: Iterable[str]) -> dict[str, str]:
    """Return a reply's headers, by lower-case name, with cookies, tokens and echoes of secrets blanked."""
    shown = {name.lower(): BLANK if is_secret_name(name) else value for name, value in headers.items()}
    repeated = echoed(secrets, "\n".join(shown.values()).encode(errors="replace"))
    return redact(shown, repeated) if repeated else shown


def redact(data: Any, secrets: Collection[str]) -> Any:
    """Return text or JSON data with the secrets blanked."""
    if not secrets:
        return data
    patterns = [_pattern(secret) for secret in sorted(secrets, key=len, reverse=True)]
    pattern = re.compile("|".join(patterns))
    return map_strings(data, lambda text: pattern.sub(BLANK, text))


def echoed(secrets: Iterable[str], body: bytes) -> list[str]:
    """Return the distinctive secrets that a body repeats."""
    has_escapes = _BACKSLASH in body or _PERCENT in body
    found = []
    for secret in secrets:
        if len(secret) < _DISTINCTIVE_LENGTH:
            continue
        if body.find(secret.encode()) >= 0 or (has_escapes and re.search(_pattern(secret).encode(), body)):
            found.append(secret)
    return found


def blank(secrets: Iterable[str], body: bytes) -> bytes:
    """`redact` for a body that is kept as bytes."""
    for secret in secrets:
        body = re.sub(_pattern(secret).encode(), BLANK.encode(), body)
    return body


@functools.lru_cache(maxsize=256)
def _pattern(secret: str) -> str:
    if len(secret) < _DISTINCTIVE_LENGTH:
        return rf"\b{re.escape(secret)}\b"
    return "".join(map(_any_spelling, secret))


def _any_spelling(character: str) -> str:
    """Match a character as it is, or as a URL or JSON escapes it, also in JSON that a gateway has quoted."""
    code = ord(character)
    spellings = [rf"\\{{1,4}}u(?i:{code:04x})", f"%(?i:{code:02x})", re.escape(character)]
    if character in '/"\\':
        spellings.insert(0, rf"\\{{1,4}}{re.escape(character)}")
    return f"(?:{'|'.join(spellings)})"
