"""Turns a response into the input of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import SchemaValidator

from systemone._extract.fields import Reader
from systemone._extract.shapes import Shape
from systemone._questions.sets import Condition
from systemone._response.response import Response, wire_answers

Location: TypeAlias = tuple[str | int, ...]

NO_VALUE = "the state has no value for it"


@dataclass
class Slot:
    """A field. It has a `read`er of one answer, `members` with a noul each, a nested model's `slots`, or `branches`."""

    path: str
    key: Location  # where its model looks for it, which follows any alias
    shape: Shape
    required: bool
    attribute: str  # its dotted name in an instance, which unlike `path` does not name a union's member
    condition: Condition | None  # if it is within a member of a union
    always_answers: bool = False  # its question has an answer whatever the state says
    read: Reader | None = None
    members: dict[str, Any] | None = None
    slots: tuple["Slot", ...] = ()
    branches: dict[str, "Branch"] | None = None  # of a union, by label

    @property
    def optional(self) -> bool:
        return self.shape.optional


@dataclass
class Branch:
    """A model that is validated by itself: the outermost, or a member of a union, so that no other is taken for it."""

    validator: SchemaValidator | None  # or `None` to leave it all to the model that holds it
    slots: tuple[Slot, ...]
    tags: dict[Location, object]  # the fields that can have only one value


class Filler:
    def __init__(self, response: Response, context: object) -> None:
        self._response = response
        self._context = context
        self._wire = wire_answers(response)
        self.cause: Exception | None = None

    def instance(self, branch: Branch, path: str = "") -> tuple[Any, dict[str, str]]:
        """Return the filled model, or else what is wrong, by path."""
        data, problems = self.model(branch.slots)
        for key, tag in branch.tags.items():
            put(data, key, tag)
        if branch.validator is None:
            return data, problems
        return self.validated(branch.validator, data, branch.slots, problems, path)

    def validated(
        self, validator: SchemaValidator, data: object, slots: Sequence[Slot], problems: dict[str, str], path: str = ""
    ) -> tuple[Any, dict[str, str]]:
        try:
            return validator.validate_python(data, strict=False, context=self._context), problems
        except ValidationError as error:  # not chained, since it quotes the values
            # A validator's own words come first, since a union also reports each member that the value is not.
            for detail in sorted(error.errors(), key=lambda one: one["type"] not in ("value_error", "assertion_error")):
                where = path_at(detail["loc"], slots) or path
                # A model's own error is left out if one of its fields has a problem already.
                if not any(known.startswith(f"{where}.") or not where for known in problems):
                    problems.setdefault(where, detail["msg"])
        except Exception as error:  # pydantic passes on all but a validator's ValueError and AssertionError
            if not problems:
                problems = {path: f"a validator raised {type(error).__name__}"}
                self.cause = error
        return None, problems

    def model(self, slots: Sequence[Slot]) -> tuple[dict[Any, Any], dict[str, str]]:
        """Return the input for a model, and what is wrong with it, by path."""
        data: dict[Any, Any] = {}
        problems: dict[str, str] = {}
        for slot in slots:
            value, inner = self.value(slot)
            problems |= inner
            if value is not None or slot.optional:
                put(data, slot.key, value)
            elif slot.required and not inner:
                problems.setdefault(slot.path, NO_VALUE)
        return data, problems

    def value(self, slot: Slot) -> tuple[Any, dict[str, str]]:
        if slot.branches is not None:
            label = self._response[slot.path].value
            if label is None:
                return None, {}
            return self.instance(slot.branches[str(label)], slot.path)
        if slot.read is not None:
            answer = self._response[slot.path]
            try:
                if answer.value is None:
                    return None, {}
                return slot.read(answer, self._wire[slot.path]), {}
            except OverflowError:
                return None, {slot.path: "the answer is too large for its type"}
        if slot.members is not None:
            return self._chosen(slot.members), {}
        data, problems = self.model(slot.slots)
        given = list(self._given(slot))
        if problems:
            is_absent = not any(map(self._shows_presence, given))
        else:
            is_absent = not given
        if is_absent and (slot.optional or not slot.required):
            return None, {}
        return data, problems

    def _shows_presence(self, slot: Slot) -> bool:
        """An answer that always comes does not show that the state has anything on a nested model, unless it is yes."""
        return not slot.always_answers or self._response[slot.path].value is True

    def _chosen(self, members: dict[str, Any]) -> list[Any]:
        return [member for name, member in members.items() if self._response[name].value]

    def _given(self, slot: Slot) -> Iterator[Slot]:
        """Give the fields within whose answers are neither null nor empty."""
        value: object
        if slot.read or slot.branches:
            value = self._response[slot.path].value
        else:
            value = self._chosen(slot.members or {})
        if value not in (None, []):
            yield slot
        for inner in slot.slots:
            yield from self._given(inner)


def put(data: dict[Any, Any], key: Location, value: Any) -> None:
    for step in key[:-1]:
        data = data.setdefault(step, {})
    data[key[-1]] = value


def path_at(location: Location, slots: Sequence[Slot]) -> str:
    """Return the field at one of pydantic's error locations, or "" for the model as a whole."""
    for slot in slots:
        for key in (slot.key, (slot.path.rpartition(".")[2],)):
            if location[: len(key)] == key:
                rest = location[len(key) :]
                if len(rest) > 1 and isinstance(rest[0], int):  # a field of one row of a list
                    return f"{slot.path}[{rest[0]}].{rest[1]}"
                return path_at(rest, slot.slots) or slot.path
    return ""


def leaves_of(slots: Sequence[Slot]) -> Iterator[Slot]:
    """Give the fields that are not models themselves."""
    for slot in slots:
        if slot.read or slot.members or slot.branches:
            yield slot
        for branch in (slot.branches or {}).values():
            yield from leaves_of(branch.slots)
        yield from leaves_of(slot.slots)
