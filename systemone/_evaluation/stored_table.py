"""The rows of `Report.from_table`: the answers that a table from `annotate` holds, given to the scorer."""

import functools
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import get_args

from systemone._datetime import dt
from systemone._evaluation.claims_table import ClaimsTable
from systemone._evaluation.labels import is_blank
from systemone._evaluation.report import Scores
from systemone._evaluation.restoring import Restorer, moment_from, restorer_for
from systemone._evaluation.scorer import Scorer
from systemone._evaluation.targets import Answered, Target
from systemone._evaluation.written import as_number
from systemone._extract.flat import field_type
from systemone._extract.schemas import is_model
from systemone._protocol.request import Inputs
from systemone._questions.base import brief
from systemone._questions.box import Box
from systemone._questions.decisions import Noul, OptionQuestion, Score
from systemone._questions.extension import Extension
from systemone._questions.options import label_of
from systemone._response.claims import INVALID, Claim
from systemone._response.replies import Usage
from systemone._runs.columns import SUFFIXES, row_columns
from systemone._runs.frames import DOES_NOT_FIT, NOT_ANSWERED
from systemone._runs.includes import Include
from systemone._runs.rows import Recipe
from systemone.errors import InvalidRequestError, invalid

_SUFFIXES = ("", *SUFFIXES, "_correct")
_KEEP_COLUMNS = "Keep annotate's columns, and pass its prefix=."
_USE_EVALUATE = "Use evaluate, which is free with a cache."
_READ_EXACTLY = "Store the table as Parquet, or read its CSV with dtype=str and keep_default_na=False."


class StoredTable:
    def __init__(self, table: object, questions: object, prefix: str) -> None:
        self._table = ClaimsTable(table, prefix, "table")
        self._cells = self._table.cells
        self._prefix = prefix
        self._recipe = Recipe(None, questions, None, Inputs(None, None, None))
        self._names: set[str] = set()  # of the questions that its rows answer

    def scores(self, labels: Mapping[str, Hashable], matches: object) -> Scores:
        scorer = Scorer(self._cells, self._recipe, labels, matches)
        self._refuse_another_run(list(labels))
        for name in labels:
            if f"{self._prefix}{name}_correct" in labels.values():
                raise invalid("labels", f"the report needs the column {self._prefix}{name}_correct. Rename yours.")

        @functools.lru_cache(maxsize=len(labels))
        def reader_of(target: Target) -> _AnswerReader:
            return _AnswerReader(self._table, target, labels[target.name])

        def answer_to(index: int, claims: Mapping[str, Claim], target: Target) -> Answered:
            return reader_of(target).read(index, claims)

        for index, claims in enumerate(self._table):
            if claims:
                self._names.update(claims)
                scorer.note_answers(index, claims, functools.partial(answer_to, index, claims))
            elif all(is_blank(self._cells.get(column, index)) for column in self._cells.positions):
                scorer.note_blank_row(index)
            else:
                scorer.note_error(index, self._error_at(index))
        return scorer.scores()

    def _refuse_another_run(self, names: Sequence[str]) -> None:
        asked = self._recipe.fixed_questions
        if asked is None:
            return
        wordings = asked.questions.wordings

        def is_ours(claims: Mapping[str, Claim]) -> bool:
            labelled = [name for name in claims if name in names or name.rpartition(".")[0] in names]
            return bool(labelled) and all(claims[name].origin.wording == wordings.get(name) for name in labelled)

        self._table.refuse_another_run(names, is_ours)

    def _error_at(self, index: int) -> str:
        """Return why a row has no answers, unless that is no failure of the model's."""
        self._table.require("error", _KEEP_COLUMNS)
        error = self._cells.get(f"{self._prefix}error", index)
        row = f"row {index} (counting from 0)"
        if is_blank(error):
            if self._cells.get(self._table.column, index):  # its function gave no questions
                return ""
            raise invalid("table", f"{row} has neither answers nor an error. Leave out the rows that were not asked.")
        error = str(error)
        if error.startswith(NOT_ANSWERED):
            raise invalid("table", f"{row} was not answered, since its run stopped. Leave it out, or annotate again.")
        if error.startswith(DOES_NOT_FIT):
            raise invalid("table", f"{row} has an answer that its column could not hold. {_USE_EVALUATE}")
        return error

    def inputs(self, labels: Mapping[str, Hashable]) -> list[Hashable]:
        """Return the columns that are neither labels nor what `annotate` added."""
        of_the_row = {self._prefix + column.name for column in row_columns(get_args(Include), allow_truncation=True)}
        not_inputs = {*labels.values(), *of_the_row, f"{self._prefix}error"}
        for name in {*self._names, *labels}:
            not_inputs.update(f"{self._prefix}{name}{suffix}" for suffix in _SUFFIXES)
            not_inputs.add(self._prefix + name.rpartition(".")[0])  # of a set of options
        return [name for name in self._cells.positions if name not in not_inputs]

    def usage(self) -> Usage:
        inputs, outputs, cost = map(self._total, ("input_tokens", "output_tokens", "cost"))
        return Usage(None if inputs is None else int(inputs), None if outputs is None else int(outputs), cost=cost)

    def _total(self, name: str) -> float | None:
        if (
            f"{self._prefix}output_tokens" not in self._cells.positions
            or self._prefix + name not in self._cells.positions
        ):
            return None
        try:
            return float(sum(as_number(self._cells.get(self._prefix + name, row)) for row in range(len(self._table))))
        except ValueError:  # a reply did not say
            return None


