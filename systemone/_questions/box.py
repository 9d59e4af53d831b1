"""Box: where something is in an image."""

from dataclasses import dataclass

from systemone._content.encoding import Content
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, Question
from systemone._questions.check import Check
from systemone._wire import models


@dataclass(frozen=True)
class BoxCoordinates:
    """A box's edges as fractions of the image, measured from its top left corner."""

    top: float
    bottom: float
    left: float
    right: float


@dataclass(frozen=True, repr=False)
class BoxAnswer(BaseAnswer):
    """`value` and `box` are the edges. `confidence` is `None` from models that give none."""

    value: BoxCoordinates
    confidence: float | None

    @property
    def box(self) -> BoxCoordinates:
        return self.value

    def pixels(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Return (left, top, right, bottom) in an image of this size, the order that Pillow's `crop` takes."""
        box = self.value
        return round(box.left * width), round(box.top * height), round(box.right * width), round(box.bottom * height)


class Box(Question[BoxAnswer]):
    """Locate something in the request's image.

    Example:
        so.Box("The signature")
    """

    type = "box"
    family = "decision"
    value_type = BoxCoordinates
    _schema = models.BoxQuestion

    def __init__(self, instructions: Content = None) -> None:
        self._define(instructions=instructions)

    def _read(self, data: JsonObject, raw: JsonObject, check: Check) -> BoxAnswer:
        answer = check.parse(models.BoxAnswer, data)
        box = answer.box
        if box.top > box.bottom or box.left > box.right:
            check.error("box-edges", ".box", "top is below bottom, or left is past right")
        return BoxAnswer(raw, BoxCoordinates(box.top, box.bottom, box.left, box.right), answer.confidence)
