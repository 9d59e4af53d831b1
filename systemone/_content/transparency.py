"""Lays a transparent picture on a page. Servers simply drop the alpha, which can leave black ink on black."""

from PIL import Image, ImageFilter

WHITE = 255
_PAGES = (WHITE, 0, 128)  # shades of grey, the usual one first
_LEAST_CONTRAST = 64  # of 255, under which ink counts as lost on a page
_NEGLIGIBLE_SHARE = 0.02  # of the ink, which is no reason for a less usual page
_LEAST_EDGE = 32  # a soft shadow has no edge as sharp as this


def is_transparent(picture: Image.Image) -> bool:
    """Many screenshots have an alpha channel in which every pixel is opaque."""
    if not picture.has_transparency_data:
        return False
    return picture.convert("RGBA").getchannel("A").getextrema()[0] != 255


def on_a_page(picture: Image.Image) -> Image.Image:
    """Return an RGBA picture on the page that hides the least of its ink."""
    ink = picture.convert("L").histogram(_outline(picture.getchannel("A")))
    lost = {page: sum(ink[max(page - _LEAST_CONTRAST, 0) : page + _LEAST_CONTRAST]) for page in _PAGES}
    enough = min(lost.values()) + _NEGLIGIBLE_SHARE * sum(ink)
    shade = next(page for page in _PAGES if lost[page] <= enough)
    page = Image.new("RGB", picture.size, (shade,) * 3)
    page.paste(picture, mask=picture)
    return page


def _outline(alpha: Image.Image) -> Image.Image:
    """Return the pixels that border on transparent ones. What lies inside an opaque area shows on any page."""
    inner = (1, 1, alpha.width - 1, alpha.height - 1)  # the filter leaves the outermost pixels as they were
    if min(alpha.size) < 3:
        return alpha
    edges = alpha.filter(ImageFilter.FIND_EDGES).crop(inner).point(lambda edge: 255 * (edge >= _LEAST_EDGE))
    if edges.getbbox() is None:
        return alpha
    outline = Image.new("L", alpha.size)
    outline.paste(edges, inner)
    return outline
