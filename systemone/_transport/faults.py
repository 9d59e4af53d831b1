"""Turns the faults of httpx, aiohttp and sockets into the SDK's own."""

import errno

import httpx

from systemone._runtime.deadline import Deadline
from systemone._transport.messages import HttpRequest, TimeLimit
from systemone._transport.secrets import redact
from systemone.errors import APIConnectionError, APITimeoutError

OUT_OF_FILES = "too_many_open_files"
STALLED = "stalled"


class NoReply(httpx.ReadTimeout):
    """Raised at once by a transport that knows that no reply will ever come, as a scripted one does."""


def is_network_fault(fault: Exception) -> bool:
    return isinstance(fault, httpx.HTTPError | httpx.StreamError | OSError) or _is_from_socks(fault)


def _is_from_socks(fault: Exception) -> bool:
    """httpx lets the errors of socksio through, which is optional and so cannot be imported here."""
    return type(fault).__module__.startswith("socksio.")


def timed_out(request: HttpRequest, deadline: Deadline) -> APITimeoutError:
    return APITimeoutError(
        f"No reply from {request.server} within {deadline.seconds:g} s. Try again, or raise timeout=."
    )


def from_network_fault(fault: Exception, request: HttpRequest, limit: TimeLimit) -> APIConnectionError:
    """Return the error for a network fault.

    Raise it outside the `except` block, so that it is not chained: the fault holds the request and its key.
    """
    if isinstance(fault, NoReply):
        limit.skip_to_its_end()
    if isinstance(fault, TimeoutError | httpx.TimeoutException) or limit.left() <= 0:
        return limit.timed_out(request)
    # A parser's complaint goes on to quote the bytes it got, which could echo the request.
    reason = str(fault).partition("bytearray(")[0]
    never_connected = isinstance(fault, httpx.ConnectError | httpx.ProxyError) or _is_from_socks(fault)
    return connection_error(fault, reason, request, connected=not never_connected)


def connection_error(fault: Exception, reason: str, request: HttpRequest, *, connected: bool) -> APIConnectionError:
    cause = f"{type(fault).__name__}: {redact(reason, request.secrets)[:160]}".rstrip(":. ")
    what = "Lost the connection to" if connected else "Could not reach"
    error = APIConnectionError(f"{what} {request.server} ({cause}). Check the address, the server and the network.")
    error.connected = connected
    if not connected and _is_out_of_files(fault):
        error.code = OUT_OF_FILES
        error.add_note("This process has too many files open. Raise `ulimit -n`.")
    return error


def _is_out_of_files(fault: BaseException | None, depth: int = 0) -> bool:
    if fault is None or depth > 8:
        return False
    if isinstance(fault, OSError) and fault.errno in (errno.EMFILE, errno.ENFILE):
        return True
    causes = [fault.__cause__ or fault.__context__, *getattr(fault, "exceptions", ())]
    return any(_is_out_of_files(cause, depth + 1) for cause in causes)
