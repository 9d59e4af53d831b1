"""A client's settings, checked."""

import dataclasses
import functools
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, get_args

from systemone._version import __version__
from systemone.cache import Cache
from systemone.errors import ConfigError
from systemone.protocol.messages import merged
from systemone.protocol.reading import Validation
from systemone.protocol.request import Model, checked_model
from systemone.protocol.secrets import secrets_in
from systemone.providers.address import Address
from systemone.providers.presets import environment
from systemone.transport.credentials import Credentials, Key, credentials_from
from systemone.transport.retry import Retry

_LONGEST_TIMEOUT = 1e6  # stands for no deadline; sockets and locks refuse infinity
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FRAMING_HEADERS = (
    "host",
    "content-type",
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "accept-encoding",
)
_DEFAULT_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # a compressed reply could outgrow the size limit before it is counted
    "User-Agent": f"systemone-sdk/{__version__}",
}


@dataclass(frozen=True)
class Settings:
    address: Address
    credentials: Credentials
    model: Model | None
    headers: dict[str, str] = field(repr=False)
    timeout: float = 60.0
    retries: Retry = field(default_factory=Retry)
    validation: Validation = "standard"
    allow_truncation: bool = False
    cache: Cache | None = None

    @classmethod
    def resolve(cls, address: Address, *, has_own_auth: bool, **options: Any) -> Self:
        """Combine the provider's defaults, the environment and the caller's options, where the last wins."""
        provider = address.provider
        model = (environment("SYSTEMONE_MODEL") if address.from_environment else None) or provider.model
        headers = merged(_DEFAULT_HEADERS, _headers(provider.headers))
        settings = cls(address, Key(None), checked_model(model), headers).changed(**options)
        if options["api_key"] is not None or _authorizes(settings.headers):
            return settings
        return dataclasses.replace(settings, credentials=_key_from_environment(address, required=not has_own_auth))

    @functools.cached_property
    def secrets(self) -> tuple[str, ...]:
        """The credentials in the headers and the URL."""
        return secrets_in(self.headers, self.address.url)

    def changed(self, *, api_key: Any = None, headers: Any = None, **options: Any) -> Self:
        """Return a copy with the options that are not `None`. Headers are added to the ones there are."""
        changes = {name: _CHECKS[name](value) for name, value in options.items() if value is not None}
        if headers is not None:
            changes["headers"] = merged(self.headers, _headers(headers))
        if _authorizes(changes.get("headers", self.headers)):
            if api_key is not None:
                raise ConfigError("Pass api_key= or an Authorization header, not both.")
            changes["credentials"] = Key(None)
        elif api_key is not None:
            changes["credentials"] = credentials_from(api_key)
        return dataclasses.replace(self, **changes)


def _authorizes(headers: Mapping[str, str]) -> bool:
    return "authorization" in map(str.lower, headers)


def _key_from_environment(address: Address, *, required: bool) -> Key:
    variables = ["SYSTEMONE_API_KEY" if address.from_environment else None, address.key_variable]
    for variable in filter(None, variables):
        if environment(variable):
            return Key(environment(variable), variable)
    if address.key_variable and required:
        raise ConfigError(f"{address.provider.name} needs a key. Set {address.key_variable}, or pass api_key=.")
    return Key(None)


def _headers(headers: object) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        raise ConfigError("headers must be a mapping from name to value.")
    for name, value in headers.items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ConfigError("A header's name may have only ASCII letters, digits and marks such as '-'.")
        if not isinstance(value, str) or not (value.strip().isascii() and value.strip().isprintable()):
            raise ConfigError(f"The value of header {name!r} must be a string of printable ASCII, on one line.")
        if name.lower() in _FRAMING_HEADERS:
            raise ConfigError(f"The SDK sets header {name!r} itself. Leave it out.")
    return {name: value.strip() for name, value in headers.items()}


def positive(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) > 0:
        raise ConfigError(f"{name} must be a number above 0.")
    return float(value)


def count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ConfigError(f"{name} must be a whole number, 1 or more.")
    return int(value)


def checked_timeout(timeout: object) -> float:
    return min(positive(timeout, "timeout"), _LONGEST_TIMEOUT)


def _validation(mode: object) -> object:
    if mode not in get_args(Validation):
        raise ConfigError("validation must be 'standard', 'strict' or 'lenient'.")
    return mode


def _allow_truncation(allow: object) -> bool:
    if not isinstance(allow, bool):
        raise ConfigError("allow_truncation must be True or False.")
    return allow


def _cache(cache: object) -> Cache:
    if isinstance(cache, str | os.PathLike):
        return Cache(cache)
    if not isinstance(cache, Cache):
        raise ConfigError("cache must be a file's path, or an so.Cache.")
    return cache


_CHECKS: dict[str, Any] = {
    "model": checked_model,
    "timeout": checked_timeout,
    "retries": lambda retries: retries if isinstance(retries, Retry) else Retry(retries),
    "validation": _validation,
    "cache": _cache,
    "allow_truncation": _allow_truncation,
}
