"""The default response model: logistic regression on id crosses, plus a small slate network.

Clicks are conditionally independent given the slate. The network's forward pass uses only
operations that NumPy arrays and PyTorch tensors share, so it serves inference and training.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.response.families import FAMILIES
from slate_env.response.model import ResponseModel
from slate_env.response.terms import Terms

DIMENSIONS = 8
HIDDEN = 32


def logits(weights: Mapping[str, Any], items: Any, users: Any) -> Any:
    """The network's (B, k) logits, from (B, k, d) item and (B, 8) user embeddings or None."""
    rows, k, width = items.shape
    whole = items.sum(1) / k @ weights["from_slate"]
    if users is not None:
        whole = whole + users @ weights["from_user"]
    x = (items.reshape(-1, width) @ weights["from_item"]).reshape(rows, k, -1)
    x += whole[:, None]
    x += weights["positions"]
    return (x.clip(min=0).reshape(rows * k, -1) @ weights["out"]).reshape(rows, k)


def sigmoid(x: Array) -> Array:
    probs: Array = 1 / (1 + np.exp(-x.clip(-80, 80)))
    return probs


class ContextModel(ResponseModel):
    """Its weights hold the network, and the "cells" and "values" of each family of terms."""

    kind = "context"

    @property
    def slate_size(self) -> int:
        return len(self.weights["positions"])

    @property
    def floats_per_slate(self) -> int:
        return self.slate_size * HIDDEN

    @functools.cached_property
    def terms(self) -> dict[str, Terms]:
        sizes = int(self.weights["n_originals"]), self.slate_size, self.n_users
        if sizes[0] < 1:
            raise ValueError("the model has no items")
        return {
            name: Terms(name, *sizes, len(cells)).restore(cells, self.weights[f"{name}: values"])
            for name in FAMILIES
            if (cells := self.weights.get(f"{name}: cells")) is not None
        }

    @functools.cached_property
    def has_network(self) -> bool:
        return bool(self.weights["out"].any())

    @property
    def parts(self) -> list[str]:
        return [*self.terms, *["the network"] * self.has_network]

    def click_probs(self, slates: Ids, users: Ids) -> Array:
        if self.has_network:
            total = logits(self.weights, *self.embed(slates, users))
        else:
            total = np.zeros(slates.shape, np.float32)
        n_originals = int(self.weights["n_originals"])
        originals = slates % n_originals if n_originals < self.n_items else slates
        for terms in self.terms.values():
            terms.add_to(total, originals, users)
        return sigmoid(total)
