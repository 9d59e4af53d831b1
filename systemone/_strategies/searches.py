"""A search works out one answer from rounds of choices.

It is a generator. It yields the choices of its next round, is sent their answers, and returns its result. So it knows
nothing of requests, and several searches can share theirs.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from systemone._content.encoding import Content
from systemone._questions.decisions import ChoiceAnswer

T = TypeVar("T")


@dataclass(slots=True)
class SubChoice:
    """One choice that a search needs answered."""

    question: str  # the name of the caller's question that it serves
    level: int  # of a taxonomy, from 0
    instructions: Content
    criteria: Mapping[str, Content]
    is_final: bool = False  # no other group has options of the same choice


Search: TypeAlias = Generator[list[SubChoice], Sequence[ChoiceAnswer[str]], T]


def in_step(searches: Sequence[Search[T]]) -> Search[list[T]]:
    """Run searches side by side, so that each round has the sub-choices of all that are not yet done."""
    results: dict[int, T] = {}
    answers_for: dict[int, Sequence[ChoiceAnswer[str]] | None] = dict.fromkeys(range(len(searches)))
    while True:
        sub_choices_of: dict[int, list[SubChoice]] = {}
        for index, answers in answers_for.items():
            try:
                if answers is None:
                    sub_choices_of[index] = next(searches[index])
                else:
                    sub_choices_of[index] = searches[index].send(answers)
            except StopIteration as done:
                results[index] = done.value
        if not sub_choices_of:
            return [results[index] for index in range(len(searches))]
        asked: list[SubChoice] = []
        for sub_choices in sub_choices_of.values():
            asked += sub_choices
        round_answers = yield asked
        # The answers come in the order of the sub-choices, so each search takes as many as it asked for.
        received = iter(round_answers)
        answers_for = {}
        for index, sub_choices in sub_choices_of.items():
            answers_for[index] = [next(received) for _ in sub_choices]
