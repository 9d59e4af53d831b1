"""One yes or no that is learnt from several answers, with the guarantee that thresholds have."""

from collections.abc import Hashable, Mapping
from types import UnionType
from typing import Any, Literal, NamedTuple, overload

from systemone._evaluation.binding import Share, parsed, response_in
from systemone._evaluation.claims_table import ClaimsTable
from systemone._evaluation.fitting import check_shares
from systemone._evaluation.joint import JointFit, StoredJointFit
from systemone._evaluation.phrases import counted, percent
from systemone._evaluation.signals import Feature, Finite, Regression, kinds_of_signals
from systemone._evaluation.thresholds import describe
from systemone._evaluation.verdict_fitting import Learnt, Summary, fit_verdict, side_and_sureness
from systemone._extract.form import Extraction
from systemone._json import JsonObject
from systemone._questions.sets import QuestionMapping
from systemone._response.claims import Claim
from systemone._response.response import Response
from systemone._runs.rows import Asked
from systemone.errors import ConfigError, invalid

_LEAST_GAIN = 0.05  # in the share of rows accepted; a smaller gain differs from one sample to the next
_MOST_WEIGHTS_SHOWN = 12


class Decision(NamedTuple):
    """What a verdict says of one response. The value and the probability are `None` if it lacks the answers."""

    value: bool | None
    probability: float | None  # of yes
    accepted: bool


class _Format1(StoredJointFit):
    kind: Literal["verdict"]
    format: Literal[1]
    precision: Share
    guarantee: Share
    intercept: Finite
    signals: list[Feature]
    summary: Summary


class Verdict:
    """Learns one yes or no from several answers, and says which rows can be acted on without a person.

    It sends nothing. Get it from `fit` or `from_dict`, and print it to see what it gains over a single question.

    Attributes:
        precision: The share of accepted decisions that are right, at the least.
        guarantee: The chance over samples that this is so.

    Example:
        decision = verdict.decide(client.ask(message, Signals))
        if decision.accepted and decision.value:
            block(message)
    """

    def __init__(self, learnt: Learnt, precision: float, guarantee: float, asked: Asked) -> None:
        self._regression, self._fit, self._summary = learnt
        self._columns = _columns_of_signals(asked, self._fit.names)
        self.precision: float = precision
        self.guarantee: float = guarantee

    @staticmethod
    def fit(
        table: object,
        questions: type | UnionType | QuestionMapping,
        *,
        label: Hashable,
        precision: float = 0.95,
        guarantee: float = 0.95,
        prefix: str = "",
    ) -> "Verdict":
        """Learn a verdict from labelled rows. It needs the extra `verdicts`.

        Args:
            table: What `annotate` gave, for a random sample of rows. It may have been stored since.
            questions: The questions that were asked, or some of them. Their nouls, scores and choices are the signals.
            label: The column that has each row's yes or no. A row with an empty label, or that failed, is left out.
            precision: The share of accepted decisions that must be right.
            guarantee: The chance over samples of getting no threshold that falls short.
            prefix: What was given to `annotate`.

        Returns:
            The verdict.

        Raises:
            InvalidRequestError: There are too few rows, all have one label, a column is missing, a label cannot be
                read, or the table answers other questions.
            ValueError: `precision` or `guarantee` is not between 0 and 1.

        Example:
            verdict = so.Verdict.fit(table, Signals, label="is_spam", precision=0.95)
        """
        check_shares(precision, guarantee)
        # NumPy's numbers cannot be written as JSON.
        precision = float(precision)
        guarantee = float(guarantee)
        asked = Asked.of(questions)
        kinds = kinds_of_signals(asked.questions)
        if not kinds:
            raise invalid("questions", "has no noul, score or choice, and a verdict is made from those.")
        rows = _with_signals(ClaimsTable(table, prefix, "table"), _columns_of_signals(asked, list(kinds)))
        learnt = fit_verdict(rows, label, asked.questions, kinds, precision, 1 - guarantee)
        return Verdict(learnt, precision, guarantee, asked)

    def to_dict(self) -> JsonObject:
        """Return the verdict as JSON-safe data, to review and to commit. Later releases will still read it."""
        return {
            "kind": "verdict",
            "format": 1,
            "precision": self.precision,
            "guarantee": self.guarantee,
            "intercept": self._regression.intercept,
            "signals": [signal._asdict() for signal in self._regression.signals],
            **self._fit.to_dict(),
            "summary": self._summary.model_dump(),
        }

    @staticmethod
    def from_dict(data: Mapping[str, Any], questions: type | UnionType | QuestionMapping) -> "Verdict":
        """Load a verdict, for the questions that your program asks now.

        Args:
            data: What `to_dict` gave, in this release or an earlier one.
            questions: A `Questions` subclass, a mapping from name to question, or a model to fill.

        Returns:
            The verdict.

        Raises:
            ConfigError: A question has changed since it was fitted, or the data is damaged.

        Example:
            verdict = so.Verdict.from_dict(json.loads(Path("verdict.json").read_text()), Signals)
        """
        stored = parsed(_Format1, data, "Verdict")
        asked = Asked.of(questions)
        fit = JointFit.from_stored(stored)
        fit.refuse_if_changed(asked.questions, "the verdict was")
        kinds = kinds_of_signals(asked.questions)
        for signal in stored.signals:
            if signal.question not in fit.names or kinds.get(signal.question) != signal.kind:
                raise ConfigError(f"This is not what Verdict.to_dict() gives: no question gives the signal {signal}.")
        learnt = Learnt(Regression(stored.intercept, stored.signals), fit, stored.summary)
        return Verdict(learnt, stored.precision, stored.guarantee, asked)

    @overload
    def decide(self, answers: Response[Any] | Extraction[Any]) -> Decision: ...
    @overload
    def decide(self, answers: object, *, prefix: str = "") -> Any: ...
    def decide(self, answers: object, *, prefix: str = "") -> Any:
        """Give the yes or no, and say whether it can be acted on.

        Args:
            answers: A response, what `extract` returned, or a table from `annotate`.
            prefix: What was given to `annotate`.

        Returns:
            The `value`, the `probability` of yes, and whether it is `accepted`; for a table, a frame with those three
            columns. A row that failed has neither of the first two. It is not accepted, and nor is a row with an
            answer of an origin that the verdict was not fitted on.

        Raises:
            InvalidRequestError: The table lacks `origins`, or a signal's column.

        Example:
            decisions = verdict.decide(table)
            to_block = table[decisions["accepted"] & decisions["value"]]
        """
        response = response_in(answers)
        if response is not None:
            return self._decision(response._claims())
        table = ClaimsTable(answers, prefix, "answers")
        table.refuse_another_run(self._fit.names, self._fit.was_asked_in)
        table = _with_signals(table, self._columns)
        decisions = [self._decision(claims) for claims in table]
        return table.frame_like(
            {
                "value": (bool, [one.value for one in decisions]),
                "probability": (float, [one.probability for one in decisions]),
                "accepted": (bool, [one.accepted for one in decisions]),
            }
        )

    def _decision(self, claims: Mapping[str, Claim]) -> Decision:
        if not self._fit.has_its_answers(claims):
            return Decision(None, None, False)
        probability = self._regression.chance_of_yes(claims)
        side, sureness = side_and_sureness(probability)
        return Decision(side == "yes", probability, self._fit.accepts(claims, side, sureness))

    def __repr__(self) -> str:
        summary = self._summary
        failed = f"; {summary.failed:,} failed, and were left out" if summary.failed else ""
        unlabelled = f"; {summary.unlabelled:,} had no label, and were left out" if summary.unlabelled else ""
        held_out = f"{summary.held_out:,} held-out rows"
        if summary.distinct < summary.held_out:
            held_out += f", which have {counted(summary.distinct, 'distinct set')} of answers"
        accurate = summary.most_accurate
        accepted = summary.most_accepted
        lines = [
            f"Verdict for a precision of {self.precision:g}. {_conclusion(summary)}",
            f"learnt on {summary.learnt_on:,} rows, and measured on {held_out}{failed}{unlabelled}",
            f"right: {percent(summary.accuracy, 1)}; the best single question, {accurate.question!r}, "
            f"{percent(accurate.share, 1)}; always the commonest label {percent(summary.commonest, 1)}",
            f"accepted: {percent(summary.accepted)}; the best single question, {accepted.question!r}, "
            f"{percent(accepted.share)}",
        ]
        lines += [f"{group.side} from {group}: {describe(fit)}" for group, fit in self._fit.fits.items()]
        for side in {"yes", "no"}.difference(group.side for group in self._fit.fits):
            lines.append(f"{side}: none. No held-out row got that decision.")
        return "\n  ".join([*lines, *self._weights()])

    def _weights(self) -> list[str]:
        heaviest = sorted(self._regression.signals, key=lambda signal: -abs(signal.weight))
        if not heaviest:
            return ["no weights, since the answers or the labels that it learnt on were all the same"]
        lines = ["weights, towards yes, for each standard deviation:"]
        lines += [f"  {signal.weight:+.2f}  {signal}" for signal in heaviest[:_MOST_WEIGHTS_SHOWN]]
        if len(heaviest) > _MOST_WEIGHTS_SHOWN:
            lines.append(f"  ... and {len(heaviest) - _MOST_WEIGHTS_SHOWN:,} lighter ones")
        return lines


