"""A client's settings, checked."""

import dataclasses
import functools
import numbers
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, get_args

import httpx

from systemone._calls.budget import gate_of
from systemone._calls.cache import Cache
from systemone._calls.credentials import Credentials, Key, credentials_from
from systemone._calls.gates import Gate, Rate
from systemone._calls.retry import Retry
from systemone._calls.reuse import scope_of
from systemone._not_given import NOT_GIVEN
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.reading import Validation
from systemone._protocol.request import Model, checked_model
from systemone._providers.address import Address
from systemone._providers.presets import environment
from systemone._runtime.deadline import FOREVER
from systemone._transport.messages import merged
from systemone._transport.secrets import is_secret_name, secrets_in
from systemone._version import __version__
from systemone.errors import ConfigError

_MOST_MODELS = 32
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
    limits: Limits = NO_LIMITS
    gates: tuple[Gate, ...] = ()  # its rates and budgets, with those of the client that it is a copy of
    http_client: httpx.Client | httpx.AsyncClient | None = field(default=None, repr=False)
    # The credentials given to `with_options`, by header. A token function's cannot be known, and is `None`.
    tenant: dict[str, str | None] = field(default_factory=dict, repr=False)

    @classmethod
    def resolve(cls, address: Address, http_client: Any, api_key: object, **options: Any) -> Self:
        """Combine the provider's defaults, the environment and the caller's options, where the last wins."""
        provider = address.provider
        model = (environment("SYSTEMONE_MODEL") if address.from_environment else None) or provider.model
        headers = merged(_DEFAULT_HEADERS, _headers(provider.headers))
        defaults = cls(address, Key(None), checked_model(model), headers, http_client=http_client)
        settings = defaults.changed(api_key=NOT_GIVEN if api_key is None else api_key, **options)
        has_own_auth = http_client is not None
        if api_key is not None or settings._has_credential(settings.headers):
            return settings
        return dataclasses.replace(settings, credentials=_key_from_environment(address, required=not has_own_auth))

    @functools.cached_property
    def secrets(self) -> tuple[str, ...]:
        """The credentials in the headers and the URL."""
        return secrets_in(self.headers, self.address.url)

    def _has_credential(self, headers: Mapping[str, str]) -> bool:
        """Return whether the headers already have the one that a key would go in."""
        names = ["authorization", *self.address.provider.dialect.auth("key", self.address.url)]
        return not set(map(str.lower, names)).isdisjoint(map(str.lower, headers))

    def limits_of(self, model: str) -> Limits:
        """Return a model's limits: the caller's, or else the provider's, or else those that the dialect knows."""
        known = self._limits_by_model
        if model not in known:
            provider = self.address.provider
            limits = self.limits.over(provider.limits).over(provider.dialect.limits(model))
            if len(known) > _MOST_MODELS:  # a server may name its model differently every time
                return limits
            known[model] = limits
        return known[model]

    @functools.cached_property
    def _limits_by_model(self) -> dict[str, Limits]:
        return {}

    @property
    def cache_scope(self) -> str:
        """What keeps this client's cache entries apart from those of other callers."""
        if self.cache is not None and self.cache.namespace is not None:
            return self.cache.namespace
        if self.http_client is None:
            return self._own_scope
        headers = merged(self.http_client.headers, self.headers)  # read each time, since its owner may change them
        return scope_of(headers.items(), self.http_client.params.multi_items(), filter(None, self.tenant.values()))

    @functools.cached_property
    def _own_scope(self) -> str:
        return scope_of(self.headers.items(), (), filter(None, self.tenant.values()))

    def changed(
        self,
        *,
        api_key: object = NOT_GIVEN,
        headers: object = None,
        rate: object = None,
        budget: object = None,
        **options: object,
    ) -> Self:
        """Return a copy with the options that were given. Headers, rates and budgets add to the ones there are."""
        changes: dict[str, Any] = {"gates": self.gates}
        if rate is not None:
            changes["gates"] += (Rate(positive(rate, "rate")),)
        if budget is not None and gate_of(budget) not in self.gates:
            changes["gates"] += (gate_of(budget),)
        for name, value in options.items():
            if value is not NOT_GIVEN and (value is not None or name in ("timeout", "cache")):
                changes[name] = _CHECKS[name](value)
        if headers is not None:
            changes["headers"] = merged(self.headers, _headers(headers))
        if self._has_credential(changes.get("headers", self.headers)):
            if api_key is not NOT_GIVEN:
                raise ConfigError("Pass api_key= or an Authorization header, not both.")
            changes["credentials"] = Key(None)
        elif api_key is not NOT_GIVEN:
            changes["credentials"] = credentials_from(api_key)
        return dataclasses.replace(self, **changes)

    def for_copy(self, *, api_key: object, headers: Mapping[str, str] | None, **options: Any) -> Self:
        """Return the settings of a `with_options` copy, which may be acting for someone else."""
        if api_key is None:
            raise ConfigError("api_key is None, and this copy must not fall back on its parent's key. Pass a key.")
        settings = self.changed(api_key=api_key, headers=headers, **options)
        given: dict[str, str | None] = {
            name.lower(): value.strip() for name, value in (headers or {}).items() if is_secret_name(name)
        }
        if api_key is not NOT_GIVEN:
            given["authorization"] = api_key.strip() if isinstance(api_key, str) else None
        if "authorization" in given and self.http_client is not None and self.http_client.auth is not None:
            raise ConfigError("The http_client's own auth would replace this key. Use an http_client without auth.")
        settings = dataclasses.replace(settings, tenant=self.tenant | given)
        if settings.cache is not None and settings._is_anonymous:
            raise ConfigError(
                "A token function does not say whose cache entries these are. "
                "Also pass cache=so.Cache(path, namespace=tenant), or cache=None."
            )
        return settings

    def on_behalf_of(self, other: "Settings") -> Self:
        """Return the settings of a fallback or a stronger client, under `other`'s budgets and for its tenant."""
        budgets = [gate for gate in other.gates if gate.covers_partners and gate not in self.gates]
        settings = dataclasses.replace(self, gates=(*self.gates, *budgets))
        if other._is_anonymous:
            return dataclasses.replace(settings, cache=None)
        scope = other.cache_scope
        return dataclasses.replace(settings, tenant=self.tenant | {f"for {scope}": scope}) if scope else settings

    @property
    def _is_anonymous(self) -> bool:
        """Whether it acts for someone who is known only by a token function."""
        return None in self.tenant.values() and (self.cache is None or self.cache.namespace is None)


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


