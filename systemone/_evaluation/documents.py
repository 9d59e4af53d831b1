"""Whole documents: a row is right if every labelled answer in it is, and as sure as the least sure of those."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import Case, Given, readable
from systemone._evaluation.fits import Judged
from systemone._evaluation.joint import JointFit, JudgedRow
from systemone._evaluation.measures import QuestionReport
from systemone._response.claims import Claim, are_valid


class Document(NamedTuple):
    cases: Sequence[Case]  # of its labelled answers; there is at least one
    claims: Mapping[str, Claim]  # of the questions that have labels
    lacks_labels: bool  # for an answer to one of those questions

    def as_case(self) -> Case:
        verdicts = {case.verdict for case in self.cases}
        if "failed" in verdicts:
            verdict = "failed"
        elif all(case.is_right for case in self.cases):
            verdict = "correct"
        else:
            verdict = "wrong"
        values = []
        for case in self.cases:
            compared = None if case.given is None else case.given.compared
            values.append(readable(compared))
        first = self.cases[0]
        given = None
        if first.given is not None:
            weakest = least_sure(self.claims.values())
            given = Given(None, tuple(values), weakest, was_asked=True, has_row_failed=False, point=None, bounds=None)
        labels = tuple(case.label for case in self.cases)
        return Case(first.position, verdict, labels, given, first.state, miss=None, is_inside=None)


class Documents:
    def __init__(self, documents: Sequence[Document], bound: Mapping[str, BoundQuestion]) -> None:
        """`bound` is empty if the questions differ by row."""
        self._documents = documents
        self._bound = bound
        self._cases = [document.as_case() for document in documents]
        self.partly_labelled = sum(document.lacks_labels for document in documents)
        self.report = QuestionReport(self._cases, None, has_options=False, may_be_null=False)

    def fit(self, precision: float, risk: float) -> JointFit:
        """Fit thresholds for whole documents, on the rows that can be judged as a whole."""
        if not self._bound:
            return JointFit.of(self._bound, [], precision, risk)
        rows = []
        for document, case in zip(self._documents, self._cases, strict=True):
            if case.verdict == "failed" or case.sureness is None or not are_valid(document.claims, self._bound):
                continue  # such a row is never accepted
            if document.lacks_labels:
                continue  # it may be wrong where it has no label
            options = _options_in(document.claims, self._bound)
            judged = Judged(case.sureness, case.is_right, case.state.digest, options)
            rows.append(JudgedRow(document.claims, "value", judged))
        return JointFit.of(self._bound, rows, precision, risk)


def accepts_whole(fit: JointFit, claims: Mapping[str, Claim]) -> bool:
    weakest = least_sure(claims[name] for name in fit.names if name in claims)
    if weakest is None:
        return False
    return fit.accepts(claims, "value", weakest.sureness, _options_in(claims, fit.names))


def _options_in(claims: Mapping[str, Claim], names: Iterable[str]) -> tuple[str | None, ...]:
    """A yes or a null counts as an option here, since a rare one may be wrong each time too."""
    options: list[str | None] = []
    for name in names:
        if name in claims:
            claim = claims[name]
            options.append(f"{name} = {claim.option or claim.side}")
        else:
            options.append(None)
    return tuple(options)


def least_sure(claims: Iterable[Claim]) -> Claim | None:
    that_say = (claim for claim in claims if claim.sureness is not None)
    return min(that_say, key=lambda claim: claim.sureness or 0.0, default=None)
