"""TypeSafe: assets go as multipart, and they and boxes need a header."""

import hashlib
from typing import Any

import httpx

from systemone._dialects.models import facts_of
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, write_json
from systemone._protocol.request import Request


class TypeSafe(Dialect):
    dates_decisions = False

    def encode(self, request: Request) -> Payload:
        if request.assets:
            payload = _multipart(request)
        else:
            payload = write_json(request)
        return with_images_header(payload, request)


def is_jev(model: str) -> bool:
    return facts_of(model).family == "jev"


def with_images_header(payload: Payload, request: Request) -> Payload:
    if request.assets or any(question["type"] == "box" for question in request.questions.values()):
        payload.headers["TypeSafe-Danger-Zone-Images"] = "true"
    return payload


def _multipart(request: Request) -> Payload:
    parts = {key: f"asset-{index}" for index, key in enumerate(request.assets)}
    assets = {key: {**asset.describe(), "part": parts[key]} for key, asset in request.assets.items()}
    payload = write_json(request, assets=assets)
    files: list[Any] = [("request", (None, payload.body, "application/json"))]
    files += [(parts[key], (parts[key], asset.data, asset.media_type)) for key, asset in request.assets.items()]
    # The boundary comes from the content and not at random, so that equal requests are equal bytes.
    placeholders = "".join(map(str, request.assets.values()))
    boundary = hashlib.sha256(payload.body + placeholders.encode()).hexdigest()
    payload.headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
    payload.body = httpx.Request("POST", "/", headers=payload.headers, files=files).read()
    return payload
