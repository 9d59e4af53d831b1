"""Checks a call's input, and routes its questions to models."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from systemone._content.assets import Asset
from systemone._content.encoding import Content, Encoder
from systemone._json import JsonObject, dumps
from systemone._questions.sets import QuestionSet, compile_questions
from systemone._wire import models
from systemone._wire.schema import check_request
from systemone.errors import ConfigError, invalid

Model: TypeAlias = str | Mapping[str, str]
"""A model's name, or `{"decision": name, "extraction": name}`."""
Assets: TypeAlias = Iterable[Asset] | Mapping[str, Asset]


@dataclass(slots=True)
class Request:
    """One request in the protocol's terms, before a provider's dialect writes it."""

    model: str
    state: Any
    questions: QuestionSet
    assets: dict[str, Asset]
    reference_date: str | None
    extra_body: JsonObject
    date_is_for_decisions: bool = False  # the call has no extraction question that its date could be meant for


def checked_model(model: object) -> Model | None:
    if isinstance(model, Mapping):
        names = list(model.values()) if model.keys() <= {"decision", "extraction"} else []
    else:
        names = [model]
    if model is None:
        return None
    if not names or not all(isinstance(name, str) and name.strip() and name.isprintable() for name in names):
        raise ConfigError("model must be a name, or {'decision': name, 'extraction': name}.")
    return dict(model) if isinstance(model, Mapping) else str(model)


class Plan:
    """All of a call but its state, checked. It makes the requests for any number of states."""

    def __init__(
        self,
        questions: object,
        model: Model | None,
        reference_date: dt.date | str | None = None,
        assets: Assets | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        self.questions = compile_questions(questions)
        self.declared = questions if isinstance(questions, type) else None
        self.routes = _routes(self.questions, model)
        self._reference_date = None if reference_date is None else _reference_date(reference_date)
        self._named = {} if assets is None else _named_assets(assets)
        self._extra_body = {} if extra_body is None else _extra_body(extra_body)

    def requests(self, state: Content) -> list[Request]:
        if state is None or (isinstance(state, float) and state != state):  # NaN is how pandas marks a missing cell
            raise invalid("state", "is null, so there is nothing to ask about.")
        encoder = Encoder()
        data = encoder.encode(state, "state")
        if not isinstance(data, dict | list) and not (isinstance(data, str) and isinstance(state, str | Asset)):
            raise invalid("state", f"must be a string, an object or an array, not {type(state).__name__}.")
        requests = []
        for model, questions in self.routes:
            check_request(
                models.RequestContext, {"model": model, "state": data, "reference_date": self._reference_date}
            )
            assets = self._assets(encoder, data, questions)
            decides_only = "extraction" not in self.questions.by_family
            requests.append(
                Request(model, data, questions, assets, self._reference_date, self._extra_body, decides_only)
            )
        for name, asset in self._named.items():
            if not any(asset in request.assets.values() for request in requests):
                raise invalid(
                    f"assets.{name}",
                    "is not mentioned in the state or a question, so the model might never see it. "
                    "Put its placeholder there, as in f'See {image}'.",
                )
        return requests

    def _assets(self, state: Encoder, data: Any, questions: QuestionSet) -> dict[str, Asset]:
        """Return the assets that one request refers to, by placeholder."""
        assets = state.assets | questions.assets
        if not (self._named or state.mentions or questions.mentions):
            return assets
        known = {asset.placeholder: asset for asset in self._named.values()} | self.questions.assets | assets
        for placeholder, path in (state.mentions | questions.mentions).items():
            if placeholder not in known:
                raise invalid(path, "mentions an asset that was not given. Pass it too: assets=[image].")
            assets[placeholder] = known[placeholder]
        text = dumps(data) + questions.json
        return assets | {name: asset for name, asset in self._named.items() if dumps(name)[1:-1] in text}


def _routes(questions: QuestionSet, model: Model | None) -> list[tuple[str, QuestionSet]]:
    if model is None:
        raise ConfigError("No model is set. Pass model= to the client or the call; client.models() lists them.")
    if isinstance(model, str):
        return [(model, questions)]
    for family, group in questions.by_family.items():
        if family not in model:
            name = next(iter(group.questions))
            raise ConfigError(f"Question {name!r} has no model to go to. Add {family!r} to model=.", question=name)
    routes = [(model[family], group) for family, group in questions.by_family.items()]
    return [(routes[0][0], questions)] if routes[0][0] == routes[-1][0] else routes


def _reference_date(day: dt.date | str) -> str:
    try:
        text = day.isoformat()[:10] if isinstance(day, dt.date) else day
        return dt.date.fromisoformat(text).isoformat()
    except (TypeError, ValueError):
        raise invalid("reference_date", "must be a date, or a real date written YYYY-MM-DD.") from None


def _named_assets(assets: Assets) -> dict[str, Asset]:
    if not isinstance(assets, Iterable):
        raise invalid("assets", "must be a list of assets, or a mapping from placeholder to asset.")
    named = dict(assets) if isinstance(assets, Mapping) else {str(asset): asset for asset in assets}
    for name, asset in named.items():
        if not isinstance(asset, Asset):
            raise invalid("assets", f"takes so.Image and so.File, not {type(asset).__name__}.")
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise invalid("assets", "a placeholder must be a printable string.")
    return named


def _extra_body(extra: Mapping[str, Any]) -> JsonObject:
    encoder = Encoder()
    data = encoder.encode(extra, "extra_body")
    if not isinstance(data, dict) or encoder.assets or encoder.mentions:
        raise invalid("extra_body", "must be a mapping of plain data, without assets.")
    for name in data.keys() & models.Request.model_fields.keys():
        raise invalid(f"extra_body.{name}", "has an argument of its own, which answers are checked against.")
    return data
