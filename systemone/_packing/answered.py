"""Stands in for the first provider once a row's answers have come, so that the row goes on as any other does."""

from dataclasses import dataclass

from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result


class AlreadyAnswered:
    def __init__(self) -> None:
        self._results: dict[int, Result] = {}

    def expect(self, state: State, result: Result) -> None:
        self._results[id(state)] = result

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        return _AtHand(self._results.pop(id(state)))


@dataclass(slots=True)
class _AtHand:
    result: Result
    requests = 0

    def is_ready(self, caller: Caller) -> bool:
        return True

    async def run(self, context: Context) -> Result:
        return self.result
