"""A model's fields as a set of questions, and a response as the model."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeGuard, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from systemone._json import JsonObject
from systemone.errors import ExtractionError, InvalidRequestError, invalid
from systemone.extract.fields import Reader, question_for, reader_for
from systemone.extract.shapes import Shape, shape_of
from systemone.questions.base import TYPES, Question
from systemone.questions.decisions import Choice, Noul
from systemone.questions.options import label_of, options_of_type
from systemone.questions.sets import blaming
from systemone.response import Response

M_co = TypeVar("M_co", bound=BaseModel, covariant=True)

_ALWAYS_ANSWERED = ("noul", "choice", "score", "box", "estimate", "forecast")


@dataclass(frozen=True)
class Extraction(Generic[M_co]):
    """`value` is the filled model. `response` has the evidence, under each field's dotted name."""

    value: M_co
    response: Response


@dataclass
class _Field:
    """It has a `read`er of one answer, or `members` with a noul each, or the `fields` of a nested model."""

    name: str
    path: str
    optional: bool
    required: bool
    read: Reader | None = None
    members: dict[str, Any] | None = None
    fields: tuple["_Field", ...] = ()

    def leaves(self) -> Iterator[str]:
        yield from [self.path] if self.read else self.members or ()
        for field in self.fields:
            yield from field.leaves()


class Form(Generic[M_co]):
    def __init__(self, model: type[M_co]) -> None:
        self.questions: dict[str, Question[Any]] = {}
        self._model = model
        self._paths: set[str] = set()
        self._fields = self._add_model(model, "", "", ())

    def _add_model(
        self, model: type[BaseModel], prefix: str, context: str, outer: tuple[type, ...]
    ) -> tuple[_Field, ...]:
        if not model.__pydantic_complete__ and not model.model_rebuild(raise_errors=False):
            raise invalid("into", f"{model.__name__} refers to an undefined type. Define it, and call model_rebuild().")
        fields = model.model_fields.items()
        return tuple(self._add_field(name, prefix + name, info, context, (*outer, model)) for name, info in fields)

    def _add_field(self, name: str, path: str, info: FieldInfo, context: str, outer: tuple[type, ...]) -> _Field:
        shape = shape_of(info.annotation, info)
        field = _Field(name, path, shape.optional, info.is_required())
        self._paths.add(path)
        own = _builder(path, shape, info)
        # Decision models never see a name, so a nested field's question has to say whose field it is.
        instructions = context + (shape.setting("description") or name)
        members = options_of_type(shape.item.core) if shape.item else None
        if own is None and _is_model(shape.core):
            if shape.core in outer:
                raise _refusal(path, f"{shape} contains itself, so its questions would never end.")
            field.fields = self._add_model(shape.core, f"{path}.", f"{instructions}: ", outer)
        elif own is None and members:
            field.members = {f"{path}.{label_of(member)}": member for member in members}
            for key, member in field.members.items():
                self.questions[key] = Noul(f'{instructions}: does "{label_of(member)}" apply?')
        else:
            field.read = self._add_question(path, shape, own, instructions, context)
        return field

    def _add_question(self, path: str, shape: Shape, own: Question[Any] | None, text: str, context: str) -> Reader:
        with blaming(path):
            question = own or question_for(shape)
            if question is not None:
                question = _instructed(question, text, context)
            if isinstance(question, Choice) and shape.optional:
                question = question._or_none()
        if question is None:
            raise _refusal(path, f"no question gives a {shape}. Change the type, or use Annotated[..., builder].")
        read = reader_for(question, shape)
        if read is None:
            raise _refusal(path, f"the answer to {question!r} does not fit the type {shape}. Change one of them.")
        self.questions[path] = question
        return read

    def fill(self, response: Response) -> Extraction[M_co]:
        data, missing = _Filler(response).model(self._fields)
        problems = dict.fromkeys(missing, "the state has no value for it")
        if not problems:
            try:
                value = self._model.model_validate(data, strict=False, by_name=True, by_alias=False)
                return Extraction(value, response)
            except ValidationError as error:  # not chained, since it quotes the values
                problems = {self._path(detail["loc"]): detail["msg"] for detail in error.errors()}
        listed = "; ".join(f"{path}: {problem}"[:200] if path else problem[:200] for path, problem in problems.items())
        advice = "Allow None, or set a default" if missing else "This error's .response has the answers"
        raise ExtractionError(
            f"The answers do not make a valid {self._model.__name__} ({listed}). {advice}.",
            fields=tuple(filter(None, problems)),
            response=response,
            request_id=response.request_id,
            replies=response.replies,
        )

    def _path(self, location: tuple[int | str, ...]) -> str:
        """Return the field at one of pydantic's locations, which also name items and union members."""
        paths = (".".join(map(str, location[:end])) for end in range(len(location), 0, -1))
        return next((path for path in paths if path in self._paths), "")


