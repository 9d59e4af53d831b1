"""Where an answer came from: all that changes what its sureness means.

Thresholds are fitted for one origin, and vouch for no other. So the origin goes wherever its answer goes: into a stored
record, served JSON and a table's cells. docs/formats.md has its JSON, which later releases must keep reading.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from systemone._json import JsonObject


class Origin(NamedTuple):
    """A part is `None` if it is not known, because a release before 0.4.0 did not keep it."""

    provider: str | None = None
    model: str | None = None  # as the server named it, or else as it was asked for
    unnamed: bool | None = False  # whether the server named none
    behind: str | None = ""  # the model that a gateway says is behind that name
    helpers: str | None = ""  # other models that gave parts of the answer
    wording: str | None = ""  # the question's fingerprint
    variant: str | None = ""  # what changes how the question is asked, though its definition does not show it
    pack: int | None = 0
    truncated: bool | None = False
    windows: str | None = ""  # their size and overlap
    escalation: str | None = ""  # what selected the answer, since that decides which rows a model sees

    @classmethod
    def from_older_release(cls, **known: Any) -> "Origin":
        """Return an origin of which only these parts are known. Older releases kept only a model that was named."""
        parts = dict.fromkeys(cls._fields) | known
        parts["unnamed"] = known["model"] is None
        return cls(**parts)

    @classmethod
    def from_dict(cls, data: object) -> "Origin":
        """Raise `ValueError` for anything but what `to_dict` gives."""
        if not isinstance(data, Mapping):
            raise ValueError("an origin must be an object")
        for name, part in data.items():
            if name not in cls._fields:
                raise ValueError(f"an origin has no part {name!r}, so it may need a newer systemone-sdk")
            if part is not None and type(part) is not _TYPES.get(name, str):
                raise ValueError(f"an origin's {name} is of the wrong type")
        if not data.keys() >= _ALWAYS_WRITTEN:
            raise ValueError("an origin must have a provider, a model and a wording")
        return cls(**data)

    def to_dict(self) -> JsonObject:
        """Leave out the parts that do not apply."""
        parts = zip(self._fields, self, _USUAL, strict=True)
        return {name: part for name, part, usual in parts if part != usual or name in _ALWAYS_WRITTEN}

    def differences_from(self, other: "Origin") -> list[str]:
        """Return the names of the parts that differ. This alone judges whether one origin may stand for another."""
        names = []
        for name, ours, theirs in zip(self._fields, self, other, strict=True):
            are_both_known = ours is not None and theirs is not None
            if are_both_known and ours != theirs:
                names.append(name)
        # Thresholds from 0.3.0 have the provider and the model as one text, and either may have a slash of its own.
        if names and f"{self.provider}/{self.model}" == f"{other.provider}/{other.model}":
            return [name for name in names if name not in ("provider", "model")]
        return names

    def with_help_from(self, parts: Iterable["Origin"]) -> "Origin":
        """Return the origin of an answer that was put together from several requests."""
        origins = {self, *parts}
        helpers = {part._who for part in origins} - {self._who}
        escalations = set()
        for part in origins:
            if part.helpers:
                helpers.update(part.helpers.split(" + "))
            if part.escalation:
                escalations.add(part.escalation)
        return self._replace(
            helpers=" + ".join(sorted(helpers)),
            truncated=any(part.truncated for part in origins),
            escalation=" + ".join(sorted(escalations)),
        )

    def selected(self, how: str) -> "Origin":
        """Return it after one more escalation."""
        if self.escalation:
            how = f"{self.escalation}, then {how}"
        return self._replace(escalation=how)

    @property
    def answered_by(self) -> str:
        """What a table's `answered_by` column says."""
        words = [f"{self.provider}/{self.model or 'unknown'}"]
        if self.pack:
            words.append(f"(pack={self.pack})")
        if self.truncated:
            words.append("(truncated)")
        return " ".join(words)

    @property
    def _who(self) -> str:
        who = f"{self.provider}/{self.model}"
        return f"{who} ({self.behind})" if self.behind else who

    def __str__(self) -> str:
        """Describe it to a person, to whom the fingerprint would say nothing."""
        words = [self.answered_by]
        if self.behind:
            words.append(f"(really {self.behind})")
        if self.helpers:
            words.append(f"(with {self.helpers})")
        if self.windows:
            words.append(f"(windows of {self.windows})")
        if self.escalation:
            words.append(f"({self.escalation})")
        return " ".join(words)


_USUAL = Origin()
_TYPES = {"pack": int, "truncated": bool, "unnamed": bool}
_ALWAYS_WRITTEN = {"provider", "model", "wording"}
