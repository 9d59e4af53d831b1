"""Taxonomy: a path through a tree of categories."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from systemone._content.encoding import MAX_DEPTH, Content, refuse_endless
from systemone._json import JsonObject
from systemone._questions.base import BaseAnswer, PlainType, Question, Setting, Traits, brief
from systemone._questions.check import Check
from systemone._questions.options import refuse_labelled_series
from systemone._wire import models
from systemone._wire.base import Array, Object, WireModel
from systemone.errors import invalid

_DEEPEST = MAX_DEPTH // 2
# This finds what stands between the levels of a path that is written as one string, such as "Pets > Dogs".
_SEPARATOR = re.compile(r"(?<=\S)( *(?:->|::|[>/|:\\\t\u2192\u00bb\u203a]) *)(?=\S)")
ITSELF = ""  # the key, beside its children, of a category that can be the answer too


def label_for_itself(category: str) -> str:
    """Return the option that ends a path at a category with others below it."""
    return f"{category} (other)"


# A taxonomy is never sent. These two models are the forms in which it and its answer are stored.
class _TaxonomyQuestion(models.CoreQuestion):
    type: Literal["taxonomy"]
    criteria: Annotated[Object[Any], Field(min_length=1)]
    beam: Annotated[int, Field(ge=1)] = 3


class _TaxonomyAnswer(WireModel):
    value: Array[str]
    confidences: Array[models.Probability]


@dataclass(frozen=True, repr=False, init=False)
class TaxonomyAnswer(BaseAnswer):
    """The answer to a `Taxonomy`.

    Attributes:
        value: The path from the top of the tree to a leaf, or to a category that was listed as a path itself.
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
        # Rounding removes the noise that multiplying floats leaves.
        sure_levels = sum(round(level, 12) >= confidence for level in self.confidences)
        return self.value[:sure_levels]


class Taxonomy(Question[TaxonomyAnswer]):
    """Find the state's place in a tree of categories. It is asked level by level.

    Args:
        instructions: The question. If you leave it out, its name is asked.
        criteria: A list of paths, each of which can be the answer; or a nested mapping, whose leaves are lists of
            labels, descriptions or `None`. A label may repeat under different parents.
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
        refuse_endless(criteria, "criteria")
        tree = _tree(criteria, "criteria", 0)
        tree.pop(ITSELF, None)  # A blank row adds this key at the top, where it is no category.
        self._define(instructions=instructions, criteria=tree, beam=beam)

    @property
    def plain_type(self) -> PlainType:
        return [str]

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> TaxonomyAnswer:
        answer = check.parse(_TaxonomyAnswer, data)
        node: object = self.criteria
        for label in answer.value:
            if not isinstance(node, Mapping) or label not in node or label == ITSELF:
                raise check.fatal("choice-offered", ".value", "is not a path of the tree")
            node = node[label]
        stops_early = isinstance(node, Mapping) and ITSELF not in node
        if stops_early or len(answer.confidences) != len(answer.value):
            raise check.fatal("choice-offered", ".value", "is not a whole path, with a confidence for each level")
        return TaxonomyAnswer._of(raw, tuple(answer.value), answer.confidences[-1], tuple(answer.confidences))


def _tree(given: object, where: str, depth: int) -> JsonObject:
    tree: JsonObject = {}
    if isinstance(given, Mapping):
        _add_mapping(tree, given, where, depth)
        return tree
    for index, entry in enumerate(_in_order(given, where)):
        place = f"{where}[{index}]"
        if isinstance(entry, Mapping):
            # With other than one key, it is more likely a table's row than YAML's `- Pets: [Dogs]`.
            if len(entry) != 1:
                problem = "a mapping in a list must have one label, with what is below it. Give a path as a list."
                raise invalid(place, problem)
            _add_mapping(tree, entry, place, depth)
            continue
        if isinstance(entry, str) and depth == 0:
            _refuse_joined_path(entry, place)
        if isinstance(entry, str) or not isinstance(entry, Iterable):
            cells = [entry]
        else:
            cells = _in_order(entry, place)
        _add(tree, _path(cells, place), None, place)
    return tree


def _refuse_joined_path(entry: str, where: str) -> None:
    separator = _SEPARATOR.search(entry)
    if separator:
        advice = f"Split each line, as in line.split({separator[1]!r}). If it is one label, put it in a tuple."
        raise invalid(where, f"{entry[:80]!r} looks like a whole path. {advice}")


def _add_mapping(tree: JsonObject, given: Mapping[Any, Any], where: str, depth: int) -> None:
    for key, below in given.items():
        is_leaf = below is None or isinstance(below, str)
        if depth > 0 and key == ITSELF and is_leaf:
            tree[ITSELF] = below
            continue
        if isinstance(key, tuple):
            path = _path(list(key), where)
        else:
            path = [_label(key, where)]
        if depth + len(path) > _DEEPEST:
            raise invalid("criteria", f"is more than {_DEEPEST} levels deep.")
        if not is_leaf:
            below = _tree(below, f"{where}.{key}", depth + len(path))
            has_no_children = below.keys() <= {ITSELF}
            if has_no_children:
                below = below.get(ITSELF)
        _add(tree, path, below, where)


def _add(tree: JsonObject, path: list[str], below: object, where: str) -> None:
    """Put a description, or a subtree, at the end of a path."""
    *parents, last = path or [ITSELF]
    for label in parents:
        if label not in tree:
            tree[label] = {}
        elif not isinstance(tree[label], dict):
            # A leaf that gains children can still be the answer itself.
            tree[label] = {ITSELF: tree[label]}
        tree = tree[label]
    there = tree.get(last)
    if isinstance(there, dict) and isinstance(below, dict):
        raise invalid(where, f"{last!r} is there twice. Put all that is below it in one place.")
    if isinstance(there, dict):
        there.setdefault(ITSELF, below)
    elif isinstance(below, dict) and last in tree:
        tree[last] = {ITSELF: there, **below}
    else:
        tree[last] = below or there


def _path(cells: list[object], where: str) -> list[str]:
    """Return a row's labels. A sheet has blank cells after a short path."""
    while cells and _is_blank(cells[-1]):
        cells.pop()
    if any(map(_is_blank, cells)):
        raise invalid(where, "has a blank before a label. Fill in every level, even if it repeats the row above.")
    return [_label(cell, where).strip() for cell in cells]


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or str(cell) in ("nan", "<NA>")  # This is how pandas prints an empty cell.


def _in_order(items: object, where: str) -> list[Any]:
    refuse_labelled_series(items, where, may_be_groups=True)
    if hasattr(items, "columns"):  # it would give its columns' names
        raise invalid(where, f"is a {type(items).__name__}. Pass its rows, as with .values.tolist() or .rows().")
    if isinstance(items, str | bytes | Set) or not isinstance(items, Iterable):
        raise invalid(where, f"must be a list or a mapping, not {type(items).__name__}.")
    return list(items)


def _label(label: object, where: str) -> str:
    if isinstance(label, bool | int | float):
        raise invalid(where, f"a label must be some text, not {label}. Put it in quotes, or leave out a column of ids.")
    if not isinstance(label, str) or not label.strip():
        raise invalid(where, f"a label must be some text, not {brief(label)}.")
    return label
