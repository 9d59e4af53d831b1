"""What `evaluate` returns, and the way to get it from a stored table."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from types import UnionType
from typing import Any, NamedTuple

from systemone._evaluation.comparison import Comparison, change_between
from systemone._evaluation.display import report_html
from systemone._evaluation.documents import Documents
from systemone._evaluation.fitting import check_shares
from systemone._evaluation.matching import Match
from systemone._evaluation.measures import QuestionReport
from systemone._evaluation.thresholds import Thresholds, fit_question
from systemone._evaluation.thresholds_format import FittedThresholds
from systemone._extras import needs_extra
from systemone._questions.base import brief
from systemone._questions.sets import QuestionMapping
from systemone._response.replies import Usage
from systemone.errors import invalid


class Scores(NamedTuple):
    questions: Mapping[str, QuestionReport]
    documents: Documents
    correct: dict[str, list[bool | None]]  # the columns that a report's table gains


class MeasuredRun(NamedTuple):
    """What only `evaluate` knows."""

    seconds: Sequence[float]  # of each row that was sent
    states: bytes  # a hash of them all


class Report(Mapping[str, QuestionReport]):
    """How questions did against labels. Index it by a question's name, print it, or show it in a notebook.

    Attributes:
        table: What `annotate` gives, with a `<name>_correct` column for each question that had labels.
        usage: What the run used, with its `cost` if the provider reports one. Cached rows count nothing.
        latency: The `"median"`, `"p95"` and `"max"` seconds of the rows that were sent; empty if none was.

    Example:
        report = client.evaluate(labelled, Ticket, state="body", labels={"team": "true_team"})
        print(report["team"].accuracy)
    """

    def __init__(
        self, scores: Scores, table: Any, inputs: Sequence[Hashable], usage: Usage, measured: MeasuredRun | None
    ) -> None:
        """`inputs` are the table's columns that are neither labels nor answers. A stored table has no `measured`."""
        self._questions = scores.questions
        self._documents = scores.documents
        self._states = None if measured is None else measured.states
        self._inputs = inputs
        self.table: Any = table
        self.usage: Usage = usage
        self.latency: dict[str, float] = {}
        if measured is not None and measured.seconds:
            seconds = sorted(measured.seconds)
            shares = {"median": 0.5, "p95": 0.95, "max": 1}
            self.latency = {name: seconds[math.ceil(share * len(seconds)) - 1] for name, share in shares.items()}

    @property
    def overall(self) -> QuestionReport:
        """How whole rows did. Its `accuracy` is the share of rows in which every labelled answer was right."""
        return self._documents.report

    @staticmethod
    def from_table(
        table: object,
        questions: type | UnionType | QuestionMapping | Callable[[Any], Any],
        *,
        labels: Mapping[str, Hashable],
        match: Mapping[str, Match] | None = None,
        prefix: str = "",
    ) -> "Report":
        """Judge the answers in a table from `annotate`, against labels that came later. It sends nothing.

        Args:
            table: What `annotate` gave, with columns of labels. It may have been stored and filtered since.
            questions: The questions that were asked, as for `annotate`.
            labels: For each question to measure, the column that has its labels, as for `evaluate`.
            match: Functions that say whether an answer is right, as for `evaluate`.
            prefix: What was given to `annotate`.

        Returns:
            The report that `evaluate` gives for those answers. It has no `latency`, and has `usage` only if the table
            has those columns.

        Raises:
            InvalidRequestError: A column is missing, a label cannot be read, the table answers other questions, or it
                does not hold an answer exactly.

        Example:
            report = so.Report.from_table(table, Ticket, labels={"team": "true_team"})
        """
        with needs_extra("frames"):
            from systemone._evaluation.stored_table import StoredTable
            from systemone._runs.frames import with_flags
        stored = StoredTable(table, questions, prefix)
        scores = stored.scores(labels, match)
        return Report(scores, with_flags(table, prefix, scores.correct), stored.inputs(labels), stored.usage(), None)

    def compare(self, earlier: "Report") -> Comparison:
        """Say whether this report is better than one of another wording, model or vendor, on the same rows.

        Args:
            earlier: A report on the same rows and labels, in the same order.

        Returns:
            The change in accuracy of each question that both measured.

        Raises:
            InvalidRequestError: The reports are on different rows or labels, or have no question in common.

        Example:
            print(report.compare(earlier)["team"])
        """
        if not isinstance(earlier, Report):
            raise invalid("earlier", f"must be a report, not {type(earlier).__name__}.")
        names = [name for name in self if name in earlier]
        if not names:
            raise invalid("earlier", f"measured {brief(list(earlier))}, and this report {brief(list(self))}.")
        if not self._has_rows_of(earlier):
            raise invalid("earlier", "is a report on different rows. Evaluate both on one frame, in the same order.")
        for name in names:
            if self[name]._labels != earlier[name]._labels:
                raise invalid("earlier", f"has different labels for {name!r}, so its rows are not the same test.")
        return Comparison({name: change_between(earlier[name], self[name]) for name in names})

    def _has_rows_of(self, other: "Report") -> bool:
        """The same rows may have been made into other states, to see which does better."""
        from systemone._runs.cells import Cells, as_narwhals

        if self._states is not None and self._states == other._states:
            return True
        # A stored table may have gained or lost columns, and its file may have changed their types.
        is_stored = self._states is None or other._states is None
        if len(self.table) != len(other.table) or (not is_stored and self._inputs != other._inputs):
            return False
        ours = Cells(as_narwhals(self.table))
        theirs = Cells(as_narwhals(other.table))
        for name in filter(other._inputs.__contains__, self._inputs):
            for index in range(len(self.table)):
                one = ours.get(name, index)
                another = theirs.get(name, index)
                is_comparable = not is_stored or (type(one) is type(another) and isinstance(one, str | int))
                if is_comparable and repr(one) != repr(another):
                    return False
        return True

    def thresholds(self, precision: float = 0.95, *, guarantee: float = 0.95) -> Thresholds:
        """Find how sure an answer, or a whole document, must be for you to act on it without a person.

        Args:
            precision: The share of accepted answers that must be right.
            guarantee: For each question, the chance over samples of getting no threshold that falls short.

        Returns:
            The thresholds. Print them to see how many rows each accepts, or why there is none.

        Raises:
            ValueError: `precision` or `guarantee` is not between 0 and 1.

        Example:
            Path("thresholds.json").write_text(json.dumps(report.thresholds(0.95).to_dict(), indent=2))
        """
        check_shares(precision, guarantee)
        # NumPy's numbers cannot be written as JSON.
        precision = float(precision)
        guarantee = float(guarantee)
        fitted = {name: fit_question(question, precision, guarantee) for name, question in self.items()}
        whole = self._documents.fit(precision, 1 - guarantee)
        return Thresholds(FittedThresholds(fitted, whole, precision, guarantee))

    def __getitem__(self, name: str) -> QuestionReport:
        if name not in self._questions:
            raise KeyError(f"{name!r} was not measured. These had labels: {brief(list(self))}.")
        return self._questions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._questions)

    def __len__(self) -> int:
        return len(self._questions)

    def _summary(self) -> str:
        origins = set()
        rows = set()
        for question in self.values():
            for case in question._cases:
                rows.add(case.position)
                if case.claim:
                    origins.add(case.claim.origin)
        sources = sorted(set(map(str, origins)))
        parts = [f"{len(rows):,} rows, answered by {', '.join(sources) or 'nobody'}"]
        if self.usage.input_tokens is not None:
            parts.append(f"{self.usage.input_tokens:,} input tokens")
        if self.usage.cost is not None:
            parts.append(f"cost {self.usage.cost:.4g}")
        elif self._states is not None:
            parts.append("no cost reported")
        if self.latency:
            parts.append("median {median:.2g} s a row, p95 {p95:.2g} s".format_map(self.latency))
        return "; ".join(parts)

    def _headlines(self) -> list[str]:
        if len(self) == 1:
            return [self._summary()]
        whole = f"whole rows: {self.overall._headline()}"
        if self._documents.partly_labelled:
            whole += (
                f". Among those measured, {self._documents.partly_labelled:,} lack some labels and may be wrong there"
            )
        return [self._summary(), whole]

    def __repr__(self) -> str:
        return "\n\n".join([*self._headlines(), *(f"{name}: {question}" for name, question in self.items())])

    def _repr_html_(self) -> str:
        return report_html(self._headlines(), {name: question._shown() for name, question in self.items()})
