"""What a request will probably use, by earlier replies. That is counted where its usage never becomes known."""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from systemone._budgets.bound import most_tokens
from systemone._dialects.models import Billing
from systemone._json import dumps
from systemone._protocol.request import Request
from systemone._response.replies import Usage

# Until there is a reply to go by.
_BYTES_A_TOKEN = 3
_PROMPT_TOKENS = 50
_ASSET_TOKENS = 1500

_SAMPLES = 16  # the latest replies to requests of one kind, on which an estimate rests


class Size(NamedTuple):
    """How large a request is, in each of the ways that bear on its usage."""

    text: int  # bytes, without the assets
    assets: int
    whole: int  # bytes
    questions: int
    most_tokens: int


def size_of(request: Request, body: bytes, billing: Billing | None) -> Size:
    assets = set(request.assets.values())
    text = len(body)
    if assets:
        text = len(dumps([request.state, request.extra_body]).encode()) + len(request.asked.json.encode())
    return Size(text, len(assets), len(body), len(request.asked.questions), most_tokens(request, billing))


class UsageBound(NamedTuple):
    """The tokens and the cost that a request is expected to use."""

    input_tokens: int
    output_tokens: int
    cost: float | None  # if the provider reports one


class Estimates:
    """Estimates a request's usage from one client's earlier replies.

    Requests are compared if they are within twice each other's size, and alike in shape.
    """

    def __init__(self) -> None:
        self.dearest_token: dict[Hashable, float] = {}  # by model, for those that have reported a cost
        self._samples: dict[Hashable, deque[tuple[int, Usage]]] = {}

    def learn(self, model: Hashable, size: Size, usage: Usage) -> None:
        if usage.cost is not None:
            input_tokens = usage.input_tokens or _guess(size)
            cost_of_a_token = usage.cost / input_tokens
            self.dearest_token[model] = max(cost_of_a_token, self.dearest_token.get(model, 0.0))
        if usage.input_tokens is not None or usage.cost is not None:
            samples = self._samples.setdefault(_kind(model, size), deque(maxlen=_SAMPLES))
            samples.append((size.whole, usage))

    def estimate(self, model: Hashable, size: Size) -> UsageBound:
        samples = list(self._samples.get(_kind(model, size), ()))
        if not samples:
            return UsageBound(_guess(size), 0, None)
        inputs: list[float] = []
        costs: list[float] = []
        for whole, usage in samples:
            scale = max(size.whole / whole, 1)  # never down, since much of a bill may be a fixed prompt
            if usage.input_tokens is None:
                inputs.append(_guess(size))
            else:
                inputs.append(scale * usage.input_tokens)
            if usage.cost is not None:
                costs.append(scale * usage.cost)
        outputs = max(usage.output_tokens or 0 for _, usage in samples)
        cost = sum(costs) / len(costs) if costs else None
        return UsageBound(round(sum(inputs) / len(inputs)), outputs, cost)


def _guess(size: Size) -> int:
    return size.text // _BYTES_A_TOKEN + _PROMPT_TOKENS + size.assets * _ASSET_TOKENS


def _kind(model: Hashable, size: Size) -> Hashable:
    return model, size.assets, size.questions.bit_length(), size.whole.bit_length()
