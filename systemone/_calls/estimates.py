"""What a request will probably use, from what the last ones like it did."""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from systemone._response.replies import Usage

_BYTES_A_TOKEN, _PROMPT_TOKENS, _ASSET_TOKENS = 3, 50, 1500
_GENEROUS_TOKENS = 16_384  # beyond a token for each byte
_SAMPLES = 16


class Size(NamedTuple):
    text: int  # bytes, without the assets
    assets: int
    whole: int


class Estimate(NamedTuple):
    input_tokens: int
    output_tokens: int
    cost: float | None  # if the provider reports one
    most_tokens: int  # that it may well use
    most_cost: float | None


class Estimates:
    """Those of one client. Only requests within twice each other's size, and with as many assets, are compared."""

    def __init__(self) -> None:
        self.priced: set[Hashable] = set()  # the models that have reported a cost
        self.unpriced: set[Hashable] = set()  # those that have answered, and never did
        self._samples: dict[Hashable, deque[tuple[int, Usage]]] = {}

    def learn(self, model: Hashable, size: Size, usage: Usage) -> None:
        if usage.cost is not None:
            self.priced.add(model)
            self.unpriced.discard(model)
        if usage.input_tokens is not None or usage.cost is not None:
            self._samples.setdefault(_kind(model, size), deque(maxlen=_SAMPLES)).append((size.whole, usage))

    def estimate(self, model: Hashable, size: Size) -> Estimate:
        """A sample is scaled up for a larger request, but never down, since much of a bill may be a fixed prompt."""
        guess = size.text // _BYTES_A_TOKEN + _PROMPT_TOKENS + size.assets * _ASSET_TOKENS
        samples = [
            (max(size.whole / whole, 1), usage) for whole, usage in list(self._samples.get(_kind(model, size), ()))
        ]
        if not samples:
            return Estimate(guess, 0, None, size.text + (1 + size.assets) * _GENEROUS_TOKENS, None)
        inputs = [guess if usage.input_tokens is None else scale * usage.input_tokens for scale, usage in samples]
        outputs = round(max(usage.output_tokens or 0 for _, usage in samples))
        costs = [scale * usage.cost for scale, usage in samples if usage.cost is not None]
        cost = sum(costs) / len(costs) if costs else None
        most = round(max(inputs)) + outputs
        return Estimate(round(sum(inputs) / len(inputs)), outputs, cost, most, max(costs, default=None))


def _kind(model: Hashable, size: Size) -> Hashable:
    return model, size.assets, size.whole.bit_length()
