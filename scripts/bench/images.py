"""The CPU that it takes to fit a phone's photo to a model."""

import io
import time

import httpx
from PIL import Image, ImageFilter

import systemone as so

SIZE = (4032, 3024)


def _photo() -> bytes:
    """Shapes with a sensor's noise, stored on its side. It has about 5 MB, as a phone's has."""
    shapes = Image.effect_noise((252, 189), 80).resize(SIZE, Image.Resampling.BICUBIC)
    bands = [Image.blend(shapes, Image.effect_noise(SIZE, 40).filter(ImageFilter.SMOOTH), 0.4) for _ in "RGB"]
    exif = Image.Exif()
    exif[0x0112] = 6
    file = io.BytesIO()
    Image.merge("RGB", bands).save(file, "JPEG", quality=96, exif=exif)
    return file.getvalue()


def fitting(base: str, model: str) -> list[float]:
    sent = []

    def refuse(request: httpx.Request) -> httpx.Response:
        sent.append(len(request.content))
        return httpx.Response(400)

    photo = _photo()
    client = so.Client("bkper", api_key="key", model=model, transport=httpx.MockTransport(refuse))
    started = time.process_time()
    try:
        client.ask([so.Image(photo)], {"q": so.Text() if model == "clairic" else so.Noul("Is it a receipt?")})
    except so.InvalidRequestError:
        return [(time.process_time() - started) * 1000, len(photo) / 1000, sent[0] / 1000]
    raise AssertionError("the mock refuses every request")
