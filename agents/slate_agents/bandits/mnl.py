"""The MNL bandit (Agrawal, Avadhanula, Goyal and Zeevi, 2016 and 2017).

An epoch offers one set until a customer buys nothing. An item's purchases in an epoch then have its
preference as their mean, whatever else was in the set.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from slate_agents.online import OnlineAgent, OnlineSettings
from slate_agents.settings import tunable
from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.numerics.checks import real_number
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import renumber
from slate_env.search.best_set import best_set

_CLOSED = -1


class MNLBandit(OnlineAgent):
    """Each environment runs its own epochs, one for each segment of customers."""

    def setup(self) -> None:
        shape = self.problem.n_users, self.problem.n_items
        self.epochs, self.purchases = np.zeros(shape), np.zeros(shape)  # of epochs that have ended
        self.ended = np.zeros(self.problem.n_users)
        self.sales, self.takings = np.zeros(shape[1]), np.zeros(shape[1])

    @abstractmethod
    def optimistic_preferences(self, users: Ids) -> Floats:
        """(B, n) upper confidence bounds or posterior draws, to plan a new epoch by."""

    @abstractmethod
    def price_errors(self, users: Ids) -> Floats:
        """(B, n) or (B, 1) standard errors to add to mean prices that are still being learned."""

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.problem.require_ids()
        rows = np.arange(envs.num_envs)
        sets = np.full((envs.num_envs, self.problem.n_users, self.problem.slate_size), _CLOSED)
        bought = np.zeros(sets.shape)

        def offer(users: Ids) -> Ids:
            if len(new := np.flatnonzero(sets[rows, users, 0] == _CLOSED)):
                own = users[new]
                sets[new, own] = self._best(self.optimistic_preferences(own), self._prices(own))
            return sets[rows, users]

        for _, users, _, _, feedback in self.interact(envs, offer):
            counts = self.epochs, self.purchases, self.ended, self.sales, self.takings
            _record(users, feedback.clicks, feedback.rewards, sets, bought, *counts)

    def act(self, observations: ArrayLike) -> Ids:
        users, numbers = renumber(self.problem.users(observations), self.problem.n_users)
        return self._best(self.purchases[users] / (self.epochs[users] + 1), self._prices())[numbers]

    def _prices(self, exploring: Ids | None = None) -> Floats:
        if self.problem.prices is not None:
            return self.problem.prices
        means = self.takings / np.maximum(self.sales, 1)
        if exploring is None:
            return means
        dearest = means.max() or 1.0  # stands for an item never sold, and sets the scale
        errors = self.price_errors(exploring) * dearest / 2 / np.sqrt(self.sales + 1)
        prices: Floats = np.where(self.sales, means, dearest) + errors
        return prices

    def _best(self, preferences: Floats, prices: Floats) -> Ids:
        slates = np.empty((len(preferences), self.problem.slate_size), np.int64)
        for row, slate in enumerate(slates):
            best_set(preferences[row], prices[row] if prices.ndim == 2 else prices, slate)
        return slates


class MNLUCB(MNLBandit):
    """Offers the best set for upper confidence bounds."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 8
        confidence: float = tunable(0.46, 0.02, 48.0, log=True)  # C; the proof's is 48

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("confidence", self.confidence, 0)

    settings: Settings

    def optimistic_preferences(self, users: Ids) -> Floats:
        epochs = self.epochs[users]
        means, widths = (
            x / np.maximum(epochs, 1) for x in (self.purchases[users], self._logs(users))
        )
        return np.where(epochs, means + np.sqrt(means * widths) + widths, 1)

    def price_errors(self, users: Ids) -> Floats:
        return np.sqrt(self._logs(users))

    def _logs(self, users: Ids) -> Floats:
        numbers = self.ended[users, None] + 1
        logs: Floats = self.settings.confidence * np.log1p(
            math.sqrt(self.problem.n_items) * numbers
        )
        return logs


class MNLThompson(MNLBandit):
    """Offers the best set for a draw from the posterior."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 8
        prior_epochs: float = tunable(30.0, 1.0, 300.0, log=True)
        prior_preference: float = tunable(0.43, 0.1, 3.0, log=True)  # purchases in each of those
        evidence: float = tunable(2.1, 0.25, 8.0, log=True)  # what one epoch counts for

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("prior_epochs", "prior_preference", "evidence"):
                real_number(name, getattr(self, name), 0.05, 1e6)

    settings: Settings

    def optimistic_preferences(self, users: Ids) -> Floats:
        prior, weight = self.settings.prior_epochs, self.settings.evidence
        purchases = prior * self.settings.prior_preference + weight * self.purchases[users]
        leaving = self.rng.beta(prior + weight * self.epochs[users], purchases)
        return 1 / np.maximum(leaving, 1e-12) - 1

    def price_errors(self, users: Ids) -> Floats:
        return self.rng.standard_normal((len(users), self.problem.n_items))


@kernel
def _record(
    users: Ids,
    clicks: Bools,
    paid: Floats,
    sets: Ids,
    bought: Floats,
    epochs: Floats,
    purchases: Floats,
    ended: Floats,
    sales: Floats,
    takings: Floats,
) -> None:
    """Count each sale, and close the epoch of each customer who bought nothing."""
    for row, user in enumerate(users):
        offer, counts = sets[row, user], bought[row, user]
        if clicks[row].any():
            place = clicks[row].argmax()
            counts[place] += 1
            sales[offer[place]] += 1
            takings[offer[place]] += paid[row]
            continue
        for place, item in enumerate(offer):
            epochs[user, item] += place == 0 or item != offer[0]  # a small set repeats its first
            purchases[user, item] += counts[place]
        ended[user] += 1
        offer[:], counts[:] = _CLOSED, 0
