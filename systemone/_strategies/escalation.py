"""Asks a stronger model the questions whose answers were unsure."""

import dataclasses
from dataclasses import dataclass

from systemone._calls.asker import Call, Context
from systemone._calls.caller import Caller
from systemone._protocol.request import State
from systemone._questions.check import question_at
from systemone._questions.sets import QuestionSet
from systemone._response.replies import Result
from systemone._strategies.fallback import Link
from systemone.errors import ConfigError


@dataclass(slots=True)
class Escalation:
    first: Link
    strong: Link
    below: float | dict[str, float]

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if isinstance(self.below, dict):
            for name in self.below:
                if name not in state.call_questions.questions:
                    raise ConfigError(
                        f"below= names {name!r}, which is not among this call's questions. Correct it, or make an "
                        "escalating client for each set of questions."
                    )
        return _EscalationCall(self, self.first.asker.prepare(questions, state), questions, state)


@dataclass(slots=True)
class _EscalationCall:
    escalation: Escalation
    first: Call
    questions: QuestionSet
    state: State

    @property
    def requests(self) -> int:
        return self.first.requests

    def at_hand(self, caller: Caller) -> Result | None:
        result = self.first.at_hand(caller)
        if result is None or any(self._is_unsure(name, result) for name in self.questions.questions):
            return None
        return self._as_selected(result, [])

    async def run(self, context: Context) -> Result:
        result = await self.first.run(context)
        unsure = [name for name in self.questions.questions if self._is_unsure(name, result)]
        if not unsure:
            return self._as_selected(result, [])
        first = self.escalation.first
        strong = self.escalation.strong
        details: dict[str, str | int] = {"from": first.name, "to": strong.name, "questions": len(unsure)}
        context.journal.switches.append(("escalation", details))
        handed_on = dataclasses.replace(context, caller=context.caller.handed_on_by(first.settings))
        better = await strong.asker.prepare(self.questions.only(unsure), self.state).run(handed_on)
        # The violations of an answer that is replaced are dropped with it.
        result.violations = [
            violation
            for violation in result.violations
            if question_at(violation.path, "answers", self.questions.questions) not in unsure
        ]
        return self._as_selected(result, [better])

    def _as_selected(self, first: Result, better: list[Result]) -> Result:
        """Each model sees only the rows that the threshold leaves it, so that is part of every answer's origin."""
        total = Result.merged([first, *better])
        for name in self.questions.questions:
            threshold = self._threshold_for(name)
            if threshold is None or first.findings[name].answer.sureness is None:
                continue
            how = f"kept from {threshold:g}"
            if self._is_unsure(name, first):
                how = f"escalated under {threshold:g} from {first.findings[name].origin}"
            finding = total.findings[name]
            total.findings[name] = finding.with_origin(finding.origin.selected(how))
        return total

    def _threshold_for(self, name: str) -> float | None:
        below = self.escalation.below
        if not isinstance(below, dict):
            return below
        if name in below:
            return below[name]
        table = name.rpartition("#")[0]  # a field of a row has its table's threshold
        return below.get(table)

    def _is_unsure(self, name: str, result: Result) -> bool:
        threshold = self._threshold_for(name)
        sureness = result.findings[name].answer.sureness
        if threshold is None or sureness is None:
            return False
        return sureness < threshold
