"""An image arrives upright and within its model's limits, and a box is in fractions of the user's upright image."""

import asyncio
import base64
import io
import json
import math
import random
import re
import struct
import sys
import threading
import zlib

import httpx
import pytest
from PIL import Image, ImageChops, ImageOps
from support import reply

import systemone as so

# What a camera stores, for the upright picture to come out under each EXIF orientation.
STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}
MARK = (0.1, 0.2, 0.4, 0.35)  # left, top, right and bottom, so that each turn and flip moves it
QUESTIONS = {"mark": so.Box("The red mark")}


def photo(size, orientation=1, kind="JPEG", mode="RGB"):
    picture = Image.new("RGB", size, "lightblue")
    picture.paste("red", [round(share * side) for share, side in zip(MARK, size * 2, strict=True)])
    if orientation in STORED:
        picture = picture.transpose(Image.Transpose[STORED[orientation]])
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    picture.convert(mode).save(file, kind, exif=exif, compress_level=1, method=0)
    return file.getvalue()


def red_part(picture):
    red, green, _ = picture.convert("RGB").split()
    return ImageChops.subtract(red, green).point(lambda more: 255 * (more > 127)).getbbox()


class Jev:
    """It ignores EXIF, and refuses what Jev does."""

    def __init__(self, statuses=()):
        self.images, self.statuses = [], list(statuses)

    def __call__(self, request):
        self.images += images_in(request)
        if self.statuses:
            return httpx.Response(self.statuses.pop(0), headers={"retry-after": "0"})
        picture = Image.open(io.BytesIO(self.images[-1]))
        if not 280 <= min(picture.size) <= max(picture.size) <= 1568 or picture.format == "WEBP":
            return httpx.Response(400, json={"error": {"code": "invalid_request", "message": "Bad image."}})
        edges = [at / side for at, side in zip(red_part(picture), picture.size * 2, strict=True)]
        box = dict(zip(("left", "top", "right", "bottom"), edges, strict=True))
        return httpx.Response(200, json=reply({"mark": {"type": "box", "box": box, "confidence": 0.9}}))


def images_in(request):
    if "multipart" in request.headers["content-type"]:
        parts = request.content.split(b"--" + request.headers["content-type"].partition("=")[2].encode())
        return [part.partition(b"\r\n\r\n")[2][:-2] for part in parts[2:-1]]
    return [
        base64.b64decode(text) for text in re.findall(r'(?:base64,|data_base64":")([^"]+)', request.content.decode())
    ]


def connect(make_client, server, provider="typesafe", **options):
    return make_client(provider, api_key="k", transport=httpx.MockTransport(server), **options)


def check_box(make_client, data, tmp_path, provider="typesafe"):
    server = Jev()
    client = connect(make_client, server, provider, cache=tmp_path / "cache")
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    image = so.Image(data)
    response = client.ask([image], QUESTIONS)
    for one in (response, client.ask([image], QUESTIONS), so.Response.from_dict(response.to_dict())):
        found = zip(one["mark"].pixels(*upright.size), red_part(upright), strict=True)
        assert all(abs(given - true) <= 2 + max(upright.size) / 700 for given, true in found)
    assert len(server.images) == 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(2000, 1500), (300, 3000), (90, 60)], ids=["photo", "receipt", "thumbnail"])
