"""Turns an image upright, and makes it fit a model's limits. It is scaled and padded, and never stretched."""

import importlib
import io
import math
import os
import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from systemone._content.assets import Asset, Image, ImageLimits
from systemone._content.pillow import JPEG_FORMATS, in_eight_bits
from systemone._runtime.per_process import PerProcess
from systemone.errors import InputTooLargeError

_MOST_PIXELS = 120_000_000  # a little over a phone's 108 megapixels, which take about 400 MB to decode
_TILE = 32  # pixels
_ORIENTATION = 0x0112  # the EXIF tag
_TURNED = range(2, 9)  # its values for an image that is not stored upright
_ON_ITS_SIDE = range(5, 9)
_JPEG_QUALITY = 90
_SHRINK_STEP = 0.99  # a tile that is partly covered counts whole, so the first scale may be a little too large


class FittedImage(NamedTuple):
    image: Asset | None = None  # unless the user's own is to be sent
    # The shares of the sent image's sides that the user's image takes. The rest is padding, to the right and below.
    width: float = 1.0
    height: float = 1.0
    lacks_pillow: bool = False


@dataclass
class _Work:
    """What was made of one image. A call may send it many times, and so may every row of a run."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    done: dict[ImageLimits, FittedImage] = field(default_factory=dict)


def _one_for_each_processor() -> threading.Semaphore:
    return threading.Semaphore(os.cpu_count() or 1)


_work: PerProcess[WeakKeyDictionary[Asset, _Work]] = PerProcess(WeakKeyDictionary)
_decoders = PerProcess(_one_for_each_processor)  # more at once would be no faster, and each holds a whole picture


def known_fit(image: Asset, limits: ImageLimits) -> FittedImage | None:
    work = _work.get().get(image)
    return None if work is None else work.done.get(limits)


def fit(image: Asset, limits: ImageLimits) -> FittedImage:
    """This blocks, for as long as a photo takes to decode."""
    try:
        pillow = importlib.import_module("PIL.Image")
    except ImportError:
        return FittedImage(lacks_pillow=True)
    work = _work.get().setdefault(image, _Work())
    with work.lock:
        if limits not in work.done:
            with _decoders.get():
                work.done[limits] = _fit_if_readable(pillow, image, limits)
        return work.done[limits]


def _fit_if_readable(pillow: Any, image: Asset, limits: ImageLimits) -> FittedImage:
    try:
        with pillow.open(io.BytesIO(image.data)) as picture:
            if picture.width * picture.height <= _MOST_PIXELS:
                return _fit(pillow, picture, len(image.data), limits)
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        pass
    except Exception:  # each of Pillow's decoders has its own kinds. The server may be able to read it
        return FittedImage()
    message = f"image: has more than {_MOST_PIXELS:,} pixels, which no model reads. Scale it down, or crop it."
    raise InputTooLargeError(message, param="image")


def _fit(pillow: Any, picture: Any, size_in_bytes: int, limits: ImageLimits) -> FittedImage:
    is_jpeg = picture.format in JPEG_FORMATS
    if not is_jpeg and getattr(picture, "n_frames", 1) > 1:
        return FittedImage()  # one frame of an animation would be another picture
    orientation = picture.getexif().get(_ORIENTATION)
    scaled = _scaled_size(picture.size, limits)
    has_other_format = picture.format == "WEBP" and not limits.takes_webp
    has_right_sides = scaled == picture.size and min(scaled) >= limits.least_side
    fits = has_right_sides and size_in_bytes <= limits.most_bytes
    if fits and orientation not in _TURNED and not has_other_format:
        return FittedImage()
    return _redrawn(pillow, picture, scaled, orientation, limits)


def _redrawn(pillow: Any, picture: Any, scaled: tuple[int, int], orientation: Any, limits: ImageLimits) -> FittedImage:
    """Draw the picture upright and scaled, on a white page that is large enough for the model."""
    is_photo = picture.format in JPEG_FORMATS or (picture.format == "WEBP" and not picture.has_transparency_data)
    picture.draft(None, scaled)  # a JPEG can be decoded at a half or less of its size, which is far quicker
    profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA") else None
    upright = _with_plain_colours(importlib.import_module("PIL.ImageOps").exif_transpose(picture))
    width, height = scaled
    if orientation in _ON_ITS_SIDE:
        width, height = height, width
    page_size = (max(width, limits.least_side), max(height, limits.least_side))
    page = pillow.new(upright.mode, page_size, "white")
    page.paste(upright.resize((width, height), pillow.Resampling.LANCZOS))
    buffer = io.BytesIO()
    page.save(buffer, "JPEG" if is_photo else "PNG", quality=_JPEG_QUALITY, icc_profile=profile)
    return FittedImage(Image(buffer.getvalue()), width / page.width, height / page.height)


def _with_plain_colours(picture: Any) -> Any:
    """Pillow scales a palette's image by dropping pixels, which would break thin strokes."""
    picture = in_eight_bits(picture)
    if picture.has_transparency_data:
        return picture.convert("RGBA")
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


def _scaled_size(size: tuple[int, int], limits: ImageLimits) -> tuple[int, int]:
    """Return the size that is nearest to the image's own. It may still need padding."""
    width, height = size
    scale_for_short_side = max(1, limits.least_side / min(size))
    scale_for_long_side = limits.most_side / max(size)
    scale = min(scale_for_short_side, scale_for_long_side)
    if _tiles(width, height) > limits.most_tiles:
        scale = min(scale, math.sqrt(limits.most_tiles * _TILE**2 / (width * height)))
    while True:
        scaled = max(round(width * scale), 1), max(round(height * scale), 1)
        if _tiles(*scaled) <= limits.most_tiles:
            return scaled
        scale *= _SHRINK_STEP


def _tiles(width: int, height: int) -> int:
    return math.ceil(width / _TILE) * math.ceil(height / _TILE)
