"""A question, or a model's field, that has labels: how they are read, and how its answers are judged."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from systemone._datetime import dt
from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import Given
from systemone._evaluation.labels import LabelReader, is_same, reader_of, set_reader
from systemone._evaluation.line_items import Pair, RowsJudge
from systemone._evaluation.matching import Match, Unread, is_match
from systemone._evaluation.written import as_text
from systemone._extract.flat import Unfilled, cell_of
from systemone._questions.base import brief
from systemone._questions.decisions import Score, ScoreAnswer
from systemone._questions.records import Records
from systemone._response.response import Response
from systemone._runs.rows import Asked
from systemone.errors import invalid


class Judgement(NamedTuple):
    verdict: str | None  # unless the row says nothing about the question
    pairs: Sequence[Pair] = ()  # of line items


class Target:
    def __init__(self, asked: Asked, name: str, matches: Mapping[str, Match]) -> None:
        slots = {}
        if asked.form is not None:
            slots = {slot.path: slot for slot in asked.form.leaves}
        slot = slots.get(name)
        question = asked.questions.questions.get(name)
        # A set of options is not a question itself. It is asked as a noul for each of its members.
        members = []
        if slot is not None and slot.members:
            members = list(slot.members)
        if question is None and not members:
            raise invalid("labels", f"{name!r} is not one of {brief(list(slots or asked.questions.questions))}.")

        self._name = name
        self._slot = slot
        self._question = question
        self.match = matches.get(name)
        self.rows: RowsJudge | None = None
        if isinstance(question, Records) and not self.match:
            self.rows = RowsJudge(name, question, matches)
        self.read = self._reader()
        # Only where the state may have no value does an empty label say something.
        if question is None:
            self.may_be_null = True
            self.has_options = False
        else:
            self.may_be_null = question.family == "extraction" and not question.always_answers
            self.has_options = question.family == "decision"
        self.condition = None if slot is None else slot.condition  # of a field of one member of a union
        self.asked_as: dict[str, BoundQuestion] = {}
        for one in members or [name]:
            self.asked_as[one] = BoundQuestion(**BoundQuestion.fields_for(asked.questions, one))
        self.bound = self.asked_as.get(name)

    def _reader(self) -> LabelReader:
        if self.match is not None:
            return Unread
        if self.rows is not None:
            return self.rows.read
        if self._question is None:
            assert self._slot is not None and self._slot.members
            return set_reader(self._slot.members.values())
        read = reader_of(self._question)
        if read is None:
            raise invalid("labels", f"{self._name!r} is of a type that labels cannot judge. Give it a match function.")
        return read

    def given(self, response: Response[Any], filled: object) -> Given:
        """`filled` is the row's model, or an `Unfilled` if its answers did not make one."""
        answer: Any = response._by_name.get(self._name)
        value = None if answer is None else answer.value
        if self._slot is not None:
            in_the_model = cell_of(self._slot, filled, response)
            if in_the_model is not None or not isinstance(filled, Unfilled):
                value = in_the_model
        point = None
        bounds = None
        compared: Hashable = None
        if isinstance(answer, ScoreAnswer):
            value = answer.level
            compared = answer.level
            point = answer.value
        elif value is not None or (self.has_options and answer is not None):
            compared = self._comparable(value)
        claim = None
        if answer is not None:
            is_estimate = self._question is not None and self._question.traits.interval
            if is_estimate and not self.match:
                point = on_a_line(answer.value)
                bounds = (on_a_line(answer.p10), on_a_line(answer.p90))
            claim = response._claim(self._name)
        was_asked = any(name in response for name in self.asked_as)
        return Given(compared, value, claim, was_asked, isinstance(filled, Unfilled), point, bounds)

    def judge(self, label: Hashable, given: Given | None) -> Judgement:
        """Judge the answer itself, even if its row then failed."""
        if label is None:
            was_asked = given is not None and given.was_asked
            is_another_member = self.condition is not None and not was_asked
            if is_another_member or not self.may_be_null:
                return Judgement(None)
        pairs: Sequence[Pair] = ()
        if self.rows is not None:
            answer = None if given is None else given.compared
            pairs = self.rows.pairs(label, answer)
        return Judgement(self._verdict(label, given, pairs), pairs)

    def _verdict(self, label: Hashable, given: Given | None, pairs: Sequence[Pair]) -> str:
        if given is None:
            return "failed"
        # A field may hold its default although the answer was null.
        has_default = given.claim is not None and given.claim.side == "null"
        is_null = given.compared is None or has_default
        if label is None:
            return "correct_null" if is_null else "invented"
        if self._is_right(label, given, pairs):
            return "correct"
        if is_null and self.may_be_null:
            return "missed"
        return "wrong"

    def _is_right(self, label: Any, given: Given, pairs: Sequence[Pair]) -> bool:
        if self.rows is not None:
            return all(pair.verdict == "correct" for pair in pairs)
        if self.match is None:
            return is_same(label, given.compared)
        if given.value is None:
            # Few match functions would expect `None`. A choice may have an option for it, which the label can name.
            if given.claim is None or given.claim.option is None:
                return False
            return as_text(given.claim.option) == as_text(label.content)
        value = given.point if isinstance(self._question, Score) else given.value
        return is_match(self._name, self.match, value, label.content)

    def _comparable(self, value: object) -> Hashable:
        try:
            return self.read(value)
        except ValueError:  # a validator made something else of it
            return repr(value)


def on_a_line(value: Any) -> float:
    """Return a number or a date as a number, so that distances can be measured. Dates count in days."""
    if isinstance(value, dt.date):
        return value.toordinal()
    return float(value)
