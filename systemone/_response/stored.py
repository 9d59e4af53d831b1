"""A response as JSON-safe data, and back. docs/storing.md has the format, which later releases must keep reading."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError

from systemone._frozen import freeze, thaw
from systemone._json import JsonObject, finite, is_too_deep, parse_float, written_out
from systemone._questions.base import Question, brief
from systemone._questions.check import Check, Span, Unreadable, Violation
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Finding, Reply, Result, Usage, any_truncated, total_usage
from systemone._wire.base import Array, Object, WireModel
from systemone._wire.schema import problems
from systemone.errors import InvalidResponseError

_REPLY_FIELDS = ("model", "request_id", "truncated", "state_text", "cached", "provider", "attempts", "elapsed")


class _StoredUsage(WireModel):
    input_tokens: int | None
    output_tokens: int | None


class _StoredReply(WireModel):
    model: str | None
    request_id: str | None
    truncated: bool | None
    state_text: str | None
    cached: bool
    usage: _StoredUsage
    provider: str | None = None
    attempts: int = 0
    elapsed: float = 0.0


class _StoredViolation(WireModel):
    rule: str
    path: str
    message: str
    severity: Literal["error", "note"]


class _StoredSpan(WireModel):
    start: int
    end: int
    text: str


class _StoredNumber(WireModel):
    path: Array[str | int]
    text: str


class _Evidence(WireModel):
    reply: int
    truncated: bool | None
    spans: Array[_StoredSpan] = Field(default_factory=list)
    numbers: Array[_StoredNumber] = Field(default_factory=list)


class _Stored(WireModel):
    answers: Object[Object[Any]]
    violations: Array[_StoredViolation]
    replies: Array[_StoredReply]
    evidence: Object[_Evidence] = Field(default_factory=dict)  # 0.1.0 had none


def write(result: Result, names: Sequence[str]) -> JsonObject:
    positions = {id(reply): position for position, reply in enumerate(result.replies)}
    return {
        "model": result.replies[0].model,
        "answers": {name: finite(result.findings[name].wire) for name in names},
        "usage": total_usage(result.replies).to_dict(),
        "request_id": result.replies[0].request_id,
        "truncated": any_truncated(finding.truncated for finding in result.findings.values()),
        "violations": [dataclasses.asdict(violation) for violation in result.violations],
        "replies": [
            {name: getattr(reply, name) for name in _REPLY_FIELDS} | {"usage": reply.usage.to_dict()}
            for reply in result.replies
        ],
        "evidence": {name: _evidence(result.findings[name], positions) for name in names},
    }


def _evidence(finding: Finding, positions: Mapping[int, int]) -> JsonObject:
    evidence: JsonObject = {"reply": positions[id(finding.reply)], "truncated": finding.truncated}
    if spans := _every_span(finding.answer):
        evidence["spans"] = [dataclasses.asdict(span) for span in spans]
    if numbers := list(written_out(finding.wire)):
        evidence["numbers"] = [{"path": list(path), "text": text} for path, text in numbers]
    return evidence


def _every_span(answer: object) -> list[Span]:
    """Unlike `Question.spans_of`, this includes the span of a guess."""
    spans: list[Span | None] = [getattr(answer, "span", None)]
    for entry in getattr(answer, "spans", None) or ():
        spans += entry.values() if isinstance(entry, Mapping) else [entry]
    return [span for span in spans if span is not None]


def read(data: object, questions: QuestionSet, state: str | None) -> Result:
    plain = dict(data) if isinstance(data, Mapping) else data
    if is_too_deep(plain):
        raise _damaged("it is nested too deeply")
    plain = thaw(plain)
    try:
        parsed = _Stored.model_validate(plain)
    except ValidationError as error:
        path, problem = next(iter(problems(error, plain).items()))
        raise _damaged(f"{path.removeprefix('.') or 'the data'}: {problem}") from None
    if parsed.answers.keys() != questions.questions.keys():
        raise _mismatch(f"it answers {brief(list(parsed.answers))}, not {brief(list(questions.questions))}")
    replies = [_reply(reply, given["usage"]) for reply, given in zip(parsed.replies, plain["replies"], strict=True)]
    violations = [Violation(**violation.model_dump()) for violation in parsed.violations]
    findings = {}
    for name, question in questions.questions.items():
        evidence, wire = parsed.evidence.get(name), plain["answers"][name]
        try:
            reply = replies[evidence.reply if evidence else _old_position(question)]
            _restore_numbers(wire, evidence)
        except (LookupError, TypeError, ValueError):
            raise _damaged(f"the evidence for {name!r} does not fit the rest") from None
        text = _text_of_spans(evidence, reply.state_text, state)
        answer = _answer(name, question, wire, _Recheck(text, evidence), violations)
        findings[name] = Finding(answer, wire, reply, text, evidence.truncated if evidence else reply.truncated)
    return Result(findings, replies, violations)


def _reply(stored: _StoredReply, usage: JsonObject) -> Reply:
    extra = {name: count for name, count in usage.items() if name not in _StoredUsage.model_fields}
    fields = {name: getattr(stored, name) for name in _REPLY_FIELDS}
    return Reply(
        usage=Usage(stored.usage.input_tokens, stored.usage.output_tokens, freeze(extra)), _body=None, **fields
    )


def _old_position(question: Question[Any]) -> int:
    """0.1.0 made one request, or else one for the decisions and then one for the extractions."""
    return 0 if question.family == "decision" else -1


def _text_of_spans(evidence: _Evidence | None, *candidates: str | None) -> str | None:
    """Return the first text that the stored spans count into."""
    spans = evidence.spans if evidence else []
    for text in candidates:
        if text is not None and all(text[span.start : span.end] == span.text for span in spans):
            return text
    return None


def _restore_numbers(wire: JsonObject, evidence: _Evidence | None) -> None:
    for number in evidence.numbers if evidence else ():
        container: Any = wire
        for key in number.path[:-1]:
            container = container[key]
        container[number.path[-1]] = parse_float(number.text)


class _Recheck(Check):
    """Takes a span's text from what was stored, since the state is not."""

    def __init__(self, text: str | None, evidence: _Evidence | None) -> None:
        super().__init__(text)
        self._texts = {(span.start, span.end): span.text for span in evidence.spans} if evidence else {}

    def span(self, offsets: Sequence[float] | None, where: str, covers: object = None) -> Span | None:
        if offsets is None:
            return None
        start, end = int(offsets[0]), int(offsets[1])
        if (start, end) in self._texts:
            return Span(start, end, self._texts[start, end])
        if self.text is not None:
            return super().span(offsets, where, covers)
        return Span(start, end, covers if isinstance(covers, str) else "")


