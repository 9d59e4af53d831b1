"""For each type of question, how a label and an answer are brought to one form, in which they can be compared."""

import datetime as dt
import enum
import functools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from systemone._evaluation.written import as_date, as_flag, as_moment, as_number, as_text, as_time
from systemone._extract.flat import field_value
from systemone._questions.amounts import Duration
from systemone._questions.base import Question, brief
from systemone._questions.decisions import OptionQuestion, Score
from systemone._questions.lists import List
from systemone._questions.options import label_of
from systemone._questions.records import Records
from systemone._questions.taxonomy import ITSELF, Taxonomy

Reader: TypeAlias = Callable[[Any], Hashable]
"""Raises `ValueError` with what is wrong, in words that can follow the label."""

_READERS: dict[object, Reader] = {
    bool: as_flag,
    str: as_text,
    dt.date: as_date,
    dt.time: as_time,
    dt.datetime: as_moment,
}
_BETWEEN_LEVELS = re.compile(r" ?(?:->|::|[>/|:\u2192\u00bb\u203a]) ?")


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_same(label: object, value: object) -> bool:
    if isinstance(label, dt.datetime) and isinstance(value, dt.datetime) and label.tzinfo is None:
        return label == value.replace(tzinfo=None)  # a label without an offset is the time as written
    return label == value


def reader_of(question: Question[Any]) -> Reader | None:
    """Return `None` for a type that labels cannot judge."""
    if isinstance(question, OptionQuestion):
        return _option_reader(question.options)
    if isinstance(question, Taxonomy):
        return _path_reader(question)
    if isinstance(question, Score):
        levels = [(as_text(text), level) for level, text in enumerate(question.criteria)]
        if any(text.isdigit() for text, _ in levels):  # such as stars from 1, which positions from 0 would shift
            return _Spellings(levels).read
        return _Spellings(levels, [(str(level), level) for _, level in levels]).read
    if isinstance(question, Records):
        return functools.partial(_items, functools.partial(_record, question))
    if isinstance(question, List):
        item = {"text": as_text, "date": as_date}.get(question.items, _number_reader(question))
        return functools.partial(_items, item, may_hold_commas=question.items == "text")
    if isinstance(question, Duration):
        return functools.partial(_length, question)
    if question.value_type in (int, float, Decimal):
        return _number_reader(question)
    return _READERS.get(question.value_type)


def set_reader(members: Iterable[object]) -> Reader:
    return functools.partial(_items, _option_reader({label_of(member): member for member in members}), splits=",;|\n")


class _Spellings:
    """Finds what a text stands for. Each list of spellings is tried only if those before it do not have the text."""

    def __init__(self, *lists: Iterable[tuple[str, Hashable]]) -> None:
        self._meanings: dict[str, list[Hashable]] = {}
        for spellings in reversed(lists):
            meanings = defaultdict(list)
            for text, meaning in spellings:
                meanings[text].append(meaning)
            self._meanings |= meanings

    def read(self, cell: object) -> Hashable:
        meanings = self._meanings.get(as_text(cell), [])
        if len(meanings) > 1:
            raise ValueError(f"could be any of {brief(meanings)}")
        if not meanings:
            raise ValueError(f"is not one of {brief(list(dict.fromkeys(one[0] for one in self._meanings.values())))}")
        return meanings[0]


def _option_reader(options: Mapping[str, object]) -> Reader:
    spellings = _Spellings(
        [(as_text(label), label) for label in options],
        [(as_text(option.name), label) for label, option in options.items() if isinstance(option, enum.Enum)],
        [(as_text(option.value), label) for label, option in options.items() if isinstance(option, enum.Enum)],
    )
    is_yes_or_no = any(isinstance(option, bool) for option in options.values())
    none = next((label for label, option in options.items() if option is None), None)

    def read(cell: object) -> Hashable:
        if cell is None:
            return none
        if (label := label_of(cell).strip()) in options:
            return label
        if is_yes_or_no and as_text(cell) != none:
            return str(as_flag(cell))
        return spellings.read(cell)

    return read


def _path_reader(question: Taxonomy) -> Reader:
    def joined(cell: Any) -> str:
        return _BETWEEN_LEVELS.sub(">", as_text(cell if isinstance(cell, str) else ">".join(map(str, cell))))

    paths = list(_paths(question.criteria, ()))
    known = set(paths)
    spellings = _Spellings(
        [(joined(path), " > ".join(path)) for path in paths], [(joined(path[-1]), " > ".join(path)) for path in paths]
    )

    def read(cell: object) -> Hashable:
        if isinstance(cell, tuple) and cell in known:
            return " > ".join(cell)
        return spellings.read(joined(cell if isinstance(cell, Iterable) else as_text(cell)))

    return read


def _paths(tree: Mapping[str, object], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for label, below in tree.items():
        if label == ITSELF:
            yield above
        elif isinstance(below, Mapping):
            yield from _paths(below, (*above, label))
        else:
            yield (*above, label)


def _number_reader(question: Question[Any]) -> Reader:
    return functools.partial(as_number, places=0 if question.value_type is int else question.wire.get("decimals"))


def _length(question: Duration[Any], cell: object) -> Hashable:
    unit = str(question.unit)
    if isinstance(cell, dt.timedelta) and unit not in ("months", "years"):
        return as_number(cell / dt.timedelta(**{unit: 1}))
    match = re.fullmatch(rf"([-\d.,' ]+?) ?(?:{unit}?)?", as_text(cell))
    if match is None:
        raise ValueError(f"is not a number of {unit}")
    return _number_reader(question)(match[1])


def _items(read: Reader, cell: Any, splits: str = ";|\n", may_hold_commas: bool = False) -> Hashable:
    """Return the items with how often each comes, since their order is no part of being right."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            raise ValueError("is not a JSON list") from None
    elif isinstance(cell, str):
        parts = re.split(f"[{splits}]", cell)
        if may_hold_commas and len(parts) == 1 and "," in cell:
            raise ValueError("may be one item or several. End each item with a semicolon")
        cell = parts
    items = cell if isinstance(cell, Iterable) else [cell]
    return frozenset(Counter(read(item) for item in items if not is_blank(item)).items()) or None


def _record(question: Records, row: object) -> Hashable:
    outermost = {name.partition(".")[0] for name in question.fields}
    if not (isinstance(row, Mapping) or hasattr(row, min(outermost))) or (
        isinstance(row, Mapping) and not row.keys() <= outermost | question.fields.keys()
    ):
        raise ValueError(f"is not a list of records with the fields {brief(list(question.fields))}")
    cells = []
    for name, field in question.fields.items():
        cell = row[name] if isinstance(row, Mapping) and name in row else field_value(row, name)
        cells.append(None if is_blank(cell) else (reader_of(field) or as_text)(cell))
    return tuple(cells)
