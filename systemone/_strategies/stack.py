"""The order in which strategies wrap each other."""

import functools
from dataclasses import dataclass

from systemone._calls.asker import Asker, Call
from systemone._calls.cached import Cached
from systemone._calls.endpoint import Endpoint
from systemone._calls.settings import Settings
from systemone._protocol.limits import Limits
from systemone._protocol.request import State, model_for
from systemone._questions.sets import QuestionSet
from systemone._runtime.per_process import PerProcess
from systemone._scheduling.scheduler import Scheduler
from systemone._strategies.documents import OptionsByExtractor, RowByRow
from systemone._strategies.families import ByFamily
from systemone._strategies.limits import WithinLimits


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


def provider_asker(settings: Settings, scheduler: PerProcess[Scheduler]) -> Asker:
    """Return the asker that fits any questions to one provider's models."""

    @functools.cache
    def model_asker(model: str) -> Asker:
        endpoint = Endpoint(settings, scheduler, model)
        asker = endpoint if settings.cache is None else Cached(endpoint)
        return WithinLimits(asker, settings.limits_of(model))

    model, dialect = settings.model, settings.address.provider.dialect
    decider, extractor = model_for(model, "decision"), model_for(model, "extraction")
    asker: Asker = ByFamily(model, dialect, model_asker)
    asker = InRounds(asker, settings.limits_of(decider), settings.address.provider.name)
    asker = OptionsByExtractor(asker, dialect, model)
    return RowByRow(asker, dialect, extractor, settings.limits_of(extractor), settings.validation)
