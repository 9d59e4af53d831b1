"""Chooses among any number of options: in groups, and then among the groups' winners."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from systemone._content.encoding import Content
from systemone._json import JsonObject, dumps
from systemone._questions.decisions import ChoiceAnswer
from systemone._questions.pick import Pick
from systemone._strategies.searches import Search, SubChoice

MOST_CHARACTERS = 24_000  # of options in one request, which leaves most of a small context to the state


@dataclass(slots=True)
class Final:
    answer: ChoiceAnswer[str]
    earlier: dict[str, list[ChoiceAnswer[str]]]  # the sub-choices that each finalist won on its way


def pick(name: str, question: Pick[Any], group: int) -> Search[JsonObject]:
    sub_choice = SubChoice(name, 0, question.instructions or name, question.criteria)
    final = yield from tournament(sub_choice, group)
    winner = final.answer
    confidence = min(answer.confidence for answer in (winner, *final.earlier[winner.choice]))
    return {
        "type": "pick",
        "choice": winner.choice,
        "confidence": confidence,
        "probabilities": dict(winner.probabilities),
    }


def tournament(sub_choice: SubChoice, group: int) -> Search[Final]:
    """Ask a sub-choice that may have too many options, in as many rounds as that takes."""
    won: dict[str, list[ChoiceAnswer[str]]] = {label: [] for label in sub_choice.criteria}
    while True:
        groups = _groups({label: sub_choice.criteria[label] for label in won}, group)
        if len(groups) <= 1:
            break
        contested = [criteria for criteria in groups if len(criteria) > 1]
        answers = yield [dataclasses.replace(sub_choice, criteria=criteria) for criteria in contested]
        byes = {}  # an option that is alone in its group goes on without being asked
        for criteria in groups:
            if len(criteria) == 1:
                [label] = criteria
                byes[label] = won[label]
        won = {answer.choice: [*won[answer.choice], answer] for answer in answers} | byes
    [answer] = yield [dataclasses.replace(sub_choice, criteria=groups[0], is_final=True)]
    return Final(answer, won)


def _groups(criteria: Mapping[str, Content], most: int) -> list[dict[str, Content]]:
    """Split options into groups of about equal size, in their order."""
    labels = list(criteria)
    by_length = math.ceil(len(dumps(criteria)) / MOST_CHARACTERS)
    by_length = min(by_length, len(labels) // 2)  # a group needs two options to rule one out
    count = max(math.ceil(len(labels) / most), by_length)
    ends = [len(labels) * index // count for index in range(count + 1)]
    return [{label: criteria[label] for label in labels[start:end]} for start, end in itertools.pairwise(ends)]
