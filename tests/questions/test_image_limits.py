"""Whatever the image, the model gets what a person sees and within its limits, or the call says what to do."""

import base64
import email
import io
import json
import math
import random
import re
from typing import NamedTuple

import httpx
import pytest
from PIL import Image, ImageOps, ImageStat
from support import URL

import systemone as so

MIB = 2**20


class Takes(NamedTuple):
    sides: tuple = (1, math.inf)
    pixels: float = math.inf
    tiles: float = math.inf
    each: float = math.inf
    in_all: float = math.inf
    body: float = math.inf
    count: float = math.inf
    webp: bool = True


JEV = Takes(sides=(256, 1568), each=16 * MIB, body=32 * MIB, webp=False)
WORKERS = Takes(pixels=16e6, each=4 * MIB, in_all=8 * MIB, count=4)
CLEF = WORKERS._replace(body=4 * 65_536)
MODELS = [
    ("typesafe", "jev-latest", JEV),
    ("bkper", "jev", JEV),
    ("bkper", "clef", CLEF),
    ("bkper", "clairic", WORKERS),
    ("vercel", "typesafe-ai/jev", JEV),
    ("databricks", "databricks-typesafeai-jev-1-14-0", JEV),
    ("cloudflare", "clef", CLEF),
    ("cloudflare", "clef-flash", CLEF),
    ("cloudflare", "clef-omni", WORKERS),
    ("cloudflare", "clairic", WORKERS),
    ("openrouter", "jev-latest", JEV),
    ("openrouter", "cloudflare/clef", CLEF._replace(webp=False)),
    ("openrouter", "cloudflare/clairic", WORKERS._replace(webp=False)),
    ("litellm", "clairic", WORKERS),
    ("openai", "gpt-6-luna", Takes(tiles=30_000)),
    ("gemini", "gemini-decision-1", Takes()),
    ("perplexity", "pplx-decider-latest", Takes(tiles=2048, count=8)),
    ("llamacpp", "m", Takes(webp=False, count=8)),
    *[(provider, "m", Takes()) for provider in ("ollama", "vllm", "sglang", "open-systemone")],
]
TURNS = {1: None, 3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}
INK, PAPER = (0.1, 0.1, 0.4, 0.3), (0.5, 0.1, 0.9, 0.3)  # left, top, right and bottom


def region(shares, size):
    return [round(share * side) for share, side in zip(shares, size * 2, strict=True)]


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def drawn(luck, longest):
    """Return a file with a block of ink at its top left, and its upright size."""
    size = luck.randint(40, longest), luck.randint(40, longest)
    kind, mode = luck.choice(
        [("JPEG", mode) for mode in ("RGB", "L", "CMYK")]
        + [("PNG", mode) for mode in ("RGB", "RGBA", "LA", "P", "I;16")]
        + [("WEBP", "RGB"), ("WEBP", "RGBA"), ("TIFF", "RGB"), ("TIFF", "1"), ("BMP", "RGB")]
    )
    ink = luck.choice([0, 255])
    is_clear = mode in ("RGBA", "LA") and luck.random() < 0.8
    picture = Image.new("RGBA", size, (ink,) * 3 + (0,) if is_clear else (255 - ink,) * 3)
    picture.paste((ink,) * 3 + (255,), region(INK, size))
    if luck.random() < 0.5:
        noisy = size[0], size[1] // 2
        picture.paste(Image.frombytes("RGB", noisy, luck.randbytes(3 * math.prod(noisy))), (0, size[1] - noisy[1]))
    if mode == "I;16":
        picture = picture.convert("I").point(lambda grey: grey * 200 + 5000)
    orientation = 1 if kind in ("BMP", "TIFF") else luck.choice(list(TURNS))
    if TURNS[orientation] is not None:
        picture = picture.transpose(TURNS[orientation])
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {} if kind == "TIFF" else {"exif": exif, "compress_level": 1, "method": 0, "quality": 95}
    return saved(picture.convert(mode), kind, **options), size


def send(provider, model, files):
    """Return the request's body, and the images in it."""
    requests = []
    transport = httpx.MockTransport(lambda request: requests.append(request) or httpx.Response(418))
    client = so.Client(provider, url=URL, model=model, api_key="key", transport=transport)
    with pytest.raises(so.UnexpectedStatusError):
        client.ask([so.Image(file) for file in files], {"q": so.Text() if "clairic" in model else so.Noul("Is it?")})
    (request,) = requests
    if provider == "typesafe":
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + request.content).get_payload()[1:]
        return request.content, [part.get_payload(decode=True) for part in parts]
    texts = re.findall(r'[",]((?:iVBOR|/9j/|UklGR)[^"]+)', json.dumps(json.loads(request.content)))
    return request.content, [base64.b64decode(text) for text in texts]


