"""A model's fields as a set of questions, and a response as the model."""

import dataclasses
import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from typing_extensions import TypeForm

from systemone._display.text import titled
from systemone._extract.fields import Reader, advice_for, own_builder, question_for, reader_for
from systemone._extract.filling import NO_VALUE, Branch, Filler, Slot, leaves_of
from systemone._extract.records import records_for, records_reader
from systemone._extract.schemas import ModelField, asked_fields, described_options, docstring_of, is_model, refusal
from systemone._extract.shapes import shape_of
from systemone._extract.unions import (
    MEMBER,
    can_fill,
    description_of,
    member_validator,
    models_in,
    refuse_many_fields,
    tag_of,
    validator_of,
)
from systemone._questions.base import TYPES, Question
from systemone._questions.decisions import NONE_OF_THESE, NOT_STATED, Noul, OptionQuestion, yes_or_no
from systemone._questions.options import label_of
from systemone._questions.pick import offering_none, one_of
from systemone._questions.records import Records
from systemone._questions.sets import Condition, FormQuestions, compile_questions, errors_under
from systemone._response import stored
from systemone._response.response import Response
from systemone.errors import ExtractionError, InvalidResponseError, invalid

M = TypeVar("M")
M_co = TypeVar("M_co", covariant=True)

_LONGEST_PROBLEM = 200  # characters for each field in an error's message


@dataclass(frozen=True)
class Extraction(Generic[M_co]):
    """What `extract` returns.

    Attributes:
        value: The filled model.
        response: The answers behind it, under each field's dotted name.

    Example:
        result = client.extract(text, Invoice)
        print(result.value.total, result.response.answer("total", so.NumberAnswer).span)
    """

    value: M_co
    response: Response

    @staticmethod
    def from_dict(
        data: Mapping[str, Any], into: TypeForm[M], *, state: str | None = None, context: object = None
    ) -> "Extraction[M]":
        """Fill a model again from a stored response.

        Args:
            data: What `extraction.response.to_dict()` gave, in this release or an earlier one.
            into: The class that was filled, or the union.
            state: The text that was asked about, as for `Response.from_dict`.
            context: What the model's validators get as `info.context`.

        Returns:
            The instance and its response.

        Raises:
            InvalidResponseError: The data is damaged, or its answers do not fit the model's fields.
            ExtractionError: A validator failed.

        Example:
            invoice = so.Extraction.from_dict(json.loads(line), Invoice).value
        """
        form = form_for(into)
        try:
            response = _stored(data, form, state)
        except InvalidResponseError:
            form = Form(into, offers_not_stated=False)  # as 0.2.0 and earlier asked it
            response = _stored(data, form, state)
        return form.fill(response, context)

    def _repr_html_(self) -> str:
        return titled(repr(self.value), self.response._repr_html_())


@dataclass(frozen=True)
class _Nesting:
    """Where in the outermost model some fields are."""

    models: tuple[type, ...] = ()  # from the outside in
    path: str = ""
    attribute: str = ""
    context: str = ""  # decision models never see a name, so a nested field's question has to say whose field it is
    condition: Condition | None = None