def _conclusion(summary: Summary) -> str:
    accepts_more = summary.accepted >= summary.most_accepted.share + _LEAST_GAIN
    if summary.is_more_accurate and accepts_more:
        return "It is more often right than any single question, and accepts more rows."
    if accepts_more:
        return "It accepts more rows than any single question, though it is not shown to be more often right."
    caveats = ""
    if summary.accuracy <= summary.commonest:
        caveats += " It is no more often right than the commonest label."
    if not summary.accepted:
        caveats += " It accepts no rows."
    if not summary.is_more_accurate:
        return f"It gains nothing over the best single question.{caveats}"
    if not caveats:
        caveats = " It accepts no more rows."
    return f"It is more often right than any single question.{caveats}"


def _columns_of_signals(asked: Asked, names: list[str]) -> list[str]:
    """Return the column that `annotate` gives for each signal. A set of options has one column for all its nouls."""
    kinds = kinds_of_signals(asked.questions)
    columns_of_sets = {}
    if asked.form:
        for slot in asked.form.leaves:
            for member in slot.members or ():
                columns_of_sets[member] = slot.path
    columns = []
    for name in names:
        if columns_of_sets.get(name):
            columns.append(columns_of_sets[name])
        elif kinds.get(name) == "noul":
            columns.append(f"{name}_p")
        else:
            columns.append(name)
    return columns


def _with_signals(table: ClaimsTable, columns: list[str]) -> ClaimsTable:
    """Refuse a table that lacks a signal's column.

    The answers are read from `origins`, so a signal would still count after its column was dropped. Whoever dropped
    the column would not expect that.
    """
    for column in columns:
        table.require(column, "Keep annotate's columns. To leave a signal out, fit without its question.")
    return table
