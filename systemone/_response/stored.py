"""A response as JSON-safe data, and back. docs/formats.md has the format, which later releases must keep reading."""

import dataclasses
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, Literal

from pydantic import Field, ValidationError

from systemone._datetime import dt
from systemone._frozen import FrozenDict, thaw
from systemone._json import JsonObject, finite, is_too_deep, parse_float, written_out
from systemone._questions.base import Question, brief, fingerprint_of
from systemone._questions.check import Span, Violation
from systemone._questions.decisions import OptionQuestion
from systemone._questions.read_option import as_answered
from systemone._questions.rereading import Misfit, every_span, reread
from systemone._questions.sets import FormQuestions, QuestionSet, compile_questions
from systemone._response.origin import Origin
from systemone._response.replies import Finding, Record, Reply, Result, any_truncated, total_usage, usage_from
from systemone._wire.base import Array, Object, WireModel
from systemone._wire.schema import problems
from systemone.errors import InvalidRequestError, InvalidResponseError

_REPLY_FIELDS = ("model", "request_id", "truncated", "state_text", "cached", "provider", "attempts", "elapsed", "pack")
_PLAIN_OPTIONS = (bool, int, float, NoneType)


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
    pack: int | None = None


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
    options: Object[bool | int | float | None] = Field(default_factory=dict)


class _Stored(WireModel):
    answers: Object[Object[Any]]
    violations: Array[_StoredViolation]
    replies: Array[_StoredReply]
    evidence: Object[_Evidence] = Field(default_factory=dict)  # 0.1.0 had none
    origins: Object[Object[Any]] | None = None  # from 0.4.0
    failed: bool = False
    time: str | None = None
    questions: Object[Object[Any]] | None = None


def write(
    result: Result, asked: Mapping[str, Question[Any]], origins: Mapping[str, Origin], record: Record
) -> JsonObject:
    """`asked` has the questions that were answered."""
    moment = None
    if record.time is not None:
        moment = dt.datetime.fromtimestamp(record.time, dt.UTC).isoformat()
    definitions = {}
    if record.questions:
        definitions = {name: finite(record.questions[name]) for name in asked}
    positions = {id(reply): position for position, reply in enumerate(result.replies)}
    data: JsonObject = {
        "time": moment,
        "questions": definitions,
        "model": next((reply.model for reply in result.replies), None),
        "answers": {name: finite(result.findings[name].wire) for name in asked},
        "usage": total_usage(result.replies).to_dict(),
        "request_id": next((reply.request_id for reply in result.replies), None),
        "truncated": any_truncated(finding.truncated for finding in result.findings.values()),
        "violations": [dataclasses.asdict(violation) for violation in result.violations],
        "replies": [
            {name: getattr(reply, name) for name in _REPLY_FIELDS} | {"usage": reply.usage.to_dict()}
            for reply in result.replies
        ],
        "evidence": {name: _evidence(asked[name], result.findings[name], positions) for name in asked},
        "origins": {name: origin.to_dict() for name, origin in origins.items()},
    }
    if record.has_failed:
        data["failed"] = True
    return data


def _evidence(question: Question[Any], finding: Finding, positions: Mapping[int, int]) -> JsonObject:
    evidence: JsonObject = {"reply": positions[id(finding.reply)], "truncated": finding.truncated}
    spans = every_span(finding.answer)
    if spans:
        evidence["spans"] = [dataclasses.asdict(span) for span in spans]
    numbers = list(written_out(finding.wire))
    if numbers:
        evidence["numbers"] = [{"path": list(path), "text": text} for path, text in numbers]
    if isinstance(question, OptionQuestion):
        # As labels, False and None would come back as text, which is true.
        options = {label: one for label, one in question.options.items() if type(one) in _PLAIN_OPTIONS}
        if options:
            evidence["options"] = options
    return evidence


