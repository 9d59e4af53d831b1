"""What an answer claims, and how surely: all that thresholds and verdicts judge it by.

A response gives claims, and so does the `origins` cell of its row in a table. docs/formats.md has that cell's format.
"""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple, TypeAlias, cast, get_args

import pydantic_core

from systemone._questions.decisions import ChoiceAnswer, NoulAnswer, ScoreAnswer
from systemone._response.origin import Origin

if TYPE_CHECKING:
    from systemone._questions.answers import Answer

ORIGINS = "origins"  # the column's name

Side: TypeAlias = Literal["yes", "no", "value", "null"]
"""Each has a threshold of its own. Many easy noes must not vouch for a rare yes."""

INVALID: Final = "invalid"
"""Stands for the side of an answer that broke a rule, which only lenient validation returns. Nothing accepts it."""

_SIDES = (*get_args(Side), INVALID)


class Claim(NamedTuple):
    origin: Origin
    side: Side | Literal["invalid"]
    sureness: float | None
    option: str | None = None  # the label of a choice, the level of a score, or a taxonomy's path
    mean: float | None = None  # of a score


def claim_of(answer: Answer, origin: Origin) -> Claim:
    if isinstance(answer, NoulAnswer):
        return Claim(origin, "yes" if answer.value else "no", answer.sureness)
    side = side_of(answer.value)
    if isinstance(answer, ChoiceAnswer):
        return Claim(origin, side, answer.sureness, answer.choice)
    if isinstance(answer, ScoreAnswer):
        return Claim(origin, side, answer.sureness, str(answer.level), answer.value)
    if answer.type == "taxonomy":
        return Claim(origin, side, answer.sureness, " > ".join(cast("tuple[str, ...]", answer.value)))
    return Claim(origin, side, answer.sureness)


def are_valid(claims: Mapping[str, Claim], names: Iterable[str]) -> bool:
    return not any(name in claims and claims[name].side == INVALID for name in names)


def side_of(value: object) -> Side:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or (isinstance(value, list) and not value):
        return "null"
    return "value"


def cell_for(claims: Mapping[str, Claim]) -> str:
    """Return JSON with each distinct source once, since the answers of a row mostly differ only in their wording."""
    sources, places = _sources_of(tuple([claim.origin for claim in claims.values()]))
    answers = {}
    for (name, claim), place in zip(claims.items(), places, strict=True):
        origin, side, sureness, option, mean = claim
        entry = [place, origin.wording, side, sureness]
        if option is not None:
            entry.append(option)
        if mean is not None:
            entry.append(mean)
        answers[name] = entry
    return f'{{"from":{sources},"answers":{_encode(answers)}}}'


def claims_in(cell: object) -> dict[str, Claim]:
    """Raise `ValueError` for anything but what `cell_for` gives."""
    try:
        data = json.loads(cell)  # type: ignore[arg-type]
        sources = [tuple(source.items()) for source in data["from"]]
        return {name: _claim(sources, *entry) for name, entry in data["answers"].items()}
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _claim(
    sources: list[Any], source: int, wording: str, side: Side, sureness: Any, option: Any = None, mean: Any = None
) -> Claim:
    is_sureness = sureness is None or (type(sureness) in (int, float) and 0 <= sureness <= 1)
    is_mean = mean is None or type(mean) in (int, float)
    is_option = isinstance(option, str | None)
    is_sound = side in _SIDES and is_sureness and is_mean and is_option
    if not is_sound:
        raise ValueError("an answer's entry is damaged")
    # A long table's rows share these texts, and do not each have a copy.
    side = cast(Side, sys.intern(side))
    return Claim(_origin_from(sources[source], wording), side, sureness, option and sys.intern(option), mean)


def _encode(data: object) -> str:
    """Write ASCII, which any file's encoding keeps."""
    return pydantic_core.to_json(data, ensure_ascii=True).decode()


@functools.lru_cache(maxsize=64)  # most rows of a table have the same
def _sources_of(origins: tuple[Origin, ...]) -> tuple[str, list[int]]:
    """Return the JSON of the distinct origins without their wordings, and each origin's place among those."""
    sources: dict[Origin, int] = {}
    places = []
    for origin in origins:
        source = origin._replace(wording="")
        places.append(sources.setdefault(source, len(sources)))
    written = []
    for source in sources:
        parts = source.to_dict()
        del parts["wording"]
        written.append(parts)
    return _encode(written), places


@functools.lru_cache(maxsize=1024)
def _origin_from(source: tuple[tuple[str, object], ...], wording: str) -> Origin:
    return Origin.from_dict(dict(source, wording=wording))
