"""Asks which member of a union the state is, and then only that member's fields."""

from dataclasses import dataclass

from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._strategies.together import Merged


@dataclass(slots=True, eq=False, repr=False)
class InBranches:
    inner: Asker

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if not questions.questions:  # a row's function may give none
            return Merged([])
        if not questions.conditions:
            return self.inner.prepare(questions, state)
        first = self.inner.prepare(questions.only(questions.due({})), state)
        return _BranchesCall(self.inner, questions, state, first)


@dataclass(slots=True, eq=False, repr=False)
class _BranchesCall:
    inner: Asker
    questions: QuestionSet
    state: State
    first: Call

    @property
    def requests(self) -> int:
        return self.first.requests + 1

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        total = await self.first.run(context)
        while True:
            due = self.questions.due({name: finding.wire for name, finding in total.findings.items()})
            unanswered = [name for name in due if name not in total.findings]
            if not unanswered:
                return total
            call = self.inner.prepare(self.questions.only(unanswered), self.state)
            total = Result.merged([total, await call.run(context)])
