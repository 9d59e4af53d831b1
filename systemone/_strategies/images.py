"""Sends each image as its model can read it, and gives a box in fractions of the user's own image."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from systemone._content.assets import Asset, ImageLimits
from systemone._content.fitting import FittedImage, fit, known_fit
from systemone._dialects.writing import unsupported
from systemone._protocol.request import State
from systemone._questions.box import Box, BoxAnswer
from systemone._questions.check import Check
from systemone._questions.sets import QuestionSet
from systemone._requests.asker import Asker, Call, Context
from systemone._response.replies import Finding, Result
from systemone._settings.caller import Caller
from systemone.errors import InvalidRequestError

_INSTALL_PILLOW = "The image was sent unchanged. With the 'images' extra of systemone-sdk, it is made to fit the model."


class ImagesCall:
    """Fitting blocks, so it waits for `run`. The request is prepared at once all the same, to refuse what it must."""

    requests = 1

    def __init__(
        self, inner: Asker, limits: ImageLimits, questions: QuestionSet, state: State, images: Sequence[Asset]
    ) -> None:
        fits = {image: known_fit(image, limits) for image in images}
        self._inner = inner
        self._limits = limits
        self._questions = questions
        self._state = state
        self._unfitted = [image for image, fitted in fits.items() if fitted is None]
        self._fits = {image: fitted or FittedImage() for image, fitted in fits.items()}
        self._boxes = [name for name, question in questions.questions.items() if isinstance(question, Box)]
        self._call = self._prepare()

    def _prepare(self) -> Call:
        shares = {(fitted.width, fitted.height) for fitted in self._fits.values()}
        if self._boxes and len(shares) > 1 and not self._unfitted:
            reason = "an image had to be padded, and a box does not say which image it is in. Send one image at a time."
            raise unsupported(f"questions.{self._boxes[0]}", reason, self._boxes[0])
        replacements = {image: fitted.image for image, fitted in self._fits.items() if fitted.image is not None}
        return self._inner.prepare(self._questions, dataclasses.replace(self._state, fitted=replacements))

    def at_hand(self, caller: Caller) -> Result | None:
        if self._unfitted:
            return None
        result = self._call.at_hand(caller)
        if result is None:
            return None
        return self._in_users_image(result)

    async def run(self, context: Context) -> Result:
        if self._unfitted:
            await self._fit(context)
        try:
            return self._in_users_image(await self._call.run(context))
        except InvalidRequestError as error:
            lacks_pillow = any(fitted.lacks_pillow for fitted in self._fits.values())
            if lacks_pillow and error.status is not None and _INSTALL_PILLOW not in str(error):
                error.args = (f"{error.args[0]} {_INSTALL_PILLOW}", *error.args[1:])
            raise

    async def _fit(self, context: Context) -> None:
        with context.deadline.suspended():  # the timeout is for the provider
            for image in self._unfitted:
                self._fits[image] = await context.runtime.blocking(functools.partial(fit, image, self._limits))
        self._unfitted = []
        if any(fitted.image is not None for fitted in self._fits.values()):
            self._call = self._prepare()

    def _in_users_image(self, result: Result) -> Result:
        fitted = next(iter(self._fits.values()))
        if fitted.width == fitted.height == 1:
            return result
        boxes = {name: _without_padding(result.findings[name], fitted) for name in self._boxes}
        return Result(result.findings | boxes, result.replies, result.violations)


def _without_padding(finding: Finding, fitted: FittedImage) -> Finding:
    assert isinstance(finding.answer, BoxAnswer)
    shares: Mapping[str, float] = {"top": fitted.height, "bottom": fitted.height}
    edges = {}
    for edge, at in vars(finding.answer.value).items():
        share = shares.get(edge, fitted.width)
        edges[edge] = min(at / share, 1.0)
    wire = {**finding.wire, "box": edges}
    return dataclasses.replace(finding, answer=Box().read(wire, finding.answer.raw, Check(None)), wire=wire)
