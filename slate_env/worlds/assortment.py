"""Assortment optimisation: a customer is offered a set of items, and buys one or none."""

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.click_models.multinomial_logit import to_choice_probs
from slate_env.core.world import OneStepWorld, Optimum, Step
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import amounts, real_number, whole_number
from slate_env.numerics.compiled import kernel
from slate_env.search.best_set import best_set
from slate_env.streams import Streams

MAX_PREFERENCES = 100_000_000  # n_users × n_items


class AssortmentWorld(OneStepWorld):
    """`SlateAssortment-v0`: multinomial-logit choice from a set of priced items.

    Offered the set S, a customer buys item i with probability v_i / (1 + Σ_S v).

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. Its distinct items are the set, so
        a smaller set is a slate with repeats. The observation is the customer's segment.

    Reward:
        The price that was paid, or 0. The purchase is a click on the item's first position.

    Episode end:
        Terminated after one slate.

    Arguments:
        n_items, slate_size: 100 and 10 by default.
        n_users: Segments of customers, each with preferences of its own. 1 by default.
        preferences: v, (n_items,) or (n_users, n_items). By default, uniform from 0 to 1.
        prices: r, (n_items,). By default, uniform from 0 to 1.
        price_spread: Above 0, a sale pays r times a uniform draw within this distance of 1, and
            `prices` is None, so that agents must learn the means.
        world_seed: Fixes the preferences and the prices that are not given.
    """

    def __init__(
        self,
        n_items: int | None = None,
        slate_size: int = 10,
        n_users: int | None = None,
        preferences: ArrayLike | None = None,
        prices: ArrayLike | None = None,
        price_spread: float = 0.0,
        world_seed: int = 0,
    ) -> None:
        weights = (
            None if preferences is None else np.atleast_2d(amounts("preference", preferences, 2))
        )
        means = None if prices is None else amounts("price", prices, 1)
        given = next((array for array in (weights, means) if array is not None), None)
        if n_items is None:
            n_items = 100 if given is None else given.shape[-1]
        if n_users is None:
            n_users = 1 if weights is None else len(weights)
        super().__init__(n_items, slate_size, n_users, "ignore")
        whole_number("n_users × n_items", self.n_users * self.n_items, 1, MAX_PREFERENCES)
        self.price_spread = real_number("price_spread", price_spread, 0, 1)
        self.world_seed = whole_number("world_seed", world_seed, 0)
        if weights is None:
            weights = random.uniforms(random.for_purpose(world_seed, "tastes", n_users), n_items)
        if means is None:
            means = random.uniforms(random.for_purpose(world_seed, "prices"), n_items)[0]
        if weights.shape != (n_users, n_items) or means.shape != (n_items,):
            raise ValueError(
                f"expected preferences of shape ({n_users}, {n_items}) and prices of shape "
                f"({n_items},), got {weights.shape} and {means.shape}"
            )
        self.preferences, self.mean_prices = weights, means
        self.prices = None if self.price_spread else means.copy()

    def optimum(self) -> Optimum:
        users = self._all_users()
        slates = np.empty((self.n_users, self.slate_size), np.int64)
        for weights, slate in zip(self.preferences, slates, strict=True):
            best_set(weights, self.mean_prices, slate)
        return Optimum(slates, self.expected_reward(slates, users), True)

    def expected_reward(self, slates: ArrayLike, users: ArrayLike | None = None) -> Floats:
        probs = self.click_probs(slates, users)
        revenues: Floats = (probs * self.mean_prices[np.asarray(slates, np.int64)]).sum(axis=1)
        return revenues

    def reward_range(self) -> tuple[float, float]:
        return 0, max(float(self.mean_prices.max()), 1) * (1 + self.price_spread)

    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        return _purchase_probs(self.preferences, slates, users)

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        probs, uniforms = self._click_probs(slates, states), random.uniforms(streams, 2)
        clicks, rewards = _purchases(probs, uniforms, slates, self.mean_prices, self.price_spread)
        return clicks, rewards, states, True, False


@kernel
def _purchase_probs(preferences: Floats, slates: Ids, users: Ids) -> Floats:
    """(B, k) probabilities. Later copies of an item have weight 0."""
    probs = np.empty(slates.shape)
    for row in range(len(slates)):
        for position in range(slates.shape[1]):
            item, is_first = slates[row, position], True
            for above in range(position):
                is_first &= slates[row, above] != item
            probs[row, position] = preferences[users[row], item] * is_first
        to_choice_probs(probs[row], 1.0)
    return probs


@kernel
def _purchases(
    probs: Floats, uniforms: Floats, slates: Ids, prices: Floats, spread: float
) -> tuple[Bools, Floats]:
    """(B, k) purchases and (B,) prices paid. Of (B, 2) uniforms, the second draws the price."""
    clicks, paid = np.zeros(slates.shape, np.bool_), np.zeros(len(slates))
    for row in range(len(slates)):
        left = uniforms[row, 0]
        for position in range(slates.shape[1]):
            left -= probs[row, position]
            if left < 0:
                clicks[row, position] = True
                factor = 1 + spread * (2 * uniforms[row, 1] - 1)
                paid[row] = prices[slates[row, position]] * factor
                break
    return clicks, paid
