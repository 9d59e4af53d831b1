"""Rows as one request, and its reply as each row's own."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from systemone._frozen import FrozenDict
from systemone._json import dumps
from systemone._protocol.request import State
from systemone._questions.base import Question
from systemone._questions.check import question_at
from systemone._questions.sets import QuestionSet
from systemone._requests.inquiry import Subject
from systemone._response.replies import Finding, Reply, Result, Usage
from systemone._runs.run import RunRow
from systemone.errors import InvalidRequestError, invalid

_TYPES = ("noul", "choice", "score")
_BYTES_A_MENTION = 80  # what naming an item adds to a question


def refusal_to_pack(questions: QuestionSet, state: State | None = None) -> InvalidRequestError | None:
    if questions.conditions:
        return invalid("questions", "a union needs two requests in turn, so it cannot be packed. Run without pack=.")
    for name, question in questions.questions.items():
        if question.type not in _TYPES:
            problem = f"is a {question.type}, and pack= takes nouls, choices and scores."
            return invalid(f"questions.{name}", f"{problem} Run without pack=, or ask this question separately.")
    questions_have_files = questions.assets or questions.mentions
    state_has_files = state is not None and (state.held or state.mentions)
    if questions_have_files or state_has_files:
        return invalid("assets", "images and files cannot be packed. Run without pack=.")
    return None


@dataclass(slots=True, eq=False)
class Member:
    """One row of a packed run, with its size, its packed answers and its answers alone."""

    row: RunRow
    subject: Subject
    packed: Result | None = None
    alone: Result | None = None
    state_json: bytes = field(init=False)
    weight: int = field(init=False)  # about the bytes that it adds to a request

    def __post_init__(self) -> None:
        questions = self.subject.questions
        self.state_json = dumps(self.subject.state.data).encode()
        self.weight = len(self.state_json) + len(questions.json) + _BYTES_A_MENTION * len(questions.questions)


def packed_subject(items: Sequence[Member]) -> Subject:
    questions = _packed_questions(tuple(item.subject.questions for item in items))
    data = {f"item_{place}": item.subject.state.data for place, item in enumerate(items, 1)}
    return Subject(questions, State(data, items[0].subject.state.inputs, {}, {}, questions), None)


@functools.lru_cache(maxsize=4)
def _packed_questions(sets: tuple[QuestionSet, ...]) -> QuestionSet:
    questions: dict[str, Question[Any]] = {}
    for place, asked in enumerate(sets, 1):
        mention = f"Answer for item_{place} alone, whatever the other items say."
        for name, question in asked.questions.items():
            own = asked.wire[name]["instructions"]
            instructions = f"{mention} {own}" if isinstance(own, str) else [mention, own]
            questions[f"item_{place}.{name}"] = question.amended({"instructions": instructions})
    return QuestionSet(questions)


def shares_of(reply: Reply, items: Sequence[Member], size: int) -> list[Reply]:
    """Return each row's record of a reply. Its usage goes by the row's weight, and it has nothing of other rows."""
    usage = reply.usage
    weights = [item.weight for item in items]
    inputs = _divided(usage.input_tokens, weights)
    outputs = _divided(usage.output_tokens, weights)
    cost_a_byte = None if usage.cost is None else usage.cost / sum(weights)
    costs = [None if cost_a_byte is None else cost_a_byte * weight for weight in weights]

    @functools.cache  # rows of like length have equal shares
    def share(read: int | None, written: int | None, cost: float | None, is_first: bool) -> Reply:
        # Nothing says how the server's own counts could be divided, so the first row has them all.
        extra = usage.extra if is_first else FrozenDict()
        return Reply(
            reply.model,
            Usage(read, written, extra, cost),
            reply.request_id,
            reply.truncated,
            state_text=None,
            _body=None,
            provider=reply.provider,
            attempts=reply.attempts,
            elapsed=reply.elapsed,
            headers=reply.headers,
            pack=size,
            _asked_for=reply._asked_for,
            _behind=reply._behind,
        )

    are_first = [True] + [False] * (len(items) - 1)
    return list(map(share, inputs, outputs, costs, are_first))


def _divided(total: int | None, weights: Sequence[int]) -> Sequence[int | None]:
    if total is None:
        return [None] * len(weights)
    # Each part is taken from what is left, so that the parts add up to the total despite rounding.
    parts = []
    weight_left = sum(weights)
    for weight in weights:
        part = total * weight // weight_left
        parts.append(part)
        total -= part
        weight_left -= weight
    return parts


def unpack(result: Result, items: Sequence[Member], shares: Sequence[Reply]) -> None:
    """Give each item its answers and their violations, under its own names."""
    origin = shares[0]._origin
    for place, (item, reply) in enumerate(zip(items, shares, strict=True), 1):
        prefix = f"item_{place}."
        findings = {}
        for name in item.subject.questions.questions:
            found = result.findings[prefix + name]
            findings[name] = Finding(found.answer, found.wire, reply, None, found.truncated, origin)
        violations = []
        for violation in result.violations:
            question = question_at(violation.path, "answers", result.findings)
            if not question or question.startswith(prefix):  # one that names no question is about every row
                own_path = violation.path.replace(prefix, "", 1)
                violations.append(dataclasses.replace(violation, path=own_path))
        item.packed = Result(findings, [reply], violations)
