"""What a model, or its host, takes of images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

TILE = 32  # pixels

_BYTES_IN_BASE64 = 3 / 4
# Sizes are rounded, so that similar requests give an image the same limit, and it is fitted once for all of them.
_TEXT_STEP = 2**14  # bytes
_STEPS_TO_A_DOUBLING = 4


class ImageLimits(NamedTuple):
    least_side: int = 1  # in pixels, as is the next
    most_side: float = math.inf
    most_pixels: float = math.inf
    most_tiles: float = math.inf
    most_bytes: float = math.inf
    takes_webp: bool = True
    # The rest are for a whole request.
    most_images: float = math.inf
    most_bytes_in_all: float = math.inf
    longest_body: float = math.inf  # in bytes, with the images in base64

    def room_beside(self, text_bytes: int, file_bytes: int) -> float:
        """Return the bytes that are left for all the images of a request."""
        text = (text_bytes // _TEXT_STEP + 1) * _TEXT_STEP
        return min(self.most_bytes_in_all, (self.longest_body - text) * _BYTES_IN_BASE64) - file_bytes

    def with_most_bytes(self, most: float) -> "ImageLimits":
        return self._replace(most_bytes=min(self.most_bytes, most))


def fair_share(sizes: Sequence[int], room: float) -> float:
    """Return the size to which the larger images must shrink for all to fit. The smaller ones stay as they are."""
    for place, size in enumerate(sorted(sizes)):
        share = room / (len(sizes) - place)
        if size > share:
            steps = math.floor(math.log2(max(share, 1)) * _STEPS_TO_A_DOUBLING)
            return math.pow(2, steps / _STEPS_TO_A_DOUBLING)
        room -= size
    return math.inf
