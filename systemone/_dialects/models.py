"""What is true of a model on every host that serves it."""

import functools
import math
import re
from typing import NamedTuple

from systemone._content.image_limits import ImageLimits
from systemone._protocol.limits import NO_LIMITS, Limits

_MIB = 2**20
ANY_IMAGE = ImageLimits()
_JEV_IMAGES = ImageLimits(
    least_side=280, most_side=1568, most_bytes=16 * _MIB, takes_webp=False, longest_body=32 * _MIB
)
# Workers AI is behind every hosted Clef and Clairic.
_WORKERS_IMAGES = ImageLimits(most_pixels=16_000_000, most_bytes=4 * _MIB, most_images=4, most_bytes_in_all=8 * _MIB)
_CLEF_IMAGES = _WORKERS_IMAGES._replace(longest_body=4 * 65_536)  # it takes four characters of base64 for a token


class Billing(NamedTuple):
    """How often a model is billed for the state of one request."""

    most_passes: int = 1  # there are never more than the request has questions
    longest_pass: float = math.inf  # in tokens; it cuts or refuses a longer state


_ONCE = Billing()


class ModelFacts(NamedTuple):
    family: str = ""
    limits: Limits = NO_LIMITS
    names: re.Pattern[str] | None = None  # that it takes for questions
    longest_option: int | None = None  # in characters
    other_cuts: tuple[int, ...] = ()  # token counts, beside `limits.context`, at which it has cut a state in silence
    images: ImageLimits = ANY_IMAGE
    billing: Billing | None = None  # if it is known

    @property
    def may_read_only_the_start(self) -> bool:
        """Whether some hosts cut its state in silence, at a length that they do not state."""
        return self.family == "clef"


_CLEF_NAMES = re.compile(r"[A-Za-z0-9_.-]{1,100}")
CLAIRIC_NAMES = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
GEMINI = ModelFacts(
    "gemini", Limits(questions=1000, options=255), re.compile(r"[A-Za-z0-9_-]{1,64}"), 128, billing=_ONCE
)
SELF_HOSTED_CLEF_CUT = 16_384  # what vLLM and SGLang allow it, unless they are told otherwise

_CLEF = ModelFacts(
    "clef",
    Limits(questions=64, options=255, context=65_536),
    _CLEF_NAMES,
    images=_CLEF_IMAGES,
    billing=Billing(1, 65_536),
)
_HOST_PREFIXES = re.compile(r"^(system-ai-|databricks-|typesafe(ai)?-|cloudflare-)+")

# A model is known by how its name starts. The first entry that fits counts.
_FACTS = {
    "clef-flash": _CLEF._replace(limits=Limits(questions=64, options=255, context=24_576)),
    "clef-omni": _CLEF._replace(
        limits=Limits(questions=64, options=255, context=64_000), other_cuts=(65_536,), images=_WORKERS_IMAGES
    ),
    "clef": _CLEF,
    "clairic": ModelFacts("clairic", names=CLAIRIC_NAMES, images=_WORKERS_IMAGES, billing=Billing(4, 65_536)),
    "jev": ModelFacts("jev", Limits(options=255), images=_JEV_IMAGES, billing=_ONCE),
    "gemini-decision-1": GEMINI._replace(billing=Billing(1, 262_144)),
    "gemini": GEMINI,
    "gpt-6-luna": ModelFacts(
        "luna", Limits(questions=400, options=255), images=ImageLimits(most_tiles=30_000), billing=_ONCE
    ),
    "pplx-decider": ModelFacts("pplx", Limits(questions=128), images=ImageLimits(most_tiles=2048, most_images=8)),
    "tev1": ModelFacts("tev", Limits(options=24)),
}
_UNKNOWN = ModelFacts()


@functools.lru_cache(maxsize=256)
def facts_of(model: str) -> ModelFacts:
    """Recognise a model under any host's name for it, such as `Cloudflare/Clef-27B` or `tev1:4b`."""
    without_owner = model.lower().rpartition("/")[2]
    # Each word of the name is made to end in a dash, so that only whole words match.
    name = re.sub(r"[:_.@]", "-", without_owner) + "-"
    name = _HOST_PREFIXES.sub("", name)
    for start, facts in _FACTS.items():
        if name.startswith(start + "-"):
            return facts
    return _UNKNOWN
