"""Pick: a choice among more options than one request can hold."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, overload

from pydantic import Field
from typing_extensions import TypeForm

from systemone._content.encoding import Content
from systemone._frozen import FrozenDict
from systemone._json import JsonObject
from systemone._questions.base import Setting, Traits
from systemone._questions.check import Check
from systemone._questions.decisions import MOST_OPTIONS, Choice, ChoiceAnswer, E, L, OptionQuestion, T, check_choice
from systemone._wire import models
from systemone._wire.base import Object


# A pick is never sent. These two models are the forms in which it and its answer are stored.
class _PickQuestion(models.CoreQuestion):
    type: Literal["pick"]
    criteria: Annotated[Object[models.OptionalContent], Field(min_length=1)]
    group: Annotated[int, Field(ge=2, le=MOST_OPTIONS)] | None = None


class _PickAnswer(models.Weighted):
    choice: str


@dataclass(frozen=True, repr=False, init=False)
class PickAnswer(ChoiceAnswer[T], Generic[T]):
    """The answer to a `Pick`.

    Attributes:
        value: The chosen option, as you gave it: an Enum member, a Literal's value or a string.
        choice: Its label.
        confidence: The lowest confidence that the model had in any of the rounds that this option won.
        probabilities: Those of the last round, so of the finalists alone.
    """

    _wire_type = "pick"


class Pick(OptionQuestion[PickAnswer[T], T], Generic[T]):
    """Choose one of any number of options. They are asked in groups, and then the groups' winners are.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: The options: an Enum, a Literal, a list, or a mapping from option to description.
        group: The most options in a group. By default it is the model's limit, or 26 if that is not known.

    Raises:
        InvalidRequestError: There are no options, two have one label, or they are in a set.

    Example:
        so.Pick("Which account does this belong to?", accounts)
    """

    type = "pick"
    schema = _PickQuestion
    traits = Traits(confidence=True, probabilities=True, in_rounds=True)
    group = Setting[int | None]()

    @overload
    def __init__(
        self: Pick[E],
        instructions: Content,
        criteria: builtins.type[E] | Mapping[E, Content] | Sequence[E],
        *,
        group: int | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Pick[E], *, criteria: builtins.type[E] | Mapping[E, Content] | Sequence[E], group: int | None = None
    ) -> None: ...
    @overload
    def __init__(
        self: Pick[str],
        instructions: Content,
        criteria: Mapping[str, Content] | Sequence[str],
        *,
        group: int | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Pick[str], *, criteria: Mapping[str, Content] | Sequence[str], group: int | None = None
    ) -> None: ...
    @overload
    def __init__(self: Pick[L], instructions: Content, criteria: TypeForm[L], *, group: int | None = None) -> None: ...
    @overload
    def __init__(self: Pick[L], *, criteria: TypeForm[L], group: int | None = None) -> None: ...
    def __init__(self, instructions: Content = None, criteria: object = None, *, group: int | None = None) -> None:
        self._define_options(instructions, criteria, group=group)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> PickAnswer[T]:
        answer = check.parse(_PickAnswer, data)
        if not all(label in self.options for label in (answer.choice, *answer.probabilities)):
            raise check.fatal("choice-offered", "", "names an option that the question does not have")
        check_choice(answer.choice, answer.probabilities, {answer.choice: None, **answer.probabilities}, check)
        by_option = FrozenDict({self.options[label]: chance for label, chance in answer.probabilities.items()})
        return PickAnswer._of(raw, self.options[answer.choice], answer.choice, answer.confidence, by_option)


def one_of(instructions: Content, criteria: Any, count: int) -> OptionQuestion[Any, Any]:
    """Return a choice, or a pick if a choice cannot hold so many options."""
    if count > MOST_OPTIONS:
        return Pick(instructions, criteria)
    return Choice(instructions, criteria)


def offering_none(question: OptionQuestion[Any, Any], label: str) -> OptionQuestion[Any, Any]:
    """Return a question with a further option that gives `None`. A choice that is full becomes a pick."""
    is_full = isinstance(question, Choice) and len(question.options) == MOST_OPTIONS
    if is_full and question.always_answers and label not in question.options:
        kept = {name: getattr(question, name) for name in ("options", "value_type", "assets", "mentions")}
        pick = Pick(criteria=list(question.options))
        settings = question.to_dict() | {"type": "pick"}
        question = pick.amended(settings, **kept)
    return question.with_none_option(label)
