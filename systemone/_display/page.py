"""Lays out a response: a row for each answer, then the state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from systemone._display.charts import band, bars, interval
from systemone._display.evidence import highlighted
from systemone._display.text import escaped, muted, shown, table
from systemone._questions.base import Question
from systemone._questions.check import Span

if TYPE_CHECKING:
    from systemone._response.replies import Finding
    from systemone._response.response import Response

_MOST_ANSWERS = 40
_MOST_VIOLATIONS = 5
_LONGEST_VIOLATION = 200  # characters
_CELL = "padding:5px 14px 5px 0;border-top:1px solid #8884"


def render(response: Response[Any], questions: Mapping[str, Question[Any]], findings: Mapping[str, Finding]) -> str:
    rows = "".join(_row(name, questions[name], response[name]) for name in list(response)[:_MOST_ANSWERS])
    columns = "fit-content(12em) fit-content(16em) minmax(290px,1fr)"
    parts = [
        f'<div style="margin-bottom:5px">{_heading(response)}</div>',
        f'<div style="display:grid;grid-template-columns:{columns}">{rows}</div>',
    ]
    if len(response) > _MOST_ANSWERS:
        parts.append(muted(f"… {len(response) - _MOST_ANSWERS:,} more answers"))
    for text, spans in _evidence(questions, findings).items():
        parts.append(highlighted(text, spans))
    for violation in response.violations[:_MOST_VIOLATIONS]:
        parts.append(f"<div>{violation.severity}: {escaped(str(violation), _LONGEST_VIOLATION)}</div>")
    style = (
        "font:13px/1.5 system-ui,sans-serif;font-variant-numeric:tabular-nums;max-width:720px;overflow-wrap:anywhere"
    )
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _heading(response: Response[Any]) -> str:
    tokens = response.usage.input_tokens
    models = dict.fromkeys(reply.model or "unknown model" for reply in response.replies)
    facts = [", ".join(map(escaped, models))]
    if all(reply.cached for reply in response.replies):
        facts.append("cached")
    elif tokens is not None:
        facts.append(f"{shown(tokens)} input tokens")
    heading = muted(" · ".join(facts))
    if response.truncated:
        heading += " · <b>truncated: part of the state was not read</b>"
    return heading


def _row(name: str, question: Question[Any], answer: Any) -> str:
    value = f"<b>{shown(answer.value)}</b>"
    unit = getattr(answer, "unit", None)
    if not unit:
        unit = getattr(question, "unit", None)
    if unit and answer.value is not None:
        value += f" {muted(escaped(unit, 20))}"
    chart = _chart(question, answer)
    if question.traits.rows and answer.value:
        value = f"<b>{len(answer.value):,} rows</b>"
        chart = table(answer.value) + chart
    cells = (escaped(name, 60), value, chart)
    return "".join(f'<div style="{_CELL}">{cell}</div>' for cell in cells)


def _chart(question: Any, answer: Any) -> str:
    traits = question.traits
    if traits.p_yes:
        return bars([("yes", answer.noul)])
    if traits.probabilities:
        return bars(question.labelled_probabilities(answer))
    if traits.interval:
        return interval(answer, question.min, question.max, question.scale == "log")
    if traits.steps:
        return band(answer.steps)
    if traits.p_null and answer.value is None:
        return bars([("no value", answer.p_null)])  # the confidence is about a guess, which is not the answer
    if traits.confidence and answer.confidence is not None:
        return bars([("confidence", answer.confidence)])
    return ""


def _evidence(
    questions: Mapping[str, Question[Any]], findings: Mapping[str, Finding]
) -> dict[str, list[tuple[str, Span]]]:
    """Group the spans by the text that they count into, since two models may write a state out differently."""
    spans_by_text: dict[str, list[tuple[str, Span]]] = {}
    for name, finding in findings.items():
        if finding.text:
            spans = spans_by_text.setdefault(finding.text, [])
            spans += [(name, span) for span in questions[name].spans_of(finding.answer)]
    with_spans = {text: spans for text, spans in spans_by_text.items() if spans}
    if with_spans:
        return with_spans
    # With nothing to highlight, the state is shown once, as the first of its texts.
    return dict(list(spans_by_text.items())[:1])
