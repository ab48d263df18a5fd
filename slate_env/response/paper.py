"""The List-CVAE paper's response model: an MLP on a slate, with a softmax over 2^k responses.

The forward pass uses only operations that NumPy arrays and PyTorch tensors share, so it serves
inference and training.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from slate_env import streams as random
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import kernel
from slate_env.response.model import ResponseModel

ITEM_DIMENSIONS = 8
USER_DIMENSIONS = 16
HIDDEN = 128
MAX_SLATE_SIZE = 14  # 16,384 responses


def logits(weights: Mapping[str, Any], items: Any, users: Any) -> Any:
    """(B, 2^k) logits from (B, k, 8) embeddings of items, and (B, 16) of users or None."""
    x = items.reshape(-1, len(weights["from_items"])) @ weights["from_items"] + weights["bias_1"]
    if users is not None:
        x = x + users @ weights["from_user"]
    x = x.clip(min=0) @ weights["hidden"] + weights["bias_2"]
    return x.clip(min=0) @ weights["out"] + weights["bias_out"]


def unit(vectors: Any) -> Any:
    return vectors * (vectors * vectors).sum(-1)[..., None] ** -0.5


def responses(slate_size: int) -> Array:
    """(2^k, k): the clicks that each output stands for. Position i is bit i of its number."""
    if slate_size > MAX_SLATE_SIZE:
        raise ValueError(
            "the paper's model has an output for each of the 2^k responses, so slate_size must be "
            f"{MAX_SLATE_SIZE} or less, got {slate_size}"
        )
    return (np.arange(2**slate_size)[:, None] >> np.arange(slate_size) & 1).astype(np.float32)


class PaperModel(ResponseModel):
    """Its embeddings have unit length. The clicks of a slate are one draw from its softmax."""

    kind = "paper"

    @property
    def slate_size(self) -> int:
        return len(self.weights["from_items"]) // ITEM_DIMENSIONS

    @property
    def floats_per_slate(self) -> int:
        return max(len(self._responses), HIDDEN)

    @functools.cached_property
    def _responses(self) -> Array:
        return responses(self.slate_size)

    def response_weights(self, slates: Ids, users: Ids) -> Array:
        """(B, 2^k) unnormalised probabilities of each response."""
        scores = logits(self.weights, *self.embed(slates, users))
        scores -= scores.max(axis=1, keepdims=True)
        weights: Array = np.exp(scores, out=scores)
        return weights

    def click_probs(self, slates: Ids, users: Ids) -> Array:
        weights = self.response_weights(slates, users)
        probs: Array = weights @ self._responses / weights.sum(axis=1, keepdims=True)
        return probs.clip(max=1)

    def draw_clicks(self, slates: Ids, users: Ids, streams: random.Streams) -> Bools:
        weights = self.response_weights(slates, users)
        return _draw(weights, random.uniforms(streams, 1), slates.shape[1])


@kernel
def _draw(weights: Array, uniforms: Floats, k: int) -> Bools:
    """(B, k) clicks, by inverse-transform sampling of one response for each row."""
    clicks, cumulative = np.empty((len(weights), k), np.bool_), np.empty(weights.shape[1])
    for row in range(len(weights)):
        total, number = 0.0, 0
        for response in range(len(cumulative)):
            cumulative[response] = total = total + weights[row, response]
        for bound in cumulative:
            number += bound <= uniforms[row, 0] * total
        for position in range(k):
            clicks[row, position] = number >> position & 1
    return clicks
