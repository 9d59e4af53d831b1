"""For servers that take a list of `images` in place of `assets`."""

import dataclasses
import re
from typing import Any

from systemone._content.assets import Asset
from systemone._dialects.standard import unsupported
from systemone._json import JsonObject, map_strings
from systemone._protocol.request import Request


def list_images(request: Request) -> tuple[Request, JsonObject, list[Asset]]:
    """Return the request and its wire questions, with placeholders as `[image 1]` and so on, and those images."""
    if not request.assets:
        return request, request.questions, []
    for placeholder, asset in request.assets.items():
        if not asset.is_image:
            raise unsupported(f"assets.{placeholder}", f"this provider takes only images, not {asset.media_type}.")
    pattern = re.compile("|".join(map(re.escape, sorted(request.assets, key=len, reverse=True))))
    numbers: dict[Asset, int] = {}

    def label(match: re.Match[str]) -> str:
        return f"[image {numbers.setdefault(request.assets[match[0]], len(numbers) + 1)}]"

    def labelled(content: Any) -> Any:
        return map_strings(content, lambda text: pattern.sub(label, text))

    state = labelled(request.state)
    questions = {}
    for name, wire in request.questions.items():
        questions[name] = wire = dict(wire)
        if "instructions" in wire:
            wire["instructions"] = labelled(wire["instructions"])
        if isinstance(wire.get("criteria"), dict):  # its keys are labels, which the answer must repeat
            wire["criteria"] = {key: labelled(text) for key, text in wire["criteria"].items()}
        elif "criteria" in wire:
            wire["criteria"] = labelled(wire["criteria"])
    images = list(dict.fromkeys([*numbers, *request.assets.values()]))
    return dataclasses.replace(request, state=state), questions, images


def data_url(asset: Asset) -> str:
    return f"data:{asset.media_type};base64,{asset.base64()}"
