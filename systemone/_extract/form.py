"""A model's fields as a set of questions, and a response as the model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from systemone._display.text import titled
from systemone._extract.fields import Reader, advice_for, own_builder, question_for, reader_for
from systemone._extract.filling import NO_VALUE, Filler, Slot, leaves_of, path_at
from systemone._extract.records import records_for, records_reader
from systemone._extract.schemas import ModelField, asked_fields, described_options, is_model, refusal
from systemone._extract.shapes import Shape, shape_of
from systemone._questions.base import TYPES, Question
from systemone._questions.decisions import NONE_OF_THESE, NOT_STATED, Choice, Noul, OptionQuestion
from systemone._questions.options import label_of
from systemone._questions.records import Records
from systemone._questions.sets import errors_under
from systemone._response.response import Response
from systemone.errors import ExtractionError, InvalidResponseError, invalid

M = TypeVar("M")
M_co = TypeVar("M_co", covariant=True)
_Models: TypeAlias = tuple[type, ...]

_YES_OR_NO = Choice(criteria=Literal[True, False]).amended({"criteria": {"True": "Yes", "False": "No"}})


@dataclass(frozen=True)
class Extraction(Generic[M_co]):
    """What `extract` returns.

    Attributes:
        value: The filled model.
        response: The answers behind it, under each field's dotted name.

    Example:
        result = client.extract(text, Invoice)
        print(result.value.total, result.response["total"].span)
    """

    value: M_co
    response: Response

    @staticmethod
    def from_dict(
        data: Mapping[str, Any], into: type[M], *, state: str | None = None, context: object = None
    ) -> "Extraction[M]":
        """Fill a model again from a stored response.

        Args:
            data: What `extraction.response.to_dict()` gave, in this release or an earlier one.
            into: The class that was filled.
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
            response = Response.from_dict(data, form.questions, state=state)
        except InvalidResponseError:
            form = Form(into, offers_not_stated=False)  # as 0.2.0 and earlier asked it
            response = Response.from_dict(data, form.questions, state=state)
        return form.fill(response, context)

    def _repr_html_(self) -> str:
        return titled(repr(self.value), self.response._repr_html_())


class Form(Generic[M_co]):
    """The questions for a model's fields, and the way from their answers back to an instance."""

    def __init__(self, model: type[M_co], offers_not_stated: bool = True) -> None:
        self._offers_not_stated = offers_not_stated
        self.questions: dict[str, Question[Any]] = {}
        self._model = model
        self.slots = self._add_model("", "", (model,))
        self.leaves = list(leaves_of(self.slots))
        try:
            self._adapter: TypeAdapter[M_co] = TypeAdapter(model)
        except PydanticUserError as error:
            raise invalid("into", f"pydantic cannot validate {model.__name__}: {error.message}") from None

    def _add_model(self, prefix: str, context: str, models: _Models) -> tuple[Slot, ...]:
        """Add the last of `models`, which is nested in the others."""
        fields = asked_fields(models[-1], prefix.removesuffix("."))
        return tuple(self._add_field(field, prefix + field.name, context, models) for field in fields)

    def _add_field(self, field: ModelField, path: str, context: str, models: _Models) -> Slot:
        name, info = field.name, field.info
        shape = shape_of(info.annotation, info)
        slot = Slot(path, field.key, shape, field.required)
        own = own_builder(path, shape, info)
        if own is None and shape.item and is_model(shape.item.core):
            own = records_for(shape.item.core, path)
        # Decision models never see a name, so a nested field's question has to say whose field it is.
        instructions = context + (shape.setting("description") or name)
        members = described_options(shape.item) if shape.item else None
        if own is None and is_model(shape.core):
            if shape.core in models:
                raise refusal(path, f"{shape} contains itself, so its questions would never end.")
            slot.slots = self._add_model(f"{path}.", f"{instructions}: ", (*models, shape.core))
        elif own is None and members:
            slot.members = {f"{path}.{label_of(member)}": member for member in members}
            for key, member in slot.members.items():
                self.questions[key] = Noul(
                    f'{instructions}: does "{label_of(member)}" apply?', {"true": members[member]}
                )
        else:
            # For a flag that is off by default, no and "not stated" come to the same.
            may_be_unstated = self._offers_not_stated and (shape.optional or not field.required)
            if may_be_unstated and own is None and shape.core is bool and (shape.optional or info.default is not False):
                own = _YES_OR_NO
            slot.read = self._add_question(path, shape, own, instructions, context, may_be_unstated)
            slot.always_answers = self.questions[path].always_answers
        return slot

    def _add_question(
        self, path: str, shape: Shape, own: Question[Any] | None, text: str, context: str, may_be_unstated: bool
    ) -> Reader:
        with errors_under(f"questions.{path}", path):
            question = own or question_for(shape)
            if question is not None:
                question = _instructed(question, text, context)
            if isinstance(question, OptionQuestion) and shape.optional and shape.core is not bool:
                question = question.with_none_option(NONE_OF_THESE)
            elif isinstance(question, OptionQuestion) and may_be_unstated:
                question = question.with_none_option(NOT_STATED)
        if question is None:
            raise refusal(path, f"no question gives the type {shape}. {advice_for(shape)}")
        if isinstance(question, Records):
            read = records_reader(question, shape.item, path)
        else:
            read = reader_for(question, shape)
        if read is None:
            gives = shape_of(question.value_type)
            raise refusal(path, f"{question!r} gives {gives}, which does not fit the type {shape}. Change one of them.")
        self.questions[path] = question
        return read

    def fill(self, response: Response, context: object = None) -> Extraction[M_co]:
        data, problems = Filler(response).model(self.slots)
        cause = None
        if not problems:
            try:
                return Extraction(self._adapter.validate_python(data, strict=False, context=context), response)
            except ValidationError as error:  # not chained, since it quotes the values
                problems = {path_at(detail["loc"], self.slots): detail["msg"] for detail in error.errors()}
            except Exception as error:  # pydantic passes on all but a validator's ValueError and AssertionError
                problems, cause = {"": f"a validator raised {type(error).__name__}"}, error
        listed = "; ".join(f"{path}: {problem}".removeprefix(": ")[:200] for path, problem in problems.items())
        advice = "Allow None, or set a default" if NO_VALUE in problems.values() else "See this error's .response"
        raise ExtractionError(
            f"The answers do not make a valid {self._model.__name__} ({listed}). {advice}.",
            fields=tuple(filter(None, problems)),
            response=response,
            request_id=response.request_id,
            replies=response.replies,
        ) from cause


def form_for(model: type[M_co]) -> Form[M_co]:
    if not is_model(model):
        raise invalid("into", "must be a pydantic model, a dataclass or a TypedDict. For a Questions class, use ask.")
    form: Form[Any] = _cached_form(cast(type, model))
    return form


_cached_form = functools.lru_cache(maxsize=256)(Form)


def _instructed(question: Question[Any], default: str, context: str) -> Question[Any]:
    own = question.instructions
    if question.type not in TYPES or not (own is None or context):
        return question  # an extension's settings are its vendor's
    if own is None or isinstance(own, str):
        return question.amended({"instructions": default if own is None else context + own})
    return question.amended({"instructions": [context, own]})
