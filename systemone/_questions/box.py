"""Box: where something is in an image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from systemone._content.encoding import Content
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, PlainType, Question, Traits
from systemone._questions.check import Check
from systemone._questions.decisions import built_by_hand
from systemone._wire import models

_EDGES = ("top", "bottom", "left", "right")


@dataclass(frozen=True)
class BoxCoordinates:
    """A box's edges as fractions of the image, measured from its top left corner.

    Attributes:
        top: From 0, the image's top, to 1.
        bottom: From `top` to 1, the image's bottom.
        left: From 0, the image's left edge, to 1.
        right: From `left` to 1, the image's right edge.
    """

    top: float
    bottom: float
    left: float
    right: float


@dataclass(frozen=True, repr=False, init=False)
class BoxAnswer(BaseAnswer):
    """The answer to a `Box`.

    Attributes:
        value: The box's edges.
        confidence: How sure the model is, from 0 to 1; `None` from models that do not say.

    Example:
        so.BoxAnswer(box=so.BoxCoordinates(top=0.1, bottom=0.3, left=0.5, right=0.9), confidence=0.8)
    """

    value: BoxCoordinates
    confidence: float | None

    def __init__(
        self, *, box: BoxCoordinates | Mapping[str, float], confidence: float | None, type: Literal["box"] = "box"
    ) -> None:
        wire = built_by_hand(models.BoxAnswer, "box", type=type, box=box, confidence=confidence)
        edges = BoxCoordinates(*(float(wire["box"][edge]) for edge in _EDGES))
        self._fill(wire, edges, wire["confidence"])

    @property
    def box(self) -> BoxCoordinates:
        """The same as `value`."""
        return self.value

    def pixels(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return the box in pixels.

        Args:
            width: The width of your image when it is upright, as a viewer shows it.
            height: Its height.

        Returns:
            Left, top, right and bottom, the order that Pillow's `crop` takes.

        Example:
            upright = PIL.ImageOps.exif_transpose(photo)
            upright.crop(answer.pixels(*upright.size))
        """
        box = self.value
        return round(box.left * width), round(box.top * height), round(box.right * width), round(box.bottom * height)


class Box(Question[BoxAnswer]):
    """Locate something in the request's image.

    Args:
        instructions: What to find.

    Example:
        so.Box("The signature")
    """

    type = "box"
    family = "decision"
    value_type = BoxCoordinates
    schema = models.BoxQuestion
    traits = Traits(always_answers=True, confidence=True)

    def __init__(self, instructions: Content = None) -> None:
        self._define(instructions=instructions)

    @property
    def plain_type(self) -> PlainType:
        return dict.fromkeys(_EDGES, float)

    def plain_value(self, answer: BoxAnswer) -> object:
        return vars(answer.value)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> BoxAnswer:
        answer = check.parse(models.BoxAnswer, data)
        box = answer.box
        if box.top > box.bottom or box.left > box.right:
            check.error("box-edges", ".box", "top is below bottom, or left is past right")
        return BoxAnswer._of(raw, BoxCoordinates(box.top, box.bottom, box.left, box.right), answer.confidence)
