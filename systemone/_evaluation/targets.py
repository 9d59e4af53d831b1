"""A question, or a model's field, that has labels: how they are read, and how its answers are judged."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from systemone._datetime import dt
from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import NO_MODEL, Given
from systemone._evaluation.labels import LabelReader, is_same, reader_of, set_reader
from systemone._evaluation.line_items import Pair, RowsJudge
from systemone._evaluation.matching import Match, Unread, is_match
from systemone._evaluation.written import as_text
from systemone._questions.base import brief
from systemone._questions.decisions import OptionQuestion, Score
from systemone._questions.records import Records
from systemone._response.claims import Claim
from systemone._runs.rows import Asked
from systemone.errors import invalid


class Judgement(NamedTuple):
    verdict: str | None  # unless the row says nothing about the question
    label: Hashable = None  # with what an empty label means in its place
    pairs: Sequence[Pair] = ()  # of line items


class Answered(NamedTuple):
    """An answer as a response has it, or as it is restored from a table."""

    value: object  # for a model's field, what the model has
    estimate: tuple[Any, Any, Any] | None = None  # the value, the p10 and the p90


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

        self.name = name
        self.slot = slot
        self.question = question
        self.match = matches.get(name)
        self.rows: RowsJudge | None = None
        if isinstance(question, Records) and not self.match:
            self.rows = RowsJudge(name, question, matches)
        self.read = self._reader()
        if question is None:
            self.may_be_null = True
            self.has_options = False
        else:
            self.may_be_null = question.family == "extraction" and not question.always_answers
            self.has_options = question.family == "decision"
        self.is_estimate = question is not None and question.traits.interval and not self.match
        self.label_for_none: str | None = None
        if isinstance(question, OptionQuestion) and (slot is None or slot.optional):
            none = next((label for label, option in question.options.items() if option is None), None)
            if self.match:
                self.may_be_null = none is not None
            else:
                self.label_for_none = none
        self.condition = None if slot is None else slot.condition  # of a field of one member of a union
        self.always_asked = next(one for one in asked.questions.questions if one not in asked.questions.conditions)
        self.asked_as: dict[str, BoundQuestion] = {}
        for one in members or [name]:
            self.asked_as[one] = BoundQuestion(**BoundQuestion.fields_for(asked.questions, one))
        self.bound = self.asked_as.get(name)

    def _reader(self) -> LabelReader:
        if self.match is not None:
            return Unread
        if self.rows is not None:
            return self.rows.read
        if self.question is None:
            assert self.slot is not None and self.slot.members
            return set_reader(self.slot.members.values())
        read = reader_of(self.question)
        if read is None:
            raise invalid("labels", f"{self.name!r} is of a type that labels cannot judge. Give it a match function.")
        return read

    def given(self, answered: Answered, claims: Mapping[str, Claim]) -> Given:
        value = answered.value
        claim = claims.get(self.name)
        if self.question is None:
            members = {name: claims[name] for name in self.asked_as if name in claims}
            return Given(None if value is None else self._comparable(value), value, members=members)
        if claim is not None and claim.mean is not None:
            level = int(claim.option or 0)
            return Given(level, level, claim, point=claim.mean)
        compared: Hashable = None
        if value is not None or (self.has_options and claim is not None):
            compared = self._comparable(value)
        if answered.estimate is None:
            return Given(compared, value, claim)
        point, low, high = map(on_a_line, answered.estimate)
        return Given(compared, value, claim, point=point, bounds=(low, high))

    def judge(self, label: Hashable, given: Given | None) -> Judgement:
        if given is NO_MODEL:
            given = None
        if label is None:
            was_asked = given is not None and given.was_asked
            is_another_member = self.condition is not None and not was_asked
            if is_another_member or not self.has_meaning_when_empty:
                return Judgement(None)
            label = self.label_for_none
        pairs: Sequence[Pair] = ()
        if self.rows is not None:
            answer = None if given is None else given.compared
            pairs = self.rows.pairs(label, answer)
        return Judgement(self._verdict(label, given, pairs), label, pairs)

    @property
    def has_meaning_when_empty(self) -> bool:
        """Whether an empty label says that the right answer is none."""
        return self.may_be_null or self.label_for_none is not None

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
        value = given.point if isinstance(self.question, Score) else given.value
        return is_match(self.name, self.match, value, label.content)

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
