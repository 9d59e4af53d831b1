"""Finds what was charged, which each gateway reports in a place of its own."""

import contextlib
from collections.abc import Mapping
from typing import Any

from systemone._json import JsonObject

_COST_DECIMALS = 12


def with_whole_cost(reply: JsonObject, headers: Mapping[str, str]) -> JsonObject:
    """Return a reply whose `usage.cost` is all that was charged, where that is said."""
    usage = reply.get("usage")
    if not isinstance(usage, dict):
        return reply
    said: list[Any] = []
    if usage.get("is_byok") is True:  # OpenRouter's own cost is then only its fee
        said = [usage.get("cost"), _at(usage, "cost_details", "upstream_inference_cost")]
        reply = {**reply, "usage": {name: value for name, value in usage.items() if name != "cost"}}
    elif (litellm_cost := headers.get("x-litellm-response-cost")) is not None:
        said = [litellm_cost]
    elif "provider_metadata" in reply:
        said = [_vercels_cost(_at(reply, "provider_metadata", "gateway"))]
    if said:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            cost = round(sum(map(float, said)), _COST_DECIMALS)
            return {**reply, "usage": {**usage, "cost": cost}}
    return reply


def _vercels_cost(gateway: Any) -> Any:
    """With the user's own vendor key, Vercel charges nothing, and the vendor's bill is the market's price."""
    cost = _at(gateway, "cost")
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if float(cost) == 0:
            return _at(gateway, "marketCost") or cost
    return cost


def _at(data: Any, *path: str) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data
