"""The most tokens that a request can use, which decides how many requests may be in flight near a cap.

It comes from the request and its model alone, so no order of requests can mislead it. No tokeniser gives more than a
token for a byte.
"""

import math

from systemone._content.assets import Asset
from systemone._content.pillow import sides_of
from systemone._dialects.models import Billing
from systemone._json import dumps
from systemone._protocol.request import Request

# What a server adds: its prompt, and for each question the prompt around it and its answer. Recordings of the known
# models show up to about 500 tokens for a request, and 180 for a question.
_KNOWN_PROMPT = 1024
_KNOWN_QUESTION = 256
_UNKNOWN_PROMPT = 4096
_UNKNOWN_QUESTION = 2048

_PATCH = 28  # pixels; the side of the smallest square for which a known model counts a token
_TOKENS_A_PATCH = 1.25
_LEAST_FOR_AN_IMAGE = 2304  # some models give an image of any size a fixed share, of up to 2,240 tokens
_IMAGE_OF_UNKNOWN_SIZE = 40_000  # OpenAI's largest has 36,000
_LEAST_FOR_AN_UNKNOWN_ASSET = 16_384  # for a file, or for an image on a model that is not known


def most_tokens(request: Request, billing: Billing | None) -> int:
    questions = request.asked.questions.values()
    question_bytes = len(request.asked.json.encode())
    state = _state_tokens(request, is_known=billing is not None)
    if billing is not None:
        passes = min(len(questions), billing.most_passes)
        one_pass = int(min(state, billing.longest_pass))
        return _KNOWN_PROMPT + question_bytes + len(questions) * _KNOWN_QUESTION + passes * one_pass
    # Some servers read the state again for each question, and an extraction may write all of it out.
    passes = 1 + len(questions) + sum(question.family == "extraction" for question in questions)
    return _UNKNOWN_PROMPT + question_bytes + len(questions) * _UNKNOWN_QUESTION + passes * state


def _state_tokens(request: Request, is_known: bool) -> int:
    state = dumps([request.state, request.extra_body])
    tokens = len(state.encode())
    for placeholder, asset in request.assets.items():
        written = dumps(placeholder)[1:-1]
        mentions = state.count(written) + request.asked.json.count(written)
        tokens += max(mentions, 1) * _asset_tokens(asset, is_known)  # Jev bills an image again at each mention
    return tokens


def _asset_tokens(asset: Asset, is_known: bool) -> int:
    if not asset.is_image:
        return _LEAST_FOR_AN_UNKNOWN_ASSET + len(asset.data)
    sides = sides_of(asset.data)
    if sides is None:
        return _IMAGE_OF_UNKNOWN_SIZE
    patches = math.prod(math.ceil(side / _PATCH) for side in sides)
    least = _LEAST_FOR_AN_IMAGE if is_known else _LEAST_FOR_AN_UNKNOWN_ASSET
    return max(math.ceil(_TOKENS_A_PATCH * patches), least)
