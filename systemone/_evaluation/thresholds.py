"""Thresholds that remember what they were fitted for."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, overload

from systemone._evaluation import thresholds_format
from systemone._evaluation.binding import BoundQuestion, Gatekeeper, response_in
from systemone._evaluation.claims_table import ClaimsTable
from systemone._evaluation.documents import accepts_whole
from systemone._evaluation.fits import GroupFit, Judged, fit_groups
from systemone._evaluation.fitting import flags_like
from systemone._evaluation.measures import QuestionReport
from systemone._evaluation.phrases import counted, percent, rows_with_distinct
from systemone._evaluation.thresholds_format import FittedQuestion, FittedThresholds, Group
from systemone._extract.form import Extraction
from systemone._json import JsonObject
from systemone._questions.base import Question, brief
from systemone._questions.sets import QuestionMapping
from systemone._response.claims import INVALID, Claim
from systemone._response.response import Response
from systemone._runs.rows import Asked
from systemone.errors import ConfigError

_NOT_ONE_QUESTION = "It is not one fixed question: it differs by row, or is a set whose options each need their labels."
_NO_SURENESS = "No labelled row has an answer that says how sure it is."
_FROM_BEFORE = "These thresholds are from 0.3.0, which had no fit for whole documents. Evaluate, and fit again."
_NO_DOCUMENTS = "The questions differ by row, or no row has all of its labels and answers that say how sure they are."
_SIDES = {"yes": "a yes", "no": "a no", "value": "a value", "null": "a null"}
# The side to mention when the labelled rows had only one. A missing null is not mentioned, since many questions never
# give one.
_OTHER_SIDE = {"yes": "no", "no": "yes", "null": "value"}


def fit_question(report: QuestionReport, precision: float, guarantee: float) -> FittedQuestion:
    """Fit a threshold for each origin and each side, since being sure means something else for each."""
    if report._bound is None:
        return FittedQuestion(BoundQuestion(question=None, fingerprint=None), {})
    groups: dict[Group, list[Judged]] = defaultdict(list)
    for case in report._cases:
        claim = case.claim
        if claim is None or claim.sureness is None or claim.side == INVALID:
            continue  # such an answer is never accepted, so it must not vouch for others
        judged = Judged(claim.sureness, case.is_right, case.digest, options=(claim.option,))
        groups[Group(claim.origin, claim.side)].append(judged)
    in_order = dict(sorted(groups.items(), key=lambda item: (str(item[0].origin), item[0].side)))
    left_out = report.left_out + len(report._cases) - sum(map(len, groups.values()))
    return FittedQuestion(report._bound, fit_groups(in_order, precision, 1 - guarantee), left_out)


class Thresholds:
    """Says which answers can be acted on without a person. Get it from `Report.thresholds` or `from_dict`.

    It accepts only answers whose origin it was fitted for: the same question, model and way of asking.

    Attributes:
        precision: The share of accepted answers that are right, at the least.
        guarantee: For each question, and for whole documents, the chance over samples that this is so.
        reasons: By question, why some or all of its answers go to a person however sure they are.

    Example:
        if thresholds.accepts(response, "team"):
            route(response["team"].value)
    """

    def __init__(self, fitted: FittedThresholds) -> None:
        self._fitted = fitted.questions
        self._whole = fitted.whole
        self._gatekeeper = Gatekeeper()
        self.precision: float = fitted.precision
        self.guarantee: float = fitted.guarantee
        self.reasons: dict[str, str] = {}
        for name, question in self._fitted.items():
            reason = _reason(question)
            if reason:
                self.reasons[name] = reason

    def to_dict(self) -> JsonObject:
        """Return the thresholds as JSON-safe data, to review and to commit. Later releases will still read it."""
        return thresholds_format.write(FittedThresholds(self._fitted, self._whole, self.precision, self.guarantee))

    @staticmethod
    def from_dict(data: Mapping[str, Any], questions: type | UnionType | QuestionMapping) -> "Thresholds":
        """Load thresholds, for the questions that your program asks now.

        Args:
            data: What `to_dict` gave, in this release or an earlier one.
            questions: A `Questions` subclass, a mapping from name to question, or a model to fill.

        Returns:
            The thresholds.

        Raises:
            ConfigError: A question has changed since they were fitted, or the data is damaged.

        Example:
            thresholds = so.Thresholds.from_dict(json.loads(Path("thresholds.json").read_text()), Ticket)
        """
        fitted = thresholds_format.read(data)
        asked = Asked.of(questions).questions
        for name, one in fitted.questions.items():
            one.bound.refuse_if_changed(name, asked, "its thresholds were")
        if fitted.whole is not None:
            fitted.whole.refuse_if_changed(asked, "its thresholds were")
        return Thresholds(fitted)

    @overload
    def accepts(self, answers: Response[Any] | Extraction[Any], name: str | Question[Any] | None = None) -> bool: ...
    @overload
    def accepts(self, answers: object, name: str | Question[Any] | None = None, *, prefix: str = "") -> Any: ...
    def accepts(self, answers: object, name: str | Question[Any] | None = None, *, prefix: str = "") -> Any:
        """Say whether an answer can be acted on; or, with no name, the whole document.

        It is false for an answer of an origin that the thresholds were not fitted for, and logs one warning of each.

        Args:
            answers: A response, what `extract` returned, or a table from `annotate`.
            name: The question, or its name. Without it, the document is judged by a fit of its own: of the documents
                that are accepted, `precision` are right in every answer that had labels.
            prefix: What was given to `annotate`.

        Returns:
            True or false; for a table, a column of those, which is false for a row that failed.

        Raises:
            KeyError: That question had no labels.
            ConfigError: No name is given, and the thresholds are from 0.3.0, which had no fit for whole documents.
            InvalidRequestError: The table has no `origins` column, or has that of another run.

        Example:
            sure = thresholds.accepts(table, "team")
            automatic, for_review = table[sure], table[~sure]
        """
        judge = self._judge_of(name)
        response = response_in(answers)
        if response is not None:
            return judge(response._claims())
        table = ClaimsTable(answers, prefix, "answers")
        self._refuse_another_run(table, name)
        column = table.frame[table.column].to_native()
        return flags_like(column, list(map(judge, table)))

    def _refuse_another_run(self, table: ClaimsTable, name: str | Question[Any] | None) -> None:
        if name is not None:
            own = self._name_of(name)
            bound = self._fitted[own].bound
            table.refuse_another_run([own], lambda claims: own in claims and bound.was_asked_as(claims[own].origin))
        elif self._whole is not None and self._whole.names:
            table.refuse_another_run(self._whole.names, self._whole.was_asked_in)

    def _judge_of(self, name: str | Question[Any] | None) -> Callable[[Mapping[str, Claim]], bool]:
        if name is not None:
            return functools.partial(self._accepts, self._name_of(name))
        if self._whole is None:
            raise ConfigError(_FROM_BEFORE)
        return functools.partial(accepts_whole, self._whole)

    def _name_of(self, name: str | Question[Any]) -> str:
        if isinstance(name, str) and name in self._fitted:
            return name
        names = []
        if isinstance(name, Question):
            names = [known for known, one in self._fitted.items() if one.bound.fingerprint == name.fingerprint]
        if not names:
            raise KeyError(f"{name!r} had no labels. The thresholds are for {brief(list(self._fitted))}.")
        if len(names) > 1:
            raise KeyError(f"This question was asked as {' and '.join(map(repr, names))}. Give its name.")
        return names[0]

    def _accepts(self, name: str, claims: Mapping[str, Claim]) -> bool:
        claim = claims.get(name)
        if claim is None:
            return False
        fits_by_group = self._fitted[name].fits
        candidates = ((group.origin, group) for group in fits_by_group)
        groups = self._gatekeeper.fitted_for(name, claim.origin, candidates)
        fits = [fits_by_group[group] for group in groups if group.side == claim.side]
        if not fits:
            return False
        # An origin with unknown parts may match several fits, and then all of them must accept the answer.
        return all(fit.accepts(claim.sureness, [claim.option]) for fit in fits)

    def __repr__(self) -> str:
        lines = [f"Thresholds for a precision of {self.precision:g}"]
        for name, fitted in self._fitted.items():
            if not fitted.fits:
                lines.append(f"{name}: none. {self.reasons[name]}")
            for group, fit in fitted.fits.items():
                lines.append(f"{name}, {group.side} from {group.origin}: {describe(fit)}")
            if fitted.left_out:
                lines.append(f"{name}: left out {counted(fitted.left_out, 'row')} with no label or no usable answer")
        return "\n  ".join([*lines, *self._lines_on_whole_documents()])

    def _lines_on_whole_documents(self) -> list[str]:
        if self._whole is None:
            return [f"whole documents: none. {_FROM_BEFORE}"]
        if not self._whole.fits:
            return [f"whole documents: none. {_NO_DOCUMENTS}"]
        return [f"whole documents from {group}: {describe(fit)}" for group, fit in self._whole.fits.items()]


def describe(fit: GroupFit) -> str:
    if fit.threshold is None:
        return f"none. {fit.reason}"
    rows = rows_with_distinct(fit.rows, fit.distinct)
    found = f"from {fit.threshold:.12g}, which accepts {percent(fit.coverage)} of {rows}"
    if fit.refused:
        return f"{found}. {_refusal(fit)}"
    return found


def _reason(fitted: FittedQuestion) -> str:
    """Say why some of a question's answers are never accepted. The text is empty if there are no such answers."""
    if not fitted.fits:
        if fitted.bound.fingerprint is None:
            return _NOT_ONE_QUESTION
        return _NO_SURENESS
    has_several_origins = len({group.origin for group in fitted.fits}) > 1
    reasons = []
    for group, fit in fitted.fits.items():
        reason = _refusal(fit) if fit.refused else fit.reason
        if reason is None:
            continue
        if has_several_origins:
            reason = f"For {_SIDES[group.side]} from {group.origin}: {reason}"
        elif group.side != "value" or len(fitted.fits) > 1:
            reason = f"For {_SIDES[group.side]}: {reason}"
        reasons.append(reason)
    sides = {group.side for group in fitted.fits}
    if len(sides) == 1:
        missing_side = _OTHER_SIDE.get(sides.pop())
        if missing_side is not None:
            reasons.append(f"For {_SIDES[missing_side]}: no labelled row got that answer.")
    return " ".join(reasons)


def _refusal(fit: GroupFit) -> str:
    options = ", ".join(map(repr, fit.refused))
    return f"The labels show that answers of {options} fall short, so those are never accepted."
