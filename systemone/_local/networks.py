"""The forward passes of DeBERTa-v3 and RoBERTa in numpy, which spares users several gigabytes of torch."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def softmax(x: Array) -> Array:
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    result: Array = exponentials / exponentials.sum(-1, keepdims=True)
    return result


def _gelu(x: Array) -> Array:
    # numpy has no erf. This is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7.
    size = np.abs(x)
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * size)
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    result: Array = np.maximum(x, 0) - 0.5 * size * series * np.exp(-0.5 * x * x)
    return result


class _Encoder:
    def __init__(self, config: dict[str, Any], weights: dict[str, Array]) -> None:
        self.config = config
        self._weights: dict[str, Array] = {}
        for name, value in weights.items():
            if name.startswith(("deberta.", "roberta.")):
                name = name.partition(".")[2]
            self._weights[name] = value.astype(np.float32, copy=False)

    def _linear(self, x: Array, name: str) -> Array:
        result: Array = x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _norm(self, x: Array, name: str) -> Array:
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        result: Array = scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        return result

    def _heads(self, x: Array, name: str) -> Array:
        """Project, and split into (head, token, feature)."""
        return self._linear(x, name).reshape(len(x), self.config["num_attention_heads"], -1).transpose(1, 0, 2)

    def _attention(self, x: Array, name: str) -> tuple[Array, Array]:
        """Return a layer's attention scores and values."""
        raise NotImplementedError

    def _layers(self, x: Array) -> Array:
        for index in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            scores, values = self._attention(x, f"{layer}.attention.self")
            mixed = (softmax(scores) @ values).transpose(1, 0, 2).reshape(x.shape)
            x = self._norm(x + self._linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
            wide = _gelu(self._linear(x, f"{layer}.intermediate.dense"))
            x = self._norm(x + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x


class RobertaSpans(_Encoder):
    """Gives each token's logits for being the start and the end of the answer."""

    def __call__(self, ids: list[int]) -> Array:
        positions = np.arange(len(ids)) + self.config["pad_token_id"] + 1
        x = sum(
            self._weights[f"embeddings.{kind}_embeddings.weight"][index]
            for kind, index in (("word", np.array(ids)), ("position", positions), ("token_type", np.array([0])))
        )
        return self._linear(self._layers(self._norm(np.asarray(x), "embeddings")), "qa_outputs").T

    def _attention(self, x: Array, name: str) -> tuple[Array, Array]:
        query, key, value = (self._heads(x, f"{name}.{part}") for part in ("query", "key", "value"))
        return query @ key.transpose(0, 2, 1) / math.sqrt(query.shape[-1]), value


class DebertaClassifier(_Encoder):
    """Gives the logits of a sequence's classes."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Array]) -> None:
        super().__init__(config, weights)
        relative = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder")
        self._positions: dict[str, Array] = {}  # the same for every input
        for index in range(config["num_hidden_layers"]):
            for part in ("query", "key"):
                name = f"encoder.layer.{index}.attention.self.{part}_proj"
                self._positions[name] = self._heads(relative, name)
        self._buckets = _distance_buckets(config["max_position_embeddings"], config["position_buckets"])

    def __call__(self, ids: list[int]) -> Array:
        x = self._layers(self._norm(self._weights["embeddings.word_embeddings.weight"][ids], "embeddings"))
        return self._linear(_gelu(self._linear(x[0], "pooler.dense")), "classifier")

    def _attention(self, x: Array, name: str) -> tuple[Array, Array]:
        query, key, value = (self._heads(x, f"{name}.{part}_proj") for part in ("query", "key", "value"))
        rows = np.arange(len(x))[:, None]
        buckets = self._buckets[: len(x), : len(x)]
        to_position = (query @ self._positions[f"{name}.key_proj"].transpose(0, 2, 1))[:, rows, buckets]
        from_position = (key @ self._positions[f"{name}.query_proj"].transpose(0, 2, 1))[:, rows.T, buckets]
        scores = query @ key.transpose(0, 2, 1) + to_position + from_position
        return scores / math.sqrt(3 * query.shape[-1]), value  # 3, for the three terms of the sum


def _distance_buckets(length: int, count: int) -> Array:
    """Index each pair of positions by its distance: exactly when near, and logarithmically when far."""
    distance = np.arange(length)[:, None] - np.arange(length)
    near = count // 2
    log_distance = np.log(np.maximum(np.abs(distance), near) / near)
    log_longest = math.log((length - 1) / near)
    far = np.ceil(log_distance / log_longest * (near - 1)) + near
    buckets = np.where(np.abs(distance) <= near, distance, np.sign(distance) * far)
    result: Array = np.clip(buckets.astype(int) + count, 0, 2 * count - 1)
    return result
