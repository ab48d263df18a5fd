"""The bottom of every leaderboard."""

import numpy as np
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_agents.seeding import fresh_seed
from slate_env.core.observations import Observations, batch_size
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.ids import as_slates
from slate_env.policies.uniform import Uniform


class Random(Agent):
    """A logged slate at random, or a uniform one where there are no logs.

    Where users have candidates, it is one of the user's own slates. Where requests have their own
    candidates, or slates were partly logged, it is a uniform one.
    """

    logged: Ids | None = None
    starts: Ids | None = None  # of each user's slates in `logged`, where users have candidates

    def fit(self, logs: Logs) -> None:
        logs = self.problem.conform(logs, requests=True)
        if logs.actions is not logs.slates or not logs.all_shown:
            return
        self.logged = logs.slates
        if self.problem.candidates:
            self.logged = logs.slates[np.argsort(logs.users, kind="stable")]
            self.starts = np.cumsum(np.bincount(logs.users + 1, minlength=logs.n_users + 1))

    def act(self, observations: Observations) -> Ids:
        seen, candidates = self.problem.observations(observations), self.problem.candidates
        shape = batch_size(seen), self.problem.slate_size
        if isinstance(seen, dict) and "candidates" in seen:
            shuffled: Ids = self._uniform(fresh_seed(self.rng)).act(seen)
            return shuffled
        if candidates is None:
            if self.logged is None:
                return self.rng.integers(self.problem.n_items, size=shape)
            return self.logged[self.rng.integers(len(self.logged), size=shape[0])]
        slates = candidates.pick(self.rng.random(shape), seen)[0]
        if self.logged is not None and self.starts is not None:
            low, high = self.starts[seen], self.starts[seen + 1]
            slates[low < high] = self.logged[self.rng.integers(low[low < high], high[low < high])]
        return slates

    def propensities(self, observations: Observations, actions: ArrayLike) -> Floats:
        """With logs: of the logged slates that start as this one does, the share that go on so."""
        seen, k = self.problem.observations(observations), self.problem.slate_size
        slates = as_slates(actions, self.problem.n_places, (batch_size(seen), k))
        found = self._uniform().propensities(seen, slates)
        if self.logged is None:
            return found
        count = len(self.logged)
        prefixes = np.zeros(count + len(slates), np.int64)  # numbers for the logs', then for these
        if self.starts is not None:
            owners = np.repeat(np.arange(self.problem.n_users), np.diff(self.starts))
            prefixes = np.append(owners, seen)
        matches = [np.bincount(prefixes[:count], minlength=prefixes.max() + 1)[prefixes[count:]]]
        for items in np.vstack([self.logged, slates]).T:
            prefixes = np.unique(prefixes * self.problem.n_items + items, return_inverse=True)[1]
            counts = np.bincount(prefixes[:count], minlength=prefixes.max() + 1)
            matches.append(counts[prefixes[count:]])
        shares = np.transpose(matches[1:]) / np.maximum(np.transpose(matches[:-1]), 1)
        return np.where(matches[0][:, None], shares, found)

    def _uniform(self, seed: int = 0) -> Uniform:
        return Uniform(self.problem.n_items, self.problem.slate_size, self.problem.candidates, seed)
