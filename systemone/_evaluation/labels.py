"""For each type of question, how a label and an answer are brought to one form, in which they can be compared."""

import enum
import functools
import itertools
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from systemone._datetime import dt
from systemone._evaluation.saved_lists import as_items
from systemone._evaluation.written import as_date, as_flag, as_moment, as_number, as_text, as_time
from systemone._questions.amounts import Duration
from systemone._questions.base import Question, brief
from systemone._questions.decisions import OptionQuestion, Score
from systemone._questions.lists import List
from systemone._questions.options import label_of
from systemone._questions.taxonomy import ITSELF, Taxonomy
from systemone.errors import invalid

LabelReader: TypeAlias = Callable[[Any], Hashable]
"""Raises `ValueError` with what is wrong, in words that can follow the label."""

_READERS: dict[object, LabelReader] = {
    bool: as_flag,
    str: lambda cell: as_text(_one_value(cell)),
    dt.date: as_date,
    dt.time: as_time,
    dt.datetime: as_moment,
}
_MOST_NAMED = 10
_BETWEEN_LEVELS = re.compile(r" ?(?:->|::|[>/|:\u2192\u00bb\u203a]) ?")


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return is_missing(cell)


def is_missing(cell: object) -> bool:
    """Within a list or a record, pandas' marks for a missing value come as they are."""
    if isinstance(cell, float):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_same(label: object, value: object) -> bool:
    if isinstance(label, dt.datetime) and isinstance(value, dt.datetime) and label.tzinfo is None:
        return label == value.replace(tzinfo=None)  # a label without an offset is the time as written
    return label == value


# For each type of item, the characters that may stand either between two items or inside one.
_MAY_PART_ITEMS = {"text": ",|", "number": ",", "date": ""}


def reader_of(question: Question[Any]) -> LabelReader | None:
    """Return `None` for a type that labels cannot judge."""
    if isinstance(question, OptionQuestion):
        return _option_reader(question.options)
    if isinstance(question, Taxonomy):
        return _path_reader(question)
    if isinstance(question, Score):
        return _level_reader(question)
    if isinstance(question, List):
        item = {"text": as_text, "date": as_date}.get(question.items, _number_reader(question))
        return functools.partial(_items, item, doubtful=_MAY_PART_ITEMS[question.items])
    if isinstance(question, Duration):
        return functools.partial(_length, question)
    if question.value_type in (int, float, Decimal):
        return _number_reader(question)
    return _READERS.get(question.value_type)


class BadLabels:
    """Collects the labels that cannot be read, so that one refusal names them all, or as many as fit."""

    def __init__(self) -> None:
        self._count = 0
        self._param = ""
        self._named: list[str] = []

    def read(self, read: LabelReader, cell: object, param: str, column: Hashable, row: int) -> Hashable:
        try:
            return read(cell)
        except ValueError as error:
            problem = str(error)
        except (TypeError, ArithmeticError, AttributeError):
            problem = f"is a {type(cell).__name__}, which cannot be read as a label"
        self._count += 1
        self._param = self._param or param
        if len(self._named) < _MOST_NAMED:
            self._named.append(f"{brief(cell)}, in row {row} (counting from 0) of the column {column!r}, {problem}.")
        return None

    def refuse_any(self) -> None:
        if self._count > len(self._named):
            self._named.append(f"{self._count - len(self._named):,} more cannot be read either.")
        if self._count:
            raise invalid(self._param, " ".join(self._named))


def set_reader(members: Iterable[object]) -> LabelReader:
    return functools.partial(_items, _option_reader({label_of(member): member for member in members}), splits=",;|\n")


class _Spellings:
    """Finds what a text stands for. Each list of spellings is tried only if those before it do not have the text."""

    def __init__(self, *lists: Sequence[tuple[str, Hashable]]) -> None:
        self._first_spellings = [text for text, _ in lists[0]]
        self._meanings: dict[str, list[Hashable]] = {}
        for spellings in reversed(lists):
            meanings = defaultdict(list)
            for text, meaning in spellings:
                meanings[text].append(meaning)
            self._meanings |= meanings

    def read(self, cell: object) -> Hashable:
        text = as_text(cell)
        meanings = self._meanings.get(text)
        if not meanings:
            # A column of whole numbers that has an empty cell is saved with decimals.
            without_decimals = re.sub(r"^(\d+)\.0+$", r"\1", text)
            meanings = self._meanings.get(without_decimals, [])
        if len(meanings) > 1:
            raise ValueError(f"could be any of {brief(meanings)}")
        if not meanings:
            raise ValueError(f"is not one of {brief(self._first_spellings)}")
        return meanings[0]


