"""Checks a call's input, and puts it together as requests."""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from systemone._content.assets import Asset
from systemone._content.encoding import Content, Encoder
from systemone._datetime import dt
from systemone._json import JsonObject, dumps
from systemone._questions.base import Family
from systemone._questions.sets import QuestionSet
from systemone.errors import ConfigError, invalid

_DATE_LENGTH = len("YYYY-MM-DD")

Model: TypeAlias = str | Mapping[str, str]
"""A model's name, or `{"decision": name, "extraction": name}`."""
Day: TypeAlias = dt.date | str
"""A date, or one written `YYYY-MM-DD`."""
Assets: TypeAlias = Iterable[Asset] | Mapping[str, Asset]
"""The images and files whose placeholders stand inside strings, or a mapping from placeholders of your own."""


@dataclass(slots=True)
class Request:
    """One request in the protocol's terms, for a `Dialect` to write.

    Attributes:
        model: The model's name.
        state: A string or JSON data, in which each asset stands as its placeholder.
        assets: The images and files that the request refers to, by placeholder.
        reference_date: The day from which words like "tomorrow" count, as `YYYY-MM-DD`.
        extra_body: The caller's further top-level fields.
        asked: The SDK's own form of `questions`.
        date_is_for_decisions: Whether the call has no extraction question that its date could be meant for.
    """

    model: str
    state: Any
    asked: QuestionSet
    assets: dict[str, Asset]
    reference_date: str | None
    extra_body: JsonObject
    date_is_for_decisions: bool

    @property
    def questions(self) -> dict[str, JsonObject]:
        """Each question by name, as the standard writes it."""
        return self.asked.wire


@dataclass(slots=True)
class State:
    """A state as JSON data, with all else that goes into each request about it."""

    data: Any
    inputs: "Inputs"
    held: dict[str, Asset]  # the assets in the state itself
    mentions: dict[str, str]  # the placeholders in its strings, with their paths
    call_questions: QuestionSet  # all of the call's, of which a request may have only some
    fitted: Mapping[Asset, Asset] | None = None  # what is sent in the place of some images

    def request(self, model: str, questions: QuestionSet) -> Request:
        inputs = self.inputs
        decides_only = inputs.reference_date is not None and "extraction" not in self.call_questions.by_family
        assets = self.assets_for(questions)
        if self.fitted:
            assets = {placeholder: self.fitted.get(asset, asset) for placeholder, asset in assets.items()}
        return Request(
            model, self.data, questions, assets, inputs.reference_date, dict(inputs.extra_body), decides_only
        )

    def assets_for(self, questions: QuestionSet) -> dict[str, Asset]:
        """Return the assets that a request with these questions refers to, by placeholder."""
        named = self.inputs.named_assets
        assets = self.held | questions.assets
        if not (named or self.mentions or questions.mentions):
            return assets
        known = {asset.placeholder: asset for asset in named.values()} | self.call_questions.assets | assets
        for placeholder, path in (self.mentions | questions.mentions).items():
            if placeholder not in known:
                raise invalid(path, "mentions an asset that was not given. Pass it too: assets=[image].")
            assets[placeholder] = known[placeholder]
        # A placeholder of the caller's own has no fixed form, so it is looked for in the JSON, escaped as it is there.
        text = dumps(self.data) + questions.json
        mentioned = {name: asset for name, asset in named.items() if dumps(name)[1:-1] in text}
        return assets | mentioned


class Inputs:
    """What a call has beside its state and its questions, checked."""

    def __init__(self, reference_date: object, assets: Assets | None, extra_body: Mapping[str, object] | None) -> None:
        self.reference_date = None if reference_date is None else _reference_date(reference_date)
        self.named_assets = {} if assets is None else _named_assets(assets)
        self.extra_body = {} if extra_body is None else checked_extra_body(extra_body)

    def dated(self, reference_date: dt.date | str | None) -> "Inputs":
        """Return a copy with another date."""
        other = copy.copy(self)
        other.reference_date = None if reference_date is None else _reference_date(reference_date)
        return other

    def state(self, content: Content, questions: QuestionSet) -> State:
        is_nan = isinstance(content, float) and math.isnan(content)  # as pandas marks a missing cell
        if content is None or is_nan:
            raise invalid("state", "is null, so there is nothing to ask about.")
        encoder = Encoder()
        data = encoder.encode(content, "state")
        is_text = isinstance(data, str) and isinstance(content, str | Asset)
        if not is_text and not isinstance(data, dict | list):
            raise invalid("state", f"must be a string, an object or an array, not {type(content).__name__}.")
        state = State(data, self, encoder.assets, encoder.mentions, questions)
        if self.named_assets:
            self._refuse_unmentioned(state.assets_for(questions))
        return state

    def _refuse_unmentioned(self, mentioned: dict[str, Asset]) -> None:
        for name, asset in self.named_assets.items():
            if asset not in mentioned.values():
                raise invalid(
                    f"assets.{name}",
                    "is not mentioned in the state or a question, so the model might never see it. "
                    "Put its placeholder there, as in f'See {image}'.",
                )


def checked_model(model: object) -> Model | None:
    if model is None:
        return None
    if _is_model_name(model):
        return str(model)
    if isinstance(model, Mapping):
        families = dict(model)
        has_known_families = bool(families) and families.keys() <= {"decision", "extraction"}
        if has_known_families and all(map(_is_model_name, families.values())):
            return families
    raise ConfigError("model must be a name, or {'decision': name, 'extraction': name}.")


def model_for(model: Model | None, family: Family) -> str:
    """Return the model that answers a family, or an empty name if none is set."""
    if isinstance(model, Mapping):
        return model.get(family, "")
    return model or ""


def _is_model_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip()) and name.isprintable()


def _reference_date(day: Any) -> str:
    try:
        if isinstance(day, dt.date):
            day = day.isoformat()[:_DATE_LENGTH]  # without a datetime's time of day
        return dt.date.fromisoformat(day).isoformat()
    except (TypeError, ValueError):
        raise invalid("reference_date", "must be a date, or a real date written YYYY-MM-DD.") from None


def _named_assets(assets: Assets) -> dict[str, Asset]:
    if not isinstance(assets, Iterable):
        raise invalid("assets", "must be a list of assets, or a mapping from placeholder to asset.")
    if isinstance(assets, Mapping):
        named = dict(assets)
    else:
        named = {str(asset): asset for asset in assets}
    for name, asset in named.items():
        if not isinstance(asset, Asset):
            raise invalid("assets", f"takes so.Image and so.File, not {type(asset).__name__}.")
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise invalid("assets", "a placeholder must be a printable string.")
    return named


def merged_body(under: JsonObject, over: JsonObject) -> JsonObject:
    """Merge at every depth, so that one option of a group does not drop another, such as one for privacy."""
    body = dict(under)
    for name, value in over.items():
        if isinstance(value, dict) and isinstance(body.get(name), dict):
            value = merged_body(body[name], value)
        body[name] = value
    return body


def checked_extra_body(extra: Mapping[str, Any]) -> JsonObject:
    from systemone._wire import models  # imported on use, for a quicker start

    encoder = Encoder()
    data = encoder.encode(extra, "extra_body")
    if not isinstance(data, dict) or encoder.assets or encoder.mentions:
        raise invalid("extra_body", "must be a mapping of plain data, without assets.")
    for name in data:
        if name in models.Request.model_fields:
            raise invalid(f"extra_body.{name}", "cannot be set in extra_body. Use the call's own argument for it.")
    return data
