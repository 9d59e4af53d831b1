"""Perplexity: the standard shape at a path of its own, with images as parts of the state."""

import dataclasses

from systemone._dialects.media import data_url, list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._protocol.request import Request


class Perplexity(Dialect):
    path = "/v1/decisions"

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "Perplexity")
        listed = list_assets(request)
        request = listed.request
        if listed.labels:
            images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in listed.labels]
            request = dataclasses.replace(request, state=[request.state, *images])
        return write_json(request, listed.questions_json)
