"""Merges the answers about a text's windows into answers about the whole text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from systemone._json import JsonObject
from systemone._printable import printable
from systemone._questions.base import Question
from systemone._questions.check import Check, Span, Violation, nearest_occurrence
from systemone._questions.lists import ListAnswer
from systemone._questions.values import ValueAnswer
from systemone._response.replies import Finding, Result, any_truncated

_NEAR_A_CUT = 32  # characters, since a model may leave out the stump of a word
_MOST_RIVALS_NAMED = 5


@dataclass(slots=True)
class WindowResult:
    """What was answered about one window."""

    place: range
    result: Result


@dataclass(slots=True, eq=False)
class _Item:
    """A value that a window gave, with its place in the whole text if that is known."""

    value: object
    written: object  # its JSON
    place: range | None


def can_merge(question: Question[Any]) -> bool:
    return question.traits.p_yes or question.traits.p_null or (question.traits.spans and not question.traits.rows)


def merge(
    name: str,
    question: Question[Any],
    text: str,
    seen: Sequence[WindowResult],
    overlaps: Mapping[int, WindowResult],
    notes: list[Violation],
) -> Finding:
    findings = [window.result.findings[name] for window in seen]
    if question.traits.p_yes:
        window = max(seen, key=lambda window: window.result.findings[name].wire["noul"])
        source = window.result.findings[name]
        wire = {**source.wire, "window": _offsets(window.place)}
    elif question.traits.p_null:
        source, wire = _merge_values(name, text, seen, notes)
    else:
        source = min(findings, key=lambda finding: finding.wire["confidence"])
        wire = {**_merge_lists(name, text, seen, overlaps), "confidence": source.wire["confidence"]}
    answer = question.read(wire, wire, Check(text))  # each window has passed the rules already
    return Finding(answer, wire, source.reply, text, any_truncated(finding.truncated for finding in findings))


@dataclass(slots=True)
class _Candidate:
    """One window's answer to a question about one value."""

    finding: Finding
    answer: ValueAnswer[Any]
    place: range | None
    window: range

    def is_cut_short_of(self, other: "_Candidate") -> bool:
        """Return whether it ends at its window's edge, in the midst of what another window read whole."""
        part, whole = self.place, other.place
        if part is None or whole is None or not whole.start <= part.start <= part.stop <= whole.stop:
            return False
        is_cut_before = whole.start < self.window.start > part.start - _NEAR_A_CUT
        return is_cut_before or whole.stop > self.window.stop < part.stop + _NEAR_A_CUT

    def __str__(self) -> str:
        where = "" if self.place is None else f" at {self.place.start}-{self.place.stop}"
        return f"{str(self.answer.value)[:60]}{where} ({self.answer.sureness:.2f})"


def _merge_values(
    name: str, text: str, seen: Sequence[WindowResult], notes: list[Violation]
) -> tuple[Finding, JsonObject]:
    candidates = []
    for window in seen:
        finding = window.result.findings[name]
        assert isinstance(finding.answer, ValueAnswer)
        candidates.append(_Candidate(finding, finding.answer, _place(finding.answer.span, text, window), window.place))
    found = [one for one in candidates if one.answer.value is not None]
    whole = [one for one in found if not any(one.is_cut_short_of(other) for other in found)]
    by_value: dict[object, _Candidate] = {}
    for one in sorted(whole, key=lambda one: (-one.answer.sureness, one.place is None)):
        by_value.setdefault(one.answer.value, one)
    best, *rivals = by_value.values() or [min(candidates, key=lambda one: one.answer.sureness)]
    wire = {**best.finding.wire, "span": _offsets(best.place)}
    if rivals:
        total = sum(one.answer.sureness for one in (best, *rivals))
        wire["confidence"] *= best.answer.sureness / total if total else 0
        wire["rivals"] = [
            {"value": one.finding.wire["value"], "span": _offsets(one.place), "sureness": one.answer.sureness}
            for one in rivals
        ]
        message = f"windows found {best}, and also {', '.join(map(str, rivals[:_MOST_RIVALS_NAMED]))}"
        notes.append(Violation("windows-disagree", f"answers.{name}", printable(message), "note"))
    return best.finding, wire


def _merge_lists(
    name: str, text: str, seen: Sequence[WindowResult], overlaps: Mapping[int, WindowResult]
) -> JsonObject:
    merged: list[_Item] = []
    previous: list[_Item] = []
    for index, window in enumerate(seen):
        overlap = overlaps.get(index)
        shared = _items(name, text, overlap) if overlap and name in overlap.result.findings else []
        previous, new = _without_repeats(previous, _items(name, text, window), shared, window.place.start)
        merged += new
    if all(item.place is not None for item in merged):
        merged.sort(key=lambda item: item.place.start if item.place else 0)
    values, spans = [item.written for item in merged], [_offsets(item.place) for item in merged]
    return {"type": "list", "value": values, "spans": spans}


def _without_repeats(
    earlier: list[_Item], items: list[_Item], shared: list[_Item], start: int
) -> tuple[list[_Item], list[_Item]]:
    """Return a window's items, each replaced by the earlier one that it repeats, and those of them that are new.

    `shared` is what the overlap alone holds, if that had to be asked.
    """
    candidates = [item for item in earlier if item.place is None or item.place.stop > start]
    in_overlap = Counter(item.value for item in shared)
    current, new = [], []
    for item in items:
        same = next((other for other in candidates if _overlap(other.place, item.place)), None)
        if same is None and in_overlap[item.value]:
            unplaced = (other for other in reversed(candidates) if None in (other.place, item.place))
            same = next((other for other in unplaced if other.value == item.value), None)
        if same is None:
            new.append(item)
        else:
            candidates.remove(same)
            in_overlap[item.value] = max(in_overlap[item.value] - 1, 0)
            if len(item.place or ()) > len(same.place or ()):  # the earlier window had only a part, or no place
                same.value, same.written, same.place = item.value, item.written, item.place
        current.append(same or item)
    return current + candidates, new


def has_unplaced_repeats(name: str, earlier: WindowResult, later: WindowResult) -> bool:
    """Return whether two windows list an equal item, of which at least one does not say where it is."""
    first, second = (window.result.findings[name].answer for window in (earlier, later))
    if not isinstance(first, ListAnswer) or not isinstance(second, ListAnswer):
        return False
    return bool(_unplaced(first) & set(second.value) or _unplaced(second) & set(first.value))


def _unplaced(answer: ListAnswer[object]) -> set[object]:
    return {value for value, span in zip(answer.value, _spans(answer), strict=True) if span is None}


def _spans(answer: ListAnswer[object]) -> Sequence[Span | None]:
    return answer.spans or [None] * len(answer.value)


def _items(name: str, text: str, window: WindowResult) -> list[_Item]:
    finding = window.result.findings[name]
    assert isinstance(finding.answer, ListAnswer)
    places = [_place(span, text, window) for span in _spans(finding.answer)]
    return list(map(_Item, finding.answer.value, finding.wire["value"], places))


def _place(span: Span | None, text: str, window: WindowResult) -> range | None:
    """Return where a window's span is in the whole text. A server may have counted into its own copy of the window."""
    if span is None:
        return None
    start = nearest_occurrence(span.text, text, window.place.start + span.start, window.place)
    return None if start is None else range(start, start + len(span.text))


def _offsets(place: range | None) -> list[int] | None:
    return None if place is None else [place.start, place.stop]


def _overlap(one: range | None, other: range | None) -> bool:
    return one is not None and other is not None and one.start < other.stop and other.start < one.stop
