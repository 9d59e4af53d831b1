"""Writes a plain value as the wire answer that a model would give for it."""

import dataclasses
import math
import numbers
import re
from collections.abc import Collection, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from systemone._datetime import dt
from systemone._extract.flat import field_value
from systemone._json import JsonObject, exact
from systemone._questions.box import BoxCoordinates
from systemone._questions.decisions import NONE_OF_THESE, NOT_STATED
from systemone._questions.options import label_of
from systemone._questions.spread import Distribution
from systemone._questions.taxonomy import label_for_itself
from systemone.testing._script import ABSENT, ForSubChoice

_PERCENTILES = 99  # an estimate's quantiles are the 1st to the 99th percentile
_IN_A_TAIL = 29  # of those, so many are written as the p10, and as many as the p90


class Impossible(Exception):
    """The question could not give this value. The message says what it can give."""


class Writer:
    """Has a method for each type. What the answer rules would catch is left to them."""

    def __init__(self, question: JsonObject, text: str, confidence: float) -> None:
        self._question = question
        self._text = text
        self._confidence = confidence

    def write(self, value: Any) -> JsonObject:
        kind = self._question["type"]
        fallback = self._extension if ":" in kind else self._value
        method = getattr(self, f"_{kind}_answer", fallback)
        if type(value).__module__ == "numpy":
            value = value.tolist()
        if value is ABSENT:
            value = self._least()
        return {"type": kind, **method(value)}

    def _least(self) -> Any:
        """Return the answer that says the least, for a question about something that is not there."""
        question = self._question
        if question["type"] == "choice":
            if _none_label(question["criteria"]) in question["criteria"]:
                return None
            return next(iter(question["criteria"]))
        if question["type"] == "forecast":
            return [question["min"]] * question["horizon"]
        if question["type"] in ("noul", "score"):
            return 0
        if question["type"] == "box":
            return BoxCoordinates(0, 0, 0, 0)
        return question.get("min")

    def _noul_answer(self, value: Any) -> JsonObject:
        if not isinstance(value, bool):
            return {"noul": _number(value, "True, False or the probability of yes")}
        if self._confidence <= 0.5:
            raise Impossible("True and False need a confidence above 0.5; or script the probability of yes")
        if value:
            return {"noul": self._confidence}
        return {"noul": round(1 - self._confidence, 12)}  # rounded, as the subtraction leaves noise in the last digits

    def _choice_answer(self, value: Any) -> JsonObject:
        labels = list(self._question["criteria"])
        if isinstance(value, BaseModel):
            value = type(value).__name__
        if isinstance(value, ForSubChoice):
            # A certain model never leaves the scripted path, so each of its finals must have the scripted step.
            is_scripted_final = value.is_final and value.value is not ABSENT
            cannot_have_strayed = value.level == 0 or self._confidence == 1
            is_on_path = is_scripted_final and cannot_have_strayed
            value = _step(value, labels)
            if value not in labels and is_on_path:
                raise Impossible("that is not among its options")
            if value not in labels:  # it is in another group, so the model has no favourite here
                return {"choice": labels[0], "confidence": 0, "probabilities": dict.fromkeys(labels, 1 / len(labels))}
        label = _none_label(labels) if value is None else label_of(value)
        if label not in labels:
            raise Impossible(f"its options are {labels}")
        doubt = (1 - self._confidence) / len(labels)
        probabilities = dict.fromkeys(labels, doubt)
        probabilities[label] = self._confidence + doubt
        return {"choice": label, "confidence": self._confidence, "probabilities": probabilities}

    def _score_answer(self, value: Any) -> JsonObject:
        levels = self._question["criteria"]
        score: float
        if value in levels:
            score = levels.index(value)
        else:
            score = _number(value, f"a number, or one of {levels}")
        if not 0 <= score <= len(levels) - 1:
            raise Impossible(f"its levels go from 0 to {len(levels) - 1}")
        return {
            "score": score,
            "confidence": self._confidence,
            "probabilities": {str(level): max(0, 1 - abs(score - level)) for level in range(len(levels))},
            "legend": {str(level): text for level, text in enumerate(levels)},
        }

    def _box_answer(self, value: Any) -> JsonObject:
        if not isinstance(value, BoxCoordinates | Mapping):
            raise Impossible("it gives so.BoxCoordinates")
        box = dict(value) if isinstance(value, Mapping) else vars(value)
        return {"box": box, "confidence": self._confidence}

    def _duration_answer(self, value: Any) -> JsonObject:
        unit = self._question.get("unit", "seconds")
        if isinstance(value, dt.timedelta):
            if unit in ("months", "years"):
                raise Impossible(f"{unit} have no fixed length, so script a number")
            value /= dt.timedelta(**{unit: 1})
        return {**self._value(value), "unit": unit}

    def _value(self, value: Any) -> JsonObject:
        if value is None:
            return {"value": None, "p_null": 1, "confidence": self._confidence}
        written = _scalar(value, self._question["type"])
        found = {"value": written, "guess": written, "span": self._span(written, 0)}
        return {**found, "p_null": 0, "confidence": self._confidence}

    def _list_answer(self, value: Any) -> JsonObject:
        if value is None:
            value = []
        items = value if isinstance(value, Set) else _items(value)
        written = [_scalar(item, self._question.get("items", "text")) for item in items]
        if isinstance(value, Set):
            # A set has no order, so its items take that of the text. Those that the text lacks come last.
            written.sort(key=lambda item: (self._span(item, 0) or [len(self._text)], item))
        spans = []
        position = 0
        for item in written:
            span = self._span(item, position)
            if span is None:
                span = self._span(item, 0)
            if span is not None:
                position = span[1]
            spans.append(span)
        return {"value": written, "spans": spans, "confidence": self._confidence}

    def _records_answer(self, value: Any) -> JsonObject:
        fields = self._question["fields"]
        if value is None:
            value = []
        rows = []
        spans = []
        position = 0
        for given in _items(value):
            row = _record(given, fields)
            row_spans: dict[str, list[int] | None] = dict.fromkeys(fields)
            for name, cell in row.items():
                if _has_place(cell, fields[name]):
                    row_spans[name] = self._span(cell, position)
            # The next row is looked for after this one.
            ends = [span[1] for span in row_spans.values() if span]
            position = max(ends, default=position)
            rows.append(row)
            spans.append(row_spans)
        confidences = [self._confidence] * len(rows)
        return {"value": rows, "property_spans": spans, "confidence": self._confidence, "confidences": confidences}

    def _estimate_answer(self, value: Any) -> JsonObject:
        answer = _distribution(value)
        if self._question.get("quantiles"):
            low = [answer["p10"]] * _IN_A_TAIL
            middle = [answer["median"]] * (_PERCENTILES - 2 * _IN_A_TAIL)
            high = [answer["p90"]] * _IN_A_TAIL
            answer["quantiles"] = low + middle + high
        return answer

    def _forecast_answer(self, value: Any) -> JsonObject:
        return {"steps": [_distribution(step) for step in _items(value)]}

    def _extension(self, value: Any) -> JsonObject:
        if not isinstance(value, BaseModel | Mapping):
            raise Impossible("it gives a mapping or a pydantic model")
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json", by_alias=True)
        return dict(value)

    def _span(self, value: str | float, start: int) -> list[int] | None:
        pattern = re.escape(value) if isinstance(value, str) else _number_pattern(value)
        found = re.compile(pattern).search(self._text, start)
        return list(found.span()) if found else None


