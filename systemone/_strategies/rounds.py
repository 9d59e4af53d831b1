"""Answers `Pick` and `Taxonomy` questions by asking their searches' choices, a round at a time."""

import math
from typing import Any, cast

from systemone._batches import in_batches
from systemone._calls.asker import Asker, Call, Context
from systemone._calls.caller import Caller
from systemone._json import JsonObject, dumps
from systemone._protocol.failures import TOO_LARGE_ADVICE
from systemone._protocol.limits import Limits
from systemone._protocol.request import State
from systemone._questions.answers import Answer
from systemone._questions.base import Question
from systemone._questions.check import Check
from systemone._questions.decisions import MOST_OPTIONS, Choice, ChoiceAnswer
from systemone._questions.pick import Pick
from systemone._questions.sets import QuestionSet
from systemone._questions.taxonomy import Taxonomy
from systemone._response.replies import Finding, Reply, Result, Usage
from systemone._strategies.pick import MOST_CHARACTERS, pick
from systemone._strategies.searches import Search, SubChoice, in_step
from systemone._strategies.taxonomy import most_options, walk
from systemone._strategies.together import Merged, refuse_many_requests
from systemone.errors import InputTooLargeError, SystemOneError

_SAFE_GROUP = 26  # the lowest limit of any known server
_OPTIONS_A_REQUEST = 1000
SUB_CHOICE_MARK = "#"  # a sub-choice is named `question#level.number`, or `question#level.finalnumber`
_TOO_LARGE_ADVICE = (
    "The options count too. Shorten their descriptions, or the state. For a Pick, you can instead pass a smaller "
    "group=, and give the client limits=so.Limits(questions=1) so that each group has a request of its own."
)


def _group_size(question: Question[Any], limits: Limits) -> int:
    """Return the most options that one sub-choice may have."""
    most = min(limits.options or MOST_OPTIONS, MOST_OPTIONS)
    if isinstance(question, Pick) and question.group:
        return min(question.group, most)
    if limits.options:
        return most
    return min(_SAFE_GROUP, most)


def _sizes_of(sub_choice: SubChoice) -> tuple[int, int, int]:
    """Return its questions, its options and its characters."""
    return 1, len(sub_choice.criteria), len(dumps([sub_choice.instructions, sub_choice.criteria]))


def _as_choice(sub_choice: SubChoice) -> Choice[str]:
    return Choice(sub_choice.instructions, sub_choice.criteria)


def _without_asking(wire: JsonObject) -> Search[JsonObject]:
    yield from ()
    return wire


