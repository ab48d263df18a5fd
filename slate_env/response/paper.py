"""The List-CVAE paper's response model: a slate's embeddings in, a softmax over 2^k responses.

The forward pass uses only what NumPy arrays and PyTorch tensors share, so it serves both.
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

    def odds(self, slates: Ids, users: Ids) -> Array:
        """(B, 2^k) chances of each response, each row but for a factor."""
        scores = logits(self.weights, *self.embed(slates, users))
        scores -= scores.max(axis=1, keepdims=True)
        odds: Array = np.exp(scores, out=scores)
        return odds

    def click_probs(self, slates: Ids, users: Ids) -> Array:
        odds = self.odds(slates, users)
        chances: Array = odds @ self._responses / odds.sum(axis=1, keepdims=True)
        return chances.clip(max=1)

    def draw_clicks(self, slates: Ids, users: Ids, streams: random.Streams) -> Bools:
        return _draw(self.odds(slates, users), random.uniforms(streams, 1), slates.shape[1])


@kernel
def _draw(odds: Array, lots: Floats, k: int) -> Bools:
    """The clicks of the first response at which the summed odds pass each row's lot."""
    clicks, edges = np.empty((len(odds), k), np.bool_), np.empty(odds.shape[1])
    for row in range(len(odds)):
        total, number = 0.0, 0
        for response in range(len(edges)):
            edges[response] = total = total + odds[row, response]
        for edge in edges:
            number += edge <= lots[row, 0] * total
        for position in range(k):
            clicks[row, position] = number >> position & 1
    return clicks
