"""Fits questions and images to what one model takes in a request."""

import math
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call
from systemone._content.image_limits import ImageLimits
from systemone._protocol.limits import Limits
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._strategies.together import Merged, refuse_many_requests
from systemone.errors import InvalidRequestError


@dataclass(slots=True, eq=False, repr=False)
class WithinLimits:
    inner: Asker
    limits: Limits

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if self.limits.options is not None:
            _refuse_many_options(questions, self.limits.options)
        if self.limits.questions is None or len(questions.questions) <= self.limits.questions:
            return self.inner.prepare(questions, state)
        names = list(questions.questions)
        count = math.ceil(len(names) / self.limits.questions)
        refuse_many_requests(count, "questions", "Ask fewer at a time")
        size = math.ceil(len(names) / count)  # even parts end together
        parts = [questions.only(names[start : start + size]) for start in range(0, len(names), size)]
        return Merged([self.inner.prepare(part, state) for part in parts])


@dataclass(slots=True, eq=False, repr=False)
class WithFittedImages:
    inner: Asker
    limits: ImageLimits

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if not any(asset.is_image for asset in state.assets_for(questions).values()):
            return self.inner.prepare(questions, state)
        from systemone._strategies.images import ImagesCall  # imported on use, for a quicker start

        return ImagesCall(self.inner, self.limits, questions, state)


def _refuse_many_options(questions: QuestionSet, most: int) -> None:
    for name, wire in questions.wire.items():
        if wire["type"] == "choice" and len(wire["criteria"]) > most:
            raise InvalidRequestError(
                f"questions.{name}.criteria: has {len(wire['criteria'])} options, and this model takes at most {most}. "
                "Use so.Pick, which asks in groups. If the model now takes more, pass limits=so.Limits(options=...).",
                param=f"questions.{name}.criteria",
                question=name,
            )
