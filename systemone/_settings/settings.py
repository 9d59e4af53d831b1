"""A client's settings, checked."""

from __future__ import annotations

import dataclasses
import functools
import numbers
import os
import re
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, Unpack, cast, get_args

import httpx

from systemone._budgets.estimates import Estimates
from systemone._cached_property import cached_property
from systemone._calls.caller import Caller, Covered, Tenant, bare_key, checked_tenant, hashed
from systemone._calls.fallback_log import FallbackLog
from systemone._dialects.models import SELF_HOSTED_CLEF_CUT, facts_of
from systemone._json import JsonObject, dumps
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._patches import Patch
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.reading import Validation
from systemone._protocol.request import Model, checked_extra_body, checked_model, merged_body
from systemone._providers.address import Address
from systemone._providers.presets import environment
from systemone._providers.provider import HostedProvider
from systemone._runtime.deadline import FOREVER
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.retry import Retry
from systemone._settings.cache_scope import scope_of
from systemone._settings.credentials import Credentials, Key, credentials_from
from systemone._transport.messages import merged
from systemone._transport.secrets import is_secret_name, secrets_in
from systemone._version import __version__
from systemone.errors import ConfigError, InvalidRequestError

if TYPE_CHECKING:
    from systemone._budgets.budget import Budget
    from systemone._settings.cache import Cache

_MOST_MODELS = 32  # whose limits are remembered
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


class Options(TypedDict, total=False):
    """What a constructor, a copy or a call may set. `None` leaves one as it is, but for `timeout` and `cache`."""

    model: Model | None
    timeout: float | NotGiven | None
    retries: int | Retry | None
    validation: Validation | None
    allow_truncation: bool | None
    headers: Mapping[str, str] | None
    extra_body: Mapping[str, object] | None
    cache: str | os.PathLike[str] | Cache | NotGiven | None
    limits: Limits | None
    budget: Budget | None


ApiKey: TypeAlias = str | Callable[[], object]


