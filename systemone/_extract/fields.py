"""The question for a field's type, and the way from its answer back to that type."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias, get_origin

import pydantic
from pydantic.fields import FieldInfo

from systemone._datetime import dt
from systemone._extract.schemas import described_options, refusal
from systemone._extract.shapes import Shape, members_of, shape_of
from systemone._json import JsonObject
from systemone._questions.amounts import Duration, Number
from systemone._questions.base import Question
from systemone._questions.decisions import Noul, OptionQuestion
from systemone._questions.lists import List
from systemone._questions.options import label_of, options_of_type
from systemone._questions.pick import one_of
from systemone._questions.scalars import as_decimal
from systemone._questions.values import Date, DateTime, Text, Time

Reader: TypeAlias = Callable[[Any, JsonObject], Any]
"""Takes an answer whose value is not null, and its JSON."""

_MOST_DECIMALS = 6
_WRITTEN_OUT = ("pydantic.networks", "ipaddress", "uuid")
_BUILDERS: dict[Any, Callable[[], Question[Any]]] = {
    bool: Noul,
    str: Text,
    int: lambda: Number(integer=True),
    float: Number,
    dt.date: Date,
    dt.time: Time,
    dt.datetime: DateTime,
    dt.timedelta: Duration,
}


def own_builder(path: str, shape: Shape, info: FieldInfo) -> Question[Any] | None:
    """Return the field's own builder. One in the wrong place would otherwise be passed over without a word."""
    if isinstance(info.default, Question):
        raise refusal(path, "has a question as its default. Write it as in Annotated[bool, so.Noul(...)].")
    if shape.item and any(isinstance(entry, Question) for entry in shape.item.metadata):
        raise refusal(path, "has a question on its items. Put it on the field: Annotated[list[...], so.List(...)].")
    if any(isinstance(entry, type) and issubclass(entry, Question) for entry in shape.metadata):
        raise refusal(path, "is annotated with a question's class. Call it, as in so.Noul(...).")
    return next((entry for entry in shape.metadata if isinstance(entry, Question)), None)


def question_for(shape: Shape) -> Question[Any] | None:
    """Return the question for a type, still without instructions, or `None` if there is none."""
    item = shape.item
    if item is None:
        if options_of_type(shape.core):
            descriptions = {label_of(option): text for option, text in described_options(shape).items()}
            return one_of(None, shape.core, len(descriptions)).amended({"criteria": descriptions})
        if shape.core not in _BUILDERS and _is_written_out(shape.core):
            return Text()
        if _is_number(shape.core):
            return Number()
        if shape.core is Decimal:
            return Number(decimals=_decimals(shape))
        return _BUILDERS[shape.core]() if shape.core in _BUILDERS else None
    if item.core is str or _is_written_out(item.core):
        return List(items="text")
    if item.core is dt.date:
        return List(items="date")
    if item.core in (int, float, Decimal) or _is_number(item.core):
        return List(items="number", decimals=0 if item.core is int else _decimals(item))
    return None


def _is_number(kind: Any) -> bool:
    return bool(members_of(kind)) and set(members_of(kind)) <= {int, float, Decimal}


def advice_for(shape: Shape) -> str:
    """Say what can be done about a field whose type has no question."""
    skip = "To leave it out, write SkipJsonSchema[...] and give it a default."
    for member in members_of(shape.core):
        question = question_for(Shape(member))
        if question is not None and reader_for(question, shape):
            return f"Say which to ask, as in Annotated[{shape}, so.{question!r}]. {skip}"
    return f"Change the type. {skip}"


def _is_written_out(kind: Any) -> bool:
    """Return whether a type's values stand in a text as they are: an address, a URL or a UUID."""
    return isinstance(kind, type) and kind.__module__ in _WRITTEN_OUT and _is_text_in_json(kind)


def _decimals(shape: Shape) -> Any:
    places = shape.setting("decimal_places")
    return None if places is None or places > _MOST_DECIMALS else places


def reader_for(question: Question[Any], shape: Shape) -> Reader | None:
    """Return how the question's answer becomes the field's value, or `None` if it could not."""
    if shape.core in (Any, object):
        return lambda answer, _: answer.value
    if isinstance(question, OptionQuestion):
        options = _fitting_options(question, shape)
        if options is None:
            return None
        return lambda answer, _: options[answer.choice]
    if isinstance(question, Duration) and shape.core is dt.timedelta:
        if question.unit in ("months", "years"):
            return None
        return lambda answer, _: answer.timedelta
    given = shape_of(question.value_type)
    if given.item is None:
        convert = _converter(question, given.core, shape.core)
        if convert is None:
            return None
        return lambda answer, wire: convert(answer.value, wire.get("value", answer.value))
    each = None if shape.item is None else _converter(question, given.item.core, shape.item.core)
    if each is None:
        return None
    return lambda answer, wire: list(map(each, answer.value, wire.get("value", answer.value)))


def cell_converter(question: Question[Any], shape: Shape) -> Callable[[Any, Any], Any] | None:
    """Return how a record's value and its JSON become a field's value, or `None` if they could not."""
    if isinstance(question, Duration) and shape.core is dt.timedelta:
        unit = str(question.unit)
        if unit in ("months", "years"):
            return None
        return lambda value, _: dt.timedelta(**{unit: float(value)})
    if not isinstance(question, OptionQuestion):
        return _converter(question, question.value_type, shape.core)
    options = _fitting_options(question, shape)
    return None if options is None else lambda _, label: options[label]


def _fitting_options(question: OptionQuestion[Any, Any], shape: Shape) -> dict[str, object] | None:
    """Return the field's value for each label, or `None` if it cannot take every option."""
    offered = {label: option for label, option in question.options.items() if option is not None}
    allowed: dict[str, object]
    if shape.core is str:
        allowed = {label: label for label, option in offered.items() if isinstance(option, str)}
    else:
        options = [True, False] if shape.core is bool else options_of_type(shape.core) or []
        allowed = {label_of(option): option for option in options}
    return dict(allowed) if offered.keys() <= allowed.keys() else None


def _converter(question: Question[Any], given: Any, wanted: Any) -> Callable[[Any, Any], Any] | None:
    """Return a function of one value and its JSON. Only conversions that lose nothing have one."""
    members = members_of(wanted)
    if members:
        given_first = sorted(members, key=lambda one: one is not given)
        for member in given_first:
            convert = _converter(question, given, member)
            if convert is not None:
                return convert
        return None
    takes_it_as_given = wanted in (given, Any, object) or get_origin(wanted) is given
    if takes_it_as_given or (given is str and _is_parsed_text(wanted)):
        return lambda value, _: value
    if given in (int, float, Decimal) and wanted is Decimal:
        return lambda value, written: value if isinstance(value, Decimal) else as_decimal(written)
    if given in (int, Decimal) and wanted is float:
        return lambda value, _: float(value) if isinstance(value, Decimal) else value
    if wanted is int and getattr(question, "decimals", None) == 0:
        return lambda value, _: int(value) if value == int(value) else value  # pydantic refuses a fraction
    return None


def _is_parsed_text(wanted: Any) -> bool:
    """Return whether pydantic reads the type from text, as it does a UUID, and no other question suits it."""
    return _is_written_out(wanted) or (question_for(Shape(wanted)) is None and _is_text_in_json(wanted))


def _is_text_in_json(wanted: Any) -> bool:
    try:
        return pydantic.TypeAdapter(wanted).json_schema().get("type") == "string"
    except pydantic.PydanticUserError:
        return False
