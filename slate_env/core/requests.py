"""Worlds in which each request brings its own features, and maybe its own candidates."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.observations import NO_ITEM, items_at, space_of
from slate_env.core.world import Step, World
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.counting import repeated
from slate_env.numerics.ids import as_slates
from slate_env.streams import Streams


class RequestWorld(World):
    """A world whose observation is a dict, and whose episode is one slate.

    A subclass writes `_requests` and `_click_probs`. By default, positions are then clicked
    independently and each click pays 1. With `best_slates(observations)` it also has an oracle.
    """

    one_step = True
    signals: tuple[str, ...] = ("shown",)

    @abstractmethod
    def _requests(self, streams: Streams) -> dict[str, Array]:
        """A new request for each of B streams, such as (B, d) "user" and (B, m) "candidates"."""

    @abstractmethod
    def _click_probs(self, slates: Ids, requests: dict[str, Array]) -> Floats:
        """(B, k) probabilities for (B, k) item numbers, of which -1 is an empty position."""

    def click_probs(self, actions: ArrayLike, observations: Mapping[str, ArrayLike]) -> Floats:
        """The (B, k) click probabilities of (B, k) actions, for a batch of B observations."""
        requests = {name: np.asarray(observations[name]) for name in self._layout.names or ()}
        n_places = requests["candidates"].shape[1] if "candidates" in requests else self.n_items
        shape = len(next(iter(requests.values()))), self.slate_size
        return self._shown_and_probs(as_slates(actions, n_places, shape), requests)[1]

    def expected_reward(self, actions: ArrayLike, observations: Mapping[str, ArrayLike]) -> Floats:
        """The (B,) mean rewards of (B, k) actions."""
        rewards: Floats = self.click_probs(actions, observations).sum(axis=1)
        return rewards

    def reward_range(self) -> tuple[float, float]:
        counts_clicks = type(self).expected_reward is RequestWorld.expected_reward
        return (0, self.slate_size) if counts_clicks else super().reward_range()

    def observation_space(self) -> spaces.Space[Any]:
        return space_of(self.observe(self.start(random.from_seed(0))), self.n_items)

    def start(self, streams: Streams) -> Array:
        """A state is a record with a field for each part of the request."""
        states = np.empty(len(streams), self._layout)
        for name, values in self._requests(streams).items():
            states[name] = values
        return states

    def observe(self, states: Array) -> dict[str, Array]:
        return {name: states[name] for name in states.dtype.names or ()}

    @functools.cached_property
    def _layout(self) -> np.dtype[Any]:
        parts = {name: np.asarray(a) for name, a in self._requests(random.from_seed(0)).items()}
        return np.dtype([(name, a.dtype, a.shape[1:]) for name, a in parts.items()], align=True)

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        shown, probs = self._shown_and_probs(slates, self.observe(states))
        clicks = random.uniforms(streams, self.slate_size) < probs
        return clicks, clicks.sum(axis=1, dtype=np.float64), states, True, False, {"shown": shown}

    def _shown_and_probs(self, actions: Ids, requests: dict[str, Array]) -> tuple[Bools, Floats]:
        slates = items_at(actions, requests).astype(np.int64)
        clickable = shown = slates != NO_ITEM
        if self.repeats == "ignore":
            clickable = shown & ~repeated(slates)
        return shown, np.where(clickable, self._click_probs(slates, requests), 0.0)
