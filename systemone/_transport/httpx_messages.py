"""Between our messages and httpx's, for the sync and async senders alike."""

import functools
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx

from systemone._transport.body import Body
from systemone._transport.messages import HttpReply, HttpRequest
from systemone._transport.secrets import secrets_in
from systemone.errors import ConfigError

_parse_url = functools.lru_cache(maxsize=64)(httpx.URL)


def timeouts(seconds: float) -> dict[str, float]:
    return {"connect": seconds, "read": seconds, "write": seconds, "pool": seconds}


class _Body(httpx.ByteStream):
    """Notes when it is read, which is the one sign of sending that every transport gives, and every mock too."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.body)
        self._request = request

    def __iter__(self) -> Iterator[bytes]:
        self._request.was_sent = True
        yield self._request.body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._request.was_sent = True
        yield self._request.body


class _Outgoing(httpx.Request):
    @property
    def content(self) -> bytes:
        """A mock or a hook may look at it without having read it."""
        return self.read()


def for_transport(request: HttpRequest, extensions: dict[str, Any]) -> httpx.Request:
    """Given a stream, httpx leaves the framing headers to us, which takes half the time."""
    headers = _headers_for(request.url, tuple(request.headers.items()))
    outgoing = _Outgoing(
        request.method, _parse_url(request.url), headers=headers, stream=_Body(request), extensions=extensions
    )
    outgoing.headers["Content-Length"] = str(len(request.body))
    return outgoing


@functools.lru_cache(maxsize=16)
def _headers_for(url: str, headers: tuple[tuple[str, str], ...]) -> httpx.Headers:
    """httpx copies its own `Headers` far faster than it reads any others."""
    return httpx.Headers([("Host", _parse_url(url).netloc.decode()), *headers])


def for_client(
    client: httpx.Client | httpx.AsyncClient, request: HttpRequest, extensions: dict[str, Any]
) -> httpx.Request:
    """Build a request that has the headers, cookies and parameters of the caller's own client."""
    if client.is_closed:
        raise ConfigError("The http_client has been closed. Keep it open while this client is in use.")
    url = _parse_url(request.url)
    params = client.params.merge(url.params) if client.params else None
    built = client.build_request(
        request.method, url, params=params, headers=request.headers, content=request.body, extensions=extensions
    )
    return _Outgoing(built.method, built.url, headers=built.headers, stream=_Body(request), extensions=built.extensions)


def start_body(response: httpx.Response) -> Body:
    """Return the body to feed, which is already full if a mock or a hook has read the response."""
    headers: dict[str, str] = {}  # httpx looks a name up by scanning
    for raw_name, raw_value in response.headers.raw:
        name = raw_name.decode("latin-1").lower()
        value = raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    body = Body(response.status_code, headers)
    if response.is_stream_consumed:
        body.add(response.content)
    return body


def with_client_secrets(reply: HttpReply, sent: httpx.Request) -> HttpReply:
    """Add the credentials that the caller's own client put on the request."""
    reply.secrets = secrets_in(sent.headers, str(sent.url))
    return reply


def from_status_error(error: httpx.HTTPStatusError) -> HttpReply:
    """Recover the reply from a `raise_for_status` hook. Its body is gone, unless the hook read it."""
    response = error.response
    body = response.content if response.is_stream_consumed else b""
    return with_client_secrets(HttpReply(response.status_code, response.headers, body), error.request)
