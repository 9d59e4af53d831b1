"""Encodes a Pillow image, so that the model sees the picture that a person would."""

import io
import os
import re
from typing import Any

from systemone.errors import InputTooLargeError, invalid

MOST_PIXELS = 120_000_000  # a little over a phone's 108 megapixels, which take about 400 MB to decode
JPEG_QUALITY = 90
ORIENTATION = 0x0112  # the EXIF tag

_PHOTO_FORMATS = ("HEIF", "AVIF")
_CONVERTED_FORMATS = ("TIFF", "BMP", "GIF", *_PHOTO_FORMATS)  # and not all of Pillow's, as some run other programs
_HEIC_SIGNATURE = rb"(?s)....ftyp(hei[cxms]|hev[cx]|m[is]f1)"
_WHITE_IN_8_BITS = 255
_WHITE_IN_16_BITS = 65535
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_PHOTOMETRIC = 262  # the TIFF tag, which is 0 if white is zero
_FAX_STRETCH = (1.2, 4)  # the range of how much taller than wide a fax's pixels are
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_ALPHA_MODES = {"PA": "RGBA", "RGBa": "RGBA", "La": "LA"}
JPEG_FORMATS = ("JPEG", "MPO")  # a phone's photo is often MPO: a JPEG, followed by a depth map or a preview


def encode_image(image: Any) -> bytes:
    filename = getattr(image, "filename", None)
    return _encode_or_refuse(image, repr(os.fsdecode(filename)) if filename else "the Pillow image")


def convert_file(data: bytes, name: str) -> bytes:
    """Return a file of another format, such as a scanner's TIFF, as a PNG or a JPEG."""
    try:
        import PIL.Image

        PIL.Image.init()
        image = PIL.Image.open(io.BytesIO(data), formats=[one for one in _CONVERTED_FORMATS if one in PIL.Image.OPEN])
    except Exception:
        if re.match(_HEIC_SIGNATURE, data):
            advice = "Install pillow-heif, and call pillow_heif.register_heif_opener() first."
            raise invalid("image", f"{name} is a HEIC photo, which Pillow cannot read by itself. {advice}") from None
        advice = "Convert it. With the 'images' extra, a TIFF, BMP, GIF or AVIF will do too. For a PDF, use so.File."
        raise invalid("image", f"{name} is not a PNG, JPEG or WebP. {advice}") from None
    with image:
        if image.width * image.height > MOST_PIXELS:
            raise too_many_pixels()
        return _encode_or_refuse(image, name)


def too_many_pixels() -> InputTooLargeError:
    message = f"image: has more than {MOST_PIXELS:,} pixels, which no model reads. Scale it down, or crop it."
    return InputTooLargeError(message, param="image")


def several_frames(count: int) -> str:
    return (
        f"it has {count} pages or frames. Send each as an image of its own: "
        "[so.Image(page.copy()) for page in PIL.ImageSequence.Iterator(image)]"
    )


def _encode_or_refuse(image: Any, name: str) -> bytes:
    try:
        return _encode(image)
    except Exception as error:  # each of Pillow's decoders has its own kinds, down to a bare AssertionError
        reason = str(error).rstrip(".") or "it is closed or damaged"
        raise invalid("image", f"{name} cannot be sent: {reason}.") from None


def _encode(image: Any) -> bytes:
    from PIL import JpegImagePlugin

    is_jpeg = image.format in JPEG_FORMATS
    if not is_jpeg and getattr(image, "n_frames", 1) > 1:
        raise ValueError(several_frames(image.n_frames))
    upright = turned_upright(_as_a_tiff_is_shown(image) if image.format == "TIFF" else image)
    buffer = io.BytesIO()
    if is_jpeg and upright.mode in ("L", "RGB"):
        # Its own tables keep its quality and its size.
        sampling = JpegImagePlugin.get_sampling(image)
        profile = image.info.get("icc_profile")
        upright.save(buffer, "JPEG", qtables=image.quantization, subsampling=sampling, icc_profile=profile)
    elif is_jpeg:
        in_eight_bits(upright).convert("RGB").save(buffer, "JPEG", quality=JPEG_QUALITY)
    elif image.format in _PHOTO_FORMATS and upright.mode == "RGB":  # as a PNG, it would be ten times the size
        upright.save(buffer, "JPEG", quality=JPEG_QUALITY, icc_profile=image.info.get("icc_profile"))
    else:
        in_eight_bits(upright).save(buffer, "PNG")
    return buffer.getvalue()


def turned_upright(image: Any) -> Any:
    """Pillow's own function writes the EXIF data again, which fails on one mistyped tag."""
    import PIL.Image

    image.load()  # which turns a TIFF
    turn = _TURNS.get(image.getexif().get(ORIENTATION))
    upright = image.copy() if turn is None else image.transpose(PIL.Image.Transpose[turn])
    for holder_of_the_orientation in ("exif", "xmp", "XML:com.adobe.xmp"):
        upright.info.pop(holder_of_the_orientation, None)
    return upright


def _as_a_tiff_is_shown(image: Any) -> Any:
    """Pillow leaves a fax's tall pixels as they are, and deep greys in which zero is white."""
    import PIL.ImageOps

    shown = image
    if image.mode.startswith("I;16") and image.tag_v2.get(_PHOTOMETRIC) == 0:
        shown = PIL.ImageOps.invert(in_eight_bits(image))
    across, down = image.info.get("dpi", (1, 1))
    stretch = float(across) / float(down) if down else 1
    if _FAX_STRETCH[0] < stretch < _FAX_STRETCH[1]:
        shown = shown.resize((image.width, round(image.height * stretch)))
    return shown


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
        import PIL.Image

        with PIL.Image.open(io.BytesIO(data)) as picture:
            return picture.size
    except Exception:
        return None
