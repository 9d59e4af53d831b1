"""The model sees the picture that a person would."""

import io
import random

import PIL.Image
import pytest
from support import ONE

import systemone as so


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def opened(data):
    return PIL.Image.open(io.BytesIO(data))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_photo_is_sent_upright(format):
    photo, exif = PIL.Image.new("RGB", (40, 20)), PIL.Image.Exif()
    photo.paste("white", (0, 0, 20, 20))
    exif[0x0112] = 6
    sent = opened(so.Image(opened(saved(photo, format, exif=exif))).data)
    assert (sent.size, sent.getexif().get(0x0112)) == ((20, 40), None)
    assert sent.getpixel((10, 5))[0] > 200 > sent.getpixel((10, 35))[0]


@pytest.mark.parametrize(("mode", "grey"), [("I;16", 32768), ("I;16B", 32768), ("I", 32768), ("F", 0.5), ("F", 128)])
def test_deep_greys_keep_their_shade(mode, grey):
    assert opened(so.Image(PIL.Image.new(mode, (4, 4), grey)).data).getpixel((0, 0)) == pytest.approx(128, abs=1)


def test_greys_of_no_known_range_are_refused():
    with pytest.raises(so.InvalidRequestError, match="Scale"):
        so.Image(PIL.Image.new("F", (4, 4), -3))


def test_a_file_of_several_pages_is_refused_with_the_way_to_send_them():
    pages = [PIL.Image.new("L", (4, 4), shade) for shade in (0, 100, 200)]
    with pytest.raises(so.InvalidRequestError, match=r"3 pages.*ImageSequence"):
        so.Image(opened(saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])))


def test_a_jpeg_keeps_about_its_size():
    data = saved(PIL.Image.frombytes("RGB", (200, 200), random.Random(1).randbytes(120_000)), "JPEG")
    image = so.Image(opened(data))
    assert image.media_type == "image/jpeg"
    assert len(image.data) == pytest.approx(len(data), rel=0.2)


def test_a_closed_or_corrupt_image_is_named(tmp_path):
    path = tmp_path / "scan.png"
    path.write_bytes(saved(PIL.Image.frombytes("L", (99, 99), random.Random(1).randbytes(9801)), "PNG")[:5000])
    with PIL.Image.open(path) as image, pytest.raises(so.InvalidRequestError, match=r"scan\.png"):
        so.Image(image)
    with pytest.raises(so.InvalidRequestError, match=r"scan\.png"):
        so.Image(image)
    path.write_text("not a picture")
    with pytest.raises(so.InvalidRequestError, match=r"scan\.png"):
        so.Image(path)


def test_a_huge_file_or_state_is_refused_unread(client, tmp_path):
    with (tmp_path / "huge.pdf").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(so.InputTooLargeError, match="64 MiB"):
        so.File(tmp_path / "huge.pdf")
    with pytest.raises(so.InputTooLargeError, match="64 MiB"):
        client.ask(["x" * 2**20] * 1024, ONE)
