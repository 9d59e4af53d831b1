"""Applies the answer rules to a reply."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pydantic import ValidationError

from systemone._json import MAX_REPLY_DEPTH, JsonObject, is_too_deep
from systemone._questions.base import TYPES, Question, brief, builder_of
from systemone._questions.check import Check, Unreadable, Violation, question_at
from systemone._questions.sets import QuestionSet, compile_questions
from systemone._response.replies import Usage, usage_from
from systemone._wire import decisions
from systemone.errors import InvalidResponseError, RefusedError, SystemOneError, invalid

if TYPE_CHECKING:
    from systemone._questions.answers import Answer

Validation: TypeAlias = Literal["standard", "strict", "lenient"]
"""What raises: `"standard"` errors, `"strict"` notes too, and `"lenient"` only an answer that cannot be typed."""
Repair: TypeAlias = Callable[[Question[Any], JsonObject, Check], JsonObject]

# How much of a reply's violations an error's message quotes. The error's `violations` has them all.
_MOST_LISTED = 3
_LONGEST_LISTED = 200  # characters


@dataclass(slots=True, eq=False, repr=False)
class Reading:
    """A reply after the rules. It lacks the answers that could not be typed."""

    violations: list[Violation]
    text: str | None  # what its spans count into
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    truncated: bool | None = None
    state_text: str | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    wire: dict[str, JsonObject] = field(default_factory=dict)  # the answers' JSON after repairs
    body: object = None  # the reply as it came, in its provider's own form


def validate(request: Mapping[str, Any], response: Mapping[str, Any]) -> list[Violation]:
    """Check a wire response against its wire request, without a client.

    Args:
        request: The request's JSON, with its `questions` and its `state`.
        response: The reply's JSON.

    Returns:
        The rules that the reply breaks. It is empty if the reply is sound.

    Raises:
        InvalidRequestError: The request's own questions are not valid.

    Example:
        errors = [v for v in so.validate(request, response) if v.severity == "error"]
    """
    if not isinstance(request, Mapping) or not isinstance(request.get("questions"), Mapping):
        raise invalid("questions", "the request must be a wire dict with its questions.")
    questions = compile_questions({name: _known_settings(wire) for name, wire in request["questions"].items()})
    state = request.get("state")
    data = dict(response) if isinstance(response, Mapping) else response
    if is_too_deep(data):
        return [Violation("schema", "$", f"is nested more than {MAX_REPLY_DEPTH} levels deep", "error")]
    return read(data, questions, state if isinstance(state, str) else None).violations


def _known_settings(wire: Any) -> Any:
    """Leave out a server's own settings, which the rules do not depend on."""
    if not isinstance(wire, Mapping) or str(wire.get("type")) not in TYPES:
        return wire
    known = builder_of(wire["type"]).schema.model_fields
    return {key: wire[key] for key in wire if key in known}


def read(data: object, questions: QuestionSet, sent_text: str | None, repair: Repair | None = None) -> Reading:
    """Read a reply that is in the standard form."""
    check = Check(sent_text)
    if not isinstance(data, dict):
        check.error("schema", "$", "the reply is not a JSON object")
        return Reading(check.violations, sent_text)
    context = _context(data, check)
    state_text = context.get("state_text")
    if state_text is not None:
        check.text = state_text
    usage = usage_from(context.get("usage") or {})
    reading = Reading(check.violations, check.text, context.get("model"), usage, context.get("truncated"), state_text)
    _read_answers(data.get("answers"), questions, repair, check, reading)
    return reading


def _context(data: JsonObject, check: Check) -> JsonObject:
    """Return the reply without the fields around its answers that are faulty."""
    try:
        decisions.ResponseContext.__pydantic_validator__.validate_python(data)
    except ValidationError as error:
        details = error.errors(include_url=False, include_input=False)
    else:
        return data
    usable = {**data, "usage": {}}
    if isinstance(data.get("usage"), dict):
        usable["usage"] = dict(data["usage"])
    for detail in details:
        name, *inner = map(str, detail["loc"])
        if name in ("model", "usage"):
            check.note(name, ".".join([name, *inner]), "is missing or not valid")
        else:
            check.error("schema", name, detail["msg"])
        if inner:
            usable[name].pop(inner[0], None)
        else:
            usable.pop(name, None)
    return usable


def _read_answers(answers: Any, asked: QuestionSet, repair: Repair | None, check: Check, reading: Reading) -> None:
    if not isinstance(answers, dict):
        check.error("schema", "answers", "is missing, or not an object")
        return
    for name in answers:
        if name not in asked.questions:
            check.error("answer-names", "answers", f"has {brief(name)}, which was not asked")
    for name, question in asked.questions.items():
        check.path = f"answers.{name}"
        raw = answers.get(name)
        if name not in answers:
            check.error("answer-names", "", "the question was not answered")
        elif not isinstance(raw, dict):
            check.error("schema", "", "is not an object")
        elif raw.get("type") != question.type:
            check.error("answer-type", ".type", f"is {brief(raw.get('type'))}, but a {question.type} was asked")
        else:
            try:
                reading.wire[name] = repair(question, raw, check) if repair else raw
                reading.answers[name] = question.read(reading.wire[name], raw, check)
            except Unreadable:
                continue


def rejection(reading: Reading, data: JsonObject, questions: QuestionSet, mode: Validation) -> SystemOneError | None:
    """Return the error to raise for a reply, if the validation mode does not accept it."""
    if not reading.violations:
        return None
    answers = data["answers"] if isinstance(data["answers"], dict) else {}
    for name, answer in answers.items():
        if name in questions.questions and isinstance(answer, dict) and answer.get("type") == "refusal":
            message = f"The model declined to answer {name!r}. Reword the question or the state."
            return RefusedError(message, code="refused", param=f"questions.{name}", question=name)
    grounds = [violation for violation in reading.violations if mode == "strict" or violation.severity == "error"]
    if not grounds:
        return None
    if mode == "lenient" and len(reading.answers) == len(questions.questions):
        return None
    listed = "; ".join(str(violation)[:_LONGEST_LISTED] for violation in grounds[:_MOST_LISTED])
    more = ""
    if len(grounds) > _MOST_LISTED:
        more = f"; and {len(grounds) - _MOST_LISTED} more"
    return InvalidResponseError(
        f"The reply does not fit the questions: {listed}{more}. Report it to the provider, or try another model.",
        violations=tuple(reading.violations),
        usage=reading.usage,
        question=question_at(grounds[0].path, "answers", questions.questions),
    )
