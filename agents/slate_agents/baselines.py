"""The two ends of every leaderboard."""

from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_env.arrays import Ids
from slate_env.logs import Logs
from slate_env.worlds.world import OneStepWorld


class Random(Agent):
    """A logged slate at random, or a uniform one where there are no logs."""

    logged: Ids | None = None

    def fit(self, logs: Logs) -> None:
        self.logged = self.problem.conform(logs).slates

    def act(self, observations: ArrayLike) -> Ids:
        count = len(self.problem.users(observations))
        if self.logged is None:
            return self.rng.integers(self.problem.n_items, size=(count, self.problem.slate_size))
        return self.logged[self.rng.integers(len(self.logged), size=count)]


class Oracle(Agent):
    """Each user's best slate. It is the one agent that sees the world."""

    slates: Ids | None = None

    def see(self, world: OneStepWorld) -> None:
        self.slates = world.optimum().slates

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call see(world) before act")
        return self.slates[self.problem.users(observations)]
