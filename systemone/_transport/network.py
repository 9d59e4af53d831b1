"""TLS and proxy settings from the environment, which a bare httpx transport does not read."""

import functools
import importlib.util
import ipaddress
import os
import ssl
import threading
import urllib.request
from urllib.parse import urlsplit

import httpx

from systemone._runtime.per_process import PerProcess
from systemone.errors import ConfigError

_loading = PerProcess(threading.Lock)


def tls_context(url: str) -> ssl.SSLContext:
    """Return the shared context. Loading the trusted roots takes many milliseconds, so plain HTTP goes without."""
    if not url.lower().startswith("https:"):
        return _trusting_nobody()
    with _loading.get():
        return _trusting(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.cache
def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@functools.cache
def _trusting(*variables_that_httpx_reads: str | None) -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise ConfigError(f"Cannot load the trusted certificates ({error}). Check SSL_CERT_FILE.") from None


def proxy_for(url: str) -> httpx.Proxy | None:
    """Return the proxy that the environment names for a URL. This machine is always reached directly."""
    parts = urlsplit(url)
    if _is_this_machine(parts.hostname or ""):
        return None
    proxies = urllib.request.getproxies()
    scheme = parts.scheme if parts.scheme in proxies else "all"
    if scheme not in proxies or any(urllib.request.proxy_bypass(host or "") for host in (parts.netloc, parts.hostname)):
        return None
    address = proxies[scheme]
    variable = f"{scheme.upper()}_PROXY"
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        proxy = None  # not chained, since the complaint may show the proxy's password
    if proxy is None or not proxy.url.host or (proxy.url.port or 0) > 65535:
        raise ConfigError(f"{variable} must be an http://, https:// or socks5:// address. Correct or unset it.")
    if proxy.url.scheme.startswith("socks") and importlib.util.find_spec("socksio") is None:
        raise ConfigError(f"{variable} names a SOCKS proxy. Install httpx[socks], or unset it.")
    return proxy


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
