"""From an item of a run's input to what is asked about it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from systemone._calls.asker import Journal
from systemone._datetime import dt
from systemone._extract.form import Form, form_for
from systemone._extract.unions import can_fill
from systemone._json import dumps
from systemone._protocol.request import Inputs
from systemone._questions.sets import QuestionSet, compile_questions
from systemone._requests.inquiry import Subject
from systemone._runs.outcome import Outcome
from systemone.errors import SystemOneError, invalid

_FINGERPRINT_BYTES = 16


@dataclass(slots=True, eq=False)
class Asked:
    """The user's questions, compiled, with the class or the model that receives the answers."""

    given: object  # a `Questions` class as it was given, so that the answers go in it; or else the compiled set
    questions: QuestionSet
    form: Form[Any] | None

    @classmethod
    def of(cls, questions: Any) -> "Asked":
        form = form_for(questions) if can_fill(questions) else None
        compiled = compile_questions(form.questions if form else questions)
        if form is None and isinstance(questions, type):
            return cls(questions, compiled, form)
        return cls(compiled, compiled, form)


NOTHING = Asked(QuestionSet({}), QuestionSet({}), None)  # for a row whose function gives no questions


@dataclass(slots=True)
class RowSubject:
    """One row's checked state, with its questions."""

    subject: Subject
    asked: Asked

    def fingerprint(self) -> bytes:
        """Return the same bytes for rows that would make the same requests, and read their answers alike."""
        state = self.subject.state
        questions = self.asked.questions
        thresholds = [getattr(question, "threshold", None) for question in questions.questions.values()]
        text = dumps([state.data, state.inputs.reference_date, thresholds, id(self.asked.form)]) + questions.json
        return hashlib.blake2b(text.encode(), digest_size=_FINGERPRINT_BYTES).digest()


class Recipe:
    """Builds what to ask about each row, from a run's `state`, `questions` and `reference_date`."""

    def __init__(
        self,
        state: Callable[[Any], object] | None,
        questions: object,
        reference_date: Callable[[Any], dt.date | str | None] | None,
        inputs: Inputs,
    ) -> None:
        if state is not None and not callable(state):
            raise invalid("state", "must be a function that gives an item's state.")
        self._state_of = state
        self._date_of = reference_date
        self._inputs = inputs
        self.per_row = set() if reference_date is None else {"reference_date"}
        self._questions: Asked | Callable[[Any], object]
        if callable(questions) and not isinstance(questions, type) and not can_fill(questions):
            self._questions = questions
            self.per_row.add("questions")
        else:
            self._questions = Asked.of(questions)

    @property
    def fixed_questions(self) -> Asked | None:
        return self._questions if isinstance(self._questions, Asked) else None

    def asked_for(self, row: object) -> Asked:
        if isinstance(self._questions, Asked):
            return self._questions
        questions = self._questions(row)
        if isinstance(questions, Mapping) and not questions:
            return NOTHING
        return Asked.of(questions)

    def subject_for(self, row: object) -> RowSubject | SystemOneError:
        """Call the caller's functions. A `SystemOneError` from one is the row's, and any other exception is raised."""
        try:
            state = row if self._state_of is None else self._state_of(row)
            is_blank = isinstance(state, str) and not state.strip()
            asked = self.asked_for(row)
            if asked is NOTHING:
                state = ""
            elif is_blank:
                raise invalid("state", "is blank, so there is nothing to ask about.")
            inputs = self._inputs if self._date_of is None else self._inputs.dated(self._date_of(row))
        except SystemOneError as error:
            return error
        subject = Subject.checked(state, asked.given, inputs)
        if isinstance(subject, SystemOneError):
            return subject
        return RowSubject(subject, asked)


@dataclass
class Items:
    """The `Rows` of `map`: it builds what to ask about each item, and stores nothing."""

    recipe: Recipe
    is_ordered = True

    @property
    def per_row(self) -> set[str]:
        return self.recipe.per_row

    def subject_for(self, index: int, item: object) -> RowSubject | SystemOneError:
        return self.recipe.subject_for(item)

    def note_start(self, index: int, journal: Journal) -> None:
        """Only finished items are handed out."""

    def record(self, outcome: Outcome[Any]) -> None:
        """The caller gets each outcome from the iterator."""

    def withdraw(self, indices: Iterable[int]) -> None:
        """What the caller has been handed cannot be taken back."""
