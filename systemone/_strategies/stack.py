"""The order in which strategies wrap each other."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from systemone._calls.asker import Asker, Call
from systemone._protocol.limits import Limits
from systemone._protocol.request import State, model_for
from systemone._questions.sets import QuestionSet
from systemone._requests.endpoint import Endpoint
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone._settings.settings import Settings
from systemone._strategies.documents import OptionsByExtractor, RowByRow
from systemone._strategies.families import ByFamily
from systemone._strategies.limits import WithFittedImages, WithinLimits

if TYPE_CHECKING:
    from systemone._cache.current import CurrentModels
    from systemone._strategies.windows import InWindows


@dataclass(slots=True, eq=False, repr=False)
class InRounds:
    inner: Asker
    limits: Limits  # of the model that decides
    provider: str

    def prepare(self, questions: QuestionSet, state: State) -> Call:
        if not questions.in_rounds:
            return self.inner.prepare(questions, state)
        from systemone._strategies.rounds import RoundsCall  # imported on use, for a quicker start

        return RoundsCall(self.inner, self.limits, self.provider, questions, state)


def _with_cache(endpoint: Endpoint, current: CurrentModels | None) -> Asker:
    settings = endpoint.settings
    if settings.cache is None:
        return endpoint
    from systemone._cache.cached import Cached  # imported on use, for a quicker start

    only_from = None if current is None else current.behind(settings, endpoint.model)
    return Cached(endpoint, only_from)


def provider_asker(settings: Settings, scheduler: PerProcess[Scheduler], current: CurrentModels | None) -> Asker:
    """Return the asker that fits any questions to one provider's models."""
    dialect = settings.address.provider.dialect

    @functools.cache
    def model_asker(model: str) -> Asker:
        asker = _with_cache(Endpoint(settings, scheduler, model), current)
        return WithinLimits(WithFittedImages(asker, dialect._image_limits(model)), settings.limits_of(model))

    model = settings.model
    asker: Asker = ByFamily(model, dialect, model_asker)
    asker = InRounds(asker, settings.limits_of(model_for(model, "decision")), settings.address.provider.name)
    asker = OptionsByExtractor(asker, dialect, model)
    return _row_by_row(settings, asker, None)


def in_windows(settings: Settings, asker: Asker, windows: object) -> Asker:
    """Return the asker for a long text. A table's rows are listed in windows, and then each is read once."""
    from systemone._strategies.windows import InWindows, checked_windows  # imported on use, for a quicker start

    return _row_by_row(settings, asker, InWindows(asker, checked_windows(windows), settings.validation == "strict"))


def _row_by_row(settings: Settings, inner: Asker, windowed: InWindows | None) -> Asker:
    extractor = model_for(settings.model, "extraction")
    dialect = settings.address.provider.dialect
    return RowByRow(inner, windowed, dialect, extractor, settings.limits_of(extractor), settings.validation)
