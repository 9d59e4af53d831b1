"""Works out which provider and endpoint a client talks to."""

from dataclasses import dataclass, field
from urllib.parse import urljoin, urlsplit, urlunsplit

import httpx

from systemone._cached_property import cached_property
from systemone._dialects.unknown import Unnamed
from systemone._providers.presets import PRESETS, environment
from systemone._providers.provider import EmbeddedProvider, HostedProvider, Provider
from systemone._transport.messages import shown_url
from systemone.errors import ConfigError

_CUSTOM = Provider("custom", dialect=Unnamed())


@dataclass(frozen=True)
class Address:
    provider: Provider
    url: str = field(repr=False)
    key_variable: str | None  # the provider's own, unless the URL is on another host
    from_environment: bool
    url_variable: str | None = None  # the vendor's variable that the URL came from, if it did

    @cached_property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @cached_property
    def port(self) -> int:
        parts = urlsplit(self.url)
        default = 443 if parts.scheme == "https" else 80
        return parts.port or default

    @cached_property
    def identity(self) -> str:
        """What is the same for two clients of one provider."""
        if self.provider.name == _CUSTOM.name:
            return f"{self.host}:{self.port}"
        return self.provider.name

    def describe(self, url: str) -> str:
        """Return what messages call the server at one of this provider's URLs."""
        if isinstance(self.provider, EmbeddedProvider):
            return f"the {self.provider.name} model"
        return shown_url(url)

    def advice_without_key(self) -> str:
        """Return what to tell a user whose request was refused, and had no key."""
        variable = self.provider.key_variable
        if variable and self.key_variable is None and environment(variable):
            reason = f"The key in {variable} was withheld, since it is meant for another address."
            return f"{reason} To send a key here, pass api_key=."
        return "No key was sent. If the server needs one, pass api_key=."

    def models_url(self) -> str:
        path = self.provider.models_path
        parts = urlsplit(self.url)
        if path is None:
            raise ConfigError(f"{self.provider.name} has no model list. See its documentation for the names.")
        endpoint = self.url.partition("?")[0].rstrip("/")
        listing = urlsplit(urljoin(endpoint, path))
        # The endpoint's query may be what lets a request in, but only on its own host.
        own_query = parts.query if listing.netloc == parts.netloc else ""
        queries = [query for query in (own_query, listing.query) if query]
        return urlunsplit(listing._replace(query="&".join(queries)))


def resolve_address(provider: str | Provider | None, url: str | None, base_url: str | None) -> Address:
    from_environment = provider is None and url is None and base_url is None
    if from_environment:
        provider = environment("SYSTEMONE_PROVIDER")
        url = environment("SYSTEMONE_URL")
        if provider is None and url is None:
            raise ConfigError(
                f"Say where to send questions: provider= (one of {', '.join(PRESETS)}), url= or base_url=, "
                "or set SYSTEMONE_PROVIDER or SYSTEMONE_URL. provider='local' needs no key."
            )
    if url is not None and base_url is not None:
        raise ConfigError("Pass url= (a full endpoint) or base_url=, not both.")
    chosen = _provider(provider)
    if url is None and base_url is None:
        return Address(chosen, _own_url(chosen), chosen.key_variable, from_environment, _url_variable(chosen))
    if isinstance(chosen, EmbeddedProvider):
        raise ConfigError(f"provider={chosen.name!r} runs in this process, so it takes no URL.")
    if base_url is None:
        url = _checked(url, "url")
    else:
        url = chosen.dialect.endpoint(_checked(base_url, "base_url"))
    key_variable = chosen.key_variable if _is_own_host(chosen, url) else None
    return Address(chosen, url, key_variable, from_environment)


def _provider(provider: object) -> Provider:
    if provider is None:
        return _CUSTOM
    if isinstance(provider, Provider):
        return provider
    if not isinstance(provider, str) or provider not in PRESETS:
        # The value is not shown: a key passed as the first argument would end up here.
        raise ConfigError(f"Unknown provider. Use one of {', '.join(PRESETS)}, an so.Provider, or url= for an address.")
    return PRESETS[provider]()


def _own_url(provider: Provider) -> str:
    if provider.url is None:
        raise ConfigError(f"provider={provider.name!r} has no address of its own. Pass base_url=.")
    url = provider.url() if callable(provider.url) else provider.url
    variable = _url_variable(provider)
    if variable is None or not isinstance(provider, HostedProvider):
        return _checked(url, f"The URL of {provider.name}")
    base = urlsplit(_checked(environment(variable), variable))
    path = base.path.rstrip("/") + url.removeprefix(provider.default_base_url)
    return urlunsplit(base._replace(path=path))


def _url_variable(provider: Provider) -> str | None:
    if isinstance(provider, HostedProvider) and environment(provider.base_url_variable):
        return provider.base_url_variable
    return None


def _is_own_host(provider: Provider, url: str) -> bool:
    try:
        own = httpx.URL(_own_url(provider))
        other = httpx.URL(url)
    except ConfigError:
        return False
    return (own.scheme, own.host, own.port) == (other.scheme, other.host, other.port)


def _checked(url: object, name: str) -> str:
    text = str(url).strip()
    try:
        parsed = httpx.URL(text)
        urlsplit(text).port  # noqa: B018 - raises for a port out of range
        usable = parsed.scheme in ("http", "https") and bool(parsed.host.encode("idna"))
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise ConfigError(f"{name} must be an http:// or https:// address with a valid host and port.")
    if parsed.userinfo:
        raise ConfigError(f"{name} must not hold a user or password. Pass api_key=, or an Authorization header.")
    return text
