"""Sends decisions and extractions to a model each."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call
from systemone._dialects.standard import Dialect
from systemone._protocol.request import Model, State
from systemone._questions.sets import QuestionSet
from systemone._strategies.together import Merged
from systemone.errors import ConfigError


@dataclass(slots=True, eq=False, repr=False)
class ByFamily:
    model: Model | None
    dialect: Dialect
    asker_for: Callable[[str], Asker]

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if state.call_questions.has_extensions:
            questions = self._with_known_families(questions)
            state = dataclasses.replace(state, call_questions=self._with_known_families(state.call_questions))
        if self.model is None:
            raise ConfigError("No model is set. Pass model= to the client or the call; client.models() lists them.")
        if isinstance(self.model, str):
            return self.asker_for(self.model).prepare(questions, state)
        groups: dict[str, QuestionSet] = {}
        for family, group in questions.by_family.items():
            if family not in self.model:
                name = next(iter(group.questions))
                message = f"No model is set for the {family} question {name!r}. Add {family!r} to model=."
                raise ConfigError(message, question=name)
            groups[self.model[family]] = group
        if len(groups) == 1:
            return self.asker_for(next(iter(groups))).prepare(questions, state)
        return Merged([self.asker_for(model).prepare(group, state) for model, group in groups.items()])

    def _with_known_families(self, questions: QuestionSet) -> QuestionSet:
        """Only a vendor knows which of its models answers its own types."""
        from systemone._questions.extension import Extension  # which the caller has loaded

        placed = dict(questions.questions)
        for name, question in placed.items():
            if isinstance(question, Extension):
                placed[name] = question.in_family(self.dialect.family_of(question.type))
        return QuestionSet(placed)
