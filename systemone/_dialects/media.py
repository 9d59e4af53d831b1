"""For servers that take lists of images and files beside the state, in place of `assets`."""

import dataclasses
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from systemone._content.assets import Asset
from systemone._dialects.writing import unsupported
from systemone._json import JsonObject, dumps, map_strings
from systemone._protocol.request import Request


@dataclass(slots=True, eq=False, repr=False)
class Listed:
    """A request in which each placeholder has become a label, such as `[image 1]`."""

    request: Request
    questions: dict[str, JsonObject]
    labels: dict[Asset, str]  # in the order of their numbers

    @property
    def questions_json(self) -> str:
        if self.labels:
            return dumps(self.questions)
        return self.request.asked.json

    def of_kind(self, kind: str) -> list[Asset]:
        return [asset for asset in self.labels if kind_of(asset) == kind]

    def data_urls(self, kind: str) -> list[str]:
        return [data_url(asset) for asset in self.of_kind(kind)]


def kind_of(asset: Asset) -> str:
    """Return `image`, `document` for a PDF, `audio`, `video` or `file`."""
    if asset.is_image:
        return "image"
    if asset.media_type == "application/pdf":
        return "document"
    family = asset.media_type.partition("/")[0]
    return family if family in ("audio", "video") else "file"


def data_url(asset: Asset) -> str:
    """Return an image or a file as a `data:` URL."""
    return f"data:{asset.media_type};base64,{asset.base64()}"


def refuse_other_kinds(request: Request, kinds: Collection[str]) -> None:
    for placeholder, asset in request.assets.items():
        if kind_of(asset) not in kinds:
            reason = (
                f"{request.model} on this provider takes only the kinds {', '.join(kinds)}, not {asset.media_type}."
            )
            raise unsupported(f"assets.{placeholder}", reason)


def list_assets(request: Request, kinds: Collection[str] = ("image",)) -> Listed:
    """Number a request's assets within their kinds, in the order that they are first mentioned."""
    if not request.assets:
        return Listed(request, request.questions, {})
    refuse_other_kinds(request, kinds)
    labels: dict[Asset, str] = {}
    counts = dict.fromkeys(kinds, 0)

    def label(asset: Asset) -> str:
        if asset not in labels:
            kind = kind_of(asset)
            counts[kind] += 1
            labels[asset] = f"[{kind} {counts[kind]}]"
        return labels[asset]

    # The longest come first, since one placeholder may be the start of another.
    longest_first = sorted(request.assets, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)))

    def labelled(content: Any) -> Any:
        return map_strings(content, lambda text: pattern.sub(lambda match: label(request.assets[match[0]]), text))

    state = labelled(request.state)
    questions = {name: _labelled_question(wire, labelled) for name, wire in request.questions.items()}
    for asset in request.assets.values():
        label(asset)
    return Listed(dataclasses.replace(request, state=state), questions, labels)


def _labelled_question(wire: JsonObject, labelled: Callable[[Any], Any]) -> JsonObject:
    wire = dict(wire)
    if "instructions" in wire:
        wire["instructions"] = labelled(wire["instructions"])
    if isinstance(wire.get("criteria"), dict):  # its keys are options, which the answer must repeat
        wire["criteria"] = {option: labelled(text) for option, text in wire["criteria"].items()}
    elif "criteria" in wire:
        wire["criteria"] = labelled(wire["criteria"])
    if wire["type"] == "records":
        wire["fields"] = {name: _labelled_question(field, labelled) for name, field in wire["fields"].items()}
    return wire
