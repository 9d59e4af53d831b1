"""SGLang: it ignores fields that it does not know, and takes images as a list of bare base64."""

from systemone._dialects.clef import clef_limits
from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect, Payload, refuse_date, write_json
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.request import Request


class SGLang(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "SGLang")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=[image.base64() for image in listed.labels])

    def limits(self, model: str) -> Limits:
        # It cuts Clef's prompt to its `max_length`, which is this unless the server was told otherwise.
        return NO_LIMITS if clef_limits(model) is NO_LIMITS else Limits(context=16_384)
