"""The numbers that a verdict takes from answers, and the logistic regression that weighs them."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from systemone._extras import needs_extra
from systemone._questions.decisions import Noul, OptionQuestion, Score
from systemone._questions.sets import QuestionSet
from systemone._response.claims import Claim

Kind = Literal["noul", "score", "choice"]
Finite = Annotated[float, Field(allow_inf_nan=False, strict=True, ge=-1e12, le=1e12)]

_LEAST_CHANCE = 0.005  # so that a probability of 0 or 1 does not outweigh all else
_LEAST_SPREAD = 1e-9  # of a signal that is not constant
_MOST_LOG_ODDS = 500  # beyond which exp overflows


def kinds_of_signals(questions: QuestionSet) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for name, question in questions.questions.items():
        if isinstance(question, Noul):
            kinds[name] = "noul"
        elif isinstance(question, Score):
            kinds[name] = "score"
        elif isinstance(question, OptionQuestion):
            kinds[name] = "choice"
    return kinds


class Feature(NamedTuple):
    question: str
    kind: Kind
    option: str | None  # a choice has a signal for each option
    mean: Finite
    spread: Annotated[Finite, Field(ge=_LEAST_SPREAD)]
    weight: Finite  # in log-odds, for each standard deviation

    def read(self, claims: Mapping[str, Claim]) -> float | None:
        """Return `None` if the row lacks the answer, as it does a field of another member of a union."""
        claim = claims.get(self.question)
        if claim is None or claim.sureness is None:
            return None
        if self.kind == "score":
            return claim.mean
        if self.kind == "choice":
            return claim.sureness if claim.option == self.option else 0.0
        chance = min(max(claim.sureness, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
        log_odds = math.log(chance / (1 - chance))
        return log_odds if claim.side == "yes" else -log_odds

    def __str__(self) -> str:
        return self.question if self.option is None else f"{self.question} = {self.option}"


class Regression(NamedTuple):
    intercept: Finite
    signals: list[Feature]

    def chance_of_yes(self, claims: Mapping[str, Claim]) -> float:
        total = self.intercept
        for signal in self.signals:
            number = signal.read(claims)
            if number is not None:
                total += signal.weight * (number - signal.mean) / signal.spread
        return 1 / (1 + math.exp(min(-total, _MOST_LOG_ODDS)))


def learn(kinds: Mapping[str, Kind], rows: Sequence[Mapping[str, Claim]], labels: Sequence[bool]) -> Regression:
    with needs_extra("verdicts"):
        import numpy
        from sklearn import linear_model
    signals = []
    columns = []
    for signal in _signals_in(kinds, rows):
        numbers = numpy.array([signal.read(row) for row in rows], dtype=float)
        known = numbers[~numpy.isnan(numbers)]
        if len(known) and known.std() >= _LEAST_SPREAD:
            signals.append(signal._replace(mean=float(known.mean()), spread=float(known.std())))
            columns.append(numpy.nan_to_num((numbers - known.mean()) / known.std()))
    yeses = sum(labels)
    if not signals or yeses in (0, len(labels)):  # there is nothing to learn but how common a yes is
        return Regression(math.log((yeses + 1) / (len(labels) - yeses + 1)), [])
    model = linear_model.LogisticRegression(max_iter=1000).fit(numpy.column_stack(columns), labels)
    weighted = [signal._replace(weight=float(weight)) for signal, weight in zip(signals, model.coef_[0], strict=True)]
    return Regression(float(model.intercept_[0]), weighted)


def _signals_in(kinds: Mapping[str, Kind], rows: Sequence[Mapping[str, Claim]]) -> list[Feature]:
    signals = []
    for name, kind in kinds.items():
        options: Sequence[str | None] = [None]
        if kind == "choice":
            options = sorted({str(row[name].option) for row in rows if name in row})
        signals += [Feature(name, kind, option, mean=0.0, spread=1.0, weight=0.0) for option in options]
    return signals
