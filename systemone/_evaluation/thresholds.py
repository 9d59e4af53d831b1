"""Thresholds that remember what they were fitted for. docs/thresholds.md has their format, which must keep loading."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, overload

from pydantic import BaseModel, Field, ValidationError

from systemone._bulk.origins import questions_behind
from systemone._bulk.rows import Asked
from systemone._evaluation.measures import Case, QuestionReport, side_of
from systemone._extract.form import Extraction
from systemone._json import JsonObject, dumps
from systemone._questions.base import brief
from systemone._questions.sets import QuestionMapping
from systemone._response.response import Response
from systemone._thresholds import fit_threshold, flags_like, rows_needed
from systemone.errors import ConfigError, invalid

_Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class _Fit(BaseModel):
    answered_by: str
    side: Literal["yes", "no", "value", "null"]
    rows: int
    threshold: _Share | None
    coverage: _Share
    reason: str | None


class Fitted(BaseModel):
    question: dict[str, Any] | None
    fingerprint: str | None  # it covers the order of the options too, which a tool that sorts keys would lose
    fits: list[_Fit]
    reason: str | None  # why none of them has a threshold


class _Stored(BaseModel):
    format: Literal[1]
    precision: _Share
    guarantee: _Share
    questions: dict[str, Fitted]


def _fingerprint(definition: JsonObject | None) -> str:
    return hashlib.sha256(dumps(definition).encode()).hexdigest()[:16]


def fit_question(report: QuestionReport, precision: float, guarantee: float) -> Fitted:
    """Fit a threshold for each model and each side, since being sure means something else for each."""
    definition = report._definition
    if definition is None:
        reason = "It is not one fixed question: it differs by row, or is a set whose options each need their labels."
        return Fitted(question=None, fingerprint=None, fits=[], reason=reason)
    groups: dict[tuple[str, Any], list[Case]] = defaultdict(list)
    for case in report._cases:
        if case.given is not None and case.given.answered_by and case.sureness is not None:
            groups[case.given.answered_by, case.given.side].append(case)
    # The groups share the risk, so that the guarantee is for them all together. One that is too small takes none.
    risk = 1 - guarantee
    risk /= max(1, sum(len(cases) >= rows_needed(precision, risk) for cases in groups.values()))
    fits = []
    for (who, side), cases in sorted(groups.items()):
        sureness, right = [case.sureness for case in cases], [case.is_right for case in cases]
        fit = fit_threshold(sureness, right, precision, guarantee=1 - risk)
        found = {"threshold": fit.threshold, "coverage": fit.coverage, "reason": fit.reason}
        fits.append(_Fit.model_validate({"answered_by": who, "side": side, "rows": len(cases), **found}))
    why_none = None
    if all(fit.threshold is None for fit in fits):
        why_none = max(fits, key=lambda fit: fit.rows).reason if fits else "No answer said how sure it was."
    return Fitted(question=definition, fingerprint=_fingerprint(definition), fits=fits, reason=why_none)


class Thresholds:
    """Says which answers can be acted on without a person. Get it from `Report.thresholds` or `from_dict`.

    It accepts only answers to the questions, and from the models, that it was fitted for.

    Attributes:
        precision: The share of accepted answers that are right, at the least.
        guarantee: For each question, the chance over samples that this is so.
        reasons: Why a question has no threshold, by name. All its answers go to a person.

    Example:
        if thresholds.accepts(response, "team"):
            route(response["team"].value)
    """

    def __init__(self, fitted: Mapping[str, Fitted], precision: float, guarantee: float) -> None:
        self._fitted = dict(fitted)
        self.precision: float = precision
        self.guarantee: float = guarantee
        self.reasons: dict[str, str] = {name: one.reason for name, one in fitted.items() if one.reason}
        self._warned_of: set[str] = set()

    def to_dict(self) -> JsonObject:
        """Return the thresholds as JSON-safe data, to review and to commit. Later releases will still read it."""
        return _Stored(
            format=1, precision=self.precision, guarantee=self.guarantee, questions=self._fitted
        ).model_dump()

    @staticmethod
    def from_dict(data: Mapping[str, Any], questions: type | UnionType | QuestionMapping) -> "Thresholds":
        """Load thresholds, for the questions that your program asks now.

        Args:
            data: What `to_dict` gave.
            questions: A `Questions` subclass, a mapping from name to question, or a model to fill.

        Returns:
            The thresholds.

        Raises:
            ConfigError: A question has changed since they were fitted, or the data is damaged.

        Example:
            thresholds = so.Thresholds.from_dict(json.loads(Path("thresholds.json").read_text()), Ticket)
        """
        try:
            stored = _Stored.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the data"
            raise ConfigError(f"This is not what Thresholds.to_dict() gives: {where}: {first['msg']}.") from None
        definitions = Asked.of(questions).questions.definitions
        for name, fitted in stored.questions.items():
            if fitted.fingerprint not in (None, _fingerprint(definitions.get(name))):
                problem = (
                    "has changed since its thresholds were fitted" if name in definitions else "is no longer asked"
                )
                raise ConfigError(f"The question {name!r} {problem}. Evaluate it, and fit them again.", question=name)
        return Thresholds(stored.questions, stored.precision, stored.guarantee)

    @overload
    def accepts(self, answers: Response[Any] | Extraction[Any], name: str) -> bool: ...
    @overload
    def accepts(self, answers: object, name: str, *, prefix: str = "") -> Any: ...
    def accepts(self, answers: object, name: str, *, prefix: str = "") -> Any:
        """Say whether an answer can be acted on.

        It is false for an answer to another wording, or from another model or packing, and logs one warning of each.

        Args:
            answers: A response, what `extract` returned, or a table from `annotate`.
            name: The question's name.
            prefix: What was given to `annotate`.

        Returns:
            True or false; for a table, a column of those, which is false for a row that failed.

        Raises:
            KeyError: That question had no labels, or is not among the answers.

        Example:
            sure = thresholds.accepts(table, "team")
            automatic, for_review = table[sure], table[~sure]
        """
        if name not in self._fitted:
            raise KeyError(f"{name!r} had no labels. The thresholds are for {brief(list(self._fitted))}.")
        if isinstance(answers, Extraction):
            answers = answers.response
        if not isinstance(answers, Response):
            return self._accepted_rows(answers, name, prefix)
        if not self._fitted[name].fits or (name not in answers and name in answers._asked.questions):
            return False
        answer, who = answers[name], answers._answered_by(name)
        is_same = self._has_wording(name, answers._definitions.get(name))
        return is_same and self._passes(name, [who], side_of(answer.value), answer.sureness)

    def _accepted_rows(self, table: object, name: str, prefix: str) -> Any:
        from systemone._bulk.cells import Cells, as_narwhals

        frame = as_narwhals(table)
        cells = Cells(frame)
        for needed in ("answered_by", "error"):
            if prefix + needed not in cells.positions:
                raise invalid("answers", f"has no column {prefix + needed!r}. Pass annotate's table, with its prefix=.")
        asked = questions_behind(table)
        flags = [False] * len(frame)
        if self._fitted[name].fits and (prefix + name not in asked or self._has_wording(name, asked[prefix + name])):
            flags = [self._accepts_row(row, name) for row in _rows(cells, len(frame), name, prefix)]
        return flags_like(frame[prefix + "error"].to_native(), flags)

    def _accepts_row(self, row: Mapping[str, Any], name: str) -> bool:
        who = row.get("answered_by") or row["row_answered_by"]
        if row["error"] or not who:
            return False
        value, sureness = row.get("value"), row.get("confidence")
        side = side_of(value)
        if row.get("p") is not None:
            is_yes = row["p"] >= (self._fitted[name].question or {}).get("threshold", 0.5)
            side = side_of(is_yes)
            sureness = row["p"] if is_yes else round(1 - row["p"], 12)
        elif value is None or sureness is None:  # a null, for which a field may have its default
            side, sureness = "null", row.get("p_null")
            if sureness is None and any(fit.side == "null" and fit.threshold for fit in self._fitted[name].fits):
                self._warn(f"The table does not say how sure the nulls of {name!r} are. Pass include=['p_null'].")
        return self._passes(name, who.split(", "), side, sureness)

    def _has_wording(self, name: str, definition: JsonObject | None) -> bool:
        fitted = self._fitted[name]
        is_same = fitted.fingerprint == _fingerprint(definition)
        if not is_same:
            self._warn(f"The question {name!r} was not asked as it was when its thresholds were fitted.")
        return is_same

    def _passes(self, name: str, sources: list[str], side: str, sureness: float | None) -> bool:
        """`sources` has who gave the answer. A table's row also names any model of the other family."""
        fits = [fit for fit in self._fitted[name].fits if fit.answered_by in sources]
        if not fits:
            known = " and ".join(dict.fromkeys(fit.answered_by for fit in self._fitted[name].fits))
            self._warn(f"{name!r} was answered by {', '.join(sources)}, but its thresholds were fitted on {known}.")
        thresholds = [fit.threshold for fit in fits if fit.side == side]
        if sureness is None or not thresholds:
            return False
        return all(threshold is not None and sureness >= threshold for threshold in thresholds)

    def _warn(self, problem: str) -> None:
        if problem not in self._warned_of:
            self._warned_of.add(problem)
            logging.getLogger("systemone").warning("%s Such answers are not accepted.", problem)

    def __repr__(self) -> str:
        lines = [f"Thresholds for a precision of {self.precision:g}"]
        for name, fitted in self._fitted.items():
            if not fitted.fits:
                lines.append(f"{name}: none. {fitted.reason}")
            for fit in fitted.fits:
                found = f"none. {fit.reason}"
                if fit.threshold is not None:
                    found = f"from {fit.threshold:.3g}, which accepts {fit.coverage:.0%} of {fit.rows:,} rows"
                lines.append(f"{name}, {fit.side} from {fit.answered_by}: {found}")
        return "\n  ".join(lines)


def _rows(cells: Any, count: int, name: str, prefix: str) -> Iterator[dict[str, Any]]:
    wanted = {"value": name, "error": "error", "row_answered_by": "answered_by"}
    wanted |= {suffix: f"{name}_{suffix}" for suffix in ("answered_by", "confidence", "p", "p_null")}
    columns = {key: prefix + column for key, column in wanted.items() if prefix + column in cells.positions}
    if not columns.keys() & {"confidence", "p"}:
        raise KeyError(f"The table has no column that says how sure {prefix + name!r} is.")
    for index in range(count):
        yield {key: cells.get(column, index) for key, column in columns.items()}
