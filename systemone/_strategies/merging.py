"""Merges the answers about a text's windows into answers about the whole text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from systemone._json import JsonObject
from systemone._printable import printable
from systemone._questions.base import Question
from systemone._questions.check import Check, Span, Violation, nearest_occurrence
from systemone._questions.decisions import ChoiceAnswer, OptionQuestion
from systemone._questions.lists import ListAnswer
from systemone._questions.read_option import as_answered
from systemone._questions.values import ValueAnswer
from systemone._response.replies import Finding, Result

_NEAR_A_CUT = 32  # characters, since a model may leave out the stump of a word
_MOST_RIVALS_NAMED = 5
_LONGEST_VALUE_SHOWN = 60  # characters


@dataclass(slots=True)
class WindowResult:
    """What was answered about one window."""

    place: range
    result: Result


@dataclass(slots=True, eq=False)
class _Item:
    """A value that a window gave, with its place in the whole text if that is known."""

    value: object
    written: Any  # its JSON
    place: range | None


def can_merge(question: Question[Any]) -> bool:
    return question.traits.p_yes or question.traits.p_null or question.traits.spans


def merge(
    name: str,
    question: Question[Any],
    text: str,
    seen: Sequence[WindowResult],
    overlaps: Mapping[int, WindowResult],
    notes: list[Violation],
) -> Finding:
    findings = [window.result.findings[name] for window in seen]
    if question.traits.rows:  # records that take several windows are asked as lists
        (finding,) = findings
        return finding
    if question.traits.p_yes:
        window = max(seen, key=lambda window: window.result.findings[name].wire["noul"])
        source = window.result.findings[name]
        wire = {**source.wire, "window": _offsets(window.place)}
    elif question.traits.p_null or isinstance(question, OptionQuestion):
        source, wire = _merge_values(name, text, seen, notes)
    elif len(findings) == 1 and findings[0].text == text:
        return findings[0]  # as it came, so that the server's spans can still be told from those that were looked for
    else:
        source = min(findings, key=lambda finding: finding.wire["confidence"])
        items = _merge_items(name, text, seen, overlaps)
        wire = {
            "type": "list",
            "value": [item.written for item in items],
            "spans": [_offsets(item.place) for item in items],
            "confidence": source.wire["confidence"],
        }
    answer = as_answered(name, question, wire).read(wire, wire, Check(text))  # each window has passed the rules already
    return Finding.put_together(answer, wire, text, source, findings)


@dataclass(slots=True)
class _Candidate:
    """One window's answer to a question about one value."""

    finding: Finding
    answer: ValueAnswer[Any] | ChoiceAnswer[Any]
    place: range | None
    window: range

    @property
    def sureness(self) -> float:
        return self.answer.sureness or 0.0

    def is_cut_short_of(self, other: "_Candidate") -> bool:
        """Return whether it ends at its window's edge, in the midst of what another window read whole."""
        part = self.place
        whole = other.place
        if part is None or whole is None:
            return False
        if not whole.start <= part.start <= part.stop <= whole.stop:
            return False
        window = self.window
        is_cut_before = whole.start < window.start and part.start - window.start < _NEAR_A_CUT
        is_cut_after = whole.stop > window.stop and window.stop - part.stop < _NEAR_A_CUT
        return is_cut_before or is_cut_after

    def __str__(self) -> str:
        shown = str(self.answer.value)[:_LONGEST_VALUE_SHOWN]
        if self.place is not None:
            shown += f" at {self.place.start}-{self.place.stop}"
        return f"{shown} ({self.answer.sureness:.2f})"


def _merge_values(
    name: str, text: str, seen: Sequence[WindowResult], notes: list[Violation]
) -> tuple[Finding, JsonObject]:
    candidates = []
    for window in seen:
        finding = window.result.findings[name]
        assert isinstance(finding.answer, ValueAnswer | ChoiceAnswer)
        place = _place(getattr(finding.answer, "span", None), text, window)
        candidates.append(_Candidate(finding, finding.answer, place, window.place))
    best, *rivals = _ranked(candidates)
    wire = {**best.finding.wire, "span": _offsets(best.place)}
    if rivals:
        total = sum(one.sureness for one in (best, *rivals))
        wire["confidence"] *= best.sureness / total if total else 0
        wire["rivals"] = [
            {
                "value": one.finding.wire.get("choice", one.finding.wire.get("value")),
                "span": _offsets(one.place),
                "sureness": one.sureness,
            }
            for one in rivals
        ]
        message = f"windows found {best}, and also {', '.join(map(str, rivals[:_MOST_RIVALS_NAMED]))}"
        notes.append(Violation("windows-disagree", f"answers.{name}", printable(message), "note"))
    return best.finding, wire