def _none_label(labels: Collection[str]) -> str:
    if NOT_STATED in labels and NONE_OF_THESE not in labels:
        return NOT_STATED
    return NONE_OF_THESE


def _step(sub_choice: ForSubChoice, labels: list[str]) -> str | None:
    """Return the label that a scripted option or path has at a sub-choice's level."""
    if isinstance(sub_choice.value, list | tuple):
        if sub_choice.level == len(sub_choice.value) > 0:
            return label_for_itself(sub_choice.value[-1])
        if sub_choice.level < len(sub_choice.value):
            return str(sub_choice.value[sub_choice.level])
        return None
    if sub_choice.value is None or sub_choice.value is ABSENT:
        return _none_label(labels)
    if isinstance(sub_choice.value, BaseModel):  # a member of a union
        return type(sub_choice.value).__name__
    return label_of(sub_choice.value)


def _number_pattern(number: float) -> str:
    """Match a number with or without separators and trailing zeros, but not as part of a longer one."""
    digits = re.escape(f"{exact(number):,f}").replace(",", ",?")
    zeros = r"(\.0+)?" if isinstance(number, int) else "0*"
    return rf"(?<![\d.-])(?<!\d,){digits}{zeros}(?![.,]?\d)"


def _record(given: Any, fields: JsonObject) -> JsonObject:
    if dataclasses.is_dataclass(given):
        given = vars(given)
    if isinstance(given, Mapping):
        known = {name.partition(".")[0] for name in fields} | fields.keys()
        unknown = given.keys() - known
        is_row = not unknown
    else:
        is_row = isinstance(given, BaseModel)
    if not is_row:
        raise Impossible(f"each row is a mapping or a model with the fields {list(fields)}")
    row = {}
    cells = dict(given)
    for name, field in fields.items():
        cell: Any = cells[name] if name in cells else field_value(cells, name)
        if isinstance(cell, dt.timedelta):
            cell /= dt.timedelta(**{field.get("unit", "seconds"): 1})
        if cell is None or field["type"] == "noul":
            row[name] = cell
        elif field["type"] in ("choice", "pick"):
            row[name] = label_of(cell)
        else:
            row[name] = _scalar(cell, field["type"])
    return row


def _has_place(cell: object, field: JsonObject) -> bool:
    return cell is not None and field["type"] in ("text", "number")


def _items(value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise Impossible("it gives a list")
    return value


def _scalar(value: Any, kind: str) -> Any:
    if kind in ("number", "duration"):
        return _number(value, "a number")
    if kind != "text" and isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if not isinstance(value, str):
        raise Impossible(f"it gives a {'str' if kind == 'text' else kind}")
    return value


def _number(value: Any, expected: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise Impossible(f"it gives {expected}")
    number: Any = value
    if isinstance(number, numbers.Integral):
        return int(number)
    is_finite = math.isfinite(number)
    if is_finite and number == int(number):
        return int(number)
    fits_a_float = is_finite
    if is_finite and isinstance(number, Decimal):
        fits_a_float = exact(float(number)) == number
    if not fits_a_float:
        raise Impossible("a scripted number must be finite, and a fraction may have about 15 digits")
    return float(number)


def _distribution(value: Any) -> JsonObject:
    if isinstance(value, Distribution):
        fields = {name: getattr(value, name) for name in Distribution.__dataclass_fields__}
    elif isinstance(value, tuple) and len(value) == 3:
        p10, median, p90 = value
        fields = {"p10": p10, "median": median, "p90": p90, "value": median}
    else:
        fields = dict.fromkeys(("p10", "median", "p90", "value"), value)
    expected = "a number or a date, (p10, median, p90), or an so.Distribution"
    written: JsonObject = {}
    for name, point in fields.items():
        if isinstance(point, dt.date | str):
            written[name] = str(point)
        elif point is not None:
            written[name] = _number(point, expected)
    return written
