"""Asks the extraction model for a form's booleans and options, when it alone can read the document."""

from dataclasses import dataclass

from systemone._calls.asker import Asker, Call
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import unsupported
from systemone._protocol.request import Model, State
from systemone._questions.decisions import Choice, Noul
from systemone._questions.read_option import ReadOption
from systemone._questions.sets import QuestionSet


@dataclass(slots=True)
class OptionsByExtractor:
    inner: Asker
    dialect: Dialect
    model: Model | None

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        # Whoever asks a noul by itself is promised a probability.
        if not state.call_questions.is_form or not self.dialect._extracts_options(self.model, state, questions):
            return self.inner.prepare(questions, state)
        rewritten = dict(questions.questions)
        for name, question in questions.questions.items():
            if isinstance(question, Noul) and question.threshold < 0.5:
                reason = "a threshold below 0.5 needs a probability of yes, which the model that reads this lacks."
                raise unsupported(f"questions.{name}.threshold", reason, name)
            if isinstance(question, Noul | Choice):
                rewritten[name] = ReadOption(name, question)
        return self.inner.prepare(QuestionSet(rewritten), state)
