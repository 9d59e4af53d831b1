"""Encodes a Pillow image, so that the model sees the picture that a person would."""

import importlib
import io
import os
from typing import Any

from systemone.errors import InvalidRequestError, invalid

_JPEG_QUALITY = 90
_WHITE_IN_8_BITS = 255
_WHITE_IN_16_BITS = 65535
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_ALPHA_MODES = {"PA": "RGBA", "RGBa": "RGBA", "La": "LA"}
JPEG_FORMATS = ("JPEG", "MPO")  # a phone's photo is often MPO: a JPEG, followed by a depth map or a preview


def encode_image(image: Any) -> bytes:
    try:
        return _encode(image)
    except Exception as error:  # each of Pillow's decoders has its own kinds, down to a bare AssertionError
        raise _refusal(image, error) from None


def _refusal(image: Any, error: Exception) -> InvalidRequestError:
    filename = getattr(image, "filename", None)
    name = repr(os.fsdecode(filename)) if filename else "the Pillow image"
    reason = str(error).rstrip(".") or "it is closed or damaged"
    return invalid("image", f"{name} cannot be sent: {reason}.")


def _encode(image: Any) -> bytes:
    is_jpeg = image.format in JPEG_FORMATS
    if not is_jpeg and getattr(image, "n_frames", 1) > 1:
        raise ValueError(
            f"it has {image.n_frames} pages or frames. Send each as an image of its own: "
            "[so.Image(page.copy()) for page in PIL.ImageSequence.Iterator(image)]"
        )
    upright = importlib.import_module("PIL.ImageOps").exif_transpose(image)
    buffer = io.BytesIO()
    if is_jpeg and upright.mode in ("L", "RGB"):
        # Its own tables keep its quality and its size.
        sampling = importlib.import_module("PIL.JpegImagePlugin").get_sampling(image)
        profile = image.info.get("icc_profile")
        upright.save(buffer, "JPEG", qtables=image.quantization, subsampling=sampling, icc_profile=profile)
    elif is_jpeg:
        in_eight_bits(upright).convert("RGB").save(buffer, "JPEG", quality=_JPEG_QUALITY)
    else:
        in_eight_bits(upright).save(buffer, "PNG")
    return buffer.getvalue()


def in_eight_bits(image: Any) -> Any:
    if image.mode in _PNG_MODES:
        return image
    if not image.mode.startswith(("I", "F")):
        return image.convert(_ALPHA_MODES.get(image.mode, "RGB"))
    # Pillow, here and on servers, converts deep greys by clipping them, which leaves a white page.
    greys = image.convert("F") if image.mode == "F" else image.convert("I").convert("F")
    darkest, lightest = greys.getextrema()
    if image.mode.startswith("I;16") or lightest > _WHITE_IN_8_BITS:
        white = _WHITE_IN_16_BITS
    elif image.mode == "F" and lightest <= 1:
        white = 1
    else:
        white = _WHITE_IN_8_BITS
    if not 0 <= darkest <= lightest <= white:
        raise ValueError(f"its values, {darkest:g} to {lightest:g}, are no known range of greys. Scale them to 0-255")
    scale = _WHITE_IN_8_BITS / white
    return greys.point(lambda grey: grey * scale + 0.5).convert("L")  # the half rounds to the nearest grey


def sides_of(data: bytes) -> tuple[int, int] | None:
    """Return an image's width and height from its header, if Pillow is installed and can read that."""
    try:
        from PIL import Image

        with Image.open(io.BytesIO(data)) as picture:
            return picture.size
    except Exception:
        return None
