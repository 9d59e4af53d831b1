"""Sends each image as its model can read it, and gives a box in fractions of the user's own image."""

import dataclasses
import functools
from collections.abc import Mapping

from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._content.fitting import FittedImage, fit_all, known_fits
from systemone._content.image_limits import ImageLimits
from systemone._dialects.writing import unsupported
from systemone._json import dumps
from systemone._protocol.failures import TOO_LARGE_ADVICE
from systemone._protocol.request import State
from systemone._questions.box import Box, BoxAnswer
from systemone._questions.check import Check
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Finding, Result
from systemone.errors import InputTooLargeError, InvalidRequestError

_SEND_LESS = "Send fewer or smaller images, or less text."
_INSTALL_PILLOW = "The image was sent unchanged. With the 'images' extra of systemone-sdk, it is made to fit the model."


class ImagesCall:
    """Fitting blocks, so it waits for `run`. The request is prepared at once all the same, to refuse what it must."""

    requests = 1

    def __init__(self, inner: Asker, limits: ImageLimits, questions: QuestionSet, state: State) -> None:
        assets = state.assets_for(questions).values()
        self._inner = inner
        self._limits = limits
        self._questions = questions
        self._state = state
        self._images = [asset for asset in assets if asset.is_image]
        _refuse_many_images(len(set(self._images)), limits)
        text_bytes = len(dumps(state.data).encode()) + len(questions.json.encode())
        self._room = limits.room_beside(text_bytes, sum(len(asset.data) for asset in assets if not asset.is_image))
        self._fits = known_fits(self._images, limits, self._room) or {}
        self._boxes = [name for name, question in questions.questions.items() if isinstance(question, Box)]
        self._call = self._prepare()

    def _prepare(self) -> Call:
        shares = {(fitted.width, fitted.height) for fitted in self._fits.values()}
        if self._boxes and len(shares) > 1:
            reason = "an image had to be padded, and a box does not say which image it is in. Send one image at a time."
            raise unsupported(f"questions.{self._boxes[0]}", reason, self._boxes[0])
        replacements = {image: fitted.image for image, fitted in self._fits.items() if fitted.image is not None}
        return self._inner.prepare(self._questions, dataclasses.replace(self._state, fitted=replacements))

    def at_hand(self, caller: Caller) -> Result | None:
        if not self._fits:
            return None
        result = self._call.at_hand(caller)
        if result is None:
            return None
        return self._in_users_image(result)

    async def run(self, context: Context) -> Result:
        if not self._fits:
            await self._fit(context)
        try:
            return self._in_users_image(await self._call.run(context))
        except InvalidRequestError as error:
            if error.status is not None:
                self._advise(error)
            raise

    def _advise(self, error: InvalidRequestError) -> None:
        message = str(error).replace(TOO_LARGE_ADVICE, _SEND_LESS)
        if any(fitted.lacks_pillow for fitted in self._fits.values()):
            message = f"{message} {_INSTALL_PILLOW}"
        error.args = (message,)

    async def _fit(self, context: Context) -> None:
        fit = functools.partial(fit_all, self._images, self._limits, self._room)
        with context.deadline.suspended():  # the timeout is for the provider
            self._fits = await context.runtime.blocking(fit)
        if any(fitted.image is not None for fitted in self._fits.values()):
            self._call = self._prepare()

    def _in_users_image(self, result: Result) -> Result:
        fitted = next(iter(self._fits.values()))
        if fitted.width == fitted.height == 1:
            return result
        boxes = {name: _without_padding(result.findings[name], fitted) for name in self._boxes}
        return Result(result.findings | boxes, result.replies, result.violations)


def _refuse_many_images(count: int, limits: ImageLimits) -> None:
    if count > limits.most_images:
        raise InputTooLargeError(
            f"assets: has {count} images, and this model takes {limits.most_images} in a request. "
            "Send them in several calls.",
            param="assets",
        )


def _without_padding(finding: Finding, fitted: FittedImage) -> Finding:
    assert isinstance(finding.answer, BoxAnswer)
    shares: Mapping[str, float] = {"top": fitted.height, "bottom": fitted.height}
    edges = {}
    for edge, at in vars(finding.answer.value).items():
        share = shares.get(edge, fitted.width)
        edges[edge] = min(at / share, 1.0)
    wire = {**finding.wire, "box": edges}
    return dataclasses.replace(finding, answer=Box().read(wire, finding.answer.raw, Check(None)), wire=wire)
