"""Taxonomy: a path through a tree of categories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from systemone._content.encoding import MAX_DEPTH, Content
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, PlainType, Question, Setting, Traits
from systemone._questions.check import Check
from systemone._wire import models
from systemone._wire.base import Array, Object, WireModel
from systemone.errors import invalid

_DEEPEST = MAX_DEPTH // 2


# It is never sent. These are the forms in which it is stored.
class _TaxonomyQuestion(models.CoreQuestion):
    type: Literal["taxonomy"]
    criteria: Annotated[Object[Any], Field(min_length=1)]
    beam: Annotated[int, Field(ge=1)] = 3


class _TaxonomyAnswer(WireModel):
    value: Array[str]
    confidences: Array[models.Probability]


@dataclass(frozen=True, repr=False)
class TaxonomyAnswer(BaseAnswer):
    """The answer to a `Taxonomy`.

    Attributes:
        value: The path from the top of the tree to a leaf.
        confidence: The product of the probabilities that the model gave to each step of the path.
        confidences: The same product down to each level, so the last is `confidence`.
    """

    value: tuple[str, ...]
    confidence: float
    confidences: tuple[float, ...]

    def at_least(self, confidence: float) -> tuple[str, ...]:
        """Return as much of the path as is that sure.

        Args:
            confidence: From 0 to 1.

        Returns:
            The first levels of `value`. It is empty if even the top one is less sure.

        Example:
            answer.at_least(0.9)   # ("Pets", "Dogs") where value is ("Pets", "Dogs", "Food")
        """
        return self.value[: sum(round(level, 12) >= confidence for level in self.confidences)]


class Taxonomy(Question[TaxonomyAnswer]):
    """Find the state's place in a tree of categories. It is asked level by level, down to a leaf.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: A list of paths; or a nested mapping, whose leaves are lists of labels, descriptions or `None`. A
            label may repeat under different parents.
        beam: How many branches to follow at once, so that a wrong early step can be undone.

    Raises:
        InvalidRequestError: The tree is empty, or has a label that is not a string.

    Example:
        so.Taxonomy("Which category?", [("Pets", "Dogs", "Food"), ("Pets", "Cats", "Food"), ("Home", "Lamps")])
    """

    type = "taxonomy"
    family = "decision"
    value_type = tuple[str, ...]
    schema = _TaxonomyQuestion
    traits = Traits(always_answers=True, confidence=True, in_rounds=True)
    criteria = Setting[Mapping[str, Any]]()  # each label's subtree, or a leaf's description
    beam = Setting(3)

    def __init__(
        self,
        instructions: Content = None,
        criteria: Mapping[str, object] | Iterable[Iterable[str]] | None = None,
        *,
        beam: int = 3,
    ) -> None:
        self._define(instructions=instructions, criteria=_tree(criteria, "criteria", 0), beam=beam)

    @property
    def plain_type(self) -> PlainType:
        return [str]

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> TaxonomyAnswer:
        answer = check.parse(_TaxonomyAnswer, data)
        node: object = self.criteria
        for label in answer.value:
            if not isinstance(node, Mapping) or label not in node:
                raise check.fatal("choice-offered", ".value", "is not a path of the tree")
            node = node[label]
        if isinstance(node, Mapping) or len(answer.confidences) != len(answer.value):
            raise check.fatal("choice-offered", ".value", "does not end at a leaf, with a confidence for each level")
        return TaxonomyAnswer(raw, tuple(answer.value), answer.confidences[-1], tuple(answer.confidences))


def _tree(given: object, where: str, depth: int) -> JsonObject:
    if depth > _DEEPEST:
        raise invalid("criteria", f"is more than {_DEEPEST} levels deep.")
    if isinstance(given, Mapping):
        return {_label(label, where): _branch(below, f"{where}.{label}", depth) for label, below in given.items()}
    tree: JsonObject = {}
    for index, entry in enumerate(_in_order(given, where)):
        if isinstance(entry, Mapping):
            _add_subtree(tree, entry, f"{where}[{index}]", depth)
        else:
            _add_path(tree, entry, f"{where}[{index}]")
    return tree


def _add_subtree(tree: JsonObject, entry: Mapping[object, object], where: str, depth: int) -> None:
    """Add an item such as YAML's `- Pets: [Dogs, Cats]`. With several keys it is more likely a table's row."""
    if len(entry) != 1:
        raise invalid(where, "a mapping in a list must have one label, with what is below it. Give a path as a list.")
    [(label, below)] = _tree(entry, where, depth).items()
    if tree.get(label) is not None:
        raise invalid(where, f"{label!r} is there twice. Put all that is below it in one place.")
    tree[label] = below


def _add_path(tree: JsonObject, path: object, where: str) -> None:
    is_one_label = isinstance(path, str) or not isinstance(path, Iterable)
    labels = [_label(label, where) for label in ([path] if is_one_label else _in_order(path, where))]
    if not labels:
        raise invalid(where, "is an empty path.")
    for label in labels[:-1]:
        if not isinstance(tree.get(label), dict):
            tree[label] = {}
        tree = tree[label]
    tree.setdefault(labels[-1], None)


def _branch(below: object, where: str, depth: int) -> object:
    if below is None or isinstance(below, str):
        return below
    return _tree(below, where, depth + 1) or None


def _in_order(items: object, where: str) -> list[Any]:
    is_table = hasattr(items, "columns")  # it would give its columns' names
    if is_table or isinstance(items, str | bytes | Set) or not isinstance(items, Iterable):
        raise invalid(where, f"must be a list or a mapping, not {type(items).__name__}.")
    return list(items)


def _label(label: object, where: str) -> str:
    if not isinstance(label, str) or not label.strip():
        raise invalid(where, f"a label must be some text, not {label!r}. In YAML, put numbers, yes and no in quotes.")
    return label
