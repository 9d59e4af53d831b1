"""Box: where something is in an image."""

from dataclasses import dataclass

from systemone._content.encoding import Content
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, PlainType, Question, Traits
from systemone._questions.check import Check
from systemone._wire import models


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


@dataclass(frozen=True, repr=False)
class BoxAnswer(BaseAnswer):
    """The answer to a `Box`.

    Attributes:
        value: The box's edges.
        confidence: How sure the model is, from 0 to 1; `None` from models that do not say.
    """

    value: BoxCoordinates
    confidence: float | None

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
        return dict.fromkeys(("top", "bottom", "left", "right"), float)

    def plain_value(self, answer: BoxAnswer) -> object:
        return vars(answer.value)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> BoxAnswer:
        answer = check.parse(models.BoxAnswer, data)
        box = answer.box
        if box.top > box.bottom or box.left > box.right:
            check.error("box-edges", ".box", "top is below bottom, or left is past right")
        return BoxAnswer(raw, BoxCoordinates(box.top, box.bottom, box.left, box.right), answer.confidence)
