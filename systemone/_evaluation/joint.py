"""Thresholds on a sureness that several answers give together: that of a whole document, or of a verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, StrictBool

from systemone._evaluation.binding import BoundQuestion, Gatekeeper, StoredOrigin
from systemone._evaluation.fits import GroupFit, Judged, StoredGroupFit, fields_of, fit_groups
from systemone._json import JsonObject
from systemone._questions.sets import QuestionSet
from systemone._response.claims import Claim, Side, are_valid
from systemone._response.origin import Origin

_MOST_REMEMBERED = 256  # combinations of origins

Sources = frozenset[Origin]
"""The origins of a row's answers, without their questions' wordings."""


class JointGroup(NamedTuple):
    sources: Sources
    side: Side

    def __str__(self) -> str:
        return " and ".join(sorted(map(str, self.sources)))


class JudgedRow(NamedTuple):
    origins: tuple[Origin | None, ...]  # of the answer to each question
    side: Side
    judged: Judged


class _Answer(BoundQuestion):
    origins: list[StoredOrigin]
    required: StrictBool  # whether every row had it. A field of one member of a union is not in every row


class _StoredJointGroup(StoredGroupFit):
    sources: list[StoredOrigin]
    side: Side


class StoredJointFit(BaseModel):
    questions: dict[str, _Answer]
    fits: list[_StoredJointGroup]


class JointFit:
    """A threshold for each set of sources and each side, with the questions and origins that it was fitted for."""

    def __init__(self, answers: Mapping[str, _Answer], fits: Mapping[JointGroup, GroupFit]) -> None:
        self.fits = fits
        self.names = list(answers)
        self._answers = answers
        self._required = {name for name, answer in answers.items() if answer.required}
        self._origins: dict[str, list[Origin]] = {}
        for name, answer in answers.items():
            self._origins[name] = [Origin.from_dict(one) for one in answer.origins]
        self._gatekeeper = Gatekeeper()
        self._groups_by_origins: dict[tuple[Origin | None, ...], list[JointGroup]] = {}

    @classmethod
    def of(
        cls,
        bound: Mapping[str, BoundQuestion],
        rows: Sequence[JudgedRow],
        precision: float,
        risk: float,
        labelled: int | None = None,
    ) -> "JointFit":
        """`labelled` is as for `fit_groups`."""
        names = list(bound)
        combinations = dict.fromkeys(row.origins for row in rows)
        answers = {}
        for place, name in enumerate(names):
            seen = dict.fromkeys(origins[place] for origins in combinations)
            origins = [origin.to_dict() for origin in seen if origin is not None]
            answers[name] = _Answer(**bound[name].model_dump(), origins=origins, required=None not in seen)
        return cls(answers, fit_groups(grouped(rows), precision, risk, labelled))

    @classmethod
    def from_stored(cls, stored: StoredJointFit) -> "JointFit":
        fits = {}
        for fit in stored.fits:
            sources = frozenset(map(Origin.from_dict, fit.sources))
            fits[JointGroup(sources, fit.side)] = fit.fit()
        return cls(stored.questions, fits)

    def to_dict(self) -> JsonObject:
        fits = []
        for group, fit in self.fits.items():
            sources = [one.to_dict() for one in sorted(group.sources, key=repr)]
            fits.append({"sources": sources, "side": group.side, **fields_of(fit)})
        questions = {name: answer.model_dump() for name, answer in self._answers.items()}
        return {"questions": questions, "fits": fits}

    def refuse_if_changed(self, questions: QuestionSet, what: str) -> None:
        for name, answer in self._answers.items():
            answer.refuse_if_changed(name, questions, what)

    def was_asked_in(self, claims: Mapping[str, Claim]) -> bool:
        present = [name for name in self.names if name in claims]
        has_its_questions = bool(present) and claims.keys() >= self._required
        return has_its_questions and all(self._answers[name].was_asked_as(claims[name].origin) for name in present)

    def has_its_answers(self, claims: Mapping[str, Claim]) -> bool:
        return bool(claims) and claims.keys() >= self._required and are_valid(claims, self.names)

    def accepts(
        self, claims: Mapping[str, Claim], side: Side, sureness: float | None, options: Sequence[str | None] = ()
    ) -> bool:
        if not self.has_its_answers(claims):
            return False
        origins = origins_in(claims, self.names)
        groups = self._groups_by_origins.get(origins)
        if groups is None:
            groups = self._groups_for(origins)
            if len(self._groups_by_origins) < _MOST_REMEMBERED:
                self._groups_by_origins[origins] = groups
        fits = [self.fits[group] for group in groups if group.side == side]
        if not fits:
            return False
        return all(fit.accepts(sureness, options) for fit in fits)

    def _groups_for(self, origins: Sequence[Origin | None]) -> list[JointGroup]:
        """Return the groups with the same sources as a row, or none if one of its answers has a new origin."""
        for name, origin in zip(self._answers, origins, strict=True):
            # Only whether an origin matches is of use here, so `True` stands in for what was fitted.
            known = [(one, True) for one in self._origins[name]]
            if origin is not None and not self._gatekeeper.fitted_for(name, origin, known):
                return []
        sources = _sources_of(origins)
        return [group for group in self.fits if _covers(group.sources, sources) and _covers(sources, group.sources)]


def grouped(rows: Sequence[JudgedRow]) -> dict[JointGroup, list[Judged]]:
    """Group rows by their sources and their side, since being sure means something else for each."""
    by_origins = defaultdict(list)
    for row in rows:
        by_origins[row.origins, row.side].append(row.judged)
    groups: dict[JointGroup, list[Judged]] = defaultdict(list)
    for (origins, side), judged in by_origins.items():
        groups[JointGroup(_sources_of(origins), side)] += judged
    return dict(sorted(groups.items(), key=lambda item: (str(item[0]), item[0].side)))


def origins_in(claims: Mapping[str, Claim], names: Sequence[str]) -> tuple[Origin | None, ...]:
    return tuple([claims[name].origin if name in claims else None for name in names])


def _sources_of(origins: Sequence[Origin | None]) -> Sources:
    return frozenset(origin._replace(wording="", variant="") for origin in origins if origin is not None)


def _covers(known: Sources, others: Sources) -> bool:
    """Return whether each of `others` matches one of `known`."""
    return all(any(not one.differences_from(other) for one in known) for other in others)
