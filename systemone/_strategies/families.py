"""Sends decisions and extractions to a model each."""

from collections.abc import Callable
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call
from systemone._protocol.request import Model, State
from systemone._questions.sets import QuestionSet
from systemone._strategies.together import Merged
from systemone.errors import ConfigError


@dataclass(slots=True)
class ByFamily:
    model: Model | None
    asker_for: Callable[[str], Asker]

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if self.model is None:
            raise ConfigError("No model is set. Pass model= to the client or the call; client.models() lists them.")
        if isinstance(self.model, str):
            return self.asker_for(self.model).prepare(questions, state)
        groups: dict[str, QuestionSet] = {}
        for family, group in questions.by_family.items():
            if family not in self.model:
                name = next(iter(group.questions))
                raise ConfigError(f"Question {name!r} has no model to go to. Add {family!r} to model=.", question=name)
            groups[self.model[family]] = group
        if len(groups) == 1:
            return self.asker_for(next(iter(groups))).prepare(questions, state)
        return Merged([self.asker_for(model).prepare(group, state) for model, group in groups.items()])
