"""The top of every leaderboard."""

from typing import Any

from slate_agents.agent import Agent
from slate_agents.problem import UnsuitableError
from slate_env.core.observations import Observations
from slate_env.core.world import OneStepWorld, Optimum, World
from slate_env.numerics.arrays import Ids


class Oracle(Agent):
    """The best slate for each request, or in a session the best for this step.

    It alone sees the world, and in the benchmark also the users' states.
    """

    slates: Ids | None = None  # each user's, where they are known by id
    world: Any = None

    transient = ("world",)

    def see(self, world: World, best: Optimum | None = None) -> None:
        """`best` saves the search, where it is already known."""
        if not world.has_oracle():
            name = type(world).__name__
            raise UnsuitableError(f"{name} has no oracle: it defines no optimum or best_slates")
        if isinstance(world, OneStepWorld):
            self.slates = (best or world.optimum()).slates
        else:
            self.world = world

    def act(self, observations: Observations) -> Ids:
        if self.world:
            slates: Ids = self.world.best_slates(observations)
            return slates
        if self.slates is None:
            raise RuntimeError("call see(world) before act")
        return self.slates[self.problem.users(observations)]
