"""A user whose interest, boredom and patience change with what they click."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.world import MAX_ITEMS, Repeats, Step, World
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import one_of, real_number, whole_number
from slate_env.numerics.ids import as_slates
from slate_env.search.retrieval import directions
from slate_env.streams import Streams
from slate_env.worlds import catalogue
from slate_env.worlds.session_kernels import CLICK_MODELS, kernels_for

MAX_STEPS = 1_000_000
_INITIAL_SPREAD = 0.5  # of a new user's interest around an item


class SessionWorld(World):
    """`SlateSession-v0`: today's slate changes tomorrow's user.

    An item's utility is −3 + match · (interest · embedding) − clickbait · quality
    − boredom · (the boredom with its topic) − redundancy · (its highest cosine to an item above).

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. The observation is a `Box` of the
        interest, each topic's boredom and the patience. With `observe="clicks"` it is a
        `MultiDiscrete` of the last slate and its clicks, with `n_items` for no item yet.

    Reward:
        The number of clicks.

    Episode end:
        Terminated when no patience is left, and else truncated after `max_steps`.

    Arguments:
        n_items, slate_size: 100 and 10 by default.
        embeddings: (n_items, d), in place of generated ones. Their clusters become the topics.
        n_topics, dimensions: Of the catalogue. Generated embeddings have 8 dimensions by default.
        click_model: "position": the position-based model, with independent clicks. "cascade": the
            first attractive item is clicked. "choice": one item or none, by a multinomial logit.
        observe: "state" or "clicks".
        max_steps: Slates in an episode, at most.
        match, clickbait, boredom, redundancy: The weights in the utility.
        position_decay: How often a position is examined, as a share of the one above.
        drift: The share of the way that a click pulls the interest towards the item.
        fade: The share of boredom that goes with each step.
        restore: A click adds this times the item's quality, from −1 to 1, to the patience.
        fatigue: The patience that each step costs. It starts at 1, and is never more.
        repeats: With "ignore", only an item's first position in a slate can be clicked.
        world_seed: Fixes the catalogue and the qualities.
    """

    item_features: Array

    def __init__(
        self,
        n_items: int | None = None,
        slate_size: int = 10,
        *,
        embeddings: ArrayLike | None = None,
        n_topics: int = 8,
        dimensions: int | None = None,
        click_model: Literal["position", "cascade", "choice"] = "position",
        observe: Literal["state", "clicks"] = "state",
        max_steps: int = 50,
        match: float = 4.0,
        clickbait: float = 0.5,
        boredom: float = 2.0,
        redundancy: float = 1.0,
        position_decay: float = 0.85,
        drift: float = 0.1,
        fade: float = 0.1,
        restore: float = 0.04,
        fatigue: float = 0.03,
        repeats: Repeats = "ignore",
        world_seed: int = 0,
    ) -> None:
        self.world_seed = whole_number("world_seed", world_seed, 0)
        self.n_topics = whole_number("n_topics", n_topics, 1, catalogue.MAX_TOPICS)
        self.max_steps = whole_number("max_steps", max_steps, 1, MAX_STEPS)
        self.click_model = one_of("click_model", click_model, tuple(CLICK_MODELS))
        self._sees_state = one_of("observe", observe, ("state", "clicks")) == "state"
        weights = {
            "match": match,
            "clickbait": clickbait,
            "boredom": boredom,
            "redundancy": redundancy,
        }
        shares = {"position_decay": position_decay, "drift": drift, "fade": fade}
        shares |= {"restore": restore, "fatigue": fatigue}
        self._parameters = np.array(
            [repeats == "ignore", max_steps]
            + [real_number(name, value, 0, 100) for name, value in weights.items()]
            + [real_number(name, value, 0, 1) for name, value in shares.items()]
        )
        if embeddings is None:
            n = whole_number("n_items", 100 if n_items is None else n_items, 1, MAX_ITEMS)
            items = catalogue.generated(
                n, n_topics, 8 if dimensions is None else dimensions, world_seed
            )
        else:
            items = catalogue.built_on(embeddings, n_topics, world_seed)
        n, self.dimensions = items.embeddings.shape
        if n_items not in (None, n) or dimensions not in (None, self.dimensions):
            wanted = n_items or "n_items", dimensions or "d"
            raise ValueError(
                "embeddings must have shape ({}, {}), got shape {}".format(
                    *wanted, (n, self.dimensions)
                )
            )
        super().__init__(n, slate_size, repeats=repeats)
        self._items = items
        self._kernel_arguments = self._parameters, items.embeddings, items.topics, items.quality
        self.item_features, self.topics, self.quality = (
            np.broadcast_to(array, array.shape) for array in self._kernel_arguments[1:]
        )
        self._observed = self.dimensions + self.n_topics + 1  # the observable part of a state

    def click_probs(self, slates: ArrayLike, states: ArrayLike) -> Floats:
        """The (B, k) click probabilities of (B, k) slates, for B observations of the state."""
        states = self._checked(states)
        slates = as_slates(slates, self.n_items, (len(states), self.slate_size))
        return kernels_for(self.click_model).click_probs(*self._kernel_arguments, states, slates)

    def expected_reward(self, slates: ArrayLike, states: ArrayLike) -> Floats:
        """The (B,) expected clicks of (B, k) slates, in this step alone."""
        rewards: Floats = self.click_probs(slates, states).sum(axis=1)
        return rewards

    def best_slates(self, states: ArrayLike, worth: ArrayLike = 1.0) -> Ids:
        """The myopic oracle: (B, k) slates with the most clicks in this step, by local search.

        `worth` is the value of a click: one number, or (n,). Each state takes O(n·k + k⁴) time.
        """
        values = (
            np.full(self.n_items, worth, float) if np.ndim(worth) == 0 else np.array(worth, float)
        )
        if values.shape != (self.n_items,) or not np.isfinite(values).all():
            raise ValueError(f"worth must be a finite number, or one for each item, got {worth!r}")
        return kernels_for(self.click_model).best_slates(
            *self._kernel_arguments, self._checked(states), values, self.slate_size
        )

    def reward_range(self) -> tuple[float, float]:
        return 0, self.slate_size if self.click_model == "position" else 1

    def observation_space(self) -> spaces.Space[Any]:
        if not self._sees_state:
            return spaces.MultiDiscrete(np.repeat([self.n_items + 1, 2], self.slate_size))
        low = -(np.arange(self._observed) < self.dimensions).astype(np.float32)
        return spaces.Box(low, np.ones_like(low))

    def start(self, streams: Streams) -> Array:
        observed, k = self._observed, self.slate_size
        states = np.zeros((len(streams), observed + 1 + 2 * k), np.float32)
        liked = self._items.embeddings[random.integers(streams, self.n_items, 1)[:, 0]]
        offset = _INITIAL_SPREAD * catalogue.noise(streams, self.dimensions)
        states[:, : self.dimensions] = directions(liked + offset)
        states[:, observed - 1], states[:, observed + 1 : -k] = 1, self.n_items
        return states

    def observe(self, states: Array) -> Array:
        if self._sees_state:
            return states[:, : self._observed]
        return states[:, self._observed + 1 :].astype(np.int64)

    def gauges(self, state: Array) -> dict[str, Floats]:
        interest, boredom, patience = np.split(state[: self._observed], [self.dimensions, -1])
        affinity = (self._items.centres @ interest).clip(0, 1)
        return {"interest": affinity, "boredom": boredom, "patience": patience}

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        return kernels_for(self.click_model).step(
            *self._kernel_arguments, states, slates, random.uniforms(streams, self.slate_size)
        )

    def _checked(self, states: ArrayLike) -> Array:
        found = np.asarray(states, np.float32)
        if found.ndim != 2 or found.shape[1] not in (
            self._observed,
            self._observed + 1 + 2 * self.slate_size,
        ):
            raise ValueError(f"states must have shape (B, {self._observed}), got {found.shape}")
        if not (np.abs(found[:, : self._observed]) <= 1.001).all():
            raise ValueError('states must be as observe="state" gives them, from -1 to 1')
        return np.array(found, order="C")