class _Filler:
    def __init__(self, response: Response) -> None:
        self._response = response
        self._wire: JsonObject = response.to_dict()["answers"]

    def model(self, fields: tuple[_Field, ...]) -> tuple[JsonObject, list[str]]:
        """Return the data for a model, and the paths that lack a value."""
        data: JsonObject = {}
        missing: list[str] = []
        for field in fields:
            value, lacking = self._value(field)
            missing += lacking
            if value is not None or field.optional:
                data[field.name] = value
            elif field.required:
                missing.append(field.path)
        return data, missing

    def _value(self, field: _Field) -> tuple[Any, list[str]]:
        if field.read is not None:
            answer = self._response[field.path]
            return (None if answer.value is None else field.read(answer, self._wire[field.path])), []
        if field.members is not None:
            return [member for name, member in field.members.items() if self._response[name].value], []
        data, missing = self.model(field.fields)
        may_be_absent = field.optional or not field.required
        return (None, []) if may_be_absent and self._is_absent(field, bool(missing)) else (data, missing)

    def _is_absent(self, field: _Field, incomplete: bool) -> bool:
        """Return whether the state has nothing on a nested model. A forced answer alone does not show that it has."""
        given = [self._response[name] for name in field.leaves() if self._response[name].value not in (None, [])]
        return all(answer.type in _ALWAYS_ANSWERED for answer in given) if incomplete else not given


def form_for(model: type[M_co]) -> Form[M_co]:
    if not _is_model(model):
        raise invalid("into", "must be a pydantic model class with named fields. For a Questions class, use ask.")
    form: Form[Any] = _cached_form(model)
    return form


_cached_form = functools.lru_cache(maxsize=256)(Form)


def _is_model(kind: object) -> TypeGuard[type[BaseModel]]:
    return isinstance(kind, type) and issubclass(kind, BaseModel) and not kind.__pydantic_root_model__


def _builder(path: str, shape: Shape, info: FieldInfo) -> Question[Any] | None:
    """Return the field's own builder. One in the wrong place would otherwise be passed over without a word."""
    if isinstance(info.default, Question):
        raise _refusal(path, "has a builder as its default. Write Annotated[type, builder].")
    if shape.item and any(isinstance(entry, Question) for entry in shape.item.metadata):
        raise _refusal(path, "has a builder on its items. Put it on the field: Annotated[list[...], so.List(...)].")
    if any(isinstance(entry, type) and issubclass(entry, Question) for entry in shape.metadata):
        raise _refusal(path, "is annotated with a builder's class. Call it to make a question.")
    return next((entry for entry in shape.metadata if isinstance(entry, Question)), None)


def _instructed(question: Question[Any], default: str, context: str) -> Question[Any]:
    own = question.instructions
    if question.type not in TYPES or not (own is None or context):
        return question  # an extension's settings are its vendor's
    if own is None or isinstance(own, str):
        return question._amended({"instructions": default if own is None else context + own})
    return question._amended({"instructions": [context, own]})


def _refusal(path: str, problem: str) -> InvalidRequestError:
    return InvalidRequestError(f"{path}: {problem}", param=f"questions.{path}", question=path)
