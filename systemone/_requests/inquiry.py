"""A call as its caller sees it. Here alone it is prepared and traced, and its response or its error is completed."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from systemone._calls.asker import Asker, Call, Context, Journal
from systemone._calls.caller import Caller
from systemone._protocol.request import Inputs, State
from systemone._questions.sets import Questions, QuestionSet, compile_questions, declared_class
from systemone._requests.telemetry import observed
from systemone._response.replies import Result
from systemone._response.response import Response
from systemone._runtime.base import Runtime
from systemone._runtime.deadline import Deadline
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone.errors import SystemOneError, TruncatedError

_UNOBSERVED = nullcontext()


@dataclass(slots=True, eq=False, repr=False)
class Plan:
    """Whom to ask and how, for any number of states."""

    asker: Asker
    scheduler: PerProcess[Scheduler]
    caller: Caller
    timeout: float
    allow_truncation: bool

    def with_asker(self, asker: Asker) -> "Plan":
        return Plan(asker, self.scheduler, self.caller, self.timeout, self.allow_truncation)

    def context(
        self, runtime: Runtime, caller: Caller, deadline: Deadline | None = None, journal: Journal | None = None
    ) -> Context:
        deadline = deadline or Deadline(self.timeout)
        return Context(runtime, deadline, caller, self.scheduler.get(), journal=journal or Journal())


@dataclass(slots=True, eq=False, repr=False)
class Subject:
    """What a call asks, and about what, checked."""

    questions: QuestionSet
    state: State
    declared: type[Questions] | None  # the class that the answers go in

    @classmethod
    def checked(cls, state: object, questions: object, inputs: Inputs) -> "Subject | SystemOneError":
        """Return the refusal in place of raising it, so that it is traced as any other failure is."""
        try:
            compiled = compile_questions(questions)
            return cls(compiled, inputs.state(state, compiled), declared_class(questions))
        except SystemOneError as refusal:
            return refusal


class Inquiry:
    """One call, from its checked input to its response or its error.

    Making one encodes the requests. A refusal is raised when it is run.
    """

    def __init__(self, plan: Plan, subject: Subject | SystemOneError) -> None:
        self._plan = plan
        self._subject = subject
        self.is_observed = True
        self._call: Call | SystemOneError
        if isinstance(subject, SystemOneError):
            self._call = subject
            return
        try:
            self._call = plan.asker.prepare(subject.questions, subject.state)
        except SystemOneError as refusal:
            self._call = refusal

    def is_ready(self, caller: Caller) -> bool:
        """Whether `run` will end without waiting for anything."""
        if isinstance(self._call, SystemOneError):
            return True
        return self._call.at_hand(caller) is not None

    async def run(self, context: Context) -> Response[Any]:
        observation = observed(context.journal) if self.is_observed else _UNOBSERVED
        with observation:
            try:
                return await self._respond(context)
            except SystemOneError as error:
                error.replies = tuple(context.journal.replies)
                raise

    async def result(self, context: Context) -> Result:
        """Run it, for a caller that makes responses of its own."""
        return (await self.run(context))._result

    async def _respond(self, context: Context) -> Response[Any]:
        if isinstance(self._call, SystemOneError):
            raise self._call
        assert isinstance(self._subject, Subject)
        result = await self._call.run(context)
        result.add_replies(context.journal.replies)  # such as one that was paid for before a fallback
        response: Response[Any] = Response(self._subject.questions, result, self._subject.declared)
        if not self._plan.allow_truncation and result.is_truncated:
            raise TruncatedError(
                "The state was too long, and the model read only part of it. Shorten or split it, "
                "or pass allow_truncation=True. This error's .response has the answers about that part.",
                response=response,
                request_id=response.request_id,
            )
        return response
