"""Whole documents: a row is right if every labelled answer in it is, and as sure as the least sure of those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from systemone._cached_property import cached_property
from systemone._evaluation.binding import BoundQuestion
from systemone._evaluation.cases import Case, Given, readable
from systemone._evaluation.fits import Judged
from systemone._evaluation.joint import JointFit, JudgedRow, origins_in
from systemone._evaluation.measures import QuestionReport
from systemone._response.claims import Claim, are_valid


class _Document(NamedTuple):
    cases: Sequence[Case]  # of its labelled answers; there is at least one
    claims: Mapping[str, Claim]  # of the questions that have labels
    lacks_labels: bool  # for an answer to one of those questions

    @property
    def verdict(self) -> str:
        if any(case.verdict == "failed" for case in self.cases):
            return "failed"
        return "correct" if all(case.is_right for case in self.cases) else "wrong"

    def as_case(self) -> Case:
        values = []
        for case in self.cases:
            compared = None if case.given is None else case.given.compared
            values.append(readable(compared))
        first = self.cases[0]
        given = None
        if first.given is not None:
            given = Given(None, tuple(values), least_sure(self.claims.values()))
        labels = tuple(case.label for case in self.cases)
        return Case(first.position, self.verdict, labels, given, first.digest, first.excerpt)


class Documents:
    """They are put together only when they are needed, since they would double a report's memory."""

    def __init__(
        self,
        cases: Mapping[str, Sequence[Case | None]],
        given: Mapping[str, Sequence[Given | None]],
        bound: Mapping[str, BoundQuestion],
    ) -> None:
        """`cases` and `given` have an entry for each question and row. `bound` is empty if questions differ by row."""
        self._cases = cases
        self._given = given
        self._bound = bound
        self._length = len(next(iter(cases.values())))

    def _documents(self) -> Iterator[_Document]:
        for index in range(self._length):
            cases = []
            claims: dict[str, Claim] = {}
            lacks_labels = False
            for name, own in self._cases.items():
                case = own[index]
                given = self._given[name][index]
                if case is not None:
                    cases.append(case)
                if given is not None and given.was_asked:
                    claims |= (given.members or {}) if given.claim is None else {name: given.claim}
                    lacks_labels |= case is None
            if cases:
                yield _Document(cases, claims, lacks_labels)

    @cached_property
    def partly_labelled(self) -> int:
        return sum(document.lacks_labels for document in self._documents())

    @cached_property
    def report(self) -> QuestionReport:
        cases = [document.as_case() for document in self._documents()]
        return QuestionReport(cases, None, has_options=False, may_be_null=False, left_out=self._length - len(cases))

    def fit(self, precision: float, risk: float) -> JointFit:
        """Fit thresholds for whole documents, on the rows that can be judged as a whole."""
        if not self._bound:
            return JointFit.of(self._bound, [], precision, risk)
        names = list(self._bound)
        rows = []
        distinct_options: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}  # so that rows share them
        for document in self._documents():
            verdict = document.verdict
            weakest = least_sure(document.claims.values())
            if verdict == "failed" or weakest is None or not are_valid(document.claims, names):
                continue  # such a row is never accepted
            if document.lacks_labels:
                continue  # it may be wrong where it has no label
            options = _options_in(document.claims, names)
            options = distinct_options.setdefault(options, options)
            judged = Judged(weakest.sureness or 0.0, verdict == "correct", document.cases[0].digest, options)
            rows.append(JudgedRow(origins_in(document.claims, names), "value", judged))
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