class Form(Generic[M_co]):
    """The questions for a model's fields, and the way from their answers back to an instance."""

    def __init__(self, model: Any, offers_not_stated: bool = True) -> None:
        self._offers_not_stated = offers_not_stated
        self._questions: dict[str, Question[Any]] = {}
        self._conditions: dict[str, Condition] = {}
        self._shape = shape = shape_of(model)
        refuse_many_fields(shape)
        self._outermost: Branch | Slot
        if is_model(model):
            self._outermost = self._branch(_Nesting((shape.core,)))
            slots = self._outermost.slots
        else:
            self._outermost = Slot(MEMBER, (), shape, True, "", None)
            self._add_union(
                self._outermost, shape.setting("description") or "What kind of document is this?", _Nesting()
            )
            slots = (self._outermost,)
            self._union_validator = validator_of(model)
        self.leaves = list(leaves_of(slots))
        self.questions = FormQuestions(compile_questions(self._questions).questions, self._conditions)

    def _branch(self, nesting: _Nesting) -> Branch:
        model = nesting.models[-1]
        tags = {}
        slots = []
        for field in asked_fields(model, nesting.path.removesuffix(".")):
            tag = []
            if nesting.condition is not None:  # only a member of a union has tags
                tag = tag_of(field)
            if tag:
                tags[field.key] = tag[0]
            else:
                slots.append(self._add_field(field, nesting))
        validator = validator_of(model) if nesting.condition is None else member_validator(model)
        return Branch(validator, tuple(slots), tags)

    def _add_field(self, field: ModelField, nesting: _Nesting) -> Slot:
        path = nesting.path + field.name
        info = field.info
        shape = field.shape
        slot = Slot(path, field.key, shape, field.required, nesting.attribute + field.name, nesting.condition)
        own = own_builder(path, shape, info)
        instructions = nesting.context + field.description
        if own is None and shape.item and is_model(shape.item.core):
            own = records_for(shape.item.core, path)
            if docstring := docstring_of(shape.item.core):
                instructions += f"\nEach row: {docstring}"
        within = _Nesting(nesting.models, f"{path}.", f"{slot.attribute}.", f"{instructions}: ", nesting.condition)
        members = described_options(shape.item) if shape.item else None
        if own is None and is_model(shape.core):
            inner = _entering(within, shape.core, path)
            slot.slots = tuple(self._add_field(one, inner) for one in asked_fields(shape.core, path))
        elif own is None and models_in(shape.core):
            self._add_union(slot, f"{instructions}: which kind is it?", within)
        elif members and (own is None or isinstance(own, Noul)):
            self._add_set(slot, members, _instructed(own or Noul(), instructions, nesting.context))
        else:
            may_be_unstated = self._offers_not_stated and (shape.optional or not field.required)
            is_plain_flag = own is None and shape.core is bool
            # For a flag that is off by default, no and "not stated" come to the same.
            is_off_by_default = not shape.optional and info.default is False
            if may_be_unstated and is_plain_flag and not is_off_by_default:
                own = yes_or_no()
            slot.read = self._add_question(slot, own, instructions, nesting.context, may_be_unstated)
            slot.always_answers = self._questions[path].always_answers
        return slot

    def _ask(self, name: str, question: Question[Any], slot: Slot) -> None:
        self._questions[name] = question
        if slot.condition is not None:
            self._conditions[name] = slot.condition

    def _add_set(self, slot: Slot, members: Mapping[Any, str | None], own: Any) -> None:
        """Ask a noul for each member, with the instructions and the threshold of the field's own."""
        if own.criteria or not isinstance(own.instructions, str):
            raise refusal(slot.path, "the noul for a set of options takes only a text and a threshold.")
        slot.members = {f"{slot.path}.{label_of(member)}": member for member in members}
        for name, member in slot.members.items():
            instructions = f'{own.instructions}: does "{label_of(member)}" apply?'
            self._ask(name, Noul(instructions, {"true": members[member]}, threshold=own.threshold), slot)

    def _add_union(self, slot: Slot, instructions: str, within: _Nesting) -> None:
        models = models_in(slot.shape.core) or (slot.shape.core,)
        by_label = {model.__name__: model for model in models}
        if len(by_label) < len(models):
            raise refusal(slot.path, "two members of the union have one name. Rename one of them.")
        descriptions = {label: description_of(model) for label, model in by_label.items()}
        which = one_of(instructions, descriptions, len(descriptions))
        if slot.optional or not slot.required:
            which = offering_none(which, NONE_OF_THESE)
        self._ask(slot.path, which, slot)
        slot.always_answers = which.always_answers
        slot.branches = {}
        for label, model in by_label.items():
            nesting = dataclasses.replace(within, path=f"{within.path}{label}.", condition=Condition(slot.path, label))
            slot.branches[label] = self._branch(_entering(nesting, model, slot.path))

    def _add_question(
        self, slot: Slot, own: Question[Any] | None, text: str, context: str, may_be_unstated: bool
    ) -> Reader:
        path = slot.path
        shape = slot.shape
        with errors_under(f"questions.{path}", path):
            question = own or question_for(shape)
            if question is not None:
                question = _instructed(question, text, context)
            if isinstance(question, OptionQuestion) and shape.optional and shape.core is not bool:
                question = offering_none(question, NONE_OF_THESE)
            elif isinstance(question, OptionQuestion) and may_be_unstated:
                question = offering_none(question, NOT_STATED)
        if question is None:
            raise refusal(path, f"no question gives the type {shape}. {advice_for(shape)}")
        if isinstance(question, Records):
            read = records_reader(question, shape.item, path)
        else:
            read = reader_for(question, shape)
        if read is None:
            gives = shape_of(question.value_type)
            raise refusal(path, f"{question!r} gives {gives}, which does not fit the type {shape}. Change one of them.")
        self._ask(path, question, slot)
        return read

    def fill(self, response: Response, context: object = None) -> Extraction[M_co]:
        filler = Filler(response, context)
        if isinstance(self._outermost, Branch):
            value, problems = filler.instance(self._outermost)
        else:
            value, problems = filler.value(self._outermost)
            if value is None and not problems and not self._shape.optional:
                problems = {MEMBER: NO_VALUE}
            if not problems:
                value, problems = filler.validated(self._union_validator, value, (), {})
        if not problems:
            return Extraction(value, response)
        described = [f"{path}: {problem}".removeprefix(": ") for path, problem in problems.items()]
        listed = "; ".join(text[:_LONGEST_PROBLEM] for text in described)
        advice = "Allow None, or set a default" if NO_VALUE in problems.values() else "See this error's .response"
        raise ExtractionError(
            f"The answers do not make a valid {self._shape} ({listed}). {advice}.",
            fields=tuple(filter(None, problems)),
            response=response._as_failed(),
            request_id=response.request_id,
            replies=response.replies,
        ) from filler.cause


def form_for(model: TypeForm[M_co]) -> Form[M_co]:
    if not can_fill(model):
        expected = "a pydantic model, a dataclass, a TypedDict or a union of them"
        raise invalid("into", f"must be {expected}. For a Questions class, use ask.")
    return _cached_form(cast(Hashable, model), repr(model))


@functools.lru_cache(maxsize=256)
def _cached_form(model: Hashable, spelling: str) -> Form[Any]:
    """Unions are equal whatever their order, which `spelling` keeps, since it is the order of a choice's options."""
    return Form(model)


def _stored(data: Mapping[str, Any], form: Form[Any], state: str | None) -> Response:
    asked, result, record = stored.read(data, form.questions, state)
    return Response(asked, result, None, record._replace(has_failed=False))  # the validators run again


def _entering(nesting: _Nesting, model: type, path: str) -> _Nesting:
    if model in nesting.models:
        raise refusal(path, f"{model.__name__} contains itself, so its questions would never end.")
    return dataclasses.replace(nesting, models=(*nesting.models, model))


def _instructed(question: Question[Any], default: str, context: str) -> Question[Any]:
    own = question.instructions
    if question.type not in TYPES:
        return question  # an extension's settings are its vendor's
    if own is None:
        return question.amended({"instructions": default})
    if not context:
        return question
    if isinstance(own, str):
        return question.amended({"instructions": context + own})
    return question.amended({"instructions": [context, own]})
