"""Images and files that go with a request."""

from __future__ import annotations

import base64
import hashlib
import mimetypes
import os
import re
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from systemone._content.pillow import convert_file, encode_image
from systemone._frozen import Frozen
from systemone._json import JsonObject
from systemone._wire.schema import check_request
from systemone.errors import InputTooLargeError, invalid

MAX_SIZE = 64 * 2**20  # bytes of a file, or characters and bytes of a whole state

PLACEHOLDER_PREFIX = "so-asset-"
PLACEHOLDER = re.compile(PLACEHOLDER_PREFIX + "[0-9a-f]{32}")

_LONGEST_PATH_SHOWN = 200  # characters
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp")
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-",
}

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
"""A file's path, or its bytes."""


class PillowImage(Protocol):
    """A `PIL.Image.Image`, described here so that Pillow need not be installed."""

    @property
    def mode(self) -> str: ...
    def convert(self, mode: str, /) -> Any: ...
    def save(self, file: Any, format: str, /) -> None: ...


class Asset(Frozen):
    """The base of `Image` and `File`.

    Attributes:
        data: Its bytes.
        media_type: Its type, such as `image/png`.
        placeholder: What stands for it in a string. It derives from the content, and `str(asset)` gives it too.
    """

    data: bytes
    media_type: str
    placeholder: str

    def __init__(self, data: bytes, media_type: str) -> None:
        if len(data) > MAX_SIZE:
            raise too_large(type(self).__name__.lower())
        digest = hashlib.sha256(media_type.encode() + b"\0" + data).hexdigest()
        self._keep(data=data, media_type=media_type, placeholder=PLACEHOLDER_PREFIX + digest[:32])

    @property
    def is_image(self) -> bool:
        """Whether it is a PNG, JPEG or WebP."""
        return self.media_type in _IMAGE_TYPES

    def base64(self) -> str:
        """Return its bytes in base64."""
        return base64.b64encode(self.data).decode()

    def describe(self) -> JsonObject:
        """Return the asset's wire fields, apart from its bytes."""
        if self.is_image:
            return {"type": "image", "format": self.media_type.removeprefix("image/")}
        return {"type": "file", "media_type": self.media_type}

    def __str__(self) -> str:
        return self.placeholder

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.media_type}, {len(self.data):,} bytes)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Asset) and other.placeholder == self.placeholder

    def __hash__(self) -> int:
        return hash(self.placeholder)


class Image(Asset):
    """An image for the model to look at. Put it anywhere in the state or in a question.

    With the `images` extra, it is turned upright and made to fit the model's known limits.

    Args:
        source: The path or the bytes of a PNG, JPEG or WebP; or a Pillow image. With the `images` extra, it may also
            be a TIFF, BMP, GIF or AVIF file.

    Raises:
        InvalidRequestError: It cannot be read, is of another format, has several pages, or is over 64 MiB.

    Example:
        client.ask({"receipt": so.Image("receipt.jpg")}, Expense)
    """

    def __init__(self, source: Source | PillowImage) -> None:
        data = encode_image(source) if hasattr(source, "save") else _read(source, "image")
        if _recognise(data) not in _IMAGE_TYPES:
            name = repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the file"
            data = convert_file(data, name)
        media_type = _recognise(data)
        assert media_type is not None
        super().__init__(data, media_type)


class File(Asset):
    """A file for the model to read, such as a PDF. Put it anywhere in the state or in a question.

    Args:
        source: Its path or its bytes.
        media_type: Its type, such as `text/csv`. By default this is told from the content, or else from the name.

    Raises:
        InvalidRequestError: It cannot be read, its type cannot be told, or it is over 64 MiB.

    Example:
        client.ask({"invoice": so.File("invoice.pdf")}, Invoice)
    """

    def __init__(self, source: Source, media_type: str | None = None) -> None:
        from systemone._wire import models  # imported on use, for a quicker start

        data = _read(source, "file")
        if not media_type:
            media_type = _recognise(data)
        if not media_type:
            media_type = _type_by_name(source)
        if media_type is None:
            raise invalid("media_type", "cannot be told from this file. Pass one, such as media_type='text/csv'.")
        fields = {"type": "file", "media_type": str(media_type).lower()}
        super().__init__(data, check_request(models.FileAsset, fields).media_type)


def too_large(path: str) -> InputTooLargeError:
    message = f"{path}: is over the limit of {MAX_SIZE >> 20} MiB for a state or a file. Send less of it."
    return InputTooLargeError(message, param=path)


def _read(source: object, kind: str) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        if memoryview(source).nbytes > MAX_SIZE:
            raise too_large(kind)
        return bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise invalid(kind, f"takes a path or bytes, not {type(source).__name__}.")
    try:
        with Path(source).expanduser().open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_SIZE:
                raise too_large(f"{kind} {str(source)!r}")
            return file.read(size or MAX_SIZE + 1)  # a pipe has no size
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise invalid(kind, f"cannot read the path {str(source)[:_LONGEST_PATH_SHOWN]!r}: {reason}.") from None


def _recognise(data: bytes) -> str | None:
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return media_type
    return None


def _type_by_name(source: Source) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    media_type, compression = mimetypes.guess_type(source)
    return None if compression else media_type  # data.csv.gz is not text/csv
