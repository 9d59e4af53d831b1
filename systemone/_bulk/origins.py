"""Remembers what each of `annotate`'s tables was asked, for as long as it lives. Not every frame has a place for it."""

import weakref
from collections.abc import Mapping

from systemone._json import JsonObject

_definitions: dict[int, Mapping[str, JsonObject | None]] = {}  # by column; `None` for one that differed by row


def remember_questions(table: object, definitions: Mapping[str, JsonObject | None]) -> None:
    _definitions[id(table)] = definitions
    weakref.finalize(table, _definitions.pop, id(table), None)


def questions_behind(table: object) -> Mapping[str, JsonObject | None]:
    return _definitions.get(id(table), {})
