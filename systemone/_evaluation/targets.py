"""A question, or a model's field, that has labels: how they are read, and how its answers are judged."""

import datetime as dt
from collections.abc import Hashable
from typing import Any

from systemone._bulk.rows import Asked
from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.labels import is_same, reader_of, set_reader
from systemone._evaluation.measures import Given
from systemone._extract.flat import Unfilled, cell_of
from systemone._questions.base import brief
from systemone._questions.decisions import ScoreAnswer
from systemone._response.response import Response
from systemone.errors import invalid


class Target:
    def __init__(self, asked: Asked, name: str) -> None:
        slots = {} if asked.form is None else {slot.path: slot for slot in asked.form.leaves}
        self._name = name
        self._slot = slots.get(name)
        self._question = question = asked.questions.questions.get(name)
        if question is not None:
            read = reader_of(question)
        elif self._slot is not None and self._slot.members:
            read = set_reader(self._slot.members.values())
        else:
            raise invalid("labels", f"{name!r} is not one of {brief(list(slots or asked.questions.questions))}.")
        if read is None:
            raise invalid("labels", f"{name!r} is of a type that labels cannot judge. Leave it out.")
        self.read = read
        # Only where the state may have no value does an empty label say something.
        self.may_be_null = question is None or (question.family == "extraction" and not question.always_answers)
        self.has_options = question is not None and question.family == "decision"
        self.condition = None if self._slot is None else self._slot.condition  # of a field of one member of a union
        self.bound = None if question is None else BoundQuestion(**BoundQuestion.fields_for(asked.questions, name))

    def given(self, response: Response[Any], filled: object) -> Given:
        """`filled` is the row's model, or an `Unfilled` if its answers did not make one."""
        answer: Any = response._by_name.get(self._name)
        value = None if answer is None else answer.value
        if self._slot is not None:
            in_the_model = cell_of(self._slot, filled, response)
            if in_the_model is not None or not isinstance(filled, Unfilled):
                value = in_the_model
        point = bounds = None
        compared: Hashable = None
        if isinstance(answer, ScoreAnswer):
            value = compared = answer.level
            point = answer.value
        elif value is not None or (self.has_options and answer is not None):
            compared = self._comparable(value)
        if answer is not None and self._question is not None and self._question.traits.interval:
            point = on_a_line(answer.value)
            bounds = (on_a_line(answer.p10), on_a_line(answer.p90))
        claim = None if answer is None else response._claim(self._name)
        was_asked = answer is not None or any(name in response for name in self._members)
        return Given(compared, value, claim, was_asked, isinstance(filled, Unfilled), point, bounds)

    def verdict(self, label: Hashable, given: Given | None) -> str | None:
        """Judge the answer itself. Return `None` if the row says nothing about this question."""
        if label is None:
            is_another_member = self.condition is not None and (given is None or not given.was_asked)
            if is_another_member or not self.may_be_null:
                return None
        if given is None:
            return "failed"
        has_default = given.claim is not None and given.claim.side == "null"  # the field, though the answer is null
        is_null = given.compared is None or has_default
        if label is None:
            return "correct_null" if is_null else "invented"
        if is_same(label, given.compared):
            return "correct"
        return "missed" if is_null and self.may_be_null else "wrong"

    @property
    def _members(self) -> list[str]:
        """The nouls of a set of options."""
        return list(self._slot.members or ()) if self._slot is not None else []

    def _comparable(self, value: object) -> Hashable:
        try:
            return self.read(value)
        except ValueError:  # a validator made something else of it
            return repr(value)


def on_a_line(value: Any) -> float:
    if isinstance(value, dt.date):
        return value.toordinal()
    return float(value)