def positive(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) > 0:
        raise ConfigError(f"{name} must be a number above 0.")
    return float(value)


def count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ConfigError(f"{name} must be a whole number, 1 or more.")
    return int(value)


def checked_timeout(timeout: object) -> float:
    return FOREVER if timeout is None else min(positive(timeout, "timeout"), FOREVER)


def _validation(mode: object) -> object:
    if mode not in get_args(Validation):
        raise ConfigError("validation must be 'standard', 'strict' or 'lenient'.")
    return mode


def _allow_truncation(allow: object) -> bool:
    if not isinstance(allow, bool):
        raise ConfigError("allow_truncation must be True or False.")
    return allow


def _cache(cache: object) -> Cache | None:
    if isinstance(cache, str | os.PathLike):
        return Cache(cache)
    if not isinstance(cache, Cache | None):
        raise ConfigError("cache must be a file's path, or an so.Cache.")
    return cache


def _limits(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise ConfigError("limits must be an so.Limits.")
    return limits


def _retries(retries: Any) -> Retry:
    return retries if isinstance(retries, Retry) else Retry(retries)


_CHECKS: dict[str, Callable[[object], Any]] = {
    "model": checked_model,
    "timeout": checked_timeout,
    "retries": _retries,
    "validation": _validation,
    "cache": _cache,
    "limits": _limits,
    "allow_truncation": _allow_truncation,
}
