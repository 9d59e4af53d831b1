"""The fields and the replies of Clairic, the extraction model that Cloudflare, Bkper and OpenRouter serve.

Its text, number and list answers are "generated": they have `valid` and `complete`, and no `guess`. Replies of its
earlier contract, which caches and gateways still hold, have neither flag. Their known departures from the standard are
undone from the reply's own data, and each such repair is noted.
"""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

from systemone._dialects.media import list_assets
from systemone._dialects.models import CLAIRIC_NAMES, facts_of
from systemone._dialects.writing import Payload, as_text, write_json
from systemone._json import JsonObject, dumps
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check, nearest_occurrence
from systemone._questions.values import ValueQuestion
from systemone.errors import invalid

_STEP_FIELDS = ("value", "median", "p10", "p90", "mean", "p_below", "p_above")


def is_clairic(model: str) -> bool:
    return facts_of(model).family == "clairic"


def accepts_name(name: str) -> bool:
    return CLAIRIC_NAMES.fullmatch(name) is not None


def field_for(question: JsonObject) -> JsonObject:
    """Return a standard question as one of Clairic's fields."""
    field = {setting: value for setting, value in question.items() if setting != "quantiles"}
    if field["type"] in ("text", "number"):
        field.pop("null_threshold", None)  # Clairic rejects it there, so it is applied to the answer
    if "instructions" in field:
        field["instructions"] = as_text(field["instructions"])
    return field


def write_request(request: Request, kinds: Collection[str], field: Callable[[JsonObject], JsonObject]) -> Payload:
    """Write Clairic's own form of a request, with assets of these kinds and each question as a `field`."""
    listed = list_assets(request, kinds)
    extra_body = dict(request.extra_body)
    own_options = extra_body.pop("options", {})
    if not isinstance(own_options, dict):
        raise invalid("extra_body.options", "must be a mapping.")
    options = {**own_options, "return_state_text": True}
    if any(question.get("quantiles") for question in listed.questions.values()):
        options["include_quantiles"] = True
    fields = {name: field(question) for name, question in listed.questions.items()}
    return write_json(
        dataclasses.replace(request, state=as_text(listed.request.state), extra_body=extra_body),
        dumps(fields),
        "fields",
        images=listed.data_urls("image"),
        documents=listed.data_urls("document"),
        options=options,
    )


def is_extraction(request: Request) -> bool:
    """Return whether a gateway takes this request at its route for extraction."""
    return "decision" not in request.asked.by_family


def standard_reply(reply: Any) -> Any:
    """Make `truncated` speak of the state. Beside generated answers, it says that one of those is unfinished."""
    if not isinstance(reply, dict):
        return reply
    answers = reply.get("answers")
    if not isinstance(answers, dict) or reply.get("truncated") is not True:
        return reply
    generated = {name: answer for name, answer in answers.items() if is_generated(answer)}
    if not generated:
        return reply
    # If the reply does not say which answer is unfinished, none of them can be trusted.
    if all(map(_is_finished, generated.values())):
        answers = answers | {name: {**answer, "complete": False} for name, answer in generated.items()}
    return {**reply, "answers": answers, "truncated": False}


def is_generated(answer: object) -> bool:
    return isinstance(answer, dict) and ("valid" in answer or "complete" in answer)


def _is_finished(answer: JsonObject) -> bool:
    return answer.get("valid", True) is True and answer.get("complete", True) is True


