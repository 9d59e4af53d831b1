"""Learns a verdict on a third of the labelled rows. The others give its thresholds, and show what it gains."""

import math
import random
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from systemone._evaluation.binding import BoundQuestion, Share
from systemone._evaluation.claims_table import ClaimsTable
from systemone._evaluation.fits import Judged, count_accepted
from systemone._evaluation.fitting import rows_needed
from systemone._evaluation.joint import JointFit, JudgedRow, grouped, origins_in
from systemone._evaluation.labels import BadLabels, is_blank
from systemone._evaluation.phrases import counted
from systemone._evaluation.signals import Kind, Regression, learn
from systemone._evaluation.statistics import paired_interval
from systemone._evaluation.written import as_flag
from systemone._questions.sets import QuestionSet
from systemone._response.claims import Claim, Side, are_valid
from systemone.errors import invalid

_SHARE_TO_LEARN_ON = 1 / 3  # a few weights need far fewer rows than a guarantee does


class Labelled(NamedTuple):
    claims: Mapping[str, Claim]
    is_yes: bool


class Single(BaseModel):
    """How one question did alone, when it was weighed and fitted in the same way."""

    question: str
    share: Share


class Summary(BaseModel):
    """How a verdict did on the held-out rows."""

    learnt_on: NonNegativeInt
    held_out: PositiveInt
    distinct: PositiveInt  # held-out rows with answers of their own; copies of one text are little evidence
    failed: NonNegativeInt  # labelled rows that had no answers
    unlabelled: NonNegativeInt = 0  # 0.4.0 did not count them
    accuracy: Share
    accepted: Share
    commonest: Share  # the accuracy of always giving the commonest label
    most_accurate: Single
    most_accepted: Single
    is_more_accurate: bool  # than that question, beyond chance


class Learnt(NamedTuple):
    regression: Regression
    fit: JointFit
    summary: Summary


def side_and_sureness(chance_of_yes: float) -> tuple[Side, float]:
    if chance_of_yes > 0.5:
        return "yes", chance_of_yes
    return "no", 1 - chance_of_yes


def fit_verdict(
    table: ClaimsTable,
    label: Hashable,
    questions: QuestionSet,
    kinds: Mapping[str, Kind],
    precision: float,
    risk: float,
) -> Learnt:
    rows, failed = _labelled_rows(table, label, list(kinds))
    _refuse_too_few(rows, failed, precision, risk)
    bound = {name: BoundQuestion(**BoundQuestion.fields_for(questions, name)) for name in kinds}
    _refuse_other_questions(rows, questions, list(kinds))
    random.Random(0).shuffle(rows)  # a table is often sorted, and the same rows must give the same verdict
    count = int(len(rows) * _SHARE_TO_LEARN_ON)
    to_learn_on = rows[:count]
    held_out = rows[count:]

    regression, judged = _tried(kinds, to_learn_on, held_out)
    fit = JointFit.of(bound, judged, precision, risk, labelled=len(rows) + failed)

    # Each question is also tried alone, to show what the verdict gains over the best of them.
    right: dict[str, list[bool]] = {}
    accepted: dict[str, int] = {}
    for name, kind in kinds.items():
        _, alone = _tried({name: kind}, to_learn_on, held_out)
        right[name] = [row.judged.is_right for row in alone]
        accepted[name] = count_accepted(grouped(alone), precision, risk)
    most_accurate = max(kinds, key=lambda name: sum(right[name]))
    most_accepted = max(kinds, key=lambda name: (accepted[name], sum(right[name])))

    yeses = sum(row.is_yes for row in held_out)
    verdict_right = [row.judged.is_right for row in judged]
    verdict_accepted = sum(round(one.coverage * one.rows) for one in fit.fits.values())
    summary = Summary(
        learnt_on=count,
        held_out=len(held_out),
        distinct=len({tuple(map(row.claims.get, kinds)) for row in held_out}),
        failed=failed,
        unlabelled=len(table) - len(rows) - failed,
        accuracy=sum(verdict_right) / len(held_out),
        accepted=verdict_accepted / len(held_out),
        commonest=max(yeses, len(held_out) - yeses) / len(held_out),
        most_accurate=Single(question=most_accurate, share=sum(right[most_accurate]) / len(held_out)),
        most_accepted=Single(question=most_accepted, share=accepted[most_accepted] / len(held_out)),
        is_more_accurate=_is_better(verdict_right, right[most_accurate]),
    )
    return Learnt(regression, fit, summary)


def _tried(
    kinds: Mapping[str, Kind], to_learn_on: Sequence[Labelled], held_out: Sequence[Labelled]
) -> tuple[Regression, list[JudgedRow]]:
    regression = learn(kinds, [row.claims for row in to_learn_on], [row.is_yes for row in to_learn_on])
    judged = []
    for claims, is_yes in held_out:
        side, sureness = side_and_sureness(regression.chance_of_yes(claims))
        is_right = (side == "yes") == is_yes
        judged.append(JudgedRow(origins_in(claims, list(kinds)), side, Judged(sureness, is_right)))
    return regression, judged


def _is_better(ours: Sequence[bool], theirs: Sequence[bool]) -> bool:
    both = list(zip(ours, theirs, strict=True))
    gained = both.count((True, False))
    lost = both.count((False, True))
    lowest, _ = paired_interval(gained, lost, len(both))
    return lowest > 0


def _labelled_rows(table: ClaimsTable, label: Hashable, names: Sequence[str]) -> tuple[list[Labelled], int]:
    """Return the rows that have a label and answers, and how many others with a label had failed."""
    if not isinstance(label, Hashable) or label not in table.cells.positions:
        raise invalid("label", f"{label!r} is not one of the table's columns, {table.cells.first_names}.")
    bad = BadLabels()
    rows = []
    failed = 0
    for index, claims in enumerate(table):
        cell = table.cells.get(label, index)
        if is_blank(cell):
            continue
        is_yes = bool(bad.read(as_flag, cell, "label", label, index))
        if claims and are_valid(claims, names):
            rows.append(Labelled(claims, is_yes))
        else:
            failed += 1
    bad.refuse_any()
    return rows, failed


def _refuse_too_few(rows: Sequence[Labelled], failed: int, precision: float, risk: float) -> None:
    needed = math.ceil(rows_needed(precision, risk) / (1 - _SHARE_TO_LEARN_ON))
    if len(rows) < needed:
        others = f", and {failed:,} more that failed" if failed else ""
        raise invalid(
            "table",
            f"has too few labelled rows: {counted(len(rows), 'row')}{others}. A precision of {precision:g} needs "
            f"{needed:,} even if all are right. Several hundred are more likely to be of use.",
        )
    if len({row.is_yes for row in rows}) == 1:
        only = "yes" if rows[0].is_yes else "no"
        raise invalid("label", f"is {only} in every row. A verdict has to learn from both yeses and noes.")


def _refuse_other_questions(rows: Sequence[Labelled], questions: QuestionSet, names: Sequence[str]) -> None:
    for name in names:
        wordings = {row.claims[name].origin.wording for row in rows if name in row.claims}
        is_missing = name not in questions.conditions and any(name not in row.claims for row in rows)
        if is_missing:
            problem = "has no answer to"
        elif wordings - {questions.wordings[name]}:
            problem = "was made before a change to"
        else:
            continue
        raise invalid("table", f"{problem} the question {name!r}. Run annotate with these questions.")