def _one_value(cell: object) -> object:
    is_saved_list = isinstance(cell, str) and re.fullmatch(r"""\[['"].*['"]\]""", cell.strip(), re.DOTALL)
    if is_saved_list or (isinstance(cell, Iterable) and not isinstance(cell, str | bytes)):
        raise ValueError("is a list, and the question has one text for its answer")
    return cell


def _level_reader(question: Score) -> LabelReader:
    """A level is its text, or a number. That is its position from 0, unless the levels have numbers of their own."""
    levels = [(as_text(text), level) for level, text in enumerate(question.criteria)]
    numerals = [re.findall(r"-?\d+", text) for text, _ in levels]
    firsts = [int(found[0]) for found in numerals if found]
    steps = {later - earlier for earlier, later in itertools.pairwise(firsts)}
    is_numbered_in_order = len(firsts) == len(levels) and steps in ({1}, {-1})  # such as stars from 1
    if is_numbered_in_order:
        return _Spellings(levels, [(str(number), level) for level, number in enumerate(firsts)]).read
    # If a level's text has a small number that is not its position, a label could count by either.
    small = {str(number) for number in range(len(levels) + 1)}
    has_other_count = any(small.intersection(found) - {str(level)} for level, found in enumerate(numerals))
    if has_other_count or any(text[:1].isdigit() for text, _ in levels):
        return _Spellings(levels).read
    return _Spellings(levels, [(str(level), level) for _, level in levels]).read


def _option_reader(options: Mapping[str, object]) -> LabelReader:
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
        label = label_of(cell).strip()
        if label in options:
            return sys.intern(label)  # so that a long table's rows share it
        if is_yes_or_no and as_text(cell) != none:
            return str(as_flag(cell))
        return spellings.read(cell)

    return read


def _path_reader(question: Taxonomy) -> LabelReader:
    def joined(cell: Any) -> str:
        if not isinstance(cell, str):
            cell = ">".join(map(str, cell))
        return _BETWEEN_LEVELS.sub(">", as_text(cell))

    paths = list(_paths(question.criteria, ()))
    known = set(paths)
    whole_paths = [(joined(path), " > ".join(path)) for path in paths]
    last_levels = [(joined(path[-1]), " > ".join(path)) for path in paths]
    spellings = _Spellings(whole_paths, last_levels)

    def read(cell: object) -> Hashable:
        if isinstance(cell, tuple) and cell in known:
            return " > ".join(cell)
        if not isinstance(cell, Iterable):
            cell = as_text(cell)
        return spellings.read(joined(cell))

    return read


def _paths(tree: Mapping[str, object], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for label, below in tree.items():
        if label == ITSELF:
            yield above
        elif isinstance(below, Mapping):
            yield from _paths(below, (*above, label))
        else:
            yield (*above, label)


def _number_reader(question: Question[Any]) -> LabelReader:
    if question.value_type is int:
        return functools.partial(as_number, places=0)
    if question.value_type is float:  # a label may have more digits than the answer keeps
        return lambda cell: as_number(float(as_number(cell)))
    return functools.partial(as_number, places=question.wire.get("decimals"))


def _length(question: Duration[Any], cell: object) -> Hashable:
    unit = str(question.unit)
    if isinstance(cell, dt.timedelta) and unit not in ("months", "years"):
        return as_number(cell / dt.timedelta(**{unit: 1}))
    match = re.fullmatch(rf"([-\d.,' ]+?) ?(?:{unit}?)?", as_text(cell))
    if match is None:
        raise ValueError(f"is not a number of {unit}")
    return _number_reader(question)(match[1])


def _items(read: LabelReader, cell: Any, splits: str = ";|\n", doubtful: str = "") -> Hashable:
    """Return the items with how often each comes, since their order is no part of being right."""
    counts = Counter(map(read, items_in(cell, splits, doubtful)))
    if not counts:
        return None
    return frozenset(counts.items())


def items_in(cell: Any, splits: str = ";|\n", doubtful: str = "") -> list[object]:
    """The `doubtful` characters may stand between items, or inside one."""
    if isinstance(cell, str):
        saved = as_items(cell)
        if saved is not None:
            cell = saved
        else:
            separators = "".join(mark for mark in splits if mark not in doubtful)
            cell = re.split(f"[{separators}]", cell)
            if len(cell) == 1 and any(mark in cell[0] for mark in doubtful):
                raise ValueError("may be one item or several. End each item with a semicolon")
    items = cell if isinstance(cell, Iterable) else [cell]
    return [item for item in items if not is_blank(item)]
