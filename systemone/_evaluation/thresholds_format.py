"""Thresholds as JSON-safe data, and back. docs/formats.md has the formats, which later releases must keep reading."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel, NonNegativeInt

from systemone._evaluation.binding import BoundQuestion, Share, StoredOrigin, parsed
from systemone._evaluation.fits import GroupFit, StoredGroupFit, fields_of
from systemone._evaluation.joint import JointFit, StoredJointFit
from systemone._json import JsonObject
from systemone._response.claims import Side
from systemone._response.origin import Origin

# Format 1 gives an origin as text, such as "provider/model (pack=4) (truncated)".
_ANSWERED_BY = re.compile(
    r"(?P<provider>[^/]*)/?(?P<model>.*?)( \(pack=(?P<pack>\d+)\))?(?P<cut> \(truncated\))?", re.S
)


class Group(NamedTuple):
    origin: Origin
    side: Side


class FittedQuestion(NamedTuple):
    bound: BoundQuestion
    fits: dict[Group, GroupFit]
    left_out: int = 0  # rows


class FittedThresholds(NamedTuple):
    questions: Mapping[str, FittedQuestion]
    whole: JointFit | None  # thresholds from 0.3.0 have no fit for whole documents
    precision: float
    guarantee: float


class _StoredGroup(StoredGroupFit):
    origin: StoredOrigin
    side: Side


class _Question(BoundQuestion):
    fits: list[_StoredGroup]
    left_out: NonNegativeInt = 0


class _Format2(BaseModel):
    format: Literal[2]
    precision: Share
    guarantee: Share
    questions: dict[str, _Question]
    whole: StoredJointFit | None


class _StoredGroupInFormat1(StoredGroupFit):
    answered_by: str
    side: Side


class _OldQuestion(BoundQuestion):
    fits: list[_StoredGroupInFormat1]


class _Format1(BaseModel):
    precision: Share
    guarantee: Share
    questions: dict[str, _OldQuestion]


def write(fitted: FittedThresholds) -> JsonObject:
    questions = {}
    for name, (bound, fits, left_out) in fitted.questions.items():
        written = [{"origin": origin.to_dict(), "side": side, **fields_of(fit)} for (origin, side), fit in fits.items()]
        questions[name] = bound.model_dump() | {"fits": written}
        if left_out:
            questions[name]["left_out"] = left_out
    whole = None
    if fitted.whole is not None:
        whole = fitted.whole.to_dict()
    return {
        "format": 2,
        "precision": fitted.precision,
        "guarantee": fitted.guarantee,
        "questions": questions,
        "whole": whole,
    }


def read(data: object) -> FittedThresholds:
    stored: _Format1 | _Format2
    if isinstance(data, Mapping) and data.get("format") == 1:
        stored = parsed(_Format1, data, "Thresholds")
    else:
        stored = parsed(_Format2, data, "Thresholds")
    fitted = {}
    for name, one in stored.questions.items():
        bound = BoundQuestion(question=one.question, fingerprint=one.fingerprint, variant=one.variant)
        fits = {Group(_origin_of(fit, bound), fit.side): fit.fit() for fit in one.fits}
        fitted[name] = FittedQuestion(bound, fits, one.left_out if isinstance(one, _Question) else 0)
    whole = None
    if isinstance(stored, _Format2) and stored.whole is not None:
        whole = JointFit.from_stored(stored.whole)
    return FittedThresholds(fitted, whole, stored.precision, stored.guarantee)


def _origin_of(fit: _StoredGroup | _StoredGroupInFormat1, bound: BoundQuestion) -> Origin:
    if isinstance(fit, _StoredGroup):
        return Origin.from_dict(fit.origin)
    parts = _ANSWERED_BY.fullmatch(fit.answered_by)
    assert parts is not None  # every part may be empty
    return Origin.from_older_release(
        provider=parts["provider"],
        model=None if parts["model"] == "unknown" else parts["model"],
        wording=bound.fingerprint or "",
        pack=int(parts["pack"] or 0),
        truncated=parts["cut"] is not None,
    )
