"""Clef, Cloudflare's decision model, which Bkper and SGLang serve too."""

import re

from systemone._protocol.limits import NO_LIMITS, Limits

WINDOW = 65_536
NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")

# Clef cuts a long state to its window, and sets no flag.
_LIMITS = {
    "clef": Limits(questions=64, options=255, context=WINDOW),
    "clef-flash": Limits(questions=64, options=255, context=24_576),
    "clef-omni": Limits(questions=64, options=255, context=64_000),
}


def clef_limits(model: str) -> Limits:
    """Return the limits of a Clef model, under a name such as `clef-flash` or `Cloudflare/clef-27b`."""
    words = model.lower().rpartition("/")[2].split("-")
    if words[0] != "clef":
        return NO_LIMITS
    return _LIMITS.get("-".join(words[:2]), _LIMITS["clef"])
