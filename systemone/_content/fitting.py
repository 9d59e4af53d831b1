"""Fits the images of a request to a model's limits, and remembers what was made of each."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from systemone._content.assets import Asset
from systemone._content.image_limits import ImageLimits, fair_share
from systemone._runtime.per_process import PerProcess


class FittedImage(NamedTuple):
    image: Asset | None = None  # unless the user's own is to be sent
    # The shares of the sent image's sides that the user's image takes. The rest is padding, to the right and below.
    width: float = 1.0
    height: float = 1.0
    lacks_pillow: bool = False


def _lock_for_each_processor() -> list[threading.Lock]:
    """More images at once would be no faster, and each holds a whole picture in memory."""
    return [threading.Lock() for _ in range(os.cpu_count() or 1)]


# A call may send an image many times, and so may every row of a run.
_fits: PerProcess[WeakKeyDictionary[Asset, dict[ImageLimits, FittedImage]]] = PerProcess(WeakKeyDictionary)
_locks = PerProcess(_lock_for_each_processor)


def known_fits(images: Sequence[Asset], limits: ImageLimits, room: float) -> dict[Asset, FittedImage] | None:
    """Return what `fit_all` would, if that takes no work."""
    fits = _fits.get()
    try:
        return _within(room, images, limits, lambda image, limits: fits[image][limits])
    except KeyError:
        return None


def fit_all(images: Sequence[Asset], limits: ImageLimits, room: float) -> dict[Asset, FittedImage]:
    """Fit images that may have `room` bytes together. This blocks, for as long as photos take to decode."""
    try:
        import PIL.Image  # noqa: F401
    except ImportError:
        return dict.fromkeys(images, FittedImage(lacks_pillow=True))
    return _within(room, images, limits, _fit)


def _within(
    room: float, images: Sequence[Asset], limits: ImageLimits, fit: Callable[[Asset, ImageLimits], FittedImage]
) -> dict[Asset, FittedImage]:
    limits = limits.with_most_bytes(room)
    fits = {image: fit(image, limits) for image in images}
    sizes = {image: len((fitted.image or image).data) for image, fitted in fits.items()}
    share = fair_share([sizes[image] for image in images], room)
    for image, size in sizes.items():
        if size > share:
            fits[image] = fit(image, limits.with_most_bytes(share))
    return fits


def _fit(image: Asset, limits: ImageLimits) -> FittedImage:
    from systemone._content.redrawing import redrawn

    done = _fits.get().setdefault(image, {})
    locks = _locks.get()
    with locks[hash(image) % len(locks)]:
        if limits not in done:
            drawing = redrawn(image, limits)
            done[limits] = FittedImage() if drawing is None else FittedImage(*drawing)
        return done[limits]