@dataclass(frozen=True, eq=False)
class Settings:
    address: Address
    credentials: Credentials
    model: Model | None
    headers: dict[str, str] = field(repr=False)
    extra_body: JsonObject = field(default_factory=dict, repr=False)
    timeout: float = 60.0
    retries: Retry = field(default_factory=Retry)
    validation: Validation = "standard"
    allow_truncation: bool = False
    cache: Cache | None = None
    limits: Limits = NO_LIMITS
    # A copy's rates and budgets include those of its parent. Each rate is a pair of its owner and its value.
    rates: tuple[tuple[Hashable, float], ...] = field(default=(), repr=False)
    budgets: tuple[Covered, ...] = ()
    estimates: PerProcess[Estimates] = field(default_factory=lambda: PerProcess(Estimates), repr=False)
    fallback_log: PerProcess[FallbackLog] = field(default_factory=lambda: PerProcess(FallbackLog), repr=False)
    http_client: httpx.Client | httpx.AsyncClient | None = field(default=None, repr=False)
    patch: Patch | None = field(default=None, repr=False)  # whose stores take the place of the real ones
    tenant: Tenant = field(default=Tenant(), repr=False)
    own_keys: dict[str, str] = field(default_factory=dict, repr=False)  # those given to the constructor, by header

    @classmethod
    def resolve(
        cls, address: Address, http_client: Any, api_key: ApiKey | None, rate: float | None, **options: Unpack[Options]
    ) -> Self:
        """Combine the provider's defaults, the environment and the caller's options, where the last wins."""
        provider = address.provider
        model: Model | None = provider.model
        if isinstance(provider, HostedProvider) and provider.model_variable:
            model = environment(provider.model_variable) or model
        if address.from_environment:
            model = environment("SYSTEMONE_MODEL") or model
        headers = merged(_DEFAULT_HEADERS, _headers(provider.headers))
        defaults = cls(address, Key(None), checked_model(model), headers, http_client=http_client)
        given_key = NOT_GIVEN if api_key is None else api_key
        settings = defaults.changed(api_key=given_key, **options)
        settings = settings._at_rate(rate, owner=None)
        settings = dataclasses.replace(settings, own_keys=_keys_in(options["headers"], api_key))
        has_own_auth = http_client is not None
        if api_key is not None or settings._has_credential(settings.headers):
            return settings
        return dataclasses.replace(settings, credentials=_key_from_environment(address, required=not has_own_auth))

    @cached_property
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
        context = self.limits_of(model).context
        facts = facts_of(model)
        provider = self.address.provider
        if context is None:
            return ()
        if self.limits.context or provider.limits.context:
            return (context,)
        may_have_less = facts.family == "clef" and provider.dialect._may_be_self_hosted
        if may_have_less:
            return (context, *facts.other_cuts, SELF_HOSTED_CLEF_CUT)
        return (context, *facts.other_cuts)

    @cached_property
    def _limits_by_model(self) -> dict[str, Limits]:
        return {}

    def cache_scope(self, caller: Caller, *, in_format_1: bool = False) -> str | None:
        """Return what keeps a caller's cache entries apart from others', or `None` if nothing says whose they are.

        In format 1, the constructor's key was not part of it.
        """
        tenant = self.tenant
        namespace = None if self.cache is None else self.cache.namespace
        # The scopes of the clients that the call came to before this one.
        ahead: set[str | None] = set()
        for earlier in caller.by_way_of:
            ahead.add(earlier.cache_scope(Caller(caller.tenant, ()), in_format_1=in_format_1))
        if None in ahead:
            return None
        if namespace is not None:
            names = {name for name in (caller.tenant.name, tenant.name) if name}
            if not names:
                return namespace
            return dumps([namespace, *sorted(names)])
        if tenant.name is None and tenant.token_function is not None:
            return None
        if self.http_client is None and not ahead:
            scope, old_scope = self._usual_scopes
            return old_scope if in_format_1 else scope
        return self._scope(list(filter(None, ahead)), in_format_1)

    @cached_property
    def _usual_scopes(self) -> tuple[str, str]:
        return self._scope((), in_format_1=False), self._scope((), in_format_1=True)

    def _scope(self, ahead: Collection[str], in_format_1: bool) -> str:
        keys = dict(self.tenant.keys)
        if not in_format_1:
            keys = self.own_keys | keys
        headers = self.headers
        query = []
        if self.http_client is not None:  # read each time, since its owner may change them
            headers = merged(self.http_client.headers, self.headers)
            query = self.http_client.params.multi_items()
            for name, value in [*self.http_client.headers.items(), *query]:
                if is_secret_name(name):
                    keys.setdefault(name.lower(), value)
        credentials = []
        if not self.tenant.name:  # a tenant's name takes the place of its keys
            credentials = [key for key in keys.values() if key]
        return scope_of(headers.items(), query, [*credentials, *ahead], self.tenant.name)

    def owner(self, caller: Caller) -> str:
        """Return what `Cache.clear` finds a tenant's entries by."""
        tenant = caller.tenant
        if not tenant.name and not tenant.keys:
            tenant = self.tenant
        if tenant.name:
            return hashed(tenant.name)
        keys = dict(tenant.keys) or self.own_keys
        return " ".join(hashed(bare_key(key)) for key in keys.values() if key)

    def _at_rate(self, rate: float | None, owner: Hashable) -> Self:
        if rate is None or (owner, rate) in self.rates:
            return self
        return dataclasses.replace(self, rates=(*self.rates, (owner, positive(rate, "rate"))))

    def changed(self, *, api_key: ApiKey | NotGiven = NOT_GIVEN, **options: Unpack[Options]) -> Self:
        """Return a copy with the options that were given. Headers, fields and budgets add to those there are."""
        changes: dict[str, Any] = {}
        headers = options.pop("headers", None)
        extra_body = options.pop("extra_body", None)
        if extra_body is not None:
            changes["extra_body"] = merged_body(self.extra_body, _extra_body(extra_body))
        budget = options.pop("budget", None)
        if budget is not None:
            changes["budgets"] = (*self.budgets, Covered(_budget(budget), self.address.identity))
        for name, value in options.items():
            if value is NOT_GIVEN:
                continue
            if value is None and name not in ("timeout", "cache"):  # for these two, `None` means to have none
                continue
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
        api_key: ApiKey | NotGiven,
        rate: float | None,
        **options: Unpack[Options],
    ) -> Self:
        """Return the settings of a `with_options` copy, which may be acting for someone else."""
        if api_key is None:
            raise ConfigError("api_key is None, and this copy must not fall back on its parent's key. Pass a key.")
        settings = self.changed(api_key=api_key, **options)
        given = _keys_in(options.get("headers"), api_key)
        token_function = self.tenant.token_function
        if "authorization" in given:
            if self.http_client is not None and self.http_client.auth is not None:
                raise ConfigError("The http_client's own auth would replace this key. Use an http_client without auth.")
            token_function = _identity_of(api_key) if callable(api_key) else None
        keys = tuple(sorted((dict(self.tenant.keys) | given).items()))
        name = self.tenant.name
        if tenant is not NOT_GIVEN:
            name = checked_tenant(tenant)
        whom = Tenant(name, keys, token_function)
        settings = dataclasses.replace(settings, tenant=whom)
        settings = settings._at_rate(rate, owner=whom.identity)
        if settings.cache is not None and settings.cache_scope(Caller(whom, ())) is None:
            raise ConfigError(
                "api_key is a token function, so the cache cannot tell whose entries these are. "
                "Also pass tenant=, or cache=so.Cache(path, namespace=...), or cache=None."
            )
        return settings