def read(data: object, questions: QuestionSet | None, state: str | None) -> tuple[QuestionSet, Result, Record]:
    """Put each answer through its question's rules again, since a record may have been edited."""
    plain, parsed = _checked(data)
    if questions is None and parsed.questions is None:
        raise InvalidResponseError(
            "This record is from before 0.3.0, and has no questions. Pass the ones that were asked."
        )
    try:
        if questions is None:
            definitions = plain["questions"] if parsed.answers else {}
            questions = _own_questions(definitions, parsed.evidence)
        moment = None
        if parsed.time:
            moment = dt.datetime.fromisoformat(parsed.time).timestamp()
        record = Record(moment, plain.get("questions"), parsed.failed)
    except (InvalidRequestError, ValueError) as error:
        raise _damaged(str(error).rstrip(".")) from None
    names = questions.due(parsed.answers)
    if parsed.answers.keys() != set(names):
        raise _mismatch(f"it answers {brief(list(parsed.answers))}, not {brief(names)}")
    replies = [_reply(reply, given["usage"]) for reply, given in zip(parsed.replies, plain["replies"], strict=True)]
    violations = [Violation(**violation.model_dump()) for violation in parsed.violations]
    findings = {}
    for name in names:
        question = questions.questions[name]
        wire = plain["answers"][name]
        if questions.is_form:
            question = as_answered(name, question, wire)
        try:
            evidence = parsed.evidence.get(name) or _old_evidence(question, replies)
            reply = replies[evidence.reply]
            _restore_numbers(wire, evidence)
            origin = _origin_in(plain, name, reply, evidence)
        except (LookupError, TypeError, ValueError):
            raise _damaged(f"the evidence for {name!r} does not fit the rest") from None
        path = f"answers.{name}"
        spans = [Span(**span.model_dump()) for span in evidence.spans]
        text = _text_of_spans(spans, reply.state_text, state)
        # A rule that the answer broke when it was stored is no sign that these are other questions.
        # Nor is the sum of the probabilities, for which 0.1.0 allowed a wider margin.
        already_broken = [known.rule for known in violations if known.path.startswith(path)]
        waived = ["probability-sum", *already_broken]
        try:
            answer = reread(question, wire, path, text, spans, waived)
        except Misfit as misfit:
            raise _mismatch(str(misfit), name) from None
        findings[name] = Finding(answer, wire, reply, text, evidence.truncated, origin)
    return questions, Result(findings, replies, violations), record


def _checked(data: object) -> tuple[Any, _Stored]:
    """Check a record's shape. Return a plain copy of the record, and its parsed form."""
    plain = dict(data) if isinstance(data, Mapping) else data
    if is_too_deep(plain):
        raise _damaged("it is nested too deeply")
    plain = thaw(plain)
    try:
        return plain, _Stored.model_validate(plain)
    except ValidationError as error:
        path, problem = next(iter(problems(error, plain).items()))
        place = path.removeprefix(".") or "the data"
        raise _damaged(f"{place}: {problem}") from None


def _origin_in(data: JsonObject, name: str, reply: Reply, evidence: _Evidence) -> Origin:
    if data.get("origins") is not None:
        return Origin.from_dict(data["origins"][name])
    definitions = data.get("questions") or {}
    definition = definitions.get(name)
    # An empty wording is later filled in from the questions that the caller gave.
    wording = "" if definition is None else fingerprint_of(definition)
    return Origin.from_older_release(
        provider=reply.provider,
        model=reply.model,
        wording=wording,
        pack=reply.pack or 0,
        truncated=bool(evidence.truncated),
    )


def _own_questions(definitions: JsonObject, evidence: Mapping[str, _Evidence]) -> QuestionSet:
    questions = dict(compile_questions(definitions).questions) if definitions else {}
    for name, question in questions.items():
        if isinstance(question, OptionQuestion) and name in evidence:
            options = {label: evidence[name].options.get(label, label) for label in question.options}
            questions[name] = question.amended({}, options=FrozenDict(options))
    return FormQuestions(questions, {})  # they may have been a form's


def _reply(stored: _StoredReply, usage: JsonObject) -> Reply:
    return Reply(usage=usage_from(usage), _body=None, **{name: getattr(stored, name) for name in _REPLY_FIELDS})


def _old_evidence(question: Question[Any], replies: Sequence[Reply]) -> _Evidence:
    """0.1.0 made one request, or else one for the decisions and then one for the extractions."""
    position = 0 if question.family == "decision" else -1
    return _Evidence(reply=position, truncated=replies[position].truncated)


def _text_of_spans(spans: Sequence[Span], *candidates: str | None) -> str | None:
    """Return the first text that the stored spans count into."""
    for text in candidates:
        if text is not None and all(text[span.start : span.end] == span.text for span in spans):
            return text
    return None


def _restore_numbers(wire: JsonObject, evidence: _Evidence) -> None:
    for number in evidence.numbers:
        container: Any = wire
        for key in number.path[:-1]:
            container = container[key]
        container[number.path[-1]] = parse_float(number.text)


def _damaged(reason: str) -> InvalidResponseError:
    return InvalidResponseError(f"This is not what Response.to_dict() gives: {reason}.")


def _mismatch(reason: str, question: str | None = None) -> InvalidResponseError:
    message = f"The stored response does not fit these questions: {reason}. Pass the ones that were asked."
    return InvalidResponseError(message, question=question)
