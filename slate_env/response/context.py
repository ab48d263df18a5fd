"""The default response model: a click model over scores, which are sums of terms by id and a small
network on the slate.

The network's forward pass uses only operations that NumPy arrays and PyTorch tensors share, so it
serves inference and training.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from slate_env import streams as random
from slate_env.click_models.base import ClickModel
from slate_env.click_models.registry import CLICK_MODELS
from slate_env.numerics.arrays import Array, Bools, Ids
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
    """Its weights hold the network, and the "cells" and "values" of each family of terms.

    Unless clicks are independent, they also hold the "click model"'s parameters, and for "dbn" each
    original item's "satisfaction".
    """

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

    @functools.cached_property
    def clicking(self) -> ClickModel | None:
        """None where each score is the logit of an independent click."""
        if self.click_model in (None, "independent"):
            return None
        return CLICK_MODELS[self.click_model](self.weights["click model"])

    @property
    def as_click_model(self) -> ClickModel:
        return self.clicking or CLICK_MODELS["independent"](np.zeros(self.slate_size))

    def scores(self, slates: Ids, users: Ids) -> Array:
        """(B, k): the logits of the items' attraction."""
        total = (
            self._network(*self.embed(slates, users))
            if self.has_network
            else np.zeros(slates.shape, np.float32)
        )
        originals = self._originals(slates)
        for terms in self.terms.values():
            terms.add_to(total, originals, users)
        return total

    def scores_with_strangers(self, slates: Ids, users: Ids) -> tuple[Array, Array | None]:
        """Scores and satisfaction, where an item or user of -1 has no effects of their own."""
        total, known = np.zeros(slates.shape, np.float32), users >= 0
        if self.has_network:
            items, who = self.embed(slates, users)
            total = self._network(
                items * (slates >= 0)[..., None], None if who is None else who * known[:, None]
            )
        for terms in self.terms.values():
            own = np.zeros_like(total)
            of_items = {"item", "other item"} & {*terms.family.fields} or terms.family.others
            terms.add_to(own, slates if of_items else slates.clip(min=0), users.clip(min=0))
            total += own * known[:, None] if terms.family.personal else own
        satisfaction = self._satisfaction(slates)
        return total, None if satisfaction is None else satisfaction * (slates >= 0)

    def click_probs(self, slates: Ids, users: Ids) -> Array:
        return self.click_probs_among(slates, users, None)

    def draw_clicks(self, slates: Ids, users: Ids, streams: random.Streams) -> Bools:
        return self.draw_clicks_among(slates, users, streams, None)

    def click_probs_among(self, slates: Ids, users: Ids, clickable: Bools | None) -> Array:
        scores = self.scores(slates, users)
        if self.clicking:
            return self.clicking.marginals(scores, clickable, self._satisfaction(slates))
        return sigmoid(scores) if clickable is None else sigmoid(scores) * clickable

    def draw_clicks_among(
        self, slates: Ids, users: Ids, streams: random.Streams, clickable: Bools | None
    ) -> Bools:
        uniforms = random.uniforms(streams, slates.shape[1])
        if self.clicking:
            return self.clicking.draw(
                self.scores(slates, users), uniforms, clickable, self._satisfaction(slates)
            )
        clicks: Bools = uniforms < self.click_probs_among(slates, users, clickable)
        return clicks

    def _network(self, items: Array, users: Array | None) -> Array:
        found: Array = logits(self.weights, items, users)
        return found

    def _originals(self, slates: Ids) -> Ids:
        n_originals = int(self.weights["n_originals"])
        return slates % n_originals if n_originals < self.n_items else slates

    def _satisfaction(self, slates: Ids) -> Array | None:
        table = self.weights.get("satisfaction")
        return None if table is None else table[self._originals(slates)]