def _keys_in(headers: Mapping[str, str] | None, api_key: ApiKey | NotGiven | None) -> dict[str, str]:
    """Return the credentials by header. A token function's is not known, and is empty."""
    keys = {}
    if headers:
        for name, value in headers.items():
            if is_secret_name(name):
                keys[name.lower()] = value.strip()
    if api_key not in (NOT_GIVEN, None):
        keys["authorization"] = api_key.strip() if isinstance(api_key, str) else ""
    return keys


def _identity_of(function: object) -> Hashable:
    """Return the function itself where that will do, since `session.token` is a new but equal object each time."""
    if isinstance(function, Hashable):
        return function
    return functools.partial(cast(Callable[[], object], function))


def _key_from_environment(address: Address, *, required: bool) -> Key:
    variables = []
    if address.from_environment:
        variables.append("SYSTEMONE_API_KEY")
    if address.key_variable:
        variables.append(address.key_variable)
    for variable in variables:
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


def _extra_body(fields: Mapping[str, object]) -> JsonObject:
    try:
        return checked_extra_body(fields)
    except InvalidRequestError as error:
        raise ConfigError(str(error), param=error.param) from None


def positive(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) > 0:
        raise ConfigError(f"{name} must be a number above 0.")
    return float(value)


def count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ConfigError(f"{name} must be a whole number, 1 or more.")
    return int(value)


def checked_thresholds(below: object) -> float | dict[str, float]:
    if isinstance(below, Mapping):
        return {name: _threshold(threshold) for name, threshold in below.items()}
    return _threshold(below)


def _threshold(threshold: object) -> float:
    if isinstance(threshold, bool) or not isinstance(threshold, numbers.Real) or not 0 <= float(threshold) <= 1:
        raise ConfigError("below must be a number from 0 to 1, or a mapping from question name to one.")
    return float(threshold)


def checked_timeout(timeout: object) -> float:
    if timeout is None:
        return FOREVER
    return min(positive(timeout, "timeout"), FOREVER)


def _validation(mode: object) -> object:
    if mode not in get_args(Validation):
        raise ConfigError("validation must be 'standard', 'strict' or 'lenient'.")
    return mode


def _allow_truncation(allow: object) -> bool:
    if not isinstance(allow, bool):
        raise ConfigError("allow_truncation must be True or False.")
    return allow


def _budget(budget: object) -> Budget:
    # These are imported on use, for a quicker start. The first is not left to a call, which may find no free file.
    import systemone._budgets.reservation  # noqa: F401
    from systemone._budgets.budget import Budget

    if not isinstance(budget, Budget):
        raise ConfigError("budget must be an so.Budget, such as so.Budget(cost=25.0).")
    return budget


def _cache(cache: object) -> Cache | None:
    if cache is None:
        return None
    from systemone._settings.cache import Cache  # imported on use, for a quicker start

    if isinstance(cache, str | os.PathLike):
        return Cache(cache)
    if not isinstance(cache, Cache):
        raise ConfigError("cache must be a file's path, a redis:// URL, or an so.Cache.")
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
