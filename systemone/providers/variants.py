"""Dialects that differ from the standard in a detail or two."""

import hashlib
from typing import Any

import httpx

from systemone._json import JsonObject, dumps
from systemone.protocol.request import Request
from systemone.providers.dialect import Dialect, Payload, unsupported, write_json
from systemone.providers.images import list_images
from systemone.providers.repairs import restore_repeats
from systemone.questions.base import Question
from systemone.violations import Check


class Bkper(Dialect):
    """It serves Clairic, and is not known to restore the list items that Clairic drops."""

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        return restore_repeats(question, answer, check)


class TypeSafe(Dialect):
    """Assets go as multipart, and they and boxes need a header."""

    def encode(self, request: Request) -> Payload:
        payload = _multipart(request) if request.assets else write_json(request)
        if request.assets or any(question["type"] == "box" for question in request.questions.wire.values()):
            payload.headers["TypeSafe-Danger-Zone-Images"] = "true"
        return payload


def _multipart(request: Request) -> Payload:
    parts = {key: f"asset-{index}" for index, key in enumerate(request.assets)}
    payload = write_json(request, assets={key: {**request.assets[key].describe(), "part": parts[key]} for key in parts})
    files: list[Any] = [("request", (None, payload.body, "application/json"))]
    files += [(parts[key], (parts[key], asset.data, asset.media_type)) for key, asset in request.assets.items()]
    # From the content and not at random, so that equal requests are equal bytes.
    boundary = hashlib.sha256(payload.body + "".join(map(str, request.assets.values())).encode()).hexdigest()
    payload.headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
    payload.body = httpx.Request("POST", "/", headers=payload.headers, files=files).read()
    return payload


class Ollama(Dialect):
    """Images go in a list, as bare base64."""

    def encode(self, request: Request) -> Payload:
        _refuse_ignored("Ollama", reference_date=request.reference_date)
        request, questions, images = list_images(request)
        return write_json(request, dumps(questions) if images else None, images=[image.base64() for image in images])


class SGLang(Dialect):
    def encode(self, request: Request) -> Payload:
        _refuse_ignored("SGLang", assets=request.assets, reference_date=request.reference_date)
        return write_json(request)


def _refuse_ignored(server: str, **fields: object) -> None:
    for name, value in fields.items():
        if value:
            raise unsupported(name, f"{server} would ignore this. Leave it out, or use another provider.")
