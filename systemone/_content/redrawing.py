"""Turns one image upright, and makes it fit a model's limits. It is scaled and padded, and never stretched."""

import io
import math
from typing import NamedTuple

import PIL.Image

from systemone._content.assets import Asset, Image
from systemone._content.image_limits import TILE, ImageLimits
from systemone._content.pillow import (
    JPEG_FORMATS,
    JPEG_QUALITY,
    MOST_PIXELS,
    ORIENTATION,
    in_eight_bits,
    several_frames,
    too_many_pixels,
    turned_upright,
)
from systemone._content.transparency import is_transparent, on_a_page
from systemone.errors import InputTooLargeError, SystemOneError, invalid

_TURNED = range(2, 9)  # the orientations for an image that is not stored upright
_ON_ITS_SIDE = range(5, 9)
_SHRINK_STEP = 0.99  # a tile that is partly covered counts whole, so the first scale may be a little too large
_QUALITIES = (JPEG_QUALITY, 75, 55)  # below the last, small print suffers more than it does from scaling
_SHRINK_MARGIN = 0.92  # a smaller picture has more detail in each pixel, so its bytes fall less than its area
_PNG_MARGIN = 1.5  # a PNG that is expected to be so many times too large is not worth the seconds that it takes
# Writing is taken to be lost if a picture is scaled to under this share, and is then as narrow as this.
_LEAST_SCALE = 0.4
_NARROWEST = 300  # pixels

Size = tuple[int, int]


class Drawing(NamedTuple):
    image: Asset
    width: float  # the share of its width that is not padding
    height: float


def redrawn(image: Asset, limits: ImageLimits) -> Drawing | None:
    """Return `None` if the image is to be sent as it is."""
    is_too_large = False
    try:
        with PIL.Image.open(io.BytesIO(image.data)) as picture:
            is_too_large = max(picture.size) > limits.most_side or len(image.data) > limits.most_bytes
            if picture.width * picture.height > MOST_PIXELS:
                raise too_many_pixels()
            if not _needs_change(picture, len(image.data), limits):
                return None
            return _redraw(picture, len(image.data), limits)
    except SystemOneError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise too_many_pixels() from None
    except Exception as error:  # each of Pillow's decoders has its own kinds
        if is_too_large:
            problem = f"is too large for this model, and too damaged to be made smaller ({error})."
            raise invalid("image", f"{problem} Open it in an editor, and save it again.") from None
        return None  # the server may be able to read it


def _needs_change(picture: PIL.Image.Image, size_in_bytes: int, limits: ImageLimits) -> bool:
    if _scaled_size(picture.size, limits) != picture.size or min(picture.size) < limits.least_side:
        return True
    if size_in_bytes > limits.most_bytes or (picture.format == "WEBP" and not limits.takes_webp):
        return True
    if _is_animated(picture):  # one frame would be another picture
        return False
    has_deep_greys = picture.mode.startswith("I")
    return has_deep_greys or picture.getexif().get(ORIENTATION) in _TURNED or is_transparent(picture)


def _is_animated(picture: PIL.Image.Image) -> bool:
    return picture.format not in JPEG_FORMATS and getattr(picture, "n_frames", 1) > 1