def _ranked(candidates: list[_Candidate]) -> list[_Candidate]:
    """Return the surest candidate for each value, best first. If no window has a value, return the least sure null."""
    found = [one for one in candidates if one.answer.value is not None]
    whole = [one for one in found if not any(one.is_cut_short_of(other) for other in found)]
    by_value: dict[object, _Candidate] = {}
    for one in sorted(whole, key=lambda one: (-one.sureness, one.place is None)):
        by_value.setdefault(one.answer.value, one)
    if by_value:
        return list(by_value.values())
    return [min(candidates, key=lambda one: one.sureness)]


def _merge_items(
    name: str, text: str, seen: Sequence[WindowResult], overlaps: Mapping[int, WindowResult]
) -> list[_Item]:
    merged: list[_Item] = []
    previous: list[_Item] = []
    for index, window in enumerate(seen):
        overlap = overlaps.get(index)
        shared = []
        if overlap is not None and name in overlap.result.findings:
            shared = _items(name, text, overlap)
        previous, new = _without_repeats(previous, _items(name, text, window), shared, window.place.start)
        merged += new
    if all(item.place is not None for item in merged):
        merged.sort(key=lambda item: item.place.start if item.place else 0)
    return merged


def _without_repeats(
    earlier: list[_Item], items: list[_Item], shared: list[_Item], start: int
) -> tuple[list[_Item], list[_Item]]:
    """Return a window's items, each replaced by the earlier one that it repeats, and those of them that are new.

    `shared` is what the overlap alone holds, if that had to be asked.
    """
    candidates = [item for item in earlier if item.place is None or item.place.stop > start]
    in_overlap = Counter(item.value for item in shared)
    current = []
    new = []
    for item in items:
        same = next((other for other in candidates if _overlap(other.place, item.place)), None)
        if same is None and in_overlap[item.value]:
            unplaced = (other for other in reversed(candidates) if None in (other.place, item.place))
            same = next((other for other in unplaced if other.value == item.value), None)
        if same is None:
            new.append(item)
            current.append(item)
            continue
        candidates.remove(same)
        in_overlap[item.value] = max(in_overlap[item.value] - 1, 0)
        if len(item.place or ()) > len(same.place or ()):  # the earlier window had only a part, or no place
            same.value = item.value
            same.written = item.written
            same.place = item.place
        current.append(same)
    return current + candidates, new


def has_unplaced_repeats(name: str, earlier: WindowResult, later: WindowResult) -> bool:
    """Return whether two windows list an equal item, of which at least one does not say where it is."""
    first = _entries(earlier.result.findings[name])
    second = _entries(later.result.findings[name])
    in_both = {value for value, _ in first} & {value for value, _ in second}
    return any(span is None and value in in_both for value, span in first + second)


def _entries(finding: Finding) -> list[tuple[object, Span | None]]:
    """Return a list's items, each with where it was read."""
    answer = finding.answer
    if not isinstance(answer, ListAnswer):
        return []
    return list(zip(answer.value, answer.spans or [None] * len(answer.value), strict=True))


def _items(name: str, text: str, window: WindowResult) -> list[_Item]:
    finding = window.result.findings[name]
    entries = zip(_entries(finding), finding.wire["value"], strict=True)
    return [_Item(value, written, _place(span, text, window)) for (value, span), written in entries]


def _place(span: Span | None, text: str, window: WindowResult) -> range | None:
    """Return where a window's span is in the whole text. A server may have counted into its own copy of the window."""
    if span is None:
        return None
    start = nearest_occurrence(span.text, text, window.place.start + span.start, window.place)
    if start is None:
        return None
    return range(start, start + len(span.text))


def _offsets(place: range | None) -> list[int] | None:
    if place is None:
        return None
    return [place.start, place.stop]


def _overlap(one: range | None, other: range | None) -> bool:
    if one is None or other is None:
        return False
    return one.start < other.stop and other.start < one.stop
