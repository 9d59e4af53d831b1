"""Finds what a script says for a question."""

import enum
import re
from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import BaseModel

from systemone._extract.unions import MEMBER
from systemone._frozen import thaw
from systemone._json import JsonObject
from systemone._questions.base import brief
from systemone._questions.options import label_of
from systemone._strategies.rounds import SUB_CHOICE_MARK

Default: TypeAlias = Callable[[str, JsonObject, Any], object]

ABSENT = object()
"""Stands for a field of a nested model that was scripted as `None`."""


class _Missing(enum.Enum):
    MISSING = "MISSING"


MISSING = _Missing.MISSING
"""Script this for a question that the reply should leave unanswered, as a faulty server might."""

_SUB_CHOICE = re.compile(rf"(?s)(.+){SUB_CHOICE_MARK}(\d+)\.(final)?\d+")


@dataclass(frozen=True)
class ForSubChoice:
    """The script of a `Pick` or a `Taxonomy`, for one of the choices that it is asked as."""

    value: object
    level: int
    is_final: bool


class ScriptError(AssertionError):
    """The script cannot answer a question. It is no `SystemOneError`, so the code under test does not handle it."""


@dataclass(frozen=True)
class Scripted:
    """A scripted value with a confidence of its own.

    Attributes:
        value: What the question is answered with.
        confidence: How sure the model is of it, from 0 to 1.

    Example:
        FakeServer({"team": Scripted("billing", confidence=0.6)})
    """

    value: Any
    confidence: float


@dataclass
class Lookup:
    """Reads a script for one request. It follows the dots that `extract` puts in names."""

    script: dict[str, Any]
    confidence: float
    state: Any
    asked: Mapping[str, JsonObject]
    default: Default | None

    def find(self, name: str) -> Scripted:
        found = self._scripted(name)
        if found is not None:
            return found
        if self.default is not None:
            return self._resolved(self.default(name, thaw(self.asked[name]), self.state), self.confidence)
        sub_choice = _SUB_CHOICE.fullmatch(name)
        own_name = name if sub_choice is None else sub_choice[1]
        names = brief(list(self.script))
        raise ScriptError(f"No answer is scripted for {own_name!r}. Add it to answers=, which has {names}.")

    def _scripted(self, name: str) -> Scripted | None:
        found = self._within(self.script, name, 0, self.confidence)
        sub_choice = _SUB_CHOICE.fullmatch(name)
        if found is not None or sub_choice is None:
            return found
        whole_name, level, final_mark = sub_choice.groups()
        whole = self._scripted(whole_name)
        if whole is None or whole.value is MISSING:
            return whole
        return Scripted(ForSubChoice(whole.value, int(level), is_final=bool(final_mark)), whole.confidence)

    def _within(self, entries: dict[str, Any], name: str, start: int, confidence: float) -> Scripted | None:
        """Find the part of a name from `start` on, preferring the longest key."""
        for end in range(len(name), start, -1):
            ends_a_part = end == len(name) or name[end] == "."
            if ends_a_part and name[start:end] in entries:
                break
        else:
            return None
        entry = self._resolved(entries[name[start:end]], confidence)
        if end == len(name):
            return entry
        if isinstance(entry.value, Mapping | BaseModel):
            return self._within(entries_of(entry.value), name, end + 1, entry.confidence)
        if isinstance(entry.value, Set | list | tuple):
            return Scripted(name in self._members(name[:end], entry.value), entry.confidence)
        if entry.value is None:
            return Scripted(ABSENT, entry.confidence)
        return None

    def _members(self, field: str, members: Collection[Any]) -> list[str]:
        names = [f"{field}.{label_of(member)}" for member in members]
        for name in names:
            if name not in self.asked:
                raise ScriptError(f"The script for {field!r} has a member that was not asked about: {brief(name)}.")
        return names

    def _resolved(self, entry: Any, confidence: float) -> Scripted:
        if callable(entry):
            entry = entry(self.state)
        if isinstance(entry, Scripted):
            return entry
        return Scripted(entry, confidence)


def entries_for(script: Mapping[str, Any] | BaseModel, questions: Mapping[str, Any]) -> dict[str, Any]:
    """Return a whole script's entries. A model's own field may have the name of the question that picks a member."""
    entries = entries_of(script)
    if isinstance(script, BaseModel):
        members = questions.get(MEMBER, {}).get("criteria") or ()
        if type(script).__name__ in members:
            entries[MEMBER] = script
    return entries


def entries_of(script: Mapping[str, Any] | BaseModel) -> dict[str, Any]:
    """An instance also answers as a member of a union, whose fields are named after its class."""
    if isinstance(script, BaseModel):
        return {MEMBER: script, type(script).__name__: script, **dict(script)}
    return dict(script)
