"""Collects a reply's body, up to the size limit."""

from collections.abc import Mapping

from systemone._transport.messages import HttpReply
from systemone.errors import InvalidResponseError

MAX_REPLY_BYTES = 64 * 2**20


class Body:
    """Fed chunk by chunk by any transport, it refuses a reply as soon as that is known to be too large."""

    __slots__ = ("_chunks", "_headers", "_size", "_status")

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        self._headers = headers
        self._chunks: list[bytes] = []
        self._size = 0
        declared = headers.get("content-length", "")
        if declared.isdecimal() and float(declared) > MAX_REPLY_BYTES:
            raise self._too_large()

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            self._chunks.clear()  # the error's traceback would keep them alive
            raise self._too_large()
        self._chunks.append(chunk)

    def reply(self, *, decoded: bool = False) -> HttpReply:
        if decoded or self._headers.get("content-encoding", "").lower() in ("", "identity"):
            return HttpReply(self._status, self._headers, b"".join(self._chunks))
        if self._status >= 300:
            return HttpReply(self._status, self._headers, b"")  # the status still tells what went wrong
        raise InvalidResponseError(
            "The reply is compressed, though the request said not to. Have the server or proxy honour Accept-Encoding.",
            status=self._status,
        )

    def _too_large(self) -> InvalidResponseError:
        message = f"The reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB. Check the URL, or ask for less."
        return InvalidResponseError(message, status=self._status)