def test_a_box_crops_the_right_part_of_the_users_image(size, orientation, tmp_path):
    check_box(so.Client, photo(size, orientation), tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_any_shape_format_and_host(make_client, seed, tmp_path):
    luck = random.Random(seed)
    size = luck.sample([luck.randrange(40, 400), luck.randrange(40, 2500)], 2)
    kind, mode = luck.choice([("PNG", "P"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("WEBP", "RGBA"), ("JPEG", "CMYK")])
    data = photo(size, luck.randrange(1, 9), kind, mode)
    check_box(make_client, data, tmp_path, luck.choice(["typesafe", "openrouter", "vercel", "bkper"]))


def sent_to(provider, data, **options):
    images = []

    def handle(request):
        images.extend(images_in(request))
        return httpx.Response(200, json=reply({"q": {"type": "noul", "noul": 0.9}}))

    connect(so.Client, handle, provider, **options).ask([so.Image(data)], {"q": so.Noul()})
    return images[0]


@pytest.mark.parametrize("size", [(2000, 1500), (33, 40_000)])
def test_perplexity_gets_at_most_its_tiles(size):
    width, height = Image.open(io.BytesIO(sent_to("perplexity", photo(size, 6)))).size
    assert 1100 < math.ceil(width / 32) * math.ceil(height / 32) <= 2048
    assert width / height == pytest.approx(size[0] / size[1], rel=0.02)


def test_a_model_without_known_limits_gets_it_upright_and_at_its_own_size():
    picture = Image.open(io.BytesIO(sent_to("bkper", photo((2000, 100), 8), model="other")))
    assert picture.size == (2000, 100) and not picture.getexif()
    assert red_part(picture) == pytest.approx((200, 20, 800, 35), abs=1)


@pytest.mark.parametrize(
    "data", [photo((280, 1568)), photo((1500, 1000), 6)[:900], b"\xff\xd8\xff and no more"], ids=len
)
def test_an_image_that_fits_or_cannot_be_read_is_sent_unchanged(data):
    assert sent_to("typesafe", data) == data


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_an_image_that_decodes_to_an_absurd_size_is_refused(make_client, side):
    small = photo((8, 8), kind="PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    data, server = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:], Jev()
    with pytest.raises(so.InputTooLargeError, match="more than 120,000,000 pixels"):
        connect(make_client, server).ask([so.Image(data)], QUESTIONS)
    assert server.images == []


def test_a_photo_is_fitted_once_and_off_the_event_loop(monkeypatch):
    image, threads, save = so.Image(photo((1999, 1500), 6)), [], Image.Image.save
    monkeypatch.setattr(
        Image.Image, "save", lambda *given, **named: threads.append(threading.get_ident()) or save(*given, **named)
    )
    server = Jev([503])

    async def ask():
        async with connect(so.AsyncClient, server) as client:
            await asyncio.gather(*(client.ask([image, number], QUESTIONS) for number in range(3)))

    asyncio.run(ask())
    assert len(server.images) == 4 and len(threads) == 1 and threads != [threading.get_ident()]


def test_a_box_among_images_that_are_padded_differently_is_refused():
    images = [so.Image(photo(size)) for size in ((300, 3000), (400, 400))]
    with pytest.raises(so.UnsupportedParameterError, match="one image at a time"):
        connect(so.Client, Jev()).ask(images, QUESTIONS)


def test_without_pillow_an_image_is_sent_unchanged_and_a_refusal_names_the_extra(monkeypatch):
    data, sent = photo((91, 60)), []
    monkeypatch.setitem(sys.modules, "PIL.Image", None)

    def refuse(request):
        sent.extend(images_in(request))
        return httpx.Response(400, content=json.dumps({"error": {"message": "Bad image."}}))

    with pytest.raises(so.InvalidRequestError, match=r"Bad image.*'images' extra"):
        connect(so.Client, refuse).ask([so.Image(data)], QUESTIONS)
    assert sent == [data]


def picture_sent(data):
    return Image.open(io.BytesIO(sent_to("typesafe", data)))


def file_of(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def test_a_mistyped_exif_tag_does_not_keep_a_photo_from_being_fitted():
    orientation = struct.pack("<HHI4s", 274, 3, 1, b"\6")
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    assert picture_sent(file_of(Image.new("RGB", (3000, 2000)), "JPEG", exif=exif)).size == (1045, 1568)


def test_a_fax_gets_square_pixels():
    assert picture_sent(file_of(Image.new("1", (600, 400)), "TIFF", dpi=(200, 100))).size == (600, 800)


def test_a_damaged_photo_that_is_too_large_is_refused():
    with pytest.raises(so.InvalidRequestError, match="save it again"):
        picture_sent(file_of(Image.new("RGB", (3000, 4000)), "JPEG")[:-500])