class _AnswerReader:
    """Reads one question's answers. `origins` has a decision exactly. A value or a model's field is in its column."""

    def __init__(self, table: ClaimsTable, target: Target, label_column: Hashable) -> None:
        self._table = table
        self._target = target
        self._column = table.prefix + target.name
        self._is_the_label = label_column == self._column
        question = target.question
        slot = target.slot
        if slot is not None:
            self._kind = field_type(slot, {} if question is None else {target.name: question})
        else:
            assert question is not None
            self._kind = question.plain_type
        has_models = slot is not None and slot.shape.item is not None and is_model(slot.shape.item.core)
        if isinstance(question, Box | Extension) or (has_models and target.match):
            problem = f"does not hold the objects that the match function for {target.name!r} takes."
            raise invalid("table", f"{problem} {_USE_EVALUATE}")
        shape = None if slot is None or slot.branches else slot.shape
        self._restore = restorer_for(self._kind, question, shape)
        self._restore_bound: Restorer | None = None
        if question is not None and target.is_estimate:
            self._restore_bound = restorer_for(question.plain_type, question, None)

    def read(self, index: int, claims: Mapping[str, Claim]) -> Answered:
        target = self._target
        if not self._was_asked(index, claims):
            return Answered(None)
        claim = claims.get(target.name)
        question = target.question
        if isinstance(question, Score):
            return Answered(None)  # its claim has the level and the mean
        if claim is not None and target.slot is None:  # a model's field may have a default
            if isinstance(question, OptionQuestion) and claim.option is not None:
                return Answered(question.options[claim.option])
            if isinstance(question, Noul) and claim.side != INVALID:
                return Answered(claim.side == "yes")
        try:
            value = self._value_at(index, claim)
            if claim is not None and self._contradicts(value, claim):
                problem = f"row {index} (counting from 0) has another answer in {self._column!r} than in its origins."
                advice = "Keep corrections in a column of their own. If a validator changed it, use evaluate."
                raise invalid("table", f"{problem} {advice}")
            if self._restore_bound is None:
                return Answered(value)
            low, high = (self._restore_bound(self._cell(suffix, index)) for suffix in ("_p10", "_p90"))
            return Answered(value, (value, low, high))
        except InvalidRequestError:
            raise
        except (ValueError, TypeError, ArithmeticError):
            cell = brief(self._cell("", index))
            problem = f"row {index} (counting from 0) has {cell} in {self._column!r}, which is not what annotate wrote."
            raise invalid("table", f"{problem} {_READ_EXACTLY}") from None

    def _contradicts(self, value: object, claim: Claim) -> bool:
        target = self._target
        if claim.side == "null":
            has_default = target.slot is not None and not target.slot.required
            is_empty = value is None or (isinstance(value, Collection) and not value)
            return not is_empty and not has_default
        if value is None or claim.side == INVALID:
            return False
        if isinstance(target.question, OptionQuestion):
            return label_of(value) != claim.option
        return isinstance(target.question, Noul) and value != (claim.side == "yes")

    def _was_asked(self, index: int, claims: Mapping[str, Claim]) -> bool:
        was_asked = False
        for name, bound in self._target.asked_as.items():
            claim = claims.get(name)
            if claim is None and (self._target.condition is None or self._target.always_asked not in claims):
                problem = f"row {index} (counting from 0) has no answer to the question {name!r}."
                raise invalid("table", f"{problem} Pass the questions that were asked, and annotate's prefix=.")
            if claim is not None and not bound.was_asked_as(claim.origin):
                problem = f"row {index} (counting from 0) answers another wording of the question {name!r}."
                raise invalid("table", f"{problem} Pass the questions that were asked, or leave out such rows.")
            was_asked |= claim is not None
        return was_asked

    def _cell(self, suffix: str, index: int) -> object:
        self._table.require(self._target.name + suffix, _KEEP_COLUMNS)
        return self._table.cells.get(self._column + suffix, index)

    def _value_at(self, index: int, claim: Claim | None) -> object:
        if self._is_the_label:
            problem = f"{self._column!r} has the model's answers. Keep corrections in a column of their own."
            raise invalid(f"labels.{self._target.name}", problem)
        cell = self._cell("", index)
        if cell is None or (isinstance(cell, str) and not cell):
            if self._had_a_value(index, claim):
                if cell is None or self._kind is not str:
                    raise ValueError  # pandas reads a text such as "NA" as missing
                return cell
            return None
        if self._kind is dt.datetime:
            return moment_from(cell, self._cell("_utc", index))
        return self._restore(cell)

    def _had_a_value(self, index: int, claim: Claim | None) -> bool:
        slot = self._target.slot
        if claim is None or claim.side == "null":
            has_a_text_for_default = slot is not None and self._kind is str and not slot.optional and not slot.required
            return claim is not None and has_a_text_for_default and "." not in self._target.name
        if slot is None and claim.side != INVALID:
            return True
        # A field that a validator has emptied has no confidence either.
        confidence = f"{self._column}_confidence"
        return confidence not in self._table.cells.positions or not is_blank(self._table.cells.get(confidence, index))
