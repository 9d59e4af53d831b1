"""Whole documents: a row is right if every labelled answer in it is, and as sure as the least sure of those."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.fits import Judged
from systemone._evaluation.joint import JointFit, JudgedRow
from systemone._evaluation.measures import Case, Given, QuestionReport, readable
from systemone._response.claims import Claim


class Document(NamedTuple):
    cases: Sequence[Case]  # of its labelled answers; there is at least one
    claims: Mapping[str, Claim]  # of the questions that have labels
    lacks_labels: bool  # for an answer to one of those questions

    def as_case(self) -> Case:
        verdicts = {case.verdict for case in self.cases}
        verdict = "correct" if all(case.is_right for case in self.cases) else "wrong"
        if "failed" in verdicts:
            verdict = "failed"
        values = tuple(readable(case.given and case.given.compared) for case in self.cases)
        given = Given(None, values, least_sure(self.claims.values()), True, False, None, None)
        first = self.cases[0]
        labels = tuple(case.label for case in self.cases)
        return Case(first.position, verdict, labels, first.given and given, first.state, None, None)


class Documents:
    def __init__(self, documents: Sequence[Document], bound: Mapping[str, BoundQuestion]) -> None:
        """`bound` is empty if the questions differ by row."""
        self._documents = documents
        self._bound = bound
        self._cases = [document.as_case() for document in documents]
        self.partly_labelled = sum(document.lacks_labels for document in documents)
        self.report = QuestionReport(self._cases, None, has_options=False, may_be_null=False)

    def fit(self, precision: float, risk: float) -> JointFit:
        """Leave out the rows that failed, which are never accepted, and those that may be wrong where no label is."""
        rows = []
        for document, case in zip(self._documents, self._cases, strict=True):
            if self._bound and case.verdict != "failed" and case.sureness is not None and not document.lacks_labels:
                options = _options_in(document.claims, self._bound)
                judged = Judged(case.sureness, case.is_right, case.state.digest, options)
                rows.append(JudgedRow(document.claims, "value", judged))
        return JointFit.of(self._bound, rows, precision, risk)


def accepts_whole(fit: JointFit, claims: Mapping[str, Claim]) -> bool:
    weakest = least_sure(claims[name] for name in fit.names if name in claims)
    return weakest is not None and fit.accepts(claims, "value", weakest.sureness, _options_in(claims, fit.names))


def _options_in(claims: Mapping[str, Claim], names: Iterable[str]) -> tuple[str | None, ...]:
    """A yes or a null counts as an option here, since a rare one may be wrong each time too."""
    return tuple(f"{name} = {claims[name].option or claims[name].side}" if name in claims else None for name in names)


def least_sure(claims: Iterable[Claim]) -> Claim | None:
    that_say = (claim for claim in claims if claim.sureness is not None)
    return min(that_say, key=lambda claim: claim.sureness or 0.0, default=None)
