"""The columns that `annotate` adds. A column's type depends on its question alone, and never on the answers."""

import functools
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from systemone._datetime import dt
from systemone._extract.filling import Slot
from systemone._extract.flat import cell_of, field_type
from systemone._questions.base import PlainType, Question
from systemone._questions.decisions import Score, by_label
from systemone._response.claims import ORIGINS, cell_for
from systemone._response.origin import Origin
from systemone._response.replies import Reply
from systemone._runs.outcome import Outcome
from systemone._runs.rows import Asked

SUFFIXES = ("_utc", "_p", "_level", "_p10", "_p90", "_confidence", "_probabilities", "_p_null", "_span", "_answered_by")
"""Of the columns that may stand beside a question's own."""

_SPAN: PlainType = {"start": int, "end": int, "text": str}


@dataclass(frozen=True)
class Column:
    """A column that `annotate` adds, and how its cell is read from a row's outcome."""

    name: str
    type: PlainType
    read: Callable[[Outcome[Any]], object]
    is_usage: bool = False  # it is filled for a failed row too, and is 0 for a repeated one


def answer_columns(asked: Asked, include: Collection[str], *, same_options: bool) -> list[Column]:
    """Return the columns of each question, or of each field of a model."""
    questions = asked.questions.questions
    columns: list[Column] = []
    if asked.form is None:
        for name, question in questions.items():
            columns += _value_columns(name, question.plain_type, _of_answer(name, question.plain_value))
            columns += _evidence_columns(name, questions, include, same_options, None)
        return columns
    for slot in asked.form.leaves:
        columns += _value_columns(slot.path, field_type(slot, questions), _of_field(slot))
        for name in slot.members or [slot.path]:
            columns += _evidence_columns(name, questions, include, same_options, slot)
    return columns


def row_columns(include: Collection[str], allow_truncation: bool) -> list[Column]:
    """Return the columns that are about a row as a whole."""
    columns = []
    if "model" in include:
        columns.append(Column("model", str, _models))
    if "usage" in include:
        columns.append(Column("input_tokens", int, _total(lambda reply: reply.usage.input_tokens), is_usage=True))
        columns.append(Column("output_tokens", int, _total(lambda reply: reply.usage.output_tokens), is_usage=True))
        columns.append(Column("cost", float, _total(lambda reply: reply.usage.cost), is_usage=True))
    if "notes" in include:
        columns.append(Column("notes", str, lambda outcome: "; ".join(map(str, outcome.response.violations)) or None))
    if allow_truncation:
        columns.append(Column("truncated", bool, lambda outcome: outcome.response.truncated))
    columns.append(Column("answered_by", str, _everyone))
    columns.append(Column(ORIGINS, str, _origins))
    return columns


def _of_answer(name: str, read: Callable[[Any], object]) -> Callable[[Outcome[Any]], object]:
    def read_if_asked(outcome: Outcome[Any]) -> object:
        answer = outcome.response._by_name.get(name)
        return None if answer is None else read(answer)

    return read_if_asked


def _of_field(slot: Slot) -> Callable[[Outcome[Any]], object]:
    return lambda outcome: cell_of(slot, outcome.value, outcome.response)


def _value_columns(name: str, kind: PlainType, read: Callable[[Outcome[Any]], Any]) -> list[Column]:
    if kind is not dt.datetime:
        return [Column(name, kind, read)]

    # No timestamp type holds moments both with and without an offset, and giving one a zone would invent it.
    def as_written(outcome: Outcome[Any]) -> dt.datetime | None:
        moment: dt.datetime | None = read(outcome)
        if moment is None:
            return None
        return moment.replace(tzinfo=None)

    def in_utc(outcome: Outcome[Any]) -> dt.datetime | None:
        moment: dt.datetime | None = read(outcome)
        if moment is None or not moment.tzinfo:
            return None
        return moment.astimezone(dt.UTC)

    return [Column(name, dt.datetime, as_written), Column(f"{name}_utc", dt.timezone, in_utc)]


def _evidence_columns(
    name: str, questions: Mapping[str, Question[Any]], include: Collection[str], same_options: bool, slot: Slot | None
) -> list[Column]:
    question = questions[name]
    traits = question.traits
    columns = []

    def sureness(outcome: Outcome[Any]) -> float | None:
        """A null has none, nor has a field that the answer did not fill."""
        response = outcome.response
        answer = response._by_name.get(name)
        if answer is None or answer.value is None:
            return None
        if slot and cell_of(slot, outcome.value, response) is None:
            return None
        return answer.sureness

    def add(suffix: str, kind: PlainType, read: Callable[[Any], object]) -> None:
        columns.append(Column(f"{name}_{suffix}", kind, _of_answer(name, read)))

    if traits.p_yes:
        add("p", float, lambda answer: getattr(answer, "noul", None))  # one that was read from a PDF has none
    if isinstance(question, Score) and f"{name}_level" not in questions:  # a question keeps the column of its name
        add("level", int, operator.attrgetter("level"))
    if traits.interval:
        add("p10", question.plain_type, operator.attrgetter("p10"))
        add("p90", question.plain_type, operator.attrgetter("p90"))
    if traits.confidence:
        columns.append(Column(f"{name}_confidence", float, sureness))
    if traits.probabilities and "probabilities" in include:
        labels = question.probability_labels if same_options else None
        if labels is None:
            add("probabilities", [{"option": str, "probability": float}], _ranked)
        else:
            add("probabilities", dict.fromkeys(labels, float), by_label)
    if traits.p_null and "p_null" in include:
        add("p_null", float, operator.attrgetter("p_null"))
    if traits.span and "span" in include:
        add("span", _SPAN, lambda answer: None if answer.value is None else answer.span)
    if traits.spans and "span" in include:
        row_type = dict.fromkeys(question.wire.get("fields", ()), _SPAN)
        add("span", [row_type if traits.rows else _SPAN], operator.attrgetter("spans"))
    if "answered_by" in include:
        columns.append(Column(f"{name}_answered_by", str, functools.partial(_who, name)))
    return columns


def _ranked(answer: Any) -> list[dict[str, object]]:
    ranked = sorted(by_label(answer).items(), key=lambda item: -item[1])
    return [{"option": label, "probability": probability} for label, probability in ranked]


def _who(name: str, outcome: Outcome[Any]) -> str | None:
    if name in outcome.response:
        return outcome.response._origins[name].answered_by
    return None


def _everyone(outcome: Outcome[Any]) -> str | None:
    return _joined(tuple(outcome.response._origins.values()))


@functools.lru_cache(maxsize=64)  # so that the rows of a long table share one text
def _joined(origins: tuple[Origin, ...]) -> str | None:
    return ", ".join(dict.fromkeys(origin.answered_by for origin in origins)) or None


def _origins(outcome: Outcome[Any]) -> str:
    return cell_for(outcome.response._claims())


def _models(outcome: Outcome[Any]) -> str | None:
    response = outcome.response
    models = (response.reply_for(name).model for name in response)
    distinct = dict.fromkeys(filter(None, models))
    return ", ".join(distinct) or None


def _total(amount: Callable[[Reply], Any]) -> Callable[[Outcome[Any]], object]:
    def read(outcome: Outcome[Any]) -> object:
        amounts = [amount(reply) for reply in outcome.replies]
        return None if None in amounts else sum(amounts)

    return read
