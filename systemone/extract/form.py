"""A model's fields as a set of questions, and a response as the model."""

import functools
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeGuard, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, ValidationError
from pydantic.fields import FieldInfo

from systemone.errors import ExtractionError, InvalidRequestError, invalid
from systemone.extract.fields import Reader, question_for, reader_for
from systemone.extract.filling import NO_VALUE, Filler, Location, Slot, path_at
from systemone.extract.shapes import Shape, shape_of
from systemone.questions.base import TYPES, Question
from systemone.questions.decisions import Choice, Noul
from systemone.questions.options import label_of, options_of_type
from systemone.questions.sets import blaming
from systemone.response import Response

M_co = TypeVar("M_co", bound=BaseModel, covariant=True)
_Models: TypeAlias = tuple[type[BaseModel], ...]

_ALWAYS_ANSWERED = ("noul", "score", "box", "estimate", "forecast")


@dataclass(frozen=True)
class Extraction(Generic[M_co]):
    """`value` is the filled model. `response` has the evidence, under each field's dotted name."""

    value: M_co
    response: Response


class Form(Generic[M_co]):
    def __init__(self, model: type[M_co]) -> None:
        self.questions: dict[str, Question[Any]] = {}
        self._model = model
        self._slots = self._add_model("", "", (model,))

    def _add_model(self, prefix: str, context: str, models: _Models) -> tuple[Slot, ...]:
        """Add the last of `models`, which is nested in the others."""
        model = models[-1]
        if not model.__pydantic_complete__ and not model.model_rebuild(raise_errors=False):
            raise invalid("into", f"{model.__name__} refers to an undefined type. Define it, and call model_rebuild().")
        return tuple(self._add_field(name, prefix + name, context, models) for name in model.model_fields)

    def _add_field(self, name: str, path: str, context: str, models: _Models) -> Slot:
        info = models[-1].model_fields[name]
        shape = shape_of(info.annotation, info)
        slot = Slot(path, _key(models[-1], name), shape.optional, info.is_required())
        own = _builder(path, shape, info)
        # Decision models never see a name, so a nested field's question has to say whose field it is.
        instructions = context + (shape.setting("description") or name)
        members = options_of_type(shape.item.core) if shape.item else None
        if own is None and _is_model(shape.core):
            if shape.core in models:
                raise _refusal(path, f"{shape} contains itself, so its questions would never end.")
            slot.slots = self._add_model(f"{path}.", f"{instructions}: ", (*models, shape.core))
        elif own is None and members:
            slot.members = {f"{path}.{label_of(member)}": member for member in members}
            for key, member in slot.members.items():
                self.questions[key] = Noul(f'{instructions}: does "{label_of(member)}" apply?')
        else:
            slot.read = self._add_question(path, shape, own, instructions, context)
            kind = self.questions[path].type
            slot.forced = kind in _ALWAYS_ANSWERED or (kind == "choice" and not shape.optional)
        return slot

    def _add_question(self, path: str, shape: Shape, own: Question[Any] | None, text: str, context: str) -> Reader:
        with blaming(path):
            question = own or question_for(shape)
            if question is not None:
                question = _instructed(question, text, context)
            if isinstance(question, Choice) and shape.optional:
                question = question._or_none()
        if question is None:
            raise _refusal(path, f"no question gives the type {shape}. Change it, or use Annotated[..., builder].")
        read = reader_for(question, shape)
        if read is None:
            raise _refusal(path, f"the answer to {question!r} does not fit the type {shape}. Change one of them.")
        self.questions[path] = question
        return read

    def fill(self, response: Response) -> Extraction[M_co]:
        data, problems = Filler(response).model(self._slots)
        cause = None
        if not problems:
            try:
                return Extraction(self._model.model_validate(data, strict=False), response)
            except ValidationError as error:  # not chained, since it quotes the values
                problems = {path_at(detail["loc"], self._slots): detail["msg"] for detail in error.errors()}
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
    if not _is_model(model):
        raise invalid("into", "must be a pydantic model class with named fields. For a Questions class, use ask.")
    form: Form[Any] = _cached_form(model)
    return form


_cached_form = functools.lru_cache(maxsize=256)(Form)


def _is_model(kind: object) -> TypeGuard[type[BaseModel]]:
    return isinstance(kind, type) and issubclass(kind, BaseModel) and not kind.__pydantic_root_model__


def _key(model: type[BaseModel], name: str) -> Location:
    """Return where the model's usual input has a field, which is what its validators and `__init__` expect."""
    alias = model.model_fields[name].validation_alias if model.model_config.get("validate_by_alias", True) else None
    alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
    return tuple(alias.path) if isinstance(alias, AliasPath) else (alias or name,)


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
