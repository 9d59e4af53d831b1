"""SGLang: it ignores fields that it does not know, and takes images as a list of bare base64."""

from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._protocol.request import Request


class SGLang(Dialect):
    _is_self_hosted = True

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "SGLang")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=[image.base64() for image in listed.labels])
