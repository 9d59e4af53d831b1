"""Finds what a script says for a question."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from systemone.questions.base import brief
from systemone.questions.options import label_of

_UNSCRIPTED = object()


class ScriptError(AssertionError):
    """The script cannot answer a question. It is no `SystemOneError`, so the code under test does not handle it."""


@dataclass(frozen=True)
class Scripted:
    """A value with its own confidence: `Scripted(Team.BILLING, confidence=0.6)`."""

    value: Any
    confidence: float


def look_up(script: Any, name: str, state: Any, confidence: float) -> Scripted:
    found = _find(script, name, state, confidence)
    if found.value is _UNSCRIPTED:
        names = brief(list(dict(script)))
        raise ScriptError(f"No answer is scripted for {name!r}. Add it to answers=, which has {names}.")
    return found


def _find(script: Any, name: str, state: Any, confidence: float) -> Scripted:
    """Find a name as it stands, or follow the dots that `extract` puts in it."""
    entries = dict(script)
    if name in entries:
        return _resolved(entries[name], state, confidence)
    head, _, rest = name.partition(".")
    inner = _resolved(entries.get(head, _UNSCRIPTED), state, confidence)
    if isinstance(inner.value, Mapping | BaseModel):
        return _find(inner.value, rest, state, inner.confidence)
    if isinstance(inner.value, Set | list | tuple):
        return Scripted(rest in map(label_of, inner.value), inner.confidence)
    return inner if inner.value is None else Scripted(_UNSCRIPTED, confidence)


def _resolved(entry: Any, state: Any, confidence: float) -> Scripted:
    entry = entry(state) if callable(entry) else entry
    return entry if isinstance(entry, Scripted) else Scripted(entry, confidence)