def _answer(name: str, question: Question[Any], wire: JsonObject, check: Check, known: list[Violation]) -> Any:
    """Read an answer again. A broken rule that was not broken then means that this is another question."""
    if wire.get("type") != question.type:
        raise _mismatch(f"{name!r} is answered as {brief(wire.get('type'))}, not as a {question.type}", name)
    check.path = f"answers.{name}"
    check.waive("list-spans")  # Clairic's generated answers are exempt from this rule and the next
    if wire.get("value") is None:
        check.waive("null-rule")
    check.waive("probability-sum")  # 0.1.0 allowed more, and no other question would change a sum
    for violation in known:
        if violation.path.startswith(check.path):
            check.waive(violation.rule)
    try:
        answer = question.read(wire, wire, check)
    except Unreadable:
        answer = None
    errors = [violation for violation in check.violations if violation.severity == "error"]
    if answer is None or errors:
        raise _mismatch(str(errors[0]) if errors else f"{name!r} cannot be read", name)
    return answer


def _damaged(reason: str) -> InvalidResponseError:
    return InvalidResponseError(f"This is not what Response.to_dict() gives: {reason}.")


def _mismatch(reason: str, question: str | None = None) -> InvalidResponseError:
    message = f"The stored response does not fit these questions: {reason}. Pass the ones that were asked."
    return InvalidResponseError(message, question=question)
