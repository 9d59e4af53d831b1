"""Walks down a tree of categories, along the few likeliest branches at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from systemone._content.encoding import Content
from systemone._json import JsonObject
from systemone._questions.taxonomy import ITSELF, Taxonomy, label_for_itself
from systemone._strategies.pick import Final, tournament
from systemone._strategies.searches import Search, SubChoice, in_step

_LONGEST_HINT = 200  # characters of a category's labels that describe it as an option


@dataclass(slots=True)
class _Branch:
    path: tuple[str, ...]
    confidences: tuple[float, ...]
    below: Any  # a mapping, unless it has reached a leaf

    @property
    def confidence(self) -> float:
        return self.confidences[-1] if self.confidences else 1.0

    @property
    def is_leaf(self) -> bool:
        return not isinstance(self.below, Mapping)

    def step(self, label: str, probability: float) -> "_Branch":
        confidence = self.confidence * probability
        if label not in self.below:  # the category itself
            return _Branch(self.path, (*self.confidences[:-1], confidence), None)
        branch = _Branch((*self.path, label), (*self.confidences, confidence), self.below[label])
        if not branch.is_leaf and len(branch.below) == 1:  # there is nothing to ask
            return branch.step(next(iter(branch.below)), 1.0)
        return branch


def walk(name: str, question: Taxonomy, group: int) -> Search[JsonObject]:
    root = _Branch((), (), question.criteria)
    if len(root.below) == 1:  # there is nothing to ask at the top
        root = root.step(next(iter(root.below)), 1.0)
    beam = [root]
    # A branch only gets less likely on its way down, so once a leaf leads, nothing can overtake it.
    while not beam[0].is_leaf:
        open_branches = [branch for branch in beam if not branch.is_leaf]
        sub_choices = [_sub_choice(name, question.instructions or name, branch) for branch in open_branches]
        finals = yield from in_step([tournament(sub_choice, group) for sub_choice in sub_choices])
        candidates = [branch for branch in beam if branch.is_leaf]
        for branch, final in zip(open_branches, finals, strict=True):
            candidates += [branch.step(label, chance) for label, chance in _chances(final).items()]
        candidates.sort(key=lambda branch: -branch.confidence)
        beam = [branch for branch in candidates[: question.beam] if branch.confidence]
        if not beam:
            beam = candidates[:1]
    best = beam[0]
    return {
        "type": "taxonomy",
        "value": list(best.path),
        "confidence": best.confidence,
        "confidences": list(best.confidences),
    }


def most_options(question: Taxonomy) -> list[int]:
    """Return, for each level, the most options that could be asked at it."""
    counts = []
    level = [question.criteria]
    while level:
        sizes = sorted(map(len, level))
        counts.append(sum(sizes[-question.beam :]))
        next_level = []
        for node in level:
            next_level += [below for below in node.values() if isinstance(below, Mapping)]
        level = next_level
    return counts


def _sub_choice(name: str, instructions: Content, branch: _Branch) -> SubChoice:
    if branch.path:
        within = f"Choose within: {' > '.join(branch.path)}"
        if isinstance(instructions, str):
            instructions = f"{instructions}\n{within}"
        else:
            instructions = [instructions, within]
    criteria = {label: _hint(below) for label, below in branch.below.items() if label != ITSELF}
    if ITSELF in branch.below:
        itself = label_for_itself(branch.path[-1])
        while itself in criteria:
            itself = label_for_itself(itself)
        criteria[itself] = branch.below[ITSELF] or f"{branch.path[-1]} in general, or of a kind that is not listed"
    return SubChoice(name, len(branch.path), instructions, criteria)


def _hint(below: object) -> Content:
    """Return a leaf's description, or the start of what a category holds."""
    if not isinstance(below, Mapping):
        return below
    labels = ", ".join(filter(None, below))
    if len(labels) <= _LONGEST_HINT:
        return f"Includes: {labels}"
    return f"Includes: {labels[:_LONGEST_HINT]}..."


def _chances(final: Final) -> dict[str, float]:
    """Return each finalist's probability, times those that it had on its way. The choice comes first."""
    labels = sorted(final.answer.probabilities, key=lambda label: label != final.answer.choice)
    if not labels:
        labels = [final.answer.choice]
    chances = {}
    for label in labels:
        answers = (final.answer, *final.earlier[label])
        chances[label] = math.prod(answer.probabilities.get(label, 0.0) for answer in answers)
    return chances
