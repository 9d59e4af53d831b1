"""The typed columns that each question becomes. They are built in Arrow, which every kind of frame can take."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from systemone._questions.base import Places, PlainType, Question

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    dt.date: pa.date32(),
    dt.time: pa.time64("us"),
    dt.datetime: pa.timestamp("us"),
}


@dataclass(frozen=True)
class Column:
    name: str
    question: str
    type: Any
    read: Callable[[Any], Any]

    def cell(self, answer: Any) -> Any:
        """Return an answer's cell. One that does not fit raises here, where it spoils only its row."""
        value = self.read(answer)
        pa.scalar(value, self.type)
        return value

    def array(self, cells: list[Any]) -> Any:
        if self.type != _TYPES[dt.datetime] or not any(cell and cell.tzinfo for cell in cells):
            return pa.array(cells, self.type)
        if all(cell is None or cell.tzinfo for cell in cells):
            return pa.array(cells, pa.timestamp("us", "UTC"))
        # No timestamp type holds both kinds, and giving the naive ones a zone would invent it.
        return pa.array([cell and cell.isoformat() for cell in cells], pa.string())


def columns_for(name: str, question: Question[Any], prefix: str) -> list[Column]:
    def column(suffix: str, kind: Any, read: Callable[[Any], Any]) -> Column:
        return Column(prefix + name + suffix, name, kind, read)

    kind = _arrow_type(question.plain_type)
    columns = [column("", kind, question.plain_value)]
    if question.traits.p_yes:
        columns.append(column("_p", pa.float64(), lambda answer: answer.noul))
    if question.traits.interval:
        columns.append(column("_p10", kind, lambda answer: answer.p10))
        columns.append(column("_p90", kind, lambda answer: answer.p90))
    if question.traits.confidence:
        columns.append(column("_confidence", pa.float64(), lambda answer: answer.confidence))
    return columns


def _arrow_type(kind: PlainType) -> Any:
    if isinstance(kind, Places):
        return pa.decimal128(38, kind.decimals)
    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct([(name, _arrow_type(field)) for name, field in kind.items()])
    return _TYPES[kind]