def check(provider, model, takes, luck, longest):
    files, sizes = zip(*(drawn(luck, longest) for _ in range(luck.choice([1, 1, 2, 4, 5]))), strict=True)
    try:
        body, images = send(provider, model, files)
    except so.InputTooLargeError as error:
        is_a_strip = any(max(size) > 6 * min(size) for size in sizes)
        assert "several calls" in str(error) if len(files) > takes.count else is_a_strip and "parts" in str(error)
        return
    assert len(images) == len(files) <= takes.count
    assert len(body) <= takes.body and sum(map(len, images)) <= takes.in_all
    for data, (width, height) in zip(images, sizes, strict=True):
        picture = Image.open(io.BytesIO(data))
        assert len(data) <= takes.each and (takes.webp or picture.format != "WEBP")
        assert takes.sides[0] <= min(picture.size) and max(picture.size) <= takes.sides[1]
        assert math.prod(picture.size) <= takes.pixels
        assert math.prod(math.ceil(side / 32) for side in picture.size) <= takes.tiles
        seen = picture.convert("RGB").convert("L")  # as a server does, which ignores the alpha and the EXIF data
        scale = min(picture.width / width, picture.height / height)
        unpadded = width * scale, height * scale
        ink, paper = (ImageStat.Stat(seen.crop(region(shares, unpadded))).mean[0] for shares in (INK, PAPER))
        assert abs(ink - paper) > 90


@pytest.mark.filterwarnings("ignore:Palette images")  # about how `check` drops the alpha
@pytest.mark.parametrize(("provider", "model", "takes"), MODELS)
@pytest.mark.parametrize(
    ("seed", "longest"), [(0, 700), *[pytest.param(n, 3500, marks=pytest.mark.soak) for n in (1, 2)]]
)
def test_drawn_images(provider, model, takes, seed, longest):
    check(provider, model, takes, random.Random(f"{seed} {provider} {model}"), longest)


def noise(width, height):
    return Image.frombytes("RGB", (width, height), random.Random(0).randbytes(3 * width * height))


def test_an_image_is_compressed_before_it_is_scaled():
    data = saved(noise(1300, 1300), "PNG", compress_level=1)
    (sent,) = send("cloudflare", "clairic", [data])[1]
    picture = Image.open(io.BytesIO(sent))
    assert len(data) > 4 * MIB > len(sent) and (picture.format, picture.size) == ("JPEG", (1300, 1300))


def test_only_the_large_images_of_a_request_give_way():
    small, large = saved(noise(100, 100), "JPEG"), saved(noise(1000, 1000), "JPEG")
    body, images = send("cloudflare", "clef", [small, large])
    assert images[0] == small and 100_000 < len(body) <= CLEF.body


@pytest.mark.parametrize(("provider", "model"), [("cloudflare", "clef"), ("llamacpp", "m"), ("typesafe", "jev")])
def test_an_opaque_image_with_an_alpha_channel_is_sent_as_it_is(provider, model):
    data = saved(Image.new("RGBA", (300, 300), "red"), "PNG")
    assert send(provider, model, [data])[1] == [data]


def test_clef_on_a_server_of_ones_own_has_none_of_cloudflares_limits():
    data = saved(noise(600, 600), "PNG")
    assert send("vllm", "clef", [data])[1] == [data]


def test_dark_and_light_ink_are_both_kept():
    picture = Image.new("RGBA", (300, 300))
    picture.paste("black", region(INK, picture.size))
    picture.paste("white", region(PAPER, picture.size))
    seen = ImageOps.grayscale(Image.open(io.BytesIO(send("llamacpp", "m", [saved(picture, "PNG")])[1][0])))
    assert [seen.getpixel(point) for point in ((60, 60), (200, 60), (150, 250))] == [0, 255, 128]


def test_a_till_receipt_that_could_not_be_read_is_refused():
    with pytest.raises(so.InputTooLargeError, match=r"113 by 1,568.*parts"):
        send("typesafe", "jev", [saved(Image.new("L", (576, 8000)), "PNG")])


def test_a_heic_photo_names_what_reads_it():
    with pytest.raises(so.InvalidRequestError, match="pillow-heif"):
        so.Image(b"\0\0\0\x18ftypheic" + bytes(100))
