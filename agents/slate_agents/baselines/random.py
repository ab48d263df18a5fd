"""The two ends of every leaderboard."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_env.core.world import OneStepWorld, Optimum
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Ids

if TYPE_CHECKING:
    from slate_env.worlds.session import SessionWorld


class Random(Agent):
    """A logged slate at random, or a uniform one where there are no logs.

    Where users have candidates, it is one of the user's own slates.
    """

    logged: Ids | None = None
    starts: Ids | None = None  # of each user's slates in `logged`, where users have candidates

    def fit(self, logs: Logs) -> None:
        logs = self.problem.conform(logs)
        self.logged = logs.slates
        if self.problem.candidates:
            self.logged = logs.slates[np.argsort(logs.users, kind="stable")]
            self.starts = np.cumsum(np.bincount(logs.users + 1, minlength=logs.n_users + 1))

    def act(self, observations: ArrayLike) -> Ids:
        users, candidates = self.problem.observations(observations), self.problem.candidates
        shape = len(users), self.problem.slate_size
        if candidates is None:
            if self.logged is None:
                return self.rng.integers(self.problem.n_items, size=shape)
            return self.logged[self.rng.integers(len(self.logged), size=len(users))]
        slates = candidates.pick(self.rng.random(shape), users)[0]
        if self.logged is not None and self.starts is not None:
            low, high = self.starts[users], self.starts[users + 1]
            slates[low < high] = self.logged[self.rng.integers(low[low < high], high[low < high])]
        return slates


class Oracle(Agent):
    """Each user's best slate, or in a session the best for this step. It alone sees the world."""

    slates: Ids | None = None
    session: "SessionWorld | None" = None

    transient = ("session",)

    def see(self, world: "OneStepWorld | SessionWorld", best: Optimum | None = None) -> None:
        """`best` saves the search, where it is already known."""
        if isinstance(world, OneStepWorld):
            self.slates = (best or world.optimum()).slates
        else:
            self.session = world

    def act(self, observations: ArrayLike) -> Ids:
        if self.session:
            return self.session.best_slates(observations)
        if self.slates is None:
            raise RuntimeError("call see(world) before act")
        return self.slates[self.problem.users(observations)]
