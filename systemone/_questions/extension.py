"""Extensions: a vendor's own question types, named `owner:type`."""

from __future__ import annotations

import builtins
import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, overload

from pydantic import BaseModel, ValidationError
from typing_extensions import TypeVar

from systemone._content.encoding import Encoder
from systemone._frozen import freeze
from systemone._json import JsonObject, finite
from systemone._questions.base import BaseAnswer, Family, PlainType, Question
from systemone._questions.check import Check, Unreadable
from systemone._wire import models
from systemone._wire.schema import check_request, problems
from systemone.errors import invalid

T = TypeVar("T", default=Any)
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True, repr=False, init=False)
class ExtensionAnswer(BaseAnswer, Generic[T]):
    """The answer to an `Extension`.

    Attributes:
        value: An instance of the question's `answer` model, or the answer's JSON if it has none.
    """

    value: T


class Extension(Question[ExtensionAnswer[T]], Generic[T]):
    """Ask a type of question that only one vendor has.

    Args:
        type: Its name, as `owner:type`.
        settings: Its other fields, which are sent as they are.
        answer: A pydantic model to check and parse its answer with.

    Raises:
        InvalidRequestError: The name or a setting is not valid.

    Example:
        so.Extension("acme:sentiment", {"labels": ["bad", "good"]}, answer=Sentiment)
    """

    family = "decision"
    schema = models.ExtensionQuestion
    _is_extension = True

    @overload
    def __init__(
        self: Extension[JsonObject], type: str, settings: Mapping[str, Any] | None = None, *, answer: None = None
    ) -> None: ...
    @overload
    def __init__(
        self: Extension[M], type: str, settings: Mapping[str, Any] | None = None, *, answer: builtins.type[M]
    ) -> None: ...
    def __init__(self, type: str, settings: Mapping[str, Any] | None = None, *, answer: Any = None) -> None:
        check_request(self.schema, {"type": type})
        is_model = isinstance(answer, builtins.type) and issubclass(answer, BaseModel)
        if answer is not None and not is_model:
            raise invalid("answer", "must be a pydantic model class.")
        if not settings:
            settings = {}
        if not isinstance(settings, Mapping) or "type" in settings:
            raise invalid("settings", "must be a mapping, without the key 'type'.")
        encoder = Encoder()
        sent = {}
        for name, value in settings.items():
            key = encoder.encode(name, "settings")
            sent[key] = encoder.encode(value, name)
        self._adopt({"type": type, **sent}, encoder)
        self._keep(type=type, value_type=answer or dict)

    @property
    def plain_type(self) -> PlainType:
        return str

    def in_family(self, family: Family) -> Self:
        other = copy.copy(self)
        other._keep(family=family)
        return other

    def plain_value(self, answer: ExtensionAnswer[T]) -> object:
        return json.dumps(answer.raw)

    def read(self, data: JsonObject, raw: JsonObject, check: Check) -> ExtensionAnswer[T]:
        value: Any = finite(data)
        if value != data:
            raise check.fatal("schema", "", "has a number that is not finite")
        if self.value_type is not dict:
            try:
                value = self.value_type.model_validate_json(json.dumps(data))
            except ValidationError as error:
                for where, message in problems(error, data).items():
                    check.error("schema", where, message)
                raise Unreadable from None
        return ExtensionAnswer._of(raw, freeze(value))