def _redraw(picture: PIL.Image.Image, size_in_bytes: int, limits: ImageLimits) -> Drawing:
    """Reach a limit in bytes by compressing first, and by scaling only if that is not enough."""
    if _is_animated(picture):
        raise invalid("image", f"does not fit this model, and {several_frames(getattr(picture, 'n_frames', 0))}.")
    is_photo = picture.format in JPEG_FORMATS or (picture.format == "WEBP" and not picture.has_transparency_data)
    own_size = picture.size
    size = _scaled_size(own_size, limits)
    picture.draft(None, size)  # a JPEG can be decoded at a half or less of its size, which is far quicker
    if picture.getexif().get(ORIENTATION) in _ON_ITS_SIDE:
        own_size = own_size[::-1]
        size = size[::-1]
    _refuse_if_illegible(own_size, size)
    profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA") else None
    upright = _with_plain_colours(turned_upright(picture))
    page = _page_with(upright, size, limits)
    data = None
    expected_png_bytes = size_in_bytes * min(math.prod(size) / math.prod(own_size), 1)
    if not is_photo and expected_png_bytes <= _PNG_MARGIN * limits.most_bytes:
        data = _encoded(page, "PNG", profile, JPEG_QUALITY)
    for quality in _QUALITIES:
        if data is None or len(data) > limits.most_bytes:
            data = _encoded(page, "JPEG", profile, quality)
    assert data is not None
    while len(data) > limits.most_bytes:
        scale = _SHRINK_MARGIN * math.sqrt(max(limits.most_bytes, 0) / len(data))
        size = max(int(size[0] * scale), 1), max(int(size[1] * scale), 1)
        if max(size) < _NARROWEST:
            raise _no_room(limits)
        _refuse_if_illegible(own_size, size)
        page = _page_with(upright, size, limits)
        data = _encoded(page, "JPEG", None, _QUALITIES[-1])
    return Drawing(Image(data), size[0] / page.width, size[1] / page.height)


def _page_with(picture: PIL.Image.Image, size: Size, limits: ImageLimits) -> PIL.Image.Image:
    """Draw the picture at a size, on a white page that is large enough for the model."""
    page = PIL.Image.new(picture.mode, (max(size[0], limits.least_side), max(size[1], limits.least_side)), "white")
    page.paste(picture.resize(size, PIL.Image.Resampling.LANCZOS))
    return page


def _encoded(page: PIL.Image.Image, kind: str, profile: bytes | None, quality: int) -> bytes:
    if kind == "JPEG" and page.mode == "RGBA":
        page = page.convert("RGB")
    buffer = io.BytesIO()
    page.save(buffer, kind, quality=quality, icc_profile=profile)
    return buffer.getvalue()


def _with_plain_colours(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Pillow scales a palette's image by dropping pixels, which would break thin strokes."""
    plain: PIL.Image.Image = in_eight_bits(picture)
    if is_transparent(plain):
        return on_a_page(plain.convert("RGBA"))
    if plain.has_transparency_data:
        return plain.convert("RGBA")
    return plain.convert("L" if plain.mode in ("1", "L") else "RGB")


def _scaled_size(size: Size, limits: ImageLimits) -> Size:
    """Return the size that is nearest to the image's own. It may still need padding."""
    width, height = size
    scale_for_short_side = max(1, limits.least_side / min(size))
    scale_for_long_side = limits.most_side / max(size)
    scale = min(scale_for_short_side, scale_for_long_side, math.sqrt(limits.most_pixels / (width * height)))
    if _tiles(width, height) > limits.most_tiles:
        scale = min(scale, math.sqrt(limits.most_tiles * TILE**2 / (width * height)))
    while True:
        scaled = max(round(width * scale), 1), max(round(height * scale), 1)
        if _tiles(*scaled) <= limits.most_tiles and math.prod(scaled) <= limits.most_pixels:
            return scaled
        scale *= _SHRINK_STEP


def _tiles(width: int, height: int) -> int:
    return math.ceil(width / TILE) * math.ceil(height / TILE)


def _refuse_if_illegible(own_size: Size, size: Size) -> None:
    if min(size) < _NARROWEST and max(size) < _LEAST_SCALE * max(own_size):
        raise InputTooLargeError(
            f"image: has {own_size[0]:,} by {own_size[1]:,} pixels. To fit this model it would shrink to {size[0]:,} "
            f"by {size[1]:,}, in which nothing could be read. Cut it into parts, and send each as an image of its own.",
            param="image",
        )


def _no_room(limits: ImageLimits) -> InputTooLargeError:
    return InputTooLargeError(
        f"image: would have to fit in {max(limits.most_bytes, 0):,.0f} bytes, which is all that this model's request "
        "has left for it. Send fewer images or files in a call, or less text.",
        param="image",
    )