def read_generated(question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
    """Return a generated answer in the standard form."""
    is_unreadable_date = answer.get("failure_reason") == "invalid_printed_temporal" and answer.get("complete") is True
    if is_unreadable_date and isinstance(question, ValueQuestion):
        check.note(
            "ambiguous", ".value", "is null, since what is printed has no single reading, as 03/04/2027 has none"
        )
        answer = {**answer, "valid": True, "value": None, "p_null": 0, "confidence": 0}  # so that it is not sure at all
    if not _is_finished(answer):
        raise check.fatal("unfinished", "", "the model stopped before it had a whole and valid answer")
    if question.traits.spans and answer.get("value", ()) is None:
        answer = {**_without(answer, "spans", "property_spans", "confidences"), "value": []}
    if question.type == "records":
        return _relocate_cells(answer, check)
    if question.type == "list":
        if answer.get("spans") is None:
            check.waive("list-spans")
        return _relocate_items(question, answer, check)
    if not isinstance(question, ValueQuestion) or "value" not in answer:
        return answer
    if answer["value"] is None:
        check.waive("null-rule")  # the model wrote null, whatever chance it gave that
        return _without(answer, "guess", "span")
    answer = {**answer, "guess": answer["value"]}
    # Clairic is not sent the null threshold, so it is applied here.
    if isinstance(answer.get("p_null"), int | float) and answer["p_null"] > question.null_threshold:
        answer["value"] = None
    if question.type == "text":
        return _relocate_guess(answer, check)
    return answer


def repair_clairic(question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
    if is_generated(answer):
        return read_generated(question, answer, check)
    if isinstance(question, ValueQuestion):
        answer = _derive_value(question, answer, check)
        if question.type == "text":
            return _relocate_guess(answer, check)
        return answer
    if question.type == "list":
        return _relocate_items(question, restore_repeats(question, answer, check), check)
    if question.type == "forecast":
        return _drop_step_quantiles(_rebuild_steps(answer, check), check)
    if question.type == "estimate" and "quantiles" in answer and not question.wire.get("quantiles"):
        check.note("repaired", ".quantiles", "left out, since they were not asked for")
        return _without(answer, "quantiles")
    return answer


def restore_repeats(question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
    """Put back the repeats of a text item, which are dropped while their spans stay."""
    items, spans = _text_list(question, answer)
    if len(spans) <= len(items):
        return answer
    covered = [_covered(span, check.text) for span in spans]
    # Repeats must explain the whole difference. Anything else is left for the rules to refuse.
    if set(covered) != set(items):
        return answer
    remaining = iter(covered)
    is_in_same_order = all(item in remaining for item in items)  # each `in` consumes the iterator up to its match
    if not is_in_same_order:
        return answer
    check.note("repaired", ".value", f"{len(spans) - len(items)} repeated items restored from their spans")
    return {**answer, "value": covered}


def _derive_value(question: ValueQuestion[Any], answer: JsonObject, check: Check) -> JsonObject:
    p_null = answer.get("p_null")
    guess = answer.get("guess")
    if "guess" in answer and guess is None:
        check.note("repaired", ".guess", "a null guess is no guess, and has no span")
        answer = _without(answer, "guess", "span")
    if not isinstance(p_null, int | float) or "value" not in answer:
        return answer
    should_be_null = p_null > question.null_threshold
    is_null = answer["value"] is None
    if should_be_null == is_null:
        return answer
    if not should_be_null and guess is None:  # there is nothing to derive a value from
        return answer
    check.note("repaired", ".value", "derived from p_null and guess, which it contradicted")
    return {**answer, "value": None if should_be_null else guess}


def _relocate_guess(answer: JsonObject, check: Check) -> JsonObject:
    span = _relocated(answer.get("span"), answer.get("guess"), ".span", check)
    if span is answer.get("span"):
        return answer
    return {**answer, "span": span}


def _relocate_items(question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
    items, spans = _text_list(question, answer)
    if not items or len(items) != len(spans):
        return answer
    return {**answer, "spans": [_relocated(span, items[i], f".spans[{i}]", check) for i, span in enumerate(spans)]}


def _relocate_cells(answer: JsonObject, check: Check) -> JsonObject:
    rows = answer.get("value")
    spans = answer.get("property_spans")
    if not isinstance(rows, list) or not isinstance(spans, list) or len(rows) != len(spans):
        return answer
    if not all(isinstance(entry, dict) for entry in (*rows, *spans)):
        return answer
    moved = []
    for index, row in enumerate(rows):
        where = f".property_spans[{index}]"
        moved.append({name: _relocated(span, row.get(name), where, check) for name, span in spans[index].items()})
    return {**answer, "property_spans": moved}


def _relocated(span: Any, text: Any, where: str, check: Check) -> Any:
    """Return a span that covers the text: this one, the nearest that does, or none."""
    if not _is_span(span) or not isinstance(text, str):
        return span
    if check.text is None or _covered(span, check.text) == text:
        return span
    start = nearest_occurrence(text, check.text, min(span[0], len(check.text)), range(len(check.text)))
    if start is None:
        check.note("repaired", where, "dropped, since its text is not in the state")
        return None
    check.note("repaired", where, "moved to its text")
    return [start, start + len(text)]


def _rebuild_steps(answer: JsonObject, check: Check) -> JsonObject:
    columns = {name: answer[name] for name in _STEP_FIELDS if isinstance(answer.get(name), list)}
    if answer.get("steps") is not None:
        return answer
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1:
        return answer
    check.note("repaired", ".steps", "rebuilt from parallel arrays")
    rows = zip(*columns.values(), strict=True)
    return {**answer, "steps": [dict(zip(columns, row, strict=True)) for row in rows]}


def _drop_step_quantiles(answer: JsonObject, check: Check) -> JsonObject:
    steps = answer.get("steps")
    if not isinstance(steps, list) or not any(isinstance(step, dict) and "quantiles" in step for step in steps):
        return answer
    check.note("repaired", ".steps", "quantiles left out, since a forecast has none")
    return {**answer, "steps": [_without(step, "quantiles") if isinstance(step, dict) else step for step in steps]}


def _text_list(question: Question[Any], answer: JsonObject) -> tuple[list[str], list[Any]]:
    """Return a well-formed text list's items and spans, or else nothing to repair."""
    if question.value_type != list[str]:
        return [], []
    items = answer.get("value")
    spans = answer.get("spans")
    if not isinstance(items, list) or not isinstance(spans, list):
        return [], []
    if not all(isinstance(item, str) for item in items):
        return [], []
    return items, spans


def _is_span(span: Any) -> bool:
    return isinstance(span, list) and len(span) == 2 and all(type(end) is int and end >= 0 for end in span)


def _covered(span: Any, text: str | None) -> str | None:
    if text is not None and _is_span(span) and span[1] <= len(text):
        return text[span[0] : span[1]]
    return None


def _without(data: JsonObject, *names: str) -> JsonObject:
    return {name: value for name, value in data.items() if name not in names}
