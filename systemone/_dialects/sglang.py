"""SGLang: it ignores fields that it does not know."""

from systemone._dialects.clef import clef_limits
from systemone._dialects.standard import Dialect, Payload, refuse_date, unsupported, write_json
from systemone._protocol.limits import NO_LIMITS, Limits
from systemone._protocol.request import Request


class SGLang(Dialect):
    def encode(self, request: Request) -> Payload:
        refuse_date(request, "SGLang")
        if request.assets:
            raise unsupported("assets", "SGLang would ignore them. Leave them out, or use another provider.")
        return write_json(request)

    def limits(self, model: str) -> Limits:
        # It cuts Clef's prompt to its `max_length`, which is this unless the server was told otherwise.
        return NO_LIMITS if clef_limits(model) is NO_LIMITS else Limits(context=16_384)
