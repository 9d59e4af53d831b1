"""llama.cpp: it ignores `assets` and `reference_date` without a word, and takes images as a list of data URLs."""

from systemone._content.image_limits import ImageLimits
from systemone._dialects.media import list_assets
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, refuse_date, write_json
from systemone._protocol.request import Request


class LlamaCpp(Dialect):
    _is_self_hosted = True

    def _image_limits(self, model: str) -> ImageLimits:
        return ImageLimits(takes_webp=False, most_images=8)  # it reads WebP only if it was built with ffmpeg

    def encode(self, request: Request) -> Payload:
        refuse_date(request, "llama.cpp")
        listed = list_assets(request)
        return write_json(listed.request, listed.questions_json, images=listed.data_urls("image"))
