"""TLS and proxy settings from the environment, which a bare httpx transport does not read."""

import contextlib
import functools
import importlib.util
import ipaddress
import os
import ssl
import threading
import urllib.request
from urllib.parse import SplitResult, urlsplit

import httpx

from systemone._runtime.per_process import PerProcess
from systemone.errors import ConfigError

_loading = PerProcess(threading.Lock)


def tls_context(url: str) -> ssl.SSLContext:
    """Return the shared context. Loading the trusted roots takes many milliseconds, so plain HTTP goes without.

    Contexts are kept by their class, which gevent and eventlet replace when they patch `ssl`.
    """
    if not _is_secure(url):
        return _trusting_nobody(ssl.SSLContext)
    with _loading.get():
        return _trusting(ssl.SSLContext, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


def clear_tls_errors(url: str) -> None:
    """Empty this thread's queue of OpenSSL errors, after a connection may have failed.

    With OpenSSL 3.5, Python leaves a socket's error in that queue. The thread's next read then fails with the same
    error, on whichever connection it is. Python has no function to empty the queue, but starting a handshake does so.
    """
    if _is_secure(url):
        unconnected = _trusting_nobody(ssl.SSLContext).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), False, "localhost")
        with contextlib.suppress(ssl.SSLError):
            unconnected.do_handshake()


def _is_secure(url: str) -> bool:
    return url.lower().startswith("https:")


@functools.cache
def _trusting_nobody(kind: type[ssl.SSLContext]) -> ssl.SSLContext:
    return kind(ssl.PROTOCOL_TLS_CLIENT)


@functools.cache
def _trusting(kind: type[ssl.SSLContext], *variables_that_httpx_reads: str | None) -> ssl.SSLContext:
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
    if scheme not in proxies or _is_exempt(parts, proxies.get("no", "")):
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


def _is_exempt(url: SplitResult, no_proxy: str) -> bool:
    """urllib reads most of NO_PROXY. httpx also takes a `*` among other entries, and entries that are URLs."""
    for entry in no_proxy.split(","):
        entry = entry.strip()
        if entry == "*" or ("://" in entry and _matches(url, entry)):
            return True
    return any(urllib.request.proxy_bypass(host or "") for host in (url.netloc, url.hostname))


def _matches(url: SplitResult, entry: str) -> bool:
    """Return whether a URL matches a pattern such as `https://host:8443` or `all://*.example.com`."""
    try:
        pattern = httpx.URL(entry)
    except httpx.InvalidURL:
        return False
    if pattern.scheme not in ("all", url.scheme) or pattern.port not in (None, url.port):
        return False
    host = url.hostname or ""
    if pattern.host in ("", "*"):
        return True
    if pattern.host.startswith("*."):
        return host.endswith(pattern.host[1:])
    if pattern.host.startswith("*"):
        return f".{host}".endswith(f".{pattern.host[1:]}")
    return host == pattern.host


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
