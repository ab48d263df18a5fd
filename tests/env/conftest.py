import numpy as np
import pytest

import slate_env
from slate_env import streams


class Shelves(slate_env.RequestWorld):
    """Each request has a taste, and 2 to 5 of 12 items. A click's probability is their match."""

    def __init__(self, world_seed=0):
        super().__init__(n_items=12, slate_size=3, repeats="ignore")
        self.item_features = np.random.default_rng(world_seed).random((12, 2))

    def _requests(self, own):
        offered = np.argsort(streams.uniforms(own, 12), axis=1)[:, :5]
        lacking = np.arange(5) >= 2 + streams.integers(own, 4, 1)
        return {"user": streams.uniforms(own, 2), "candidates": np.where(lacking, -1, offered)}

    def _click_probs(self, slates, requests):
        return np.einsum("bkd,bd->bk", self.item_features[slates], requests["user"]) / 2


@pytest.fixture
def shelves():
    return Shelves()


@pytest.fixture
def shelves_id():
    import gymnasium as gym

    slate_env.register("Shelves-v0", Shelves)
    yield "Shelves-v0"
    del gym.registry["Shelves-v0"]
