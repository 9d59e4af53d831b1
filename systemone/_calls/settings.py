"""A client's settings, checked."""

import dataclasses
import functools
import numbers
import os
import re
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, cast, get_args

import httpx

from systemone._calls.budget import Budget
from systemone._calls.cache import Cache
from systemone._calls.caller import Caller, Tenant
from systemone._calls.credentials import Credentials, Key, credentials_from
from systemone._calls.reuse import scope_of
from systemone._dialects.models import SELF_HOSTED_CLEF_CUT, facts_of
from systemone._json import dumps
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.reading import Validation
from systemone._protocol.request import Model, checked_model
from systemone._providers.address import Address
from systemone._providers.presets import environment
from systemone._runtime.deadline import FOREVER
from systemone._scheduling.retry import Retry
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
    # These two include those of the client that it is a copy of. Each rate comes after whose it is.
    rates: tuple[tuple[Hashable, float], ...] = field(default=(), repr=False)
    budgets: tuple[Budget, ...] = ()
    http_client: httpx.Client | httpx.AsyncClient | None = field(default=None, repr=False)
    tenant: Tenant = field(default=Tenant(), repr=False)

    @classmethod
    def resolve(cls, address: Address, http_client: Any, api_key: object, rate: object, **options: Any) -> Self:
        """Combine the provider's defaults, the environment and the caller's options, where the last wins."""
        provider = address.provider
        model = (environment("SYSTEMONE_MODEL") if address.from_environment else None) or provider.model
        headers = merged(_DEFAULT_HEADERS, _headers(provider.headers))
        defaults = cls(address, Key(None), checked_model(model), headers, http_client=http_client)
        settings = defaults.changed(api_key=NOT_GIVEN if api_key is None else api_key, **options)._at(rate, None)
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

    def cuts_of(self, model: str) -> tuple[int, ...]:
        """Return the token counts at which a model's input may have been cut in silence."""
        context, facts, provider = self.limits_of(model).context, facts_of(model), self.address.provider
        if context is None:
            return ()
        if self.limits.context or provider.limits.context:
            return (context,)
        may_have_less = facts.family == "clef" and provider.dialect._may_be_self_hosted
        return (context, *facts.other_cuts, *([SELF_HOSTED_CLEF_CUT] if may_have_less else []))

    @functools.cached_property
    def _limits_by_model(self) -> dict[str, Limits]:
        return {}

    def cache_scope(self, caller: Caller) -> str | None:
        """Return what keeps a caller's cache entries apart from others', or `None` if nothing says whose they are."""
        namespace, tenant = None if self.cache is None else self.cache.namespace, self.tenant
        if None in caller.scopes_ahead:
            return None
        if namespace is not None:
            names = [name for name in (caller.tenant.name, tenant.name) if name]
            return dumps([namespace, *sorted(set(names))]) if names else namespace
        if tenant.name is None and tenant.token_function is not None:
            return None
        if self.http_client is None and not caller.scopes_ahead:
            return self._usual_scope
        return self._scope(set(filter(None, caller.scopes_ahead)))

    @functools.cached_property
    def _usual_scope(self) -> str:
        return self._scope(())

    def _scope(self, ahead: Collection[str]) -> str:
        keys = [] if self.tenant.name else [key for _, key in self.tenant.keys if key]
        headers, query = self.headers, []
        if self.http_client is not None:  # read each time, since its owner may change them
            headers, query = merged(self.http_client.headers, self.headers), self.http_client.params.multi_items()
        return scope_of(headers.items(), query, [*keys, *ahead], self.tenant.name)

    def handing_on(self, caller: Caller) -> Caller:
        """Return the caller as a fallback or a stronger client gets it from this one."""
        own_scope = self.cache_scope(Caller(caller.tenant, ()))
        return dataclasses.replace(caller, scopes_ahead=(*caller.scopes_ahead, own_scope))

    def _at(self, rate: object, owner: Hashable) -> Self:
        if rate is None or (owner, rate) in self.rates:
            return self
        return dataclasses.replace(self, rates=(*self.rates, (owner, positive(rate, "rate"))))

    def changed(
        self, *, api_key: object = NOT_GIVEN, headers: object = None, budget: object = None, **options: object
    ) -> Self:
        """Return a copy with the options that were given. Headers and budgets add to the ones there are."""
        changes: dict[str, Any] = {}
        if not isinstance(budget, Budget | None):
            raise ConfigError("budget must be an so.Budget, such as so.Budget(cost=25.0).")
        if budget is not None and budget not in self.budgets:
            changes["budgets"] = (*self.budgets, budget)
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

    def for_copy(
        self,
        *,
        tenant: str | NotGiven,
        api_key: object,
        headers: Mapping[str, str] | None,
        rate: object,
        **options: Any,
    ) -> Self:
        """Return the settings of a `with_options` copy, which may be acting for someone else."""
        if api_key is None:
            raise ConfigError("api_key is None, and this copy must not fall back on its parent's key. Pass a key.")
        settings = self.changed(api_key=api_key, headers=headers, **options)
        given = {name.lower(): value.strip() for name, value in (headers or {}).items() if is_secret_name(name)}
        if api_key is not NOT_GIVEN:
            given["authorization"] = api_key.strip() if isinstance(api_key, str) else ""
        token_function = self.tenant.token_function
        if "authorization" in given:
            if self.http_client is not None and self.http_client.auth is not None:
                raise ConfigError("The http_client's own auth would replace this key. Use an http_client without auth.")
            token_function = _identity_of(api_key) if callable(api_key) else None
        keys = tuple(sorted((dict(self.tenant.keys) | given).items()))
        whom = Tenant(self.tenant.name if tenant is NOT_GIVEN else checked_tenant(tenant), keys, token_function)
        settings = dataclasses.replace(settings, tenant=whom)._at(rate, whom.identity)
        if settings.cache is not None and settings.cache_scope(Caller(whom, ())) is None:
            raise ConfigError(
                "A token function does not say whose cache entries these are. "
                "Also pass tenant=, or cache=so.Cache(path, namespace=...), or cache=None."
            )
        return settings


def checked_tenant(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ConfigError("tenant must be a name, as a string that is not blank. Otherwise tenants could be mixed up.")
    return name


def _identity_of(function: object) -> Hashable:
    """Return the function itself where that will do, since `session.token` is a new but equal object each time."""
    return function if isinstance(function, Hashable) else functools.partial(cast(Callable[[], object], function))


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