class RoundsCall:
    def __init__(self, inner: Asker, limits: Limits, provider: str, questions: QuestionSet, state: State) -> None:
        self._inner = inner
        self._limits = limits
        self._provider = provider
        self._questions = questions
        self._state = state
        self._sub_choices_named = 0
        self._search = in_step([self._search_for(name) for name in questions.in_rounds])
        ordinary = {name: question for name, question in questions.questions.items() if name not in questions.in_rounds}
        self._wires: list[JsonObject] = []
        self._sub_choices = self._next_sub_choices(None)
        batches = self._batches() or [{}]
        self.requests = self._most_requests(len(batches))
        refuse_many_requests(self.requests, "questions", "Offer fewer options, or a narrower beam")
        batches[0] = ordinary | batches[0]  # the other questions go with the first request
        self._round = self._prepare(batches)

    def _search_for(self, name: str) -> Search[JsonObject]:
        question = self._questions.questions[name]
        if question.only_answer is not None:
            return _without_asking(question.only_answer)
        if isinstance(question, Taxonomy):
            return walk(name, question, _group_size(question, self._limits))
        return pick(name, cast(Pick[Any], question), _group_size(question, self._limits))

    def _most_requests(self, in_first_round: int) -> int:
        """Estimate from above. A tournament's later rounds together have fewer options than its first."""
        count = 2 * in_first_round
        most_sub_choices = self._limits.questions or _OPTIONS_A_REQUEST
        for question in self._questions.questions.values():
            if isinstance(question, Taxonomy):
                room = min(_OPTIONS_A_REQUEST, 2 * most_sub_choices)
                count += sum(2 * math.ceil(options / room) for options in most_options(question)[1:])
        return count

    def _next_sub_choices(self, answers: list[ChoiceAnswer[str]] | None) -> dict[str, SubChoice]:
        try:
            if answers is None:
                return self._named(next(self._search))
            return self._named(self._search.send(answers))
        except StopIteration as done:
            self._wires = done.value
            return {}

    def _named(self, sub_choices: list[SubChoice]) -> dict[str, SubChoice]:
        named = {}
        for sub_choice in sub_choices:
            stem = f"{sub_choice.question}{SUB_CHOICE_MARK}{sub_choice.level}."
            if sub_choice.is_final:
                stem += "final"
            while True:
                name = f"{stem}{self._sub_choices_named}"
                self._sub_choices_named += 1
                if name not in self._questions.questions:  # one of the caller's questions may have this name
                    break
            named[name] = sub_choice
        return named

    def _batches(self) -> list[dict[str, Question[Any]]]:
        """Put this round's sub-choices into as few requests as will hold them, since each pays for the state."""
        most = (self._limits.questions or math.inf, _OPTIONS_A_REQUEST, MOST_CHARACTERS)
        batches = in_batches(self._sub_choices, lambda name: _sizes_of(self._sub_choices[name]), most)
        return [{name: _as_choice(self._sub_choices[name]) for name in names} for names in batches]

    def _prepare(self, batches: list[dict[str, Question[Any]]]) -> Call:
        return Merged([self._inner.prepare(QuestionSet(batch), self._state) for batch in batches if batch])

    def at_hand(self, caller: Caller) -> None:
        return None

    async def run(self, context: Context) -> Result:
        results = []
        findings_of: dict[str, list[Finding]] = {name: [] for name in self._questions.in_rounds}
        while True:
            result = await self._run_round(context)
            results.append(result)
            answers = []
            for name, sub_choice in self._sub_choices.items():
                finding = result.findings.pop(name)
                findings_of[sub_choice.question].append(finding)
                answers.append(cast(ChoiceAnswer[str], finding.answer))
            if self._sub_choices:
                self._sub_choices = self._next_sub_choices(answers)
            if not self._sub_choices:
                break
            self._round = self._prepare(self._batches())
        return self._put_together(results, findings_of, context)

    def _put_together(self, results: list[Result], findings_of: dict[str, list[Finding]], context: Context) -> Result:
        """Merge the rounds' results, and add the answer that each search arrived at."""
        total = Result.merged(results)
        for (name, findings), wire in zip(findings_of.items(), self._wires, strict=True):
            answer: Answer = self._questions.questions[name].read(wire, wire, Check(None))
            if findings:
                total.findings[name] = Finding.put_together(answer, wire, findings[-1].text, findings[-1], findings)
            else:  # it had only one possible answer, so nothing was sent
                reply = Reply(None, Usage(0, 0, cost=0), None, False, None, None, provider=self._provider)
                total.replies.append(reply)
                context.journal.replies.append(reply)
                total.findings[name] = Finding(answer, wire, reply, None, False, reply._origin)
        return total

    async def _run_round(self, context: Context) -> Result:
        try:
            return await self._round.run(context)
        except SystemOneError as error:
            if isinstance(error, InputTooLargeError) and self._sub_choices:
                error.args = (f"{str(error).removesuffix(TOO_LARGE_ADVICE)}{_TOO_LARGE_ADVICE}",)
            if error.question in self._sub_choices:
                # The error must name the caller's question, since the caller never sees a sub-choice.
                sub_choice = error.question
                error.question = self._sub_choices[sub_choice].question
                error.args = (str(error).replace(sub_choice, error.question),)
                if error.param:
                    error.param = f"questions.{error.question}"
            raise
