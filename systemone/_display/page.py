"""Lays out a response: a row for each answer, then the state."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from systemone._display.charts import band, bars, interval
from systemone._display.evidence import highlighted
from systemone._display.text import escaped, muted, shown
from systemone._questions.base import Question, brief
from systemone._questions.check import Span
from systemone._questions.decisions import Choice, ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone._questions.distributions import Estimate, ForecastAnswer
from systemone._response import Reading, Response

_MOST_ANSWERS, _MOST_VIOLATIONS = 40, 5
_CELL = "padding:5px 14px 5px 0;border-top:1px solid #8884"


def render(response: Response[Any], questions: Mapping[str, Question[Any]], readings: Sequence[Reading]) -> str:
    rows = "".join(_row(name, questions[name], response[name]) for name in list(response)[:_MOST_ANSWERS])
    columns = "fit-content(12em) fit-content(16em) minmax(290px,1fr)"
    parts = [
        f'<div style="margin-bottom:5px">{_heading(response)}</div>',
        f'<div style="display:grid;grid-template-columns:{columns}">{rows}</div>',
        muted(f"… {len(response) - _MOST_ANSWERS:,} more answers") if len(response) > _MOST_ANSWERS else "",
        *(highlighted(text, spans) for text, spans in _evidence(readings).items()),
        *(f"<div>{v.severity}: {escaped(str(v), 200)}</div>" for v in response.violations[:_MOST_VIOLATIONS]),
    ]
    style = (
        "font:13px/1.5 system-ui,sans-serif;font-variant-numeric:tabular-nums;max-width:720px;overflow-wrap:anywhere"
    )
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _heading(response: Response[Any]) -> str:
    tokens = response.usage.input_tokens
    facts = [", ".join(escaped(reply.model or "unknown model") for reply in response.replies)]
    if all(reply.cached for reply in response.replies):
        facts.append("cached")
    elif tokens is not None:
        facts.append(f"{shown(tokens)} input tokens")
    return muted(" · ".join(facts)) + (
        " · <b>truncated: part of the state was not read</b>" if response.truncated else ""
    )


def _row(name: str, question: Question[Any], answer: Any) -> str:
    unit = getattr(answer, "unit", None) or getattr(question, "unit", None)
    value = f"<b>{shown(answer.value)}</b>" + (
        f" {muted(escaped(unit, 20))}" if unit and answer.value is not None else ""
    )
    return "".join(
        f'<div style="{_CELL}">{cell}</div>' for cell in (escaped(name, 60), value, _chart(question, answer))
    )


def _chart(question: Question[Any], answer: Any) -> str:
    if isinstance(answer, NoulAnswer):
        return bars([("yes", answer.noul)])
    if isinstance(answer, ChoiceAnswer) and isinstance(question, Choice):
        labels = {option: label for label, option in question.options.items()}
        return bars([(labels[option], probability) for option, probability in answer.ranked])
    if isinstance(answer, ScoreAnswer):
        levels = {level: text if isinstance(text, str) else brief(text) for level, text in answer.legend.items()}
        return bars([(f"{level}: {levels[level]}", weight) for level, weight in answer.probabilities.items()])
    if isinstance(question, Estimate):
        return interval(answer, question.min, question.max, question.scale == "log")
    if isinstance(answer, ForecastAnswer):
        return band(answer.steps)
    if answer.value is None:
        return bars([("no value", answer.p_null)])  # the confidence is about a guess, which is not the answer
    confidence = getattr(answer, "confidence", None)
    return "" if confidence is None else bars([("confidence", confidence)])


def _evidence(readings: Sequence[Reading]) -> dict[str, list[tuple[str, Span]]]:
    """Group the spans by the text that they count into, since two models may write a state out differently."""
    found: dict[str, list[tuple[str, Span]]] = {}
    for reading in readings:
        if reading.text:
            found.setdefault(reading.text, []).extend(_spans(reading))
    return {text: spans for text, spans in found.items() if spans} or dict(list(found.items())[:1])


def _spans(reading: Reading) -> Iterator[tuple[str, Span]]:
    for name, answer in reading.answers.items():
        if answer.value is not None:
            spans = getattr(answer, "spans", None) or [getattr(answer, "span", None)]
            yield from ((name, span) for span in spans if span is not None)
