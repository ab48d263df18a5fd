"""The MNL bandit (Agrawal, Avadhanula, Goyal and Zeevi, 2016 and 2017).

An epoch offers one assortment until a customer buys nothing. The number of times that an item is
bought in an epoch is then an unbiased estimate of its preference weight, whatever else was offered.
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
    """Each environment runs its segments epochs, one for each segment of customers."""

    def setup(self) -> None:
        shape = self.problem.n_users, self.problem.n_items
        self.epochs, self.purchases = np.zeros(shape), np.zeros(shape)  # of epochs that have ended
        self.ended = np.zeros(self.problem.n_users)  # each segment's number of those
        self.sales, self.takings = np.zeros(shape[1]), np.zeros(shape[1])  # count and revenue

    @abstractmethod
    def optimistic_preferences(self, users: Ids) -> Floats:
        """(B, n) upper confidence bounds or posterior draws, to choose a new epoch's assortment."""

    @abstractmethod
    def price_bonuses(self, users: Ids) -> Floats:
        """(B, n) or (B, 1) exploration bonuses for unknown prices, in standard errors."""

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.problem.require_ids()
        rows = np.arange(envs.num_envs)
        sets = np.full((envs.num_envs, self.problem.n_users, self.problem.slate_size), _CLOSED)
        bought = np.zeros(sets.shape)

        def offer(users: Ids) -> Ids:
            if len(new := np.flatnonzero(sets[rows, users, 0] == _CLOSED)):
                segments = users[new]
                sets[new, segments] = self._best(
                    self.optimistic_preferences(segments), self._prices(segments)
                )
            return sets[rows, users]

        for _, users, _, _, feedback in self.interact(envs, offer):
            counts = self.epochs, self.purchases, self.ended, self.sales, self.takings
            _update(users, feedback.clicks, feedback.rewards, sets, bought, *counts)

    def act(self, observations: ArrayLike) -> Ids:
        users, numbers = renumber(self.problem.users(observations), self.problem.n_users)
        return self._best(self.purchases[users] / (self.epochs[users] + 1), self._prices())[numbers]

    def _prices(self, exploring: Ids | None = None) -> Floats:
        if self.problem.prices is not None:
            return self.problem.prices
        means = self.takings / np.maximum(self.sales, 1)
        if exploring is None:
            return means
        highest = means.max() or 1.0  # the optimistic price of an unsold item, and the scale
        bonuses = self.price_bonuses(exploring) * highest / 2 / np.sqrt(self.sales + 1)
        prices: Floats = np.where(self.sales, means, highest) + bonuses
        return prices

    def _best(self, preferences: Floats, prices: Floats) -> Ids:
        slates = np.empty((len(preferences), self.problem.slate_size), np.int64)
        for row, slate in enumerate(slates):
            best_set(preferences[row], prices[row] if prices.ndim == 2 else prices, slate)
        return slates


class MNLUCB(MNLBandit):
    """UCB: offers the best assortment under upper confidence bounds on the preferences."""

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
            x / np.maximum(epochs, 1) for x in (self.purchases[users], self._log_terms(users))
        )
        return np.where(epochs, means + np.sqrt(means * widths) + widths, 1)

    def price_bonuses(self, users: Ids) -> Floats:
        return np.sqrt(self._log_terms(users))

    def _log_terms(self, users: Ids) -> Floats:
        """(B, 1): the paper's C · log(√n · epoch + 1)."""
        numbers = self.ended[users, None] + 1
        terms: Floats = self.settings.confidence * np.log1p(
            math.sqrt(self.problem.n_items) * numbers
        )
        return terms


class MNLThompson(MNLBandit):
    """Thompson sampling: offers the best assortment under a draw from a Beta posterior."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 8
        prior_epochs: float = tunable(30.0, 1.0, 300.0, log=True)
        prior_preference: float = tunable(0.43, 0.1, 3.0, log=True)  # purchases in each of those
        evidence: float = tunable(2.1, 0.25, 8.0, log=True)  # an epoch's weight in the posterior

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("prior_epochs", "prior_preference", "evidence"):
                real_number(name, getattr(self, name), 0.05, 1e6)

    settings: Settings

    def optimistic_preferences(self, users: Ids) -> Floats:
        prior, weight = self.settings.prior_epochs, self.settings.evidence
        purchases = prior * self.settings.prior_preference + weight * self.purchases[users]
        no_purchase = self.rng.beta(prior + weight * self.epochs[users], purchases)
        return 1 / np.maximum(no_purchase, 1e-12) - 1

    def price_bonuses(self, users: Ids) -> Floats:
        return self.rng.standard_normal((len(users), self.problem.n_items))


@kernel
def _update(
    users: Ids,
    clicks: Bools,
    rewards: Floats,
    sets: Ids,
    bought: Floats,
    epochs: Floats,
    purchases: Floats,
    ended: Floats,
    sales: Floats,
    revenues: Floats,
) -> None:
    """Count each sale, and close the epoch of each customer who bought nothing."""
    for row, user in enumerate(users):
        offer, counts = sets[row, user], bought[row, user]
        if clicks[row].any():
            place = clicks[row].argmax()
            counts[place] += 1
            sales[offer[place]] += 1
            revenues[offer[place]] += rewards[row]
            continue
        for place, item in enumerate(offer):
            epochs[user, item] += place == 0 or item != offer[0]  # a small set repeats its first
            purchases[user, item] += counts[place]
        ended[user] += 1
        offer[:], counts[:] = _CLOSED, 0
